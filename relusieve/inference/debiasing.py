"""An estimate as the networks' own figure, plus a weighted sum of their residuals."""

from dataclasses import replace

import numpy as np

from relusieve.estimators.columns import Matrix
from relusieve.estimators.uncertainty import Clusters, Estimates, by_cluster
from relusieve.inference.least_squares import LeastSquares


def debiased(
    figures: Matrix,
    residuals: Matrix,
    weights: Matrix,
    fit: LeastSquares,
    clusters: Clusters,
    *,
    jackknife: bool,
) -> tuple[Estimates, Matrix]:
    """The estimates, and their errors' independent terms.

    `figures` and `weights` have a row for each observation and a column for each estimate. The
    weights balance the columns of `fit`, so no error of the networks within their span matters.
    """
    mean = figures.mean(axis=0)
    errors = fit.errors(residuals, clusters, jackknife)
    terms = by_cluster((figures - mean) / len(figures) + weights * errors[:, None], clusters)
    return Estimates.of(mean + residuals @ weights, terms), terms


def allowing_for_bias(estimates: Estimates, by_series_alone: Matrix, n: int) -> Estimates:
    """What networks add to least squares on the series is what no residual can check.

    At 500 rows they were about as far off as that addition is large, in designs where it was large.
    So it counts as one more error, which falls at Theorem 3's rate.
    """
    doubt = (estimates.values - by_series_alone) * min(500 / n, 1) ** (1 / 3)
    return replace(estimates, errors=np.hypot(estimates.errors, doubt))
