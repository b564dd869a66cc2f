"""Running an experiment, and foreseeing how long that will take."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
from sklearn.base import clone

import relusieve as rs
from relusieve.paper import lugosi_zeger, table1, table2, table3
from relusieve.paper.experiment import Options, Part, Results

EXPERIMENTS = {
    "table1": table1.EXPERIMENT,
    "table2": table2.EXPERIMENT,
    "table3": table3.EXPERIMENT,
    "lugosi-zeger": lugosi_zeger.EXPERIMENT,
}


def run(
    name: str,
    options: Options,
    out: Path | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Results:
    """With a folder, it keeps checkpoints and CSVs there, and fits the default estimator too."""
    experiment = EXPERIMENTS[name]
    results = Results(options, experiment.parts(options))
    work = [
        (results.studies, target, f"{name}-{target}", part)
        for target, part in results.parts.items()
    ]
    if out and experiment.published:
        work += [
            (
                results.defaults,
                target,
                f"{name}-{target}-default",
                part.with_default_estimator(options.device),
            )
            for target, part in results.parts.items()
        ]
    # Past the first rows, time grows about as n^1.5: networks widen with n.
    costs = [
        part.replications
        * sum(n**1.5 for n in part.sizes)
        * (30 if into is results.defaults else 1)
        for into, _, _, part in work
    ]
    for index, (into, target, stem, part) in enumerate(work):

        def show(share: float, index: int = index) -> None:
            progress((sum(costs[:index]) + share * costs[index]) / sum(costs))

        into[target] = _simulate(
            part, options, checkpoint=out and out / f"{stem}.sqlite", progress=show
        )
        if out:
            into[target].results.to_csv(out / f"{stem}.csv", index=False)
    progress(1.0)
    return results


def estimate_seconds(name: str, options: Options) -> float:
    """From a pilot of the last target: enough replications to fill the machine, trained briefly."""
    parts, seconds = EXPERIMENTS[name].parts(options), 0.0
    last = list(parts.values())[-1]
    together = min(last.replications, joblib.cpu_count() if _on_cpu(options) else 200)
    for label, method in last.methods.items():
        brief, ratio = _shortened(method)
        for n in last.sizes:
            start = time.perf_counter()
            _simulate(
                replace(
                    last, methods={label: brief}, sizes=[n], replications=together, statistics=None
                ),
                options,
                progress=False,
            )
            cells = sum(n in part.sizes for part in parts.values())
            seconds += (time.perf_counter() - start) * ratio * cells * last.replications / together
    return seconds


def _on_cpu(options: Options) -> bool:
    return rs.train(rs.Sieve((1,)), [0], [0], device=options.device).device != "cuda"


def _shortened(method: Any) -> tuple[Any, float]:
    """A tenth of its epochs or trees, and the ratio of the whole to that."""
    if (optimizer := getattr(method, "optimizer", None)) is None:
        return clone(method).set_params(n_estimators=method.n_estimators // 10), 10
    epochs = optimizer.epochs // 10
    return clone(method).set_params(
        optimizer=replace(optimizer, epochs=epochs)
    ), optimizer.epochs / epochs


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
