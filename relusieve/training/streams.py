"""Each network's own stream of random numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve import _kernels, checks


def count_seeds(seed: Any) -> int:
    if checks.is_sequence(seed) and len(seed) == 0:
        checks.refuse("seed", "one integer, or one for each network", seed)
    return len(seed) if checks.is_sequence(seed) else 1


def stream_keys(seed: Any, networks: int) -> NDArray[np.uint64]:
    """One seed gives network r the stream (seed, r), and a seed for each gives it (seed[r], 0)."""
    given = checks.listed(seed)
    seeds = np.array([checks.integer("seed", each, 0, 2**64 - 1) for each in given], np.uint64)
    return _kernels.stream_keys(
        seeds, np.arange(networks if len(seeds) == 1 else 1, dtype=np.uint64)
    )
