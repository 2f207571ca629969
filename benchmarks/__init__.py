"""mcufit beside CMSIS-DSP and plain C. Run `python -m benchmarks --help` in the checkout."""
