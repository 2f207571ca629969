"""Specs and callers that the tests of streams and of non-linear outputs share."""

import re
import subprocess
from contextlib import contextmanager

import numpy as np

import mcufit
from mcufit.kernel import Call, Status
from mcufit.sim.simulator import Simulator
from mcufit.toolchain.host import host_runner
from mcufit.toolchain.marshal import harness_files
from mcufit.verify.compare import verify
from tests.support import STRICT, tool

SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def spec(samples, span, model, outputs=None, *, signal=(), parameters=None, optimize="speed", **window):
    tables = {
        "name": "k",
        "optimize": optimize,
        "window": {"samples": samples, **window} if samples else window,
        "signal": {"range": span, **dict(signal)},
        "model": model,
        "outputs": outputs or {},
    }
    return tables | ({"parameters": parameters} if parameters else {})


class Caller:
    """A kernel's C on the host. Each call gives its status, and its fields in physical units (None for NONE)."""

    def __init__(self, kernel, runner):
        self.kernel, self.runner = kernel, runner
        self.bounds = {output.name: float(output.max_error) for output in kernel.outputs}

    def reply(self, function, *arguments, results=1):
        (reply,) = self.runner.run([Call(function, arguments, results)])
        return reply

    def __call__(self, function, *arguments):
        reply = self.reply(function, *arguments)
        fields = zip(self.kernel.outputs, reply.values, strict=False)
        return Status(reply.status), {o.name: None if f == o.none else f * float(o.scale) for o, f in fields}

    def fit(self, counts, *parameters):
        status, values = self("fit", np.rint(counts).astype(np.int64), *parameters)
        assert status == Status.OK
        return values


@contextmanager
def calling(tables):
    kernel = mcufit.load(tables)
    with host_runner(kernel) as runner:
        yield Caller(kernel, runner)


def assert_passes(verdict):
    assert [(failure.scenario, failure.message) for failure in verdict.failures] == []
    assert verdict.calls


def assert_runs_on(kernel, core, labels, compiler="gcc", level="2", most=150):
    """The first calls of these scenarios, on an emulated core and with no library to call."""
    scenarios = [type(s)(s.label, s.calls[:most]) for s in kernel.oracle.scenarios(1) if s.label in labels]
    simulator = Simulator(kernel, core, compiler, level)
    assert_passes(verify(kernel, simulator, scenarios))
    assert not [name for name in simulator.program.image.symbols if re.match("mem|__aeabi", name)]


def assert_compiles_silently(kernel, folder):
    for name, text in harness_files(kernel).items():
        (folder / name).write_text(text)
    cross = [tool("arm-none-eabi-gcc"), "-mthumb", "-std=c99"]
    for command in (
        [tool("cc"), "-std=c99"],
        [tool("c++"), "-xc++", "-std=c++11"],
        [*cross, "-mcpu=cortex-m0plus"],
    ):
        subprocess.run([*command, *STRICT, "-fsyntax-only", f"{kernel.name}.c"], cwd=folder, check=True)


def run_c(tables, main, folder, flags=("-O2",)):
    """Build a caller with the generated C, run it, and return what it prints."""
    mcufit.generate(tables, folder)
    (folder / "main.c").write_text(main)
    subprocess.run([tool("cc"), "-std=c99", *flags, *folder.glob("*.c"), "-o", "main"], cwd=folder, check=True)
    return subprocess.run([folder / "main"], stdout=subprocess.PIPE, text=True, check=True, timeout=200).stdout
