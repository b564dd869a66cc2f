"""The sign, in a fit's residuals, of rows that are in time although nobody said so."""

import numpy as np
from numpy.typing import NDArray

from relusieve.data import Clustered, Matrix, undeclared_dependence
from relusieve.fitting import CrossValidation, Ensemble, Fitting, Problem, Settings

_LEAST_CORRELATION = 0.2
_LEAST_NOISE = 0.05  # as a share of a constant's squared residuals
_LONGEST_RUN, _FEWEST_RUNS = 30, 20  # rows that are held out together; and such runs
_ENOUGH_ROWS = 5000


def undeclared_time(
    problem: Problem, settings: Settings, ensemble: Ensemble, scores: Matrix
) -> Fitting[str | None]:
    """A warning, or None. `scores` are the finished fit's, on the training rows."""
    every = np.arange(len(scores))
    if message := _in_residuals(problem, ensemble.out_of_fold(scores), every):
        return message
    # From inputs that move slowly, networks can learn when a row was, and so its neighbours' noise.
    # Then their residuals look independent, until whole runs of rows are held out.
    could_have = ensemble.validated and ensemble.parts and problem.dependence.labels is None
    if not could_have or not _in_residuals(problem, problem.constant_scores(), every):
        return None
    runs = Clustered(every // np.clip(len(every) // _FEWEST_RUNS, 1, _LONGEST_RUN))
    rng = np.random.default_rng([settings.seed, 3])
    folds = runs.folds(problem.z, problem.y, rng).enough(_ENOUGH_ROWS)
    cv = CrossValidation(problem, settings, folds, rng)
    best = max((candidate for candidate, _ in ensemble.parts), key=ensemble.shares.__getitem__)
    yield from cv.try_networks([best])
    if best not in cv.results:
        return None
    scores = scores.copy()
    scores[folds.rows] = cv.results[best].scores
    return _in_residuals(problem, scores, np.sort(folds.rows))


def _in_residuals(problem: Problem, scores: Matrix, rows: NDArray[np.intp]) -> str | None:
    z, y = problem.z[rows], problem.y[rows]
    is_new = np.r_[True, (y[1:] != y[:-1]) | (z[1:] != z[:-1]).any(axis=1)]
    rows = rows[is_new]  # the folds already keep a row's copies together
    if not np.isfinite(scores).all():
        return None
    # `undeclared_dependence` compares ranks. Those of a rare event's residuals follow the fit, and
    # so follow each other wherever x does. The residuals themselves do not.
    residuals = _centred(problem.working_residuals(scores)[rows])
    squares = np.square(residuals).sum(axis=0)
    correlations = (residuals[1:] * residuals[:-1]).sum(axis=0) / (squares + 1e-300)
    output = int(correlations.argmax())
    if correlations[output] < _LEAST_CORRELATION:
        return None
    # Along a sorted column, what a fit leaves of a curve without noise is smooth too.
    steps = np.diff(z, axis=0)
    if ((steps >= 0).all(axis=0) != (steps <= 0).all(axis=0)).any():
        whole = _centred(problem.working_residuals(problem.constant_scores())[rows, output])
        if squares[output] < _LEAST_NOISE * whole @ whole:
            return None
    return undeclared_dependence(residuals[:, output], y[is_new], problem.dependence.take(rows))


def _centred(values: Matrix) -> Matrix:
    return np.asarray(values - values.mean(axis=0))
