"""Which replications to hand out next. Results do not depend on it, so it may watch the clock."""

from collections import deque
from dataclasses import dataclass

_SECONDS = 0.5  # a batch's work: all that a crash can lose from one worker
_MOST_ROWS = 2**19  # in a batch's samples, unless its device needs more to be full


@dataclass
class Cell:
    """One method at one size."""

    method: str
    n: int
    waiting: deque[int]
    least: int  # replications in a batch

    def __post_init__(self) -> None:
        self.total, self.done, self.seconds = len(self.waiting), 0, 0.0

    def take(self, workers: int) -> list[int]:
        """At first few, to learn what they cost; and at the end few, so that none waits long."""
        by_time = int(_SECONDS * self.done / self.seconds) if self.done else 0
        size = min(by_time, 16 * self.done, _MOST_ROWS // self.n, -(-len(self.waiting) // workers))
        return [
            self.waiting.popleft() for _ in range(min(max(size, self.least), len(self.waiting)))
        ]


def next_cell(cells: list[Cell]) -> Cell | None:
    """The one that is furthest behind, so that a stopped study has some of everything."""
    return max(
        (c for c in cells if c.waiting), key=lambda c: len(c.waiting) / c.total, default=None
    )


def share_done(cells: list[Cell]) -> float:
    """By time. A cell that has not yet reported is taken to cost the same per row as the others."""
    rows = sum(cell.done * cell.n for cell in cells)
    if not rows:
        return 0.0
    spent = sum(cell.seconds for cell in cells)
    return spent / sum(
        c.total * (c.seconds / c.done if c.done else c.n * spent / rows) for c in cells
    )
