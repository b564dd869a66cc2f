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


def line(x):
    return 1 + 0.5 * x.x1 + x.a - 0.5 * x.b


@dataclass(frozen=True)
class Design:
    target: Callable
    x1_mean: Callable = lambda x: 0.5 * x.a + 0.3 * x.b  # or its probability, if it is binary
    draws: Callable = normal  # of the covariates' free parts, with mean 0 and variance 1
    noise: Callable = lambda rng, x, f0: rng.normal(size=len(x))
    binary: bool = False
    clusters: int = 0  # of unequal size; half the variance of everything is then the cluster's

    def __call__(self, rng, n):
        sizes = np.linspace(1, 4, self.clusters)
        groups = rng.choice(self.clusters, n, p=sizes / sizes.sum()) if self.clusters else None
        x = self.covariates(rng, n, groups)
        f0 = self.target(x).to_numpy()
        noise = self.noise(rng, x, f0)
        if self.clusters:
            noise = (noise + rng.normal(size=self.clusters)[groups]) / 2**0.5
        return rs.Sample(x, f0 + noise, f0, groups)

    def covariates(self, rng, n, groups=None):
        u = self.draws(rng, (n, 5))
        if groups is not None:
            u = (u + self.draws(rng, (self.clusters, 5))[groups]) / 2**0.5
        x = pd.DataFrame({"a": u[:, 0], "b": 0.5 * u[:, 0] + 0.75**0.5 * u[:, 1], "c": u[:, 2]})
        x["x1"] = (
            1.0 * (rng.random(n) < self.x1_mean(x)) if self.binary else self.x1_mean(x) + u[:, 3]
        )
        x["x2"] = 0.8 * x.a + 0.6 * u[:, 4]
        return x

    @property
    def curved_along(self):
        return "a" if self.binary else "x1"

    @cached_property
    def effects(self):
        x = self.covariates(np.random.default_rng(0), POPULATION)
        if self.binary:
            return {
                "x1": (self.target(x.assign(x1=1)) - self.target(x.assign(x1=0))).mean(),
                "x2": 0,
            }
        mean = self.x1_mean(x)
        free = x.x1 - mean
        return {
            "x1": free @ (self.target(x) - self.target(x.assign(x1=mean))) / (free @ free),
            "x2": 0,
        }

    @cached_property
    def curve(self):
        """Points, and the mean response there."""
        x = self.covariates(np.random.default_rng(0), POPULATION // 4)
        points = np.linspace(*x[self.curved_along].quantile([0.005, 0.995]), 200)
        return points, [self.target(x.assign(**{self.curved_along: t})).mean() for t in points]

    def straightened(self):
        """The same covariates and noise about a line."""
        return replace(self, target=line)


DESIGNS = {
    "linear": Design(line),
    "confounded": Design(
        lambda x: (
            np.sin(1.5 * x.x1) + 0.5 * x.x1 + 0.7 * x.a**2 + np.tanh(2 * x.b) + 0.5 * x.b * x.c
        ),
        x1_mean=lambda x: 0.4 * x.a**2 + np.sin(x.b),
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
        x1_mean=lambda x: expit(0.6 * x.a + np.cos(2 * x.c) - 0.2),
        binary=True,
    ),
    "skewed": Design(
        lambda x: np.log1p(np.exp(2 * x.x1)) - 0.5 * x.a * np.tanh(x.c) + np.sqrt(x.b + 2.5) + x.a,
        x1_mean=lambda x: 0.4 * x.a + np.tanh(x.c),
        draws=skewed,
        noise=lambda rng, x, f0: skewed(rng, len(x)),
    ),
}

# Harder than the methods are meant for at n = 500: y and x1 share two strong, rough interactions.
ROUGH = Design(
    lambda x: 2 * np.sin(x.a * x.c) + 1.5 * np.abs(x.b - x.c),
    x1_mean=lambda x: 1.5 * np.sin(x.a * x.c) + np.abs(x.b - x.c),
)
KINKED = Design(lambda x: 4 * np.abs(x.x1) + x.a)

HOREL_GIESECKE = rs.Design(
    lambda x: 8 + x.x1**2 + x.x2 * x.x3 + np.cos(x.x4) + np.exp(x.x5 * x.x6) + 0.1 * x.x7,
    noise=0.1,
    covariates=lambda rng, n: pd.DataFrame(
        rng.uniform(-1, 1, (n, 8)), columns=[f"x{j}" for j in range(1, 9)]
    ),
)
