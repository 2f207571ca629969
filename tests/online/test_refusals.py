import subprocess
import sys

import pytest

import mcufit
from tests.online.specs import METER, TWELVE_BITS, line
from tests.support import ROOT, cli

LINE = line({"samples": 8})
CLOCK = {"clock": True, "span": 100}


def terms(**expressions):
    return METER | {"model": {"terms": expressions}}


def output(value, spec=LINE, **keys):
    return spec | {"outputs": {"out": {"value": value, **keys}}}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (line({}), "online: this takes exactly one of"),
        (line({"samples": 4, "total": 4}), "exactly one of"),
        (line({"sample": 4}), "Did you mean 'samples'"),
        (line({"forgetting": 1}), "online.forgetting: 1 is past the limit.*use total"),
        (line({"samples": 10**6}), "online.samples: 1000000 is past the limit"),
        (line({"samples": 4, "min_samples": 5}), "online.min_samples"),
        (line({"samples": 1}), "1 rows cannot decide 2 terms"),
        ({"online": {"samples": 4, "lead": 1}, "signal": TWELVE_BITS}, "no inputs to delay"),
        (line({"samples": 4}, x={"clock": True}), "inputs.x.span"),
        (line({"samples": 4}, x=TWELVE_BITS | {"span": 5}), "clock and span go together"),
        (line({"samples": 4}, x=CLOCK | {"range": [0, 65535]}), "all 32 bits"),
        (METER | {"inputs": {"a": CLOCK, "b": CLOCK}}, "more than one clock"),
        (terms(a="current", b="2 * current + 1"), "model.terms.b: .* b is a combination of intercept, a"),
        (terms(a="current - current"), "a is always zero"),
        (terms(a="sin(current)"), "model.terms.a: 'sin' cannot be used"),
        (terms(a="1 / current"), "undefined for some of current's range"),
        (terms(a="current / 0"), "model.terms.a: the value is infinite"),
        (terms(a="current**0.3"), "'\\*\\*' cannot be used"),
        (terms(a="current**1000000000"), "past the limit of degree 8"),
        (terms(a="curent"), "Did you mean 'current'"),
        (terms(**{f"t{i}": f"current**{i % 4} * voltage**{i // 4}" for i in range(1, 17)}), "17 terms are past"),
        (LINE | {"model": {"harmonics": {"frequency": 50}}}, "model.harmonics"),
        (output("slope()", METER), "outputs.out: slope\\(\\) needs exactly one input"),
        (output("slope(3)"), r"Write it as slope\(\)"),
        (output("fit(x)"), r"the x of fit\(\) cannot depend on 'x'"),
        (output("1 / x"), "no bound, as x can come to zero"),
        (output("stderr(prediction)"), "cannot depend on a point"),
        (output("3"), "does not depend on the fit"),
        (output("predicton"), "Did you mean 'prediction'"),
        (output("time_to(5)", METER), "straight line in one input"),
        (output("time_to(5)", LINE | {"model": {"degree": 2}}), "straight line in one input"),
        (output("time_to(5)", horizon=10**6, resolution=1, type="int16"), "cannot hold the horizon"),
        (output("prediction", horizon=5), "belong to time_to"),
        (output("prediction", type="uint32"), "signed"),
        (output("prediction", type="int16"), "cannot hold 16 times the signal's range"),
        (output("prediction", resolution=1, max_error="0.5"), "half the field's step"),
        (output("residual_rms()", max_error="1e-9"), "limit of 30 bits"),
        (output("rows()", resolution=2, max_error=1), "half the field's step"),
        (LINE | {"parameters": {"x": TWELVE_BITS}}, "'x' is already in use"),
    ],
)
def test_a_wrong_spec_is_explained(spec, message):
    with pytest.raises(mcufit.McufitError, match=message):
        mcufit.load(spec)


def test_the_command_exits_with_2_and_no_traceback(tmp_path):
    spec = tmp_path / "bad.toml"
    spec.write_text("[online]\nforgetting = 1.5\n[signal]\nrange = [0, 9]\n")
    done = cli("generate", spec, "-o", tmp_path)
    assert done.returncode == 2 and "online.forgetting" in done.stderr and "Traceback" not in done.stderr


def test_generating_does_not_import_numpy():
    script = "import sys, mcufit; mcufit.load(sys.argv[1]); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, ROOT / "examples/time-stamps/filler.toml"], check=True)
