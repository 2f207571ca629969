"""Outputs that are arithmetic on a fit's quantities, beside the same job in float32."""

import struct
from typing import NamedTuple

import numpy as np

from benchmarks.cells import Cell, Spec, kernel_of
from benchmarks.peers import fastest, measure_peers
from benchmarks.report import Report, Selection, short, times
from mcufit.kernel import Call, Status
from mcufit.sim.executable import Invocation, Outcome
from mcufit.sim.simulator import Simulator
from mcufit.toolchain.marshal import Buffer

CORES = ("cortex-m0plus", "cortex-m4")
_TWELVE_BITS = {"range": [0, 4095]}
_GRID = np.array([(1, column - 1.5, row - 1.5) for row in range(4) for column in range(4)])


class Job(NamedTuple):
    """In floats, `c` has the coefficients and `p` the parameters. A window's come from `counts` by `columns`."""

    spec: Spec
    formula: str
    counts: np.ndarray  # a window's samples; or an online fit's rows, each with its sample last
    columns: np.ndarray
    parameters: tuple[int, ...] = ()

    @property
    def is_window(self) -> bool:
        return "window" in self.spec


def _spec(kind: Spec, value: str, model: Spec, *, parameters: Spec | None = None, **keys: object) -> Spec:
    return {
        "name": "job",
        "signal": _TWELVE_BITS,
        **kind,
        "model": model,
        "parameters": parameters or {},
        "outputs": {"answer": {"value": value, **keys}},
    }


def _powers(times: np.ndarray, degree: int) -> np.ndarray:
    return np.vander(times, degree + 1, increasing=True)


def _motor(value: str, formula: str, limits: list[float]) -> Job:
    """The next current from this one and the voltage."""
    signed = {"range": [-2048, 2047]}
    rows = np.random.default_rng(0).integers(-1500, 1500, (32, 2))
    kind = {"online": {"samples": 32}, "inputs": {"i": signed, "v": signed}, "signal": signed}
    spec = _spec(kind, value, {"intercept": False, "terms": {"a": "i", "b": "v"}}, range=limits)
    return Job(spec, formula, np.column_stack([rows, np.rint(rows @ [0.9, 0.05])]).astype(int), rows)


def _tilt(value: str, formula: str) -> Job:
    spec = _spec({"window": {"grid": {"columns": 4, "rows": 4}}}, value, {"terms": {"a": "x", "b": "y"}})
    return Job(spec, formula, np.rint(_GRID @ [2000, 131.3, -77.7]).astype(int), _GRID[:, 1:])


_SCALE = {"tare": {"range": [-8388607, 8388606]}, "gain": {"range": [500000, 2000000], "scale": "1e-9"}}
_STEPS, _SECONDS = np.arange(32), np.arange(0, 600, 20)
JOBS = {
    "scale": Job(
        _spec(
            {"window": {"samples": 32}, "signal": _SCALE["tare"]},
            "gain * (fit(last) - tare)",
            {"degree": 1},
            parameters=_SCALE,
            resolution=0.001,
        ),
        "1e-9f * p[1] * (c[0] - p[0])",
        3_000_000 + 1234 * _STEPS,
        _powers(_STEPS - 31, 1),
        (1_000_000, 1_234_567),
    ),
    "peak": Job(
        _spec({"window": {"samples": 7}}, "-c1 / (2 * c2)", {"degree": 2}, range=[0, 6]),
        "-c[1] / (2.0f * c[2])",
        np.rint(3000 - 150 * (_STEPS[:7] - 2.7) ** 2).astype(int),
        _powers(_STEPS[:7], 2),
    ),
    "resistance": _motor("(1 - a) / b", "(1.0f - c[0]) / c[1]", [0.1, 20]),
    "time constant": _motor("-1 / log(a)", "-1.0f / __builtin_logf(c[0])", [1, 100]),
    "tilt": _tilt("hypot(a, b)", "__builtin_sqrtf(c[0] * c[0] + c[1] * c[1])"),
    "direction": _tilt("atan2(b, a)", "__builtin_atan2f(c[1], c[0])"),
    "any time": Job(
        _spec(
            {"window": {"samples": 24}},
            "fit(when)",
            {"degree": 2},
            parameters={"when": {"range": [0, 4800], "scale": "0.01"}},
        ),
        "c[0] + 0.01f * p[0] * (c[1] + 0.01f * p[0] * c[2])",
        500 + 40 * _STEPS[:24] + 2 * _STEPS[:24] ** 2,
        _powers(_STEPS[:24], 2),
        (2750,),
    ),
    "quarter's end": Job(
        _spec({"online": {"total": 900}, "inputs": {"t": {"range": [0, 900]}}}, "fit(900)", {"degree": 1}),
        "c[0] + 900.0f * c[1]",
        np.column_stack([_SECONDS, 100 + 3 * _SECONDS]),
        _powers(_SECONDS, 1),
    ),
}

RECORDED = [Cell(f"{name}, an expression", JOBS[name].spec, core) for name, core in Selection().pairs(JOBS, CORES)]


def _ours(job: Job, core: str) -> tuple[int, float]:
    """The cycles of `fit`, or of `read` on a solved model, and the answer."""
    kernel, given = kernel_of(job.spec), [job.parameters] * bool(job.parameters)
    calls = [Call("fit", (job.counts, *given))]
    if not job.is_window:
        pushes = [Call("push", (tuple(row[:-1]), row[-1])) for row in job.counts.tolist()]
        calls = [Call("init"), *pushes, Call("solve"), Call("read", tuple(given))]
    *_, reply = Simulator(kernel, core, "gcc", "2").run(calls)
    assert reply.status == Status.OK and reply.cycles
    return reply.cycles, float(reply.values[0] * kernel.outputs[0].scale)


def _in_floats(job: Job, core: str, wanted: float) -> int:
    """A window's peer takes the dot products that its formula uses. An online fit's is given its coefficients."""
    inverse = np.linalg.pinv(job.columns.astype(float))
    if job.is_window:
        rows = [k for k in range(len(inverse)) if f"c[{k}]" in job.formula]
        tables = "".join(
            f"static const float w{k}[] = {{ {', '.join(f'{w:.9e}f' for w in inverse[k])} }};\n" for k in rows
        )
        steps = " ".join(f"c[{k}] += w{k}[i] * y;" for k in rows)
        argument, given = "const int *in", struct.pack(f"<{len(job.counts)}i", *job.counts.tolist())
        start = f"float c[3] = {{0}}; for (int i = 0; i < {len(job.counts)}; i++) {{ float y = in[i]; {steps} }}"
    else:
        tables, start, argument = "", "", "const float *c"
        given = struct.pack(f"<{len(inverse)}f", *(inverse @ job.counts[:, -1]))
    source = f"{tables}void peer({argument}, const int *p, float *out) {{ {start} *out = {job.formula}; }}\n"
    parameters = Buffer(struct.pack("<2i", *(*job.parameters, 0, 0)[:2]))
    request = Invocation("peer", (Buffer(given), parameters, Buffer(bytes(4), is_output=True)))

    def is_right(_: Invocation, outcome: Outcome) -> bool:
        return bool(abs(struct.unpack("<f", outcome.outputs[0])[0] / wanted - 1) < 1e-3)

    return fastest(measure_peers(source, [request], core, is_right)).counts.time


def run(selection: Selection) -> Report:
    rows = []
    for name, core in selection.pairs(JOBS, CORES):
        job = JOBS[name]
        ours, answer = _ours(job, core)
        floats, (output,) = _in_floats(job, core, answer), kernel_of(job.spec).outputs
        called = "`fit`" if job.is_window else "`read`"
        rows.append((name, f"`{output.expression}`", called, short(core), ours, floats, times(floats / ours)))
    return Report(
        "Arithmetic on results",
        ("Job", "Output", "Function", "Core", "Modelled cycles", "In float32", "Gain"),
        rows,
    )
