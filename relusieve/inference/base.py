"""What the four methods share: the way from a user's data to a table."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from relusieve import checks
from relusieve.fitting import Batch, Fitting, SieveMethod, optimizer_for
from relusieve.inference.crossfit import Learner
from relusieve.inference.sample import Data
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

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Cross-fit the networks, and work out the summary.

        Parameters
        ----------
        X : array of (n, d), or a pandas or Polars frame
        y : array of (n,)
        groups : array of (n,), optional
            Each row's cluster. It stays in one fold, and its rows may depend on each other.

        Returns
        -------
        self
        """
        return self._fit_each([self], [(X, y, groups)], True)[0]

    def summary(self) -> Table:
        """The results as a DataFrame, whose columns the class describes."""
        check_is_fitted(self)
        return Table(self._table.copy())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_table")

    def _fit(self, batch: Batch, X: Any, y: Any, groups: Any = None) -> Fitting[None]:
        self.__dict__.pop("_table", None)  # a fit that raises leaves no number behind
        self._warnings: list[str] = []
        repeats = checks.integer("n_repeats", self.n_repeats, high=1000)
        data = Data.read(X, y, groups)
        learner = Learner(
            data, repeats, (self._seed(),), optimizer_for(self.optimizer, len(data.y))
        )
        self._table: Table = yield from self._infer(learner)

    def _warn(self, models: list[Self]) -> None:
        if messages := next((model._warnings for model in models if model._warnings), None):
            warnings.warn(" ".join(messages), OverlapWarning, stacklevel=4)

    def _infer(self, learner: Learner) -> Fitting[Table]:
        raise NotImplementedError
