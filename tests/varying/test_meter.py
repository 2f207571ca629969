"""The electricity meter: its accuracy on made-up mains, its example, and real recordings."""

import re
import subprocess
import tomllib

import numpy as np
import pytest

import mcufit
from benchmarks.cells import kernel_of
from benchmarks.mains import drawn, worst_errors
from benchmarks.suites.meter import ERRORS, SPEC, errors, generated
from mcufit.toolchain.host import host_runner
from tests.streams.test_examples import EXAMPLES, printed
from tests.support import STRICT, shared, tool

MAINS = EXAMPLES / "mains"


@pytest.fixture(scope="module")
def meter():
    with host_runner(kernel_of(SPEC)) as runner:
        yield generated(kernel_of(SPEC), runner)


def test_it_locks_on_in_five_calls_from_45_to_55_hertz(meter):
    found = dict(zip(ERRORS, errors(meter, seed=1, cases=150), strict=True))
    assert {name: error for name, error in found.items() if not 0 < error <= ERRORS[name]} == {}


def test_it_answers_at_ten_volts_and_half_an_ampere(meter):
    random = np.random.default_rng(2)
    worst = worst_errors(meter, [drawn(random, volts=10, amps=0.5) for _ in range(50)])
    assert worst.hz < 60 and max(worst[1:]) < 1


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mains")
    for spec in (MAINS / "energy.toml", EXAMPLES / "forecast" / "daily.toml"):
        mcufit.generate(spec, folder)
    return folder


def test_the_example_prints_its_page_and_bills_what_was_drawn(example):
    sources = [*MAINS.glob("*.c"), *example.glob("*.c")]
    subprocess.run([tool("cc"), "-std=c99", "-O1", *STRICT, "-I.", *sources, "-lm"], cwd=example, check=True)
    table, totals = printed(example / "a.out", (EXAMPLES / "forecast" / "week.csv").read_text()).split("\n\n")
    page = (MAINS / "README.md").read_text(encoding="utf-8")
    assert table in page and totals in page
    hertz = re.findall(r"\| ([\d.]+|none) \|.*", table)
    assert hertz[4] == "none" and [float(hertz[3]), float(hertz[8])] == pytest.approx([46.2, 53.7], abs=0.003)
    used, billed, forecast = map(float, re.findall(r"\d+\.\d+", totals))
    assert billed == pytest.approx(used, rel=5e-4) and 0.3 < forecast < 8


def test_the_examples_firmware_has_no_float(example):
    flags = ["-mthumb", "-mcpu=cortex-m0plus", "-O1", *STRICT, "-I.", "-S", "-o", "-"]
    assembly = subprocess.check_output(
        [tool("arm-none-eabi-gcc"), *flags, MAINS / "meter.c"], cwd=example, text=True
    )
    assert "energy_fit" in assembly and re.findall(r"__aeabi_(?:c?[fd]\w+|u?[il]2[fd])", assembly) == []


@pytest.mark.parametrize(
    ("file", "rate", "every", "samples", "columns", "steady"),
    [
        ("generator_fault_60Hz_fs5760.csv", 5760, 2, 96, ("VA", "IA"), slice(10, 600)),
        ("facility_meter_60Hz_fs30707.csv", 30707.244140625, 8, 128, ("U1", "I1"), slice(10, None)),
    ],
)
def test_a_real_recording_under_a_60_hertz_spec(file, rate, every, samples, columns, steady):
    """Each result is held against lstsq at the frequency that was fed back, and against the mean of v·i."""
    path, spec = shared(f"data/mains/{file}"), tomllib.loads((MAINS / "energy.toml").read_text())
    spec["window"] |= {"samples": samples, "rate": rate / every}
    spec["signals"] = {
        name: {"range": [-32768, 32767], "column": c} for name, c in zip("vi", columns, strict=True)
    }
    spec["parameters"]["mains"]["range"] = [58000, 62000]
    hz = {"value": "min(max(v.frequency(), 58), 62)", "resolution": 0.001}
    spec["outputs"] = {"hz": hz, "volts": "v.rms()", "watts": "power(v, i)"}
    kernel = mcufit.load(spec, portable=True)
    results = mcufit.run(kernel, path, every=every, params={"mains": 60}, feed={"hz": "mains"})
    assert results.status_counts == {"OK": len(results)} and np.abs(results["hz"][steady] - 60).max() < 0.1

    recorded = np.genfromtxt(path, delimiter=",", names=True)[::every]
    fed, (_, volts, watts) = np.r_[60, results["hz"]], kernel.outputs
    for start in range(0, len(results), 7):
        frames = np.column_stack([recorded[name][start : start + samples] for name in columns])
        angles = 2 * np.pi * fed[start] * np.outer(np.arange(samples) * every / rate, [1, 3, 5, 7])
        waves = np.hstack([np.cos(angles), np.sin(angles)])
        fit = np.linalg.lstsq(np.column_stack([np.ones(samples), waves]), frames)[0][1:]
        products = fit.T @ fit / 2 + np.cov((frames - waves @ fit).T, bias=True)
        assert abs(results["volts"][start] - np.sqrt(products[0, 0])) <= volts.max_error
        assert abs(results["watts"][start] - products[0, 1]) <= watts.max_error
        if start in range(len(results))[steady]:
            assert results["watts"][start] == pytest.approx(np.cov(frames.T, bias=True)[0, 1], rel=0.003)
