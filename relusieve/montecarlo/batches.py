"""Which replications to hand out next. Results do not depend on it, so it may watch the clock."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from relusieve.montecarlo.experiment import Key

_SECONDS = 0.5  # a batch's work: all that a crash can lose from one worker
_MOST_ROWS = 2**18  # in a batch's samples, unless its device needs more to be full
# A core trains so many small networks side by side. To fill it, a batch may pass both limits by
# this factor.
_SIDE_BY_SIDE, _STRETCH = 16, 8


@dataclass(frozen=True)
class Unfinished:
    """The replications below `stop` that are not among the sorted `finished`, without a list."""

    stop: int
    finished: NDArray[np.int64]

    def __len__(self) -> int:
        return self.stop - len(self.finished)

    def __iter__(self) -> Iterator[int]:
        edges = np.concatenate([[-1], self.finished, [self.stop]])
        gaps = np.flatnonzero(np.diff(edges) > 1)
        return chain.from_iterable(map(range, edges[gaps] + 1, edges[gaps + 1]))


@dataclass(eq=False)
class Cell:
    """One method in one design at one size."""

    key: Key
    n: int
    replications: Unfinished
    min_batch_size: int
    is_batched: bool = False  # whether its replications share kernel calls

    def __post_init__(self) -> None:
        self.total = self.waiting = len(self.replications)
        self.done, self.seconds = 0, 0.0
        self._queue = iter(self.replications)

    def take(self, workers: int) -> list[int]:
        """At first few, to learn what they cost; and at the end few, so that none waits long."""
        by_time = _SECONDS * self.done / self.seconds if self.done else 0
        most = min(by_time, _MOST_ROWS / self.n)
        size = int(min(most, 16 * self.done, math.ceil(self.waiting / workers)))
        if self.is_batched and _STRETCH * most >= _SIDE_BY_SIDE:
            fewest = min(_SIDE_BY_SIDE, self.total // (2 * workers))  # so that all have work
            size = size - size % _SIDE_BY_SIDE if size > _SIDE_BY_SIDE else max(size, fewest)
        batch = list(islice(self._queue, max(size, self.min_batch_size)))
        self.waiting -= len(batch)
        return batch


def in_turn(cells: list[Cell]) -> Iterator[Cell]:
    """Each time the one that is furthest behind, so that a stopped study has some of everything."""
    queue = [(-1.0, place) for place in range(len(cells))]
    while queue:
        _, place = heapq.heappop(queue)
        yield (cell := cells[place])
        if cell.waiting:
            heapq.heappush(queue, (-cell.waiting / cell.total, place))


class Forecast:
    """The work that is done and the work that is left, in seconds of one worker.

    `running` has, for each batch under way, its cell, its size and its seconds so far.
    """

    def __init__(self, cells: list[Cell], running: list[tuple[Cell, int, float]]) -> None:
        every = {cell.n: cell for cell in cells if cell.done}
        measured: dict[str, dict[int, Cell]] = defaultdict(dict)  # by method and n
        for cell in cells:
            if cell.done:
                measured[cell.key.method][cell.n] = cell
        at_least = {cell: seconds / size for cell, size, seconds in reversed(running)}

        def seconds_each(cell: Cell) -> float:
            if cell.done:
                return cell.seconds / cell.done
            likes = measured.get(cell.key.method, every)
            return max(_by_analogy(cell, likes), at_least.get(cell, 0))

        self.seconds_left: dict[Key, float] = defaultdict(float)
        for cell in cells:
            self.seconds_left[cell.key] += seconds_each(cell) * (cell.total - cell.done)
        finished = sum(cell.seconds for cell in cells)
        # A batch under way never counts as whole, so the share is 1 only at the end.
        begun = sum(
            min(seconds, 0.9 * size * seconds_each(cell)) for cell, size, seconds in running
        )
        whole = finished + sum(self.seconds_left.values())
        self.share_done = (finished + begun) / whole if whole else 0.0


def _by_analogy(cell: Cell, measured: dict[int, Cell]) -> float:
    """A replication's seconds, at the cost per row of the nearest size."""
    if not measured:
        return 0.0
    nearest = measured[min(measured, key=lambda n: abs(math.log(n / cell.n)))]
    return nearest.seconds / nearest.done * cell.n / nearest.n
