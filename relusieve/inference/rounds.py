"""A bound on the memory that one round of training takes."""

from collections import defaultdict
from typing import Any

from relusieve.fitting import Fitting, Result
from relusieve.training import Request

_CELLS_AT_ONCE = 100_000_000


def in_small_rounds(fit: Fitting[Result]) -> Fitting[Result]:
    """The same fit. Each fold learns its own residuals, and a kernel call copies x beside each of
    those, so on a large sample only a few folds train at once."""
    replies: Any = None
    while True:
        try:
            asked = fit.send(replies)
        except StopIteration as stop:
            result: Result = stop.value
            return result
        replies = [None] * len(asked)
        for places in _rounds(asked):
            answers = yield [asked[place] for place in places]
            for place, answer in zip(places, answers, strict=True):
                replies[place] = answer
        del asked


def _rounds(asked: Any) -> list[list[int]]:
    """Their places. Requests that share a y stay together."""
    by_target = defaultdict(list)
    for place, each in enumerate(asked):
        by_target[(id(each.y), each.x.size) if isinstance(each, Request) else (0, 0)].append(place)
    rounds: list[list[int]] = [[]]
    cells = 0
    for (_, size), places in by_target.items():
        if cells and cells + size > _CELLS_AT_ONCE:
            rounds.append([])
            cells = 0
        rounds[-1] += places
        cells += size
    return [sorted(places) for places in rounds]
