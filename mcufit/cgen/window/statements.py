"""A schedule's operations as C statements."""

from collections.abc import Iterator, Sequence
from itertools import count

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.names import local
from mcufit.cgen.ranges import BitCheck
from mcufit.cgen.text import comment
from mcufit.cgen.window.expressions import Expressions, bare, constant, is_call, pair_of
from mcufit.cgen.window.load_multiple import LoadMultipleCode, load_multiple_code
from mcufit.cgen.window.steps import Step, StepCall, with_steps
from mcufit.cores import Isa
from mcufit.exact.types import INT64
from mcufit.ir import ops
from mcufit.ir.copies import live_after, live_in_loop, without_copies
from mcufit.ir.ops import Add, Loaded, Op, Operand, Program
from mcufit.schedule.tuning.shuffles import shuffles
from mcufit.spec.channel import Channel

_INDENT = "    "
_HIGH_REGISTERS = ("r8", "r10", "r11")  # a platform may reserve r9
_WORD = "uint32_t "

Declared = dict[str, str]
"""The type of each variable so far."""


class Printer:
    """Prints the programs of one path, which share the helpers in `use`."""

    def __init__(self, isa: Isa | None, signal: Channel, use: Helpers) -> None:
        self.isa, self.use, self.check = isa, use, BitCheck(signal, use, isa)
        self._names: dict[Step | LoadMultipleCode, str] = {}

    def statements(self, program: Program, into: str, table: str = "") -> list[str]:
        """The body of a function that fills `*into`. `table` is the C name of the program's weights."""
        program = program._replace(ops=ops.renamed(program.ops, lambda name: local(name, self.use.prefix)))
        moves = shuffles(program) if self.isa is Isa.BASELINE else None
        cold = moves.cold if moves else ()
        flat = ops.flattened(program.ops)
        named_in_notes = {name for op in flat if type(op) is ops.Note for name in op.names}
        body = without_copies(program.ops, {*cold, *named_in_notes})
        in_place = {
            op._replace(base=0)
            for op in flat
            if type(op) is Add and op.base == Operand(op.target) and op.target not in cold
        }
        self._c = Expressions(self.isa, self.use, in_place, cold, crowded=bool(moves and moves.crowded))
        self._homes = dict(zip(cold, _HIGH_REGISTERS, strict=False))
        self._program, self._into, self._table, self._cursor_to_end = program, into, table, ""
        return list(self._block(body, {}, frozenset()))

    def _block(self, body: Sequence[Op], declared: Declared, at_end: frozenset[str]) -> Iterator[str]:
        live = live_after(body, at_end)
        calls = with_steps(body, live, self._c.cold) if self.isa else {}
        inlined: dict[str, str] = {}  # a value that only the next statement reads
        place = 0
        while place < len(body):
            op, call = body[place], calls.get(place)
            if self.isa in (Isa.MAINLINE, Isa.DSP) and _is_fenced(body[place - 1] if place else None, op):
                yield f"{self.use('fence')}();"
            place += len(call.step.ops) if call else 1
            if call:
                yield self._step_call(call, inlined)
            elif type(op) is ops.Loop:
                yield from self._loop(op, declared, live[place - 1])
            elif self._goes_into_next(op, body[place : place + 1], calls.get(place), live[place:]):
                assert isinstance(op, ops.Load | ops.Arithmetic)
                value = bare(self._value(op))
                inlined[op.target] = value if is_call(value) else f"({value})"
            else:
                yield from self._statement(op, declared, inlined)

    def _goes_into_next(
        self, op: Op, following: Sequence[Op], call: StepCall | None, live: Sequence[frozenset[str]]
    ) -> bool:
        """Whether it is a load that only the next step reads, or the value that the next operation stores."""
        if type(op) is ops.Load and call and self.isa is Isa.BASELINE:
            return op.target in call.inputs and op.target not in live[len(call.step.ops) - 1]
        if isinstance(op, ops.Arithmetic) and following and type(store := following[0]) is ops.Store:
            is_all = store.source.name == op.target and not (store.source.shift or store.source.width)
            is_same_width = store.source.wide == (store.type is INT64)
            return is_all and is_same_width and op.target not in live[0] and not self._c.adds_in_place(op)
        return False

    def _statement(self, op: Op, declared: Declared, inlined: dict[str, str]) -> Iterator[str]:
        c_type = "uint64_t " if getattr(op, "wide", False) else _WORD
        match op:
            case ops.LoadMultiple():
                yield from self._load_multiple(op, declared)
            case ops.Point():
                yield self._point(op, declared)
            case ops.RangeCheck():
                bits = self.check.bits(op.source, pair=op.pair)
                merged = self._c.barrier(f"{op.target} | {bits}", False)
                merged = f"{self.use('or_low')}({op.target}, {bits})" if self.isa is Isa.BASELINE else merged
                yield self._assign(op.target, merged, _WORD, declared)
            case ops.Refuse():
                found = [self.check.found(bits, pair=bool(is_pair)) for is_pair, bits in enumerate(op) if bits]
                yield f"if ({'(' + ' | '.join(found) + ')' if found[1:] else found[0]} != 0u) {{"
                yield from (f"{_INDENT}return {self.use.prefix.upper()}_BAD_SAMPLE;", "}")
            case ops.Fetch():
                if op.target not in declared:
                    yield self._assign(
                        op.target, f"({c_type.strip()})sums->{op.field}", f"const {c_type}", declared
                    )
            case ops.Store():
                value = inlined.pop(op.source.name, "") or self._c.read(op.source, op.type is INT64)
                yield f"{self._into}->{op.field} = ({op.type.c_name}){value};"
            case ops.Limit():
                self._cursor_to_end = op.cursor
                yield self._assign(ops.END, f"&{op.cursor}[{op.distance}]", declared[op.cursor], declared)
            case ops.Aside():
                yield f"{self._into} = {self.use('parked_in_r12')}({self._into});"
            case ops.Note():
                yield from comment(op.text).split("\n")
            case _:
                assert isinstance(op, ops.Load | ops.Arithmetic)
                value = self._value(op)
                yield (
                    f"{value};" if self._c.adds_in_place(op) else self._assign(op.target, value, c_type, declared)
                )

    def _assign(self, name: str, value: str, c_type: str, declared: Declared) -> str:
        if name in declared:
            for operator in "+-|":
                if value.startswith(f"{name} {operator} "):
                    return f"{name} {operator}= {bare(value[len(name) + 3 :])};"
            return f"{name} = {bare(value)};"
        declared[name] = c_type
        if name in self._homes:
            self.use("add_high")
            return f'{self.use.prefix.upper()}_SUM_IN("{self._homes[name]}", {name}) = {bare(value)};'
        return f"{c_type}{name} = {bare(value)};"

    def _value(self, op: ops.Load | ops.Arithmetic) -> str:
        if not isinstance(op, ops.Load):
            return self._c.value(op)
        if op.form is Loaded.LITERAL:
            value = pair_of(op.offset, self.use) if op.is_pair else constant(op.offset, False)
            return f"{self.use('input_barrier')}({value})"
        element = f"{op.cursor}[{op.offset}]"
        if not self.isa:
            return f"(uint32_t){element}"
        if op.form is Loaded.WEIGHT:
            assert self._program.table_type
            helper = f"load_weight{self._program.table_type.bits}"
        elif op.form is Loaded.PAIR:
            helper = "load_aligned_pair" if self.isa is Isa.BASELINE else "load_pair"
        else:
            helper = "load_sample"
        return f"{self.use(helper)}(&{element})"

    def _named(self, thing: Step | LoadMultipleCode, stem: str) -> str:
        """The second helper of one stem has a 2 after it."""
        if thing not in self._names:
            taken = set(self._names.values())
            self._names[thing] = next(name for name in _candidates(stem) if name not in taken)
        return self._names[thing]

    def _step_call(self, call: StepCall, inlined: dict[str, str]) -> str:
        step = call.step
        is_new = step not in self._names
        weighs = any(type(op) is ops.Dual or (type(op) is Add and op.factor not in (1, -1)) for op in step.ops)
        noun = "pair" if any(name.startswith("pair") for name in step.inputs) else "sample"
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
        if op.cursor == ops.WORDS:
            value = "&samples[((uintptr_t)samples >> 1) & 1u]"
        elif table_type and self.isa:
            value = f"({c_type}){self.use('pointer_barrier')}({value})"
        return self._assign(op.cursor, value, c_type, declared)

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
        inner = list(self._block(loop.body, dict(declared), live_in_loop(loop, after)))
        inner += [f"{cursor} {'+' if step > 0 else '-'}= {abs(step)};" for cursor, step in loop.steps if step]
        if self._cursor_to_end:
            head, tail = ["do {"], f"}} while ({self._cursor_to_end} != {ops.END});"
        elif self.isa:
            head, tail = (
                [self._assign("rounds", f"{loop.times}u", _WORD, declared), "do {"],
                "} while (rounds != 0u);",
            )
            inner.append("rounds--;")
        else:
            head, tail = [f"for (uint_fast16_t i = 0u; i < {loop.times}u; i++) {{"], "}"
        yield from (*head, *(_INDENT + line for line in inner), tail)


def _is_fenced(previous: Op | None, op: Op) -> bool:
    """Loads stay together. Stores stay apart, or compilers merge them into STRD, which takes longer."""
    return isinstance(op, ops.Load) != isinstance(previous, ops.Load) or isinstance(previous, ops.Store)


def _candidates(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}{number}" for number in count(2))
