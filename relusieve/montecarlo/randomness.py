"""Whether a design or a function draws from the `rng` that it is given, and from nothing else."""

import pickle
import random
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from relusieve.montecarlo.definitions import captured_generators, describe, same
from relusieve.montecarlo.design import AnyDesign, Design
from relusieve.montecarlo.draws import first_samples, tried_sample
from relusieve.montecarlo.sample import MisuseError, Sample


def check_randomness(design: AnyDesign, seed: int, sizes: list[int], replications: int) -> None:
    """Other generators give the workers the same samples, and a study that nobody can repeat."""
    captured = captured_generators(design)
    for n in sizes:
        samples = first_samples(design, seed, n)
        start = _states(captured)
        index, first = next(samples, (0, None))
        if first is None:
            continue
        middle = _states(captured)
        again = tried_sample(design, seed, n, index)
        if again is not None and not same(describe(first), describe(again)):
            _refuse(f"the same rng gave two different samples at n = {n}")
        _, second = next(samples, (0, None))
        # Twice, since another thread may have used a global generator once.
        if start != middle != _states(captured):
            _refuse("it uses a generator of its own, or NumPy's or Python's global one")
        noiseless = isinstance(design, Design) and design.noise == 0
        if replications > 1 and second is not None and not noiseless:
            _check_variation(first, chain([second], (sample for _, sample in samples)), n)


def check_function(label: str, method: Any, call: Callable[[], Any]) -> None:
    """Calls it once, and again on the same sample only if that moved another generator."""
    captured = captured_generators(method)
    start, first, middle = _states(captured), call(), _states(captured)
    if start != middle and repr(first) != repr(call()) and middle != _states(captured):
        raise MisuseError(
            f"the method {label!r} must draw all of its randomness from the rng that it is given, "
            "but it uses a generator of its own or a global one. Pass a library "
            "random_state=int(rng.integers(2**32))."
        )


def _states(captured: list[Any]) -> bytes:
    stateful = [each for each in captured if not isinstance(each, random.SystemRandom)]
    return pickle.dumps([np.random.get_state(), random.getstate(), stateful])  # noqa: NPY002


def _check_variation(first: Sample, others: Iterator[Sample], n: int) -> None:
    """A generator that the design makes from a constant seed repeats its draws."""
    noise, identical = _noise(first), True
    for other in others:
        if noise is not None and not _is_close(noise, _noise(other)):
            return
        identical = identical and same(describe(first), describe(other))
        if noise is None and not identical:
            return
    if not identical:
        _refuse(f"y - f0 is the same in every replication at n = {n}")
    if len(set(first.y.tolist())) > 1:  # else its events may just be rare
        _refuse(f"every replication has the same sample at n = {n}")


def _noise(sample: Sample) -> np.ndarray | None:
    """y - f0, where it is known and more than a constant or rounding."""
    if sample.f0 is None or not {sample.y.dtype.kind, sample.f0.dtype.kind} <= set("biuf"):
        return None
    noise = np.subtract(sample.y, sample.f0, dtype=float)
    if not len(noise):
        return None
    with np.errstate(invalid="ignore"):
        rounding = 1e-9 * np.ptp(sample.y * 1.0)
        return noise if 0 < rounding < np.ptp(noise) else None


def _is_close(noise: np.ndarray, other: np.ndarray | None) -> bool:
    if other is None or other.shape != noise.shape:
        return False
    return bool(np.abs(noise - other).max() < 1e-6 * np.ptp(noise))


def _refuse(reason: str) -> NoReturn:
    raise MisuseError(
        f"the design must draw all of its randomness from the rng that it is given, but {reason}. "
        "Use rng.normal(...) and the like, and pass random_state=rng to SciPy."
    )
