"""What generated C is held against: bit-exact models, numpy references and test scenarios."""
