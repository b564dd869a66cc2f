"""From what a user passes as `loss` to its object."""

from relusieve import checks
from relusieve.losses.base import Loss, ResidualLoss
from relusieve.losses.function import LossFunction, TracedLoss
from relusieve.losses.logistic import Logistic
from relusieve.losses.poisson import Poisson
from relusieve.losses.regression import Lp
from relusieve.losses.softmax import Softmax
from relusieve.losses.tape import Signature

LossLike = str | Loss | LossFunction

SQUARED = Lp(2)
_OF_RESIDUALS = {"squared": SQUARED, "absolute": Lp(1)}
_NAMED: dict[str, Loss] = {
    **_OF_RESIDUALS,
    "logistic": Logistic(),
    "poisson": Poisson(),
    "softmax": Softmax(),
}
_OF_ONE_OUTPUT = Signature()


def as_loss(loss: LossLike, signature: Signature = _OF_ONE_OUTPUT) -> Loss:
    """A function is traced anew in each call, since what it reads from outside may have changed."""
    if isinstance(loss, Loss):
        return loss
    if callable(loss) and not isinstance(loss, type):
        return TracedLoss.of(loss, signature)
    if not isinstance(loss, str) or loss not in _NAMED:
        names = ", ".join(map(repr, _NAMED))
        checks.refuse("loss", f"{names}, an Lp, a Quantile or a function of (f, y)", loss)
    return _NAMED[loss]


def as_residual_loss(loss: LossLike) -> ResidualLoss:
    if isinstance(loss, ResidualLoss):
        return loss
    name = checks.choice("loss, unless it is an Lp or a Quantile,", loss, _OF_RESIDUALS)
    return _OF_RESIDUALS[name]
