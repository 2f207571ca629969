"""Judges replies by the numpy reference, one at a time or many, and adds up what was seen."""

from collections import Counter, defaultdict
from itertools import cycle
from math import inf, isfinite, remainder, ulp

import numpy as np

from mcufit.batch import Expectations, Flags, Statuses
from mcufit.kernel import RECORDING, Call, Expectation, Kernel, Reply, Status
from mcufit.toolchain.replies import Replies
from mcufit.verify.verdict import ErrorSeen, Failure, Verdict

_STATUS_NAMES = {status.value: status.name for status in Status}


def status_name(status: int) -> str:
    return _STATUS_NAMES.get(status, f"status {status}")


def _doubt(error: ErrorSeen) -> str:
    doubt = f"numpy's own error on {error.name} may reach {error.tolerance:.2g}"
    doubt += ", so this check confirms it only to that"
    if error.tolerance == inf:
        doubt = f"numpy cannot give {error.name} for some calls, which were held against the Python model alone"
    return f"{doubt}; the proven bound does not depend on numpy"


class Tally:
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
        self._statuses[label]["FAULT" if reply.fault else status_name(reply.status)] += 1
        if reply.cycles is not None and reply.status == Status.OK:
            least, most = self._cycles.get(call.function, (reply.cycles, reply.cycles))
            self._cycles[call.function] = (min(least, reply.cycles), max(most, reply.cycles))

    def count_confirmed(self, label: str, statuses: Statuses) -> None:
        for status, count in enumerate(np.bincount(statuses).tolist()):
            if count:
                self._statuses[label][status_name(status)] += count
        self._recorded[False] += len(statuses)

    def confirm(self, replies: Replies, expected: Expectations) -> Flags:
        """Which of these calls are surely right. This is never kinder than `judge`, which has the last word."""
        group, places = expected.group, expected.places
        is_right: Flags = replies.statuses[replies.batch.members[group][places]] == expected.statuses
        failed = expected.statuses != Status.OK
        is_right[failed] &= replies.untouched(group, places[failed])
        if expected.values is None or expected.tolerances is None:
            return is_right
        fields, is_close = replies.fields(group, places), np.ones(len(places), bool)
        may_be_none, seen = np.broadcast_to(expected.may_be_none, fields.shape), []
        for k, (output, scale, bound) in enumerate(self._fields):
            columns = np.s_[:, k :: len(self._fields)]
            with np.errstate(all="ignore"):
                values, wanted = fields[columns] * scale, expected.values[columns]
                errors, tolerances = np.abs(values - wanted), expected.tolerances[columns]
                if output.modulus:
                    errors = np.abs(errors - np.rint(errors / output.modulus) * output.modulus)
                # Without the model's bits, numpy's own error must count against the reply, and not for it.
                if expected.fields is None:
                    agrees = errors + tolerances <= bound
                tolerances = tolerances + 2 * np.spacing(np.abs(values))
                if expected.fields is not None:
                    agrees = (errors <= bound + tolerances) & (fields[columns] == expected.fields[columns])
            is_none = fields[columns] == output.none if output.none is not None else np.zeros_like(agrees)
            may_lack = np.isnan(wanted) | may_be_none[columns]
            if expected.fields is not None:
                may_lack &= fields[columns] == expected.fields[columns]
            is_close &= (np.where(is_none, may_lack, agrees) & np.isfinite(tolerances)).all(axis=1)
            seen.append((output.name, errors, tolerances, is_none))
        is_right &= failed | is_close
        results = is_right & ~failed
        self._recorded[True] += int(np.count_nonzero(results))
        for name, errors, tolerances, is_none in seen:
            counted = results[:, None] & ~is_none
            self._worst[name] = float(errors.max(where=counted, initial=self._worst[name]))
            self._tolerance[name] = float(tolerances.max(where=counted, initial=self._tolerance[name]))
        return is_right

    def judge(self, reply: Reply, expectation: Expectation) -> str:
        """What is wrong with the reply, if anything."""
        if reply.status not in expectation.statuses:
            wanted = " or ".join(status.name for status in sorted(expectation.statuses))
            return f"returned {status_name(reply.status)}, not {wanted}"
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
            cure = "Check its length, its columns and their units."
            if any(label.startswith(RECORDING) and "UNCERTAIN" in each for label, each in self._statuses.items()):
                cure = "Its fits are past a limit of trust, which mcufit run names."
            notes += (f"The recording gave no result, so only its statuses were checked. {cure}",)
        statuses = {label: dict(counts) for label, counts in self._statuses.items()}
        return Verdict(self._kernel.name, seen, statuses, tuple(failures), self._cycles, notes)
