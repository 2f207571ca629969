"""What a batch of calls returned, as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from mcufit.batch import Batch, Flags, Integers, Statuses
from mcufit.kernel import FILL, Function, Reply
from mcufit.toolchain.marshal import decode


@dataclass(frozen=True, eq=False)
class Replies:
    """Each call's status. For each group, `outputs` has a row of result structs for each call, if it has any."""

    batch: Batch
    functions: Sequence[Function]
    statuses: Statuses
    outputs: Sequence[NDArray[Any]]

    def fields(self, group: int, places: Integers | slice = slice(None)) -> Integers:
        """For each of these calls, the fields of all its results."""
        fields = structured_to_unstructured(self.outputs[group][places], np.dtype(np.int64))
        return fields.reshape(len(fields), fields.shape[1] * fields.shape[2])

    def untouched(self, group: int, places: Integers) -> Flags:
        return np.asarray((self._bytes(group)[places] == ord(FILL)).all(axis=1))

    def at(self, indices: Integers) -> Iterator[Reply]:
        outputs = list(map(self._bytes, range(len(self.outputs))))
        for status, (group, place) in zip(self.statuses[indices], self.batch.places(indices), strict=True):
            yield decode(self.functions[group], int(status), outputs[group][place].tobytes())

    def _bytes(self, group: int) -> NDArray[np.uint8]:
        return self.outputs[group].view(np.uint8)
