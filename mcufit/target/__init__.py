"""Places where a kernel runs: the host, the simulator and boards, and the tools that get it there."""
