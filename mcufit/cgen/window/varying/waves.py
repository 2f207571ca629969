"""The sums of the folded samples with each harmonic's waves, which a recurrence makes as it goes."""

from collections.abc import Iterator
from itertools import groupby

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.integers import statements
from mcufit.cgen.window.varying.steps import Step, evaluation, finder, lifted, member, printed
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.recurrence import SizedWaves
from mcufit.fits.window.varying.vectors import RampSums, WaveSums
from mcufit.lowering.varying import first_sums

LANES = 2
"""Signals whose folded samples lie side by side, and share one run of a recurrence."""


def groups_of(fit: VaryingFit) -> list[list[str]]:
    names = list(fit.centred)
    return [names[first : first + LANES] for first in range(0, len(names), LANES)]


def lanes_of(fit: VaryingFit) -> int:
    """Two short samples always fill a word."""
    return LANES if fit.sizer.words.is_short else min(LANES, len(fit.centred))


def waves_step(fit: VaryingFit, waves: WaveSums, use: Helpers) -> Step:
    sized, word = fit.sizer.of[waves], fit.sizer.words.type.c_name
    assert isinstance(sized, SizedWaves)
    firsts = [f"firsts[{sized.starts.stored.index(each)}]" for each in sized.starts.polynomials]
    lines = [f"{word} firsts[{len(sized.starts.stored)}];", f"{use('start', 'start')}_t starts[{len(firsts)}];"]
    lines += [
        f"{word} bends[{len(sized.chains)}];",
        evaluation(use, sized.starts, "firsts"),
        *statements(first_sums(fit, waves), use),
    ]
    for place, (table, shift, _) in enumerate(sized.chains):
        (cosine, sine), bend = firsts[2 * place : 2 * place + 2], f"bends[{place}]"
        pairs = [(cosine, "0"), (sine, lifted(sine, shift + 1, word))]
        if fit.length % 2:
            pairs = [
                (cosine, f"-({use('add_high_half')}(0, {bend}, {cosine}) >> 1)"),
                ("0", lifted(sine, shift, word)),
            ]
        lines += ["", evaluation(use, table, f"&{bend}" if place else "bends")]
        for index, (wave, slope) in enumerate(pairs, 2 * place):
            lines += [
                f"starts[{index}].bend = {bend};",
                f"starts[{index}].wave = {wave};",
                f"starts[{index}].slope = {slope};",
            ]
    lines.append("")
    for helpers, alike in groupby(range(len(sized.chains)), lambda place: tuple(_runs(fit, waves, place, use))):
        places = list(alike)
        lines += [f"{helper}(starts, {2 * places[0]}u, {2 * places[-1] + 2}u, work);" for helper in helpers]
    tables = [
        printed(table, fit.sizer.words.type) for table in (sized.starts, *(each.bend for each in sized.chains))
    ]
    return Step(f"Finds {waves.meaning}.", finder(use, waves), lines, tables)


def _runs(fit: VaryingFit, waves: WaveSums, place: int, use: Helpers) -> Iterator[str]:
    """The helpers that find one harmonic's sums. Each serves a group of signals, and the ramps of at most one."""
    sized = fit.sizer.of[waves]
    assert isinstance(sized, SizedWaves)
    ramps = next((each for each in fit.vectors if isinstance(each, RampSums) and each.harmonic == place), None)
    shift = sized.chains[place].shift
    for group, names in enumerate(groups_of(fit)):
        ramped: list[int | None] = [
            lane for lane, name in enumerate(names) if ramps and name in fit.vectors[ramps]
        ]
        for lane in ramped or [None]:
            kind = f"{'fine' if shift > 0 else 'coarse'}{abs(shift)}" + ("" if lane is None else f"_ramp{lane}")
            ramp = ramps if lane is not None else None
            run = {"name": f"run_{kind}" + "_alone" * (len(names) < lanes_of(fit)), "shift": shift, "lane": lane}
            yield use(
                f"sum_{kind}" + f"_group{group}" * (len(fit.centred) > LANES),
                "sum_harmonic",
                run=run | {"lanes": len(names), "ramp_shift": ramp.shift if ramp else 0},
                group=group,
                sums=sized,
                members=[member(waves, name) for name in names],
                ramp_sums=ramp and fit.sizer.of[ramp],
                ramp_member=ramp and member(ramp, names[lane or 0]),
            )
