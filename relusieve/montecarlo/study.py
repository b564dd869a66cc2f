"""A study's results, and their summaries."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from relusieve import checks
from relusieve.montecarlo import diagnostics, notes, summaries
from relusieve.montecarlo.cells import check_distinct
from relusieve.montecarlo.checkpoint import Checkpoint, design_facts
from relusieve.montecarlo.columns import CONTEXT, LABELS, levels, own_truths, truth_column
from relusieve.montecarlo.experiment import Label
from relusieve.montecarlo.layout import across_sizes
from relusieve.montecarlo.reading import WARNING_COLUMNS, read_tables
from relusieve.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `simulate` returns. Every summary counts the replications that failed or diverged.

    Attributes
    ----------
    results : DataFrame
        A row for each method, n and replication, and for each feature of an inference method.
        A column `design`, if there is one, is the first level of every summary.
        `status` is "ok", "diverged" or "failed", with the `reason`. `rho2` is the mean of
        (fitted - f0)^2 over the sample and `test_rho2` over new points, `q_n` the mean squared
        residual, and `centered_sum` the sum of fitted - f0 over the root of n.
    truth : dict
        With labelled designs, a dict for each. A sample's own is in the column `truth[name]`.
    warnings : DataFrame
        A row for each `message` of a replication. `diagnosis` tells a sieve method's own verdict on
        its fit from a warning that was issued.

    Examples
    --------
    Least squares on a true line has a mean rho2 of 2 / n, so its rate is -1:

    >>> import relusieve as rs
    >>> from sklearn.linear_model import LinearRegression
    >>> design = rs.Design(lambda x: 2 * x[:, 0])
    >>> study = rs.simulate(design, LinearRegression(), n=[20, 2000], replications=40)
    >>> len(study.results)
    80
    >>> rate = study.rate().loc["LinearRegression"]
    >>> print(rate["ci_low"] < -1 < rate["ci_high"])
    True
    """

    results: Table
    truth: dict[str, Any]
    warnings: Table = field(default_factory=lambda: Table(columns=WARNING_COLUMNS))

    def __post_init__(self) -> None:
        check_distinct(self.results)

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
            facts = store.facts()
            truths = {label: facts.get(design_facts(label).truth, {}) for label in store.designs}
            study = study_of(*read_tables(store, store.experiments()), truths)
        notes.warn_of(study.results, study.truth, study.warnings)
        return study

    def notes(self) -> list[str]:
        """What should be known before the figures are trusted."""
        return [
            *notes.on_lost_and_mixed(self.results),
            *notes.on_truth(self.results, self.truth),
            *notes.on_warnings(self.warnings),
            *notes.on_missing_companions(self.results),
        ]

    def summary(
        self,
        statistics: str | Sequence[str] | None = None,
        level: float = 0.95,
        alpha: float | None = None,
    ) -> Table:
        r"""A row for each method, n and statistic. Each figure has its Monte Carlo standard error.

        It has the mean, median, sd and 5% and 95% quantiles. A statistic with a true value also has
        its bias, empirical_se and rmse. With a companion `<name>_std_error`, or `<name>_ci_low` and
        `<name>_ci_high`, or `<name>_p_value`, it has model_se, coverage, the intervals' mean
        ci_length, and rejection_rate. Those leave out the `incomplete` replications, whose
        companion is NaN. An inference method's `estimate` has the true value of its feature.

        Parameters
        ----------
        statistics : str or list of str, optional
            Columns of `results`; by default all.
        level : float
            The chance that an interval covers, for those that it makes from a standard error.
        alpha : float, optional
            The size of the tests; by default 1 - level.

        Returns
        -------
        Table

        Notes
        -----
        Over R replications with estimates :math:`t_r` of a true value :math:`\theta`, and standard
        errors :math:`s_r`:

        .. math::

            \text{bias} = \bar t - \theta, \quad
            \text{rmse}^2 = \frac1R \sum_r (t_r - \theta)^2, \quad
            \text{model se}^2 = \frac1R \sum_r s_r^2.

        `empirical_se` is the standard deviation of the :math:`t_r - \theta`, where each
        replication may have its own :math:`\theta`; `truth` is their mean. A share p, such as the
        coverage, has the Monte Carlo standard error :math:`\sqrt{p (1 - p) / R}`.

        References
        ----------
        Morris, T. P., White, I. R. and Crowther, M. J. (2019). Using simulation studies to
        evaluate statistical methods. *Statistics in Medicine* 38, 2074-2102.

        Maritz, J. S. and Jarrett, R. G. (1978). A note on estimating the variance of the sample
        median. *Journal of the American Statistical Association* 73, 194-196.
        """
        level = checks.level(level)
        if alpha is None:
            alpha = round(1 - level, 12)
        alpha = checks.real("alpha, the size of a test,", alpha, 0, 0.5)
        return summaries.by_cell(
            self.results, self.truth, self._statistics(statistics), level, alpha
        )

    def table(
        self,
        statistics: str | Sequence[str] = "rho2",
        figures: str | Sequence[str] = "mean",
        digits: int | Mapping[str, int] | None = None,
        *,
        errors: bool = True,
        level: float = 0.95,
        alpha: float | None = None,
    ) -> Table:
        """A manuscript's table, as text: designs and methods down, and sample sizes across.

        If any replication was lost, further columns count them.

        Parameters
        ----------
        statistics : str or list of str
            Columns of `results`.
        figures : str or list of str
            Columns of `summary`, such as "bias", "rmse", "coverage" and "ci_length".
        digits : int or {figure: int}, optional
            The decimals, as in `Table.compact`.
        errors : bool
            Whether each figure has its Monte Carlo standard error, in parentheses.
        level, alpha : float
            As in `summary`.

        Returns
        -------
        Table
        """
        summary = self.summary(statistics, level, alpha)
        if summary.empty:
            raise ValueError(f"no method gives {statistics!r}: choose among the results' columns")
        return across_sizes(summary, checks.listed(figures), digits, errors)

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

        References
        ----------
        Fabozzi, F. J., Fallahgoul, H., Franstianto, V. and Loeper, G. (2024). Asymptotic
        properties of ReLU FFN sieve estimators. Theorem 4 and Table 2.

        Lilliefors, H. W. (1967). On the Kolmogorov-Smirnov test for normality with mean and
        variance unknown. *Journal of the American Statistical Association* 62, 399-402.
        """
        self._statistics(statistic)
        sigma = None if sigma is None else checks.positive("sigma", sigma)
        return diagnostics.normality_by_cell(self.results, statistic, sigma)

    def rate(self, statistic: str = "rho2", level: float = 0.95) -> Table:
        """Each method's slope of log mean `statistic` on log n, with a Monte Carlo interval.

        `theorem_slope` is that of (C* / n)^(2/3) over the same sizes: Theorem 3's bound on rho2,
        apart from the approximation error.

        Parameters
        ----------
        statistic : str
            A column of `results`.
        level : float
            The chance that the interval covers.

        Returns
        -------
        Table

        References
        ----------
        Fabozzi, F. J., Fallahgoul, H., Franstianto, V. and Loeper, G. (2024). Asymptotic
        properties of ReLU FFN sieve estimators. Theorem 3.
        """
        self._statistics(statistic)
        return diagnostics.rates(self.results, statistic, checks.level(level))

    def __repr__(self) -> str:
        by_cell = self.results.groupby(levels(self.results, "method", "n"), sort=False)
        counts = by_cell["replication"].nunique().unstack().to_string()
        return "\n".join(["Study with these replications:", counts, *self.notes()])

    def _statistics(self, wanted: str | Sequence[str] | None) -> list[str]:
        columns = self.results.select_dtypes("number")
        numeric = [str(name) for name in columns if name not in ("design", *LABELS)]
        if wanted is not None:
            return [checks.choice("a statistic", name, numeric) for name in checks.listed(wanted)]
        context = [*CONTEXT, *map(truth_column, own_truths(numeric))]
        companions = ("std_error", "ci_low", "ci_high")
        return [name for name in numeric if name not in context and not name.endswith(companions)]


def study_of(results: Table, remarks: Table, truths: dict[Label, dict[str, float]]) -> Study:
    truth: Any = truths.get(None, truths)
    return Study(results, truth, remarks)
