"""Columns become counts, and a window's lists come from files."""

from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction
from math import floor, isnan
from random import Random

import pytest
from flint import fmpq

from mcufit import McufitError
from mcufit.kernel import SIGNAL
from mcufit.recording import exact_counts, read_recording
from mcufit.spec.channel import Channel, Input
from mcufit.spec.document import read_spec
from mcufit.tables.reader import read_table

VOLTS = {SIGNAL: Channel(range=(0, 4095), scale=0.001, offset=1, missing=(7,))}


def read(path, channels, **options):
    recording = read_recording(read_table(path), channels, **options)
    counts = {key: [None if isnan(count) else count for count in each] for key, each in recording.counts.items()}
    return replace(recording, counts=counts)


@pytest.fixture
def file(tmp_path):
    def write(text, name="log.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_values_round_to_the_nearest_count_and_none_is_dropped(file):
    path = file("t,v\n0,1.0014\n1,1.0016\n2,?\n3,9\n4,1.007\n5,0.9984\n")
    recording = read(path, VOLTS, column="V")
    assert recording.counts == {SIGNAL: [1, 2, None, 8000, 7, -2]}
    assert recording.notes == (
        "In 1 row of 6, the signal has no reading (line 4).",
        "In 1 row of 6, the signal is marked as missing (line 6).",
        "In 2 rows of 6, the signal lies outside [0, 4095] counts (lines 5, 7).",
    )
    assert read(path, VOLTS, column=2, every=2).counts == {SIGNAL: [1, None, 7]}


@pytest.mark.parametrize("scale", ["0.01", "-0.002", "3.3 / 4095"])
def test_floats_never_decide_a_value_near_a_tie(file, scale):
    channel, random = Channel(range=(-(2**31), 2**31 - 1), scale=scale, offset="-12.345"), Random(0)
    halves = [
        channel.offset + channel.scale * (random.randint(-(10**6), 10**6) + Fraction(1, 2)) for _ in range(200)
    ]
    with localcontext(prec=30):
        cells = [Decimal(half.numerator) / half.denominator for half in halves]
        cells += [cell.next_minus() for cell in cells] + [cell.next_plus() for cell in cells]
    wanted = [floor((Fraction(cell) - channel.offset) / channel.scale + Fraction(1, 2)) for cell in cells]
    assert read(file("\n".join(map(str, ["v", *cells]))), {SIGNAL: channel}).counts[SIGNAL] == wanted


def test_the_only_column_of_numbers_needs_no_name(file):
    assert read(file("when,v\n10:00,100\n10:01,200\n"), VOLTS, counts=True).counts[SIGNAL] == [100, 200]
    with pytest.raises(McufitError, match="--column, one of: t, v"):
        read(file("t,v\n0,1\n"), VOLTS)


@pytest.mark.parametrize("cell", ["inf", "about 2"])
def test_a_first_row_that_cannot_be_read_is_not_taken_for_a_header(file, cell):
    with pytest.raises(McufitError, match="line 2, column 'v'"):
        read(file(f"when,v\n10:00,{cell}\n10:01,2\n10:02,3\n"), VOLTS, column="v")


def test_inputs_are_found_by_name_column_or_formula(file):
    path = file("A,Resistance (Ω),R,y\n1,10000,30000,2\n2,30000,?,3\n")
    divider = "4095 * R / (R + 10000)"
    channels = {
        SIGNAL: Channel(range=(0, 9), column="a"),
        "a": Input(range=(0, 99), scale=0.1),
        "adc": Input(range=(0, 4095), counts=divider),
        "ohms": Input(range=(0, 999), column=2, counts="sqrt(ohms)"),
    }
    counts = read(path, channels, column="y").counts
    assert counts == {SIGNAL: [2, 3], "a": [10, 20], "adc": [3071, None], "ohms": [100, 173]}
    assert exact_counts(read_table(path), "adc", channels["adc"]) == [fmpq(4095 * 3, 4), None]


@pytest.mark.parametrize(
    ("text", "channel", "options", "message"),
    [
        ("v\n2000\n3000\n", {"scale": 0.001}, {}, "2000000 to 3000000 counts.*add --counts"),
        ("v\n2.5\n3.0\n", {"scale": 0.001}, {"counts": True}, "leave out --counts"),
        ("v\n-5\n-6\n", {}, {}, "scale, offset and range"),
        ("t,v\n1,?\n2,?\n", {}, {}, "no reading in any row"),
        ("v\n1\n0\n", {"counts": "2000 / v"}, {}, "line 3, column 'v'.*undefined"),
        ("v\n2000\n", {}, {"every": 0}, "1 or more"),
    ],
)
def test_a_recording_of_no_use_names_the_likely_cause(file, text, channel, options, message):
    with pytest.raises(McufitError, match=message):
        read(file(text), {"v": Input(range=(1000, 4095), **channel)}, **options)


SPEC = """
[window]
times = { data = "log.csv", column = "seconds" }
variables = { x = { data = "log.csv" }, y = [4, 5, 6] }
[signal]
range = [0, 100]
"""


def test_a_window_takes_its_lists_from_beside_its_spec(file):
    data = file("Run 4\nSeconds;X\n0;1\n0,1;2\n1000000000,000000001;3\n")
    source = read_spec(file(SPEC, "uneven.toml"))
    assert source.spec.window.times == (0, Fraction("0.1"), Fraction("1000000000.000000001"))
    assert source.spec.window.variables == {"x": (1, 2, 3), "y": (4, 5, 6)}
    assert source.files == (source.path, data)
    assert source.notes == ("log.csv: Skipped 1 line above the table.",)


@pytest.mark.parametrize(
    ("table", "spec", "message"),
    [
        ("seconds,x\n0,1\n?,2\n2,3\n", SPEC, "log.csv: line 3, column 'seconds': there is no value"),
        ("seconds,x\n0,1\n1,2\n", SPEC, "uneven.toml: window.variables.y: 3 values for 2 samples"),
        ("t,x\n0,1\n", SPEC, "log.csv: there is no column 'seconds'"),
        (
            "t,x\n0,1\n",
            SPEC.replace("column", "colum"),
            "window.times: unknown key 'colum'. Did you mean 'column'",
        ),
    ],
)
def test_a_wrong_list_is_refused(file, table, spec, message):
    file(table)
    with pytest.raises(McufitError, match=message):
        read_spec(file(spec, "uneven.toml"))
