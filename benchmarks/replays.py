"""The figures of docs/run.md: time and memory of `run` and `check` on made-up recordings.

python -m benchmarks.replays [--rows N] [--repeats N] [--job NAME]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.host_fits import run, script

EXAMPLES = Path(__file__).parent.parent / "examples"
JOBS = {
    "window": ("meter/meter.toml",),
    "online": ("forecast/peak.toml",),
    "clock": ("time-stamps/filler.toml", "--column", "grams", "--param", "target=250"),
    "meter": ("mains/energy.toml", "--feed", "hz=mains"),
}
# For a million rows: seconds, and MB.
TARGETS = {"run": (3, 500), "check": (8, 500)}
WRITER = """
import numpy, polars
random, row = numpy.random.default_rng(1), numpy.arange(int(sys.argv[2]))
def noisy(values, noise): return values + random.normal(0, noise, len(row))
amperes, volts = noisy(10 + 6 * numpy.sin(row / 40), 0.7), noisy(235, 2)
columns = {
    "window": lambda: {"power_kW": noisy(3 + 2 * numpy.sin(row / 50), 0.1)},
    "online": lambda: {
        "current_mean_A": amperes,
        "voltage_mean_V": volts,
        "active_power_max_kW": noisy(amperes * volts / 1000, 0.05),
    },
    "clock": lambda: {"now": row * 0.107, "grams": noisy(10 + 4 * (row % 60), 0.2)},
    "meter": lambda: {"v": noisy(325 * numpy.sin(row * 0.1307), 1), "i": noisy(14 * numpy.cos(row * 0.1307), 0.1)},
}[sys.argv[3]]()
polars.DataFrame({"row": row, **columns}).write_csv(path, float_precision=4)
"""


def show(label, arguments, repeats, target=""):
    clock, cpu, memory = map(min, zip(*(run("-m", "mcufit", *arguments)[:3] for _ in range(repeats)), strict=True))
    print(f"{label:24}{clock:8.1f} s{cpu:8.1f} s{memory:8.0f}   {target}", flush=True)


def main(options):
    print(f"{options.rows:,} rows, best of {options.repeats}")
    print(f"{'':24}{'clock':>10}{'CPU':>10}{'peak MB':>8}   target")
    show("check, no recording", ["check", EXAMPLES / "meter" / "meter.toml"], options.repeats, "5 s")
    with tempfile.TemporaryDirectory() as folder:
        data, results = Path(folder, "recording.csv"), Path(folder, "results.csv")
        for job in options.job or JOBS:
            # In a process of its own, as a child's peak memory starts from its parent's.
            run("-c", script(WRITER), data, options.rows, job)
            spec, *more = JOBS[job]
            for command, target in TARGETS.items():
                arguments = [
                    command,
                    EXAMPLES / spec,
                    "--data",
                    data,
                    *more,
                    *["-o", results] * (command == "run"),
                ]
                has_target = options.rows == 1_000_000 and job in ("window", "online")
                show(f"{command}, {job}", arguments, options.repeats, "{} s, {} MB".format(*target) * has_target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--job", action="append", choices=JOBS, help="only this job; may be repeated")
    main(parser.parse_args())
