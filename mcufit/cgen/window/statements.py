"""A schedule's operations as C statements."""

from collections.abc import Iterator, Sequence
from itertools import count, takewhile

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.names import local
from mcufit.cgen.ranges import BitCheck
from mcufit.cgen.text import comment
from mcufit.cgen.window.expressions import Text, ValuePrinter, binary, call_of, constant, pair_of
from mcufit.cgen.window.load_multiple import LoadMultipleCode, load_multiple_code
from mcufit.cgen.window.loops import indented, moved, ring_loop, seek, unrolled
from mcufit.cgen.window.passes import Pass, passes_of, without_idle_weights
from mcufit.cgen.window.steps import Step, StepCall, repeats, with_steps
from mcufit.cgen.window.vectors import lane_of, vector_type, vector_value
from mcufit.cores import Isa
from mcufit.exact.types import INT32, UINT32, IntType
from mcufit.ir import ops
from mcufit.ir.copies import live_after, live_in_loop, without_copies
from mcufit.ir.ops import Add, Loaded, Op, Operand, Program
from mcufit.schedule.reader import lane_bias
from mcufit.schedule.tuning.shuffles import carried_sums, shuffles
from mcufit.spec.channel import Channel

_HIGH_REGISTERS = ("r8", "r10", "r11")  # a platform may reserve r9
_WORD = "uint32_t "
_WORDS = INT32, UINT32

Declared = dict[str, str]
"""The type of each variable so far."""


class Printer:
    """Prints the programs of one path, which share the helpers in `use`."""

    def __init__(self, isa: Isa | None, signal: Channel, use: Helpers, suffix: str = "") -> None:
        self.isa, self.use, self.check = isa, use, BitCheck(signal, use, isa, suffix)
        self._names: dict[Step | LoadMultipleCode, str] = {}
        self.passes: list[str] = []  # the functions that the latest statements call

    def statements(
        self, program: Program, origin: str, into: str, table: str = "", stride: int = 1, label: str = ""
    ) -> list[str]:
        """The body of a function that reads samples or `*origin`, and fills `*into`. `table` names its weights.

        With a `label` to name them by, a long program's passes become functions.
        """
        self._label, self.passes = label, []
        program = program._replace(ops=ops.renamed(program.ops, lambda name: local(name, self.use.prefix)))
        moves = shuffles(program) if self.isa is Isa.BASELINE else None
        cold = moves.cold if moves else ()
        flat = ops.flattened(program.ops)
        named_in_notes = {name for op in flat if type(op) is ops.Note for name in op.names}
        body = without_idle_weights(without_copies(program.ops, cold, named_in_notes))
        in_place = {
            op._replace(base=0)
            for op in flat
            if type(op) is Add and op.base == Operand(op.target) and op.target not in cold
        }
        crowded, carried = bool(moves and moves.crowded), carried_sums(program)
        is_looped = not any(type(op) is ops.Point for op in flat)
        self._c = ValuePrinter(
            self.isa, self.use, in_place, cold, crowded=crowded, carried=carried, is_looped=is_looped
        )
        self._homes = dict(zip(cold, _HIGH_REGISTERS, strict=False))
        self._program, self._origin, self._into, self._table, self._stride = program, origin, into, table, stride
        self._rewritten = {name for op in flat if type(op) is not ops.Fetch for name in ops.effects(op)[0]}
        self._vectors = {op.target for op in flat if type(op) is ops.Load and op.lanes}
        self._vectors |= {op.target for op in flat if type(op) is ops.PackedAdd and op.left in self._vectors}
        self._cursor_to_end = ""
        self._ring_cursors: list[ops.Point] = []  # of the loop that comes next
        return list(self._block(body, {}, frozenset()))

    def _block(self, body: Sequence[Op], declared: Declared, at_end: frozenset[str]) -> Iterator[str]:
        live = live_after(body, at_end)
        calls = with_steps(body, live, self._c.cold, self._names) if self.isa and not self._vectors else {}
        passes, place = passes_of(body, live) if self._label else {}, 0

        def part(start: int, stop: int, known: Declared) -> Iterator[str]:
            own = {at - start: call for at, call in calls.items() if start <= at < stop}
            return self._run(body[start:stop], own, live[start:stop], known)

        for start, found in passes.items():
            yield from part(place, start, declared)
            own = {name: declared[name] for name in found.inputs}
            lines = list(part(start + 1, place := found.stop, own))
            yield from self._pass_call(body[start], found, lines, own, declared)
        yield from part(place, len(body), declared)

    def _pass_call(
        self, note: Op, found: Pass, lines: list[str], own: Declared, declared: Declared
    ) -> Iterator[str]:
        """Defines the function too. It works on variables of its own, and hands over the outputs at its end."""
        assert type(note) is ops.Note
        prefix, inputs, outputs = self.use.prefix, found.inputs, found.outputs
        name = f"{prefix}_{self._label}_pass{len(self.passes) + 1}{self.check.suffix}"
        pointers = {each: local(f"to_{each}", prefix) for each in outputs}
        parameters = [f"const {prefix}_sample_t *samples", *(f"{own[each]}{each}" for each in inputs)]
        parameters += [f"{own[each]}*{pointer}" for each, pointer in pointers.items()]
        lines += [f"(void){each};" for each in found.unread if each in own]
        lines += [f"*{pointer} = {each};" for each, pointer in pointers.items()]
        head = f"{prefix.upper()}_INLINE void {name}({', '.join(parameters)})"
        self.passes.append("\n".join([comment(note.text), head, "{", *indented(lines), "}"]))
        new = {each: own[each] for each in outputs if each not in declared}
        for c_type in dict.fromkeys(new.values()):
            yield f"{c_type}{', '.join(each for each in new if new[each] == c_type)};"
        declared |= new
        yield f"{name}({', '.join(['samples', *inputs, *(f'&{each}' for each in outputs)])});"

    def _run(
        self, body: Sequence[Op], calls: dict[int, StepCall], live: Sequence[frozenset[str]], declared: Declared
    ) -> Iterator[str]:
        inlined: dict[str, str] = {}  # a value that only the next statement reads
        place = 0
        while place < len(body):
            op, call = body[place], calls.get(place)
            if self._is_fenced(body[place - 1] if place else None, op):
                yield f"{self.use('fence')}();"
            if not call and (run := self._run_of_alike(body, place, calls, live, declared)):
                yield from run[1]
                place += run[0]
                continue
            place += len(call.step.ops) if call else 1
            if call:
                yield self._step_call(call, inlined)
            elif type(op) is ops.Loop:
                yield from self._loop(op, declared, live[place - 1])
            elif self._goes_into_next(
                op, body[place : place + 1], calls.get(place), live[place:]
            ) or self._goes_into_fold(body, place - 1, calls, live):
                assert isinstance(op, ops.Load | ops.Computation)
                inlined[op.target] = self._value(op, inlined).operand
            elif type(op) is ops.Load and self._is_only_a_factor(op, body[place : place + 1], live[place:]):
                # A long product reads its factor as signed.
                is_wide = getattr(body[place], "wide", False)
                inlined[op.target] = f"{op.cursor}[{op.offset}]" if is_wide else str(self._value(op, {}))
            else:
                yield from self._statement(op, declared, inlined)

    def _run_of_alike(
        self,
        body: Sequence[Op],
        start: int,
        calls: dict[int, StepCall],
        live: Sequence[frozenset[str]],
        declared: Declared,
    ) -> tuple[int, list[str]] | None:
        """How many operations from here on can be said at once, and how."""
        op, rest = body[start], body[start:]
        if type(op) is ops.RangeCheck and self.isa in (Isa.MAINLINE, Isa.DSP) and op.steps == 1:
            checks = takewhile(lambda each: type(each) is ops.RangeCheck and each.target == op.target, rest)
            words = [each.source for each in checks if type(each) is ops.RangeCheck]
            return len(words), [f"{op.target} = {self._c.barrier(Text(' | '.join([op.target, *words])), False)};"]
        if type(op) is not ops.Load or op.lanes or self.isa is None:
            return None
        if self.isa is not Isa.BASELINE:
            loads = [
                each for each in takewhile(lambda each: type(each) is ops.Load, rest) if type(each) is ops.Load
            ]
            if not declared.keys().isdisjoint(each.target for each in loads):
                return None
            declared |= dict.fromkeys((each.target for each in loads), _WORD)
            return len(loads), [
                f"{_WORD}{', '.join(f'{each.target} = {self._value(each, {})}' for each in loads)};"
            ]
        if not (run := repeats(body, start, calls, live)):
            return None
        call = calls[start + 1]
        load = self._value(op, {}, f"{op.cursor}[i]")
        head = f"for (int i = {run.start}; i != {run.stop}; i{'++' if run.step == 1 else f' += {run.step}'}) {{"
        lines = [*unrolled(len(run), self.use), head, f"    {self._step_call(call, {op.target: str(load)})}", "}"]
        return len(run) * (1 + len(call.step.ops)), lines

    def _is_fenced(self, previous: Op | None, op: Op) -> bool:
        """Loads stay together. Stores stay apart, or compilers merge them into STRD, which takes longer."""
        if self.isa in (Isa.MAINLINE, Isa.DSP) and isinstance(op, ops.Load) != isinstance(previous, ops.Load):
            return previous is not None
        is_stored = isinstance(previous, ops.Store) and self._into == "result"
        return is_stored and self.isa not in (None, Isa.BASELINE)

    def _goes_into_next(
        self, op: Op, following: Sequence[Op], call: StepCall | None, live: Sequence[frozenset[str]]
    ) -> bool:
        """Whether it is a load or a constant that only what follows reads, or the value that is stored next."""
        if not (following and isinstance(op, ops.Load | ops.Computation)):
            return False
        reader, is_last = following[0], op.target not in live[len(call.step.ops) - 1 if call else 0]
        if call:
            return type(op) is ops.Load and self.isa is Isa.BASELINE and op.target in call.inputs and is_last
        if type(reader) is ops.Store and not isinstance(op, ops.Load):
            is_all = reader.source.name == op.target and not (reader.source.shift or reader.source.width)
            is_same_width = reader.source.wide == (reader.type.bits == 64)
            return is_all and is_same_width and is_last and not self._c.adds_in_place(op)
        is_operand = type(op) is ops.Set or op.target in self._vectors
        is_read_once = isinstance(reader, ops.Dual | ops.Upper) and ops.effects(reader)[1].count(op.target) == 1
        return is_operand and is_read_once and is_last and getattr(reader, "target", "") != op.target

    def _is_only_a_factor(self, load: ops.Load, following: Sequence[Op], live: Sequence[frozenset[str]]) -> bool:
        """Whether it is a weight that portable code multiplies by at once, and never again."""
        is_factor = any(type(op) is Add and op.factor == load.target != op.source.name for op in following)
        return self.isa is None and load.form is Loaded.WEIGHT and is_factor and load.target not in live[0]

    def _goes_into_fold(
        self, body: Sequence[Op], place: int, calls: dict[int, StepCall], live: Sequence[frozenset[str]]
    ) -> bool:
        """Whether it is a sample that is only folded with its neighbour. Other cores keep their loads together."""
        load = body[place]
        if self.isa is not Isa.BASELINE or type(load) is not ops.Load or load.form is not Loaded.SAMPLE:
            return False
        at = place + 1 + any(type(op) is ops.Load for op in body[place + 1 : place + 2])
        fold = body[at] if at < len(body) else None
        if at in calls or type(fold) is not Add or fold.factor not in (1, -1) or fold.wide:
            return False
        operands = ops.effects(fold)[1]
        return operands.count(load.target) == 1 and fold.target not in operands and load.target not in live[at]

    def _statement(self, op: Op, declared: Declared, inlined: dict[str, str]) -> Iterator[str]:
        c_type = "uint64_t " if getattr(op, "wide", False) else _WORD
        match op:
            case ops.LoadMultiple():
                yield from self._load_multiple(op, declared)
            case ops.Point() if op.step:
                self._ring_cursors.append(op)
            case ops.Point():
                yield self._point(op, declared)
            case ops.RangeCheck():
                yield self._assign(op.target, self._noted(op), _WORD, declared)
            case ops.Refuse():
                found = [self.check.found(bits, pair=bool(is_pair)) for is_pair, bits in enumerate(op[:2]) if bits]
                found += [self.check.found_in_lanes(op.vectors, self._lane)] if op.vectors else []
                yield f"if ({'(' + ' | '.join(found) + ')' if found[1:] else found[0]} != 0u) {{"
                yield from (f"    return {self.use.prefix.upper()}_BAD_SAMPLE;", "}")
            case ops.Fetch():
                if op.target not in declared:
                    cast = f"({c_type.strip()})" * (self._origin != "levels")
                    c_type = "const " * (op.target not in self._rewritten) + c_type
                    yield self._assign(op.target, Text(f"{cast}{self._origin}->{op.field}"), c_type, declared)
            case ops.Store():
                value = inlined.pop(op.source.name, "") or self._c.read(op.source, op.type.bits == 64).operand
                yield f"{op.into or self._into}->{op.field} = {f'({op.type.c_name})' * op.type.signed}{value};"
            case ops.Limit():
                if not self._ring_cursors:
                    self._cursor_to_end = op.cursor
                    yield self._assign(
                        ops.END, Text(f"&{op.cursor}[{op.distance}]"), declared[op.cursor], declared
                    )
            case ops.Aside():
                yield f"{self._into} = {self.use('parked_in_r12')}({self._into});"
            case ops.Note():
                yield from comment(op.text).split("\n")
            case ops.Set(ops.FARTHEST):
                zeros = Text(f"vdupq_n_u{self._lane.bits}(0u)")
                yield self._assign(op.target, zeros, f"u{vector_type(self._lane)} ", declared)
            case _:
                assert isinstance(op, ops.Load | ops.Computation)
                yield from moved(op.cursor, op.offset) if type(op) is ops.Load and op.lanes else ()
                c_type = f"{vector_type(self._lane)} " if op.target in self._vectors else c_type
                text = self._value(op, inlined)
                yield f"{text};" if self._c.adds_in_place(op) else self._assign(op.target, text, c_type, declared)

    @property
    def _lane(self) -> IntType:
        return lane_of(self._program.lanes)

    def _noted(self, op: ops.RangeCheck) -> Text:
        if op.source in self._vectors:
            helper = self.check.farthest(self._lane, lane_bias(self.check.signal, self._lane))
            return call_of(helper, op.target, op.source)
        bits = self.check.bits(op.source, pair=op.pair)
        if self.isa is Isa.BASELINE:
            return call_of(self.use("or_low"), op.target, bits)
        return self._c.barrier(binary(Text(op.target), "|", Text(bits)), False)

    def _assign(self, name: str, value: Text, c_type: str, declared: Declared) -> str:
        if name in declared:
            return f"{name} {value.operator}= {value.right};" if value.left == name else f"{name} = {value};"
        declared[name] = c_type
        if name in self._homes:
            self.use("add_high")
            return f'{self.use.prefix.upper()}_SUM_IN("{self._homes[name]}", {name}) = {value};'
        return f"{c_type}{name} = {value};"

    def _value(self, op: ops.Load | ops.Computation, inlined: dict[str, str], element: str = "") -> Text:
        is_vector = not self._vectors.isdisjoint((op.target, *ops.effects(op)[1]))
        op = ops.renamed(op, lambda name: inlined.pop(name, name))
        if is_vector and isinstance(op, ops.Load | ops.PackedAdd | ops.Dual):
            return Text(vector_value(op, self._lane, lane_bias(self.check.signal, self._lane), self.use))
        if not isinstance(op, ops.Load):
            return self._c.value(op)
        if op.form is Loaded.LITERAL:
            value = pair_of(op.offset, self.use) if op.is_pair else constant(op.offset, False)
            return call_of(self.use("input_barrier"), value)
        element = element or f"{op.cursor}[{op.offset}]"
        if op.form is Loaded.PAIR:
            helper = "load_aligned_pair" if self.isa is Isa.BASELINE else "load_pair"
        elif (
            self.isa
            and (self._program.table_type if op.form is Loaded.WEIGHT else self.check.signal.c_type) in _WORDS
        ):
            helper = "load_word"
        else:
            return Text(f"(uint32_t){element}")
        return call_of(self.use(helper), f"&{element}")

    def _named(self, thing: Step | LoadMultipleCode, stem: str) -> str:
        """The second helper of one stem has a 2 after it."""
        if thing not in self._names:
            taken = set(self._names.values())
            self._names[thing] = next(name for name in _candidates(stem, self.check.suffix) if name not in taken)
        return self._names[thing]

    def _step_call(self, call: StepCall, inlined: dict[str, str]) -> str:
        step = call.step
        is_new = step not in self._names
        weighs = any(type(op) is ops.Dual or (type(op) is Add and op.factor not in (1, -1)) for op in step.ops)
        nouns = (noun for noun in ("pair", "sample") if any(name.startswith(noun) for name in step.inputs))
        noun = next(nouns, "parts")
        name = self._named(step, f"{'weigh' if weighs else 'add'}_{noun}{'s' * (f'{noun}1' in step.inputs)}")

        def lines() -> list[str]:
            pointed = ops.renamed(step.ops, lambda each: f"*{each}" if each in step.changed else each)
            declared = {f"*{each}": _WORD for each in step.changed}
            return [line for op in pointed for line in self._statement(op, declared, {})]

        parameters = [f"uint32_t *{each}" for each in step.changed] + [f"uint32_t {each}" for each in step.inputs]
        helper = self.use(name, "step", parameters=parameters, lines=lines) if is_new else self.use(name)
        arguments = [f"&{each}" for each in call.changed] + [inlined.pop(each, each) for each in call.inputs]
        return f"{helper}({', '.join(arguments)});"

    def _point(self, op: ops.Point, declared: Declared) -> str:
        table_type = self._program.table_type if op.array == ops.TABLE else None
        c_type = f"const {table_type.c_name if table_type else f'{self.use.prefix}_sample_t'} *"
        array = self._table if table_type else "samples"
        value = f"&{array}[{op.position}]" if op.position else array
        if op.array == ops.RING:
            value = seek(op, self._stride, self.use)
        elif op.cursor == ops.WORDS:
            value = "&samples[((uintptr_t)samples >> 1) & 1u]"
        elif table_type and self.isa and not self._vectors:
            value = f"({c_type}){self.use('pointer_barrier')}({value})"
        return self._assign(op.cursor, Text(value), c_type, declared)

    def _load_multiple(self, op: ops.LoadMultiple, declared: Declared) -> Iterator[str]:
        code, names = load_multiple_code(op)
        stem = f"{'add' if op.adds else 'load'}_{code.words}_word{'s' * (code.words > 1)}"
        helper = self.use(self._named(code, stem), "load_multiple", code=code)
        if new := [name for name in names if name not in declared]:
            declared |= dict.fromkeys(new, _WORD)
            yield f"uint32_t {', '.join(new)};"
        arguments = ["&" * each.is_written + name for name, each in zip(names, code.parameters, strict=True)]
        yield f"{op.cursor} = ({declared[op.cursor].strip()}){helper}({', '.join([op.cursor, *arguments])});"

    def _loop(self, loop: ops.Loop, declared: Declared, after: frozenset[str]) -> Iterator[str]:
        points, self._ring_cursors = self._ring_cursors, []
        inside = declared | {point.cursor: f"const {self.use.prefix}_sample_t *" for point in points}

        def printed(each: ops.Loop) -> list[str]:
            return list(self._block(each.body, dict(inside), live_in_loop(each, after)))

        if points:
            lines = ring_loop(loop, points, printed, self._stride, self.use)
            is_alone = sum(type(op) is ops.Loop for op in self._program.ops) == 1
            yield from lines if is_alone else ("{", *indented(lines), "}")
            return
        body = printed(loop)
        for cursor, step in loop.steps:
            is_hidden = step < 0 and self.isa and not self._vectors  # or GCC derives it from the forward cursor
            body += [f"{cursor} = {self.use('stepped')}({cursor}, {step});"] if is_hidden else moved(cursor, step)
        if self._cursor_to_end:
            yield from ("do {", *indented(body), f"}} while ({self._cursor_to_end} != {ops.END});")
        elif self.isa:
            rounds = self._c.barrier(Text(f"{loop.times}u"), False) if self._vectors else Text(f"{loop.times}u")
            yield self._assign("rounds_left", rounds, _WORD, declared)
            yield from ("do {", *indented([*body, "rounds_left--;"]), "} while (rounds_left != 0u);")
        else:
            yield from (f"for (uint_fast16_t i = 0u; i < {loop.times}u; i++) {{", *indented(body), "}")


def _candidates(stem: str, suffix: str) -> Iterator[str]:
    yield f"{stem}{suffix}"
    yield from (f"{stem}{number}{suffix}" for number in count(2))
