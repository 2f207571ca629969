"""Schedule: ways to reach the plan's integers on each instruction set. None changes a bit of them."""
