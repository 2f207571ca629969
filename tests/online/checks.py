"""What `mcufit check` does on the host alone, as its emulated cores take many times as long."""

from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify


def checked_on_host(kernel, counts=None):
    """On the kernel's own scenarios, or on a recording's counts."""
    with host_runner(kernel) as runner:
        verdict = verify(kernel, runner, kernel.oracle.replay(counts) if counts else kernel.oracle.scenarios(0))
    assert verdict.passed, verdict.failures
    return verdict
