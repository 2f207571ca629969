"""The same two steps for two short signals, a word of each frame, on cores with the DSP extension.

Here the first one also folds, so the second has only the sums left to go over.
"""

from collections.abc import Iterator

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.ranges import BitCheck
from mcufit.cgen.window.varying.reading import RING, from_both_ends, head_of, sums_of
from mcufit.cgen.window.varying.steps import Step, block
from mcufit.cgen.window.varying.waves import LANES, groups_of
from mcufit.cores import Isa
from mcufit.exact.types import INT16, INT32
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.lowering.varying import centre_of, product_of, total_of

_TWOS = 2  # pairs of steps in one turn of the loop


def can_pair(fit: VaryingFit) -> bool:
    """Whether all signals have one range, frames and signals come in twos, and every sum fits its word or half."""
    first, *others = fit.signals.values()
    are_paired = len(fit.signals) == len(fit.centred) and not (len(fit.signals) % LANES or fit.length % 2)
    are_alike = all(each.range == first.range and not each.missing for each in (first, *others))
    are_small = fit.sample_type.bits == 16 and INT16.holds(2 * first.low, 2 * first.high)
    are_narrow = all(total.type == INT32 for total in sums_of(fit))
    return fit.sizer.words.is_short and are_paired and are_alike and are_small and are_narrow


def paired_scan(fit: VaryingFit, use: Helpers) -> Step:
    """A signal's two ends go in one word, so that each product takes both in one step."""
    sums, groups, signal = sums_of(fit), groups_of(fit), fit.first_signal
    ends, check = {name: f"ends{place}" for place, name in enumerate(fit.signals)}, BitCheck(signal, use, Isa.DSP)
    # Saturating tests a signed range in one step, and sets a flag that stays set. No sum of readings sets it.
    saturates = signal.low == -signal.high - 1 and signal.high.bit_count() == signal.high.bit_length()
    half, distance = fit.length // 2, fit.stride * fit.sample_type.size
    # Two steps' sums are added while they are still packed, where that fits.
    can_merge = INT16.holds(4 * signal.low, 4 * signal.high)

    def loads(step: str) -> Iterator[str]:
        for group in reversed(range(len(groups))):
            for end, move in (("old", distance), ("new", -distance)):
                load = f"{use('load_pair')}(&{end}s[{LANES * group}]);"
                if not group and distance < 256:
                    load = f"{use('load_and_move')}({end}s, {move});"
                yield f"const uint32_t {end}{group}{step} = {load}"
        if distance >= 256:
            yield from (f"olds += {fit.stride};", f"news -= {fit.stride};")

    def totals(group: int, even: str) -> Iterator[str]:
        for name, addend in zip(groups[group], (use("add_low_half"), use("add_high_lane")), strict=True):
            total = sums[total_of(fit, name)]
            yield f"{total} = {addend}({total}, {even});"

    def folding(step: str, *, has_totals: bool) -> Iterator[str]:
        for group, names in enumerate(groups):
            both, even = (f"new{group}{step}", f"old{group}{step}"), f"even{group}{step}"
            for word in both:
                test = f"{use('saturate')}({word}, {signal.high.bit_length() + 1})" if saturates else ""
                yield f"{test or f'bad |= {check.bits(word, pair=True)}'};"
            words = [f"{use(operation, 'packed')}({', '.join(both)})" for operation in ("uadd16", "usub16")]
            yield f"const uint32_t {even} = {words[0]};"
            first = f"{use('store_pair')}(&to[{2 * fit.length * group}], {even});"
            yield first if group else f"{use('move_and_store')}(to, {even});"
            yield from totals(group, even) if has_totals else ()
            yield f"{use('store_pair')}(&to[{2 * fit.length * group + LANES}], {words[1]});"
            for name, halves in zip(names, ("low_halves", "high_halves"), strict=True):
                if any(name in pair for pair in fit.pairs):
                    yield f"const uint32_t {ends[name]}{step} = {use(halves)}({', '.join(both)});"
        for v, i in fit.pairs:
            total = sums[product_of(fit, (v, i))]
            yield f"{total} = {use('add_products')}({total}, {ends[v]}{step}, {ends[i]}{step});"

    run = [f"const {use.prefix}_sample_t *{end}s = &ring[{end}er];" for end in ("old", "new")]
    run.append("const int16_t *const stop = to - (4u * count);")
    each = [*loads(""), *folding("", has_totals=True)]
    if len(groups) == 1:
        two = [line for step in "ab" for line in (*loads(step), *folding(step, has_totals=not can_merge))]
        if can_merge:
            two += [f"const uint32_t evens = {use('uadd16', 'packed')}(even0a, even0b);", *totals(0, "evens")]
        run += block(f"for (size_t odd = count % {2 * _TWOS}u; odd != 0u; odd--)", each)
        each = block("", two) * _TWOS
    run += block("while (to != stop)", each)
    body = [
        *(f"uint32_t {name} = 0u;" for name in sums.values()),
        f"{use('clear_saturation')}();" if saturates else "uint32_t bad = 0u;",
        "/* The sums are stored from the last down, each before its difference. */",
        f"int16_t *to = &((int16_t *)work->folded)[{2 * LANES * half}];",
        "/* The compiler does not see some of the loads and stores below. */",
        '__asm__ volatile("" : : "r"(ring), "r"(to) : "memory");',
        *from_both_ends(fit, run),
        '__asm__ volatile("" : : : "memory");',
        *(f"work->{total.name} = (int32_t){name};" for total, name in sums.items()),
        f"return {use('has_saturated')}();" if saturates else f"return {check.found('bad', pair=True)};",
    ]
    return Step(
        "Sums and folds the frames. Returns zero unless a sample is no reading.",
        head_of(use.prefix, "uint32_t", "scan"),
        body,
    )


def paired_centre(fit: VaryingFit, use: Helpers) -> Step:
    lines = [f"(void){each};" for each in RING.split(", ")]
    for group, names in enumerate(groups_of(fit)):
        centres = ", ".join(f"2u * (uint32_t)work->{centre_of(fit, name).name}" for name in names)
        lines.append(f"{use('take_from_pairs')}(work->folded[{group}], {use('low_halves')}({centres}));")
    return Step("Takes each signal's centre from its sums.", head_of(use.prefix, "void", "centre"), lines)
