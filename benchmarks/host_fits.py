"""The figures of docs/host-fits.md: time and memory beside pandas with scikit-learn, and digits on NIST's sets.

python benchmarks/host_fits.py speed [--rows N] [--inputs N] [--places N]
python benchmarks/host_fits.py digits FOLDER    (a folder of NIST StRD's linear least-squares .dat files)
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from math import log10
from pathlib import Path

# Each starts its clocks once its libraries are loaded.
CONTENDERS = {
    "mcufit": """
from mcufit import fit_file
start, cpu = time.perf_counter(), time.process_time()
slope = fit_file(path, "y").coefficients[1]
""",
    "pandas + scikit-learn": """
import pandas
from sklearn.linear_model import LinearRegression
start, cpu = time.perf_counter(), time.process_time()
table = pandas.read_csv(path)
slope = LinearRegression().fit(table.drop(columns="y"), table["y"]).coef_[0]
""",
}
REPORT = "print(time.perf_counter() - start, time.process_time() - cpu, slope)"
WRITER = """
import numpy, polars
rows, inputs, places = map(int, sys.argv[2:])
random = numpy.random.default_rng(1)
X = random.normal(random.uniform(-50, 50, inputs), random.uniform(1, 20, inputs), (rows, inputs))
table = polars.DataFrame(X).with_columns(y=X @ random.normal(size=inputs) + random.normal(size=rows))
table.write_csv(path, float_precision=places or None)
"""


def run(*arguments):
    """Seconds on the clock and of CPU, peak MB and output, for a whole Python process."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("a contender failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def script(body):
    return f"import sys, time\npath = sys.argv[1]\n{body}"


def speed(options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        # In a process of its own, as a child's peak memory starts from its parent's.
        run("-c", script(WRITER), path, options.rows, options.inputs, options.places)
        print(f"{options.rows:,} rows, {options.inputs} inputs, {path.stat().st_size / 1e6:.0f} MB")
        headings = ("read and fit", "its CPU", "process", "its CPU", "peak MB")
        print(f"{f'best of {options.repeats}':22}" + "".join(f"{heading:>13}" for heading in headings))
        results = {name: [] for name in (*CONTENDERS, "mcufit fit")}
        for _ in range(options.repeats):
            for name, body in CONTENDERS.items():
                *costs, output = run("-c", script(body + REPORT), path)
                seconds, cpu, slope = map(float, output.split())
                results[name].append((seconds, cpu, *costs, slope))
            results["mcufit fit"].append((0, 0, *run("-m", "mcufit", "fit", path, "--target", "y")[:3], 0))
        for name, runs in results.items():
            *times, memory, slope = map(min, zip(*runs, strict=True))
            cells = "".join(f"{seconds:11.2f} s" if seconds else " " * 13 for seconds in times)
            print(f"{name:22}{cells}{memory:13.0f}" + (f"  first slope {slope}" if slope else ""))


def digits(options):
    import numpy
    from sklearn.linear_model import LinearRegression

    import mcufit

    print(f"{'set':10}{'mcufit fit':>14}{'mcufit.fit':>14}{'numpy':>14}{'scikit-learn':>14}")
    for path in sorted(options.folder.glob("*.dat")):
        certified = dict(re.findall(r"^ +(B\d+) +(\S+) +\S+ *$", path.read_text(), re.MULTILINE))
        intercept = "B0" in certified
        y, X = numpy.hsplit(numpy.loadtxt(path, skiprows=60), [1])
        degree = len(certified) - intercept if X.shape[1] == 1 else None
        terms = X ** numpy.arange(1, degree + 1) if degree else X
        model = LinearRegression(fit_intercept=intercept).fit(terms, y[:, 0])
        answers = (
            mcufit.fit_file(path, "y", degree=degree, intercept=intercept).coefficients,
            mcufit.fit(X, y, intercept, degree=degree).coefficients,
            numpy.linalg.lstsq(numpy.hstack([y**0] * intercept + [terms]), y[:, 0])[0],
            [model.intercept_] * intercept + list(model.coef_),
        )
        print(f"{path.stem:10}" + "".join(f"{correct_digits(a, certified.values()):14.1f}" for a in answers))


def correct_digits(found, certified):
    """Of the worst coefficient, up to the 15 that are certified."""
    worst = max(abs(Fraction(a) / Fraction(b) - 1) for a, b in zip(found, certified, strict=True))
    return max(0, -log10(max(worst, 1e-15)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    timing = commands.add_parser("speed")
    timing.add_argument("--rows", type=int, default=1_000_000)
    timing.add_argument("--inputs", type=int, default=10)
    timing.add_argument("--places", type=int, default=4, help="decimal places, or 0 for all of a float's digits")
    timing.add_argument("--repeats", type=int, default=5)
    timing.set_defaults(measure=speed)
    accuracy = commands.add_parser("digits")
    accuracy.add_argument("folder", type=Path)
    accuracy.set_defaults(measure=digits)
    chosen = parser.parse_args()
    chosen.measure(chosen)
