"""How far back each column of a series depends on its past."""

import math

import numpy as np
from scipy import fft, stats

from relusieve.data.categories import Codes
from relusieve.data.columns import Matrix

_FORGOTTEN = 0.1  # an autocorrelation below this ends a series' memory
_LONGEST_SEASON = 0.1  # as a share of the series
_FALSE_SEASONS = 0.01  # the chance of seeing one where there is none


def memory(series: Matrix) -> Codes:
    """The number of lags before the autocorrelation first fades."""
    return np.asarray((_autocorrelations(series) <= _FORGOTTEN).argmax(axis=0))


def reach(series: Matrix) -> Matrix:
    """The root mean square lag k, weighted by the autocorrelations r: the root of

        sum of k^2 r_k / sum of r_k, over k = -L to L.

    Unlike `memory` it sees a slow part beneath much noise, which may hold most of a sum's variance.
    L is the last lag before two neighbouring r have no positive sum (after Geyer 1992), or any
    later one whose r is clearly positive, as a season's is.
    """
    correlations = _autocorrelations(series)
    last = (correlations[:-1] + correlations[1:] <= 0).argmax(axis=0)
    last = np.maximum(last, _last_clear_lag(correlations))
    lags = np.arange(1.0, len(correlations) + 1)
    kept = np.maximum(correlations, 0) * (lags[:, None] <= last)
    return np.asarray(np.sqrt(2 * lags**2 @ kept / (1 + 2 * kept.sum(axis=0))))


def _last_clear_lag(correlations: Matrix) -> Codes:
    """By Bartlett's standard errors, and Bonferroni's rule for the number of lags."""
    near = correlations[: math.ceil(_LONGEST_SEASON * len(correlations))]
    before = np.cumsum(np.square(near), axis=0) - np.square(near)
    errors = np.sqrt((1 + 2 * before) / len(correlations))
    is_clear = near > stats.norm.isf(_FALSE_SEASONS / len(near)) * errors
    return np.asarray((is_clear * np.arange(1, len(near) + 1)[:, None]).max(axis=0))


def _autocorrelations(series: Matrix) -> Matrix:
    """From lag 1 on. The last two are 0, since no rows lie so far apart."""
    series = series - series.mean(axis=0)
    series /= np.abs(series).max(axis=0) + np.finfo(float).tiny  # so that no square overflows
    power = np.square(np.abs(fft.rfft(series, 2 * len(series), axis=0)))
    covariances = fft.irfft(power, axis=0)[: len(series)]
    correlations = covariances[1:] / (covariances[0] + np.finfo(float).tiny)
    return np.pad(correlations, [(0, 2), (0, 0)])
