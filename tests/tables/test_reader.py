"""Tables as people save them give the clean file's numbers, or a message that names the cause."""

import datetime
from decimal import Decimal
from fractions import Fraction

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcufit import McufitError
from mcufit.tables.reader import read_table
from tests.support import shared

CLEAN = "time,volts\n0,1.5\n1,-2.25\n2,1000.125\n"
NUMBERS = [[0, 1, 2], [1.5, -2.25, 1000.125]]


@pytest.fixture
def table(tmp_path):
    def read(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name)

    return read


def values(table, column, missing=()):
    return [None if v is None else Fraction(str(v)) for v in table.values(table.find(column), missing)]


SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "    "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas, spaces": CLEAN.replace(",", " ").replace(".", ","),
    "decimal commas, quoted": 'time,volts\n0,"1,5"\n1,"-2,25"\n2,"1.000,125"\n',
    "quotes after spaces": '"time", "volts"\n"0", "1.5"\n"1", "-2.25"\n"2", "1,000.125"\n',
    "typography": "time;volts\n０;1,5\n1;\N{MINUS SIGN}2,25\n2;1\N{NO-BREAK SPACE}000,125\n",
    "exponents": "time,volts\n0e0,15E-1\n+1.,-.225e+1\n2.000000000000000000e+00,1000.125\n",
    "titles": "Bench log, rig 7\nOperator,Dept 4\nRange,10\n\n" + CLEAN,
    "long settings": "".join(f"Setting {n},{n}\n" for n in range(12)) + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made on 3 May, 12:00\n# time, volts\n0,1.5\n# range 2, 10\n1,-2.25\n2,1000.125\n",
    "numpy's header": "# time volts\n0 1.5\n1 -2.25\n2 1000.125\n",
    "empty rows": "\ntime,volts\n\n0,1.5\n  \n1,-2.25\n,\n2,1000.125\n,\n\n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "units row": CLEAN.replace("volts\n", "volts\ns,V\n"),
    "no units": CLEAN.replace("volts\n", "volts\n-,-\n"),
    "group row": "Clock,Probe\n" + CLEAN,
    "units in names": CLEAN.replace("time,volts", "Time (s),VOLTS [V]"),
    "units in names, spaces": CLEAN.replace("time,volts", "Time (s),VOLTS [V]").replace(",", " "),
    "names of two words": "Ti me   Volts (V)\n0       1.5\n1       -2.25\n2       1000.125\n",
    "name on two lines": CLEAN.replace("volts", '"volts\n(V)"'),
    "repeated header": CLEAN.replace("2,1000", "time,volts\n2,1000"),
    "footer": CLEAN + "Total,999.375\nEnd of data\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "windows-1252": CLEAN.replace("volts", "volts (°)").encode("cp1252"),
    "inch marks": 'time,volts,pipe\n0,1.5,2" steel\n1,-2.25,none\n2,1000.125,3" steel\n',
    "labels": "Rig,left,7\n\nname,time,volts\nfirst,0,1.5\nsecond,1,-2.25\nthird,2,1000.125\n",
    "dates": "date,time,volts\n2024-01-01 10:00,0,1.5\n2024-01-01 11:00,1,-2.25\n2024-01-02 10:00,2,1000.125\n",
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_clean_numbers(table, form):
    read = table(SAME[form])
    assert [values(read, "TIME"), values(read, "Volts")] == NUMBERS


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
@pytest.mark.parametrize("top", ["", "\ufeff", "Discharge\n", "\n\n"])
def test_without_a_header_the_first_row_is_data(table, separator, top):
    read = table(top + CLEAN.split("\n", 1)[1].replace(",", separator))
    assert [values(read, 1), values(read, "2")] == NUMBERS


@pytest.mark.parametrize("cell", ["", " ", "?", "N/A", "n/a", "NA", "NaN", "null", "-", "#N/A", "#DIV/0!"])
@pytest.mark.parametrize("row", [0, 1, 2])
def test_no_reading_keeps_its_row(table, cell, row):
    cells = ["1.5", "2.5", "3.5"]
    cells[row] = cell
    read = table("y,x\n" + "".join(f"{cell},{x}\n" for x, cell in enumerate(cells)))
    assert values(read, "y") == [None if x == row else x + 1.5 for x in range(3)]


def test_rows_without_any_reading_keep_their_place_at_both_ends(table):
    read = table("name,a,b\none,?,?\ntwo,1,2\nthree,3,4\nfour,?,?\n")
    assert values(read, "a") == [None, 1, 3, None]


def test_an_empty_line_in_a_single_column_is_no_reading(table):
    assert values(table("y\n1\n\n3\n\n"), "y") == [1, None, 3]


def test_a_single_column_may_have_decimal_commas(table):
    assert values(table("Spannung\n1,5\n2,25\n3\n"), 1) == [1.5, 2.25, 3]


def test_spaces_between_whole_numbers_separate_columns(table):
    assert values(table("x y\n1 200\n2 300\n"), "y") == [200, 300]


def test_a_value_too_small_for_a_float_is_zero(table):
    assert values(table("y\n1e-99999999999\n0.1234567890123456789\n"), 1) == [0, Fraction("0.1234567890123456789")]


def test_missing_takes_values_and_words(table):
    read = table("x,y\n1,-999.0\n2,OPEN\n3,-999.5\n")
    assert values(read, "y", [Fraction(-999), "OPEN"]) == [None, None, -999.5]


def test_a_note_may_run_over_lines(table):
    assert table('x,note,y\n1,"warm\nup",2\n3,,4\n').lines.tolist() == [2, 4]


def test_what_is_skipped_is_reported_and_lines_are_the_files(table):
    read = table("Title\n\nx,y\n1,2\n\n# pause\n3,4\nx,y\n5,6\nEnd\n")
    assert read.lines.tolist() == [4, 7, 9]
    assert set(read.notes) == {
        "Skipped 2 lines above the table.",
        "Skipped 1 empty line (line 5).",
        "Skipped 1 comment (line 6).",
        "Skipped 1 repeated header (line 8).",
        "Skipped 1 line of text below the table (line 10).",
    }


@pytest.mark.parametrize("header", ["sensor,400,500", "sensor,5V,12V", "0C,400nm,500nm"])
def test_names_may_look_like_numbers(table, header):
    read = table(f"{header}\n1,2,3\n4,5,6\n")
    assert (read.names, read.rows) == (tuple(header.split(",")), 2)


REFUSED = {
    "": "the file is empty",
    "x,y\n": "no row of numbers",
    "x,y\n1,about 2\n3,4\n5,6\n": "line 2, column 'y': 'about 2' is not a number",
    "x,y\n1,2\nERROR,timeout\n3,4\n5,6\n": "line 3, column 'x': 'ERROR' is not a number",
    "x,y\n(3),(2)\n(2),(1)\n1,2\n3,4\n5,6\n": r"line 2, column 'x': '\(3\)' is not",
    "x,y\n1V,2A\n2V,3A\n1,2\n3,4\n5,6\n": "line 2, column 'x': '1V' is not",
    "x,y\n1,2\n3,4\n5V,6A\n": "line 4, column 'x': '5V' is not",
    "x,y\n1,2\n3,-inf\n": "line 3, column 'y': '-inf' is infinite",
    "x,y\n1,2\n3,1e999\n": "line 3.*infinite",
    "x,y\n1,2\n3,1,234.5\n5,6\n": "line 3: more cells",
    "x,y\n1,5,2,5\n3,5,4,5\n": "line 1: the header has too few names.*comma",
    "x y z\n1 2 3\n4 6\n7 8 9\n": "line 3: fewer cells",
    "x;y\n1;2,5\n2;3.5\n3;4,5\n": "line 3.*another decimal mark",
    'x,y\n1,"1,234"\n2,"2,345"\n': "line 2.*decimal mark or a thousands separator",
    "x;y\n1,5;999\n2,5;1.000\n": "line 3.*decimal mark or a thousands separator",
    'x,y\n1,2\n"3,4\n5,6\n': "quotes",
    "x,y\n1,1e-290\n2,1e290\n": "column 'y'.*300 digits",
}


@pytest.mark.parametrize(("content", "message"), REFUSED.items())
def test_what_cannot_be_read_names_its_cause(table, content, message):
    with pytest.raises(McufitError, match=f"table.csv: .*{message}"):
        read = table(content)
        for index in range(len(read.names)):
            read.values(index)


def test_other_columns_settle_what_a_comma_means(table):
    assert values(table('x,y\n1.5,"1,234"\n'), "y") == [1234]
    assert values(table("x\ty\n1,5\t1,234\n"), "y") == [Fraction("1.234")]
    assert values(table("x;y\n1;1,234\n"), "y") == [Fraction("1.234")]


def test_columns_are_found_strictly_first(table):
    read = table("t,T,emf_mV,V,V,V-\n1,2,3,4,5,6\n")
    assert [read.find(name) for name in ("t", "T", "EMF mV", 5, "V [5]")] == [0, 1, 2, 4, 4]
    for name, message in {"V": "4 and 5", "emf_V": "Did you mean 'emf_mV'", 0: "from 1 to 6", "V+": "no"}.items():
        with pytest.raises(McufitError, match=message):
            read.find(name)


def spelled(digits, exponents):
    decimal = st.builds(lambda m, e: Decimal(f"{m}e{e}"), st.integers(-(10**digits), 10**digits), exponents)
    return st.lists(st.builds(format, decimal, st.sampled_from("feEg")), min_size=1, max_size=12)


@settings(max_examples=300)
@given(spelled(6, st.integers(-8, 3)) | spelled(19, st.integers(-22, 0)) | spelled(45, st.integers(-60, 60)))
def test_every_decimal_is_kept_exactly(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "decimals.csv"
    path.write_text("x,y\n" + "".join(f"1,{cell}\n" for cell in cells))
    column, _ = read_table(path).readings(1)
    exact = list(map(Fraction, cells))
    assert column.fractions() == exact
    assert column.extremes == (min(exact), max(exact))
    assert column.equals(exact[0]).tolist() == [value == exact[0] for value in exact]
    assert column.floats().tolist() == pytest.approx(list(map(float, exact)), rel=1e-15, abs=0)


@pytest.mark.parametrize("odd", ["0.10000000000000001", "0.1234567", "1e-25", "?"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_one_odd_cell_deep_in_a_large_file_is_seen(table, odd, line_end):
    padding = "p" * 60
    rows = ["Title", "x,note,y", *[f"1,{padding},0.1"] * 70000, "", f"2,{padding},{odd}", f"3,{padding},0.5"]
    read = table(line_end.join(rows), "a [large] file*.csv")
    column, present = read.readings(2)
    assert read.lines[-2] == 70004
    assert column[present][-3:].fractions() == [Fraction(c) for c in ("0.1", "0.1", odd, "0.5") if c != "?"][-3:]


def test_a_workbook_keeps_every_digit_and_its_row_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "Nothing here"
    sheet, day = book.create_sheet("Readings"), datetime.datetime(2024, 5, 1)
    rows = [
        [],
        ["Leakage"],
        [],
        ["day", "x", "y"],
        [day, 1, 1.25e-12],
        [day, 2, "N/A"],
        [],
        [day, "3", 0.1234567890123],
    ]
    for row in rows:
        sheet.append([None, *row])
    book.save(tmp_path / "book.XLSX")
    read = read_table(tmp_path / "book.XLSX")
    assert values(read, "x") == [1, 2, 3]
    assert values(read, "y") == [Fraction("1.25e-12"), None, Fraction("0.1234567890123")]
    assert [read.names[index] for index in read.numeric()] == ["x", "y"]
    assert read.lines.tolist() == [5, 6, 8]
    assert "Readings" in read.notes[0]


def test_text_in_a_workbook_is_not_guessed_at(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], ["1,5", "970"], ["2,5", "1.010"]):
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(McufitError, match=r"line 3.*thousands separator"):
        read_table(tmp_path / "book.xlsx").values(1)


def test_unreadable_files_are_refused(table, tmp_path):
    with pytest.raises(McufitError, match="not a workbook"):
        table(CLEAN, "table.xlsx")
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(McufitError, match="cannot be read"):
            read_table(path)


def test_the_oscilloscopes_settings_are_not_data():
    read = read_table(shared("data/sensors/scope_rigol_DS1052E.csv"))
    assert (read.rows, read.lines[0]) == (8192, 17)
    assert values(read, "time")[:2] == [0, Fraction("2e-9")]
    assert values(read, 3)[-1] == Fraction("4.96")
