"""Categories of many levels, absorbed exactly: least squares on every dummy, with none stored."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from relusieve.data import Clusters, Codes, Dependence, Matrix, Weights, by_cluster, dummies

_TOLERANCE, _MOST_ITERATIONS = 1e-13, 400
_PROBES = 16


class FixedEffects:
    """D has the dummies of these categories, W the rows' weights, and M = I - D (D'WD)^+ D'W takes
    their effects out."""

    def __init__(self, codes: list[Codes], dependence: Dependence, weights: Weights = None) -> None:
        self._dummies = dummies(codes, [int(each.max()) + 1 for each in codes])
        weights = np.ones(len(codes[0])) if weights is None else weights
        self._summing = self._dummies.T @ sparse.diags_array(weights)  # D'W
        self._gram = sparse.csr_array(self._summing @ self._dummies)
        self._counts, self._one_way = self._gram.diagonal(), len(codes) == 1
        self._preconditioner: sparse.dia_array | LinearOperator | None = None
        roots = np.sqrt(weights)[:, None]  # between which M is an orthogonal projection
        noise = np.random.default_rng(0).normal(size=(len(weights), _PROBES))
        probes = roots * self.within(noise / roots)
        # n - rank(D): exact for one category, and else as the trace of M, by Hutchinson's method.
        trace = round(np.square(probes).sum() / _PROBES)
        self.free_rows = len(probes) - len(self._counts) if self._one_way else trace
        self.inflation = min(_inflation(noise, probes, way.clusters) for way in dependence.ways)

    def within(self, values: Matrix) -> Matrix:
        """M times a column, or several."""
        columns = values.reshape(len(values), -1)
        sums = self._summing @ columns
        if self._one_way:
            effects = sums / self._counts[:, None]
        else:
            effects = np.empty_like(sums)
            for k, size in enumerate(np.linalg.norm(columns, axis=0)):
                effects[:, k] = self._solve(sums[:, k], size)
        fitted = np.asarray(self._dummies @ effects)
        return np.asarray(np.subtract(columns, fitted, out=fitted)).reshape(values.shape)

    def _solve(self, sums: Matrix, size: float) -> Matrix:
        """Conjugate gradients are quick if the levels are well linked, and else a factor is."""
        by_counts = sparse.diags_array(1 / self._counts)
        effects, unfinished = cg(
            self._gram, sums, rtol=_TOLERANCE, atol=_TOLERANCE * size, maxiter=_MOST_ITERATIONS,
            M=self._preconditioner or by_counts,
        )  # fmt: skip
        if not unfinished:
            return np.asarray(effects)
        if self._preconditioner:
            raise ValueError("the effects of X's many-level categories could not be solved for")
        regular = sparse.csc_array(self._gram + sparse.diags_array(1e-9 * self._counts))
        factor = splu(regular, "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        self._preconditioner = LinearOperator(regular.shape, factor.solve, dtype=float)
        return self._solve(sums, size)


def _inflation(noise: Matrix, probes: Matrix, clusters: Clusters) -> float:
    """The factor by which a robust standard error falls short, since the dummies were fitted too.

    Its square is tr(M) / sum over clusters c of |M_cc|^2. That is 1 for levels that lie within
    clusters, and n / (n - levels) for equal levels across them. Pairs of probes M u estimate it.
    """
    true = seen = 0.0
    for k in range(1, _PROBES):
        weights = probes[:, :k]
        true += np.square(by_cluster(weights * noise[:, [k]], clusters)).sum()
        seen += np.square(by_cluster(weights * probes[:, [k]], clusters)).sum()
    return float(np.sqrt(max(true / (seen or 1), 1)))
