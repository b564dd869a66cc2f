"""A replication's randomness, which depends on the seed, n and its index alone."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from relusieve.montecarlo.design import AnyDesign, Design
from relusieve.montecarlo.recording import recorded
from relusieve.montecarlo.sample import MisuseError, Sample

_TRIES = 20


class Draw(NamedTuple):
    n: int
    replication: int
    random_state: int  # for the methods
    sample: Sample
    test_x: Any = None  # new points, and the truth there
    test_f0: Any = None

    def method_rng(self) -> np.random.Generator:
        """For a method that is a function. It is independent of the sample."""
        return np.random.default_rng([self.random_state, self.n, self.replication])


class Stack(NamedTuple):
    """Draws as float64 arrays with a leading axis of replications."""

    x: Any
    y: Any
    f0: Any
    test_x: Any
    test_f0: Any


def stacked(draws: list[Draw]) -> Stack | None:
    """None unless they are all alike, and hold only finite numbers in two or more rows."""
    fields = [(d.sample.x, d.sample.y, d.sample.f0, d.test_x, d.test_f0) for d in draws]
    arrays: list[Any] = []
    for values in zip(*fields, strict=True):
        if all(each is None for each in values):
            arrays.append(None)
            continue
        if {type(each) for each in values} != {np.ndarray}:
            return None
        layouts = {(each.shape, each.dtype.kind) for each in values}
        if len(layouts) > 1 or values[0].dtype.kind not in "biuf" or values[0].size == 0:
            return None
        arrays.append(np.array(values, float))
        if not np.isfinite(arrays[-1]).all():
            return None
    stack = Stack(*arrays)
    is_alike = stack.test_x is None or stack.test_x.shape[2] == stack.x.shape[2]
    return stack if is_alike and stack.y.shape[1] > 1 else None


def draw(design: AnyDesign, seed: int, n: int, replication: int) -> Draw:
    """Its arrays are its own, though the design may return the same ones every time."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(n, replication)))
    random_state = int(rng.integers(2**32))
    if isinstance(design, Design):
        covariate_rng = None
        if design.fixed_covariates:
            covariate_rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(n,)))
        sample = design(rng, n, covariate_rng)
        test_x, test_f0 = design.points(rng, max(500, n // 10))
        return Draw(n, replication, random_state, sample, test_x, test_f0)
    sample = design(rng, n)
    if not isinstance(sample, Sample):
        raise MisuseError(f"a design must return a Sample, not {type(sample).__name__}")
    sample = copy.deepcopy(sample)
    if sample.test is None or sample.test.f0 is None:
        return Draw(n, replication, random_state, sample)
    return Draw(n, replication, random_state, sample, sample.test.x, sample.test.f0)


def tried_sample(design: AnyDesign, seed: int, n: int, replication: int) -> Sample | None:
    """None if it cannot be drawn. That replication's own row will say why."""
    try:
        with recorded():
            return draw(design, seed, n, replication).sample
    except MisuseError:
        raise
    except Exception:
        return None


def first_samples(design: AnyDesign, seed: int, n: int) -> Iterator[tuple[int, Sample]]:
    """Those of the first replications that can be drawn, with their indices."""
    for index in range(_TRIES):
        if (sample := tried_sample(design, seed, n, index)) is not None:
            yield index, sample
