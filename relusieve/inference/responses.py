"""The estimator of E[m(t, rest)], the mean response at each value t of one feature."""

from dataclasses import replace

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
    linear = data.z[:, rest if 20 * len(rest) < len(x) else []]
    controls = np.hstack([data.controls([column]), _interactions(data, column, linear)])
    index = (mean.fitted - data.mean(mean.fitted))[:, None] / (mean.fitted.std() or 1)
    index = index if rest or data.absorbed else index[:, :0]
    learnt = np.hstack([series.controls(index), _interactions(data, column, index)])
    basis = series.undersmoothed_basis(x, data.y, controls)

    anchors = np.quantile(x, np.linspace(0.05, 0.95, _ANCHORS), method="inverted_cdf")
    points = _points(basis, np.r_[anchors, grid], controls.shape[1])
    by_series = series.fit(basis(x), controls).predict(data.y, points)

    fit = series.fit(basis(x), controls, learnt)
    # A spline's ends may rest on a few clusters, whose errors the jackknife overstates. In time and
    # with weights, anything less falls short.
    jackknife = data.dependence.has_time or data.weights is not None
    debiasing = Debiasing.of(data, data.y - outcome.fitted, fit, jackknife=jackknife)

    def estimate(values: Matrix) -> Fitting[tuple[Estimates, Matrix]]:
        moved = (data.with_values([column], t) for t in values)
        figures = np.column_stack((yield from outcome.at(moved)))
        points = _points(basis, values, controls.shape[1] + learnt.shape[1])
        score = debiasing(figures, fit.weights(points), data.shares)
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


def _interactions(data: Data, column: int, others: Matrix) -> Matrix:
    """These centred columns, times the feature and times the dummy of its largest mass point."""
    x = data.x[:, [column]]
    factors = [data.z[:, [column]], *(x == mass for mass in mass_points(x[:, 0])[:1])]
    return np.hstack([factor * others for factor in factors])


def _slope(x: Matrix, y: Matrix) -> float:
    if not (span := np.ptp(x)):
        return 0.0
    unit = (x - x.mean()) / span
    return float(unit @ y / (unit @ unit) / span)


def _sketch(count: int, rng: np.random.Generator) -> sparse.csr_array:
    """Adds so many terms up into fewer, with random signs (a count sketch)."""
    signs, terms = rng.choice([-1.0, 1.0], count), np.arange(count)
    return sparse.csr_array((signs, (rng.permutation(terms) % _SKETCH, terms)))
