"""A study's results, and their summaries."""

import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from relusieve import checks
from relusieve.montecarlo import diagnostics, summaries
from relusieve.montecarlo.checkpoint import Checkpoint
from relusieve.montecarlo.scoring import CONTEXT, LABELS, SCORES, Row
from relusieve.table import Table

_STATUSES = ("ok", "diverged", "failed")
_ROWS_AT_ONCE = 5000  # as Python objects, on the way into the DataFrame


class StudyWarning(UserWarning):
    """Replications failed or diverged, or a method's come from several releases or back ends."""


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `simulate` returns. Every summary counts the replications that failed or diverged.

    Attributes
    ----------
    results : DataFrame
        A row for each method, n and replication, and for each feature of an inference method.
        `status` is "ok", "diverged" or "failed", with the `reason`. `rho2` is the mean of
        (fitted - f0)^2 over the sample and `test_rho2` over new points, `q_n` the mean squared
        residual, and `centered_sum` the sum of fitted - f0 over the root of n.
    truth : dict
    """

    results: Table
    truth: dict[str, float]

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Study":
        """All that a checkpoint holds, finished or not. It holds no code, and none is run.

        Parameters
        ----------
        path : path

        Returns
        -------
        Study
        """
        with Checkpoint(path, create=False) as store:
            return read_study(store, store.methods())

    def notes(self) -> list[str]:
        """What should be known before the figures are trusted."""
        notes = []
        for method, rows in self.results.filter([*LABELS, "release", "backend"]).groupby(
            "method", sort=False
        ):
            if len(lost := rows[rows["status"] != "ok"]):
                notes.append(
                    f"{len(lost):,} replications of {method!r} failed or diverged. "
                    f"The commonest reason: {lost['reason'].mode()[0]}"
                )
            if len(origins := rows[["release", "backend"]].drop_duplicates()) > 1:
                listed = ", ".join(
                    f"{release} on {backend}" for release, backend in origins.to_numpy()
                )
                notes.append(f"The results of {method!r} mix releases or back ends: {listed}")
        return notes

    def summary(self, statistics: str | Sequence[str] | None = None, level: float = 0.05) -> Table:
        """A row for each method, n and statistic. Each figure has its Monte Carlo standard error.

        It has the mean, median, sd and 5% and 95% quantiles. A statistic with a true value also has
        its bias, empirical_se and rmse. With a companion `<name>_std_error`, or `<name>_ci_low` and
        `<name>_ci_high`, or `<name>_p_value`, it has model_se, coverage and rejection_rate at
        `level`. An inference method's `estimate` has the true value of its feature.

        Parameters
        ----------
        statistics : str or list of str, optional
            Columns of `results`; by default all.
        level : float
            Of the tests, and one minus that of the intervals that it makes.

        Returns
        -------
        Table
        """
        level, records = checks.real("level", level, 0, 1), []
        names = self._statistics(statistics)
        for labels, rows in self._cells(["method", "n", "feature"]):
            present = [name for name in names if rows[name].notna().any()]
            for name in present or (names[:1] if rows.empty else []):
                values = rows[name].dropna().to_numpy(float)
                record = labels | {"statistic": name, "missing": len(rows) - len(values)}
                with np.errstate(all="ignore"):
                    record |= summaries.describe(values)
                    truth = self.truth.get(
                        labels.get("feature", "") if name == "estimate" else name,
                        self.truth.get(name),
                    )
                    if len(values) and name.endswith("p_value"):
                        record |= summaries.rejection(values, level)
                    elif len(values):
                        record |= summaries.performance(rows, name, truth, level)
                records.append(record)
        return _table(records, ["method", "n", "feature", "statistic"])

    def normality(self, statistic: str = "centered_sum", sigma: float | None = None) -> Table:
        """Tests of Theorem 4, for each method and n. Each needs 20 replications.

        `ks`, `sw` and `ap` are Kolmogorov-Smirnov, Shapiro-Wilk and D'Agostino-Pearson on the
        standardised statistic, as in the paper. That `ks` is far too lenient, and `lilliefors`
        corrects it. `unstandardized_ks` tests the theorem's own claim, N(0, sigma^2), where sigma
        is by default the standard deviation of all the noise that was drawn.

        Parameters
        ----------
        statistic : str
            A column of `results`.
        sigma : float, optional

        Returns
        -------
        Table
        """
        self._statistics(statistic)
        records = []
        for labels, rows in self._cells(["method", "n", "feature"]):
            noise = np.sqrt(rows["noise_variance"].mean()) if "noise_variance" in rows else np.nan
            spread = noise if sigma is None else checks.positive("sigma", sigma)
            records.append(
                labels | diagnostics.normality(rows[statistic].dropna().to_numpy(float), spread)
            )
        return _table(records, ["method", "n", "feature"])

    def rate(self, statistic: str = "rho2", level: float = 0.05) -> Table:
        """Each method's slope of log mean `statistic` on log n, with a Monte Carlo interval.

        `theorem_slope` is that of (C* / n)^(2/3) over the same sizes: Theorem 3's bound on rho2,
        apart from the approximation error.

        Parameters
        ----------
        statistic : str
            A column of `results`.
        level : float
            One minus the level of the interval.

        Returns
        -------
        Table
        """
        self._statistics(statistic)
        level = checks.real("level", level, 0, 1)
        if self.results["n"].nunique() < 2:
            raise ValueError("a rate needs two or more sample sizes")
        cells = self._cells(["method", "feature"])
        records = [
            labels | diagnostics.convergence(rows, statistic, level) for labels, rows in cells
        ]
        return _table(records, ["method", "feature"])

    def __repr__(self) -> str:
        counts = self.results.groupby(["method", "n"], sort=False)["replication"].nunique()
        return "\n".join(
            ["Study with these replications:", counts.unstack().to_string(), *self.notes()]
        )

    def _statistics(self, wanted: str | Sequence[str] | None) -> list[str]:
        numeric = [str(name) for name in self.results.select_dtypes("number") if name not in LABELS]
        if wanted is not None:
            return [checks.choice("a statistic", name, numeric) for name in checks.listed(wanted)]
        return [
            name
            for name in numeric
            if name not in CONTEXT and not name.endswith(("std_error", "ci_low", "ci_high"))
        ]

    def _cells(self, keys: list[str]) -> Iterator[tuple[Row, pd.DataFrame]]:
        """Each cell's labels and counts, and its rows that are ok. A lost replication has no
        feature, so it counts against all of them."""
        outer = [key for key in keys if key != "feature"]
        for values, cell in self.results.groupby(outer, sort=False):
            counts = defaultdict(
                int, cell.drop_duplicates(["n", "replication"])["status"].value_counts()
            )
            labels: Row = dict(zip(outer, values, strict=True))
            labels |= {"replications": sum(counts.values())} | {
                status: counts[status] for status in _STATUSES
            }
            ok = cell[cell["status"] == "ok"]
            if "feature" not in cell or ok.empty:
                yield labels | dict.fromkeys({"feature"} & set(cell), ""), ok
                continue
            for feature, rows in ok.groupby(ok["feature"].fillna(""), sort=False):
                yield labels | {"feature": feature}, rows


def read_study(
    store: Checkpoint,
    methods: list[str],
    sizes: list[int] | None = None,
    replications: float = np.inf,
) -> Study:
    rows = (
        {"method": method, "n": n, "replication": index} | _interned(row)
        for method in methods
        for n, index, stored in store.rows(method)
        if index < replications and (sizes is None or n in sizes)
        for row in stored
    )
    chunks = iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])
    results = pd.concat(list(map(pd.DataFrame, chunks)) or [pd.DataFrame()], ignore_index=True)
    own = [name for name in results if name not in (*LABELS, *SCORES, *CONTEXT)]
    labels = [name for name in LABELS if name != "feature" or name in results]
    columns = [*labels, *SCORES, *own, *(name for name in CONTEXT if name in results)]
    study = Study(
        Table(results.reindex(columns=columns).infer_objects()), store.facts().get("truth", {})
    )
    for note in study.notes():
        warnings.warn(note, StudyWarning, stacklevel=3)
    return study


def _interned(row: Row) -> Row:
    return {
        name: sys.intern(value) if isinstance(value, str) else value for name, value in row.items()
    }


def _table(records: list[dict[str, Any]], index: list[str]) -> Table:
    frame = pd.DataFrame(records)
    return Table(frame.set_index([name for name in index if name in frame]) if records else frame)
