"""The designs of Farrell, Liang and Misra, in section 6 of arXiv 1809.09953."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

import relusieve as rs
from relusieve.paper.targets import Values

_OUTCOME_SEED, _PROPENSITY_SEED = 63, 72  # from the code that was published with the paper
_CONFOUNDERS = 20


@dataclass(frozen=True)
class Quadratic:
    """intercept + x' slopes + x' products x."""

    intercept: float
    slopes: Values
    products: Values

    def __call__(self, x: Values) -> Values:
        values: Values = self.intercept + x @ self.slopes + ((x @ self.products) * x).sum(axis=1)
        return values

    def mean(self) -> float:
        """Over uniform x, whose entries have a mean of 1/2 and a variance of 1/12."""
        return float(self(np.full((1, len(self.slopes)), 0.5))[0] + self.products.trace() / 12)


class TreatmentDesign:
    """y = mu0(x) + tau(x) t + N(0, 1), for uniform x."""

    def __init__(self, d: int, nonlinear: bool, randomised: bool) -> None:
        # The same generator, seeds and order of draws give the paper's own coefficients.
        draws, pairs = np.random.RandomState(_OUTCOME_SEED), np.triu_indices(d)

        def quadratic(intercept: float, draw: Any, linear: Any, second: Any) -> Quadratic:
            slopes, products = draw(*linear, d), np.zeros((d, d))
            if nonlinear:
                products[pairs] = draw(*second, len(pairs[0]))
            return Quadratic(intercept, slopes, products)

        self.tau = quadratic(-0.05, draws.uniform, (0.1, 0.22), (-0.05, 0.06))
        self.mu0 = quadratic(0.09, draws.normal, (0.3, 0.7), (0.01, 0.3))
        self.selection = np.random.RandomState(_PROPENSITY_SEED).uniform(-0.55, 0.55, _CONFOUNDERS)
        self.d, self.randomised, self.truth = d, randomised, {"effect": self.tau.mean()}

    def propensity(self, x: Values) -> Any:
        return 0.5 if self.randomised else expit(0.09 + x[:, :_CONFOUNDERS] @ self.selection)

    def __call__(self, rng: np.random.Generator, n: int) -> rs.Sample:
        x = rng.random((n, self.d))
        treated = rng.random(n) < self.propensity(x)
        y = self.mu0(x) + self.tau(x) * treated + rng.normal(size=n)
        return rs.Sample(x.astype(np.float32), y, data={"treated": treated})
