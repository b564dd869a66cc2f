"""Many separate requests for networks, grouped by shape into as few kernel calls as they allow."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relusieve.losses import LossLike
from relusieve.sieve import OutputLp, Sieve
from relusieve.training import threads
from relusieve.training.devices import choose_device
from relusieve.training.initialisers import Init
from relusieve.training.job import Job
from relusieve.training.nadam import Nadam
from relusieve.training.networks import Networks, copy_of, trained_by
from relusieve.training.request import training_job
from relusieve.training.samples import Samples


@dataclass(frozen=True)
class Request:
    """A network for each seed, on one sample. Rates and radii are single values.

    With x of (R, n, d) and y of (R, n), each seed has its own sample, and no other request joins.
    A loss that has `data` or `coefficients` is a `TracedLoss`, which knows their shapes.
    """

    sieve: Sieve
    optimizer: Nadam
    loss: LossLike
    init: Init
    x: NDArray[Any]
    y: NDArray[Any]
    sample_weight: NDArray[Any] | None
    seeds: Sequence[int]
    rows: Sequence[NDArray[np.intp]] | None = None  # for each seed
    validation_rows: Sequence[NDArray[np.intp]] | None = None  # for each seed, and beside `rows`
    data: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # y's shape, and perhaps k
    coefficients: Mapping[str, ArrayLike] = field(default_factory=dict)  # one start for all seeds


_OWN = ("x", "y", "sample_weight", "seeds", "rows", "validation_rows", "data", "coefficients")
_MOST_COPIED = 2**20  # cells of a sample that may be copied, to share a job with other samples


def train_together(
    requests: Sequence[Request], device: str, n_jobs: int | None, samples: Samples | None = None
) -> list[Networks]:
    """What `train` would give for each request alone, bit for bit, but with no warnings.

    `samples` is left holding their inputs, for the predictions that follow.
    """
    samples = samples or Samples()
    samples.clear()
    workers = threads.count_workers(n_jobs)
    chosen = choose_device(device, workers)
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        groups[_shape(request)].append(index)
    jobs = [_job([requests[i] for i in group], workers, samples) for group in groups.values()]
    chosen.run(jobs, threads.check_interruption)
    trained: dict[int, Networks] = {}
    for job, indices in zip(jobs, groups.values(), strict=True):
        whole, start = trained_by(job, requests[indices[0]].sieve, chosen.name), 0
        for index in indices:
            stop = start + len(requests[index].seeds)
            trained[index] = copy_of(whole, np.arange(start, stop), requests[index].sieve)
            start = stop
    return [trained[index] for index in range(len(requests))]


def _job(group: list[Request], workers: int, samples: Samples) -> Job:
    first, seeds = group[0], [seed for request in group for seed in request.seeds]
    joined, data = _common_data(group)
    job = training_job(
        _common_sieve(group), optimizer=first.optimizer, loss=first.loss, init=first.init,
        seed=seeds, workers=workers, coefficients=_common_starts(group), **data,
    )  # fmt: skip
    samples.record([request.x for request in joined], job.reads["x"])
    return replace(job, kept=samples.kept)


def shared_fields(settings: object, *own: str) -> tuple[object, ...]:
    """Its type, and the value of every field but these."""
    fields = vars(settings).items() if settings else ()
    return type(settings), *[value for name, value in fields if name not in own]


def _shape(request: Request) -> tuple[object, ...]:
    """What the networks of one call must share: every field that is not known to be their own."""
    x = request.x
    return (
        shared_fields(request, "sieve", "init", *_OWN),
        shared_fields(request.sieve, "bound", "clip"),
        shared_fields(request.sieve.bound, "m", "layers", "beta"),
        request.init if isinstance(request.init, str) else id(request.init),
        id(request) if x.ndim == 3 else x.shape[1],
        id(x) if x.size > _MOST_COPIED else None,
        request.sample_weight is None,
        request.validation_rows is None,
    )


def _common_sieve(group: list[Request]) -> Sieve:
    sieve = group[0].sieve
    if sieve.bound is None or all(request.sieve.bound == sieve.bound for request in group):
        return sieve
    radii = np.concatenate(
        [request.sieve.bound.radii(len(sieve.widths)) for request in group if request.sieve.bound]
    )
    radii = np.minimum(radii, np.finfo(float).max).repeat(
        [len(request.seeds) for request in group], axis=0
    )
    if isinstance(sieve.bound, OutputLp):
        return replace(sieve, bound=replace(sieve.bound, beta=radii[:, -1]))
    return replace(sieve, bound=type(sieve.bound)(layers=list(radii.T)))


def _common_starts(group: list[Request]) -> dict[str, ArrayLike]:
    seeds = [len(request.seeds) for request in group]
    return {
        name: np.repeat([request.coefficients[name] for request in group], seeds, axis=0)
        for name in group[0].coefficients
    }


def _common_data(group: list[Request]) -> tuple[list[Request], dict[str, Any]]:
    """The requests whose inputs make up the job's x, in order; and every argument with rows."""
    first, n = group[0], len(group[0].y)
    if first.x.ndim == 3:
        rows: dict[str, Any] = {"rows": first.rows, "validation_rows": first.validation_rows}
        return group, _joined(group, lambda parts: parts[0]) | rows
    if all(each.x is first.x for each in group):
        seeds = [len(each.seeds) for each in group]
        return [first], _joined(group, partial(_by_network, seeds)) | _rows(group, [0] * len(group))
    if all(len(each.seeds) == 1 and each.rows is None and len(each.y) == n for each in group):
        return group, _joined(group, np.array)
    samples, origins, total = [], {}, 0
    for request in group:
        if _sample_key(request) not in origins:
            samples.append(request)
            origins[_sample_key(request)] = total
            total += len(request.y)
    rows = _rows(group, [origins[_sample_key(request)] for request in group])
    return samples, _joined(samples, lambda parts: np.concatenate(parts)[None]) | rows


def _sample_key(request: Request) -> tuple[int, ...]:
    return tuple(map(id, (request.x, request.y, request.sample_weight, *request.data.values())))


def _rows(group: list[Request], origins: list[int]) -> dict[str, Any]:
    """Each network's rows of the job's x, in which each request's sample begins at its origin."""
    if not any(origins) and all(request.rows is None for request in group):
        return {}
    training, validation = [], []
    for request, origin in zip(group, origins, strict=True):
        own = request.rows or [np.arange(len(request.y))] * len(request.seeds)
        training += [origin + each if origin else each for each in own]
        validation += [origin + each for each in request.validation_rows or ()]
    return {"rows": training, "validation_rows": validation or None}


def _by_network(seeds: list[int], parts: list[NDArray[Any]]) -> NDArray[Any]:
    """One entry if the requests all share it, and else one for each of their seeds."""
    if all(part is parts[0] for part in parts):
        return parts[0][None]
    return np.array([part for part, count in zip(parts, seeds, strict=True) for _ in range(count)])


def _joined(samples: list[Request], join: Callable[[list[Any]], NDArray[Any]]) -> dict[str, Any]:
    """Every array that has a row for each of x's. `join` gives each an axis for the networks."""
    first = samples[0]
    names = ["x", "y"] if first.sample_weight is None else ["x", "y", "sample_weight"]
    arrays = {name: join([getattr(each, name) for each in samples]) for name in names}
    data = {name: join([each.data[name] for each in samples]) for name in first.data}
    return arrays | {"data": data}
