"""Many separate predictions, grouped by shape into as few evaluations as they allow."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relusieve.training import threads
from relusieve.training.arrays import Floats
from relusieve.training.batching import shared_fields
from relusieve.training.networks import Networks

_CELLS_AT_ONCE = 2**22  # of stacked inputs, in which every network has its own copy


class Prediction(NamedTuple):
    """Asks for `networks.predict(x[rows])`, or for their gradient there.

    On a training sample, x is the very array of the `Request`.
    """

    networks: Networks
    x: NDArray[Any]  # (n, d); or (R, n, d) without rows, and then no other prediction joins
    rows: NDArray[np.intp] | None = None
    gradient: bool = False


def predict_together(
    predictions: Sequence[Prediction], device: str, n_jobs: int | None
) -> list[Floats]:
    """What each would give alone, bit for bit."""
    results: dict[int, Floats] = {}
    for indices in _groups(predictions):
        threads.check_interruption()
        group = [predictions[index] for index in indices]
        networks, x = _stacked(group)
        evaluate = networks.gradient if group[0].gradient else networks.predict
        values = evaluate(x, device, n_jobs)
        results.update(zip(indices, values.reshape(len(group), -1, *values.shape[1:]), strict=True))
    return [results[index] for index in range(len(predictions))]


def _groups(predictions: Sequence[Prediction]) -> Iterator[list[int]]:
    sieves = {id(each.networks.sieve): each.networks.sieve for each in predictions}
    shapes = {key: shared_fields(sieve, "bound") for key, sieve in sieves.items()}
    groups: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
    for index, (networks, x, rows, gradient) in enumerate(predictions):
        if x.ndim == 3:
            yield [index]
            continue
        count, m, d = len(networks), len(x if rows is None else rows), x.shape[1]
        groups[count * m * d, (shapes[id(networks.sieve)], count, m, d, gradient)].append(index)
    for (cells, _), indices in groups.items():
        for first, last in threads.spans(len(indices), _CELLS_AT_ONCE // max(cells, 1)):
            yield indices[first:last]


def _stacked(group: list[Prediction]) -> tuple[Networks, NDArray[Any]]:
    inputs = [x if rows is None else x[rows] for _, x, rows, _ in group]
    first = group[0].networks
    if len(group) == 1:
        return first, inputs[0]
    parameters = np.concatenate([each.networks.parameters for each in group])
    return replace(first, parameters=parameters), np.array(inputs).repeat(len(first), axis=0)
