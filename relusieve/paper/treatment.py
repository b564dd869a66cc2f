"""The designs and the estimator of Farrell, Liang and Misra, in section 6 of arXiv 1809.09953."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

import relusieve as rs
from relusieve.paper.targets import Values

# The paper leaves these out. They are those of the code that was published with it.
OPTIMIZER = rs.Adam(learning_rate=0.009, batch_size=128, epochs=5000, epsilon=1e-8, patience=31)
PROPENSITY_WIDTHS = (50, 30)
VALIDATION_SHARE = 0.1
LEAST_PROPENSITY = 1e-4
_OUTCOME_SEED, _PROPENSITY_SEED = 63, 72

# Ours. In about one start of twelve, a narrow layer dies and leaves the fit all but constant. Their
# code has the same start in every replication, which no other library can draw.
MOST_STARTS = 5
LEAST_SPREAD = 0.2  # of the fitted mu0, as a share of y's standard deviation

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
    """y = mu0(x) + tau(x) t + N(0, 1), for uniform x. A sample's x has t as its last column."""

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
        return rs.Sample(np.column_stack([x, treated]), y)


def joint_loss(f: Any, y: Any, treated: Any) -> Any:
    """Their equation (5.1): one network gives both mu0(x) and tau(x)."""
    mu0, tau = f
    return (y - mu0 - tau * treated) ** 2


class JointNetwork(BaseEstimator):
    """The doubly robust average effect of X's last column, with no sample splitting."""

    def __init__(
        self,
        widths: Sequence[int],
        randomised: bool,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.widths, self.randomised = widths, randomised
        self.device, self.random_state = device, random_state

    def fit(self, X: Values, y: Values) -> Self:
        rng = np.random.default_rng(self.random_state)
        x, treated = np.float32(X[:, :-1]), X[:, -1]
        arms = [rng.permutation(np.flatnonzero(treated == arm)) for arm in (0, 1)]
        held = np.concatenate([arm[: math.ceil(VALIDATION_SHARE * len(arm))] for arm in arms])

        def fitted(sieve: rs.Sieve, target: Values, optimizer: rs.Adam, **loss: Any) -> Values:
            nets = rs.train(
                sieve, x, target, optimizer, init=_start(sieve, X.shape[1] - 1, rng),
                seed=rng.integers(2**63), validation_rows=held, device=self.device, n_jobs=1,
                **loss,
            )  # fmt: skip
            return np.asarray(nets.predict(x, n_jobs=1)[0], float)

        joint = rs.Sieve(self.widths, outputs=2)
        for _ in range(MOST_STARTS):
            mu0, tau = fitted(joint, y, OPTIMIZER, loss=joint_loss, data={"treated": treated}).T
            if mu0.std() > LEAST_SPREAD * y.std():
                break
        if self.randomised:
            propensity = treated.mean()
        else:
            full_batch = replace(OPTIMIZER, batch_size=len(y))
            logits = fitted(rs.Sieve(PROPENSITY_WIDTHS), treated, full_batch, loss="logistic")
            propensity = expit(logits).clip(LEAST_PROPENSITY, 1 - LEAST_PROPENSITY)

        # psi = tau(x) + (t / p(x) - (1 - t) / (1 - p(x))) (y - mu0(x) - tau(x) t)
        weights = treated / propensity - (1 - treated) / (1 - propensity)
        scores = tau + weights * (y - mu0 - tau * treated)
        self.effect_, self.std_error_ = scores.mean(), scores.std() / math.sqrt(len(y))
        return self


def _start(sieve: rs.Sieve, d: int, rng: np.random.Generator) -> list[tuple[Values, Values]]:
    """Glorot's uniform weights times the root of 2, and no biases."""
    return [
        (math.sqrt(12 / sum(shape)) * rng.uniform(-1, 1, shape), np.zeros(shape[1]))
        for shape in sieve.shapes(d)
    ]
