"""What `window/varying/fit.j2` is given."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.integers import Unrolled, body, declaration, statements
from mcufit.cgen.names import local
from mcufit.cgen.text import literal
from mcufit.cgen.window.varying.pairs import can_pair, paired_centre, paired_scan
from mcufit.cgen.window.varying.products import ProductPrinter
from mcufit.cgen.window.varying.reading import RING, FramePrinter
from mcufit.cgen.window.varying.steps import Step, address, block, member
from mcufit.cgen.window.varying.waves import groups_of, lanes_of, waves_step
from mcufit.exact.printing import figure
from mcufit.fits.window.varying.pairing import BASIS_UNIT
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.vectors import Dot, Folded, One, Owned, Product, WaveSums
from mcufit.kernel import Options
from mcufit.lowering import varying as lowering


class Member(NamedTuple):
    declaration: str
    meaning: str


def varying_context(fit: VaryingFit, prefix: str, options: Options, optimize: str) -> dict[str, Any]:
    words, pieces, channel = fit.sizer.words, fit.sizer.pieces, fit.parameters[fit.parameter]
    use, dsp_use = (_helpers(fit, prefix, options, optimize) for _ in range(2))
    unroll = Unrolled.ALL if optimize == "speed" else Unrolled.NONE
    frames, work = FramePrinter(fit, use), f"{prefix}_work_t *work"
    scan, centre = frames.scan(), frames.centre()
    is_tuned = optimize == "speed" and not options.portable
    if is_tuned and can_pair(fit):
        scan, centre = (
            scan._replace(tuned=paired_scan(fit, dsp_use)),
            centre._replace(tuned=paired_centre(fit, dsp_use)),
        )
    steps, calls = (
        [scan],
        block(f"if ({prefix}_scan({RING}, &work) != 0u)", [f"return {prefix.upper()}_BAD_SAMPLE;"]),
    )
    if fit.centred:
        head, lines = f"static void {prefix}_find_centres({work})", statements(lowering.centres(fit), use)
        steps.append(Step("Each signal's centre is its mean, to within a count.", head, lines))
        calls.append(f"{prefix}_find_centres(&work);")
    steps.append(centre)
    calls.append(f"{prefix}_centre({RING}, &work);")
    if fit.sizer.basis_pairs:
        use("find_basis")
    for vector in fit.vectors:
        if isinstance(vector, One):
            calls += [
                f"work.{member(vector, name)}[0] = {literal(int(1 / fit.sizer.of[vector].step), words.type)};"
                for name in fit.vectors[vector]
            ]
        elif isinstance(vector, WaveSums | Product):
            steps += (
                ProductPrinter(fit, vector, use, dsp_use if is_tuned else None).steps()
                if isinstance(vector, Product)
                else [waves_step(fit, vector, use)]
            )
            calls.append(f"{prefix}_find_{vector.name}(&at, &work);")
    ending = f"const {prefix}_params_t *params, {prefix}_result_t *result"
    head = f"static {prefix}_status_t {prefix}_finish(const {work}, {ending})"
    ops = lowering.finish(fit)
    lines = [line.removeprefix("    ") for line in body(ops, "params", use=use, unroll=unroll).split("\n")]
    steps.append(
        Step(
            "Nothing is written until nothing can fail.",
            head,
            [*_interleaved(dict(_readings(fit, use)), lines), f"return {prefix.upper()}_OK;"],
        )
    )
    ends = [(first - channel.low, last - channel.low) for first, last in pieces.ends]
    return {
        "entry": body(lowering.entry(fit), use=use),
        "helpers": use.text(),
        "dsp_helpers": dsp_use.text(),
        "members": list(_members(fit)),
        "steps": steps,
        "calls": [*calls, f"return {prefix}_finish(&work, params, result);"],
        "channel": channel,
        "basis_pairs": fit.sizer.basis_pairs,
        "word": words.type.c_name,
        "pieces": [
            (last, (first + last) % (1 << 32), gain)
            for (first, last), gain in zip(ends, pieces.gains, strict=True)
        ],
    }


def _helpers(fit: VaryingFit, prefix: str, options: Options, optimize: str) -> Helpers:
    words = fit.sizer.words
    return Helpers(
        prefix,
        options,
        folder="window/varying/helpers",
        macros=["window/helpers.j2", "window/varying/harmonic.j2", "window/varying/pairs.j2"],
        word=words.type.c_name,
        words=words,
        wide=words.is_wide,
        basis_pairs=fit.sizer.basis_pairs,
        longest=max(each.length for table in fit.sizer.tables for each in table.stored),
        basis_unit=BASIS_UNIT,
        short_place=fit.sizer.pieces.is_short,
        length=fit.length,
        lanes=lanes_of(fit),
        is_fast=optimize == "speed",
        has_paths=not options.portable,
    )


def _members(fit: VaryingFit) -> Iterator[Member]:
    words = fit.sizer.words
    for vector, names in fit.vectors.items():
        meaning = f"{vector.meaning}, in steps of {figure(fit.sizer.of[vector].step)}"
        if isinstance(vector, Folded):
            shape = f"[{len(groups_of(fit))}][{(fit.length + 1) // 2 * 2 * lanes_of(fit)}]"
            yield Member(
                f"{words.folded_type.c_name} folded{shape}",
                f"{meaning}: for each two signals, the sums and then the differences, step by step outwards",
            )
        else:
            yield from (
                Member(f"{words.type.c_name} {member(vector, name)}[{vector.length}]", meaning) for name in names
            )
    for pair in fit.pairs:
        factors = " times ".join(name or "y" for name in pair)
        yield Member(declaration(lowering.product_of(fit, pair)), f"the sum of {factors}, as they are")
    for name in fit.centred:
        values = {lowering.total_of: "of the samples as they are", lowering.centre_of: "about their mean"}
        values |= {lowering.left_of: "the total of the samples less their centre"} if fit.is_folded else {}
        for integer_of, meaning in values.items():
            yield Member(declaration(integer_of(fit, name)), meaning)


def _readings(fit: VaryingFit, use: Helpers) -> Iterator[tuple[str, str]]:
    """The name and the declaration of each."""
    for read, source in fit.reads.items():
        if not lowering.is_read_off(source):
            continue
        name = local(read.name, use.prefix)
        declared = f"const {declaration(lowering.read_off(fit, read), name)}"
        if isinstance(source, Owned):
            signal, (vector, start, _) = source
            yield name, f"{declared} = work->{member(vector, signal)}[{start}];"
        elif isinstance(source, Dot):
            left, right = (address(entries, signal) for signal, entries in source)
            total = f"{use('dot')}(0u, {left}, {right}, {source.left.entries.length}u)"
            yield name, f"{declared} = (int64_t){total};"


def _interleaved(readings: dict[str, str], lines: Sequence[str]) -> Iterator[str]:
    """Each reading opens the first paragraph that names it. Any sooner, it would have to wait on the stack."""
    for paragraph in re.split(r"(?<=\n\n)(?=\S)", "\n".join(lines) + "\n"):
        named = set(re.findall(r"\w+", paragraph))
        yield from [readings.pop(name) for name in list(readings) if name in named]
        yield from paragraph.splitlines()
