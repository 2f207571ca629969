"""Failing calls, saved so that they can be made again."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from mcufit.errors import McufitError
from mcufit.files import protect_foreign, reading, write_files
from mcufit.kernel import Call, Kernel, Scenario
from mcufit.verify.verdict import Failure


def save_failures(kernel: Kernel, failures: Sequence[Failure], directory: Path) -> Path:
    """Write the calls that lead to each failure. The name has a hash in it, so no other run's file is lost."""
    entries = [
        {
            "scenario": failure.scenario,
            "message": failure.message,
            "calls": [
                call._replace(arguments=tuple(map(_plain, call.arguments)))._asdict() for call in failure.calls
            ],
        }
        for failure in failures
        if failure.calls
    ]
    seal = _seal(kernel, entries)
    path = directory / f"{kernel.name}-mismatch-{seal[:8]}.json"
    protect_foreign(path, lambda content: seal.encode() in content, "choose another folder with --save")
    write_files({path: json.dumps({"kernel": kernel.name, "seal": seal, "failures": entries}) + "\n"})
    return path


def saved_scenarios(kernel: Kernel, path: Path) -> list[Scenario]:
    """The calls in a file that `save_failures` wrote for this kernel."""
    try:
        with reading(path):
            saved = json.loads(path.read_bytes())
        # Calls for another window would make the C read past its buffers, on the host too.
        if saved["seal"] != _seal(kernel, saved["failures"]):
            cause = f"was edited, or saved for other C than this {kernel.name}"
            raise McufitError(cause, "Use the spec and options that it was saved with.", file=path)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise McufitError("is not a saved mismatch", "Name a file that mcufit hil wrote.", file=path) from None
    return [
        Scenario(
            entry["scenario"], [Call(**call | {"arguments": tuple(call["arguments"])}) for call in entry["calls"]]
        )
        for entry in saved["failures"]
    ]


def _plain(argument: Any) -> int | list[int]:
    return [int(value) for value in argument] if hasattr(argument, "__len__") else int(argument)


def _seal(kernel: Kernel, entries: object) -> str:
    return sha256(kernel.fingerprint + json.dumps(entries).encode()).hexdigest()
