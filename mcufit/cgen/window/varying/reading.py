"""The two passes over a window's frames: one checks and sums them, and the other takes away their centres."""

from collections.abc import Sequence

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.products import wide_product
from mcufit.cgen.ranges import BitCheck
from mcufit.cgen.window.frames import suffix_of
from mcufit.cgen.window.varying.steps import Step, block, less, member
from mcufit.exact.scale import floor_log2
from mcufit.exact.types import INT32, UINT32, UINT64, IntType
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.vectors import Vector
from mcufit.lowering.varying import product_of, total_of

RING = "ring, oldest, before_end"


def _head(use: Helpers, returns: str, name: str) -> str:
    p = use.prefix
    ring = f"const {p}_sample_t *ring, size_t oldest, size_t before_end"
    return f"static {returns} {p}_{name}({ring}, {p}_work_t *work)"


def _frames(fit: VaryingFit, use: Helpers, lines: Sequence[str]) -> list[str]:
    """Runs the lines on each `frame`, oldest first."""
    stride = f" * {fit.stride}u" * (fit.stride > 1)
    each = block(
        "do",
        [f"const {use.prefix}_sample_t *const frame = &ring[index];", *lines, f"index += {fit.stride}u;"],
        "} while (index != end);",
    )
    return [
        f"size_t index = oldest{stride};",
        f"size_t end = (oldest + before_end){stride};",
        f"size_t after = ({fit.length}u - before_end){stride}; /* where the ring's second piece ends */",
        *block("do", [*each, "index = 0u;", "end = after;", "after = 0u;"], "} while (end != 0u);"),
    ]


def _wrapping(c_type: IntType) -> IntType:
    return UINT64 if c_type.bits > 32 else UINT32


def scan(fit: VaryingFit, use: Helpers) -> Step:
    """A signal that is not `checked` is tested all the same, as the tables' bounds rest on its range."""
    places = {name: place for place, name in enumerate(fit.signals)}
    sums, lines, found = {}, [], []
    for name, signal in fit.signals.items():
        if (signal := signal.model_copy(update={"checked": True})).is_guarded:
            check, bits = BitCheck(signal, use, suffix=suffix_of(name)), f"bits{places[name]}"
            lines.append(f"{bits} |= {check.bits(f'(uint32_t)frame[{places[name]}]')};")
            found.append((bits, check.found(bits)))
    for name in fit.centred:
        total = total_of(fit, name)
        sums[total] = f"({_wrapping(total.type).c_name})frame[{places[name]}]"
    for pair in fit.pairs:
        total, (left, right) = product_of(fit, pair), (f"frame[{places[name]}]" for name in pair)
        sums[total] = f"(uint32_t){left} * (uint32_t){right}"
        if total.type.bits > 32:
            spans = [fit.signals[name].range for name in pair]
            factors = (
                f"(int32_t){x}" if INT32.holds(*s) else f"(int64_t){x}"
                for x, s in zip((left, right), spans, strict=True)
            )
            sums[total] = f"(uint64_t){wide_product(use, next(factors), spans[0], next(factors), spans[1])}"
    names = {total: f"sum{number}" for number, total in enumerate(sums)}
    lines += [f"{names[total]} += {addend};" for total, addend in sums.items()]
    body = [
        *(f"uint32_t {bits} = 0u;" for bits, _ in found),
        *(f"{_wrapping(total.type).c_name} {name} = 0u;" for total, name in names.items()),
        *(_frames(fit, use, lines) if lines else [f"(void){each};" for each in RING.split(", ")]),
        *(
            [f"work->{total.name} = ({total.type.c_name}){name};" for total, name in names.items()]
            or ["(void)work;"]
        ),
        f"return {' | '.join(test for _, test in found) or '0u'};",
    ]
    return Step(
        "Sums the frames. Returns zero unless a sample is no reading.", _head(use, "uint32_t", "scan"), body
    )


def _centred(fit: VaryingFit, vector: Vector, name: str, value: str, times: int = 1) -> str:
    """`value` is so many samples' sum, in an unsigned word."""
    word, lift = fit.sizer.words.type, -floor_log2(fit.sizer.of[vector].step)
    unsigned = _wrapping(word)
    if not fit.centring.is_mean:
        text = less(
            f"({value} << {lift})" if lift else value, round(fit.centring.zeros[name] * (1 << lift)), unsigned
        )
        return f"({word.c_name})({text})"
    centre = f"centre{list(fit.signals).index(name)}"
    text = value + ("", f" - {centre}", f" - (2u * {centre})")[times]
    return f"({word.c_name})(({text}) << {lift})" if lift else f"({word.c_name})({text})"


def _centres(fit: VaryingFit) -> list[str]:
    unsigned = _wrapping(fit.sizer.words.type).c_name
    return [
        f"const {unsigned} centre{list(fit.signals).index(name)} = ({unsigned})work->centre{suffix_of(name)};"
        for name in fit.centred
    ]


def centre(fit: VaryingFit, vector: Vector, use: Helpers) -> Step:
    unsigned, lines = _wrapping(fit.sizer.words.type).c_name, []
    for name in fit.vectors[vector]:
        sample = f"({unsigned})frame[{list(fit.signals).index(name)}]"
        lines.append(f"work->{member(vector, name)}[k] = {_centred(fit, vector, name, sample)};")
    body = [*_centres(fit), "size_t k = 0u;", *_frames(fit, use, [*lines, "k++;"])]
    return Step("Takes each signal's centre from its samples.", _head(use, "void", "centre"), body)


def fold(fit: VaryingFit, vector: Vector, use: Helpers) -> Step:
    n, stride, names = fit.length, fit.stride, fit.vectors[vector]
    unsigned, times = _wrapping(fit.sizer.words.type).c_name, f" * {stride}u" * (stride > 1)
    lines, middle = ["k--;"], []
    for slot, name in enumerate(names):
        place = list(fit.signals).index(name)
        older, newer = (f"({unsigned})ring[{end}{f' + {place}u' * bool(place)}]" for end in ("older", "newer"))
        lines += [
            f"const {unsigned} older{slot} = {older};",
            f"const {unsigned} newer{slot} = {newer};",
        ]
        middle.append(f"work->folded[0][0][{slot}] = {_centred(fit, vector, name, older)};")
        middle.append(f"work->folded[1][0][{slot}] = 0;")
    for parity, sign in enumerate("+-"):
        for slot, name in enumerate(names):
            value = _centred(fit, vector, name, f"newer{slot} {sign} older{slot}", 2 - 2 * parity)
            lines.append(f"work->folded[{parity}][k][{slot}] = {value};")
    lines += [f"older += {stride}u;", f"newer -= {stride}u;"]
    half, odd = (n + 1) // 2, n % 2
    body = [
        *_centres(fit),
        f"const size_t after = {n}u - before_end;",
        f"size_t older = oldest{times};",
        f"size_t newer = (((after != 0u) ? after : (oldest + {n}u)) - 1u){times};",
        "/* The two ends move inwards, and the one that gets to the ring's end first goes round it. */",
        "const size_t nearer = (before_end < after) ? before_end : after;",
        f"size_t stop = (after != 0u) ? ({half}u - nearer) : {odd}u;",
        f"size_t k = {half}u;",
        *block(
            "for (size_t run = 0u; run < 2u; run++)",
            [
                *block("while (k != stop)", lines),
                *block(
                    "if (before_end <= after)", ["older = (run == 0u) ? 0u : older;"], "} else if (after != 0u) {"
                ),
                f"    newer = ((oldest + before_end) - 1u){times};",
                "} else {",
                "    /* the window is in one piece */",
                "}",
                f"stop = {odd}u;",
            ],
        ),
        *middle * odd,
    ]
    comment = "The sums and differences of the samples that are equally far from the middle, from there outwards."
    return Step(comment, _head(use, "void", "fold"), body)
