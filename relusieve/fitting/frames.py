"""A loss's best constant, and the scale of each parameter around it.

Both come from the loss alone, so the units of y and of the data do not matter.
"""

import math
from collections.abc import Iterator

import numpy as np

from relusieve.data import Matrix
from relusieve.fitting.objective import Frame, Objective, fit_scores

_MOST_ROUNDS = 60
_SETTLED = 1e-4  # a round's gain, in the loss's unit
_ROWS = 1000  # on which a scale is measured
_LOG_RANGE, _HALVINGS = 70.0, 11  # a scale is found between 1e-30 and 1e30, to within 7%
_RUNAWAY = 1e30
_ROUNDING = 1e-13  # of a parameter's size, is the least scale
_COLLINEAR = 1e-11  # of a column's size, is what rounding leaves


def standard_frame(objective: Objective, start: Matrix) -> Frame:
    """Centred on the best constant. Each round measures the scales where the last one ended."""
    axes, point = uncorrelated_axes(objective), _near_the_data(objective, start)
    # Outputs that start alike, as a mixture's two means do, would stay alike.
    nudge = np.zeros(len(start))
    nudge[: objective.n_outputs] = np.arange(objective.n_outputs) / objective.n_outputs / 10
    for _ in range(_MOST_ROUNDS):
        scales, unit = measure_scales(objective, point, axes)
        frame = Frame(point, axes * scales, unit)
        if objective.risk(frame.point(nudge)) == np.inf:
            nudge *= 0
        point = frame.point(nudge + fit_scores(objective, frame.moved(nudge))[0])
        if np.abs(point).max() > _RUNAWAY or objective.risk(point) < -(_RUNAWAY**2):
            break
        changes = objective.losses(point) - objective.losses(frame.centre)
        gain = -np.average(changes, weights=objective.weights)
        if gain <= 0:
            return frame
        if gain < _SETTLED * unit and not nudge.any():
            return frame._replace(centre=point)
        nudge *= 0
    raise ValueError(
        "the loss has no minimum: it keeps falling as constant outputs or the coefficients run "
        "away. Check its sign (a log-likelihood must be negated), and that y varies"
    )


def finite_start(objective: Objective, coefficients: Matrix) -> Matrix:
    """Outputs of 0, or else others that suit a scale, a probability, an order or a limit."""
    size, reach = objective.n_outputs, 1 + 2 * np.abs(objective.y).max()
    rising = np.arange(1, size + 1) / (size + 1)
    for outputs in (0.0, 0.5, rising, rising[::-1], -0.5, reach, -reach):
        start: Matrix = np.r_[np.broadcast_to(outputs, size), coefficients]
        if objective.risk(start) < np.inf:
            return start
    faults = objective.losses(np.r_[np.full(size, 0.5), coefficients]) == np.inf
    raise ValueError(
        f"the loss is not finite at the start, in {faults.sum():,} of {len(faults):,} rows: the "
        f"first is row {faults.argmax()}, where y is {objective.y[faults.argmax()]:g}. Check those "
        "rows and the coefficients' starting values, or write the loss for outputs of any value"
    )


def uncorrelated_axes(objective: Objective) -> Matrix:
    """Directions that move the indices by about 1, each uncorrelated with those before it.

    This is Gram-Schmidt on the slopes of the indices. For f + effect * price it gives f, and then
    the effect of a standardised price. A parameter that adds nothing to those before it, as the
    shift in f + shift, is not identified: its axis is 0, so it stays at its start.
    """
    blocks = objective.indices.blocks
    axes = np.eye(sum(map(len, blocks)))
    for block in (each for each in blocks if len(each) > 1):
        loadings = _loadings(objective, axes[:, block]).reshape(-1, len(block))
        own = np.eye(len(block))
        for j, column in enumerate(loadings.T):
            earlier, size = loadings[:, :j], np.linalg.norm(column)
            squares = np.square(earlier).sum(axis=0)
            for _ in range(2):  # the second pass takes out the first one's rounding
                overlaps = column @ earlier / np.where(squares > 0, squares, 1)
                column -= earlier @ overlaps
                own[:, j] -= own[:, :j] @ overlaps
            if np.linalg.norm(column) <= _COLLINEAR * size:
                column[:], own[:, j] = 0, 0
        axes[np.ix_(block, block)] = own / _sizes(loadings)
    return axes


def measure_scales(objective: Objective, point: Matrix, axes: Matrix) -> tuple[Matrix, float]:
    """The scale of each axis, which a block shares, and the loss's unit.

    A row's reach is how far the parameter must move before the row's slope changes by its own size.
    For the squared and the check loss alike that is the residual. The scale is a robust standard
    deviation of the reaches, and the unit is what the loss gains over one scale.
    """
    points = np.broadcast_to(point, (len(objective.y), len(axes)))
    slopes = objective.evaluate(points)[1] @ axes
    extents = np.abs(points).max(axis=0) / np.where(axes.diagonal(), axes.diagonal(), np.inf)
    scales, unit = np.ones(len(axes)), 0.0
    blocks = objective.indices.blocks
    leaders = {max(block, key=lambda j: bool(slopes[:, j].any())): block for block in blocks}
    for j, some, reaches in _measured(objective, points, axes, slopes, list(leaders)):
        if len(block := leaders[j]) > 1:  # as a move of the indices, which its axes all move alike
            loadings = _loadings(some, axes[:, [j]])
            reaches *= np.abs(loadings).max(axis=(0, 2)) / _sizes(loadings.reshape(-1, 1))
        reaches = reaches[np.isfinite(reaches) & (reaches > 0)]
        if reaches.size:  # rows that tie at a kink say nothing of a scale
            untied = reaches[reaches > 1e-6 * np.quantile(reaches, 0.99)]
            scales[block] = max(np.quantile(untied, 0.9) / 1.645, _ROUNDING * extents[block].max())
        unit += scales[j] * np.abs(slopes[:, j]).mean()
    return scales, unit or 1.0


def _measured(
    objective: Objective, points: Matrix, axes: Matrix, slopes: Matrix, places: list[int]
) -> Iterator[tuple[int, Objective, Matrix]]:
    """Each of these axes that has a slope, with some rows and their reaches. A pass over the tape
    costs as much for one output as for all, so separate outputs share it."""
    for group in [places] if objective.loss.has_separate_outputs else [[j] for j in places]:
        rows = np.flatnonzero(slopes[:, group].any(axis=1))
        if rows.size:
            rows = rows[:: math.ceil(len(rows) / _ROWS)]
            some = objective.take(rows)
            reaches = _reaches(some, points[rows], axes[:, group], slopes[rows][:, group])
            yield from ((j, some, own) for j, own in zip(group, reaches.T, strict=True))


def _reaches(objective: Objective, points: Matrix, axes: Matrix, slopes: Matrix) -> Matrix:
    """By bisection, for all rows and for these axes at once, none of which may change another's
    slope. It is NaN where the slope is 0, or never changes."""
    logs, either_way = np.zeros(slopes.shape), np.array([1, -1])[:, None, None]
    for halving in range(1, _HALVINGS + 1):
        with np.errstate(all="ignore"):
            losses, moved = objective.evaluate(points + either_way * (np.exp(logs) @ axes.T))
            alike = np.abs(moved @ axes - slopes) < 0.9 * np.abs(slopes)
        alike &= np.isfinite(losses)[..., None]
        logs += np.where(alike.all(axis=0), _LOG_RANGE, -_LOG_RANGE) / 2**halving
    return np.where((logs < _LOG_RANGE - 1) & (slopes != 0), np.exp(logs), np.nan)


def _loadings(objective: Objective, axes: Matrix) -> Matrix:
    """The slope of each curved index in each row along each axis, as (indices, rows, axes)."""
    indices, values = objective.indices, objective.index_values(np.zeros(len(axes)))
    loadings = np.zeros((len(indices.curved), len(objective.y), axes.shape[1]))
    for j, axis in enumerate(axes.T):
        slopes = indices.slopes(axis, values)
        for own, index in zip(loadings, indices.curved, strict=True):
            own[:, j] = slopes.get(index, 0.0)
    return np.nan_to_num(loadings[loadings.any(axis=(1, 2))], posinf=0, neginf=0)


def _sizes(loadings: Matrix) -> Matrix:
    """Each column's typical size. Unlike a root mean square, it is near 1 for a rare dummy."""
    squares, sums = np.square(loadings).sum(axis=0), np.abs(loadings).sum(axis=0)
    return np.where(sums > 0, squares, 1) / np.where(sums > 0, sums, 1)


def _near_the_data(objective: Objective, point: Matrix) -> Matrix:
    """Moves each output to where an index has a median of 0, if that lowers the loss. A bounded
    loss is flat far from the data, and has no slope to follow."""
    indices = objective.indices
    for axis in np.eye(len(point))[: objective.n_outputs]:
        values = objective.index_values(point)
        slopes = indices.slopes(axis, values)
        for index in [each for each in indices.curved if each in slopes][:1]:
            with np.errstate(all="ignore"):
                roots = np.atleast_1d(-values[index] / slopes[index])
            if np.isfinite(roots).any():
                moved = point + axis * np.median(roots[np.isfinite(roots)])
                point = min(point, moved, key=objective.risk)
    return point
