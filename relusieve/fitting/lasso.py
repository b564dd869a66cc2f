"""The lasso, for a few weak signals among many inputs."""

import numpy as np
from sklearn.linear_model import enet_path

from relusieve.data import Matrix

_MOST_COLUMNS = 500  # beyond these, only those most correlated with y are searched
_L1_RATIO = 0.98  # a trace of a ridge penalty lets the descent converge on collinear columns


def lasso_path(z: Matrix, y: Matrix, weights: Matrix, penalties: Matrix) -> Matrix:
    """Coefficients as (penalties, 1 + d, 1), for columns that are each scaled to one deviation.

    The penalties descend. One of c keeps out a column whose correlation with what the others leave
    of y is under c / sqrt(n), as a share of y's deviation. So c is like a t statistic.
    """
    (n, d), total = z.shape, weights.sum()
    centre, level, root = weights @ z / total, weights @ y / total, np.sqrt(weights / total)
    a, b = (z - centre) * root[:, None], (y - level) * root
    deviations, spread = np.sqrt(np.einsum("ij,ij->j", a, a)), np.linalg.norm(b) or 1.0
    scales = 1 / np.where(deviations > 1e-9 * deviations.max(), deviations, np.inf)
    correlations = scales * (b @ a) / spread
    kept = np.sort(np.argsort(-np.abs(correlations), kind="stable")[:_MOST_COLUMNS])
    a = a[:, kept] if len(kept) < d else a
    gram, correlations = (a.T @ a) * np.outer(scales[kept], scales[kept]), correlations[kept]

    # With `precompute`, scikit-learn reads only X's shape and y's norm, so one row stands for all.
    _, path, _ = enet_path(
        np.zeros((1, len(kept))), np.ones(1), l1_ratio=_L1_RATIO, alphas=penalties / np.sqrt(n),
        precompute=gram, Xy=correlations, check_input=False, tol=1e-4, max_iter=100_000,
    )  # fmt: skip
    slopes = np.zeros((len(penalties), d))
    slopes[:, kept] = path.T * spread * scales[kept]
    return np.column_stack([level - slopes @ centre, slopes])[..., None]
