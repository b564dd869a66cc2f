"""The regression functions of Fabozzi et al. (2024) on [0, 1], as in the authors' code.

The paper's text has s(2x - 9) where its tables and code have s(2 - 9x).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Values = NDArray[np.float64]
NOISE = 0.7  # the standard deviation in Tables 1 and 2


def _rise(x: Values) -> Values:
    return 18 * expit(9 * x - 2) - 12 * expit(2 - 9 * x)


def sigmoid(x: Values) -> Values:
    return _rise(x) + 5


def periodic(x: Values) -> Values:
    return np.sin(2 * np.pi * x) + np.cos(3 * np.pi * x + 3) / 3


def kink(x: Values) -> Values:
    return np.where(x <= 0.5, -8 * (x - 0.5), 10 * np.sqrt(np.abs(x - 0.5)) * (2 - x))


def superposition(x: Values) -> Values:
    wave: Values = 5 * np.sin(8 * np.pi * x)
    return _rise(x) + wave


TARGETS: dict[str, Callable[[Values], Values]] = {
    target.__name__: target for target in (sigmoid, periodic, kink, superposition)
}
