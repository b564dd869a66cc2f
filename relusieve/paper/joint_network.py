"""The estimator of Farrell, Liang and Misra, in sections 5.1 and 6 of arXiv 1809.09953."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

import relusieve as rs
from relusieve.paper.targets import Values

# The paper leaves these out. They are those of the code that was published with it.
OPTIMIZER = rs.Adam(learning_rate=0.009, batch_size=128, epochs=5000, epsilon=1e-8, patience=31)
PROPENSITY_WIDTHS = (50, 30)
VALIDATION_SHARE = 0.1
LEAST_PROPENSITY = 1e-4

# Ours. In about one start of twelve, a narrow layer dies and leaves the fit all but constant. Their
# code has the same start in every replication, which no other library can draw.
MOST_STARTS = 5
LEAST_SPREAD = 0.2  # of the fitted mu0, as a share of y's standard deviation

_CRITICAL_VALUE = NormalDist().inv_cdf(0.975)


def joint_loss(f: Any, y: Any, treated: Any) -> Any:
    """Their equation (5.1): one network gives both mu0(x) and tau(x)."""
    mu0, tau = f
    return (y - mu0 - tau * treated) ** 2


def interval(sample: rs.Sample, scores: Values) -> dict[str, float]:
    """A study's statistics: the mean of the scores, and its 95% interval."""
    std_error = scores.std() / math.sqrt(len(scores))
    length = 2 * _CRITICAL_VALUE * std_error
    return {"effect": scores.mean(), "effect_std_error": std_error, "length": length}


@dataclass
class JointNetwork:
    """A fit is each row's doubly robust score for the effect, with no sample splitting."""

    widths: Sequence[int]
    randomised: bool
    device: str = "auto"

    def fit(self, X: Values, y: Values, data: dict[str, Values]) -> Values:
        return self.fit_many([{"X": X, "y": y, "data": data}], [0])[0]

    def fit_many(self, datasets: list[dict[str, Any]], random_states: list[int]) -> list[Values]:
        x = np.array([each["X"] for each in datasets], np.float32)
        y = np.array([each["y"] for each in datasets])
        treated = np.array([each["data"]["treated"] for each in datasets], float)
        rngs = [np.random.default_rng(state) for state in random_states]
        held = [_validation_rows(*each) for each in zip(treated, rngs, strict=True)]

        def fitted(sieve: rs.Sieve, which: Any, target: Values, **named: Any) -> Values:
            """The predictions of a new network for each of some samples, on its own rows."""
            init = _starts(sieve, x.shape[2], [rngs[r] for r in which])
            inputs = x if len(which) == len(x) else x[which]
            nets = rs.train(
                sieve, inputs, target[which], init=init, device=self.device, n_jobs=1,
                seed=[rngs[r].integers(2**63) for r in which],
                validation_rows=[held[r] for r in which], **named,
            )  # fmt: skip
            return nets.predict(inputs, n_jobs=1).astype(float)

        mu0, tau = np.empty((2, *y.shape))
        waiting = everyone = np.arange(len(y))
        for _ in range(MOST_STARTS):
            outputs = fitted(
                rs.Sieve(self.widths, outputs=2), waiting, y,
                optimizer=OPTIMIZER, loss=joint_loss, data={"treated": treated[waiting]},
            )  # fmt: skip
            mu0[waiting], tau[waiting] = outputs[..., 0], outputs[..., 1]
            waiting = np.flatnonzero(mu0.std(axis=1) <= LEAST_SPREAD * y.std(axis=1))
            if not waiting.size:
                break

        if self.randomised:
            propensity = treated.mean(axis=1, keepdims=True)
        else:
            sieve, optimizer = (
                rs.Sieve(PROPENSITY_WIDTHS),
                replace(OPTIMIZER, batch_size=x.shape[1]),
            )
            logits = fitted(sieve, everyone, treated, optimizer=optimizer, loss="logistic")
            propensity = expit(logits).clip(LEAST_PROPENSITY, 1 - LEAST_PROPENSITY)

        # psi = tau(x) + (t / p(x) - (1 - t) / (1 - p(x))) (y - mu0(x) - tau(x) t)
        weights = treated / propensity - (1 - treated) / (1 - propensity)
        return list(tau + weights * (y - mu0 - tau * treated))


def _validation_rows(treated: Values, rng: np.random.Generator) -> NDArray[np.intp]:
    arms = [rng.permutation(np.flatnonzero(treated == arm)) for arm in (0, 1)]
    return np.concatenate([arm[: math.ceil(VALIDATION_SHARE * len(arm))] for arm in arms])


def _starts(
    sieve: rs.Sieve, d: int, rngs: list[np.random.Generator]
) -> list[tuple[Values, Values]]:
    """Glorot's uniform weights times the root of 2, and biases of 0."""
    layers = []
    for shape in sieve.shapes(d):
        draws = np.array([rng.uniform(-1, 1, shape) for rng in rngs])
        layers.append((math.sqrt(12 / sum(shape)) * draws, np.zeros(shape[1])))
    return layers
