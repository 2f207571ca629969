"""Published tables, against fits made here by mpmath."""

import csv

import mpmath
import pytest

import mcufit
from tests.recordings import FILIP, THERMISTOR, THERMOCOUPLE, is_public, made_up_or_public
from tests.support import reference_spec, tool
from tests.trained.curves import assert_within_bounds, channel, every_count, least_squares, polynomial

type_k = made_up_or_public(*THERMOCOUPLE)
thermistor = made_up_or_public(*THERMISTOR)
filip = made_up_or_public(*FILIP)


def numbers(path):
    rows = csv.reader(path.read_text().splitlines())
    return [[mpmath.mpf(cell) for cell in row] for row in rows if row and row[0].lstrip("-").isdigit()]


def test_the_thermocouple_is_right_on_every_input(type_k):
    kernel = mcufit.load(
        {
            "trained": {"data": str(type_k), "target": "temperature_C"},
            "inputs": {"emf": channel(0, 20644, scale=0.001, column="emf_mV")},
            "model": {"degree": 9},
            "outputs": {"celsius": {"value": "prediction", "resolution": 0.001}},
        }
    )
    with mpmath.workprec(400):
        rows = [row for row in numbers(type_k) if 0 <= row[0] <= 500]
        powers = least_squares([[emf**k for k in range(10)] for _, emf in rows], [t for t, _ in rows])
    assert kernel.outputs[0].max_error < 0.001
    assert (kernel.facts["rows"], sum(kernel.facts["rows_left_out"].values())) == (501, 1142)
    assert len(every_count(kernel)) == 20645
    assert_within_bounds(kernel, every_count(kernel), lambda count: polynomial(powers, count / 1000))


def test_the_thermocouple_is_fifteen_times_faster_than_float_horner():
    tool("arm-none-eabi-gcc")
    assert mcufit.bench(reference_spec("thermocouple"), "cortex-m0plus").functions["predict"].cycles <= 2576 / 15


def test_a_thermistor_through_a_divider_by_steinhart_and_hart(thermistor):
    path = thermistor
    spec = {
        "trained": {"data": str(path), "target": "1 / (Temperature + 273.15)"},
        "inputs": {"R": channel(200, 3900, column="Resistance", counts="4095 * R / (R + 10000)")},
        "model": {"terms": {"b": "log(R)", "c": "log(R)**3"}},
        "outputs": {"celsius": "1 / prediction - 273.15"},
    }
    kernel = mcufit.load(spec)
    with mpmath.workprec(400):
        zero, rows = mpmath.mpf("273.15"), numbers(path)
        columns = [[1, mpmath.log(r), mpmath.log(r) ** 3] for _, r in rows]
        a, b, c = least_squares(columns, [1 / (t + zero) for t, _ in rows])

    def celsius(resistance):
        return 1 / polynomial([a, b, 0, c], mpmath.log(resistance)) - zero

    assert_within_bounds(kernel, every_count(kernel), lambda count: celsius(10000 * count / (4095 - count)))
    worst = max(abs(celsius(r) - t) for t, r in rows)
    assert kernel.facts["residuals"]["celsius"]["largest"] == pytest.approx(float(worst))
    assert kernel.outputs[0].max_error < worst / 100
    assert mcufit.check(kernel, data=path).statuses["recording"] == {"OK": 34}


def test_filip_keeps_its_precision_on_the_chip(filip, tmp_path):
    lines = filip.read_text().splitlines()
    certified = [line.split()[1] for line in lines[:60] if line.strip().startswith("B") and len(line.split()) == 3]
    if not is_public(filip):
        with mpmath.workprec(400):
            rows = [list(map(mpmath.mpf, line.split())) for line in lines[60:]]
            certified = least_squares([[x**k for k in range(11)] for _, x in rows], [y for y, _ in rows])
    (tmp_path / "filip.txt").write_text("\n".join(lines[60:]))
    kernel = mcufit.load(
        {
            "trained": {"data": str(tmp_path / "filip.txt"), "target": 1},
            "inputs": {"x": channel(-8782, -3132, scale=0.001, column=2)},
            "model": {"degree": 10},
        }
    )
    assert list(kernel.facts["coefficients"].values()) == pytest.approx(list(map(float, certified)), rel=1e-14)
    verdict = mcufit.check(kernel)
    assert verdict.passed and verdict.outputs[0].tolerance < 1e-9 and verdict.outputs[0].bound < 3e-5
