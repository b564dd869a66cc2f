"""Penalised linear models.

Coefficients are a (1 + d, outputs) matrix, with the intercepts first.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from relusieve.data import Matrix, moments
from relusieve.losses import ResidualLoss

_REWEIGHTINGS = 25


def linear_scores(coefficients: Matrix, z: Matrix) -> Matrix:
    intercepts, slopes = coefficients[..., :1, :], coefficients[..., 1:, :]
    result: Matrix = intercepts + z[..., : slopes.shape[-2]] @ slopes
    return result


def fit_location(
    z: Matrix, y: Matrix, weights: Matrix, loss: ResidualLoss, penalty: float
) -> Matrix:
    """Ridge regression, reweighted into a fit under any other loss of the residual.

    scikit-learn's quantile fit is a linear programme, which takes 200 times as long at 10,000 rows.
    """
    coefficients, p = fit_ridge(z, y, weights, penalty), loss.power
    for _ in range(0 if p == 2 else _REWEIGHTINGS):
        residuals = y - linear_scores(coefficients, z)[:, 0]
        sizes = np.abs(residuals)
        sizes = np.maximum(sizes / (np.median(sizes) or sizes.max() or 1), 0.01)
        reweighted = (sizes / sizes.max()) ** (p - 2) * loss.asymmetry(residuals)
        reweighted *= weights / np.average(reweighted, weights=weights)
        # Beyond p = 2 a full step overshoots, and this share of it is Newton's.
        coefficients += (fit_ridge(z, y, reweighted, penalty) - coefficients) / max(p - 1, 1)
    return coefficients


def fit_ridge(z: Matrix, y: Matrix, weights: Matrix, penalty: float) -> Matrix:
    """A penalty of 0 is least squares under a wide prior, N(0, 4 var(y)) on each slope. That leaves
    all else alone, but stops rounding in an identity between columns from passing for signal.

    z and y may have a leading axis of samples.
    """
    total, root = weights.sum(), np.sqrt(weights)[:, None]
    centre, level = (weights @ z / total)[..., None, :], (y @ weights / total)[..., None, None]
    a, b = (z - centre) * root, (y[..., None] - level) * root
    a_t, wide = a.swapaxes(-1, -2), z.shape[-1] > z.shape[-2]
    gram, right = (a @ a_t, b) if wide else (a_t @ a, a_t @ b)
    rounding, identity = 1e-13 * gram.trace(0, -2, -1)[..., None, None], np.eye(gram.shape[-1])

    def solve(ridge: Matrix | float) -> Matrix:
        solution = np.linalg.solve(gram + (ridge + 1e-9 + rounding) * identity, right)
        return a_t @ solution if wide else solution

    if penalty:
        slopes = solve(penalty)
    else:  # var(noise) / var(prior)
        noise = np.square(b - a @ solve(0)).sum(axis=-2, keepdims=True)
        prior = 4 * b.swapaxes(-1, -2) @ b
        slopes = solve(noise / (prior + (prior == 0)))
    return np.concatenate([level - centre @ slopes, slopes], axis=-2)


def log_probabilities(scores: Matrix) -> Matrix:
    """The softmax's logarithm. A single score is the second class's logit."""
    if scores.shape[-1] == 1:
        return -np.logaddexp(0, scores * [1, -1])
    return log_softmax(scores, axis=-1)


def cross_entropy(scores: Matrix, labels: Matrix, weights: Matrix) -> tuple[float, Matrix]:
    """The softmax's weighted loss, for labels that are rows of probabilities; and its gradient."""
    logs = log_probabilities(scores)
    gradient = weights[:, None] * (np.exp(logs) - labels)
    return -weights @ (labels * logs).sum(axis=1), gradient[:, -scores.shape[1] :]


def fit_logistic(
    z: Matrix, y: NDArray[Any], weights: Matrix, classes: int, penalty: float
) -> Matrix:
    """scikit-learn's model, with C = 1 / penalty. Its own warns when it stops early, and silencing
    that is not safe among threads."""
    centre, scale = moments(z, weights)
    scale = np.where(scale > 0, scale, np.inf)
    # A faint row of each class at the centre keeps a class that this fold lacks.
    inputs = np.vstack([(z - centre) / scale, np.zeros((classes, z.shape[1]))])
    labels = np.eye(classes)[np.r_[y, np.arange(classes)]]
    weights = np.r_[weights, np.full(classes, 0.05)]
    outputs, total = 1 if classes == 2 else classes, weights.sum()

    def objective(flat: Matrix) -> tuple[float, Matrix]:
        theta = flat.reshape(-1, outputs)
        loss, errors = cross_entropy(linear_scores(theta, inputs), labels, weights)
        value = loss + penalty / 2 * np.square(theta[1:]).sum()
        gradient = np.vstack([errors.sum(axis=0), inputs.T @ errors + penalty * theta[1:]])
        return value / total, gradient.ravel() / total

    start = np.zeros((1 + z.shape[1]) * outputs)
    options: Any = {"maxiter": 200, "gtol": 1e-4, "ftol": 1e-14}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    theta = best.x.reshape(-1, outputs)
    slopes = theta[1:] / scale[:, None]
    return np.vstack([theta[0] - centre @ slopes, slopes])
