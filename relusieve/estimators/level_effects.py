"""A category of many levels, as one column for each output: the effect of each row's level.

The effects a are those of the mixed model y = Z b + D a + e, where Z is a spline in each of the
other columns and D has every level's dummy. scikit-learn's `TargetEncoder` takes neither weights
nor other columns, whose share of a level's mean it would keep as noise.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from relusieve.data import Codes, Matrix, copies_of_rows, dummies
from relusieve.fitting import EVERY_ROW, Problem

_FOLDS = 10
_ROUNDS = 8  # of estimating the variances
_MOST_KNOTS, _MOST_COLUMNS = 7, 100  # of a spline, and of them all


def level_effects(
    problem: Problem, codes: list[Codes], rng: np.random.Generator
) -> tuple[list[Matrix], Matrix]:
    """Each category's effects, by level and output; and the rows' own, side by side.

    A row's own come from the other folds. Else they would hold its y, and be trusted too far.
    """
    sizes = [int(each.max()) + 1 for each in codes]
    root = np.sqrt(problem.weights_of(EVERY_ROW))[:, None]
    D, Z = sparse.csr_array(dummies(codes, sizes) * root), linalg.orth(_splines(problem.z) * root)
    fold = _folds(problem, codes[int(np.argmax(sizes))], rng)
    effects = np.empty((sum(sizes), problem.n_outputs))
    crossed = np.empty((len(problem.y), len(codes), problem.n_outputs))
    places = np.column_stack(codes) + np.cumsum([0, *sizes[:-1]])
    for output, target in enumerate(problem.bounded_targets):
        y = root[:, 0] * target
        effects[:, output], penalties = _mixed_model(D, Z, y, sizes)
        y -= Z @ (Z.T @ (y - D @ effects[:, output]))
        for k in range(_FOLDS):
            training = D[fold != k]
            gram = training.T @ training + sparse.diags_array(penalties)
            solution = _solve(gram, gram.diagonal(), training.T @ y[fold != k])
            crossed[fold == k, :, output] = solution[places[fold == k]]
    return np.split(effects, np.cumsum(sizes[:-1])), crossed.reshape(len(problem.y), -1)


def _mixed_model(
    D: sparse.csr_array, Z: Matrix, y: Matrix, sizes: list[int]
) -> tuple[Matrix, Matrix]:
    """The effects, and each level's ridge penalty var(e) / var(a), by Schall's iteration.

    Z's columns are orthonormal, so a solves (D'D - D'Z Z'D + penalties) a = D'(y - Z Z'y).
    """
    gram, overlap = D.T @ D, D.T @ Z
    y = y - Z @ (Z.T @ y)
    counts, category = gram.diagonal(), np.arange(len(sizes)).repeat(sizes)
    penalties = np.ones(len(counts))

    def times(a: Matrix) -> Matrix:
        return np.asarray(gram @ a - overlap @ (overlap.T @ a) + penalties * a)

    system = LinearOperator(gram.shape, times, dtype=float)
    for _ in range(_ROUNDS):
        effects = _solve(system, counts + penalties, D.T @ y)
        fitted = D @ effects
        residuals = y - fitted + Z @ (Z.T @ fitted)
        spent = np.bincount(category, counts / (counts + penalties))  # degrees of freedom
        noise = residuals @ residuals / max(len(y) - Z.shape[1] - spent.sum(), len(y) / 10)
        variances = np.bincount(category, effects**2) / spent
        penalties[:] = np.clip(noise / (variances + 1e-12), 1e-4, 1e8)[category]
    return _solve(system, counts + penalties, D.T @ y), penalties


def _solve(system: LinearOperator | sparse.csr_array, diagonal: Matrix, right: Matrix) -> Matrix:
    """It need not be exact: the effects are only an input, which validation then judges."""
    return np.asarray(cg(system, right, rtol=1e-6, maxiter=300, M=sparse.diags(1 / diagonal))[0])


def _splines(z: Matrix) -> Matrix:
    """A constant, the columns, and a linear spline in each, as far as there is room."""
    curved = [column for column in z.T if len(np.unique(column)) > 2]
    knots = min(min(len(z) // 20, _MOST_COLUMNS) // max(len(curved), 1), _MOST_KNOTS)
    shares = np.linspace(0, 1, knots + 2)[1:-1]
    bends = [np.abs(column[:, None] - np.quantile(column, shares)) for column in curved]
    return np.column_stack([np.ones(len(z)), z, *bends])


def _folds(problem: Problem, levels: Codes, rng: np.random.Generator) -> NDArray[np.intp]:
    """Each level's rows are dealt out in turn. Copies stay together, and so do the clusters within
    a level; a cluster that is a whole level has to be split."""
    unit = copies_of_rows(np.column_stack([problem.z, levels]), problem.y, rng)[1]
    if (clusters := problem.dependence.clusters) is not None:
        pairs, within = np.unique(levels * len(levels) + clusters, return_inverse=True)
        several = np.bincount(pairs // len(levels))[levels] > 1
        unit = np.where(several, within, len(pairs) + unit)
    _, first, unit = np.unique(unit, return_index=True, return_inverse=True)
    order = np.lexsort([rng.random(len(first)), levels[first]])
    return (order.argsort() % _FOLDS)[unit]
