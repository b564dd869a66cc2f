"""Running an experiment, and foreseeing how long that will take."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import clone

import relusieve as rs
from relusieve.paper import farrell_liang_misra, lugosi_zeger, table1, table2, table3
from relusieve.paper.experiment import Options, Part, Results
from relusieve.training import count_workers, device_capacity

EXPERIMENTS = {
    "table1": table1.EXPERIMENT,
    "table2": table2.EXPERIMENT,
    "table3": table3.EXPERIMENT,
    "lugosi-zeger": lugosi_zeger.EXPERIMENT,
    "farrell-liang-misra": farrell_liang_misra.EXPERIMENT,
}
_DEFAULT_FIT_COST = 30  # in fits of the paper's protocol, roughly
_PILOT_SHARE = 0.02  # of a cell's replications
_FEWEST_IN_PILOT = 6  # since a fit that stops early may take any time
_LONGEST_PILOT = 0.2  # of the replications; beyond this it trains for a tenth as long
_SHORTEST_SECONDS = 0.3  # of a pilot; below this it would mostly time a study's start


def run(
    name: str,
    options: Options,
    out: Path | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Results:
    """With a folder, it keeps checkpoints and CSVs there, and fits the default estimator too."""
    experiment = EXPERIMENTS[name]
    parts = experiment.parts(options)
    defaults = {}
    if out and experiment.published:
        defaults = {
            target: part.with_default_estimator(options.device) for target, part in parts.items()
        }
    total = sum(map(_cost, parts.values())) + _DEFAULT_FIT_COST * sum(map(_cost, defaults.values()))
    done = 0.0

    def study(part: Part, stem: str, cost: float) -> rs.Study:
        nonlocal done
        finished = _simulate(
            part,
            options,
            checkpoint=out / f"{stem}.sqlite" if out else None,
            progress=lambda share: progress((done + share * cost) / total),
        )
        if out:
            finished.results.to_csv(out / f"{stem}.csv", index=False)
        done += cost
        return finished

    results = Results(options, parts)
    for target, part in parts.items():
        results.studies[target] = study(part, f"{name}-{target}", _cost(part))
    for target, part in defaults.items():
        cost = _DEFAULT_FIT_COST * _cost(part)
        results.defaults[target] = study(part, f"{name}-{target}-default", cost)
    progress(1.0)
    return results


def _cost(part: Part) -> float:
    """For the progress bar. Time grows about as n^1.5, since networks widen with n."""
    return float(part.replications * sum(n**1.5 for n in part.sizes))


def estimate_seconds(name: str, options: Options) -> float:
    """From a pilot of each cell, since the target decides how many units sleep."""
    return sum(
        _cell_seconds(replace(part, methods={label: method}, sizes=[n]), options)
        for part in EXPERIMENTS[name].parts(options).values()
        for label, method in part.methods.items()
        for n in part.sizes
    )


def _cell_seconds(cell: Part, options: Options) -> float:
    """The pilot fills the machine, and trains in full if it can: later epochs are the faster."""
    capacity = max(count_workers(-1), device_capacity(options.device))
    most, methods, ratio = _LONGEST_PILOT * cell.replications, cell.methods, 1.0
    wanted = max(_PILOT_SHARE * cell.replications, min(_FEWEST_IN_PILOT, most))
    count = min(cell.replications, max(capacity, int(wanted)))
    if count > most:
        ((label, method),) = cell.methods.items()
        brief, ratio = _shortened(method)
        methods = {label: brief}
    while True:
        start = time.perf_counter()
        _simulate(replace(cell, methods=methods, replications=count), options, progress=False)
        seconds = time.perf_counter() - start
        if seconds > _SHORTEST_SECONDS or 4 * count > most:
            return ratio * seconds * cell.replications / count
        count *= 4


def _shortened(method: Any) -> tuple[Any, float]:
    """A tenth of its epochs or trees, and the ratio of the whole to that."""
    if hasattr(method, "n_estimators"):
        return clone(method).set_params(n_estimators=method.n_estimators // 10), 10
    if not hasattr(method, "optimizer"):  # it stops early, and no one knows when
        return method, 1
    brief = replace(method.optimizer, epochs=method.optimizer.epochs // 10)
    return clone(method).set_params(optimizer=brief), method.optimizer.epochs / brief.epochs


def _simulate(part: Part, options: Options, **more: Any) -> rs.Study:
    return rs.simulate(
        part.design,
        part.methods,
        part.sizes,
        part.replications,
        options.seed,
        statistics=part.statistics,
        **more,
    )
