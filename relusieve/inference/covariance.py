"""Whether the residuals under a null hypothesis covary with a direction, which they should not."""

from dataclasses import replace

import numpy as np
from scipy import stats

from relusieve.data import Estimates, Matrix
from relusieve.inference.debiasing import bias_allowance
from relusieve.inference.sample import Data


def along_learnt(data: Data, residuals: Matrix, direction: Matrix) -> tuple[float, float, float]:
    """The statistic, its one-sided p-value and its df, for a direction that was learnt out of fold.

    Each pair of rows enters twice, as each one's noise shapes the other's direction. That up to
    doubles the variance that independent products would have.
    """
    (statistic,), (df,) = covariances(data, residuals, direction, direction, 2)
    return statistic, float(stats.t.sf(statistic, df)), df


def covariances(
    data: Data, residuals: Matrix, directions: Matrix, by_series: Matrix, inflation: float
) -> tuple[Matrix, Matrix]:
    """The residuals' covariance with each direction, in standard errors; and each one's df."""
    shares, absorbed = data.shares[:, None], data.series.absorbed
    real = np.minimum(residuals.std(), directions.std(axis=0)) > 1e-7  # or it is all rounding
    weights = real * directions * shares
    values = residuals @ weights
    factor = np.sqrt(inflation) * (absorbed.inflation if absorbed else 1)
    terms = factor * (residuals[:, None] * weights - shares * values)
    estimates = Estimates.of_sums(values, terms, data.dependence, data.events(weights, residuals))
    allowances = np.abs(bias_allowance(values - data.y @ (shares * by_series), data))
    return replace(estimates, allowances=allowances).ratios, estimates.df
