"""The loss of a binary label."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from relusieve.losses.base import BuiltInLoss
from relusieve.losses.tape import Traced, operate


@dataclass(frozen=True)
class Logistic(BuiltInLoss):
    """log(1 + exp(f)) - y f, where y is 0 or 1 and f is a logit."""

    @property
    def _shortcut(self) -> tuple[str, float]:
        return "logistic", 0.0

    def _score(self, f: Traced, y: Traced) -> tuple[Traced, Traced]:
        # In the logit of the wrong class, so that nothing cancels when the fit is confident.
        sign = 1 - 2 * y
        wrong = sign * f
        odds = operate("exp", -abs(wrong))
        loss = operate("maximum", wrong, 0) + operate("log1p", odds)
        return loss, sign * operate("where", wrong > 0, 1, odds) / (1 + odds)

    def check_targets(self, y: NDArray[Any], outputs: int | None) -> None:
        others = y[(y != 0) & (y != 1)]
        if others.size:
            raise ValueError(
                f"y must be 0 or 1 for the logistic loss, but it contains {others[0]:g}"
            )
