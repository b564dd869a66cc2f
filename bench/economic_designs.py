"""The calibration's designs in time, in panels, with weights and with instruments.

Each is a `Design` whose rows are drawn in another way. One row still has the same distribution, so
the true values stay.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import signal
from scipy.special import expit

import relusieve as rs
from bench.designs import DESIGNS, POPULATION, Design, binary

BURN_IN = 200


def autoregressive(rng, n, columns, rho):
    shocks = np.sqrt(1 - rho**2) * rng.normal(size=(BURN_IN + n, columns))
    return signal.lfilter([1], [1, -rho], shocks, axis=0)[BURN_IN:]


# Each of these gives five free parts and the noise, all standard normal; and arguments of `fit`.
def in_time(rng, n, rho=0.8):
    return autoregressive(rng, n, 6, rho), {"time": np.arange(n)}


def overlapping(rng, n, rho=0.95, shocks=12):
    noise = np.convolve(rng.normal(size=n + shocks - 1), np.full(shocks, shocks**-0.5), "valid")
    return np.c_[autoregressive(rng, n, 5, rho), noise], {"time": np.arange(n)}


def crossed(rng, n, firms, rho):
    """A third of the variance is the firm's, and a third the period's."""
    period, firm = np.divmod(np.arange(n), firms)
    shocks = rng.normal(size=(firms, 6))[firm] + autoregressive(rng, n // firms, 6, rho)[period]
    return (shocks + rng.normal(size=(n, 6))) / 3**0.5, firm, period


def panel(rng, n, firms=25, rho=0.5):
    parts, firm, period = crossed(rng, n, firms, rho)
    return parts, {"groups": firm, "time": period}


def two_way(rng, n):
    parts, firm, period = crossed(rng, n, 25, 0)
    return parts, {"groups": np.c_[firm, period]}


def surveyed(rng, n):
    """A row's chance to be asked varies tenfold, with its noise and its covariates."""
    parts = rng.normal(size=(4 * n, 6))
    chances = 0.1 + 0.9 * expit(parts[:, 5] * (1 + parts[:, 3]) + parts[:, 1])
    kept = np.flatnonzero(rng.random(4 * n) < chances)[:n]
    return parts[kept], {"sample_weight": 1 / chances[kept]}


def independent(rng, n):
    return rng.normal(size=(n, 6)), {}


@dataclass(frozen=True)
class Economic:
    design: Design
    rows: Callable = independent
    n: int = 500
    settings: dict = field(default_factory=dict)  # of `AverageEffects`

    def __call__(self, rng, n):
        parts, arguments = self.rows(rng, n)
        x = self.design.covariates_from(rng, parts)
        f0 = self.design.target(x).to_numpy()
        return rs.Sample(x, f0 + parts[:, 5], f0, **arguments)

    @cached_property
    def effects(self):
        if not self.settings:
            return self.design.effects
        x, gains = self._gains()
        return {"x1": gains[x.x1 == 1].mean()}

    @cached_property
    def curve(self):
        return self.design.curve

    def method(self, **more):
        return rs.AverageEffects(["x1"] if self.settings else ["x1", "x2"], **self.settings, **more)

    def _gains(self):
        x, _ = self.design.covariates(np.random.default_rng(0), POPULATION)
        return x, self.design.target(x.assign(x1=1)) - self.design.target(x.assign(x1=0))

    def straightened(self):
        return replace(self, design=self.design.straightened())


@dataclass(frozen=True)
class Subgroups(Economic):
    """The effects of a binary x1 where b is positive, and where it is not."""

    settings: dict = field(default_factory=lambda: {"by": "high"})

    def __call__(self, rng, n):
        sample = super().__call__(rng, n)
        return replace(sample, x=sample.x.assign(high=sample.x.b > 0))

    @cached_property
    def effects(self):
        x, gains = self._gains()
        return {f"x1 | high={high:d}": gains[(x.b > 0) == high].mean() for high in (False, True)}


@dataclass(frozen=True)
class Instrumented:
    """x1 takes up the noise of y. The instrument is z, and both depend on the controls."""

    strength: float
    is_binary: bool
    n: int = 500
    is_heteroskedastic: bool = False

    def method(self, **more):
        return rs.AverageEffects(["x1"], instrument="z", **more)

    def __call__(self, rng, n):
        x, taste = self._population(rng, n)
        x["x1"] = self._taken(x, taste, x.z)
        noise = 0.8 * taste + 0.6 * rng.normal(size=n)
        if self.is_heteroskedastic:
            noise *= 0.3 + 0.5 * x.z**2
        return rs.Sample(
            x, self._gains(x, taste) * x.x1 + x.a + np.sin(2 * x.a) + x.b * x.c / 2 + noise
        )

    @cached_property
    def effects(self):
        """The mean gain of those whom the instrument moves."""
        x, taste = self._population(np.random.default_rng(0), POPULATION)
        moved = self._taken(x, taste, 1) - self._taken(x, taste, 0)
        return {"x1": np.average(self._gains(x, taste), weights=moved)}

    def _population(self, rng, n):
        x = DESIGNS["linear"].covariates(rng, n)[0][["a", "b", "c"]]
        index = 0.6 * x.a + np.cos(2 * x.c) - 0.2
        z = rng.random(n) < expit(index) if self.is_binary else index + rng.normal(size=n)
        return x.assign(z=1.0 * z), rng.normal(size=n)

    def _taken(self, x, taste, z):
        index = self.strength * (z - 0.5) + 0.5 * np.sin(x.a) + 0.3 * x.b + taste
        return 1.0 * (index > 0) if self.is_binary else index

    def _gains(self, x, taste):
        return 1 + (0.5 * x.b + 0.5 * taste) * self.is_binary


CURVED, TREATMENT = replace(DESIGNS["clusters"], clusters=0), DESIGNS["treatment"]
SELECTIVE = replace(TREATMENT, x1=binary(lambda x: expit(x.a + np.cos(2 * x.c) - 1.5)))

FOR_EVERY_METHOD = {
    "autoregressive": Economic(CURVED, in_time),
    "overlapping": Economic(CURVED, overlapping),
    "panel": Economic(CURVED, panel, 1000),
    "two-way": Economic(CURVED, two_way, 750),
    "weights": Economic(CURVED, surveyed),
}
FOR_EFFECTS = {
    "treatment in time": Economic(TREATMENT, in_time),
    "weighted treatment": Economic(TREATMENT, surveyed),
    "on the treated": Economic(SELECTIVE, settings={"among": "treated"}),
    "subgroups": Subgroups(TREATMENT, n=600),
    "binary instrument": Instrumented(1.2, is_binary=True),
    "strong instrument": Instrumented(0.5, is_binary=False),
    "weak instrument": Instrumented(0.09, is_binary=False),
}
