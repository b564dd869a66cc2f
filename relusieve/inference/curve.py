"""`EffectCurve`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from relusieve import checks
from relusieve.data import Matrix
from relusieve.fitting import Fitting, together
from relusieve.inference.base import Inference, OverlapWarning
from relusieve.inference.conditioning import given_the_rest
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.features import find
from relusieve.inference.identification import derived_from, free_dimensions
from relusieve.inference.plots import plot_curve
from relusieve.inference.responses import mean_responses
from relusieve.inference.splines import mass_points, off_mass_points
from relusieve.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _MOST_POINTS = 50, 1000
_RUG = 500  # quantiles of the feature, which a plot marks
_DRAWS = 20_000  # for the band's critical value
_MOST_EXPLAINED = 0.75  # of the feature's variance, before the curve rests on extrapolation


@dataclass(eq=False, repr=False, kw_only=True)
class EffectCurve(Inference):
    r"""The mean response along one feature, with the others averaged over their distribution.

    With one feature that is the regression function. `summary()` has a row for each value on the
    grid: estimate, std_error, the pointwise ci_low and ci_high, and band_low and band_high, which
    hold for all of the grid at once; and the two parts of std_error, sampling_error and
    bias_allowance.

    Parameters
    ----------
    feature : column name or position
        A numeric one.
    grid : array, optional
        Values of the feature, within its range. By default its mass points, and 50 over the central
        90% of the other rows, or the values that it takes there if they are fewer.
    level : float
        Of the intervals and the band.
    n_repeats : int
        How many random splits into folds are averaged.
    optimizer : Nadam or Adam, or a function from n to one, optional
        For every network. By default validation chooses how long to train.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.

    Notes
    -----
    Let z be the other columns, and :math:`\hat m` a cross-fitted :math:`E[y \mid x, z]`.

    .. math::

        \hat\theta(t) = \frac1n \sum_i \hat m(t, z_i) + \sum_i w_i(t) \{y_i - \hat m(x_i, z_i)\}

    The second sum is the fit at t of least squares of the residuals on a spline in x, beside a
    series in z and in :math:`\hat E[x \mid z]`. The band's critical value is the quantile of the
    largest of normal variables that are correlated as the estimates are.

    References
    ----------
    Belloni, Chernozhukov, Chetverikov and Kato (2015). Some new asymptotic theory for least
    squares series: pointwise and uniform results.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (200, 2))
    >>> y = X[:, 0] ** 2 + X[:, 1] + rng.normal(0, 0.3, 200)
    >>> curve = rs.EffectCurve(0, grid=[-1, 1], n_repeats=1, random_state=0).fit(X, y)
    >>> curve.summary().estimate.round().tolist()
    [1.0, 1.0]
    """

    feature: Any = field(kw_only=False)
    grid: Any = None
    level: float = 0.95

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, its pointwise intervals, its band and a rug of the feature's values.

        Parameters
        ----------
        ax : matplotlib axes, optional

        Returns
        -------
        matplotlib axes
        """
        return plot_curve(self.summary(), self._rug, self._y_name, self.level, ax)

    def _infer(self, learner: Learner) -> Fitting[Table]:
        data, level = learner.data, checks.level(self.level)
        name, columns, levels = find(data.features, self.feature)
        if levels is not None:
            raise ValueError(f"{name!r} is a category: AverageEffects compares its levels")
        if derived := derived_from(data, name, columns):  # a curve moves it in every row
            raise derived.error(name)
        free_dimensions(data, name, columns)
        grid = self._grid(data.x[:, columns[0]])
        marks = np.linspace(0, 1, min(_RUG, len(data.y)))
        self._rug = np.quantile(data.x[:, columns[0]], marks, method="nearest")

        def conditional_mean() -> Fitting[CrossFit]:
            return (yield from given_the_rest(learner.keyed(*columns), name, columns))[0]

        outcome, mean = yield from together([self._outcome(learner), conditional_mean()])
        if (explained := 1 - np.var(data.z[:, columns[0]] - mean.fitted)) > _MOST_EXPLAINED:
            message = (
                f"The feature {name!r} has poor overlap: the other columns explain {explained:.0%} "
                "of its variance, so most of the curve is extrapolated. AverageEffects gives its "
                "average slope, which needs no overlap."
            )
            self._cautions.append(OverlapWarning(message))
        rng = np.random.default_rng(learner.seed)
        estimates, terms = yield from mean_responses(data, outcome, mean, columns[0], grid, rng)
        estimates = estimates.scaled(data.y_scale, data.y_centre)
        low, high = estimates.interval(_pointwise_level(terms, level, rng))
        figures = estimates.columns(level) | {"band_low": low, "band_high": high}
        for key in figures.keys() - {"std_error"}:
            figures[key] = figures[key].clip(*data.y_bounds)
        return Table(
            figures | estimates.parts_of_error | {"df": estimates.df}, pd.Index(grid, name=name)
        )

    def _grid(self, x: Matrix) -> Matrix:
        if self.grid is None:
            return _default_grid(x)
        if not checks.is_sequence(self.grid) or not 0 < len(self.grid) <= _MOST_POINTS:
            checks.refuse(
                "grid", f"a list of up to {_MOST_POINTS} of the feature's values", self.grid
            )
        return np.unique([checks.real("each of grid", t, x.min(), x.max()) for t in self.grid])


def _default_grid(x: Matrix) -> Matrix:
    """The mass points, and the central 90% of the other rows."""
    if not len(rest := off_mass_points(x)):
        return np.unique(x)
    low, high = np.quantile(rest, [0.05, 0.95], method="inverted_cdf")
    taken = np.unique(rest[(low <= rest) & (rest <= high)])
    few = len(taken) <= _POINTS and len(taken) < len(x) / 4
    return np.union1d(mass_points(x), taken if few else np.linspace(low, high, _POINTS))


def _pointwise_level(terms: Matrix, level: float, rng: np.random.Generator) -> float:
    """The level at which normal intervals all cover at once with the chance `level`."""
    standard = terms / (np.linalg.norm(terms, axis=0) + np.finfo(float).tiny)
    root = np.linalg.qr(standard, mode="r")
    draws = rng.standard_normal((_DRAWS, len(root))) @ root
    return max(level, 1 - 2 * float(stats.norm.sf(np.quantile(np.abs(draws).max(axis=1), level))))
