"""The estimator of E[m(t, rest)], the mean response at each value t of one feature."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from relusieve.data import Estimates, Matrix
from relusieve.fitting import Fitting
from relusieve.inference.crossfit import CrossFit
from relusieve.inference.debiasing import Debiasing, bias_allowance
from relusieve.inference.sample import Data
from relusieve.inference.splines import Basis, mass_points

_CELLS_AT_ONCE = 2**22  # rows times points
_SKETCH = 4000  # terms, whose correlations are then within about 0.02 of all the terms'
_ANCHORS = 20  # quantiles of the feature, over which the allowance finds its straight part


@dataclass(frozen=True)
class Controls:
    """Centred columns beside the spline. The interacting ones are multiplied by each factor."""

    additive: Matrix
    interacting: Matrix
    factors: Basis

    @property
    def width(self) -> int:
        n_factors = self.factors(np.zeros(1)).size
        return int(self.additive.shape[1] + n_factors * self.interacting.shape[1])

    def beside(self, other: Self) -> Self:
        additive = np.hstack([self.additive, other.additive])
        return type(self)(additive, np.hstack([self.interacting, other.interacting]), self.factors)

    def at(self, x: Matrix) -> Matrix:
        """Where each row has its own value of the feature."""
        products = (factor[:, None] * self.interacting for factor in self.factors(x).T)
        return np.hstack([self.additive, *products])

    def fitted(self, slopes: Matrix, values: Matrix) -> Matrix:
        """`at` times the slopes, with a column for each value that every row is given."""
        alone, of_products = np.split(slopes, [self.additive.shape[1]])
        factors = self.factors(values).T
        by_value = of_products.reshape(len(factors), -1).T @ factors
        return np.asarray((self.additive @ alone)[:, None] + self.interacting @ by_value)


def mean_responses(
    data: Data, outcome: CrossFit, mean: CrossFit, column: int, grid: Matrix,
    rng: np.random.Generator,
) -> Fitting[tuple[Estimates, Matrix]]:  # fmt: skip
    """The networks' curve, corrected by a spline through their residuals; and terms whose
    correlations are those of its errors. `mean` is the fit of E[x | rest].

    Beside the spline stand the other columns, and functions of E[x | rest]. They balance the rows
    near each value of x, as weights by x's conditional density would, but with a bounded variance.
    """
    x, rest, series = data.x[:, column], data.others([column]), data.series
    factors = _factors(data, column)
    linear = data.z[:, rest if 20 * len(rest) < len(x) else []]
    index = (mean.fitted - data.mean(mean.fitted))[:, None] / (mean.fitted.std() or 1)
    index = index if rest or data.absorbed else index[:, :0]
    known = Controls(data.controls([column]), linear, factors)
    learnt = Controls(series.controls(index), index, factors)
    basis = series.undersmoothed_basis(x, data.y, known.at(x))

    anchors = np.quantile(x, np.linspace(0.05, 0.95, _ANCHORS), method="inverted_cdf")
    points = _points(basis, np.r_[anchors, grid], known.width)
    by_series = series.fit(basis(x), known.at(x)).predict(data.y, points)

    controls = known.beside(learnt)
    fit, residuals = series.fit(basis(x), controls.at(x)), data.y - outcome.fitted
    _, slopes = np.split(fit.coefficients(residuals), [1 + basis(x[:1]).size])
    # A spline's ends may rest on a few clusters or blocks of periods, whose errors the jackknife
    # overstates. With weights, anything less falls short.
    debiasing = Debiasing.of(data, residuals, fit, jackknife=data.weights is not None)

    def estimate(values: Matrix) -> Fitting[tuple[Estimates, Matrix]]:
        moved = (data.with_values([column], t) for t in values)
        figures = np.column_stack((yield from outcome.at(moved)))
        # The controls' part averages to 0, but it varies with the rows that were drawn.
        figures += controls.fitted(slopes, values)
        weights = fit.weights(_points(basis, values, controls.width))
        score = debiasing(figures, weights, data.shares)
        variance = data.dependence.variance(score.terms)
        return Estimates.of(score.values, variance, score.events), variance.terms

    sketch = None
    parts, sketched, step = [], [], max(_CELLS_AT_ONCE // len(x), 1)
    for start in range(0, len(grid), step):
        estimates, terms = yield from estimate(grid[start : start + step])
        parts.append(estimates)
        sketch = _sketch(len(terms), rng) if sketch is None else sketch
        sketched.append(sketch @ terms)
    estimates = Estimates.joined(parts)

    # Confounding mostly tilts a curve. The rest of what networks change is largely noise that the
    # sampling error already has, so it counts half.
    at_anchors, _ = yield from estimate(anchors)
    tilt = _slope(anchors, at_anchors.values - by_series[:_ANCHORS]) * (grid - data.mean(x))
    remainder = estimates.values - by_series[_ANCHORS:] - tilt
    allowances = bias_allowance(np.hypot(tilt, remainder / 2), data)
    return replace(estimates, allowances=allowances), np.hstack(sketched)


def _points(basis: Basis, values: Matrix, beside: int) -> Matrix:
    """Each column beside the spline averages to 0 over the sample, at any one value of x."""
    return np.column_stack([np.ones(len(values)), basis(values), np.zeros((len(values), beside))])


def _factors(data: Data, column: int) -> Basis:
    """The standardised feature, and the dummy of its largest mass point."""
    x = data.x[:, column]
    centre, heap = data.mean(x), mass_points(x)[:1]

    def factors(values: Matrix) -> Matrix:
        return np.column_stack([(values - centre) / data.spreads[column], values[:, None] == heap])

    return factors


def _slope(x: Matrix, y: Matrix) -> float:
    if not (span := np.ptp(x)):
        return 0.0
    unit = (x - x.mean()) / span
    return float(unit @ y / (unit @ unit) / span)


def _sketch(count: int, rng: np.random.Generator) -> sparse.csr_array:
    """Adds so many terms up into fewer, with random signs (a count sketch)."""
    signs, terms = rng.choice([-1.0, 1.0], count), np.arange(count)
    return sparse.csr_array((signs, (rng.permutation(terms) % _SKETCH, terms)))
