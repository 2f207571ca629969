"""Holds a runner's replies against a bit-exact twin and against the numpy reference."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import cycle
from math import inf, isfinite, remainder, ulp

from mcufit.kernel import Call, Expectation, Kernel, Reply, Runner, Scenario, Status
from mcufit.verify.verdict import ErrorSeen, Failure, Verdict

MAX_FAILURES = 5
RECORDING = "recording"  # how the label of each replayed scenario starts
_STATUS_NAMES = {status.value: status.name for status in Status}


def verify(
    kernel: Kernel,
    runner: Runner,
    scenarios: Iterable[Scenario],
    *,
    twin: Runner | None = None,
    on_call: Callable[[], object] = lambda: None,
) -> Verdict:
    """Run the scenarios. Each reply must equal the twin's (by default the Python model's) and be in bounds."""
    tally = _Tally(kernel)
    failures: list[Failure] = []
    for scenario in scenarios:
        calls = scenario.calls
        replies = zip(
            calls,
            runner.run(calls),
            (twin or kernel.oracle).run(calls),
            kernel.oracle.expect(calls),
            strict=True,
        )
        for index, (call, reply, twin_reply, expectation) in enumerate(replies):
            on_call()
            tally.count(scenario.label, call, reply, expectation)
            problem = reply.fault or tally.judge(reply, expectation)
            if problem := problem or mismatch(reply, twin_reply, "host" if twin else "model"):
                failures.append(failure_at(kernel, scenario, index, problem))
                break
        if len(failures) == MAX_FAILURES:
            break
    return tally.verdict(failures)


def mismatch(reply: Reply, wanted: Reply, source: str) -> str:
    return "" if reply == wanted else f"gave {_shown(reply)} where the {source} gives {_shown(wanted)}"


def failure_at(kernel: Kernel, scenario: Scenario, index: int, problem: str) -> Failure:
    name = scenario.calls[index].function
    stateful = any(parameter.is_slot for parameter in kernel.function(name).parameters)
    calls = tuple(scenario.calls[0 if stateful else index : index + 1])
    return Failure(scenario.label, f"call {index + 1}, {kernel.name}_{name}: {problem}", calls)


def _status_name(status: int) -> str:
    return _STATUS_NAMES.get(status, f"status {status}")


def _shown(reply: Reply) -> str:
    return f"{_status_name(reply.status)} {list(reply.values[:16]) or ''}".strip()


def _doubt(error: ErrorSeen) -> str:
    doubt = f"numpy's own error on {error.name} may reach {error.tolerance:.2g}"
    doubt += ", so this check confirms it only to that"
    if error.tolerance == inf:
        doubt = f"numpy cannot give {error.name} for some calls, which were held against the Python model alone"
    return f"{doubt}; the proven bound does not depend on numpy"


class _Tally:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._fields = [(output, float(output.scale), float(output.max_error)) for output in kernel.outputs]
        self._worst: dict[str, float] = defaultdict(float)
        self._tolerance: dict[str, float] = defaultdict(float)
        self._statuses: dict[str, Counter[str]] = defaultdict(Counter)
        self._cycles: dict[str, tuple[int, int]] = {}
        self._recorded: Counter[bool] = Counter()  # a recording's calls, by whether they gave a result

    def count(self, label: str, call: Call, reply: Reply, expectation: Expectation) -> None:
        if label.startswith(RECORDING):
            self._recorded[reply.status == Status.OK and bool(expectation.values)] += 1
        self._statuses[label]["FAULT" if reply.fault else _status_name(reply.status)] += 1
        if reply.cycles is not None and reply.status == Status.OK:
            least, most = self._cycles.get(call.function, (reply.cycles, reply.cycles))
            self._cycles[call.function] = (min(least, reply.cycles), max(most, reply.cycles))

    def judge(self, reply: Reply, expectation: Expectation) -> str:
        """What is wrong with the reply, if anything."""
        if reply.status not in expectation.statuses:
            wanted = " or ".join(status.name for status in sorted(expectation.statuses))
            return f"returned {_status_name(reply.status)}, not {wanted}"
        if reply.status != Status.OK or not expectation.values:
            return ""
        problem = ""
        pairs = zip(reply.values, expectation.values, strict=True)
        for (output, scale, bound), (field, expected) in zip(cycle(self._fields), pairs):
            if field == output.none:
                if expected.value is not None and not expected.may_be_none:
                    problem = f"{output.name} is NONE where numpy gives {expected.value:.9g}"
                continue
            value = field * scale
            if not isfinite(expected.tolerance):
                self._tolerance[output.name] = inf
                continue
            if expected.value is None:
                problem = f"{output.name} is {value:.9g} where it should be NONE"
                continue
            difference = value - expected.value
            error = abs(remainder(difference, output.modulus) if output.modulus else difference)
            tolerance = expected.tolerance + 2 * ulp(value)
            self._worst[output.name] = max(self._worst[output.name], error)
            self._tolerance[output.name] = max(self._tolerance[output.name], tolerance)
            if not error <= bound + tolerance:
                problem = (
                    f"{output.name} is {value:.9g} where numpy gives {expected.value:.9g}: "
                    f"{error:.3g} out, past the bound of {bound:.3g}"
                )
        return problem

    def verdict(self, failures: list[Failure]) -> Verdict:
        seen = tuple(
            ErrorSeen(output.name, output.unit, self._worst[output.name], bound, self._tolerance[output.name])
            for output, _, bound in self._fields
        )
        notes = tuple(
            _doubt(error)
            for error in seen
            if error.bound < error.tolerance and (error.bound or error.tolerance == inf)
        )
        if self._recorded and not self._recorded[True] and not failures:
            notes += (
                "The recording gave no result, so only its statuses were checked. "
                "Check its length, its columns and their units.",
            )
        statuses = {label: dict(counts) for label, counts in self._statuses.items()}
        return Verdict(self._kernel.name, seen, statuses, tuple(failures), self._cycles, notes)
