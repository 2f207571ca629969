"""What users rely on, for each spec in specs/: its fields, and the replies of its C.

To move bits on purpose, say so in the changelog, and then quote some words of that line:

    python -m tests.golden.record "words of the changelog's line" [SPEC ...]
"""

import json
import sys
from pathlib import Path

import mcufit
from mcufit.spec.document import read_spec
from mcufit.toolchain.host import host_runner
from tests.golden.calls import calls_for

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in (HERE / "specs").glob("*.toml"))


def spec_path(name):
    return HERE / "specs" / f"{name}.toml"


def shown(call, reply):
    return " ".join(map(str, (call.function, mcufit.Status(reply.status).name, *reply.values)))


def results(name):
    kernel = mcufit.load(spec_path(name))
    calls = calls_for(read_spec(spec_path(name)).spec, kernel)
    with host_runner(kernel) as host:
        replies = list(map(shown, calls, host.run(calls)))
    fields = {
        output.name: {
            "type": output.type.name,
            "scale": str(output.scale),
            "max_error": float(output.max_error),
            "range": f"{float(output.low)!r} to {float(output.high)!r}",
            "none": output.none,
        }
        for output in kernel.outputs
    }
    return {"fields": fields, "replies": replies}


def pinned(name):
    """The words of the changelog that account for the stored results, and those results."""
    stored = json.loads((HERE / "results" / f"{name}.json").read_text(encoding="utf-8"))
    return stored.pop("since"), stored


def main(since, *names):
    for name in names or NAMES:
        path, now = HERE / "results" / f"{name}.json", results(name)
        if not path.exists() or pinned(name)[1] != now:
            path.write_text(json.dumps({"since": since, **now}, indent=1) + "\n", encoding="utf-8")
            print(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
