"""For each kind, the one place where its plan, its C and its oracle meet in a `Kernel`."""
