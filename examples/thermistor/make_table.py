"""Prints table.csv: a made-up 10 kΩ thermistor, to four digits as a data sheet would give it."""

from math import exp

print("celsius,ohms")
for celsius in range(-40, 126, 5):
    kelvin = celsius + 273.15
    x = 1 / kelvin - 1 / 298.15
    ohms = 10_000 * exp(3400 * x - 140_000 * x**2)
    print(f"{celsius},{float(f'{ohms:.4g}'):g}")
