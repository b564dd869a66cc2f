"""The inputs of a fit's latest training, kept so that predictions on them need no copy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from relusieve._kernels import MOST_ROWS
from relusieve.training.arrays import Floats


class Place(NamedTuple):
    """Where a sample is, among others that lie end to end."""

    block: Floats  # (1, rows, d)
    origin: int


class Samples:
    """Arrays are known by their identity, so their owner must not change them."""

    def __init__(self) -> None:
        self.kept: dict[Any, Any] = {}  # a device's own copies of the blocks
        self._places: dict[int, tuple[NDArray[Any], Place]] = {}

    def clear(self) -> None:
        self.kept.clear()
        self._places.clear()

    def record(self, samples: Sequence[NDArray[Any]], x: Floats) -> None:
        """x is a job's, and has the samples' rows in order."""
        d = x.shape[-1]
        block, origin = x.reshape(1, -1, d), 0
        # A job keeps only one copy of a sample that was broadcast to all its networks.
        if block.shape[1] > MOST_ROWS or block.size != sum(sample.size for sample in samples):
            return
        for sample in samples:
            self._places[id(sample)] = sample, Place(block, origin)
            origin += sample.size // d

    def find(self, sample: NDArray[Any]) -> Place | None:
        return self._places[id(sample)][1] if id(sample) in self._places else None
