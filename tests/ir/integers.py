"""Runs operations on exact integers in Python's own, and holds each value to its interval and its storage."""

import operator
from math import isqrt, prod

from mcufit.exact import curves, logarithm
from mcufit.exact.types import INT32, INT64
from mcufit.ir.integers import ROUTINES, Assign, Choose, Constant, Divide, If, Remark, Return, RoutineCall
from mcufit.ir.ops import Note
from mcufit.kernel import Status
from mcufit.oracle.online.cholesky import high_words

RELATIONS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}
MEANINGS = {
    "angle": lambda x, y, least: INT32.high if max(abs(x), abs(y)) < least else curves.angle(x, y),
    "coarse_product": lambda value, factor, bits: INT64.wrap((value * factor) >> bits),
    "coarse_square": lambda value, bits: INT64.wrap(value**2 >> (2 * bits)),
    "fine_square": lambda value: (value >> 32) ** 2 + (((value >> 32) * (value % 2**32 // 2)) >> 30),
    "add_high_product": lambda total, a, b: total + ((a * b - INT32.wrap(a) * INT32.wrap(b)) >> 64),
    "not_negative": lambda value: max(value, 0),
    "add_whole_product": lambda total, factor, x: INT32.wrap(total + factor * x),
    "add_product32": lambda total, factor, x, shift: INT32.wrap(total + ((factor * x) >> shift)),
    "add_long_product": lambda total, factor, x, shift: INT32.wrap(total + ((factor * x) >> shift)),
    "add_product64": lambda total, factor, x, shift: INT64.wrap(total + ((factor * x) >> shift)),
    "add_short_product": lambda total, factor, x, lift: INT32.wrap(total + (((factor * x) >> 16) << lift)),
    "two_short_steps": lambda total, x, first, first_lift, second, second_lift: INT32.wrap(
        second + ((INT32.wrap(first + ((total * x >> 16) << first_lift)) * x >> 16) << second_lift)
    ),
    "long_root": lambda high, low: isqrt(high * 2**62 + low),
    "spare_bits": lambda value: 63 - value.bit_length(),
    "minus_log": logarithm.minus_log,
    "shift_up": operator.lshift,
    "shift_down": operator.rshift,
    "quick_root": curves.quick_root,
    "square_root": isqrt,
    "fraction64": curves.fraction,
    "exact_fraction": curves.exact_fraction,
}


def held(value, number):
    assert value.span[0] <= number <= value.span[1], f"{value} is {number}, outside its interval"
    assert value.type.holds(number, number), f"{value} is {number}, which its storage cannot hold"
    return number


def read(value, memory):
    if isinstance(value, Constant):
        return value.span[0]
    if isinstance(value, RoutineCall):
        arguments = [read(each, memory) for each in value.arguments]
        assert all(kind.holds(each, each) for each, kind in zip(arguments, ROUTINES[value.name][1:], strict=True))
        return held(value, MEANINGS[value.name](*arguments))
    return held(value, memory[value.owner + value.name])


def total(products, memory):
    return sum((-1) ** negative * prod(read(each, memory) for each in factors) for negative, factors in products)


def run(ops, memory):
    """What the operations return, or None at their end. `memory` has each value under its name in C."""
    for op in ops:
        match op:
            case Assign(target, products, shift, _, wraps, is_rough):
                number = total(products, memory) >> shift
                if is_rough:
                    number = high_words(*(read(each, memory) for each in products[0].factors), target.words)
                memory[target.owner + target.name] = held(target, target.type.wrap(number) if wraps else number)
            case Divide(target, products, divisor, failure):
                above, below = total(products, memory), read(divisor, memory)
                assert below > 0
                if abs(above) // below > target.type.high:
                    return failure
                memory[target.name] = held(target, abs(above) // below * (-1 if above < 0 else 1))
            case If(tests, body, otherwise, needs_all):
                found = [
                    getattr(operator, RELATIONS[how])(read(a, memory), read(b, memory)) for a, how, b in tests
                ]
                if (outcome := run(body if (all if needs_all else any)(found) else otherwise, memory)) is not None:
                    return outcome
            case Choose():
                run([op.as_branches()], memory)
            case Return(Status() as status):
                return status
            case Return(value, c_type):
                number = read(value, memory)
                assert c_type.holds(number, number)
                return number
            case _:
                assert isinstance(op, Note | Remark)
    return None
