"""What all kinds of fit share about `[outputs]`: how an expression is read, and how its field is chosen."""
