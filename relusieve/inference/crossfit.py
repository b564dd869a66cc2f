"""Nuisance functions, learnt so that no row is predicted by a network that saw it.

The folds that cross-fit also choose among a few candidates (short-stacking; Ahrens, Hansen,
Schaffer and Wiemann). That is five times lighter than a whole estimator in each fold.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from relusieve.data import Matrix, Scaler, centre_and_spread
from relusieve.fitting import (
    NUISANCE_BUDGET,
    Classification,
    CrossValidation,
    Fitting,
    Linear,
    Problem,
    Regression,
    Settings,
    Trained,
    log_probabilities,
    risk,
    staged_search,
    together,
    win_rates,
)
from relusieve.inference.least_squares import LeastSquares
from relusieve.inference.sample import Data
from relusieve.losses import SQUARED
from relusieve.training import Nadam

_MOST_SHARE = 1.25  # above 1, it undoes the networks' shrinkage
_CELLS_AT_ONCE = 2**18  # in the points of a fit that wait for their predictions


@dataclass(frozen=True)
class Mixture:
    """A linear model, averaged over splits into folds, and an average of networks."""

    problem: Problem
    splits: list[CrossValidation]
    line: Linear
    networks: list[tuple[float, CrossValidation, Trained]]  # with their weights

    def line_scores(self, z: Matrix) -> Matrix:
        weights = [(1 / len(self.splits), split) for split in self.splits]
        return self._sum(weights, [split.linear_part(self.line, z) for split in self.splits])

    def network_scores(self, z: Matrix, inputs: NDArray[Any]) -> Fitting[Matrix]:
        """`inputs` is z in float32."""
        return self._averaged([split.scores(each, z, inputs) for _, split, each in self.networks])

    def without_sample(self) -> Self:
        """The same predictions, in far less memory."""
        for split in self.splits:
            split.forget_sample()
        return replace(self, problem=self.splits[0].problem)

    def _averaged(self, asking: list[Fitting[Matrix]]) -> Fitting[Matrix]:
        scores = yield from together(asking)
        return self._sum([(weight, split) for weight, split, _ in self.networks], scores)

    def _sum(self, weights: list[tuple[float, CrossValidation]], scores: list[Matrix]) -> Matrix:
        total = np.zeros((len(self.problem.y), self.problem.n_outputs))
        for (weight, split), own in zip(weights, scores, strict=True):
            total[split.folds.rows] += weight * own
        return self.problem.clipped(total)


@dataclass(frozen=True)
class CrossFit:
    """A linear model and an average of networks, blended by the networks' `share`."""

    mixture: Mixture
    inputs: Callable[[Matrix], Matrix]
    parts: tuple[Matrix, Matrix]  # the linear model's scores on the sample, and the networks'
    cells: int  # of the sample's inputs
    share: float = 0.0
    centre: float | Matrix = 0.0  # with fixed effects, each row has its own
    scale: float = 1.0

    def at(self, points: Iterable[Matrix]) -> Fitting[list[Matrix]]:
        """The fit at each row of each x, by the models that never saw that row of the sample.

        Pass a generator: only a few x are then in memory at once.
        """
        at_once = max(_CELLS_AT_ONCE // self.cells, 1)
        return together(map(self._at, points), at_once)

    @cached_property
    def fitted(self) -> Matrix:
        return self._finish(*self.parts)

    @property
    def nonlinear_part(self) -> Matrix:
        """A regression's fit, up to a linear function. Least squares can find that more exactly."""
        return self.scale * self.share * self.parts[1][:, 0]

    def _at(self, x: Matrix) -> Fitting[Matrix]:
        z = self.inputs(x)
        line = self.mixture.line_scores(z)
        asking = (
            self.mixture.network_scores(z, z.astype(np.float32, order="C")) if self.share else None
        )
        del x, z  # many fits wait at once
        return self._finish(line, (yield from asking) if asking else 0)

    def _finish(self, line: Matrix, networks: Matrix | int) -> Matrix:
        """A regression's values, or a classification's probabilities."""
        scores = line + self.share * (networks - line)
        if isinstance(self.mixture.problem, Classification):
            return np.exp(log_probabilities(scores))
        return self.centre + self.scale * scores[:, 0]


@dataclass(frozen=True)
class Learner:
    data: Data
    repeats: int
    seed: tuple[int, ...]
    optimizer: Nadam | None = None

    def keyed(self, *key: int) -> Self:
        """One with a stream of its own, so that a feature's answer is the same among any others."""
        return replace(self, seed=(*self.seed, len(key), *key))

    def regress(
        self, y: Matrix, columns: list[int], beside_series: bool = True
    ) -> Fitting[CrossFit]:
        """With fixed effects, networks learn y's variation within levels, from the columns and
        their unit means (the correlated random effects of Clarke and Polselli).

        A network sees one row of a level, and so learns that variation only roughly. Its share is
        therefore chosen for what it adds to the last stage's series, if it stands `beside_series`.
        """
        within = self.data.series.within
        variation = within(y)
        _, scale = centre_and_spread(variation, self.data.weights, robust=False)
        fit = yield from self._learn(columns, Regression, variation / scale, SQUARED)
        fit = replace(fit, scale=scale)
        if not self.data.absorbed:
            return replace(fit, centre=self.data.mean(y))
        if fit.mixture.networks:
            series, z = self.data.series, self.data.z[:, columns]
            last_stage = series.fit(series.controls(z) if beside_series else z)
            fit = replace(fit, share=_best_share_within(last_stage, variation / scale, *fit.parts))
        return replace(fit, centre=y - fit.fitted - within(y - fit.fitted))

    def outcome(self, beside_series: bool = True) -> Fitting[CrossFit]:
        """The fit of y on all the columns."""
        return self.regress(self.data.y, self.data.others([]), beside_series)

    def classify(self, labels: NDArray[np.intp], columns: list[int]) -> Fitting[CrossFit]:
        return self._learn(columns, Classification, labels, int(labels.max()) + 1)

    def _inputs(self, columns: list[int]) -> tuple[Callable[[Matrix], Matrix], tuple[Matrix, int]]:
        means = self.data.unit_means(columns)

        def select(x: Matrix) -> Matrix:  # with nothing to learn from, the fit is a constant
            return np.hstack([x[:, columns], means]) if columns else np.zeros((len(x), 1))

        own = select(self.data.x)
        scaler = Scaler.fit(own, None)
        return lambda x: scaler(select(x)), (scaler(own), own.shape[1])

    def _learn(
        self, columns: list[int], kind: Callable[..., Problem], y: NDArray[Any], own: Any
    ) -> Fitting[CrossFit]:
        """`own` is that kind of problem's last field: its loss, or its number of classes."""
        inputs, sample = self._inputs(columns)
        problem = kind(*sample, y, self.data.weights, self.data.dependence, own)
        rng = np.random.default_rng(self.seed)
        n = len(problem.y)
        settings = Settings(n, None, self.optimizer, init="knots", n_networks=1, seed=0)
        splits = [
            CrossValidation(problem, settings, problem.folds(rng), rng) for _ in range(self.repeats)
        ]
        first, *more = splits
        model = first.try_linear(problem.penalties)
        mixture = Mixture(problem, splits, model, [])
        line = mixture.line_scores(problem.z)
        if problem.z.any():
            yield from staged_search(first, model, NUISANCE_BUDGET)
        ranked = first.ranked_networks
        if not ranked:
            return CrossFit(mixture.without_sample(), inputs, (line, line), problem.z.size)
        rates = win_rates([first.results[each] for each in ranked], rng)
        networks = [
            (share, first, each) for share, each in zip(rates, ranked, strict=True) if share > 0.1
        ]
        # Every further split is a fresh draw of the folds and of the networks' starting points.
        yield from together(split.try_networks(ranked[:1]) for split in more)
        networks += [(1.0, split, ranked[0]) for split in more if ranked[0] in split.results]
        total = sum(weight for weight, _, _ in networks)
        mixture = replace(mixture, networks=[(w / total, s, c) for w, s, c in networks])
        scores = yield from mixture.network_scores(problem.z, problem.inputs)
        share = _best_share(problem, line, scores)
        return CrossFit(mixture.without_sample(), inputs, (line, scores), problem.z.size, share)


def _best_share(problem: Problem, line: Matrix, networks: Matrix) -> float:
    def loss(share: float) -> float:
        return risk(problem, line + share * (networks - line))

    best = minimize_scalar(loss, bounds=(0, _MOST_SHARE), options={"xatol": 1e-3})
    return float(best.x) if best.fun < loss(0) else 0.0


def _best_share_within(
    last_stage: LeastSquares, y: Matrix, line: Matrix, networks: Matrix
) -> float:
    """Taking out the means of T rows shrinks what is learnt by 1 - 1 / T, which is at least 1/2."""
    left, added = (last_stage.residuals(each) for each in (y - line[:, 0], networks - line))
    share = left @ added[:, 0] / (np.square(added).sum() + 1e-12)
    return float(np.clip(share, 0, 2 * _MOST_SHARE))
