"""`[online]`: the chip keeps XᵀX and Xᵀy in integers, and solves them exactly."""
