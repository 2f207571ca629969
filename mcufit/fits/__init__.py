"""The mathematics and proofs of each kind of fit. Each yields a plan, and writes no C."""
