"""What `check`, `bench` and `hil` need of an `[online]` kernel."""

from collections.abc import Iterator, Sequence

import numpy as np

from mcufit.fits.online.plan import OnlinePlan
from mcufit.kernel import Call, Counts, Expectation, Reply, Scenario, Status
from mcufit.oracle.online.reference import OnlineReference
from mcufit.oracle.online.replay import OnlineReplay
from mcufit.oracle.online.scenarios import Scenarios
from mcufit.oracle.online.twin import Twin


class OnlineOracle:
    def __init__(self, plan: OnlinePlan) -> None:
        self._plan = plan

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        return Twin(self._plan).run(calls)

    def expect(self, calls: Sequence[Call]) -> Iterator[Expectation]:
        # The twin says only whether a borderline solve took, and which bytes stand for a saved model.
        twin, reference = Twin(self._plan), OnlineReference(self._plan)
        for call in calls:
            reply = Reply(Status.OK) if call.function in ("predict", "read") else twin.call(call)
            with np.errstate(all="ignore"):  # an overflow shows in the tolerance
                expectation = reference.expect(call, Status(reply.status), reply.values)
            yield expectation

    def scenarios(self, seed: int) -> Iterator[Scenario]:
        return Scenarios(self._plan, seed).all()

    def replay(self, counts: Counts, *, for_results: bool = False) -> Iterator[Scenario]:
        batch = OnlineReplay(self._plan, counts, for_results=for_results)
        return iter([Scenario(batch.label, batch)])

    def timing_scenarios(self, seed: int) -> Iterator[Scenario]:
        return iter(())

    def typical(self, seed: int) -> Scenario:
        return Scenarios(self._plan, seed).typical()
