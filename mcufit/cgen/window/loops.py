"""A program's loops as C: over an array, or over the pieces of a ring."""

from collections.abc import Callable, Collection, Container, Sequence
from itertools import groupby

from mcufit.cgen.helpers import Helpers
from mcufit.cores import Isa
from mcufit.ir.ops import RING, Loop, Point, Program
from mcufit.schedule.source import Source

Printed = Callable[[Loop], list[str]]
"""Gives the statements of a loop's body."""


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def moved(cursor: str, step: int) -> list[str]:
    return [f"{cursor}++;" if step == 1 else f"{cursor} {'+' if step > 0 else '-'}= {abs(step)};"] if step else []


def _takes_two_pieces(points: Sequence[Point]) -> bool:
    """Whether their loop takes one sample at a time from the window's start, and so needs nothing to seek."""
    return [(point.position, point.step) for point in points] == [(0, 1)]


def _for_stride(name: str, stride: int, use: Helpers, macro: str, **arguments: object) -> str:
    """A stream's history has no stride, so a kernel may need a helper twice."""
    return use(f"{name}{f'_by{stride}' * (stride > 1)}", macro, stride=stride, **arguments)


def join(source: Source, block: int, isas: Collection[Isa | None], use: Helpers, name: str) -> str:
    """The helper that copies the samples about a ring's end, on these instruction sets."""
    runs, blocks = block == 1 or Isa.BASELINE in isas, block > 1 and set(isas) != {Isa.BASELINE}
    return _for_stride(name, source.stride, use, "join", block=block, runs=runs, blocks=blocks)


def ring_opening(program: Program, source: Source, block: int, isa: Isa | None, use: Helpers) -> list[str]:
    """The statements that describe the ring as `window`, if the program seeks in it."""
    groups = groupby(program.ops, lambda op: type(op) is Point and op.array == RING)
    if all(_takes_two_pieces([op for op in group if type(op) is Point]) for is_ring, group in groups if is_ring):
        return []
    lines, joint = [], "ring"
    if side := -(-program.seam // block) * block:
        joint = f"&seam[{side * source.stride}]"
        lines.append(f"{use.prefix}_sample_t seam[{2 * side * source.stride}] __attribute__((aligned(4)));")
        helper, count = join(source, block, [isa], use, "join_seam"), f"{program.seam}u"
        lines.append(f"{helper}({joint}, ring, oldest + before_end, {count}, {count});")
    return [*lines, f"const {use('ring_t')} window = {{ ring, oldest, before_end, {joint} }};"]


def seek(point: Point, stride: int, use: Helpers) -> str:
    """The address of a run of samples in the ring that `window` describes."""
    run_at = _for_stride("run_at", stride, use, "run_at")
    return f"{run_at}(&window, {_first(point)}, {point.length}u)"


def _first(point: Point) -> str:
    done = "done" if point.length == 1 else f"(done * {point.length}u)"
    if not point.step:
        return f"{point.position}u"
    return f"{point.position}u {'-+'[point.step > 0]} {done}" if point.position else done


def unrolled(times: int, use: Helpers) -> list[str]:
    return [f"{use('HINT')}(GCC unroll {times})"] if times > 1 else []


def _advanced(loop: Loop, body: Sequence[str], left_out: Container[str] = ()) -> list[str]:
    steps = (line for cursor, step in loop.steps if cursor not in left_out for line in moved(cursor, step))
    return indented([*body, *steps])


def ring_loop(loop: Loop, points: Sequence[Point], printed: Printed, stride: int, use: Helpers) -> list[str]:
    """As many rounds at a time as take no cursor over the ring's end."""
    sample, cursors = f"const {use.prefix}_sample_t *", [point.cursor for point in points]
    if _takes_two_pieces(points):
        single = loop.rest or loop
        at = cursors[0] if stride == 1 else "piece"
        piece = (
            _piece(loop, printed, sample, cursors[0])
            if stride == 1
            else _strided_piece(loop, printed, sample, cursors[0], stride)
        )
        opening = [f"{sample}{at} = &ring[oldest{f' * {stride}u' * (stride > 1)}];", "size_t run = before_end;"]
        opening += [f"size_t rest = {single.times}u - before_end;", "do {"]
        return [
            *opening,
            *indented([*piece, f"{at} = ring;", "run = rest;", "rest = 0u;"]),
            "} while (run != 0u);",
        ]
    lines = [f"size_t rounds = {loop.times}u - done;"]
    for point in points:
        limit = use("rounds_forward" if point.step > 0 else "rounds_backward")
        lines.append(f"{sample}{point.cursor} = {seek(point, stride, use)};")
        lines.append(f"rounds = {limit}(&window, {_first(point)}, {point.length}u, rounds);")
    steps = [
        f"{name} = {use('stepped')}({name}, {step});" for name, step in loop.steps if name in cursors and step
    ]
    lines += [
        "done += rounds;",
        "do {",
        *_advanced(loop, [*printed(loop), *steps, "rounds--;"], cursors),
        "} while (rounds != 0u);",
    ]
    return [f"for (size_t done = 0u; done < {loop.times}u;) {{", *indented(lines), "}"]


def _piece(loop: Loop, printed: Printed, sample: str, cursor: str) -> list[str]:
    """The `run` samples from the cursor on."""
    lines = [f"{sample}const end = &{cursor}[run];"]
    if not loop.rest:
        return [*lines, "do {", *_advanced(loop, printed(loop)), f"}} while ({cursor} != end);"]
    whole = [f"{sample}const whole = &{cursor}[run - (run % {loop.samples_a_round}u)];"]
    whole += [f"while ({cursor} != whole) {{", *_advanced(loop, printed(loop)), "}"]
    return [*lines, *whole, f"while ({cursor} != end) {{", *_advanced(loop.rest, printed(loop.rest)), "}"]


def _strided_piece(loop: Loop, printed: Printed, sample: str, cursor: str, stride: int) -> list[str]:
    """By index, as a stride would take a cursor beyond the ring."""
    lines = ["size_t i = 0u;"]
    for each in filter(None, (loop, loop.rest)):
        step = each.samples_a_round
        head = f"for (; (i + {step}u) <= run; i += {step}u) {{" if step > 1 else "for (; i < run; i++) {"
        body = [f"{sample}{cursor} = &piece[i * {stride}u];", *printed(each)]
        lines += [head, *_advanced(each, body, [cursor]), "}"]
    return lines
