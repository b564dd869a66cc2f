"""A replication's randomness, which depends on the seed, n and its index alone."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from relusieve.montecarlo.design import AnyDesign, Design, MisuseError, Sample


@dataclass(frozen=True)
class Draw:
    state: int  # for the methods
    sample: Sample
    test_x: Any  # new points, and the truth there
    test_f0: Any


def draw(design: AnyDesign, seed: int, n: int, replication: int) -> Draw:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(n, replication)))
    state = int(rng.integers(2**32))
    if isinstance(design, Design):
        shared = np.random.SeedSequence(seed, spawn_key=(n,)) if design.fixed_covariates else None
        sample = design(rng, n, np.random.default_rng(shared) if shared else None)
        return Draw(state, sample, *design.points(rng, max(500, n // 10)))
    if not isinstance(sample := design(rng, n), Sample):
        raise MisuseError(f"a design must return a Sample, not {type(sample).__name__}")
    test = sample if sample.f0 is None else design(rng, n)
    return Draw(state, sample, test.x, test.f0)


def seeded(method: Any, state: int) -> Any:
    """A clone with every `random_state` set. Each nested one gets a stream of its own."""
    model = clone(method, safe=False)
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    for path, value in {"": model, **parameters}.items():
        own = (state + zlib.crc32(path.removesuffix("random_state").encode())) % 2**32
        if path.rpartition("__")[2] == "random_state":
            model.set_params(**{path: own})
        elif hasattr(value, "random_state") and not hasattr(value, "get_params"):
            value.random_state = own  # a splitter, or a method that has only `fit`
    return model
