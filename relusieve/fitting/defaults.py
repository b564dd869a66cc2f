"""The tuned constants of a default fit, each with its reason and the benchmark that shows a change.

"curves" and "tables" are those tests of bench/test_estimators.py, and "time" is its timing of a
default fit. "rivals" is bench/test_rivals.py, "calibration" is bench/calibration.py, and "sparse"
is in bench/test_rough_data.py.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from relusieve.sieve import Sieve, UnitL1
from relusieve.training import Nadam

# The sieve. Its ELUs fit smooth curves far better than ReLUs do (curves).
NARROW = 16  # units in a layer of most candidates: one AVX-512 vector (time)
WIDE_LAYERS = 2  # a wide candidate's first; widening the rest adds little but time (rivals)
FEW_OUTPUTS = 4  # narrow layers cannot serve more, so then every layer is wide (tables)
N_BOUNDS = 7  # radii that are compared, from nearly linear to barely binding (tables)
# Each final network sets these aside for the linear part, which so stays inside the sieve.
LINEAR_UNITS = 2  # of each layer
LINEAR_SHARE = 0.4  # of the output's radius

RAMP_HEIGHT = 4.0  # about a standardised column's range; lower ones are slow to train (rivals)

# Model selection. An advantage is in standard errors: see `OutOfFold.advantage`.
CLEAR_ADVANTAGE = 3.0  # beyond what the luckiest of some twenty candidates gets (tables)
TO_KEEP_RAMPS = 1.0  # the advantage in short training that earns them longer (rivals)
FEW_ROWS = 100  # below these, networks must earn their share by a far lower risk (tables)
VALIDATION_ROWS = 16_000  # held out in all, which are enough to rank candidates (time)
ROWS_PER_INPUT = 5  # with fewer, a linear model's residuals say little (tables)
RIDGE_PENALTIES = (0.0, 0.3, 3.0, 30.0, 300.0)  # the first is least squares (tables)
LOGISTIC_PENALTIES = (1.0, 0.03, 10.0, 100.0)  # the first is scikit-learn's default (tables)
LASSO_PENALTIES = (8.0, 5.6, 4.0, 2.8, 2.0, 1.4, 1.0, 0.7, 0.5)  # like t statistics (sparse)
FEW_INPUTS = 10  # among which the lasso finds little to leave out (tables)
MODEL_PENALTIES = (1.0, 0.03, 10.0, 100.0)  # for any other loss, in its standard units (tables)


class Length(NamedTuple):
    """A length of training. A long warm-up allows a high rate, which learns more in few steps
    (tables). A lower rate ends nearer the minimum (curves)."""

    multiple: int  # of the shortest
    rate: float
    warmup: float
    weight_decay: float = 0.01


SHORT = Length(1, 0.02, 0.3)  # which every candidate gets first


@dataclass(frozen=True)
class Budget:
    """How far `staged_search` goes."""

    bounds: tuple[int, ...]  # the indices of the radii that it starts with
    to_continue: float  # the advantage over a linear model that earns medium training
    medium: Length
    to_lengthen: float  # the advantage of medium over short training that earns long training
    long: Length
    explores: bool  # whether it also tries every bound, y itself, wider layers and ramps


# An estimator is judged by its predictions (curves, tables).
ESTIMATOR_BUDGET = Budget(
    (0, 2, 4, 6),
    -math.inf,
    Length(4, 0.01, 0.05),
    2.0,
    Length(13, 0.008, 0.05, 0.005),
    explores=True,
)
# Inference has several nuisance fits for each feature, whose errors matter only to second order.
# This is several times lighter (calibration).
NUISANCE_BUDGET = Budget(
    (2, 4), 1.0, Length(3, 0.0152, 0.3), CLEAR_ADVANTAGE, Length(10, 0.01125, 0.3), explores=False
)


def default_sieve(n: int) -> Sieve:
    """With widths of order n^0.14 and a radius of order ln n, Theorem 2's ratio tends to 0."""
    return Sieve([_full_width(n) + LINEAR_UNITS] * _depth(n), "elu", UnitL1(default_radius(n)))


def default_radius(n: int) -> float:
    return round(5 + 2.5 * math.log(n), 1)


def default_n_networks(n: int) -> int:
    """Averaging removes the variance from the seed, which matters less in a large sample (time)."""
    return 8 if n < 50_000 else 4


@lru_cache(maxsize=256)
def candidate_sieve(n: int, bound: int, wide: bool, outputs: int) -> Sieve:
    """From nearly linear in a few inputs, at bound 0, up to all that the default sieve leaves.

    The first layer's radius sets how sharply a fit can bend, so it grows geometrically. The others
    start at 1.5, so that a signal does not fade on its way through them (curves).
    """
    radii = np.geomspace(0.5, (1 - LINEAR_SHARE) * default_radius(n), N_BOUNDS)
    first = math.floor(100 * radii[bound]) / 100
    rest = max(first, round(1.5 + 0.375 * bound, 2))
    depth = _depth(n)
    wide_layers = depth if outputs > FEW_OUTPUTS else WIDE_LAYERS * wide
    widths = [_full_width(n)] * wide_layers + [NARROW] * (depth - wide_layers)
    return Sieve(widths, "elu", UnitL1(layers=[first] + [rest] * depth))


@lru_cache(maxsize=256)
def candidate_optimizer(n: int, length: Length) -> Nadam:
    """SHORT training passes 72,000 rows at n = 2,000, and at least two epochs.

    That grows more slowly than n, so that a hundred times the rows take about ten times as long
    (time). Longer training can afford a larger batch, which is quicker by the row (time).
    """
    batch_size = 16 if n < 500 else 32 if n < 10_000 else 64
    if length != SHORT:
        batch_size = min(2 * batch_size, 64)
    exponent = 0.42 if n > 2000 else 0.7
    rows = 72_000 * (n / 2000) ** exponent
    epochs = max(2, round(rows / n)) * length.multiple
    return Nadam(
        length.rate, batch_size, epochs,
        warmup=length.warmup, decay=1 - length.warmup, weight_decay=length.weight_decay,
    )  # fmt: skip


def ramps_per_column(n: int, columns: int) -> int:
    """Up to 32 (rivals), within 256 in all (time) and 256 MiB. Under four add too little."""
    count = min(32, min(256, 2**26 // n) // max(columns, 1))
    return count if count >= 4 else 0


def _depth(n: int) -> int:
    """A fifth layer pays on a sharp curve, if there are rows to resolve it (curves, tables)."""
    return 4 if n < 1000 else 5


def _full_width(n: int) -> int:
    return max(4 * round(2.8 * n**0.14), NARROW)
