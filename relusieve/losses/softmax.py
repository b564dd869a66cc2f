"""The loss of one class among several."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve.losses.base import BuiltInLoss
from relusieve.losses.tape import Traced, operate


@dataclass(frozen=True)
class Softmax(BuiltInLoss):
    """log(sum(exp(f))) - f[y], where f has a logit for each class and y is 0, 1, ..."""

    def _check_outputs(self, outputs: int | None) -> None:
        if (outputs or 1) < 2:
            raise ValueError(
                "the softmax loss needs an output for each class: give the Sieve outputs="
            )

    def _score(self, f: Traced, y: Traced) -> tuple[Traced, Traced]:
        top = f.max()
        log_sum = operate("log", operate("exp", f - top).sum())
        # The slopes share no term with the loss, so no value for each class waits in a register.
        own = f[0]
        for k in range(1, len(f)):
            own = operate("where", y >= k, f[k], own)
        probabilities = operate("exp", f - (top + log_sum))
        return (top - own) + log_sum, probabilities - (y == np.arange(len(f)))

    def check_targets(self, y: NDArray[Any], outputs: int | None) -> None:
        classes = outputs or 1
        others = y[(y < 0) | (y >= classes) | (y != np.floor(y))]
        if others.size:
            raise ValueError(
                f"y must be a class from 0 to {classes - 1} for the softmax loss of {classes} "
                f"outputs, but it contains {others[0]:g}"
            )
