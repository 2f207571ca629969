"""Serial logs and instruments' exports give the numbers that were printed, or a refusal."""

import gzip
import re
import tomllib
from fractions import Fraction
from random import Random

import pytest

import mcufit
from mcufit import McufitError
from mcufit.tables.reader import read_table
from tests.support import seeds, shared

ROWS = [(10 * k, 2037 + 3 * k) for k in range(1, 9)]
PUTTY = "=~=~=~=~=~=~=~=~=~=~=~= PuTTY log 2026.03.01 09:15:00 =~=~=~=~=~=~=~=~=~=~=~="
RESTART = [
    "ets Jun  8 2016 00:22:57",
    "rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)",
    "configsip: 0, SPIWP:0xee",
    "mode:DIO, clock div:2",
    "load:0x3fff0030,len:1184",
    "load:0x40078000,len:13232",
    "ho 0 tail 12 room 4",
    "entry 0x400805e4",
]
MESSAGES = [
    PUTTY,
    "WiFi connected",
    "ready",
    "Booting...",
    "Error, retrying",
    "Retry 3",
    "Found 3 sensors",
    "3 sensors found",
    "IP address: 192.168.1.10",
    "Battery low, 3",
    "*** Booting Zephyr OS build v4.2.0 ***",
    "I (312) wifi: channel 6, rssi -71",
    'Connecting to "home"',
    *RESTART,
]
# What a terminal or a logger puts before each line. {0} counts the lines.
PREFIXES = {
    "none": "",
    "arduino": "09:15:{0:02}.137 -> ",
    "minicom": "[2026-03-01 09:15:{0:02}.120] ",
    "tera term": "[Sun Mar 01 09:15:{0:02}.120 2026] ",
    "tera term, elapsed": "[0 00:00:{0:02}.120] ",
    "platformio": "09:15:{0:02}.137 > ",
    "bare stamp": "2026-03-01T09:15:{0:02}Z ",
    "python": "2026-03-01 09:15:{0:02},123 - INFO - ",
    "esp-idf": "\x1b[0;32mI ({0}37) main: ",
    "arduino-esp32": "[{0:4}37][I][main.cpp:42] loop(): ",
    "zephyr": "[00:00:{0:02}.027,000] \x1b[0m<inf> main: ",
    "kernel": "[{0:5}.123456] ",
    "rtt": "00> ",
    "nrf": "00> <info> app: ",
}
LABELLED = [
    "ms:{},adc:{}",
    "ms:{}\tadc:{}",
    "ms={} adc={}",
    "ms = {}; adc = {}",
    "ms: {} adc: {}",
    "ms: {:4} | adc: {:6}",
    "ms: {}ms, adc: {}mV",
    "ms: {} ms  adc: {} mV",
    "ms: {} s adc: {} °C",
    "ms[s]: {} adc(V): {}",
    "State: RUN ms: {} adc: {} OK",
    "ms={} state=RUN adc=0x{:04X}",
    '{{"ms":{},"adc":{}}}',
    '{{"id": "a", "ms": {}, "v": {{"adc": {}}}}}',
    "{{'ms': {}, 'adc': {}}}",
]
UNLABELLED = [
    "{},{}",
    "{}, {}",
    "{};{}",
    "{}\t{}",
    "{} {}",
    "{},{},",
    "{},{};",
    "({}, {})",
    "[{},{}]",
    "b'{},{}'",
    "{},0x{:x}",
]


@pytest.fixture
def table(tmp_path):
    def read(content, missing=()):
        content = "".join(line + "\n" for line in content) if isinstance(content, list) else content
        (tmp_path / "log.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "log.txt", missing)

    return read


def values(table, column, missing=()):
    return [None if v is None else Fraction(str(v)) for v in table.values(table.find(column), missing)]


def pairs(table, names=None):
    """Of the named columns, or else of the last two."""
    names = names or [table.numbers[index] for index in table.numeric()[-2:]]
    return list(zip(*(values(table, name) for name in names), strict=True))


def printed(form, rows=ROWS):
    return [form.format(*row) for row in rows]


def stamped(prefix, lines):
    return [prefix.format(number % 60) + line for number, line in enumerate(lines)]


def test_each_sample_log_gives_its_line():
    cases = tomllib.loads((path := shared("logs/cases.toml")).read_text())
    assert len(cases) > 20
    for name, case in cases.items():
        names = read_table(path.parent / name).names
        fit = mcufit.fit_file(path.parent / name, case.get("target", names[-1]), [case.get("input", names[-2])])
        found = list(fit.coefficients)
        assert (name, fit.rows, found) == (name, case["rows"], pytest.approx(case["line"], rel=1e-7))


@pytest.mark.parametrize("prefix", PREFIXES)
def test_labels_name_the_columns_under_any_prefix(table, prefix):
    for form in LABELLED:
        assert pairs(table(stamped(PREFIXES[prefix], printed(form))), ["ms", "adc"]) == ROWS, form


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_header_names_the_columns_under_any_prefix(table, prefix):
    for form in UNLABELLED[:-1]:
        lines = ["Starting up", form.format("ms", "adc"), *printed(form)]
        if prefix != "none" or form[0] == "{":
            assert pairs(table(stamped(PREFIXES[prefix], lines)), ["ms", "adc"]) == ROWS, form


@pytest.mark.parametrize("message", MESSAGES)
def test_a_message_is_skipped_wherever_it_stands(table, message):
    for form in ("{},{}", "{}, {}", "{} {}", "ms:{},adc:{}"):
        lines = printed(form)
        read = table([message, *lines[:3], message, *lines[3:], message])
        assert pairs(read) == ROWS, form
        assert re.search(r"(messages?|repeated headers) \(lines? (1, )?5\b", " ".join(read.notes))
    read = table(["2040", "2043", message, "2046", "2049"])
    assert values(read, 1) == [2040, 2043, 2046, 2049]


@pytest.mark.parametrize(
    ("form", "damaged"),
    [
        ("{},{}", "45,20450,2052"),
        ("{},{}", "52"),
        ("{},{}", "45,20ets Jun  8 2016 00:22:57"),
        ("{},{}", "4\0\0\x0010,2040"),
        ("{},{},7", "2050,7"),
        ("{},{},7", "45,20"),
        ("{},{},", "2050,"),
        ("{} {}", "45 20450 2052"),
        ("{} {}", "45 20WiFi connected"),
        ("ms:{},adc:{}", "ms:45,adc:20ms:50,adc:2052"),
        ("ms:{},adc:{}", "ms:45,aWiFi connected"),
        ("ms:{},adc:{}", "dc:2050"),
        ("ms: {}ms, adc: {}mV", "ms: 45ms, adc: 20"),
        ("09:15:00.1 -> {},{}", "09:15:00.1 -> 45,2WiFi connected, 3"),
        ("09:15:00.1 -> {},{}", "5,2050"),
    ],
)
def test_a_damaged_row_keeps_its_place_as_a_gap(table, form, damaged):
    lines = printed(form)
    read = table([damaged, *lines[:4], damaged, *lines[4:], damaged])
    assert pairs(read, [1, 2]) == [*ROWS[:4], (None, None), *ROWS[4:]]
    assert re.search(r"damaged rows? \(lines? (1, )?6\b", " ".join(read.notes))


def test_a_restart_is_passed_over(table):
    for form in ("{},{}", "{} {}"):
        lines = [form.format("ms", "adc"), *printed(form)]
        assert pairs(table([*RESTART, *lines[:4], *RESTART, lines[0], *lines[4:]]), ["ms", "adc"]) == ROWS


@pytest.mark.parametrize("form", ["{},{}", "ms={} adc={}", "ms: {}ms, adc: {}mV", "09:15:00.1 -> ({}, {})"])
def test_a_mistyped_number_is_refused_by_line_and_column(table, form):
    read = table(printed(form, [*ROWS[:4], (45, "2O50"), *ROWS[4:]]))
    with pytest.raises(McufitError, match=r"line 5, column '(adc|column2)': '2O50' is not a number.*--missing"):
        pairs(read)
    assert values(read, 2, ["2O50"])[3:6] == [2049, None, 2052]


def test_a_lone_word_is_a_gap_only_if_it_is_named_as_missing(table):
    for prefix in ("", "09:15:00.1 -> "):
        lines = [prefix + cell for cell in ("1", "2", "ERR", "4", "5")]
        assert values(table(lines), 3 if prefix else 1) == [1, 2, 4, 5]
        assert values(table(lines, ["ERR"]), 3 if prefix else 1, ["ERR"]) == [1, 2, None, 4, 5]


@pytest.mark.parametrize(
    ("end", "counts"),
    [("90,20", False), ("90,2", False), ("90,20\n", True), ("90,2064", True), ("90,1000", True), ("90,20,", True)],
)
def test_only_a_last_row_that_is_cut_inside_a_number_is_left_out(table, end, counts):
    read = table("\n".join([*printed("{},{}"), end]))
    assert (read.rows, read.notes) == ((9, ()) if counts else (8, ("Skipped 1 cut last row (line 9).",)))


def test_a_short_last_number_counts_unless_it_is_far_from_the_others(table):
    assert values(table("y\n40\n30\n20\n10\n0"), "y") == [40, 30, 20, 10, 0]
    assert values(table("y\n100\n100\n100\n99"), "y") == [100, 100, 100, 99]
    assert values(table("y\n103\n102\n101\n100\n95"), "y")[-1] == 95
    assert values(table("y\n1.125\n1.250\n1.375\n79"), "y")[-1] == 1.375
    assert values(table("y\n1000\n1000\n3000\n3000\n3000\n30"), "y")[-1] == 3000
    assert values(table("y=1.5e-03\ny=1.6e-03\ny=1.7e-03\ny=1.8"), "y") == [
        Fraction(n, 10000) for n in (15, 16, 17)
    ]


@pytest.mark.parametrize("top", [PUTTY, "Booting", "Sensor ready", "7", "Hello, world!", "Streaming [raw]"])
def test_a_comma_separates_unless_the_file_shows_a_decimal_mark(table, top):
    assert pairs(table([top, *printed("{},{}")]), [1, 2]) == ROWS


@pytest.mark.parametrize("text", ["Spannung\n1,5\n2,25\n3,75\n", "temp\n21,53\n21,61\n22,14\n"])
def test_a_comma_that_could_be_either_is_refused(table, text):
    with pytest.raises(McufitError, match=r"line 2: .* one number with a decimal comma, or two numbers"):
        table(text)
    rows = text.partition("\n")[2]
    assert (len(table("Level (mm)\n" + rows).names), len(table("x,y\n" + rows).names)) == (1, 2)


@pytest.mark.parametrize("prefix", ["09:15:{0:02}.137 -> ", "[{0:5}.123456] ", "21.04.2026 09:15:{0:02}: "])
def test_under_a_terminals_prefix_a_comma_always_separates(table, prefix):
    rows = [(2040 + k * k % 7, k % 4) for k in range(8)]
    for form in ("{},{}", "{},{:03}"):
        assert pairs(table(["Connecting to home", *stamped(prefix, printed(form, rows))]), [1, 2]) == rows


@pytest.mark.parametrize(
    ("separator", "cells"),
    [
        *((separator, ["gain=2", "gain=2", "auto", "gain=4"]) for separator in ", ;"),
        (",", ["10k", "4k7", "4k7", "10k"]),
        (",", ["note: hot", "note: cold", "", "note: hot"]),
    ],
)
def test_text_that_looks_like_a_label_or_a_unit_makes_no_log(table, separator, cells):
    lines = [separator.join(map(str, [cell, *row])) for cell, row in zip(cells * 2, ROWS, strict=True)]
    assert pairs(table(lines), [2, 3]) == ROWS


def test_such_text_may_change_only_late_in_a_table(table):
    assert pairs(table(printed("gain=2,{},{}") * 40 + printed("auto,{},{}")), [2, 3]) == ROWS * 41


@pytest.mark.parametrize("time", ["09:15:0{},500", "2026-03-01 09:15:0{} +0200"])
def test_a_time_under_its_own_name_is_no_stamp(table, time):
    read = table(["when;adc", *(f"{time.format(k)};{2040 + k}" for k in range(4))])
    assert pairs(read, ["when", "adc"]) == [(k, 2040 + k) for k in range(4)]


@pytest.mark.parametrize(
    ("short", "kept"),
    [("45,2050.5", (45, 2050.5)), ("45,205", (None, None)), ("50.5,7", (None, None))],
)
def test_a_short_row_counts_where_its_neighbours_show_that_it_is_not_cut(table, short, kept):
    lines = printed("{},{}.0,7")
    read = table(["ms,adc,gain", *lines[:4], short, *lines[4:]])
    assert pairs(read, ["ms", "adc"]) == [*ROWS[:4], kept, *ROWS[4:]]


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("I (37) app: ", "W (37) app: "),
        ("[00:00:01.027,000] <inf> app: ", "[00:00:01.027,000] <err> app: "),
        ("[INFO] ", "[WARN] "),
    ],
)
def test_a_row_counts_at_any_level(table, usual, other):
    lines = [(other if row == 3 else usual) + line for row, line in enumerate(printed("ms={} adc={}"))]
    assert pairs(table(lines), ["ms", "adc"]) == ROWS


def test_a_level_that_is_the_only_label_tells_a_message_from_a_row(table):
    assert values(table(["INFO: 1", "INFO: 2", "ERROR: 99", "INFO: 3"]), "info") == [1, 2, 3]


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("[DBG] ms={} adc={} limits=0-1309 dir=None", ["ms", "adc"]),
        ("3V3={} 5V={}", ["3V3", "5V"]),
        ("#{} adc={}", [1, "adc"]),
        ("ch[0]={} ch[1]={}", ["ch[0]", "ch[1]"]),
        ("ms - {}, adc - {}", ["ms", "adc"]),
        ("I: ms {} adc {}", ["ms", "adc"]),
        (">adc:{0}000:{1}\n>ms:{0}", ["ms", "adc 2"]),
        ("ms {}\nadc {}", ["ms", "adc"]),
        ("00> ms={} adc={}\n00> ", ["ms", "adc"]),
        ('{{"id":"3fa{0}","ms":{0},"adc":{1}}}', ["ms", "adc"]),
        ("时间\uff1a{} 电压\uff1a{}", ["时间", "电压"]),
        ("Sample {}\nT: 20\nP: {}", ["Sample", "P"]),
        ("[1.5] <inf> app: ms: {}; adc: {}\n[1.5] <inf> BATTERY: raw 13650 ~ 2999 mV", ["ms", "adc"]),
        ("ADC reading[{}]:\n- adc@4004c000, raw: {}", ["ADC reading", "raw"]),
    ],
)
def test_labels_are_found_among_other_numbers(table, form, names):
    assert pairs(table(["[0.5] <inf> app: App started", *printed(form)]), names) == ROWS


@pytest.mark.parametrize("prefix", ["", PREFIXES["arduino"]])
def test_a_header_may_come_after_rows_that_were_left_in_a_buffer(table, prefix):
    lines = printed("{},{}")
    assert pairs(table(stamped(prefix, [*lines[:2], "ms,adc", *lines[2:]])), ["ms", "adc"]) == ROWS
    assert not table(stamped(prefix, [*lines[:2], "Error, retrying", *lines[2:]])).has_names


def test_messages_may_part_a_header_from_its_rows(table):
    assert pairs(table(["ms,adc", "Ready", "Found 2 sensors", "OK", *printed("{},{}")]), ["ms", "adc"]) == ROWS


def test_a_message_with_a_comma_is_no_header_with_too_few_names(table):
    assert pairs(table([RESTART[4], "Booting", *printed("7,{},{}")])) == ROWS


def test_an_empty_line_after_every_value_is_no_gap(table):
    read = table([PUTTY, *printed("{1}\n")])
    assert (values(read, 1), read.has_names) == ([adc for _, adc in ROWS], False)


def test_a_single_column_has_strays_too(table):
    read = table(["1.50", "1.75", ".....", "192.168.1.5", "2.00", "2.252.50", "2.75"])
    assert values(read, 1) == [1.5, 1.75, 2, None, 2.75]


def test_a_log_that_changes_its_shape_for_good_is_refused(table):
    with pytest.raises(McufitError, match=r"line 321: .* too many to skip"):
        table(printed("ms={} adc={}") * 40 + printed("ms={} adc={} gain=2") * 40)


@pytest.mark.parametrize(
    "text",
    [
        "U (V)\n1,5\n2,25\n3,05\n",
        "Spannung\n1,5\n2,25\n3,05\n",
        "U: 1,5 V\nU: 2,25 V\nU: 3,05 V\n",
        "10:00:01 -> 1;1,5\n10:00:02 -> 2;2,25\n10:00:03 -> 3;3,05\n",
    ],
)
def test_a_file_may_show_that_its_comma_is_a_decimal_mark(table, text):
    read = table(text)
    assert values(read, read.numbers[-1]) == [1.5, 2.25, Fraction("3.05")]


def test_lines_that_take_turns_make_one_row(table):
    lines = [
        line for ms, adc in ROWS for line in (f"Time: {ms} ms", f"Channel 0: {adc}", f"Channel 1: {-adc}", "--")
    ]
    read = table(lines[1:])
    assert pairs(read, ["time", "channel 0"]) == [(None, 2040), *ROWS[1:]]
    assert values(read, "Channel 1") == [-adc for _, adc in ROWS]
    assert "Read each 3 lines as one row, starting at 'Time'." in read.notes


def test_values_that_share_a_label_are_numbered(table):
    read = table(printed("Sample {0}: acc: {0}, {1}, 5 T: 20 C 68 F"))
    assert read.names == ("Sample", "acc 1", "acc 2", "acc 3", "T (C)", "T (F)")


def test_columns_that_a_separator_tells_apart_keep_its_numbers(table):
    assert pairs(table(printed("ms: {} adc: {}")), [2, 4]) == ROWS
    assert pairs(table(printed("09:15:00.100 -> {} {}")), [3, 4]) == ROWS
    assert pairs(table(printed("[09:15:00] 7,{},{}")), [2, 3]) == ROWS
    assert pairs(table(printed("run 3,{},{}")), [2, 3]) == ROWS


@pytest.mark.parametrize("prefix", ["{}34 ", "{}34: ", "{}.5 -> ", "09:15:{:02}\t"])
def test_a_bare_stamp_does_not_make_a_comma_a_decimal_mark(table, prefix):
    assert pairs(table(stamped(prefix, printed("{},{}"))), [1, 2]) == ROWS


def test_a_state_may_change_from_row_to_row(table):
    for form in (
        "State: {2} ms: {0} adc: {1}",
        "ms={0} adc={1} {2}",
        '{{"ms": {0}, "note": "{2} now", "adc": {1}}}',
    ):
        rows = [(*row, "IDLE" if row[0] % 30 else "RUN") for row in ROWS]
        assert pairs(table(printed(form, rows)), ["ms", "adc"]) == ROWS


def test_a_table_is_found_below_a_long_start_up(table):
    assert pairs(table([*RESTART * 40, *printed("ms={} adc={}") * 50]), ["ms", "adc"]) == ROWS * 50


def test_a_frame_of_many_values_is_read_under_a_prefix(table):
    read = table(stamped(PREFIXES["arduino"], [",".join(map(str, range(k, k + 768))) for k in range(3)]))
    assert pairs(read, [1, 768]) == [(0, 767), (1, 768), (2, 769)]


def test_a_stamp_is_a_column_that_is_used_only_by_name(table):
    read = table(stamped(PREFIXES["zephyr"], printed("adc={1}")))
    assert [read.names[index] for index in read.numeric()] == ["adc"]
    assert values(read, "stamp") == list(range(8))
    assert values(table(["[0 23:59:59.5] adc=1", "[1 00:00:00.5] adc=2"]), "stamp") == [0, 1]
    assert values(table(stamped(PREFIXES["esp-idf"], printed("adc={1}"))), "stamp")[:2] == [37, 137]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ("09:15:00.25|09:15:01|10:15:00.000000001", [0, "0.75", "3599.750000001"]),
        ("23:59:59|00:00:01|?|00:00:02", [0, 2, None, 3]),
        ("11:59 AM|12:01 PM|1:00 PM", [0, 120, 3660]),
        ("59:58.5|59:59.5|00:00.5", [0, 1, 2]),
        ("2024-02-28|2024-03-01", [0, 172800]),
        ("2026-03-29T01:59:00+01:00|2026-03-29T03:00:00+02:00|2026-03-29T01:01:00Z", [0, 60, 120]),
        ("12/01/2026 23:00:00|13/01/2026 01:00:00", [0, 7200]),
        ("1/31/2026 11:00:00 PM|2/1/2026 1:00:00 AM", [0, 7200]),
        ("01.02.2026 10:00|02.02.2026 10:00", [0, 86400]),
        ("01/02/26 10:00|01/02/26 10:30", [0, 1800]),
        ("31-Jan-2026 10:00:00|01-Feb-2026 10:00:00", [0, 86400]),
        ("19:55:59|19:56:0|19:56:10|20:0:4", [0, 1, 11, 245]),
        ("10:00:01:100|10:00:02:350", [0, "1.25"]),
        ("Fri Mar  1 10:00:01 2024|Sat Mar  2 10:00:01 2024", [0, 86400]),
        ("2024-03-01 11:00:00 am UTC|2024-03-01 1:00:00 pm UTC", [0, 7200]),
        ("Jan 31 10:00:00|Feb  1 10:00:00", [0, 86400]),
    ],
)
def test_times_are_seconds_from_the_first_row(table, cells, seconds):
    read = table(["when,y", *(f"{cell},1" for cell in cells.split("|"))])
    assert values(read, "when") == [None if each is None else Fraction(each) for each in seconds]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/02/2026|01/03/2026", "line 3.*which part is the day"),
        ("2026-02-28|2026-02-30", "line 3.*is not a date"),
        ("10:00:00|10:61:00", "line 3.*is not a time"),
        ("23:59|45:00", "line 3.*hours and minutes, or minutes and seconds"),
    ],
)
def test_a_doubtful_time_is_refused(table, cells, message):
    with pytest.raises(McufitError, match=message):
        values(table(["when,y", *(f"{cell},1" for cell in cells.split("|"))]), "when")


EXPORTS = {
    "settings beside the rows": (
        ["Record Length,8,,10,2040,", "Source,CH1,,20,2043,", *printed(",,,{},{},", ROWS[2:])],
        [4, 5],
    ),
    "quoted settings beside the rows": (
        [
            '"Record Length",8,"Points",10,2040',
            '"",,,20,2043',
            '"Source",CH1,,30,2046',
            *printed(",,,{},{}", ROWS[3:]),
        ],
        [4, 5],
    ),
    "numbered channels": (["x-axis,1,2", "second,Volt,Volt", *printed("{},7,{}")], ["x-axis", "2"]),
    "a channel of an unknown unit": (["x-axis,1,2", "second,Volt,Unknown", *printed("{},7,{}")], ["x-axis", "2"]),
    "settings beside the names": (
        ["Record Length,8,,Source,CH1", "Sample Interval,1e-6,,Second,Volt", *printed(",,,{},{}")],
        ["Second", "CH1"],
    ),
    "names lined up with tabs": (["ms\t\tlong_name\tadc", *printed("{}\t\t7\t\t{}")], ["ms", "adc"]),
    "R, one column": (['"adc"', *printed('"{}" {}')], [1, "adc"]),
    "one numbered channel": (["x-axis,1", "second,Volt", *printed("{},{}")], ["second", "1"]),
    "settings beside the units": (
        ["X,CH1,Start,Increment,", "Sequence,Volt,-1e-3,1e-5", *printed("{},{},")],
        ["X", "CH1"],
    ),
    "settings above": (
        ["Record Length,Analog:8", "Horizontal Scale,1", "Second,Volt", *printed("{},{}")],
        [1, "Volt"],
    ),
    "a digital channel with no unit": (["x-axis,1,D0-D7", "second,Volt,", *printed("{},{},7")], ["x-axis", "1"]),
    "settings with the rows' shape": (
        [
            "Writer_Version\t2",
            "End",
            "Samples\t8\t8",
            "X0\t0\t0",
            "End",
            "X_Value\tms\tadc\tComment",
            *printed("\t{}\t{}"),
        ],
        ["ms", "adc"],
    ),
    "R, with commas": (['"ms","adc"', *printed('"{0}",{0},{1}')], ["ms", "adc"]),
    "R, with spaces": (['"ms" "adc"', *printed('"r{0}" {0} {1}')], ["ms", "adc"]),
    "prose below": ([*printed("{} {}"), "", "* Made from the 2 constants below", " 0.0", " 0.4"], [1, 2]),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_each_export_gives_every_row(table, export):
    lines, names = EXPORTS[export]
    assert pairs(table(lines), names) == ROWS


def test_a_segments_time_is_no_header(table):
    top = ["Segment,TrigTime,TimeSinceSegment1", "#1,28-Dec-2020 13:34:10,0", "Time,Ampl"]
    assert table([*top, *printed("{},{}")]).names == ("Time", "Ampl")


def test_settings_beside_the_rows_are_no_input(table):
    assert table(EXPORTS["settings beside the rows"][0]).numeric() == [3, 4]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("end", ["\r\n", "\n\r", "\r\r\n", "\0\r\n", "\r\n\0", "\x1b[0m\r\n", "[0m\n\x11"])
def test_line_ends_and_terminal_codes_make_no_gaps(table, encoding, end):
    assert values(table(f"\0\0{end}y{end}1{end}–2{end}0x1F{end}".encode(encoding)), "y") == [1, -2, 31]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"1,2\n"), "this is a gzip archive"),
        (b"PK\x03\x04" + bytes(40), "a ZIP archive or a workbook"),
        (b"\x7fELF" + bytes(40), "an ELF program"),
        (b"1,2\n" + Random(0).randbytes(2000), "binary data"),
        ("ms,adc\n10,2040\n20,2043\n".encode("utf-16-le"), "UTF-16 with a byte-order mark"),
        (["T,P", *printed("0.5,{},{}")], "line 1: the header has too few names: 2 for 3 columns"),
        (["adc=1", "adc=2", "adc=3adc=4", "adc=5adc=6", "adc=7"], "line 3: .*2 of 5 rows are too many to skip"),
        (printed("ms:\n{}\nadc:\n{}"), "line 3: several labels take turns"),
        (["Calibration complete", *printed("09:15:00 {1},{1}")], "line 2: '2040,2040' could be one number"),
    ],
    ids=range(9),
)
def test_a_refusal_names_its_cause(table, content, message):
    with pytest.raises(McufitError, match=message):
        table(content)


def wrapped(random):
    """A known table, and a log of it with banners, a prefix, messages, and rows that are cut or run together."""
    low, high = random.choice([(0, 9), (100, 999), (-5000, 5000), (2000, 2100)])
    places = random.choice([0, 0, 2])
    rows = [(10 * k, Fraction(random.randint(low, high), 10**places)) for k in range(random.randint(12, 40))]
    form = random.choice([*LABELLED, *UNLABELLED * 2])
    form = form.replace("0x{:04X}", "{}").replace("0x{:x}", "{}")
    lines = printed(form, [(ms, f"{float(adc):.{places}f}") for ms, adc in rows])
    # A cut changes a line's shape if it takes a whole value with it.
    second = form.rindex("{:6}" if "{:6}" in form else "{}")
    damaged = [
        form[:second].format(987).rstrip(" ,;\t")[:-1],
        "{}".join(["54", form[second:].partition("}")[2]]).format(3),
    ]
    together = lines[-1] + lines[-1]
    for _ in range(random.randint(0, 3)):
        lines.insert(random.randint(0, len(lines)), random.choice([*damaged, together]))
    for _ in range(random.randint(0, 4)):
        lines.insert(random.randint(0, len(lines)), random.choice(MESSAGES))
    lines = stamped(random.choice([*PREFIXES.values(), "", "", ""]), lines)
    end = random.choice(["\n", "\r\n"])
    return rows, "".join(line + end for line in [*random.sample(MESSAGES, random.randint(0, 3)), *lines])


def test_a_wrapped_table_comes_back_or_is_refused(table):
    refused = 0
    for seed in (tried := seeds(range(300))):
        rows, text = wrapped(Random(seed))
        try:
            found = pairs(table(text))
        except McufitError:
            refused += 1
            continue
        assert [row for row in found if row != (None, None)] == rows, (seed, text)
    assert refused < len(tried) / 20
