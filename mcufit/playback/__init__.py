"""A recording played through a kernel, and the results that it gives."""
