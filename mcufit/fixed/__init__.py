"""Fixed-point arithmetic: C integer types, scales, and bit-exact twins of the C helpers."""
