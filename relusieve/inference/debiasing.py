"""An estimand's score, from which its estimate, influence values and variance all follow."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from relusieve.data import Dependence, Estimates, Events, Matrix, Weights, event_sizes
from relusieve.inference.least_squares import LeastSquares
from relusieve.inference.sample import Data


@dataclass(frozen=True)
class Score:
    """Of one or more estimands. Each estimate's error is the sum of its column of `terms`."""

    values: Matrix
    terms: Matrix  # (n, estimands): the influence values, over n
    events: Events
    bias: Matrix  # the allowance, with the sign of the change that it comes from

    def estimates(self, dependence: Dependence) -> Estimates:
        estimates = Estimates.of(self.values, dependence.variance(self.terms), self.events)
        return replace(estimates, allowances=np.abs(self.bias))

    def scaled(self, factor: float) -> Self:
        """In other units. The factor is positive."""
        events = Events(factor * self.events.skew, factor * self.events.size)
        return type(self)(factor * self.values, factor * self.terms, events, factor * self.bias)

    def less(self, factor: float, other: Self) -> Self:
        """The score of this estimand less a multiple of another."""
        values, terms = self.values - factor * other.values, self.terms - factor * other.terms
        return type(self)(values, terms, self.events, self.bias - factor * other.bias)


@dataclass(frozen=True)
class Debiasing:
    """Every score here is psi_i = p_i (a_i - theta) + w_i u_i, where p is a row's share of the
    population, a the networks' own figure, u their residual and w a balancing weight."""

    residuals: Matrix  # u
    errors: Matrix  # what least squares leaves of them, enlarged by its leverage
    event_sizes: Matrix

    @classmethod
    def of(
        cls,
        data: Data,
        residuals: Matrix,
        fit: LeastSquares,
        *,
        jackknife: bool,
        population: Weights = None,
    ) -> Self:
        """`population` weighs the rows that the estimand is about, if not as the data do."""
        errors = fit.errors(residuals, data.dependence, jackknife)
        weights = data.weights if population is None else population
        sizes = event_sizes(data.y, fit.residuals(residuals), data.clusters, weights)
        return cls(residuals, errors, sizes)

    def __call__(self, figures: Matrix, weights: Matrix, shares: Matrix) -> Score:
        """`figures` and `weights` have a row for each observation and a column for each estimand.

        The weights balance the fit's columns, so no error of the networks in their span matters.
        """
        mean = shares @ figures
        terms = shares[:, None] * (figures - mean) + weights * self.errors[:, None]
        events = Events.of(weights, self.event_sizes)
        return Score(mean + self.residuals @ weights, terms, events, np.zeros(len(mean)))


def bias_allowance(added: Matrix, data: Data, factor: float = 1.25) -> Matrix:
    """`added` is what the networks changed in each estimate, against least squares on the series.

    No residual can check that change. At 500 rows, in designs where it is large, the networks
    leave about as much bias as they take out, or a little more. So it counts as one more error,
    which falls at Theorem 3's rate: the allowance is factor |added| min(500 / n, 1)^(1/3).
    """
    return np.asarray(factor * added * min(500 / len(data.y), 1) ** (1 / 3))
