"""What each operation of csrc/core/tape.h computes, in float64."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np


def _special(name: str) -> Callable[..., Any]:
    # SciPy is slow to import, and most losses do without it.
    return lambda x: getattr(import_module("scipy.special"), name)(x)


def _inverse_mills(x: Any) -> Any:
    return math.sqrt(2 / math.pi) / _special("erfcx")(-x / math.sqrt(2))


_AS_IN_NUMPY = (
    "add subtract multiply divide negative absolute sign minimum maximum "
    "sqrt power exp expm1 log log1p logaddexp tanh"
)
_AS_IN_SCIPY = "expit ndtr log_ndtr gammaln digamma"

ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{name: _special(name) for name in _AS_IN_SCIPY.split()},
    "chain": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "heaviside": lambda a, b: (a > b) + 0.5 * (a == b),
    "less": lambda a, b: 1.0 * (a < b),
    "less_equal": lambda a, b: 1.0 * (a <= b),
    "equal": lambda a, b: 1.0 * (a == b),
    "where": lambda a, b, c: np.where(a != 0, b, c),
    "inverse_mills": _inverse_mills,
}
