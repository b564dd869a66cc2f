"""Summaries over replications, each with its Monte Carlo standard error (MCSE).

The measures of performance are those of Morris, White and Crowther (2019).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from relusieve.montecarlo.cells import as_table, cells, true_value
from relusieve.table import Table

Values = NDArray[np.float64]
Figures = dict[str, float]

COMPANIONS = ("std_error", "ci_low", "ci_high", "p_value")
_PERFORMANCE = (
    *("incomplete", "truth", "bias", "empirical_se", "rmse", "model_se"),
    *("coverage", "ci_length", "rejection_rate"),
)


def companion(name: str, suffix: str) -> str:
    return suffix if name == "estimate" else f"{name}_{suffix}"


def by_cell(
    results: pd.DataFrame, truths: Mapping[Any, Any], names: list[str], level: float, alpha: float
) -> Table:
    """The figures of each of these statistics, in each cell that has it."""
    records = []
    for labels, rows in cells(results, "method", "n"):
        columns = {name: _floats(rows[name]) for name in names}
        present = [name for name in names if not np.isnan(columns[name]).all()]
        if rows.empty:  # its lost replications must still be counted
            present = names[:1]
        for name in present:
            values = columns[name][~np.isnan(columns[name])]
            record = labels | {"statistic": name, "missing": len(rows) - len(values)}
            with np.errstate(all="ignore"):
                record |= describe(values)
                if len(values) and name.endswith("p_value"):
                    record |= rejection(values, alpha)
                elif len(values):
                    truth = true_value(truths, labels, rows, name)
                    record |= performance(rows, name, truth, level, alpha)
            records.append(record)
    table = as_table(records, "method", "n", "feature", "statistic")
    return Table(table[_in_order(table)])


def _in_order(columns: Any) -> list[str]:
    """The same, whichever cell first had each figure."""
    ranks = {name: rank for rank, name in enumerate(_PERFORMANCE)}
    return sorted(columns, key=lambda name: ranks.get(name.removesuffix("_mcse"), -1))


def describe(values: Values) -> Figures:
    """The mean, the median, and the spread as a standard deviation and two quantiles."""
    figures = _mean("mean", values) | _quantile("median", values, 0.5) | _deviation("sd", values)
    return figures | _quantile("q05", values, 0.05) | _quantile("q95", values, 0.95)


def performance(
    rows: pd.DataFrame,
    name: str,
    truth: "float | pd.Series[float] | None",
    level: float = 0.95,
    alpha: float = 0.05,
) -> Figures:
    """How the estimate in column `name` did, with whichever of its companions are in `rows`.

    Intervals and tests that are not given are the normal ones of its standard error. Each figure
    is of the rows that have what it needs, and `incomplete` counts those that lack any of that.
    Where each replication has its own truth, `empirical_se` is the deviation of the errors.
    """
    estimates = _floats(rows[name])
    estimated = ~np.isnan(estimates)
    estimates = estimates[estimated]
    own_truth = truth.to_numpy(float)[estimated] if isinstance(truth, pd.Series) else None

    def column(suffix: str) -> Values | None:
        if companion(name, suffix) not in rows:
            return None
        values = _floats(rows[companion(name, suffix)])[estimated]
        return None if np.isnan(values).all() else values

    figures: Figures = {}
    companions = [column(suffix) for suffix in COMPANIONS]
    std_errors, low, high, p_values = companions
    if given := [each for each in [*companions, own_truth] if each is not None]:
        figures["incomplete"] = int(np.isnan(given).any(axis=0).sum())
    if std_errors is not None and (low is None or high is None):
        half_width = -special.ndtri((1 - level) / 2) * std_errors
        low, high = estimates - half_width, estimates + half_width
    if std_errors is not None and p_values is None:
        z = np.where((estimates == 0) & (std_errors == 0), 0, estimates / std_errors)
        p_values = 2 * special.ndtr(-np.abs(z))
    if truth is not None:
        true = np.full(len(estimates), truth) if own_truth is None else own_truth
        known = ~np.isnan(true)
        errors, varies = (estimates - true)[known], len(np.unique(true[known])) != 1
        figures["truth"] = true[known].mean() if varies else true[known][0]
        figures |= _mean("bias", errors)
        figures |= _deviation("empirical_se", errors if varies else estimates[known])
        figures |= _root_mean_square("rmse", errors)
        if std_errors is not None:
            figures |= _root_mean_square("model_se", std_errors[~np.isnan(std_errors)])
        if low is not None and high is not None:
            covers = (low <= true) & (true <= high)
            figures |= _share("coverage", covers[known & ~np.isnan(low) & ~np.isnan(high)])
    if low is not None and high is not None:
        figures |= _mean("ci_length", (high - low)[~np.isnan(high - low)])
    if p_values is not None:
        figures |= rejection(p_values, alpha)
    return figures


def rejection(p_values: Values, alpha: float) -> Figures:
    return _share("rejection_rate", p_values[~np.isnan(p_values)] < alpha)


def _floats(column: "pd.Series[Any]") -> Values:
    return column.to_numpy(float, na_value=np.nan)


def _with_error(name: str, value: Any, error: Any) -> Figures:
    return {name: float(value), f"{name}_mcse": float(error)}


def _mean(name: str, values: Values) -> Figures:
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return _with_error(name, values.mean() if len(values) else np.nan, error)


def _share(name: str, hits: NDArray[np.bool_]) -> Figures:
    if not len(hits):
        return _with_error(name, np.nan, np.nan)
    p = hits.mean()
    return _with_error(name, p, np.sqrt(p * (1 - p) / len(hits)))


def _root_mean_square(name: str, values: Values) -> Figures:
    """By the delta method, its error is the mean square's over twice the root."""
    mean_square, error = _mean(name, values**2).values()
    root = np.sqrt(mean_square)
    return _with_error(name, root, error / (2 * root) if mean_square else 0.0)


def _deviation(name: str, values: Values) -> Figures:
    """Its error comes from the fourth moment, since errors of fit are far from normal."""
    if len(values) < 2:
        return _with_error(name, np.nan, np.nan)
    bessel = np.sqrt(len(values) / (len(values) - 1))
    return _root_mean_square(name, (values - values.mean()) * bessel)


def _quantile(name: str, values: Values, tau: float) -> Figures:
    """Its error is that of the bootstrap, worked out exactly (Maritz and Jarrett, 1978).

    The k-th smallest of R resampled values is the i-th smallest of the sample with probability
    B(i / R) - B((i - 1) / R), where B is the distribution function of Beta(k, R + 1 - k).
    SciPy's `mjci` rounds k, and so has no error for the 5% quantile of a few replications.
    """
    count = len(values)
    if count < 2:
        return _with_error(name, values[0] if count else np.nan, np.nan)
    rank = tau * (count - 1) + 1
    probabilities = np.diff(special.betainc(rank, count + 1 - rank, np.arange(count + 1) / count))
    ordered = np.sort(values)
    mean = probabilities @ ordered
    variance = probabilities @ (ordered - mean) ** 2
    return _with_error(name, np.interp(rank - 1, np.arange(count), ordered), np.sqrt(variance))
