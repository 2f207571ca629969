"""A small hand-made kernel with every kind of argument, whose C a test can change."""

from dataclasses import replace
from random import Random

from mcufit.exact.types import INT16, INT32, INT64, UINT32
from mcufit.kernel import Call, Expectation, Function, Kernel, Parameter, Record, Reply, Role, Scenario, Status

HEADER = """#include <stdint.h>
typedef struct { int64_t total; } tally_state_t;
typedef struct { int32_t pushes; int64_t total; } tally_result_t;
void tally_init(tally_state_t *state);
int tally_push(tally_state_t *state, int32_t sample, tally_result_t *result);
int tally_mix(const int16_t *a, const int32_t *b, uint32_t count, int32_t *out);
"""
SOURCE = """#include "tally.h"
void tally_init(tally_state_t *state) { state->total = 0; }
int tally_push(tally_state_t *state, int32_t sample, tally_result_t *result)
{
    if (sample == -999) { return 2; }
    /* SABOTAGE */
    state->total += (int64_t)sample * 1000003;
    result->pushes = 1;
    result->total = state->total;
    return 0;
}
int tally_mix(const int16_t *a, const int32_t *b, uint32_t count, int32_t *out)
{
    for (uint32_t i = 0; i < count; i++) { out[i] = 3 * a[i] + b[i] + (int32_t)((uintptr_t)a % 8u); }
    return 0;
}
"""
STATE = Parameter("state", Role.WRITES_SLOT, "tally_state_t")
RESULT = Parameter("result", Role.OUT, "tally_result_t", Record("result", (("pushes", INT32), ("total", INT64))))
FUNCTIONS = (
    Function("init", (STATE,), "", returns_status=False),
    Function("push", (STATE, Parameter("sample", Role.VALUE, "int32_t", INT32), RESULT), ""),
    Function(
        "mix",
        (
            Parameter("a", Role.IN, "int16_t", INT16),
            Parameter("b", Role.IN, "int32_t", INT32),
            Parameter("count", Role.VALUE, "uint32_t", UINT32),
            Parameter("out", Role.OUT, "int32_t", INT32),
        ),
        "",
    ),
)


def pushes(*samples):
    return [Call("init"), *(Call("push", (sample,)) for sample in samples)]


def mix(count, skew=0, seed=0):
    random = Random(seed)
    a, b = ([random.choice((0, random.randint(-top, top))) for _ in range(count)] for top in (32767, 1 << 30))
    return Call("mix", (a, b, count), results=count, skew=skew)


class Tally:
    def __init__(self, longest):
        self.longest = longest

    def run(self, calls):
        total = 0
        for call in calls:
            if call.function == "mix":
                a, b, _ = call.arguments
                yield Reply(0, tuple(3 * x + y + 2 * call.skew % 8 for x, y in zip(a, b, strict=True)))
            elif call.function == "init":
                total = 0
                yield Reply(0)
            elif call.arguments == (-999,):
                yield Reply(2)
            else:
                total += call.arguments[0] * 1000003
                yield Reply(0, (1, total))

    def expect(self, calls):
        return (Expectation(frozenset({Status.OK, Status.BAD_SAMPLE})) for _ in calls)

    def scenarios(self, seed):
        yield Scenario("pushes", pushes(5, -999, -(1 << 31), 7, 0, (1 << 31) - 1))
        yield Scenario("mixes", [mix(1), mix(13, 1), mix(13, 1, seed=1), mix(self.longest, 3)])


def tally(sabotage="", longest=40):
    """`sabotage` is C that runs in `push` when the sample is 7."""
    source = SOURCE.replace("/* SABOTAGE */", f"if (sample == 7) {{ {sabotage} }}" if sabotage else "")
    return Kernel("tally", (), {}, (), FUNCTIONS, {"tally.h": HEADER, "tally.c": source}, lambda: Tally(longest))


def on_arm(sabotage):
    """A kernel that is right on the host, and goes wrong on the board."""
    kernel = tally(sabotage)
    source = kernel.files["tally.c"].replace("if (sample == 7)", "if (sizeof(void *) == 4 && sample == 7)")
    return replace(kernel, files={**kernel.files, "tally.c": source})


def all_calls(kernel):
    return [call for scenario in kernel.oracle.scenarios(0) for call in scenario.calls]


def agrees(kernel, runner, calls=None):
    calls = calls or all_calls(kernel)
    return list(runner.run(calls)) == list(kernel.oracle.run(calls))
