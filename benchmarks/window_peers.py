"""A window by CMSIS-DSP and by a plain loop, over weights from numpy."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import StrictUndefined, Template
from numpy.typing import NDArray

from benchmarks.cache import cached
from benchmarks.cells import Spec, kernel_of, sample_count
from benchmarks.peers import fastest, measure_peers
from mcufit.cores import CORES
from mcufit.kernel import Call
from mcufit.sim.executable import Invocation, Outcome
from mcufit.toolchain.marshal import Buffer

_SOURCE = (Path(__file__).parent / "c" / "window_peers.c.j2").read_text(encoding="utf-8")
_TEMPLATE = Template(_SOURCE, trim_blocks=True, undefined=StrictUndefined)
_LEAST_WEIGHT_BITS = 8
_PADDING = bytes(16)  # CMSIS-DSP's Helium code reads past the end of a buffer

# Each function's output type, and how far it shifts the sum of products to the right.
_RESULTS = {
    "q15": {"cmsis_dot": ("<i8", 0), "cmsis_matrix": ("<i2", 15), "loop": ("<i4", 0)},
    "q31": {"cmsis_dot": ("<i8", 14), "cmsis_matrix": ("<i4", 31), "loop": ("<i8", 0)},
    "f32": {"cmsis_dot": ("<f4", 0), "cmsis_matrix": ("<f4", 0), "loop": ("<f4", 0)},
}


class Rivals(NamedTuple):
    cmsis: int  # modelled cycles, or instructions on a core that has no model
    loop: int
    cmsis_flash: int


def real_weights(spec: Spec) -> NDArray[np.float64]:
    """Each output's weight on each sample: what the numpy reference answers to an impulse there."""

    def from_impulses() -> NDArray[np.float64]:
        low, high = spec["signal"]["range"]
        size = sample_count(spec)
        windows = low + (high - low) * np.eye(size + 1, size, dtype=np.int64)  # the last is flat
        answers = kernel_of(spec).oracle.expect([Call("fit", (window,)) for window in windows])
        values = np.array([[expected.value for expected in answer.values] for answer in answers], dtype=np.float64)
        return np.array((values[:-1] - values[-1]).T / (high - low))

    return cached(["weights", spec], from_impulses)


def rivals(spec: Spec, core: str, *, wide_weights: bool = False) -> Rivals:
    """The fastest CMSIS-DSP route and the fastest loop. `wide_weights` rules out q15, as too coarse."""
    low, high = spec["signal"]["range"]
    return rivals_for(real_weights(spec), low, high, core, wide_weights)


def rivals_for(weights: NDArray[np.float64], low: int, high: int, core: str, wide_weights: bool) -> Rivals:
    # Peers get their samples in the type that suits them, for nothing: centred, if they fit q15 only so.
    if high - low < 2**16 and high >= 2**15:
        low, high = -(2**15), high - low - 2**15
    is_narrow = low >= -(2**15) and high < 2**15
    fixed = "q15" if is_narrow and not wide_weights else "q31"
    tables: dict[str, NDArray[Any]] = {fixed: _quantised(weights, max(-low, high), int(fixed[1:]))}
    if CORES[core].hard_float:  # in software, a float product and sum cost more than even a 64-bit one
        tables["f32"] = weights.astype(np.float32)
    # A 32-bit sum over many wide samples leaves the weights so few bits that its answer is of no use.
    has_short_sum = np.abs(tables[fixed]).max(axis=1).min() >= 2**_LEAST_WEIGHT_BITS
    results = {**_RESULTS, "q15": {**_RESULTS["q15"], "loop": ("<i4" if has_short_sum else "<i8", 0)}}
    outputs, size = weights.shape
    samples = np.random.default_rng(0).integers(low, high, size, endpoint=True)
    requests = []
    for format_ in tables:
        for method, (result_type, _) in results[format_].items():
            has_halfwords = is_narrow if method == "loop" else fixed == "q15"
            given = Buffer(samples.astype("<i2" if has_halfwords else "<i4").tobytes() + _PADDING)
            result = Buffer(bytes(outputs * np.dtype(result_type).itemsize), is_output=True)
            requests.append(Invocation(f"{method}_{format_}", (given, result)))

    def is_right(request: Invocation, outcome: Outcome) -> bool:
        method, _, format_ = str(request.function).rpartition("_")
        result_type, shift = results[format_][method]
        products = tables[format_].astype(np.float64) * samples / 2**shift
        allowed = 1e-5 * np.abs(products).sum(axis=1) + (0 if format_ == "f32" or not shift else size)
        return bool(
            np.all(np.abs(np.frombuffer(outcome.outputs[0], result_type) - products.sum(axis=1)) <= allowed)
        )

    source = _TEMPLATE.render(
        samples=size,
        outputs=outputs,
        fixed=fixed,
        has_short_sum=has_short_sum,
        sample_type="int16_t" if is_narrow else "int32_t",
        tables={name: table.tolist() for name, table in tables.items()},
    )
    cmsis = [f"{function}_{name}" for function in ("arm_dot_prod", "arm_mat_vec_mult") for name in tables]
    peers = measure_peers(source, requests, core, is_right, cmsis)
    # clang -O3 unrolls CMSIS-DSP into kilobytes to save a few cycles, and its size would flatter mcufit's.
    compact = fastest([peer for peer in peers if not peer.build.startswith("clang -O3")], "cmsis")
    return Rivals(fastest(peers, "cmsis").counts.time, fastest(peers, "loop").counts.time, compact.counts.flash)


def _quantised(weights: NDArray[np.float64], largest_sample: int, bits: int) -> NDArray[np.int64]:
    """Each row at the largest power of two at which neither a weight nor the sum of products overflows."""
    size = np.abs(weights)
    scales = np.minimum((2**bits - 1) / size.max(axis=1), 0.99 * 4.0**bits / (size.sum(axis=1) * largest_sample))
    return np.array(np.rint(weights * 2 ** np.floor(np.log2(scales))[:, None]), dtype=np.int64)
