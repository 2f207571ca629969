"""A window by CMSIS-DSP, by a plain loop and by hand code, over weights from numpy."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from numpy.typing import NDArray

from benchmarks.cache import cached
from benchmarks.cells import Spec, kernel_of, sample_count
from benchmarks.hand_code import parities, running_sums
from benchmarks.peers import Peer, fastest, measure_peers
from mcufit.cores import CORES
from mcufit.kernel import Call
from mcufit.sim.executable import Invocation, Outcome
from mcufit.sim.waits import ChipCycles
from mcufit.toolchain.marshal import Buffer

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "c"), trim_blocks=True, undefined=StrictUndefined
)
_UNROLLED_WHOLE = 128  # samples
_UNROLLED_IN_PART = 16
_PINNED_WORDS = 6  # more cannot all stay in Armv6-M's low registers
_LEAST_WEIGHT_BITS = 8
_PADDING = bytes(16)  # CMSIS-DSP's Helium code reads past the end of a buffer

# Each function's output type, and how far it shifts the sum of products to the right.
_RESULTS = {
    "q15": {"cmsis_dot": ("<i8", 0), "cmsis_matrix": ("<i2", 15), "loop": ("<i4", 0)},
    "q31": {"cmsis_dot": ("<i8", 14), "cmsis_matrix": ("<i4", 31), "loop": ("<i8", 0)},
    "f32": {"cmsis_dot": ("<f4", 0), "cmsis_matrix": ("<f4", 0), "loop": ("<f4", 0)},
}
_C_TYPES = {"q15": "int16_t", "q31": "int32_t", "f32": "float", "<i4": "int32_t", "<i8": "int64_t", "<f4": "float"}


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


def rivals(spec: Spec, core: str) -> Rivals:
    """The fastest CMSIS-DSP route and the fastest loop."""
    peers = _Problem(spec, core).table_peers()
    # clang -O3 unrolls CMSIS-DSP into kilobytes to save a few cycles, and its size would flatter mcufit's.
    compact = fastest([peer for peer in peers if not peer.build.startswith("clang -O3")], "cmsis")
    return Rivals(fastest(peers, "cmsis").counts.time, fastest(peers, "loop").counts.time, compact.counts.flash)


def cmsis_on_chip(spec: Spec, core: str) -> ChipCycles:
    """With wait states, CMSIS-DSP's fastest route and build for a cold cache, and its fastest for a warm one."""
    peers = _Problem(spec, core).table_peers()
    cold, warm = zip(*(peer.counts.on_chip for peer in peers if peer.function.startswith("cmsis")), strict=True)
    return ChipCycles(min(cold), min(warm))


def hand_code(spec: Spec, core: str) -> Peer:
    """The fastest of a table loop, a folded table loop, and unrolled running sums for a polynomial."""
    problem = _Problem(spec, core)
    hand_written = problem.hand_peers([output.weights for output in kernel_of(spec).outputs])
    return fastest([fastest(problem.table_peers(), "loop"), *hand_written])


class _Problem:
    """One window as the peers are given it."""

    def __init__(self, spec: Spec, core: str) -> None:
        low, high = self._range = spec["signal"]["range"]
        # Peers get their samples in the type that suits them, for nothing: centred, if they fit q15 only so.
        if high - low < 2**16 and high >= 2**15:
            low, high = -(2**15), high - low - 2**15
        self._core, self._weights = core, real_weights(spec)
        self._outputs, self._size = self._weights.shape
        self._is_narrow = low >= -(2**15) and high < 2**15
        fixed = self._fixed = "q15" if self._is_narrow else "q31"
        self._tables: dict[str, NDArray[Any]] = {fixed: _quantised(self._weights, max(-low, high), int(fixed[1:]))}
        if CORES[core].hard_float:  # in software, a float product and sum cost more than even a 64-bit one
            self._tables["f32"] = self._weights.astype(np.float32)
        # A 32-bit sum over many wide samples leaves the weights so few bits that its answer is of no use.
        self._has_short_sum = np.abs(self._tables[fixed]).max(axis=1).min() >= 2**_LEAST_WEIGHT_BITS
        self._results = {
            **_RESULTS,
            "q15": {**_RESULTS["q15"], "loop": ("<i4" if self._has_short_sum else "<i8", 0)},
        }
        self._samples = np.random.default_rng(0).integers(low, high, self._size, endpoint=True)
        self._counts = self._samples + (self._range[0] - low)  # not centred, as Armv6-M loads unsigned ones sooner

    def table_peers(self) -> list[Peer]:
        requests = [
            self._request(
                f"{method}_{format_}", result_type, self._is_narrow if method == "loop" else self._fixed == "q15"
            )
            for format_ in self._tables
            for method, (result_type, _) in self._results[format_].items()
        ]
        source = self._render(
            "window_peers.c.j2",
            outputs=self._outputs,
            fixed=self._fixed,
            has_short_sum=self._has_short_sum,
            tables={name: table.tolist() for name, table in self._tables.items()},
        )
        cmsis = [
            f"{function}_{name}" for function in ("arm_dot_prod", "arm_mat_vec_mult") for name in self._tables
        ]
        return measure_peers(source, requests, self._core, self._equals_table, cmsis)

    def hand_peers(self, exact_rows: Sequence[Sequence[Fraction]]) -> list[Peer]:
        signs, running = parities(self._weights), running_sums(exact_rows, *self._range)
        folded, requests, variants = {}, [], []
        for format_, table in self._tables.items() if any(signs) else ():
            result_type = self._results[format_]["loop"][0]
            folded[format_] = _C_TYPES[format_], _C_TYPES[result_type], table.tolist()
            requests.append(self._request(f"folded_{format_}", result_type, self._is_narrow))
        if running:
            unrollings = {min(self._size, _UNROLLED_IN_PART), self._size if self._size <= _UNROLLED_WHOLE else 32}
            pinnings = ("", "_pinned") if sum(running.level_bits) <= 32 * _PINNED_WORDS else ("",)
            variants = [(unrolling, pinned) for unrolling in sorted(unrollings) for pinned in pinnings]
            result_type = f"<i{running.result_bits // 8}"
            requests += [
                self._request(f"running_{n}{pinned}", result_type, self._is_narrow, self._counts)
                for n, pinned in variants
            ]

        def is_right(request: Invocation, outcome: Outcome) -> bool:
            if not running or str(request.function).startswith("folded"):
                return self._equals_table(request, outcome)
            # The whole weights must be numpy's but for a factor, and the sums exactly theirs.
            whole = np.array(running.weights, np.float64)
            shapes = [rows / np.abs(rows).max(axis=1, keepdims=True) for rows in (whole, self._weights)]
            sums = np.array(running.weights, object) @ self._counts.astype(object)
            given = np.frombuffer(outcome.outputs[0], f"<i{running.result_bits // 8}")
            return np.allclose(shapes[0], shapes[1], atol=1e-6) and given.tolist() == sums.tolist()

        count_type = f"{'u' * (self._range[0] >= 0)}int{16 if self._is_narrow else 32}_t"
        source = self._render(
            "hand_peers.c.j2",
            count_type=count_type,
            folded=folded,
            parities=signs,
            running=running,
            variants=variants,
        )
        return measure_peers(source, requests, self._core, is_right) if requests else []

    def _render(self, template: str, **context: Any) -> str:
        sample_type = "int16_t" if self._is_narrow else "int32_t"
        return _TEMPLATES.get_template(template).render(samples=self._size, sample_type=sample_type, **context)

    def _request(
        self, function: str, result_type: str, has_halfwords: bool, samples: NDArray[np.int64] | None = None
    ) -> Invocation:
        samples = self._samples if samples is None else samples
        given = Buffer(samples.astype("<i2" if has_halfwords else "<i4").tobytes() + _PADDING)
        result = Buffer(bytes(self._outputs * np.dtype(result_type).itemsize), is_output=True)
        return Invocation(function, (given, result))

    def _equals_table(self, request: Invocation, outcome: Outcome) -> bool:
        method, _, format_ = str(request.function).rpartition("_")
        result_type, shift = self._results[format_]["loop" if method == "folded" else method]
        products = self._tables[format_].astype(np.float64) * self._samples / 2**shift
        allowed = 1e-5 * np.abs(products).sum(axis=1) + (0 if format_ == "f32" or not shift else self._size)
        return bool(
            np.all(np.abs(np.frombuffer(outcome.outputs[0], result_type) - products.sum(axis=1)) <= allowed)
        )


def rounding_errors(weights: NDArray[np.float64], low: int, high: int) -> NDArray[np.float64]:
    """The most that each output is out by with the finest q15 or q31 weights, in `arm_dot_prod`'s long sum.

    The samples are taken as centred and the sum as exact, so no fixed-point route of the peer's does better.
    """
    largest = 2 ** (15 if high - low < 2**16 else 31) - 1
    scales = 2 ** np.floor(np.log2(largest / np.abs(weights).max(axis=1, keepdims=True)))
    return np.array(np.abs(np.rint(weights * scales) / scales - weights).sum(axis=1) * (high - low) / 2)


def _quantised(weights: NDArray[np.float64], largest_sample: int, bits: int) -> NDArray[np.int64]:
    """Each row at the largest power of two at which neither a weight nor the sum of products overflows."""
    size = np.abs(weights)
    scales = np.minimum((2**bits - 1) / size.max(axis=1), 0.99 * 4.0**bits / (size.sum(axis=1) * largest_sample))
    return np.array(np.rint(weights * 2 ** np.floor(np.log2(scales))[:, None]), dtype=np.int64)
