"""A fit over samples whose times are known at build time."""
