"""Runs every operation on words in Python, which is quick enough to try each schedule on many windows."""

from mcufit.exact.types import INT16, INT32, IntType
from mcufit.ir import ops
from mcufit.schedule.reader import lane_bias


class BadSampleError(Exception):
    pass


def run(program, signal, samples=(), *, stride=1, given=None):
    """What it stores. `samples` are the window's, and `given` has the fields and arguments that it reads."""
    return Interpreter(program, signal, samples, stride, given or {}).run()


class Interpreter:
    """It fails on a read outside the samples, a ring's run or the table, and if a variable's width changes."""

    def __init__(self, program, signal, samples, stride, given):
        self.program, self.signal, self.stride, self.given = program, signal, stride, given
        self.samples = dict(zip(range(0, len(samples) * stride, stride), samples, strict=True))
        self.words, self.widths, self.cursors, self.stored, self.runs = {}, {}, {}, {}, {}
        self.is_valid = all(map(signal.accepts, samples))
        for name in given.keys() & {"sample", "leaving"}:
            self.write(name, given[name])

    def run(self):
        for op in self.program.ops:
            self.step(op)
        return self.stored

    def write(self, name, value, wide=False):
        assert self.widths.setdefault(name, wide) == wide, name
        self.words[name] = value if isinstance(value, list) else value % (1 << (64 if wide else 32))

    def read(self, operand):
        if isinstance(operand, int):
            return operand
        assert self.widths[operand.name] == operand.wide, operand
        bits = operand.width or (64 if operand.wide else 32) - operand.shift
        return IntType(bits, operand.signed).wrap(self.words[operand.name] >> operand.shift)

    def lanes(self, name):
        word = self.words[name]
        return word if isinstance(word, list) else [INT16.wrap(word), INT16.wrap(word >> 16)]

    def element(self, cursor, offset):
        array, position = self.cursors[cursor]
        if cursor in self.runs:
            first, length, _ = self.runs[cursor]
            assert first * self.stride <= position + offset < (first + length) * self.stride
        return array[position + offset]

    def load(self, cursor, offset, form):
        low = self.element(cursor, offset)
        return low % 65536 + (self.element(cursor, offset + 1) << 16) if form is ops.Loaded.PAIR else low

    def vector(self, op):
        lane = IntType(128 // abs(op.lanes), True)
        offsets = (
            range(op.offset, op.offset + op.lanes)
            if op.lanes > 0
            else range(op.offset - 1, op.offset + op.lanes - 1, -1)
        )
        bias = lane_bias(self.signal, lane) * (op.form is ops.Loaded.SAMPLE)
        values = [lane.wrap(self.element(op.cursor, offset) - bias) for offset in offsets]
        self.cursors[op.cursor][1] += op.offset + op.lanes
        return values

    def is_bad(self, op):
        word, c_type = self.words[op.source], self.signal.c_type
        if isinstance(word, list):
            counts = [value + lane_bias(self.signal, IntType(128 // len(word), True)) for value in word]
        else:
            counts = self.lanes(op.source) if op.pair else [word]
        return not all(self.signal.accepts(c_type.wrap(count)) for count in counts)

    def loop(self, loop):
        if loop.rest:  # as a ring whose first piece is the whole window
            rounds = loop.samples_a_round
            self.runs = {
                name: (first, rounds * step, rounds * step) for name, (first, _, step) in self.runs.items()
            }
            self.rounds(loop, loop.times)
            self.runs = {name: (first, 1, 1) for name, (first, _, _) in self.runs.items()}
            self.rounds(loop.rest, loop.rest.times % rounds)
        else:
            self.rounds(loop, loop.times)
        self.runs = {name: each for name, each in self.runs.items() if not each[2]}

    def rounds(self, loop, times):
        outer = set(self.words)
        for _ in range(times):
            for inner in loop.body:
                self.step(inner)
            for cursor, step in loop.steps:
                array, position = self.cursors[cursor]
                self.cursors[cursor][1] += step
                assert cursor in self.runs or -1 <= position + step <= max(array) + 1
            self.runs = {name: (first + step, length, step) for name, (first, length, step) in self.runs.items()}
            self.words = {name: self.words[name] for name in outer}  # as in C

    def step(self, op):
        words, write = self.words, self.write
        match op:
            case ops.Point(cursor, ops.TABLE, position):
                self.cursors[cursor] = [dict(enumerate(self.program.table)), position]
            case ops.Point(cursor, ops.RING, position, length, step):
                self.cursors[cursor], self.runs[cursor] = (
                    [self.samples, position * self.stride],
                    (position, length, step),
                )
            case ops.Point(cursor, _, position):
                self.cursors[cursor] = [self.samples, position]
            case ops.Load(form=ops.Loaded.LITERAL):
                write(op.target, op.offset)
            case ops.Load():
                write(op.target, self.vector(op) if op.lanes else self.load(op.cursor, op.offset, op.form))
            case ops.LoadMultiple():
                for target in op.targets:
                    write(target, self.load(op.cursor, 0, op.form))
                    self.cursors[op.cursor][1] += 1 + (op.form is ops.Loaded.PAIR)
                for add in op.adds:
                    self.step(add)
            case ops.Set():
                write(op.target, op.value, op.wide)
            case ops.Add():
                factor = INT32.wrap(words[op.factor]) if isinstance(op.factor, str) else op.factor
                source = self.read(op.source)
                if op.span and op.source.signed and not op.source.wide and self.is_valid:
                    assert op.span[0] <= source <= op.span[1]
                write(op.target, self.read(op.base) + (-factor if op.subtract else factor) * source, op.wide)
            case ops.Square():
                write(op.target, IntType(32, op.span[0] < 0).wrap(words[op.source]) ** 2, True)
            case ops.Triple():
                write(op.target, words[op.base] + words[op.spent] + words[op.factor] * words[op.other])
            case ops.PackedAdd():
                lanes = [a - b if op.subtract else a + b for a, b in zip(*map(self.lanes, op[1:3]), strict=True)]
                is_vector = isinstance(words[op.left], list)
                write(
                    op.target,
                    list(map(IntType(128 // len(lanes), True).wrap, lanes))
                    if is_vector
                    else lanes[0] % 65536 + (lanes[1] << 16),
                )
            case ops.Flip():
                write(op.target, words[op.source] ^ 0x80008000)
            case ops.Swap():
                write(op.target, words[op.source] >> 16 | words[op.source] << 16)
            case ops.Dual():
                lanes = self.lanes(op.pair)
                weights = self.lanes(op.weights)[:: -1 if op.exchanged else 1] if op.weights else [1] * len(lanes)
                products = [a * b for a, b in zip(lanes, weights, strict=True)]
                total = products[0] - products[1] if op.difference else sum(products)
                write(op.target, total + (words[op.base] if op.base else 0), op.wide)
            case ops.Upper():
                product = INT32.wrap(words[op.factor]) * INT32.wrap(words[op.source]) + (op.rounding << 31)
                write(op.target, (product >> 32) + (words[op.base] if op.base else 0))
            case ops.Rounded():
                write(
                    op.target, words[op.base] + (self.read(op.source._replace(shift=op.source.shift - 1)) + 1 >> 1)
                )
            case ops.RangeCheck():
                write(op.target, words[op.target] | self.is_bad(op))
            case ops.Refuse():
                if any(words[name] for name in op if name):
                    raise BadSampleError
            case ops.Fetch():
                write(op.target, self.given[op.field], op.wide)
            case ops.Store():
                self.stored[op.field] = op.type.wrap(self.read(op.source))
            case ops.Loop():
                self.loop(op)
            case ops.Limit() | ops.Aside() | ops.Note():
                pass
            case _:
                raise NotImplementedError(op)
