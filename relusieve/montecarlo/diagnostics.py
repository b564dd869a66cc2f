"""What a study says about the theorems: the rate of convergence, and normality."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from relusieve.montecarlo.cells import as_table, cells
from relusieve.montecarlo.summaries import Figures, Values
from relusieve.table import Table

FEWEST_FOR_NORMALITY = 20  # below this, D'Agostino and Pearson's test of kurtosis is not valid
_TESTS = ("ks", "sw", "ap", "lilliefors", "unstandardized_ks")


def normality_by_cell(results: pd.DataFrame, statistic: str, sigma: float | None) -> Table:
    records = []
    for labels, rows in cells(results, "method", "n"):
        noise = np.sqrt(rows["noise_variance"].mean()) if "noise_variance" in rows else np.nan
        values = rows[statistic].dropna().to_numpy(float)
        records.append(labels | normality(values, sigma or noise))
    return as_table(records, "method", "n", "feature")


def rates(results: pd.DataFrame, statistic: str, level: float) -> Table:
    if results["n"].nunique() < 2:
        raise ValueError("a rate needs two or more sample sizes")
    records = [
        labels | convergence(rows, statistic, level) for labels, rows in cells(results, "method")
    ]
    return as_table(records, "method", "feature")


def normality(values: Values, sigma: float) -> Figures:
    from statsmodels.stats.diagnostic import lilliefors  # it takes half a second to import

    found: dict[str, Any] = dict.fromkeys(_TESTS, (np.nan, np.nan))
    sd = values.std(ddof=1) if len(values) > 1 else np.nan
    if len(values) >= FEWEST_FOR_NORMALITY and sd > 0:
        standardized = (values - values.mean()) / sd
        found["ks"] = stats.kstest(standardized, "norm")[:2]
        if len(values) <= 5000:  # SciPy's limit for its p-value
            found["sw"] = stats.shapiro(standardized)[:2]
        found["ap"] = stats.normaltest(standardized)[:2]
        found["lilliefors"] = lilliefors(standardized)
        if sigma > 0:
            found["unstandardized_ks"] = stats.kstest(values / sigma, "norm")[:2]
    figures = {"mean": values.mean() if len(values) else np.nan, "sd": sd, "sigma": sigma}
    for name, (statistic, p_value) in found.items():
        figures |= {name: statistic, f"{name}_p": p_value}
    return figures


def convergence(rows: pd.DataFrame, statistic: str, level: float) -> Figures:
    """The least-squares slope of the log of one method's mean statistic on log n."""
    by_n = rows.groupby("n")[statistic].agg(["mean", "sem", "count"])
    figures = dict.fromkeys(["slope", "std_error", "ci_low", "ci_high", "theorem_slope"], np.nan)
    if len(by_n) < 2 or not (by_n["mean"] > 0).all():
        return figures
    centred = np.log(by_n.index.to_numpy(float))
    centred -= centred.mean()
    contrast = centred / (centred @ centred)  # the slope of any v on log n is contrast @ v
    slope = contrast @ np.log(by_n["mean"].to_numpy())
    # Sizes are drawn independently, and by the delta method Var(log mean) = (sem / mean)^2.
    error = np.sqrt(contrast**2 @ (by_n["sem"] / by_n["mean"]).to_numpy() ** 2)
    half_width = stats.t.isf((1 - level) / 2, by_n["count"].min() - 1) * error
    figures |= {
        "slope": slope,
        "std_error": error,
        "ci_low": slope - half_width,
        "ci_high": slope + half_width,
    }
    if statistic.endswith("rho2") and "log_c_star" in rows:
        sizes = rows.groupby("n")[["log_c_star", "n_parameters"]].mean()
        log_c = sizes["log_c_star"].to_numpy()
        if np.isinf(log_c).any():  # under a fixed bound that is too large to bind, C* grows as W
            log_c = np.log(sizes["n_parameters"].to_numpy())
        figures["theorem_slope"] = 2 / 3 * (contrast @ log_c - 1)  # that of (C* / n)^(2/3)
    return figures
