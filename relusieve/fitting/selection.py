"""Candidates' out-of-fold results, and each one's share of the final average."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from relusieve.data import Dependence, Folds, Matrix, by_cluster
from relusieve.fitting.defaults import CLEAR_ADVANTAGE, FEW_ROWS
from relusieve.fitting.problems import Problem

_RESAMPLES = 400
_BLOCKS = 500  # of rows or clusters, which are resampled whole to save time


@dataclass(frozen=True)
class OutOfFold:
    scores: Matrix  # already times the temperature
    temperature: float
    losses: Matrix  # of each row, times its weight
    dependence: Dependence  # of those rows, and so of their losses
    risk: float  # their mean, as the problem's `relative` number

    @classmethod
    def of(cls, problem: Problem, scores: Matrix, folds: Folds, temperature: float = 1.0) -> Self:
        scores = temperature * scores
        losses = problem.bounded_losses(scores, folds.rows) * problem.weights_of(folds.rows)
        risk = problem.relative(float(losses.mean()))
        return cls(scores, temperature, losses, folds.dependence, risk)

    def advantage(self, other: Self) -> float:
        """The paired t statistic of the other's losses less its own, times other.risk / risk.

        Without that ratio, a rival that is wild on a few rows would be excused by its own variance.
        """
        gains = other.losses - self.losses
        if not gains.any():
            return 0.0
        error = gains.std() / np.sqrt(len(gains))
        if self.dependence.labels is not None:  # a few clusters can agree by luck: rows are a floor
            variance = self.dependence.variance((gains - gains.mean())[:, None], centred=True)
            error = max(error, np.sqrt(variance.values[0]) / len(gains))
        error += 1e-9 * np.abs(gains).max()
        return float(gains.mean() / error * other.risk / max(self.risk, 1e-9 * other.risk))

    def clearly_beats(self, other: Self) -> bool:
        return self.advantage(other) > CLEAR_ADVANTAGE


def win_rates(results: list[OutOfFold], rng: np.random.Generator) -> Matrix:
    """How often each has the least risk, in a Bayesian bootstrap of twice the usual variance.

    It resamples whole clusters, or blocks of periods. Averaging by these rates is steadier than
    taking the winner, whose advantage is often noise.
    """
    losses = np.stack([result.losses for result in results])
    losses = by_cluster(losses.T, results[0].dependence.clusters).T
    starts = np.unique(np.arange(_BLOCKS) * losses.shape[1] // _BLOCKS)
    weights = rng.standard_normal((len(starts), _RESAMPLES), np.float32) ** 2  # gamma(1/2), quickly
    risks = np.add.reduceat(losses, starts, axis=1) @ weights
    return np.bincount(risks.argmin(axis=0), minlength=len(results)) / _RESAMPLES


def share_against(mixture: OutOfFold, baseline: OutOfFold) -> float:
    """The share that a mixture keeps against the baseline: (advantage - 1) / 3, within [0, 1].

    The best of many candidates can win by luck on few rows, so there only a far lower risk gets
    the whole share.
    """
    advantage = mixture.advantage(baseline)
    if advantage <= 1:
        return 0.0
    most = max(len(baseline.losses) / FEW_ROWS, 1 - 2 * mixture.risk / baseline.risk)
    return min((advantage - 1) / CLEAR_ADVANTAGE, most, 1.0)
