"""The models that cross-validation compares."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from relusieve.fitting.defaults import Length, candidate_optimizer, candidate_sieve
from relusieve.sieve import Sieve
from relusieve.training import Init, Nadam


@dataclass(frozen=True)
class Linear:
    penalty: float


@dataclass(frozen=True)
class Sparse(Linear):
    """The lasso, where a plain `Linear` has a ridge penalty."""


@dataclass(frozen=True)
class Trained:
    sieve: Sieve
    optimizer: Nadam
    base: Linear | None = None  # whose residuals it learns, in place of y
    ramps: bool = False  # whether its inputs include the problem's


Candidate = Trained | Linear


class Tuning(NamedTuple):
    """A point on the grid of default candidates."""

    bound: int  # the index of its radii
    wide: bool
    base: Linear | None
    length: Length
    ramps: bool = False


@dataclass(frozen=True)
class Settings:
    """An estimator's settings for a sample of n rows. None leaves that one to validation."""

    n: int
    sieve: Sieve | None
    optimizer: Nadam | None
    init: Init
    n_networks: int
    seed: int
    outputs: int | None = None
    standardize: bool = True  # without which the inputs stay as they are

    @property
    def seeds(self) -> list[int]:
        """The final networks'. The first is the estimator's own, so that one network is what
        `train` makes of that seed."""
        return [self.seed + (index << 48) for index in range(self.n_networks)]

    def candidate(self, tuning: Tuning) -> Trained:
        sieve = self.sieve or candidate_sieve(self.n, tuning.bound, tuning.wide, self.outputs or 1)
        if sieve.outputs != self.outputs:
            sieve = replace(sieve, outputs=self.outputs)
        optimizer = self.optimizer or candidate_optimizer(self.n, tuning.length)
        return Trained(sieve, optimizer, tuning.base, tuning.ramps)
