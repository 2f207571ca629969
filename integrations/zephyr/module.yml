name: mcufit
build:
  cmake: zephyr
