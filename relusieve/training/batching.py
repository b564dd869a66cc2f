"""Many separate requests for networks, grouped by shape into as few kernel calls as they allow."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve.losses import LossLike
from relusieve.sieve import OutputLp, Sieve
from relusieve.training import threads
from relusieve.training.devices import choose_device
from relusieve.training.initialisers import Init
from relusieve.training.nadam import Nadam
from relusieve.training.networks import Networks, trained_by
from relusieve.training.request import training_job


@dataclass(frozen=True)
class Request:
    """A network for each seed, on one sample. Rates and radii are single values.

    With x of (R, n, d) and y of (R, n), each seed has its own sample, and no other request joins.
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


def train_together(requests: Sequence[Request], device: str, n_jobs: int | None) -> list[Networks]:
    """What `train` would give for each request alone, bit for bit, but with no warnings."""
    workers = threads.count_workers(n_jobs)
    chosen = choose_device(device, workers)
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        groups[_shape(request)].append(index)
    trained: dict[int, Networks] = {}
    for indices in groups.values():
        group = [requests[index] for index in indices]
        first, seeds = group[0], [seed for request in group for seed in request.seeds]
        job = training_job(
            _common_sieve(group), optimizer=first.optimizer, loss=first.loss, init=first.init,
            seed=seeds, workers=workers, **_common_data(group),
        )  # fmt: skip
        chosen.train(job, threads.check_interruption)
        whole, start = trained_by(job, first.sieve, chosen.name), 0
        for index, request in zip(indices, group, strict=True):
            own = slice(start, start + len(request.seeds))
            start = own.stop
            parameters, loss = whole.parameters[own].copy(), whole.loss[own].copy()
            trained[index] = Networks(
                request.sieve, whole.n_inputs, parameters, loss, None, whole.device
            )
    return [trained[index] for index in range(len(requests))]


def shared_fields(settings: object, *own: str) -> tuple[object, ...]:
    """Its type, and the value of every field but these."""
    fields = vars(settings).items() if settings else ()
    return type(settings), *[value for name, value in fields if name not in own]


def _shape(request: Request) -> tuple[object, ...]:
    """What the networks of one call must share: every field that is not known to be their own."""
    return (
        shared_fields(request, "sieve", "init", "x", "y", "sample_weight", "seeds", "rows"),
        shared_fields(request.sieve, "bound", "clip"),
        shared_fields(request.sieve.bound, "m", "layers", "beta"),
        request.init if isinstance(request.init, str) else id(request.init),
        id(request) if request.x.ndim == 3 else request.x.shape[1],
        request.sample_weight is None,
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


def _common_data(group: list[Request]) -> dict[str, Any]:
    """The samples stacked, if each has one network; otherwise end to end, with rows into them."""
    names = ["x", "y"] if group[0].sample_weight is None else ["x", "y", "sample_weight"]
    if len(group) == 1:
        return {name: getattr(group[0], name) for name in [*names, "rows"]}
    n = len(group[0].y)
    if all(len(each.seeds) == 1 and each.rows is None and len(each.y) == n for each in group):
        return {name: np.array([getattr(request, name) for request in group]) for name in names}
    samples, starts, rows, total = [], {}, [], 0
    for request in group:
        key = tuple(id(getattr(request, name)) for name in names)
        if key not in starts:
            samples.append(request)
            starts[key], total = total, total + len(request.y)
        own = request.rows or [np.arange(len(request.y))] * len(request.seeds)
        rows += [(starts[key] + each).astype(np.int32) for each in own]
    data = {name: np.concatenate([getattr(request, name) for request in samples]) for name in names}
    return data | {"rows": rows}
