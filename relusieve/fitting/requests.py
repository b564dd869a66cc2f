"""From a candidate to its requests for networks, and from their predictions to scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve.data import Dependence, Matrix
from relusieve.fitting.candidates import Settings, Trained
from relusieve.fitting.problems import Problem, Targets
from relusieve.training import Networks, Request

Split = list[NDArray[np.intp]]  # rows for each seed


def requests_for(
    problem: Problem, targets: Targets, candidate: Trained, settings: Settings,
    seeds: list[int], rows: NDArray[np.intp] | None = None,
) -> list[Request]:  # fmt: skip
    """One for each of the targets' values, on these rows or else on all."""
    training = None if rows is None else [rows] * len(seeds)
    validation = None
    if candidate.optimizer.patience:
        training, validation = hold_out(problem.z, problem.y, problem.dependence, seeds, rows)
    return [
        Request(
            sieve=candidate.sieve,
            optimizer=candidate.optimizer,
            loss=targets.loss,
            init=settings.init,
            x=problem.inputs_with(candidate.ramps),
            y=y,
            sample_weight=problem.weights,
            seeds=[seed + (output << 32) for seed in seeds],
            rows=training,
            validation_rows=validation,
            data=targets.data,
            coefficients=targets.coefficients,
        )
        for output, y in enumerate(targets.values)
    ]


def as_scores(networks: Networks, predicted: NDArray[Any]) -> Matrix:
    """Each network's outputs and then its coefficients, as (networks, rows, scores)."""
    count, rows = predicted.shape[:2]
    parts = [predicted.reshape(count, rows, -1)]
    parts += [v.reshape(count, 1, -1).repeat(rows, axis=1) for v in networks.coefficients.values()]
    return np.concatenate(parts, axis=2, dtype=float)


def hold_out(
    z: Matrix,
    y: NDArray[Any],
    dependence: Dependence,
    seeds: list[int],
    rows: NDArray[np.intp] | None = None,
) -> tuple[Split, Split]:
    """Rows to train on, and rows to stop by. Each network stops by another fold, so that their
    average has seen them all."""
    rows = np.arange(len(y)) if rows is None else rows
    rng = np.random.default_rng([seeds[0], 2])
    folds = dependence.take(rows).folds(z[rows], y[rows], rng)
    if len(folds.training) < 2:
        raise ValueError("there are too few distinct rows to hold some out for patience")
    turns = np.arange(len(seeds)) % len(folds.training)
    return [rows[folds.training[k]] for k in turns], [rows[folds.held_out[k]] for k in turns]
