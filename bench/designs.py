"""The calibration's designs. In each, x1 matters and x2 does not, given the controls a, b and c.

x1 and x2 are independent given the controls, so each true value is a plain mean over covariates.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

import relusieve as rs

POPULATION = 4_000_000


def normal(rng, shape):
    return rng.normal(size=shape)


def uniform(rng, shape):
    return rng.uniform(-(3**0.5), 3**0.5, shape)


def skewed(rng, shape):
    return (rng.gamma(2, size=shape) - 2) / 2**0.5


def shifted(mean):
    """A feature that is this function of the controls, plus its own free part."""
    return lambda rng, x, free: mean(x) + free


def binary(chance):
    return lambda rng, x, free: 1.0 * (rng.random(len(x)) < chance(x))


def events(rng, x, f0):
    """The noise that makes y 1 with the chance f0, and else 0."""
    return (rng.random(len(x)) < f0) - f0


@dataclass(frozen=True)
class Design:
    target: Callable
    x1: Callable = lambda rng, x, free: 0.5 * x.a + 0.3 * x.b + free
    x2: Callable = lambda rng, x, free: 0.8 * x.a + 0.6 * free
    draws: Callable = normal  # of the covariates' free parts, with mean 0 and variance 1
    noise: Callable = lambda rng, x, f0: rng.normal(size=len(x))
    line: Callable = lambda x: 1 + 0.5 * x.x1 + x.a - 0.5 * x.b  # the target when testing linearity
    clusters: int = 0  # of unequal size; half the variance of everything is then the cluster's
    periods: int = 0  # rows of each unit, whose effect is twice the sum of its parts of a and x1

    def __call__(self, rng, n):
        sizes = np.linspace(1, 4, self.clusters)
        groups = rng.choice(self.clusters, n, p=sizes / sizes.sum()) if self.clusters else None
        x, unit_effects = self.covariates(rng, n, groups)
        f0 = self.target(x).to_numpy() + unit_effects
        noise = self.noise(rng, x, f0)
        if self.clusters:
            noise = (noise + rng.normal(size=self.clusters)[groups]) / 2**0.5
        if self.periods:
            x["unit"] = pd.Categorical(np.arange(n) // self.periods)
        return rs.Sample(x, f0 + noise, f0, groups)

    def covariates(self, rng, n, groups=None):
        free, shared = self.draws(rng, (n, 5)), np.zeros((n, 5))
        if groups is not None:
            shared = self.draws(rng, (self.clusters, 5))[groups]
        if self.periods:
            shared = self.draws(rng, (n, 5))[np.arange(n) // self.periods]
        u = (free + shared) / 2**0.5 if shared.any() else free
        return self.covariates_from(rng, u), 2 * (shared[:, 0] + shared[:, 3]) * bool(self.periods)

    def covariates_from(self, rng, u):
        x = pd.DataFrame({"a": u[:, 0], "b": 0.5 * u[:, 0] + 0.75**0.5 * u[:, 1], "c": u[:, 2]})
        x["x1"] = self.x1(rng, x, u[:, 3])
        x["x2"] = self.x2(rng, x, u[:, 4])
        return x

    @cached_property
    def is_binary(self):
        return self.covariates(np.random.default_rng(0), 1000)[0].x1.nunique() == 2

    @property
    def curved_along(self):
        return "a" if self.is_binary else "x1"

    @cached_property
    def effects(self):
        """A weighted average derivative is the slope between two draws of x1, given the rest."""
        rng = np.random.default_rng(0)
        x, _ = self.covariates(rng, POPULATION)
        if self.is_binary:
            one, other = x.assign(x1=1), x.assign(x1=0)
        elif self.periods:  # the unit is among the rest, so its part stays
            one, other = x, x.assign(x1=x.x1 + self._redrawn_within_units(x))
        else:
            one, other = x, x.assign(x1=self.x1(rng, x, self.draws(rng, POPULATION)))
        step = one.x1 - other.x1
        return {"x1": step @ (self.target(one) - self.target(other)) / (step @ step), "x2": 0}

    def _redrawn_within_units(self, x):
        """How x1 moves if a row swaps its free part with the next of its unit."""
        free = (x.x1 - self.x1(None, x, 0)).to_numpy().reshape(-1, self.periods)
        return (np.roll(free, 1, axis=1) - free).ravel()

    @cached_property
    def curve(self):
        """Points, and the mean response there. The second lies just beyond any mass point at 0."""
        x, _ = self.covariates(np.random.default_rng(0), POPULATION // 4)
        low, high = x[self.curved_along].quantile([0.001, 0.9999])
        points = np.r_[low, np.linspace(low + 1e-9, high, 300)]
        return points, [self.target(x.assign(**{self.curved_along: t})).mean() for t in points]

    def straightened(self):
        """The same covariates and noise about a line."""
        return replace(self, target=self.line)


def rough(x):
    return 1.5 * np.sin(x.a * x.c) + np.abs(x.b - x.c)


DESIGNS = {
    "linear": Design(Design.line),
    "confounded": Design(
        lambda x: (
            np.sin(1.5 * x.x1) + 0.5 * x.x1 + 0.7 * x.a**2 + np.tanh(2 * x.b) + 0.5 * x.b * x.c
        ),
        x1=shifted(lambda x: 0.4 * x.a**2 + np.sin(x.b)),
    ),
    "heteroskedastic": Design(
        lambda x: 0.4 * x.x1**2 + 0.5 * x.x1 * (1 + x.c) + np.abs(x.a) + x.b,
        draws=uniform,
        noise=lambda rng, x, f0: rng.normal(size=len(x)) * (0.3 + 0.4 * (x.x1.abs() + x.x2.abs())),
    ),
    "heavy tails": Design(
        lambda x: 2 * np.tanh(x.x1) + np.cos(2 * x.a) + x.a + 0.5 * x.b * x.c,
        noise=lambda rng, x, f0: rng.standard_t(3, len(x)),
    ),
    "clusters": Design(
        lambda x: x.x1 + 0.3 * x.x1**2 + np.sin(2 * x.a) + x.a + 0.5 * x.b, clusters=30
    ),
    "treatment": Design(
        lambda x: x.x1 * (1 + 0.5 * x.b) + x.a + np.sin(2 * x.a) + 0.5 * x.c**2,
        x1=binary(lambda x: expit(0.6 * x.a + np.cos(2 * x.c) - 0.2)),
    ),
    "skewed": Design(
        lambda x: np.log1p(np.exp(2 * x.x1)) - 0.5 * x.a * np.tanh(x.c) + np.sqrt(x.b + 2.5) + x.a,
        x1=shifted(lambda x: 0.4 * x.a + np.tanh(x.c)),
        draws=skewed,
        noise=lambda rng, x, f0: skewed(rng, len(x)),
    ),
    # About 20 events in 500 rows, and 30 rows in each arm that is asked about.
    "few events": Design(
        lambda x: expit(-3.5 + 0.7 * x.a + 0.8 * x.x1),
        x1=binary(lambda x: expit(-2.8 + 0.3 * x.b)),
        x2=binary(lambda x: expit(-2.8 + 0.3 * x.a)),
        draws=uniform,
        noise=events,
        line=lambda x: 0.035 + 0.015 * x.a + 0.03 * x.x1,
    ),
    # Four rows in five have a dose of 0, and any dose at all makes y jump.
    "mass point": Design(
        lambda x: (x.x1 > 0) * (1 + 0.3 * x.c) + 0.5 * x.x1 + np.sin(2 * x.a) + x.b,
        x1=lambda rng, x, free: 2 * np.maximum(0.5 * x.a + free - 0.95, 0),
    ),
    "fixed effects": Design(
        lambda x: x.x1 + np.sin(1.5 * x.x1) + 0.7 * x.a**2 + np.tanh(2 * x.b) + 0.5 * x.b * x.c,
        x1=shifted(lambda x: 0.4 * x.a**2 + np.sin(x.b)),
        noise=lambda rng, x, f0: rng.normal(size=len(x)) * (0.5 + 0.5 * x.x2.abs()),
        periods=4,
    ),
    # y and x1 share two strong, rough interactions, which 500 rows are too few to learn well.
    "rough": Design(lambda x: 2 * np.sin(x.a * x.c) + 1.5 * np.abs(x.b - x.c), x1=shifted(rough)),
    "rough treatment": Design(
        lambda x: x.x1 + 2 * np.sin(x.a * x.c) + 1.5 * np.abs(x.b - x.c),
        x1=binary(lambda x: 0.1 + 0.8 * expit(1.5 * (rough(x) - 1.1))),
    ),
}

KINKED = Design(lambda x: 4 * np.abs(x.x1) + x.a)

HOREL_GIESECKE = rs.Design(
    lambda x: 8 + x.x1**2 + x.x2 * x.x3 + np.cos(x.x4) + np.exp(x.x5 * x.x6) + 0.1 * x.x7,
    noise=0.1,
    covariates=lambda rng, n: pd.DataFrame(
        rng.uniform(-1, 1, (n, 8)), columns=[f"x{j}" for j in range(1, 9)]
    ),
)
