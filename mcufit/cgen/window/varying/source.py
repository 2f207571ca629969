"""What `window/varying/fit.j2` is given."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.integers import Unrolled, body, declaration, statements
from mcufit.cgen.window.varying import reading
from mcufit.cgen.window.varying.products import product_steps
from mcufit.cgen.window.varying.steps import Step, address, member
from mcufit.cgen.window.varying.waves import waves_step
from mcufit.exact.printing import figure
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.vectors import Dot, Folded, Owned, Product, Samples, WaveSums
from mcufit.kernel import Options
from mcufit.lowering import varying as lowering


class Member(NamedTuple):
    declaration: str
    meaning: str


def varying_context(fit: VaryingFit, prefix: str, options: Options, optimize: str) -> dict[str, Any]:
    words, pieces, channel = fit.sizer.words, fit.sizer.pieces, fit.parameters[fit.parameter]
    use = Helpers(
        prefix,
        options,
        folder="window/varying/helpers",
        macros=["window/helpers.j2", "window/varying/harmonic.j2"],
        word=words.type.c_name,
        words=words,
        wide=words.is_wide,
        short_place=pieces.is_short,
        length=fit.length,
    )
    unroll = Unrolled.ALL if optimize == "speed" else Unrolled.NONE
    steps, work = [reading.scan(fit, use)], f"{prefix}_work_t *work"
    calls = [
        f"if ({prefix}_scan({reading.RING}, &work) != 0u) {{",
        f"    return {prefix.upper()}_BAD_SAMPLE;",
        "}",
    ]
    if fit.centred:
        lines = statements(lowering.centres(fit), use)
        steps.append(
            Step(
                "Each signal's centre is its mean, to within a count.",
                f"static void {prefix}_find_centres({work})",
                lines,
            )
        )
        calls.append(f"{prefix}_find_centres(&work);")
    for vector in fit.vectors:
        if isinstance(vector, Samples | Folded):
            name, step = ("fold", reading.fold) if isinstance(vector, Folded) else ("centre", reading.centre)
            steps.append(step(fit, vector, use))
            calls.append(f"{prefix}_{name}({reading.RING}, &work);")
        elif isinstance(vector, WaveSums | Product):
            steps += (
                product_steps(fit, vector, use) if isinstance(vector, Product) else [waves_step(fit, vector, use)]
            )
            calls.append(f"{prefix}_find_{vector.name}(&at, &work);")
    if lines := list(_readings(fit, use)):
        steps.append(
            Step("The integers that the outputs are made from.", f"static void {prefix}_read_off({work})", lines)
        )
        calls.append(f"{prefix}_read_off(&work);")
    ending = f"const {prefix}_params_t *params, {prefix}_result_t *result"
    head = f"static {prefix}_status_t {prefix}_finish(const {work}, {ending})"
    ops = lowering.finish(fit)
    lines = [line.removeprefix("    ") for line in body(ops, "params", use=use, unroll=unroll).split("\n")]
    steps.append(
        Step("Nothing is written until nothing can fail.", head, [*lines, f"return {prefix.upper()}_OK;"])
    )
    ends = [(first - channel.low, last - channel.low) for first, last in pieces.ends]
    return {
        "entry": body(lowering.entry(fit), use=use),
        "helpers": use.text(),
        "members": list(_members(fit)),
        "steps": steps,
        "calls": [*calls, f"return {prefix}_finish(&work, params, result);"],
        "channel": channel,
        "word": words.type.c_name,
        "pieces": [
            (last, (first + last) % (1 << 32), gain)
            for (first, last), gain in zip(ends, pieces.gains, strict=True)
        ],
    }


def _members(fit: VaryingFit) -> Iterator[Member]:
    words = fit.sizer.words
    for vector, names in fit.vectors.items():
        meaning = f"{vector.meaning}, in steps of {figure(fit.sizer.of[vector].step)}"
        if isinstance(vector, Folded):
            shape = f"[2][{(fit.length + 1) // 2}][{len(names)}]"
            yield Member(
                f"{words.folded_type.c_name} folded{shape}", f"{meaning}: sums then differences, by signal"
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
    for read, source in fit.reads.items():
        if lowering.is_stored(source):
            yield Member(
                declaration(lowering.stored_read(fit, read)), fit.computed.calculation.captions[read].text
            )


def _readings(fit: VaryingFit, use: Helpers) -> Iterator[str]:
    for read, source in fit.reads.items():
        if isinstance(source, Owned):
            signal, (vector, start, _) = source
            yield f"work->{read.name} = work->{member(vector, signal)}[{start}];"
        elif isinstance(source, Dot) and lowering.is_stored(source):
            left, right = (address(entries, signal) for signal, entries in source)
            yield f"work->{read.name} = (int64_t){use('dot')}(0u, {left}, {right}, {source.left.entries.length}u);"
