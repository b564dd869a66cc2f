"""Standard errors and intervals from influence values."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats

from relusieve.data.columns import Matrix
from relusieve.data.dependence import Dependence, Variance
from relusieve.data.events import Events


@dataclass(frozen=True)
class Estimates:
    values: Matrix
    sampling_errors: Matrix
    df: Matrix  # the degrees of freedom of each one's t distribution
    skew: Matrix  # see `events`
    allowances: Matrix  # for bias

    @classmethod
    def of(cls, values: Matrix, sampling: Variance, events: Events) -> Self:
        """The variance is the sum of squares V of the errors' independent terms, plus
        E^2 / (V + E), where E is one event's: so it is never below E. The degrees of freedom are
        Satterthwaite's, 3 V^2 / sum(term^4), so intervals widen when a few terms hold all of V.
        """
        terms = sampling.terms
        size = np.abs(terms).max(axis=0) + events.size + np.finfo(float).tiny  # against overflow
        squares = np.square(terms / size)
        variance, one_event = squares.sum(axis=0), np.square(events.size / size)
        variance += one_event**2 / (variance + one_event + 1e-99)
        df = 3 * (variance**2 + 1e-99) / (np.square(squares).sum(axis=0) + 1e-99)
        df = np.minimum(df, sampling.df)
        return cls(values, size * np.sqrt(variance), df, events.skew, np.zeros(len(values)))

    @classmethod
    def of_sums(cls, values: Matrix, terms: Matrix, dependence: Dependence, events: Events) -> Self:
        """For values whose errors are the sums of `terms`' columns, which have been centred."""
        return cls.of(values, dependence.variance(terms, centred=True), events)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    @property
    def errors(self) -> Matrix:
        return np.hypot(self.sampling_errors, self.allowances)

    def scaled(self, factor: float, shift: float = 0.0) -> Self:
        return replace(
            self,
            values=shift + factor * self.values,
            sampling_errors=factor * self.sampling_errors,
            skew=factor * self.skew,
            allowances=factor * self.allowances,
        )

    def interval(self, level: float) -> tuple[Matrix, Matrix]:
        """t standard errors each way, and t^2 b / 2 more on the side where the variance grows."""
        t = stats.t.isf((1 - level) / 2, self.df)
        reach, lean = t * self.errors, t**2 * self.skew / 2
        return self.values - reach + np.minimum(lean, 0), self.values + reach + np.maximum(lean, 0)

    def columns(self, level: float) -> dict[str, Matrix]:
        low, high = self.interval(level)
        return {"estimate": self.values, "std_error": self.errors, "ci_low": low, "ci_high": high}

    @property
    def parts_of_error(self) -> dict[str, Matrix]:
        return {"sampling_error": self.sampling_errors, "bias_allowance": self.allowances}

    @property
    def ratios(self) -> Matrix:
        """The signed t at which `interval` reaches 0. Without skew it is value / error."""
        errors = np.maximum(self.errors, 1e-16 * np.abs(self.values) + 1e-300)
        wald = self.values / errors
        ratios: Matrix = 2 * wald / (1 + np.sqrt(1 + 2 * np.maximum(-wald * self.skew / errors, 0)))
        return ratios
