"""An estimator's covariates as the networks' inputs."""

import warnings
from dataclasses import replace

import numpy as np

from relusieve.data import (
    MOST_DUMMIES,
    UNKNOWN,
    Columns,
    Covariates,
    Matrix,
    Observations,
    Repair,
    Scaler,
    Weights,
)
from relusieve.estimators.level_effects import level_effects
from relusieve.fitting import Problem


class Encoder:
    """The numbers and the marks of their holes, a dummy for each level of a small category, and a
    large one's level effects."""

    def __init__(self, columns: Columns, standardize: bool) -> None:
        self._columns, self._standardize = columns, standardize
        sizes = [len(category.levels) for category in columns.categories]
        self._small = [k for k, size in enumerate(sizes) if size <= MOST_DUMMIES]
        self._large = [k for k, size in enumerate(sizes) if size > MOST_DUMMIES]
        self._shares: list[Matrix] = []  # of the weight, at each small category's levels
        self._effects: list[Matrix] = []
        self._repair: Repair | None = None
        self._scaler: Scaler | None = None

    @property
    def has_level_effects(self) -> bool:
        return bool(self._large)

    def repair(self, sample: Observations) -> tuple[Covariates, list[str]]:
        """The training rows, as `fit` takes them; and warnings of what that changed."""
        if self._standardize:
            self._repair = Repair.fit(sample.x.numbers, sample.y)
        return self._repaired(sample.x)

    def fit(self, x: Covariates, weights: Weights) -> tuple[Matrix, int]:
        """The inputs but for the level effects, and how many come before the compressed copies."""
        totals = [np.bincount(x.codes[k], weights) for k in self._small]
        self._shares = [total / total.sum() for total in totals]
        return self._fit_scaler(self._columns.matrix(x, self._small), weights)

    def with_level_effects(self, problem: Problem, x: Covariates, seed: int) -> Problem:
        """They are learnt from y, so they join the problem that `fit`'s inputs made."""
        if not self._large:
            return problem
        codes = [x.codes[k] for k in self._large]
        self._effects, own = level_effects(problem, codes, np.random.default_rng([seed, 1]))
        matrix = np.hstack([self._columns.matrix(x, self._small), own])
        z, n_linear = self._fit_scaler(matrix, problem.weights)
        return replace(problem, z=z, n_linear=n_linear)

    def __call__(self, x: Covariates) -> Matrix:
        """An unknown level is the average one: it has each dummy's mean, or an effect of 0."""
        x, cautions = self._repaired(x)
        if cautions:
            warnings.warn(" ".join(cautions), stacklevel=4)
        matrix, start = self._columns.matrix(x, self._small), x.numbers.shape[1]
        for k, shares in zip(self._small, self._shares, strict=True):
            matrix[x.codes[k] == UNKNOWN, start : start + len(shares)] = shares
            start += len(shares)
        own = [
            effects[x.codes[k]] * (x.codes[k] != UNKNOWN)[:, None]
            for k, effects in zip(self._large, self._effects, strict=True)
        ]
        matrix = np.hstack([matrix, *own]) if own else matrix
        return self._scaler(matrix) if self._scaler else matrix

    def _repaired(self, x: Covariates) -> tuple[Covariates, list[str]]:
        if self._repair is None:
            return x, []
        numbers, marks, strays, held = self._repair(x.numbers)
        cautions = []
        for cells, fate in ((strays, "taken as missing"), (held, "taken as nearer to it")):
            if cells.any():
                names = self._columns.number_names(cells.shape[1])
                names = [names[j] for j in np.unique(cells.nonzero()[1])]
                cautions.append(
                    f"X has values far outside the training range in {cells.any(axis=1).sum():,} "
                    f"row(s), in the columns {names}, such as "
                    f"{x.numbers[cells][0]:.6g}: they are {fate}."
                )
        return x._replace(numbers=np.hstack([numbers, marks]) if marks.size else numbers), cautions

    def _fit_scaler(self, matrix: Matrix, weights: Weights) -> tuple[Matrix, int]:
        self._scaler = Scaler.fit(matrix, weights) if self._standardize else None
        return self._scaler(matrix) if self._scaler else matrix, matrix.shape[1]
