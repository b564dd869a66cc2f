"""`SieveRegressor`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from relusieve import checks
from relusieve.data import (
    Clusters,
    Estimates,
    Events,
    Matrix,
    Weights,
    centre_and_spread,
    check_clusters,
    event_sizes,
    numeric,
)
from relusieve.estimators.base import SieveEstimator
from relusieve.fitting import EVERY_ROW, Problem, Regression
from relusieve.losses import SQUARED, LossLike, as_residual_loss
from relusieve.table import Table


@dataclass(eq=False, repr=False, kw_only=True)
class SieveRegressor(RegressorMixin, SieveEstimator):
    """An average of weight-bounded networks, chosen by cross-validation.

    With no arguments it picks the bound, the size and the training length within a sieve that grows
    with n. Whatever is given is used as it is.

    Parameters
    ----------
    sieve : Sieve, or a function from n to one, optional
        For the scaled data, except that its `clip` is in y's units.
    optimizer : Nadam, or a function from n to one, optional
    loss : {"squared", "absolute"}, Lp or Quantile
        For the conditional mean, the median, the best Lp fit or a quantile.
    init : str or layers
        As in `train`.
    n_networks : int, optional
        How many to average: by default 8, or 4 from 50,000 rows on.
    standardize : bool
        False gives X and y to the networks as they are, and adds no intercept.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.

    Attributes
    ----------
    sieve_ : Sieve
    networks_ : Networks
        Each lies in `sieve_`. A prediction is `scale_` times their mean, plus `intercept_`.
    scale_ : float
    intercept_ : float
        Solved exactly: no other has a lower loss on the training rows.
    diagnosis_ : Diagnosis
        The figures behind `summary`.

    References
    ----------
    Fabozzi, Fallahgoul, Franstianto and Loeper (2024). Asymptotic properties of ReLU FFN sieve
    estimators.

    Lugosi and Zeger. Nonparametric estimation using neural networks.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (200, 1))
    >>> model = rs.SieveRegressor(random_state=0).fit(X, X[:, 0] ** 2 + rng.normal(0, 0.1, 200))
    >>> model.predict([[1.0], [1.5]]).round().tolist()
    [1.0, 2.0]
    """

    loss: LossLike = "squared"

    def predict(self, X: Any) -> Matrix:
        """The fitted function at each row of X.

        Parameters
        ----------
        X : array or frame, with the columns of `fit`

        Returns
        -------
        array of (n,)
        """
        return self._values(self._evaluate(self._inputs(X)))

    def mean_interval(self, level: float = 0.95) -> Table:
        r"""Theorem 4's interval for the mean of the true function over the rows that were fitted.

        It is centred on the mean of y, which is that of the fit once the intercept is solved, so it
        says nothing else about the fit. It is robust to heteroskedasticity, and to `fit`'s groups.
        With residuals e and clusters c, of which there are G, its variance is

        .. math:: \frac{G}{G - 1} \sum_c \Big(\frac1n \sum_{i \in c} (e_i - \bar e)\Big)^2.

        Parameters
        ----------
        level : float

        Returns
        -------
        Table
            One row: estimate, std_error, ci_low and ci_high.
        """
        check_is_fitted(self)
        if as_residual_loss(self.loss) != SQUARED:
            raise ValueError(f"Theorem 4 is about the squared loss, not {self.loss!r}")
        if self._mean is None:
            raise ValueError("an interval needs a fit with standardize=True or diagnose=True")
        if self._cluster_sizes is not None:
            check_clusters(self._cluster_sizes)
        mean = self._mean.scaled(self._y_scale, self._y_centre)
        return Table(mean.columns(checks.level(level)), index=["mean of f0"])

    def _problem(
        self, z: Matrix, n_linear: int, y: NDArray[Any], weights: Weights, clusters: Clusters
    ) -> Problem:
        loss = as_residual_loss(self.loss)
        y, self._y_centre, self._y_scale = numeric(y), 0.0, 1.0
        if self.standardize:
            self._y_centre, self._y_scale = centre_and_spread(y, weights, loss.is_robust)
        return Regression(
            z, n_linear, (y - self._y_centre) / self._y_scale, weights, clusters, loss
        )

    def _finish(self, problem: Problem, outputs: Matrix, diagnose: bool) -> None:
        assert isinstance(problem, Regression)
        self._offset = problem.offset(outputs) if self.standardize else 0.0
        self.scale_ = self._y_scale * self._ensemble.factor
        self.intercept_ = self._y_centre + self._y_scale * self._offset
        self._cluster_sizes = None if problem.clusters is None else np.bincount(problem.clusters)
        self._mean = self._estimate_mean(problem, outputs) if self.standardize or diagnose else None

    def _estimate_mean(self, problem: Regression, outputs: Matrix) -> Estimates:
        """Residuals in the sample are too small, so they are out of fold where there are any."""
        fitted, shares = outputs + self._offset, problem.weights_of(EVERY_ROW) / len(problem.y)
        if self._ensemble.held_out is not None:
            rows, scores = self._ensemble.held_out
            fitted[rows] = scores
        residuals = problem.y[:, None] - fitted
        residuals -= shares @ residuals
        weights = shares[:, None]
        if (
            self._count is not None and problem.clusters is None
        ):  # a row is so many independent ones
            weights = np.sqrt(weights / self._count)
        events = Events.of(weights, event_sizes(problem.y, residuals[:, 0], problem.clusters))
        mean = np.array([shares @ problem.y])
        return Estimates.of_sums(mean, weights * residuals, problem.clusters, events)

    def _values(self, outputs: Matrix) -> Matrix:
        return self._clip(self._y_scale * outputs[:, 0] + self.intercept_)

    def _training_scores(self, outputs: Matrix) -> Matrix:
        return outputs + self._offset

    def _error(self) -> tuple[str, Callable[[float], float]]:
        loss = as_residual_loss(self.loss)
        return loss.error_name, lambda risk: self._y_scale * risk ** (1 / loss.power)
