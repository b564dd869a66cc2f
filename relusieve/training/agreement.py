"""A trial run, which each of a GPU's programs must pass before it is trusted with a user's work.

A trial has the job's shape, settings and loss, so that it runs the same program. Its inputs and
weights are its own, because a user's may be so badly scaled that rounding alone parts two devices.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve.training.job import Job
from relusieve.training.parameters import as_layers

Run = Callable[[Job], object]

_ATTEMPTS = 3  # rounding can put a unit on the other side of its kink, but not every time
_TOLERANCE = 2e-3  # of the whole move of the weights, or of all the results
_MOST_BATCH = 160  # more than a slice
_EVALUATED_ROWS = 130  # likewise


def check_agreement(job: Job, device: Run, reference: Run) -> None:
    """Raises RuntimeError unless both give the same results on a small job like this one."""
    for attempt in range(_ATTEMPTS):
        rng = np.random.default_rng(attempt)
        if job.trains:
            gap = _training_gap(_training(job, rng), device, reference)
        else:
            gap = _evaluation_gap(_evaluation(job, rng), device, reference)
        if gap < _TOLERANCE:
            return
    raise RuntimeError(f"its results differ from the CPU's by {gap:.1g} of their size")


def _training_gap(trial: Job, device: Run, reference: Run) -> float:
    ours, theirs = _results(trial, device), _results(trial, reference)
    start = trial.writes["parameters"]
    gaps = [_gap(ours["parameters"] - start, theirs["parameters"] - start)]
    gaps += [_gap(ours[name], theirs[name]) for name in ours.keys() - {"parameters"}]
    return max(gaps)


def _evaluation_gap(trial: Job, device: Run, reference: Run) -> float:
    return _gap(_results(trial, device)["out"], _results(trial, reference)["out"])


def _results(trial: Job, run: Run) -> dict[str, NDArray[Any]]:
    own = replace(trial, writes=deepcopy(trial.writes), kept={})
    run(own)
    return own.writes


def _gap(ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    finite = np.isfinite(theirs)
    if (np.isfinite(ours) != finite).any():
        return np.inf
    wanted = theirs[finite].astype(float)
    return float(np.linalg.norm(ours[finite] - wanted) / (np.linalg.norm(wanted) + 1e-4))


def _weights(job: Job, rng: np.random.Generator) -> NDArray[np.float32]:
    """One network's. Its outputs are near the job's output biases, where the loss is defined."""
    shapes = list(pairwise([job.shape.inputs, *job.shape.widths, job.shape.outputs]))
    parameters = rng.standard_normal((1, job.n_parameters), np.float32)
    layers = as_layers(parameters, shapes)
    for weight, bias in layers:
        weight /= np.sqrt(weight.shape[1])
        bias /= 4
    weight, bias = layers[-1]
    weight /= 8
    bias[:] = as_layers(job.fields["parameters"][:1], shapes)[-1][1] if job.trains else 0
    return parameters


def _inputs(job: Job, n: int, rng: np.random.Generator) -> NDArray[np.float32]:
    return 2 * rng.random((1, n, job.shape.inputs), np.float32) - 1


def _training(job: Job, rng: np.random.Generator) -> Job:
    """A full batch and a short one, then an evaluation of the loss on their rows."""
    batch_size = min(job.settings["batch_size"], _MOST_BATCH)
    n = batch_size + (batch_size + 1) // 2
    settings = job.settings | {"n": n, "batch_size": batch_size, "epochs": 1, "patience": 0}
    # So large an epsilon keeps a gradient that is only rounding from taking a full step.
    settings |= {"epsilon": 1e-3, "warmup": 0.0, "decay": 0.0}
    rows = rng.integers(job.settings["n"], size=n)
    reads: dict[str, NDArray[Any]] = {"x": _inputs(job, n, rng)}
    reads |= {name: job.reads[name][:1, rows] for name in ("y", "data") if name in job.reads}
    reads |= {name: job.reads[name][:1] for name in ("tape", "radius", "key")}
    for name, value in {
        "learning_rate": 0.01,
        "weight_decay": 0.1,
        "l1": job.reads["l1"].max(),
        "training_weight_scale": 1,
        "validation_weight_scale": 1,
    }.items():
        reads[name] = np.array([value], np.float32)
    reads["training_count"] = reads["validation_count"] = np.array([n], np.int32)
    writes: dict[str, NDArray[Any]] = {"parameters": _weights(job, rng), "progress": np.zeros(1)}
    writes |= {
        name: np.full((1, 1), np.nan, np.float32) for name in ("training_loss", "validation_loss")
    }
    if "coefficients" in job.writes:
        writes["coefficients"] = job.writes["coefficients"][:1]
    return Job(
        job.shape, settings, {name: np.ascontiguousarray(a) for name, a in reads.items()}, writes
    )


def _evaluation(job: Job, rng: np.random.Generator) -> Job:
    settings = {name: job.settings[name] for name in ("activation", "cap")}
    settings |= {"n": _EVALUATED_ROWS, "low": -np.inf, "high": np.inf}
    reads = {"x": _inputs(job, _EVALUATED_ROWS, rng), "parameters": _weights(job, rng)}
    return Job.evaluation(job.shape, settings, reads, job.settings["gradient"])
