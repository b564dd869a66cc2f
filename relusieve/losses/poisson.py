"""The loss of a count."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve.losses.base import BuiltInLoss, Vector
from relusieve.losses.tape import Traced, operate


@dataclass(frozen=True)
class Poisson(BuiltInLoss):
    """exp(f) - y f, where y is at least 0 and f is the logarithm of its mean."""

    def _score(self, f: Traced, y: Traced) -> tuple[Traced, Traced]:
        mean = operate("exp", f)
        return mean - y * f, mean - y

    def prediction(self, f: Vector) -> Vector:
        return np.exp(f)

    def check_targets(self, y: NDArray[Any], outputs: int | None) -> None:
        if y.min() < 0:
            raise ValueError(
                f"y cannot be negative for the Poisson loss, but it contains {y.min():g}"
            )
