"""Users' bits move only on purpose. The C and its twin both come from the plan, so `check` cannot tell."""

import json

import pytest

import mcufit
from mcufit import Call, Status
from mcufit.toolchain.host import host_runner
from tests.golden.record import HERE, NAMES, pinned, results, spec_path
from tests.support import ROOT

# As release 0.2.0 saved them. They hold people's calibrations, so nothing ever records them again.
SAVED = json.loads((HERE / "saved_models.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", NAMES)
def test_fields_and_replies_are_as_pinned(name):
    assert results(name) == pinned(name)[1]


def test_the_changelog_accounts_for_every_pinned_result():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split())
    assert {since for name in NAMES if (since := pinned(name)[0]) not in changelog} == set()
    assert sorted(path.stem for path in (HERE / "results").iterdir()) == NAMES


@pytest.mark.parametrize("name", SAVED)
def test_a_released_model_loads_and_predicts(name):
    data, predictions = bytes.fromhex(SAVED[name]["bytes"]), SAVED[name]["predictions"]
    calls = [Call("model_load", (list(data), len(data)))]
    calls += [Call("predict", tuple(each["arguments"])) for each in predictions]
    kernel = mcufit.load(spec_path(name))
    with host_runner(kernel) as host:
        loaded, *replies = host.run(calls)
    assert loaded.status == Status.OK and kernel.facts["model_bytes"] <= len(data)
    assert [(reply.status, list(reply.values)) for reply in replies] == [
        (Status.OK, each["fields"]) for each in predictions
    ]
