"""Where `int` has 16 bits, the C gives the model's bits: an ATmega1284P under simavr."""

import re
import subprocess
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import pytest

from mcufit.exact.types import IntType
from mcufit.kernel import FILL, Call, Role, Status
from mcufit.toolchain.marshal import harness_files
from tests.strict.kernels import SPECS, kernel
from tests.support import tool

SCRIPT_BYTES = 56_000  # within the flash that a 16-bit pointer reaches
MOST_CALLS = 120  # of one scenario
VALUE, INPUT, OUTPUT, END = b"\0", b"\1", b"\2", b"\xff"


def sizes(element):
    return [element.size] if isinstance(element, IntType) else [c_type.size for _, c_type in element.fields]


def packed(element, values):
    """AVR is little-endian, and pads nothing."""
    widths = sizes(element) * (len(values) // len(sizes(element)))
    return b"".join((int(v) % 256**size).to_bytes(size, "little") for v, size in zip(values, widths, strict=True))


def request(fit, call):
    function, given = fit.function(call.function), iter(call.arguments)
    script = bytes([fit.functions.index(function)])
    for parameter in function.parameters:
        if parameter.role is Role.VALUE:
            script += VALUE + (int(next(given)) % 2**32).to_bytes(4, "little")
        elif parameter.role is Role.IN:
            data = packed(parameter.element, next(given))
            script += INPUT + len(data).to_bytes(2, "little") + data
        elif parameter.role is Role.OUT:
            data = untouched(function, call)
            script += OUTPUT + len(data).to_bytes(2, "little") + data
    return script + END


def untouched(function, call):
    return FILL * call.results * sum(sum(sizes(p.element)) for p in function.parameters if p.role is Role.OUT)


def model_replies(fit, calls):
    for call, reply in zip(calls, fit.oracle.run(calls), strict=True):
        function = fit.function(call.function)
        element = next((p.element for p in function.parameters if p.role is Role.OUT), None)
        output = packed(element, reply.values) if reply.values else untouched(function, call)
        yield (bytes([reply.status]) + output).hex().upper()


def avr_replies(fit, calls, folder):
    for name, text in harness_files(fit).items():
        (folder / name).write_text(text)
    (folder / "script.bin").write_bytes(b"".join(request(fit, call) for call in calls) + END)
    sources = [Path(__file__).with_name("avr_main.c"), f"{fit.name}.c"]
    flags = ["-mmcu=atmega1284p", "-std=gnu99", "-Os", "-I.", "-Wno-int-to-pointer-cast", "-Werror"]
    subprocess.run([tool("avr-gcc"), *flags, *sources, "-o", "main.elf"], cwd=folder, check=True)
    simulate = [tool("simavr"), "--mcu", "atmega1284p", "--freq", "16000000", "main.elf"]
    printed = subprocess.run(simulate, cwd=folder, capture_output=True, text=True, check=True, timeout=120).stderr
    # simavr colours each line of the UART, breaks long ones, and shows a line's end as dots.
    return re.sub(r"\x1b\[\d+m|[.\n]", "", printed).split(";")[:-1]


def some_of_every_scenario(fit):
    scenarios = list(fit.oracle.scenarios(0))
    for scenario in scenarios:
        lengths = accumulate(len(request(fit, call)) for call in scenario.calls[:MOST_CALLS])
        count = sum(length <= SCRIPT_BYTES // len(scenarios) for length in lengths)
        step = 1 if fit.slots or not count else len(scenario.calls) // count  # a state needs its whole history
        yield from scenario.calls[::step][:count]


@pytest.mark.sweep
@pytest.mark.parametrize("name", SPECS)
def test_the_bits_are_the_models(name, tmp_path):
    fit = kernel(name)
    calls = list(some_of_every_scenario(fit))
    wanted = list(model_replies(fit, calls))
    assert avr_replies(fit, calls, tmp_path) == wanted
    succeeded = {
        call.function for call, reply in zip(calls, wanted, strict=True) if int(reply[:2], 16) == Status.OK
    }
    assert succeeded == {function.name for function in fit.functions}


def test_a_sum_in_a_plain_int_is_caught(tmp_path):
    fit, calls = kernel("mean"), [Call("fit", ([5000] * 8,))]
    wanted = list(model_replies(fit, calls))
    assert avr_replies(fit, calls, tmp_path) == wanted
    narrow = re.sub(r"\b(u?)int32_t", lambda found: "unsigned" if found[1] else "int", fit.files["mean.c"])
    assert (
        avr_replies(
            replace(
                fit,
                files={
                    **fit.files,
                    "mean.c": f'#pragma GCC diagnostic ignored "-Wshift-count-overflow"\n{narrow}',
                },
            ),
            calls,
            tmp_path,
        )
        != wanted
    )
