"""`predict` of a trained fit beside the same formula in float32."""

import struct
from pathlib import Path

from benchmarks.cache import ROOT
from benchmarks.cells import Cell, Spec, kernel_of, named_spec
from benchmarks.peers import Peer, fastest, measure_peers
from benchmarks.report import Report, Selection, ratio_targets, short, times
from mcufit.sim.executable import Invocation, Outcome
from mcufit.toolchain.marshal import Buffer

_INPUTS = 8
_SPECS: dict[str, Spec | Path] = {
    "thermocouple": named_spec("thermocouple"),
    "thermistor": ROOT / "examples" / "thermistor" / "thermistor.toml",
    "linear8": {
        "name": "linear8",
        "trained": {
            "coefficients": {"intercept": 1.5, **{f"x{i}": f"sin({i + 1}) / 100" for i in range(_INPUTS)}}
        },
        "inputs": {f"x{i}": {"range": [0, 4095]} for i in range(_INPUTS)},
        "outputs": {"y": {"value": "prediction", "resolution": 0.01}},
    },
}

# Each is the body of a function of `in`, the counts, with the fit's coefficients in `c`.
_FORMULAS = {
    "thermocouple": """const float x = in[0] * 0.001f;
        float sum = c[8];
        for (int i = 7; i >= 0; i--) { sum = sum * x + c[i]; }
        *out = sum * x;""",
    "thermistor": """const float l = __builtin_logf(10000.0f * in[0] / (4095 - in[0]));
        *out = 1.0f / (c[0] + l * (c[1] + c[2] * l * l)) - 273.15f;""",
    "linear8": f"""float sum = c[0];
        for (int i = 0; i < {_INPUTS}; i++) {{ sum += c[i + 1] * in[i]; }}
        *out = sum;""",
}

RECORDED = [Cell(name, _SPECS[name], core) for name, core in Selection().pairs(_SPECS)]


def _in_floats(name: str, core: str) -> Peer:
    kernel = kernel_of(_SPECS[name])
    (call,) = kernel.oracle.typical(0).calls
    counts, wanted = call.arguments[0], next(kernel.oracle.expect([call])).values[0].value
    assert wanted is not None
    coefficients = ", ".join(f"{value:.9e}f" for value in kernel.facts["coefficients"].values())
    source = f"static const float c[] = {{ {coefficients} }};\n"
    source += f"void peer(const unsigned short *in, float *out) {{ {_FORMULAS[name]} }}\n"
    request = Invocation(
        "peer", (Buffer(struct.pack(f"<{len(counts)}H", *counts)), Buffer(bytes(4), is_output=True))
    )

    def is_right(_: Invocation, outcome: Outcome) -> bool:
        return bool(abs(struct.unpack("<f", outcome.outputs[0])[0] - wanted) < 0.1)

    return fastest(measure_peers(source, [request], core, is_right))


def run(selection: Selection) -> Report:
    rows, gains = [], {}
    for name, core in selection.pairs(_SPECS):
        ours, floats = Cell(name, _SPECS[name], core).counts("predict"), _in_floats(name, core).counts
        gain = floats.time / ours.time
        gains[name, core] = gain
        rows.append((name, short(core), ours.time, floats.time, times(gain), ours.flash, floats.flash))
    horner_on_m0plus = {pair: gain for pair, gain in gains.items() if pair == ("thermocouple", "cortex-m0plus")}
    on_m4 = {pair: gain for pair, gain in gains.items() if pair[1] == "cortex-m4"}
    return Report(
        "Trained fits: one prediction, with its range check, beside float32",
        ("Spec", "Core", "Modelled cycles", "In float32", "Gain", "Flash", "Flash in float32"),
        rows,
        [
            *ratio_targets("Gain over float32 Horner on M0+", horner_on_m0plus, each=15),
            *ratio_targets("Gain over float32 on M4", on_m4, each=1),
        ],
    )
