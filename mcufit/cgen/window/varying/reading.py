"""The two passes over a window's frames: one checks and sums them, and the other takes away their centres."""

from collections.abc import Sequence

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.products import wide_product
from mcufit.cgen.ranges import BitCheck
from mcufit.cgen.window.frames import suffix_of
from mcufit.cgen.window.varying.steps import Step, block, less, member
from mcufit.cgen.window.varying.waves import groups_of, lanes_of
from mcufit.exact.scale import floor_log2
from mcufit.exact.types import INT32, UINT32, UINT64, IntType
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.ir.integers import Integer
from mcufit.lowering.varying import centre_of, product_of, total_of

RING = "ring, oldest, before_end"


def head_of(prefix: str, returns: str, name: str) -> str:
    ring = f"const {prefix}_sample_t *ring, size_t oldest, size_t before_end"
    return f"static {returns} {prefix}_{name}({ring}, {prefix}_work_t *work)"


def sums_of(fit: VaryingFit) -> dict[Integer, str]:
    """Those that the first pass finds, with the names of their variables."""
    totals = {total_of(fit, name): f"total{list(fit.signals).index(name)}" for name in fit.centred}
    return totals | {each: each.name for each in (product_of(fit, pair) for pair in fit.pairs)}


def from_both_ends(fit: VaryingFit, run: Sequence[str]) -> list[str]:
    """Each of two runs takes `count` frames from `older` on, and as many from `newer` back."""
    n, times = fit.length, f" * {fit.stride}u" * (fit.stride > 1)
    moves = [
        *block("if (before_end <= after)", ["older = 0u;", f"newer = ((after - count) - 1u){times};"], "} else {"),
        f"    older = (oldest + count){times};",
        f"    newer = ((oldest + before_end) - 1u){times};",
        "}",
        f"count = {n // 2}u - count;",
    ]
    return [
        "/* The two ends move inwards. The first to reach the ring's end goes round it between two runs. */",
        f"const size_t after = {n}u - before_end;",
        "size_t count = (before_end < after) ? before_end : after;",
        f"size_t older = oldest{times};",
        f"size_t newer = (after - 1u){times};",
        *block(
            "for (size_t run = 0u; run < 2u; run++)",
            [*block("if (count != 0u)", run), *block("if (run == 0u)", moves)],
        ),
    ]


def _wrapping(c_type: IntType) -> IntType:
    return UINT64 if c_type.bits > 32 else UINT32


class FramePrinter:
    """A signal that is not `checked` is tested all the same, as the tables' bounds rest on its range."""

    def __init__(self, fit: VaryingFit, use: Helpers) -> None:
        self._fit, self._use, self._vector = fit, use, next(iter(fit.vectors))
        self._places = {name: place for place, name in enumerate(fit.signals)}
        self._word, self._lift = _wrapping(fit.sizer.words.type), -floor_log2(fit.sizer.of[self._vector].step)

    def _each_frame(self, lines: Sequence[str]) -> list[str]:
        """Oldest first."""
        n, stride = self._fit.length, self._fit.stride
        times, sample = f" * {stride}u" * (stride > 1), f"const {self._use.prefix}_sample_t *"
        if stride == len(self._places):  # or else a pointer could pass the buffer's end
            loop = block("do", [*lines, f"frame = &frame[{stride}];"], "} while (frame != end);")
            start = [f"{sample}frame = &ring[oldest{times}];", f"{sample}end = &frame[before_end{times}];"]
            restart = ["frame = ring;", "end = &ring[beyond];"]
        else:
            each = [f"{sample}const frame = &ring[index];", *lines, f"index += {stride}u;"]
            loop = block("do", each, "} while (index != end);")
            start = [f"size_t index = oldest{times};", f"size_t end = (oldest + before_end){times};"]
            restart = ["index = 0u;", "end = beyond;"]
        second = f"const size_t beyond = ({n}u - before_end){times}; /* the end of the ring's second piece */"
        piece = [*loop, *block("if (beyond == 0u)", ["break;"]), *restart]
        return [second, *start, *block("for (size_t piece = 0u; piece < 2u; piece++)", piece)]

    def scan(self) -> Step:
        fit, sums, lines = self._fit, sums_of(self._fit), []
        at = {name: f"frame[{place}]" for name, place in self._places.items()}
        words = {name: f"sample{place}" for name, place in self._places.items()}
        bits: dict[str, str] = {}  # signals whose faults show in the same bits share a variable
        tested = {name: signal.model_copy(update={"checked": True}) for name, signal in fit.signals.items()}
        tested = {name: signal for name, signal in tested.items() if signal.is_guarded}
        firsts: dict[object, str] = {}  # signals with the same readings share a helper
        for name, signal in tested.items():
            first = firsts.setdefault((signal.range, tuple(signal.missing)), name)
            check = BitCheck(signal, self._use, suffix=suffix_of(first))
            variable = bits.setdefault(check.found("{}"), f"bad{len(bits)}")
            lines.append(f"{variable} |= {check.bits(words[name])};")
        for name in fit.centred:
            total = total_of(fit, name)
            lines.append(f"{sums[total]} += {words[name] if total.type == INT32 else f'(uint64_t){at[name]}'};")
        for pair in fit.pairs:
            total, spans = product_of(fit, pair), [fit.signals[name].range for name in pair]
            text = " * ".join(words[name] for name in pair)
            if total.type.bits > 32:
                left, right = (
                    f"(int{32 if INT32.holds(*fit.signals[each].range) else 64}_t){at[each]}" for each in pair
                )
                text = f"(uint64_t){wide_product(self._use, left, spans[0], right, spans[1])}"
            lines.append(f"{sums[total]} += {text};")
        narrow = [name for name in fit.centred if total_of(fit, name).type == INT32]
        narrow += [name for pair in fit.pairs if product_of(fit, pair).type == INT32 for name in pair]
        loaded = [name for name in words if name in narrow or name in tested]
        lines = [f"const uint32_t {words[name]} = (uint32_t){at[name]};" for name in loaded] + lines
        body = [f"uint32_t {variable} = 0u;" for variable in bits.values()]
        body += [f"{_wrapping(total.type).c_name} {name} = 0u;" for total, name in sums.items()]
        body += self._each_frame(lines) if lines else [f"(void){each};" for each in RING.split(", ")]
        body += [f"work->{total.name} = ({total.type.c_name}){name};" for total, name in sums.items()] or [
            "(void)work;"
        ]
        body.append(f"return {' | '.join(test.format(variable) for test, variable in bits.items()) or '0u'};")
        comment = "Sums the frames. Returns zero unless a sample is no reading."
        return Step(comment, head_of(self._use.prefix, "uint32_t", "scan"), body)

    def _sample(self, frame: str, name: str) -> str:
        return f"({self._word.c_name}){frame}[{self._places[name]}]"

    def _centred(self, name: str, value: str, samples: int) -> str:
        """`value` is the sum of so many more samples than it takes away."""
        stored, centre, lift = self._fit.sizer.words.folded_type.c_name, f"centre{self._places[name]}", self._lift
        if not self._fit.centring.is_mean:
            zero = round(self._fit.centring.zeros[name] * (1 << lift))
            return f"({stored})({less(f'({value} << {lift})' if lift else value, zero, self._word)})"
        text = value + ("", f" - {centre}", f" - (2u * {centre})")[samples]
        word = self._fit.sizer.words.type.c_name
        text = f"({word})(({text}) << {lift})" if lift else f"({word})({text})"
        return text if stored == word else f"({stored}){text}"

    def centre(self) -> Step:
        fit, word = self._fit, self._word.c_name
        body = [
            f"const {word} centre{self._places[n]} = ({word})work->{centre_of(fit, n).name};" for n in fit.centred
        ]
        comment = "Takes each signal's centre from its samples."
        if fit.is_folded:
            body += self._folding()
            comment += " Each is then added to, and taken from, the one as far on the other side of the middle."
        else:
            values = {
                name: self._centred(name, self._sample("frame", name), 1) for name in fit.vectors[self._vector]
            }
            lines = [f"work->{member(self._vector, name)}[k] = {value};" for name, value in values.items()]
            body += ["size_t k = 0u;", *self._each_frame([*lines, "k++;"])]
        return Step(comment, head_of(self._use.prefix, "void", "centre"), body)

    def _folding(self) -> list[str]:
        fit, lanes, word = self._fit, lanes_of(self._fit), self._word.c_name
        stride, sample = fit.stride, f"const {self._use.prefix}_sample_t *"
        lines, middle, start = [f"k -= {2 * lanes}u;"], [], []
        if fit.length % 2:
            half = fit.length // 2
            middle.append(f"size_t halfway = oldest + {half}u;")
            middle += block(f"if (before_end <= {half}u)", [f"halfway = {half}u - before_end;"])
            middle.append(f"{sample}const middle = &ring[halfway{f' * {stride}u' * (stride > 1)}];")
        if stride == len(self._places):  # or else a pointer could pass the buffer's end
            start = [f"{sample}olds = &ring[older];", f"{sample}news = &ring[newer + {stride}u];"]
            lines.append(f"news = &news[-{stride}];")
            moves = [f"olds = &olds[{stride}];"]
        else:
            lines += [f"{sample}const {end}s = &ring[{end}er];" for end in ("old", "new")]
            moves = [f"older += {stride}u;", f"newer -= {stride}u;"]
        for group, names in enumerate(groups_of(fit)):
            folded = f"work->folded[{group}]"
            for lane, name in enumerate(names):
                place, even, odd = self._places[name], f"[k{' + 1u' * lane}]", f"[k + {lanes + lane}u]"
                lines += [
                    f"const {word} {end}{place} = {self._sample(f'{end}s', name)};" for end in ("old", "new")
                ]
                lines.append(f"{folded}{even} = {self._centred(name, f'new{place} + old{place}', 2)};")
                lines.append(f"{folded}{odd} = {self._centred(name, f'new{place} - old{place}', 0)};")
                middle.append(f"{folded}[{lane}] = {self._centred(name, self._sample('middle', name), 1)};")
                middle.append(f"{folded}[{lanes + lane}] = 0;")
        loop = block("do", [*lines, *moves], "} while (k != stop);")
        run = [f"const size_t stop = k - (count * {2 * lanes}u);", *start, *loop]
        return [
            f"size_t k = {(fit.length + 1) // 2 * 2 * lanes}u;",
            *from_both_ends(fit, run),
            *middle * (fit.length % 2),
        ]
