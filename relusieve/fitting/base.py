"""What the estimators and the inference methods share: many fits in the same kernel calls."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from relusieve import checks
from relusieve.fitting import scheduler
from relusieve.fitting.blas import one_blas_thread
from relusieve.fitting.parameters import changed
from relusieve.training import Nadam, count_workers

Dataset = Sequence[Any] | Mapping[str, Any]


@dataclass(frozen=True)
class Batch:
    """What the fits of one call share."""

    diagnose: bool
    by_size: dict[int, Any] = field(default_factory=dict)  # what a method works out once for each n


@dataclass(eq=False, repr=False, kw_only=True)
class SieveMethod(BaseEstimator):
    """A method whose `fit` is `fit_many` of one sample.

    scikit-learn reads the parameters from the signature of `__init__`, which `dataclass` writes.
    """

    random_state: int | np.random.RandomState | None = None
    device: str = "auto"
    n_jobs: int | None = -1

    def fit_many(
        self,
        datasets: Iterable[Dataset],
        random_states: Iterable[int] | None = None,
        diagnose: bool = True,
    ) -> list[Self]:
        """A fitted clone for each sample. Each is what `fit` gives, but they share kernel calls.

        Parameters
        ----------
        datasets : iterable of tuples or dicts
            The arguments of `fit` for each sample, such as (X, y).
        random_states : iterable of int, optional
            One for each sample, in place of `random_state`.
        diagnose : bool
            False leaves out the warnings, and saves the time of an estimator's `summary`.

        Returns
        -------
        list
        """
        samples = _each("datasets", datasets)
        if not all(isinstance(each, tuple | list | Mapping) and len(each) > 1 for each in samples):
            checks.refuse("datasets", "a list of samples, each like (X, y)", datasets)
        states = [self.random_state] * len(samples)
        states = states if random_states is None else _each("random_states", random_states)
        if len(states) != len(samples):
            raise ValueError(f"there are {len(samples)} datasets, but {len(states)} random_states")
        return self._fit_each(self._clones(states), samples, checks.flag("diagnose", diagnose))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A sieve or an optimiser is replaced by a changed copy.

        Parameters
        ----------
        **params
            By name, or by a path such as `optimizer__learning_rate` or `sieve__bound__m`.

        Returns
        -------
        self
        """
        own = self.get_params(deep=False)
        for name, value in changed(own, params, type(self).__name__).items():
            setattr(self, name, value)
        return self

    def _clones(self, states: list[Any]) -> list[Self]:
        """One for each random state. They share their other parameters, which no fit changes."""
        template = vars(clone(self))
        models = [object.__new__(type(self)) for _ in states]
        for model, state in zip(models, states, strict=True):
            own = state if isinstance(state, int) else copy.deepcopy(state)
            model.__dict__.update(template, random_state=own)
        return models

    def _fit_each(self, models: list[Self], samples: list[Dataset], diagnose: bool) -> list[Self]:
        workers, batch = count_workers(self.n_jobs), Batch(diagnose)
        fits = [
            model._fit(batch, **sample)
            if isinstance(sample, Mapping)
            else model._fit(batch, *sample)
            for model, sample in zip(models, samples, strict=True)
        ]
        with one_blas_thread():
            scheduler.run(scheduler.together(fits), self.device, workers)
        if diagnose:
            self._warn(models)
        return models

    def _seed(self) -> int:
        seed: Any = self.random_state
        if isinstance(seed, np.random.RandomState | None):
            seed = check_random_state(seed).randint(2**32, dtype=np.int64)
        return checks.integer("random_state", seed, 0, 2**32 - 1)

    def _fit(self, batch: Batch, *sample: Any, **named: Any) -> scheduler.Fitting[Any]:
        """Fits itself to the arguments of `fit`, and sets `_warnings`."""
        raise NotImplementedError

    def _warn(self, models: list[Self]) -> None:
        raise NotImplementedError


def optimizer_for(given: Nadam | Callable[[int], Nadam] | None, n: int) -> Nadam | None:
    """A method's `optimizer` for n rows, checked."""
    if given is None:
        return None
    optimizer = given(n) if callable(given) and not isinstance(given, type) else given
    if not isinstance(optimizer, Nadam):
        checks.refuse("optimizer", "a Nadam or an Adam, a function from n to one, or None", given)
    if tuple in map(type, vars(optimizer).values()):
        checks.refuse("optimizer", "given single rates in an estimator", optimizer)
    return optimizer


def _each(name: str, values: Any) -> list[Any]:
    if not isinstance(values, Iterable) or isinstance(values, bytes):
        checks.refuse(name, "a list, with an entry for each sample", values)
    return list(values)
