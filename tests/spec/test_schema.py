"""The JSON Schema, in a real validator, and the reference that goes with it."""

import json
import re
import tomllib

import pytest
from jsonschema import Draft202012Validator

import mcufit
from mcufit.exact import expression, real
from mcufit.spec import channel, model, names, online, window
from mcufit.spec.document import read_spec
from tests.spec.test_new import JOBS
from tests.support import ROOT, cli

SCHEMA = json.loads((ROOT / "docs/spec.schema.json").read_text())
TABLES = {"Spec": SCHEMA, **SCHEMA["$defs"]}
VALIDATOR = Draft202012Validator(SCHEMA)
REFERENCE = (ROOT / "docs/spec.md").read_text()
SIGNAL = "signal = { range = [0, 9] }\n"
WINDOW = SIGNAL + "window = { samples = 4 }\n"


def test_the_committed_schema_is_fresh():
    Draft202012Validator.check_schema(SCHEMA)
    assert json.loads(cli("schema").stdout) == SCHEMA, "Run mcufit schema > docs/spec.schema.json"


def test_it_accepts_the_examples_and_the_starters(tmp_path):
    found = [
        path
        for folder in ("examples", "benchmarks", "hil", "tests/golden")
        for path in (ROOT / folder).rglob("*.toml")
    ]
    tables = [
        tomllib.loads(path.read_text()) for path in (*found, *(mcufit.new(job, tmp_path)[0] for job in JOBS))
    ]
    specs = [each for each in tables if "flash" not in each]  # the rest describe boards
    assert len(specs) > 20
    for spec in specs:
        VALIDATOR.validate(spec)


@pytest.mark.parametrize(
    "text",
    [
        WINDOW + 'outputs = { a = "intercept", b = { value = "intercept", type = "int16_t" } }',
        SIGNAL + 'window = { samples = "2 * 2", period = "1 / 3", weights = "1 + t" }',
        SIGNAL + 'window = { times = [0, 0.5, "2 / 3"], weights = [1, 2, 3], variables = { x = [1, 2, 4] } }',
        SIGNAL + '[window]\ntimes = { data = "t.csv" }\nweights = { data = "t.csv", column = 2 }\n'
        'variables.x = { data = "t.csv", column = "w" }',
        SIGNAL + "online = { forgetting = 0.9 }\ninputs.now = { clock = true, span = 100 }",
        "trained.coefficients = { intercept = 1, x = 0.5 }\ninputs.x.range = [0, 9]",
    ],
)
def test_it_accepts_each_shorthand_that_mcufit_does(tmp_path, text):
    (tmp_path / "t.csv").write_text("t,w\n0,1\n1,2\n")
    (tmp_path / "a.toml").write_text(text)
    read_spec(tmp_path / "a.toml")
    VALIDATOR.validate(tomllib.loads(text))


@pytest.mark.parametrize(
    "text",
    [
        WINDOW + 'optimise = "size"',
        SIGNAL + "window = { sampels = 4 }",
        SIGNAL + "window = { samples = 16385 }",
        SIGNAL + "window = { samples = 4, rate = 0 }",
        SIGNAL + 'window.times = { data = "t.csv", colum = "t" }',
        WINDOW + 'outputs.a = { value = "intercept", resolutoin = 1 }',
        WINDOW + "outputs.a = { resolution = 1 }",
        WINDOW + "model.harmonics = { frequency = 1, order = [1] }",
        WINDOW + "online.samples = 4",
        SIGNAL,
        "window.samples = 4",
        "window.samples = 4\nsignal.range = [0, 1, 2]",
        SIGNAL + "online.samples = 4\ninputs.x.scale = 2",
        SIGNAL + "online.samples = 4\ninputs.x.clock = true",
    ],
)
def test_it_refuses_what_mcufit_does(text):
    assert not VALIDATOR.is_valid(tomllib.loads(text))
    with pytest.raises(mcufit.McufitError):
        read_spec(tomllib.loads(text))


@pytest.mark.parametrize(
    ("table", "headings"),
    [
        ("Spec", ["Top level"]),
        ("Window", ["`[window]`"]),
        ("Grid", ["`[window]`"]),
        ("FileColumn", ["`[window]`"]),
        ("Online", ["`[online]`"]),
        ("Trained", ["`[trained]`"]),
        ("Channel", ["`[signal]`"]),
        ("Signal", ["`[signal]`"]),
        ("Input", ["`[signal]`", "`[inputs]`"]),
        ("Model", ["`[model]`"]),
        ("Harmonics", ["`[model]`"]),
        ("OutputRequest", ["`[outputs]`"]),
    ],
)
def test_each_key_is_described_and_has_its_place_in_the_reference(table, headings):
    assert len(TABLES) == 12
    sections = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", REFERENCE))
    text = "".join(sections[heading] for heading in headings)
    for key, described in TABLES[table]["properties"].items():
        assert described["description"] and re.search(rf"`\[?{key}\]?`", text), key


@pytest.mark.parametrize(
    ("row", "limit"),
    [
        ("Samples in a window", window.MAX_SAMPLES),
        ("`stride`", window.MAX_STRIDE),
        ("Rows that `\\[online\\]` holds", online.MAX_SAMPLES),
        ("Terms", model.MAX_TERMS),
        ("Signals", channel.MAX_SIGNALS),
        ("Outputs", model.MAX_OUTPUTS),
        ("`missing`", channel.MAX_MISSING),
        ("A name", names.MAX_NAME_LENGTH),
        ("An expression", expression.MAX_LENGTH),
        ("An expression", expression.MAX_DEPTH),
        ("A number", expression.MAX_DECIMAL_EXPONENT),
    ],
)
def test_the_reference_states_the_limits_of_the_code(row, limit):
    assert re.search(rf"(?m)^\| {row}.*\b{limit:,}\b", REFERENCE.split("## Limits")[1])
    assert f"rounded to {real.CONSTANT_BITS} bits" in REFERENCE
