"""Random procedures, printed and compiled, against the interpreter."""

from dataclasses import replace
from random import Random

import pytest
from cffi import FFI

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.integers import Unrolled, body, declaration
from mcufit.exact.types import INT_TYPES
from mcufit.ir.integers import ROUTINES, Integer, call, stored
from mcufit.ir.procedure import Procedure
from mcufit.kernel import Options, Status
from mcufit.toolchain.compilers import host_compiler
from tests.ir.integers import MEANINGS, RELATIONS, run

PROCEDURES, TRIALS = 150, 30
BITS = [1, 7, 15, 16, 20, 31, 32, 40, 62, 63, 64, 90, 127, 128, 150]
TYPES = list(INT_TYPES.values())


def number(random):
    bits = random.choice(BITS[: random.choice([4, 8, 15])])
    return random.choice([1, 2**bits, 2**bits - 1, random.getrandbits(bits) + 1])


def given(random, name):
    if random.random() < 0.3:
        c_type = random.choice(TYPES[:-1])
        return Integer(name, c_type.span, c_type, "io->")
    return stored(name, (random.choice([0, -number(random)]), number(random)), "io->")


def random_procedure(random):
    """Its operations, and the members of the struct that they read and write."""
    inputs, outputs, code = [given(random, f"in{k}") for k in range(4)], [], Procedure()

    def terms(most=3):
        def factors():
            return tuple(random.choices(inputs, k=random.choice([0, 1, 1, 2, 2, 3][: 2 * most])))

        signs = random.choices([1, 1, -1], k=random.randint(1, most))
        return [(sign * random.choice([1, number(random)]), factors()) for sign in signs]

    def keep(value):
        outputs.append(replace(value, name=f"out{len(outputs)}", owner="io->"))
        code.assign(outputs[-1], value)

    def step(name):
        choice, shift = random.randrange(7), random.choice([0, 0, 1, 17, 32, 45, 64, 128])
        if choice == 0:
            divisor = [(number(random), (random.choice(inputs),) * 2)] * random.randint(0, 1) + [
                (number(random), ())
            ]
            divisor = [(1, (code.define(f"{name}_below", divisor),))]
            keep(code.divide(name, terms(random.choice([1, 2])), divisor, random.randint(1, 3), Status.SINGULAR))
        elif choice == 1:
            keep(
                code.define(
                    name,
                    terms(),
                    shift=shift,
                    c_type=(c_type := random.choice(TYPES)),
                    span=c_type.span,
                    wraps=True,
                )
            )
        elif choice == 2:
            code.define(name, terms(2))
            keep(code.confine(name, (-number(random), number(random)), Status.OVERFLOW))
        elif choice == 3:
            start, more = code.define(f"{name}_start", terms(1)), code.define(f"{name}_more", terms(2))
            size = start.size + more.size
            total = code.declare(stored(name, (-size, size)), start)
            code.add(total, [(random.choice([1, -1]), (more,))])
            code.assign(total, [(random.getrandbits(shift) or 1, (total,))], shift=shift)
            code.shrink(total, (99 << total.type.bits) // 100)
            keep(total)
        elif choice == 4:
            sides = [code.define(f"{name}_side{k}", terms(2)) for k in range(2)]
            with code.when(code.test(sides[0], random.choice(list(RELATIONS)), random.choice([0, sides[1]]))):
                step(f"{name}_then")
            with code.otherwise():
                step(f"{name}_else")
        else:
            keep(code.define(name, terms(random.randint(1, 3)), shift=shift))

    for k in range(3):
        step(f"v{k}")
    return code.ops, inputs, outputs


def routine_procedure(name, *spans):
    types, code = ROUTINES[name], Procedure()
    inputs = [Integer(f"in{k}", span, types[k + 1], "io->") for k, span in enumerate(spans)]
    code.assign(output := Integer("out", types[0].span, types[0], "io->"), call(name, *inputs))
    return code.ops, inputs, [output]


def test_every_routine_has_a_meaning():
    assert MEANINGS.keys() == ROUTINES.keys()


@pytest.mark.parametrize(
    ("unroll", "flags"),
    [
        (Unrolled.NONE, []),
        (Unrolled.ALL, ["-D__ARM_ARCH_ISA_THUMB=1"]),
        (Unrolled.ALL_BUT_PRODUCTS, []),
        (Unrolled.LONG_TOO, []),
    ],
)
def test_the_c_gives_the_interpreters_bits(unroll, flags, tmp_path):
    random, use, ffi = Random(unroll.value), Helpers("k", Options(portable=True)), FFI()
    procedures = [random_procedure(random) for _ in range(PROCEDURES)]
    procedures.append(routine_procedure("coarse_square", (-(2**61), 2**61 - 1), (1, 30)))
    procedures.append(routine_procedure("coarse_product", (0, 2**64 - 1), (1, 2**15), (1, 48)))
    procedures.append(routine_procedure("fine_square", (-(2**63), 2**63 - 1)))
    header, functions = "", ""
    for k, (ops, inputs, outputs) in enumerate(procedures):
        members = " ".join(f"{declaration(value)};" for value in inputs + outputs)
        header += f"typedef struct {{ {members} }} io{k}_t;\nint f{k}(io{k}_t *io);\n"
        functions += f"int f{k}(io{k}_t *io)\n{{\n{body(ops, use=use, unroll=unroll)}\n    return K_OK;\n}}\n"
    statuses = "".join(f"#define K_{status.name} {status.value}\n" for status in Status)
    source = f"#include <stddef.h>\n#include <stdint.h>\n{statuses}{header}{use.text()}\n{functions}"
    ffi.cdef(header)
    library = ffi.dlopen(
        str(host_compiler().build({"k.c": source}, ["-shared", "-fPIC", "-ftrapv", *flags], tmp_path / "k.so"))
    )

    finished = 0
    for k, (ops, inputs, outputs) in enumerate(procedures):
        for _ in range(TRIALS):
            io, memory = ffi.new(f"io{k}_t *"), {f"io->{value.name}": 0 for value in outputs}
            for value in inputs:
                inside = max(value.span[0], random.randint(*value.span) >> random.choice([0, 0, 20, 60, 200]))
                memory[f"io->{value.name}"] = chosen = random.choice([*value.span, inside, inside])
                words = [(chosen >> (32 * i)) % 2**32 for i in range(value.words)]
                setattr(io, value.name, words if value.is_array else chosen)
            status = run(ops, memory) or Status.OK
            assert getattr(library, f"f{k}")(io) == status, k
            finished += status == Status.OK
            for value in outputs:
                found = getattr(io, value.name)
                found = int.from_bytes(ffi.buffer(found), "little", signed=True) if value.is_array else found
                assert found == memory[f"io->{value.name}"], (k, value.name)
    assert finished > PROCEDURES * TRIALS // 3
