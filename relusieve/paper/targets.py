"""The regression functions of Fabozzi et al. (2024), on [0, 1] as in the authors' code.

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


def steep(x: Values) -> Values:
    wave: Values = 10 * np.sin(16 * np.pi * x)
    return wave - _rise(x)


TARGETS: dict[str, Callable[[Values], Values]] = {
    target.__name__: target for target in (sigmoid, periodic, kink, superposition, steep)
}


# Table 3's two targets on [0, 1]^500 are a reconstruction: our copy of the text has lost their
# signs, and we found no code for them.


def f1(x: Values) -> Values:
    terms: Values = x[:, :10] * np.sin(x[:, 1:11] * x[:, 2:12] + x[:, 3:13])
    return np.asarray(terms.sum(axis=1))


def f2(x: Values) -> Values:
    a, b, c, d, e = np.split(x, 5, axis=1)
    next_a, next_b, next_c = np.split(x[:, 1:301], 3, axis=1)
    terms = (
        5 * np.exp(-a) * np.sin(next_a)
        + 10 * np.cos(b) * np.sin(next_b)
        + np.cos(next_b) * np.exp(-next_b)
        + 9 * np.sin(c)
        + 3 * np.cos(next_c)
        + 8 * np.cos(np.exp(-d))
        + 10 * np.maximum(np.sin(5 * np.cos(np.exp(-e))), 0)
    )
    return np.asarray(terms.sum(axis=1))
