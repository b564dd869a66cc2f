"""`SieveRegressor`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np
from scipy.special import xlogy
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils.validation import check_is_fitted

from relusieve import checks
from relusieve.data import (
    Estimates,
    Events,
    Matrix,
    Observations,
    centre_and_spread,
    event_sizes,
    numeric,
)
from relusieve.estimators.base import SieveEstimator
from relusieve.fitting import EVERY_ROW, Model, Objective, Problem, Regression
from relusieve.losses import (
    SQUARED,
    LossLike,
    Poisson,
    Quantile,
    ResidualLoss,
    Signature,
    as_residual_loss,
)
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
    optimizer : Nadam or Adam, or a function from n to one, optional
    loss : {"squared", "absolute", "poisson"}, Lp or Quantile
        For the conditional mean, the median, a positive mean through a log link, the best Lp fit,
        or one or several quantiles.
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
        Each lies in `sieve_`, and takes `network_inputs(X)`. A prediction is `scale_` times their
        mean, plus `intercept_`; under the Poisson loss, the exponential of that. Several quantiles'
        come level after level.
    scale_ : float, or an array for several quantiles
    intercept_ : float, or an array for several quantiles
        Solved for the least loss on the training rows.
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
        array of (n,), or (n, levels) for several quantiles
            These are in the order of their levels' list, and never cross.
        """
        return self._values(self._evaluate(self._inputs(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared; or for several quantiles, the mean share of the check loss that they explain.

        Parameters
        ----------
        X : array or frame, with the columns of `fit`
        y : array of (n,)
        sample_weight : array of (n,), optional

        Returns
        -------
        float
        """
        check_is_fitted(self)
        if not _has_levels(self._loss):
            return float(super().score(X, y, sample_weight))
        by_level = zip(self.predict(X).T, checks.listed(self._loss.tau), strict=True)
        shares = [
            d2_pinball_score(y, f, sample_weight=sample_weight, alpha=tau) for f, tau in by_level
        ]
        return float(np.mean(shares))

    def mean_interval(self, level: float = 0.95) -> Table:
        r"""Theorem 4's interval for the mean of the true function over the rows that were fitted.

        It is centred on the mean of y, which is that of the fit once the intercept is solved, so it
        says nothing else about the fit. It is robust to heteroskedasticity, and to `fit`'s groups
        and time. With residuals e and clusters c, of which there are G, its variance is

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
        if self._loss != SQUARED:
            raise ValueError(f"Theorem 4 is about the squared loss, not {self.loss!r}")
        if self._mean is None:
            raise ValueError("an interval needs a fit with standardize=True or diagnose=True")
        if self._shortage:
            raise ValueError(self._shortage)
        if self._undeclared:
            warnings.warn(self._undeclared, stacklevel=2)
        mean = self._mean.scaled(self._y_scale, self._y_centre)
        return Table(mean.columns(checks.level(level)), index=["mean of f0"])

    def _problem(self, z: Matrix, n_linear: int, sample: Observations) -> Problem:
        self._loss = loss = _regression_loss(self.loss)
        y, weights = numeric(sample.y), sample.weights
        if isinstance(loss, Poisson) or _has_levels(loss):
            return self._model(z, n_linear, replace(sample, y=y))
        self._y_centre: Any = 0.0
        self._y_scale: Any = 1.0
        if self.standardize:
            self._y_centre, self._y_scale = centre_and_spread(y, weights, loss.is_robust)
        y = (y - self._y_centre) / self._y_scale
        return Regression(z, n_linear, y, weights, sample.dependence, loss)

    def _model(self, z: Matrix, n_linear: int, sample: Observations) -> Model:
        """The problem of a loss that is not of one residual."""
        loss, y = self._loss, sample.y
        outputs = loss.outputs if isinstance(loss, Quantile) else None
        objective = Objective.of(loss, Signature(outputs), sample)
        if isinstance(loss, Poisson) and not y.any():
            raise ValueError("y cannot be 0 in every row for the Poisson loss")
        problem = Model.of(z, n_linear, sample.dependence, objective, np.empty(0), self.standardize)
        centre, scale = problem.frame.centre, problem.frame.directions.diagonal()
        self._y_centre, self._y_scale = (centre, scale) if outputs else (centre[0], scale[0])
        origin, unit = problem.loss_units
        if isinstance(loss, Poisson):  # the deviance is twice the excess over a perfect fit's loss
            perfect = float(np.average(y - xlogy(y, y), weights=sample.weights))
            origin, unit = 2 * (origin - perfect), 2 * unit
        self._loss_units = origin, unit
        return problem

    def _finish(self, problem: Problem, outputs: Matrix, diagnose: bool) -> None:
        assert isinstance(problem, Regression | Model)
        self._offset: Any = problem.offset(outputs) if self.standardize else 0.0
        self.scale_ = self._y_scale * self._ensemble.factor
        intercept = self._y_centre + self._y_scale * self._offset
        self.intercept_ = intercept if problem.outputs else np.asarray(intercept).item()
        self._shortage = problem.dependence.shortage
        self._mean = None
        if isinstance(problem, Regression) and (self.standardize or diagnose):
            self._mean = self._estimate_mean(problem, outputs)

    def _estimate_mean(self, problem: Regression, outputs: Matrix) -> Estimates:
        """Residuals in the sample are too small, so they are out of fold where there are any."""
        fitted, shares = outputs + self._offset, problem.weights_of(EVERY_ROW) / len(problem.y)
        residuals = problem.y[:, None] - self._ensemble.out_of_fold(fitted)
        residuals -= shares @ residuals
        weights = shares[:, None]
        clusters = problem.dependence.clusters
        if self._count is not None and clusters is None:  # a row is so many independent ones
            weights = np.sqrt(weights / self._count)
        events = Events.of(weights, event_sizes(problem.y, residuals[:, 0], clusters))
        mean = np.array([shares @ problem.y])
        return Estimates.of_sums(mean, weights * residuals, problem.dependence, events)

    def _values(self, outputs: Matrix) -> Matrix:
        f = self._y_scale * outputs + self.intercept_
        return self._clip(self._loss.prediction(f if _has_levels(self._loss) else f[:, 0]))

    def _training_scores(self, outputs: Matrix) -> Matrix:
        scores: Matrix = outputs + self._offset
        if _has_levels(self._loss):  # as they are predicted, without crossing
            quantiles = self._loss.prediction(self._y_centre + self._y_scale * scores)
            scores = (quantiles - self._y_centre) / self._y_scale
        return scores

    def _error(self) -> tuple[str, Callable[[float], float]]:
        loss = self._loss
        if isinstance(loss, Poisson) or _has_levels(loss):
            origin, unit = self._loss_units
            name = "deviance" if isinstance(loss, Poisson) else loss.error_name
            return name, lambda risk: origin + unit * risk
        return loss.error_name, lambda risk: self._y_scale * risk ** (1 / loss.power)


def _regression_loss(given: LossLike) -> ResidualLoss | Poisson:
    if isinstance(given, ResidualLoss | Poisson):
        return given
    if callable(given) and not isinstance(given, type):
        raise ValueError("SieveRegressor takes no function as its loss: use SieveModel for that")
    names = ("squared", "absolute", "poisson")
    name = checks.choice("loss, unless it is an Lp or a Quantile,", given, names)
    return Poisson() if name == "poisson" else as_residual_loss(name)


def _has_levels(loss: object) -> TypeGuard[Quantile]:
    return isinstance(loss, Quantile) and loss.outputs is not None
