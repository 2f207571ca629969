"""The sums of the folded samples with each harmonic's waves, which a recurrence makes as it goes."""

from collections.abc import Iterator
from itertools import groupby

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.integers import statements
from mcufit.cgen.window.varying.steps import Step, evaluation, finder, lifted, member, printed
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.recurrence import SizedWaves
from mcufit.fits.window.varying.tables import Table
from mcufit.fits.window.varying.vectors import RampSums, Vector, WaveSums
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
    lines = [
        f"{word} firsts[{len(sized.starts.stored)}];",
        f"{use('start', 'start')}_t starts[{len(sized.chains)}];",
        evaluation(use, sized.starts, "firsts"),
        *statements(first_sums(fit, waves), use),
    ]
    for place, (chain, first) in enumerate(zip(sized.chains, _entries(sized.starts, "firsts"), strict=True)):
        lines += [evaluation(use, chain.bend, f"&starts[{place}].bend"), f"starts[{place}].wave = {first};"]
    lines.append("")
    for helpers, alike in groupby(range(len(sized.chains)), lambda place: tuple(_runs(fit, waves, place, use))):
        places = list(alike)
        lines += [f"{helper}(starts, {places[0]}u, {places[-1] + 1}u, work);" for helper in helpers]
    lines += ["", *_sines(fit, waves, sized, use)]
    tables = (sized.starts, *(each.bend for each in sized.chains), sized.gains)
    return Step(
        f"Finds {waves.meaning}.", finder(use, waves), lines, [printed(t, fit.sizer.words.type) for t in tables]
    )


def _entries(table: Table, array: str) -> list[str]:
    return [f"{array}[{table.stored.index(each)}]" for each in table.polynomials]


def _sines(fit: VaryingFit, waves: WaveSums, sized: SizedWaves, use: Helpers) -> Iterator[str]:
    word, gains = fit.sizer.words.type.c_name, _entries(sized.gains, "gains")
    yield "/* A sum with a slope, times its gain, is the sum with the sine. */"
    yield f"{word} gains[{len(sized.gains.stored)}];"
    yield evaluation(use, sized.gains, "gains")
    entries: list[tuple[Vector, int, int, str]] = [(waves, 2 * k + 2, k, "") for k in range(len(gains))]
    entries += [(each, 0, each.harmonic, "-") for each in fit.vectors if isinstance(each, RampSums)]
    for vector, index, place, sign in entries:
        for signal in fit.vectors[vector]:
            entry, chain = f"work->{member(vector, signal)}[{index}]", sized.chains[place]
            high = f"{use('add_high_half')}(0, {lifted(entry, chain.spare, word)}, {gains[place]})"
            value = lifted(high, chain.lift, word)
            yield f"{entry} = {f'-({value})' if sign else value};"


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
            alone = "_alone" * (len(names) < lanes_of(fit))
            run = {"name": f"run_{kind}{alone}", "shift": shift, "lanes": len(names), "lane": lane}
            yield use(
                f"sum_{kind}" + f"_group{group}" * (len(fit.centred) > LANES),
                "sum_harmonic",
                run=run | {"ramp_shift": ramp.shift if ramp else 0},
                group=group,
                sums=sized,
                members=[member(waves, name) for name in names],
                ramp_sums=ramp and fit.sizer.of[ramp],
                ramp_member=ramp and member(ramp, names[lane or 0]),
            )
