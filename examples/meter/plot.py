"""Draws the picture in mcufit's README: python examples/meter/plot.py docs/meter.svg"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import mcufit

HERE, KILOWATTS, SAMPLES, SHOWN = Path(__file__).parent, 0.0025, 24, 92
BLUE, ORANGE, GREY = "#1f6fb4", "#d9730d", "#8a8a8a"

kernel = mcufit.load(HERE / "meter.toml")
counts = np.rint(np.genfromtxt(HERE / "week.csv", delimiter=",", names=True)["power_kW"] / KILOWATTS)
readings, results = counts * KILOWATTS, mcufit.run(kernel, counts, counts=True)
days, ahead = np.arange(len(readings)) / 24, results.rows / 24
exact = np.polyval(np.polyfit(np.arange(SAMPLES), sliding_window_view(readings, SAMPLES).T, 1), SAMPLES)
bound = 1e9 * float(kernel.outputs[0].max_error)

plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "meter", "font.size": 9})
figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 3.2), height_ratios=(5, 2), layout="constrained")
top.plot(days, readings, color=GREY, linewidth=0.8, label="One house's hourly readings")
top.plot(ahead, results["next_hour"], color=BLUE, label="next_hour, from the generated C")
back = np.array([-SAMPLES, 0])
line = results["next_hour"][SHOWN] + results["trend"][SHOWN] * back
top.plot(ahead[SHOWN] + back / 24, line, "o-", color=ORANGE, markevery=[1], label="The line through one window")
top.set_ylabel("kW")
figure.legend(loc="outside upper center", ncols=3, frameon=False)
bottom.axhspan(-bound, bound, color=BLUE, alpha=0.12, linewidth=0)
bottom.plot(ahead, 1e9 * (results["next_hour"] - exact), color=BLUE, linewidth=0.8)
bottom.text(0, 0, "The proven\nbound", color=BLUE, verticalalignment="center")
bottom.set(xlabel="Days", ylabel="C less\nnumpy, µW", ylim=(-1.3 * bound, 1.3 * bound))
for axes in (top, bottom):
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[1], metadata={"Date": None})
