"""Glue for CMake, Make, PlatformIO and Zephyr. `mcufit locate` prints where each file is."""
