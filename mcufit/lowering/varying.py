"""The exact integer steps of a window with a parameter in its terms: before its vectors, and after them."""

from mcufit.exact.interval import times
from mcufit.exact.types import INT64
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.recurrence import SizedWaves
from mcufit.fits.window.varying.scalars import Centre, Reading
from mcufit.fits.window.varying.vectors import Dot, Folded, Owned, WaveSums
from mcufit.ir.integers import Integer, Statement, stored
from mcufit.ir.procedure import Procedure, counts_of
from mcufit.kernel import Status
from mcufit.lowering.expressions import ExpressionSteps
from mcufit.outputs.graph.program import Read

_WORK = "work->"


def _of(stem: str, *signals: str) -> str:
    return "_".join([stem, *["of"] * any(signals), *filter(None, signals)])


def total_of(fit: VaryingFit, signal: str) -> Integer:
    low, high = fit.signals[signal].range
    return stored(_of("total", signal), (fit.length * low, fit.length * high), _WORK)


def centre_of(fit: VaryingFit, signal: str) -> Integer:
    return stored(_of("centre", signal), fit.signals[signal].range, _WORK)


def left_of(fit: VaryingFit, signal: str) -> Integer:
    """The total of the samples less their centre."""
    return stored(_of("left", signal), (-fit.length, fit.length), _WORK)


def product_of(fit: VaryingFit, pair: tuple[str, str]) -> Integer:
    """It may wrap, where the samples are far from zero."""
    span = times(times(*(fit.signals[name].range for name in pair)), (fit.length, fit.length))
    assert span
    return stored(
        f"products{fit.pairs.index(pair) + 1}", span if INT64.holds(*span) else (-INT64.high, INT64.high), _WORK
    )


def is_read_off(source: Reading) -> bool:
    """Whether it is read off the vectors before the exact steps."""
    return isinstance(source, Owned) or (
        isinstance(source, Dot) and not isinstance(source.left.entries.vector, Folded)
    )


def read_off(fit: VaryingFit, read: Read) -> Integer:
    return Integer(read.name, read.span, INT64 if isinstance(fit.reads[read], Dot) else fit.sizer.words.type)


def entry(fit: VaryingFit) -> list[Statement]:
    """The parameter in the terms picks a row of each table, so it is tested even if it is not `checked`."""
    code = Procedure()
    channels = {
        **fit.parameters,
        fit.parameter: fit.parameters[fit.parameter].model_copy(update={"checked": True}),
    }
    code.refuse({counts_of(name, each, "params->"): each for name, each in channels.items()}, Status.BAD_SAMPLE)
    return code.ops


def centres(fit: VaryingFit) -> list[Statement]:
    code, mean = Procedure(), fit.centring.mean
    for signal in fit.centred:
        terms = [(mean.multiplier, (total_of(fit, signal),)), (mean.addend, ())]
        code.assign(centre_of(fit, signal), terms, shift=mean.shift)
        if fit.is_folded:
            left = [(1, (total_of(fit, signal),)), (-fit.length, (centre_of(fit, signal),))]
            code.assign(left_of(fit, signal), left, wraps=True)
    return code.ops


def first_sums(fit: VaryingFit, waves: WaveSums) -> list[Statement]:
    code, sized = Procedure(), fit.sizer.of[waves]
    assert isinstance(sized, SizedWaves)
    for signal in fit.centred:
        left, word = left_of(fit, signal), fit.sizer.words.type
        first = Integer(f"{_of(waves.name, signal)}[0]", word.span, word, _WORK)
        code.assign(first, [(sized.total.multiplier, (left,)), (sized.total.addend, ())], shift=sized.total.shift)
    return code.ops


def finish(fit: VaryingFit) -> list[Statement]:
    code, reads = Procedure(), {read.name: read for read in fit.reads}

    def quantity(key: str) -> Integer:
        source = fit.reads[read := reads[key]]
        if isinstance(source, Centre):
            return centre_of(fit, source.signal)
        if isinstance(source, Owned) or is_read_off(source):
            return read_off(fit, read)
        v, i = pair = fit.pair_of(source)
        # Σ(v − a)(i − b) = Σvi − a·Σi − b·Σ(v − a)
        terms = [
            (1, (product_of(fit, pair),)),
            (-1, (centre_of(fit, v), total_of(fit, i))),
            (-1, (centre_of(fit, i), left_of(fit, v))),
        ]
        return code.define(key, terms, span=read.span, wraps=True)

    steps = ExpressionSteps(code, fit.computed.calculation, fit.parameters, quantity)
    code.fill_result(fit.outputs, [steps.field(output.name) for output in fit.outputs])
    return code.ops
