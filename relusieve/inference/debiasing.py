"""An estimate as the networks' own figure, plus a weighted sum of their residuals."""

from dataclasses import dataclass, replace
from typing import Self

from relusieve.data import Dependence, Estimates, Events, Matrix, event_sizes
from relusieve.inference.least_squares import LeastSquares
from relusieve.inference.sample import Data


@dataclass(frozen=True)
class Debiasing:
    residuals: Matrix  # the networks'
    errors: Matrix  # what least squares leaves of them, enlarged by its leverage
    event_sizes: Matrix
    dependence: Dependence

    @classmethod
    def of(cls, data: Data, residuals: Matrix, fit: LeastSquares, *, jackknife: bool) -> Self:
        errors = fit.errors(residuals, data.clusters, jackknife)
        sizes = event_sizes(data.y, fit.residuals(residuals), data.clusters)
        return cls(residuals, errors, sizes, data.dependence)

    def __call__(self, figures: Matrix, weights: Matrix) -> tuple[Estimates, Matrix]:
        """The estimates mean(figures) + residuals @ weights, and their errors' independent terms.

        `figures` and `weights` have a row for each observation and a column for each estimate. The
        weights balance the fit's columns, so no error of the networks within their span matters.
        """
        mean = figures.mean(axis=0)
        terms = (figures - mean) / len(figures) + weights * self.errors[:, None]
        variance = self.dependence.variance(terms)
        events = Events.of(weights, self.event_sizes)
        return Estimates.of(mean + self.residuals @ weights, variance, events), variance.terms


def allowing_for_bias(
    estimates: Estimates, added: Matrix, n: int, factor: float = 1.25
) -> Estimates:
    """`added` is what the networks changed in each estimate, against least squares on the series.

    No residual can check that change. At 500 rows, in designs where it is large, the networks
    leave about as much bias as they take out, or a little more. So it counts as one more error,
    which falls at Theorem 3's rate: the allowance is factor |added| min(500 / n, 1)^(1/3).
    """
    return replace(estimates, allowances=factor * abs(added) * min(500 / n, 1) ** (1 / 3))
