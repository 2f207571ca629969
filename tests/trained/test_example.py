import subprocess
import sys

import mcufit
from tests.support import ROOT, STRICT, tool

EXAMPLE = ROOT / "examples" / "thermistor"


def test_the_table_is_what_its_script_prints():
    printed = subprocess.run([sys.executable, EXAMPLE / "make_table.py"], capture_output=True, text=True).stdout
    assert printed == (EXAMPLE / "table.csv").read_text()


def test_the_c_caller_reads_the_tables_temperatures(tmp_path):
    mcufit.generate(EXAMPLE / "thermistor.toml", tmp_path)
    build = [tool("cc"), "-std=c99", *STRICT, "-I.", EXAMPLE / "main.c", "thermistor.c", "-o", "thermistor"]
    subprocess.run(build, cwd=tmp_path, check=True)
    rows = [tuple(map(float, line.split(","))) for line in (EXAMPLE / "table.csv").read_text().split()[1:]]
    counts = [str(round(4095 * ohms / (ohms + 10000))) for _, ohms in rows]
    run = subprocess.run([tmp_path / "thermistor", *counts, "4095"], capture_output=True, text=True)
    *lines, last = run.stdout.splitlines()
    assert last == "4095: the probe is open or shorted"
    for (celsius, _), line in zip(rows, lines, strict=True):
        assert abs(float(line.split()[1]) - celsius) < 0.2  # half a count is 0.1 °C at the hot end
        assert line.endswith("too hot") == (celsius > 85) or celsius == 85


def test_it_runs_on_an_emulated_board():
    tool("arm-none-eabi-gcc")
    verdict = mcufit.hil(EXAMPLE / "thermistor.toml", board="sim-m0plus", data=EXAMPLE / "table.csv", save=None)
    assert verdict.passed and verdict.statuses["recording"] == {"OK": 34}
