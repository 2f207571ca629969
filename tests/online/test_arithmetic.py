"""The C helpers against Python's integers, on the words that carry, borrow and mislead an estimate."""

from math import isqrt
from random import Random

import pytest
from cffi import FFI

from mcufit.cgen.helpers import Helpers
from mcufit.kernel import Options
from mcufit.oracle.online.cholesky import high_words
from mcufit.toolchain.compilers import host_compiler

ARRAY = "uint32_t *{0}, size_t {0}_n"
SUM = f"{ARRAY.format('s')}, uint32_t sign"
HIGH_WORDS = {f"high_words{n}{signed}": (n, signed) for n in (3, 5) for signed in (True, False)}
SIGNATURES = {
    "divide": ("uint32_t", "uint64_t a, uint32_t b, uint64_t c"),
    "square_root": ("uint32_t", "uint64_t a"),
    "multiply_s32": ("int64_t", "int32_t a, int32_t b"),
    "quotient": ("int", "int32_t *q, int64_t a, uint32_t shift, int64_t b"),
    "long_quotient": ("int", "int64_t *q, uint64_t low, uint64_t high, int64_t b"),
    "wide_divide": ("int", ", ".join(map(ARRAY.format, "qab"))),
    **dict.fromkeys(HIGH_WORDS, ("void", "uint32_t *s, uint32_t *a, uint32_t *b")),
    "short_add_word": ("void", f"{SUM}, int64_t a, int32_t b"),
    "add_high_product": ("int64_t", "int64_t total, int64_t a, int64_t b"),
    "reciprocal_root": ("int32_t", "uint32_t x"),
    "short_add_shifted": ("void", f"{SUM}, int64_t a, uint32_t bits"),
}
for family in ("wide", "short"):
    SIGNATURES |= {
        f"{family}_add_product": ("void", f"{SUM}, {ARRAY.format('a')}, {ARRAY.format('b')}"),
        f"{family}_add_scaled": ("void", f"{SUM}, {ARRAY.format('a')}, int64_t b"),
        f"{family}_add_pair": ("void", f"{SUM}, int64_t a, int64_t b"),
        f"{family}_shift": ("void", f"{ARRAY.format('s')}, {ARRAY.format('a')}, uint32_t bits"),
    }
EDGES = [
    0,
    0,
    1,
    0xFFFF,
    0x10000,
    0x7FFFFFFF,
    0x80000000,
    0x80000001,
    0x8000FFFF,
    0xFFFF0000,
    2**32 - 2,
    2**32 - 1,
]
TRIALS = 4000
ffi = FFI()
ffi.cdef("".join(f"{result} {name}({parameters});" for name, (result, parameters) in SIGNATURES.items()))


@pytest.fixture(scope="module", params=[[], ["-D__ARM_ARCH_ISA_THUMB=1"]], ids=["mainline", "baseline"])
def c(request, tmp_path_factory):
    wrappers, use = "", Helpers("k", Options())
    for name, (length, is_signed) in HIGH_WORDS.items():
        use(name, "high_words", length=length, is_signed=is_signed)
    for name, (result, parameters) in SIGNATURES.items():
        names = ", ".join(each.split()[-1].lstrip("*") for each in parameters.split(","))
        wrappers += f"{result} {name}({parameters}) {{ {'return' * (result != 'void')} {use(name)}({names}); }}\n"
    helpers = use.text() + "\n"
    files = {"k.c": f"#include <stddef.h>\n#include <stdint.h>\n{helpers}{wrappers}"}
    flags = ["-O1", "-shared", "-fPIC", *request.param]
    return ffi.dlopen(str(host_compiler().build(files, flags, tmp_path_factory.mktemp("helpers") / "k.so")))


def signed(value, words):
    return (value + (1 << 32 * words - 1)) % (1 << 32 * words) - (1 << 32 * words - 1)


def number(random, words):
    parts = [random.choice(EDGES) if random.random() < 0.7 else random.getrandbits(32) for _ in range(words)]
    value = signed(sum(part << 32 * i for i, part in enumerate(parts)), words)
    return value >> random.choice([0, 0, random.randrange(32 * words)])


def array(value, words):
    return ffi.new("uint32_t[]", [value >> 32 * i & 0xFFFFFFFF for i in range(words)]), words


def read(pair):
    return int.from_bytes(ffi.buffer(pair[0]), "little", signed=True)


def division(random, quotient_words, divisor_words):
    """A dividend just beside a multiple of the divisor, the divisor, and their quotient towards zero."""
    divisor = abs(number(random, divisor_words)) % (1 << 32 * divisor_words - 1) or 1
    size = abs(number(random, quotient_words)) * random.choice([1, 1, 1, 2, 5])
    dividend = size * divisor + random.choice([0, divisor - 1, random.randrange(divisor)])
    sign = random.choice([1, -1])
    return sign * dividend, divisor, sign * size if size < 1 << 32 * quotient_words - 1 else None


def test_words(c):
    random = Random(0)
    for _ in range(TRIALS):
        a, b, divisor = number(random, 1), number(random, 1), number(random, 2) % 2**64 or 1
        high = random.choice([divisor - 1, number(random, 2) % divisor])
        assert c.multiply_s32(a, b) == a * b
        assert c.divide(high, a % 2**32, divisor) == (high << 32 | a % 2**32) // divisor
        assert c.square_root(divisor) == isqrt(divisor)


def test_quotients(c):
    random, small, large = Random(1), ffi.new("int32_t *"), ffi.new("int64_t *")
    for _ in range(TRIALS):
        a, shift, b = number(random, 2), random.randrange(32), abs(number(random, 2)) % 2**63 or 1
        size = (abs(a) << shift) // b
        wanted = None if size >= 2**31 else -size if a < 0 else size
        assert (small[0] if c.quotient(small, a, shift, b) else None) == wanted
        a, b, wanted = division(random, 2, 2)
        if a == signed(a, 4):
            assert (large[0] if c.long_quotient(large, a % 2**64, a % 2**128 >> 64, b) else None) == wanted


def test_long_division(c):
    random = Random(2)
    for _ in range(TRIALS):
        words, divisor_words = random.randint(1, 3), random.randint(1, 5)
        a, b, wanted = division(random, words, divisor_words)
        quotient, rest = array(0, words), array(a, a.bit_length() // 32 + 1)
        assert (read(quotient) if c.wide_divide(*quotient, *rest, *array(b, divisor_words)) else None) == wanted


@pytest.mark.parametrize(("family", "most"), [("wide", 8), ("short", 4)])
def test_products_and_shifts(c, family, most):
    random = Random(3)
    for _ in range(TRIALS):
        words, a_words, b_words = random.randint(1, most), random.randint(1, 5), random.randint(1, 5)
        start, a, b, x, y = (number(random, each) for each in (words, a_words, b_words, 2, 2))
        sign, bits = random.choice([1, -1]), random.randrange(128)
        cases = {
            "add_product": (a * b, *array(a, a_words), *array(b, b_words)),
            "add_scaled": (a * x, *array(a, a_words), x),
            "add_pair": (x * y, x, y),
        }
        if family == "short":
            cases |= {"add_shifted": (x << bits, x, bits), "add_word": (x * signed(y, 1), x, signed(y, 1))}
        for name, (product, *arguments) in cases.items():
            total = array(start, words)
            getattr(c, f"{family}_{name}")(*total, 0 if sign > 0 else 2**32 - 1, *arguments)
            assert read(total) == signed(start + sign * product, words), name
        getattr(c, f"{family}_shift")(*total, *array(a, a_words), bits)
        assert read(total) == signed(a >> bits, words)


def test_high_products(c):
    random = Random(4)
    for _ in range(TRIALS):
        words, is_signed = HIGH_WORDS[name := random.choice(list(HIGH_WORDS))]
        start, other = number(random, words), number(random, words)
        other = other if is_signed else other % (1 << 32 * words)
        value = array(start, words)
        getattr(c, name)(value[0], value[0], array(other, words)[0])
        assert read(value) == high_words(start, other, words)
        assert 0 <= start * other - (read(value) << 32 * words) < 101 * 2 ** (32 * words) // 100
        a, b = number(random, 2) >> 1, min(number(random, 2), 2**62)
        assert abs((c.add_high_product(7, a, b) - 7) * 2**64 - a * b) <= 5 * 2**62


def test_the_reciprocal_root_is_as_near_as_the_certificate_assumes(c):
    """Its error follows the first guess's, which is worst at an end of each of these steps."""
    for top in range(1 << 14, 1 << 16):
        for x in (top << 16, top << 16 | 0xFFFF):
            exact = isqrt(2**126 // x)
            assert abs((c.reciprocal_root(x) + 2**32 << 16) - exact) < 3.5 * exact / 2**32
