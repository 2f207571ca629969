"""The C of a window with a parameter in its terms."""
