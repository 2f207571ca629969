"""What generated functions cost: cycles, instructions, flash and stack."""
