"""The emulated cores, on assembly whose cost can be counted by hand."""

import struct
from functools import cache

import pytest

from mcufit.errors import McufitError
from mcufit.sim import machine as unicorn_machine
from mcufit.sim.executable import Invocation, SimulationError, Slot
from mcufit.sim.simulator import simulate_c
from mcufit.toolchain.marshal import Buffer
from tests.support import tool

M0PLUS, M3, M4, M55 = "cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55"
WORDS = Buffer(struct.pack("<8I", *range(8)))


@cache
def assembled(body, core):
    tool("arm-none-eabi-gcc")
    if core == M55:
        tool("qemu-system-arm")
    source = f'__attribute__((naked)) void f(void) {{ __asm__(".syntax unified; {body}"); }}'
    return simulate_c({"f.c": source}, ["f"], core, "gcc")[1]


def call(body, core, *arguments):
    (outcome,) = assembled(body, core).run([Invocation("f", arguments)])
    return outcome


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("bx lr", (2, 3, 3)),
        ("ldr r1, [r0]; ldrh r2, [r0]; ldrb r3, [r0]; bx lr", (8, 7, 7)),
        ("ldr r1, [r0]; muls r1, r1; ldr r2, [r0]; bx lr", (7, 8, 8)),
        ("push {r4, r5, lr}; ldm r0!, {r4, r5}; pop {r4, r5, pc}", (12, 13, 13)),
        ("sub sp, #8; str r0, [sp]; add sp, #8; bx lr", (6, 6, 6)),
        ("movs r1, #10; 1: subs r1, #1; bne 1b; bx lr", (32, 42, 42)),
        ("push {lr}; bl 1f; pop {pc}; 1: bx lr", (10, 12, 12)),
        ("b 1f; 1: bx lr", (4, 6, 6)),
        ("ldrd r2, r3, [r0]; ldr r1, [r0]; bx lr", (None, 8, 8)),
        ("mla r1, r1, r1, r1; smull r2, r3, r1, r1; umlal r2, r3, r1, r1; udiv r1, r0, r0; bx lr", (None, 21, 13)),
        ("smlad r1, r1, r1, r1; smlald r2, r3, r1, r1; bx lr", (None, None, 5)),
        ("vpush {d8}; vfma.f32 s0, s1, s2; vdiv.f32 s0, s1, s2; vpop {d8}; bx lr", (None, None, 26)),
    ],
)
def test_cycles_follow_the_timing_table(body, cycles):
    for core, expected in zip((M0PLUS, M3, M4), cycles, strict=True):
        if expected is not None:
            cost = call(body, core, WORDS).cost
            assert cost.cycles == expected == sum(line.cycles for line in cost.profile()), core


def test_loads_stay_paired_across_the_emulators_blocks():
    assert call(".rept 1500; ldr r1, [r0]; .endr; bx lr", M4, WORDS).cost.cycles == 1501 + 3


@pytest.mark.parametrize("core", [M3, "cortex-m7", "cortex-m33", M55])
def test_both_emulators_count_instructions_and_stack_alike(core):
    body = (
        "push {r4, lr}; sub sp, #400; movs r1, #0; movs r4, #100;"
        "1: cmp r4, #50; ite gt; ldrgt r2, [r0, #4]; movle r2, #2; b 2f; 2: add r1, r2; subs r4, #1; bne 1b;"
        "mov r0, r1; add sp, #400; pop {r4, pc}"
    )
    value, _, cost = call(body, core, WORDS)
    assert (value, cost.instructions, cost.stack) == (150, 4 + 8 * 100 + 3, 408)
    assert (cost.cycles is None) == (core != M3)
    assert sum(line.executions for line in cost.profile()) == cost.instructions


def test_helium_runs_and_a_predicated_tail_stays_inside_its_buffer():
    body = "push {lr}; movs r2, #0; dlstp.32 lr, r1; 1: vldrw.u32 q0, [r0], #16; vaddva.u32 r2, q0; letp lr, 1b;"
    value, _, cost = call(body + "mov r0, r2; pop {pc}", M55, Buffer(WORDS.data[:28], 4), 7)
    assert (value, cost.instructions) == (21, 3 + 2 * 3 + 2)
    assert "vaddva.u32" in [line.instruction.mnemonic for line in cost.profile()]


@pytest.mark.parametrize("core", [M0PLUS, "cortex-m0", "cortex-m23"])
def test_baseline_cores_refuse_any_unaligned_access(core):
    with pytest.raises(SimulationError, match=r"unaligned access, at f\+0x0 \(ldr"):
        call("ldr r0, [r0]; bx lr", core, Buffer(bytes(8), 2))


@pytest.mark.parametrize("core", [M0PLUS, "cortex-m0", "cortex-m23", M4])
def test_the_stack_is_watched_too(core):
    with pytest.raises(SimulationError, match=r"outside the .* of the stack"):
        call("ldr r0, [sp, #64]; bx lr", core)
    accesses = ["ldm r0!, {r1, r2}", "stm r0!, {r1, r2}", *["ldr r1, [r0]", "strh r1, [r0]"] * (core != M4)]
    for access in accesses:
        with pytest.raises(SimulationError, match="unaligned"):
            call(f"mov r0, sp; subs r0, #15; {access}; bx lr", core)


def test_a_call_that_was_not_measured_or_that_failed_does_not_spoil_the_next():
    machine = assembled("push {r4, lr}; sub sp, #16; movs r4, #0; ldr r0, [r0]; add sp, #16; pop {r4, pc}", M3)
    list(machine.run([Invocation("f", [WORDS])], measure=False))
    with pytest.raises(SimulationError, match="outside"):
        list(machine.run([Invocation("f", [Buffer(bytes(2))])], measure=False))
    assert next(machine.run([Invocation("f", [WORDS])])).cost.stack == 24


@pytest.mark.parametrize("core", [M3, M4, M55])
def test_other_cores_refuse_only_unaligned_pairs_and_multiples(core):
    skewed = Buffer(WORDS.data, 2, is_output=True)
    assert call("ldr r0, [r0, #4]; bx lr", core, skewed).value == 1
    for access in ("ldrd r2, r3, [r0]", "strd r2, r3, [r0]", "ldm r0, {r2, r3}"):
        with pytest.raises(SimulationError, match="unaligned"):
            call(f"{access}; bx lr", core, skewed)


@pytest.mark.parametrize("core", [M0PLUS, M4, M55])
@pytest.mark.parametrize("access", ["subs r0, #1; ldrb r1, [r0]", "ldrb r1, [r0, #24]", "strb r1, [r0, #24]"])
def test_one_byte_past_either_end_is_caught(core, access):
    with pytest.raises(SimulationError, match="outside"):
        call(f"{access}; bx lr", core, Buffer(bytes(24), is_output=True))


@pytest.mark.parametrize("core", [M4, M55])
@pytest.mark.parametrize("argument", [WORDS, Slot(bytearray(8), writable=False)])
def test_a_write_to_a_constant_argument_is_caught(core, argument):
    with pytest.raises(SimulationError):
        call("str r1, [r0]; bx lr", core, argument)


def test_a_clobbered_register_and_a_hang_are_caught(monkeypatch):
    with pytest.raises(SimulationError, match="did not restore"):
        call("movs r4, #0; bx lr", M4)
    monkeypatch.setattr(unicorn_machine, "MAX_BLOCKS", 1000)
    with pytest.raises(SimulationError, match="does not return"):
        call("1: b 1b", M4)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("core", [M0PLUS, M55])
def test_c_gets_stacked_arguments_and_keeps_its_slot(core, compiler):
    source = (
        "int f(long long *s, int a, int b, int c, int d, int *out) { *s += (long long)a * d; *out = b; return c; }"
    )
    machine = simulate_c({"f.c": source}, ["f"], core, compiler)[1]
    slot = Slot(bytearray(8))
    request = Invocation("f", [slot, -(2**30), 7, 9, 2**20, Buffer(bytes(4), is_output=True)])
    outcomes = [*machine.run([request, request]), *machine.run([request], measure=False)]
    assert [outcome[:2] for outcome in outcomes] == [(9, (struct.pack("<i", 7),))] * 3
    assert struct.unpack("<q", slot.data) == (-3 * 2**50,)


def test_flash_counts_tables_and_helpers_but_nothing_unused():
    source = """
        static const char table[1000] = {1, 2};
        int look_up(int i) { return table[i]; }
        long long multiply(long long a, long long b) { return a * b; }
    """
    tool("arm-none-eabi-gcc")
    assert 1000 < simulate_c({"f.c": source}, ["look_up"], M0PLUS, "gcc")[0].flash <= 1016
    program = simulate_c({"f.c": source}, ["multiply"], M0PLUS, "gcc")[0]
    assert program.image.symbols["__aeabi_lmul"].size < program.flash < 200
    with pytest.raises(McufitError):
        simulate_c({"f.c": source}, ["absent"], M0PLUS, "gcc")


def test_clang_is_given_the_level_that_was_asked_for():
    source = "int f(const int *a, int n) { int s = 0; while (n--) { s += *a * *a; a++; } return s; }"
    sizes = [simulate_c({"f.c": source}, ["f"], M4, "clang", [level])[0].flash for level in ("-O1", "-O2")]
    assert sizes[0] < sizes[1]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_zeroed_statics_lie_in_ram_when_there_are_no_others(compiler):
    source = "static int calls; int f(void) { return ++calls; }"
    _, machine = simulate_c({"f.c": source}, ["f"], M4, compiler, ["-O2"])
    assert [outcome.value for outcome in machine.run([Invocation("f")] * 3)] == [1, 2, 3]
