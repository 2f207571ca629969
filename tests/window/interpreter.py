"""Runs a program's operations in Python, which is quick enough to try every schedule on many windows."""

from mcufit.exact.types import INT16, INT32
from mcufit.ir import ops


def sums_of(program, samples):
    """What it stores. A read outside the samples or the table fails, as does a variable that changes its width."""
    words, widths, cursors, stored = {}, {}, {}, {}

    def write(name, value, wide=False):
        assert widths.setdefault(name, wide) == wide, name
        words[name] = value % (1 << (64 if wide else 32))

    def read(operand):
        if isinstance(operand, int):
            return operand
        assert widths[operand.name] == operand.wide, operand
        size = 64 if operand.wide else 32
        bits = operand.width or size - operand.shift
        value = (words[operand.name] >> operand.shift) % (1 << bits)
        return value - (value >> bits - 1 << bits) * operand.signed

    def lanes(name):
        return INT16.wrap(words[name]), INT16.wrap(words[name] >> 16)

    def load(op):
        array, position = cursors[op.cursor]
        assert position + op.offset >= 0
        value = array[position + op.offset]
        return value % 65536 + (array[position + op.offset + 1] << 16) if op.form is ops.Loaded.PAIR else value

    def run(op):
        match op:
            case ops.Point():
                cursors[op.cursor] = [samples if op.array == ops.SAMPLES else program.table, op.position]
            case ops.Load():
                write(op.target, load(op))
            case ops.Set():
                write(op.target, op.value, op.wide)
            case ops.Add():
                factor = INT32.wrap(words[op.factor]) if isinstance(op.factor, str) else op.factor
                write(op.target, read(op.base) + (-factor if op.subtract else factor) * read(op.source), op.wide)
            case ops.Triple():
                write(op.target, words[op.base] + words[op.spent] + words[op.factor] * words[op.other])
            case ops.PackedAdd(subtract=False):
                low, high = map(sum, zip(lanes(op.left), lanes(op.right), strict=True))
                write(op.target, low % 65536 + (high << 16))
            case ops.Dual(wide=False, exchanged=False, difference=False):
                products = (a * b for a, b in zip(lanes(op.pair), lanes(op.weights), strict=True))
                write(op.target, sum(products, words[op.base] if op.base else 0))
            case ops.Store():
                stored[op.field] = op.type.wrap(read(op.source))
            case ops.Loop():
                outer = set(words)
                for _ in range(op.times):
                    for inner in op.body:
                        run(inner)
                    for cursor, step in op.steps:
                        cursors[cursor][1] += step
                        assert cursors[cursor][1] <= len(cursors[cursor][0])
                    for name in set(words) - outer:  # as in C
                        del words[name]
            case _:
                raise NotImplementedError(op)

    for op in program.ops:
        run(op)
    return stored
