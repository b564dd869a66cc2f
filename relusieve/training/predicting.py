"""Many separate predictions, grouped by shape into as few evaluations as they allow."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relusieve.training import arrays, threads
from relusieve.training.arrays import Floats
from relusieve.training.batching import shared_fields
from relusieve.training.devices import choose_device
from relusieve.training.job import evaluated_by, evaluation_job
from relusieve.training.networks import Networks
from relusieve.training.samples import Samples

_CELLS_AT_ONCE = 2**23  # of the inputs that an evaluation must copy


class Prediction(NamedTuple):
    """Asks for `networks.predict(x[rows])`, or for their gradient there.

    On a training sample, x is the very array of the `Request`.
    """

    networks: Networks
    x: NDArray[Any]  # (n, d); or (R, n, d) without rows, and then no other prediction joins
    rows: NDArray[np.intp] | None = None
    gradient: bool = False

    @property
    def n_rows(self) -> int:
        return int(self.x.shape[-2] if self.rows is None else len(self.rows))


def predict_together(
    predictions: Sequence[Prediction],
    device: str,
    n_jobs: int | None,
    samples: Samples | None = None,
) -> list[Floats]:
    """What each would give alone, bit for bit. Inputs that are among `samples` are not copied."""
    chosen, samples = choose_device(device, n_jobs), samples or Samples()
    results: dict[int, Floats] = {}
    for indices in _groups(predictions, samples):
        group = [predictions[index] for index in indices]
        sieve, is_kept = group[0].networks.sieve, samples.find(group[0].x) is not None
        reads = _in_place(group, samples) if is_kept else _copied(group)
        reads["parameters"] = np.concatenate([each.networks.parameters for each in group])
        job = evaluation_job(sieve, reads, group[0].gradient)
        chosen.run(
            [replace(job, kept=samples.kept) if is_kept else job], threads.check_interruption
        )
        values, start = evaluated_by(job, sieve), 0
        for index, each in zip(indices, group, strict=True):
            stop = start + len(each.networks)
            results[index] = values[start:stop, : each.n_rows]
            start = stop
    return [results[index] for index in range(len(predictions))]


def _groups(predictions: Sequence[Prediction], samples: Samples) -> Iterator[list[int]]:
    sieves = {id(each.networks.sieve): each.networks.sieve for each in predictions}
    shapes = {key: shared_fields(sieve, "bound") for key, sieve in sieves.items()}
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, each in enumerate(predictions):
        place = samples.find(each.x)
        source = (place and id(place.block), each.rows is None, each.x.ndim == 3 and index + 1)
        # Results are padded to the longest, which so at most doubles them.
        size = (each.x.shape[-1], each.n_rows.bit_length())
        groups[shapes[id(each.networks.sieve)], source, size, each.gradient].append(index)
    for indices in groups.values():
        first = predictions[indices[0]]
        copied = 1 if samples.find(first.x) else first.n_rows * first.x.shape[-1]
        for start, stop in threads.spans(len(indices), _CELLS_AT_ONCE // max(copied, 1)):
            yield indices[start:stop]


def _in_place(group: list[Prediction], samples: Samples) -> dict[str, NDArray[Any]]:
    places = [place for each in group if (place := samples.find(each.x))]
    reads = _spans(group, [place.origin for place in places]) | {"x": places[0].block}
    if group[0].x.ndim == 3:
        reads["origin"] += reads["count"] * np.arange(len(reads["count"]), dtype=np.int32)
    if group[0].rows is not None:
        rows = np.zeros((len(group), reads["count"].max()), np.int32)
        for padded, each in zip(rows, group, strict=True):
            padded[: each.n_rows] = each.rows
        reads["rows"] = rows.repeat([len(each.networks) for each in group], axis=0)
    return reads


def _copied(group: list[Prediction]) -> dict[str, NDArray[Any]]:
    """Their inputs end to end, each once."""
    if group[0].x.ndim == 3:
        return {"x": arrays.inputs(group[0].x, arrays.Census())}
    parts, origins, total = [], {}, 0
    for each in group:
        if (id(each.x), id(each.rows)) not in origins:
            parts.append(each.x if each.rows is None else each.x[each.rows])
            origins[id(each.x), id(each.rows)] = total
            total += each.n_rows
    x = arrays.inputs(parts[0] if len(parts) == 1 else np.concatenate(parts), arrays.Census())
    return _spans(group, [origins[id(each.x), id(each.rows)] for each in group]) | {"x": x}


def _spans(group: list[Prediction], origins: list[int]) -> dict[str, NDArray[Any]]:
    """Each network's first row and its number of rows."""
    networks = [len(each.networks) for each in group]
    counts = [each.n_rows for each in group]
    return {
        "origin": np.array(origins, np.int32).repeat(networks),
        "count": np.array(counts, np.int32).repeat(networks),
    }
