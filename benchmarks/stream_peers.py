"""A ring, a block filter and the non-linear outputs by CMSIS-DSP, over weights from numpy."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import StrictUndefined, Template
from numpy.typing import NDArray

from benchmarks.cache import cached
from benchmarks.cmsis import cmsis_flags, cmsis_source
from benchmarks.peers import fastest, measure_peers
from mcufit.sim.executable import Invocation
from mcufit.sim.simulator import simulate_c
from mcufit.toolchain.marshal import Buffer

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

_SOURCE = (Path(__file__).parent / "c" / "stream_peers.c.j2").read_text(encoding="utf-8")
_TEMPLATE = Template(_SOURCE, trim_blocks=True, undefined=StrictUndefined)
_DIVIDE = ("arm_divide_q31", "arm_abs_q31")
_SECOND_PASS = ("arm_mat_vec_mult_q15", "arm_sub_q15", "arm_power_q15")
CALLS = {
    "amplitude": ("arm_cmplx_mag_q31", "arm_sqrt_q31"),
    "phase": ("arm_atan2_q31", *_DIVIDE),
    "thd": ("arm_cmplx_mag_q31", "arm_power_q31", "arm_sqrt_q31", *_DIVIDE),
    "rms": ("arm_std_q15", "arm_sqrt_q15"),
    "residual_rms": (*_SECOND_PASS, "arm_sqrt_q31"),
    "r_squared": (*_SECOND_PASS, *_DIVIDE),
    "time_to": _DIVIDE,
}


class Rival(NamedTuple):
    """C with a function `peer(samples, results)`. A result times `scale` is the answer."""

    source: str
    cmsis: Sequence[str]
    scale: float
    result_type: str = "<i4"
    results: int = 1

    def answers(self, windows: Counts) -> Floats:
        """A row for each of these calls, made in order."""

        def run() -> Floats:
            files = {"peer.c": self.source} | {f"{name}.c": cmsis_source(name) for name in self.cmsis}
            _, machine = simulate_c(files, ["peer"], "cortex-m4", "gcc", ["-O2", *cmsis_flags()])
            outcomes = machine.run(list(map(self._request, windows)))
            return np.array([np.frombuffer(each.outputs[0], self.result_type) for each in outcomes]) * self.scale

        return cached([self, windows.tolist()], run)

    def time(self, window: Counts, core: str) -> int:
        """In the fastest build. Each must give the answer whose accuracy is reported."""
        wanted = self.answers(window[None])[0]

        def is_right(_: Invocation, outcome: Any) -> bool:
            return bool(np.allclose(np.frombuffer(outcome.outputs[0], self.result_type) * self.scale, wanted))

        return fastest(measure_peers(self.source, [self._request(window)], core, is_right, self.cmsis)).counts.time

    def _request(self, window: Counts) -> Invocation:
        result = Buffer(bytes(self.results * np.dtype(self.result_type).itemsize), is_output=True)
        return Invocation("peer", (Buffer(window.astype("<i2").tobytes()), result))


def _render(job: str, tables: dict[str, Floats], **context: Any) -> str:
    # The two small tables that the square roots need lie in a file of 70,000 lines.
    borrowed = re.findall(r"const q\d+_t sqrt_initial_lut[^;]*;", cmsis_source("arm_common_tables"))
    whole = {
        name: np.rint(table).clip(-32768, 32767).astype(int).ravel().tolist() for name, table in tables.items()
    }
    text = "\n".join(borrowed).replace("ARM_DSP_TABLE_ATTRIBUTE", "")
    return _TEMPLATE.render(job=job, tables=whole, borrowed=text, **context)


def fir_rival(weights: Floats, block: int) -> Rival:
    """`arm_fir_q15`, which takes an even number of taps, oldest first."""
    taps = np.concatenate([np.zeros(len(weights) % 2), weights])
    source = _render("filter", {"weights": taps * 32768}, taps=len(taps), block=block)
    return Rival(source, ["arm_fir_q15"], 1, "<i2", block)


def ring_rivals(weights: Floats) -> list[Rival]:
    """Each is given a ring as long as the window, and after it the index of the oldest sample."""
    rows, samples = weights.shape
    sources = (
        _render("ring", {"weights": weights * 32768}, rows=rows, samples=samples, copies=copies)
        for copies in (0, 1)
    )
    return [
        Rival(next(sources), ["arm_dot_prod_q15"], 2.0**-15, "<i8", rows),
        Rival(next(sources), ["arm_copy_q15", "arm_mat_vec_mult_q15"], 1, "<i2", rows),
    ]


def nonlinear_rival(job: str, weights: Floats, columns: Floats, largest: int, level: float = 0) -> Rival:
    """`weights` has a row for each coefficient that the job needs, and `largest` bounds the counts."""
    weight_bits = int(np.floor(np.log2(32767 / np.abs(weights).max())))
    fraction_bits = min(
        weight_bits, int(np.log2(2**31 / (np.abs(weights).sum(axis=1).max() * largest + abs(level))))
    )
    tables = {"weights": weights * 2**weight_bits}
    if "arm_sub_q15" in CALLS[job]:
        tables["columns"] = columns * 32768
    rows, samples = weights.shape
    sizes = {
        "rows": rows,
        "samples": samples,
        "shift": weight_bits - fraction_bits,
        "fraction_bits": fraction_bits,
    }
    source = _render(job, tables, level=round(level * 2**fraction_bits), **sizes)
    scales = {
        "amplitude": 2.0 ** (1 - fraction_bits),
        "phase": 2.0**-29,
        "rms": ((samples - 1) / samples) ** 0.5,  # arm_std_q15 divides by n - 1
        "residual_rms": (samples * 2**15) ** -0.5,
        "time_to": 2.0**-16,
    }
    return Rival(source, ["arm_dot_prod_q15", *CALLS[job]], scales.get(job, 2.0**-24))
