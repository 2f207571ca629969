"""The sums of the folded samples with each harmonic's waves, which a recurrence makes as it goes."""

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.window.varying.steps import Step, evaluation, finder, member, printed
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.recurrence import SizedWaves
from mcufit.fits.window.varying.vectors import RampSums, WaveSums
from mcufit.lowering.varying import left_of


def _lifted(value: str, bits: int, word: str) -> str:
    """value · 2**bits, rounded down, where that fits a word."""
    if bits > 0:
        return f"({word})((u{word}){value} << {bits})"
    return f"{value} >> {-bits}" if bits else value


def waves_step(fit: VaryingFit, waves: WaveSums, use: Helpers) -> Step:
    sized, word, names = fit.sizer.of[waves], fit.sizer.words.type.c_name, fit.vectors[waves]
    assert isinstance(sized, SizedWaves)
    ramps = next((each for each in fit.vectors if isinstance(each, RampSums)), None)
    starts = [sized.starts.stored.index(each) for each in sized.starts.polynomials]
    lines = [
        f"{word} starts[{len(sized.starts.stored)}];",
        f"{word} bend;",
        evaluation(use, sized.starts, "starts"),
    ]
    for name in names:
        left = f"work->{left_of(fit, name).name}"
        lines.append(f"work->{member(waves, name)}[0] = {_lifted(left, sized.total_lift, word)};")
    for place, chain in enumerate(sized.chains):
        cosine, sine, shift = f"starts[{starts[2 * place]}]", f"starts[{starts[2 * place + 1]}]", chain.shift
        if fit.length % 2:
            first = [cosine, f"-({use('add_high_half')}(0, bend, {cosine}) >> 1)", "0", _lifted(sine, shift, word)]
        else:
            first = [cosine, "0", sine, _lifted(sine, shift + 1, word)]
        own = ramps if ramps and ramps.harmonic == place else None
        helper = use(
            "sum_harmonic_and_ramps" if own else "sum_harmonic",
            "harmonic",
            waves=[member(waves, name) for name in names],
            sums=sized,
            ramps=[(names.index(name), member(own, name)) for name in fit.vectors[own]] if own else [],
            ramp_sums=own and fit.sizer.of[own],
            ramp_shift=own and own.shift,
        )
        lines += [
            evaluation(use, chain.bend, "&bend"),
            f"{helper}(work, {2 * place + 1}u, bend, {max(shift, 0)}u, {max(-shift, 0)}u, {', '.join(first)});",
        ]
    tables = [
        printed(table, fit.sizer.words.type) for table in (sized.starts, *(chain.bend for chain in sized.chains))
    ]
    return Step(f"Finds {waves.meaning}.", finder(use, waves), lines, tables)
