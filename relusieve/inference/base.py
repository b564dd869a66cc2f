"""What the four methods share: the way from a user's data to a table."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from relusieve import checks
from relusieve.data import undeclared_dependence
from relusieve.fitting import Batch, Fitting, SieveMethod, optimizer_for
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.sample import Data
from relusieve.inference.summary import Summary
from relusieve.table import Table
from relusieve.training import Nadam


class OverlapWarning(UserWarning):
    """The other columns all but rule out some values of a feature, or fix it in some rows.

    An answer then extrapolates, or rests only on the other rows.

    Examples
    --------
    >>> import warnings
    >>> import numpy as np
    >>> import relusieve as rs
    >>> a, b, y = np.random.default_rng(0).normal(size=(3, 100))
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     curve = rs.EffectCurve(0, n_repeats=1, random_state=0).fit(np.c_[a + b / 5, a], y)
    >>> caught[0].category is rs.OverlapWarning
    True
    """


@dataclass(eq=False, repr=False, kw_only=True)
class Inference(SieveMethod):
    n_repeats: int = 3
    optimizer: Nadam | Callable[[int], Nadam] | None = None

    def fit(
        self, X: Any, y: Any, groups: Any = None, time: Any = None, sample_weight: Any = None
    ) -> Self:
        """Cross-fit the networks, and work out the summary.

        Parameters
        ----------
        X : array of (n, d), or a pandas or Polars frame
        y : array of (n,)
        groups : array of (n,) or (n, 2), optional
            Each row's cluster, within which rows may depend on each other. Two columns give
            two-way clusters.
        time : array of (n,), optional
            Each row's period, as numbers or dates, in any order. Rows may depend on those of the
            same period and of nearby ones. It defaults to a DatetimeIndex or PeriodIndex on X.
            A MultiIndex of units and dates is the default of both `groups` and `time`.
        sample_weight : array of (n,), optional
            Sampling weights: the answer is for the population that they describe. Their scale does
            not matter, so they do not count rows.

        Returns
        -------
        self
        """
        return self._fit_each([self], [(X, y, groups, time, sample_weight)], True)[0]

    def summary(self) -> Table:
        """The results as a DataFrame, whose columns the class describes.

        It prints with the sample's size, and with each row's degrees of freedom, which are `df_`.
        """
        check_is_fitted(self)
        summary = Summary(self._table.copy())
        summary.heading, summary.degrees_of_freedom = self._heading, self.df_
        return summary

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_table")

    def _fit(
        self, batch: Batch, X: Any, y: Any,
        groups: Any = None, time: Any = None, sample_weight: Any = None,
    ) -> Fitting[None]:  # fmt: skip
        for name in [name for name in vars(self) if name == "_table" or name.endswith("_")]:
            delattr(self, name)  # a fit that raises leaves no number behind
        self._cautions: list[Warning] = []
        repeats = checks.integer("n_repeats", self.n_repeats, high=1000)
        data = Data.read(X, y, groups, time, sample_weight)
        self._y_name = getattr(y, "name", None) or None
        self._heading = self._describe(data)
        learner = Learner(
            data, repeats, (self._seed(),), optimizer_for(self.optimizer, len(data.y))
        )
        self._index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(np.shape(y)[0])
        table = yield from self._infer(learner)
        del self._index
        self.df_ = pd.Series(table.pop("df"))
        self._table: Table = table

    def _describe(self, data: Data) -> str:
        rows = f"n = {len(data.y):,}" + ("" if data.weights is None else ", weighted")
        on = "" if self._y_name is None else f" for {self._y_name}"
        parts = [f"{type(self).__name__}{on}: {rows}", *data.dependence.counts]
        if hasattr(self, "level"):
            parts.append(f"{100 * checks.level(self.level):g}% intervals")
        return ", ".join(parts)

    def _outcome(self, learner: Learner, beside_series: bool = True) -> Fitting[CrossFit]:
        """The learner's, with a caution if its residuals show a dependence that nobody declared."""
        data = learner.data
        outcome = yield from learner.outcome(beside_series)
        residuals = (data.y - outcome.fitted)[:, None]
        of_constant = data.series.within(data.y)[:, None]
        if message := undeclared_dependence(
            residuals, of_constant, data.z, data.y, data.dependence
        ):
            self._cautions.append(UserWarning(message))
        return outcome

    @property
    def _warnings(self) -> list[str]:
        return [str(each) for each in self._cautions]

    def _warn(self, models: list[Self]) -> None:
        cautions = next((model._cautions for model in models if model._cautions), [])
        for kind in dict.fromkeys(map(type, cautions)):
            messages = dict.fromkeys(str(each) for each in cautions if type(each) is kind)
            warnings.warn(" ".join(messages), kind, stacklevel=4)

    def _infer(self, learner: Learner) -> Fitting[Table]:
        """The summary's columns, and one more, df."""
        raise NotImplementedError
