"""C compilers, and calls of what they build on this machine."""
