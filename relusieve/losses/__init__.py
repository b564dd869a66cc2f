"""A loss as a value: its formula, its best constant, and its tape for the kernels."""

from relusieve.losses.base import Loss, ResidualLoss, Step
from relusieve.losses.function import LossFunction, TracedLoss
from relusieve.losses.logistic import Logistic
from relusieve.losses.names import SQUARED, LossLike, as_loss, as_residual_loss
from relusieve.losses.poisson import Poisson
from relusieve.losses.regression import Lp, Quantile
from relusieve.losses.softmax import Softmax
from relusieve.losses.tape import Shapes, Signature, Tape, TracingError

__all__ = [
    "SQUARED",
    "Logistic",
    "Loss",
    "LossFunction",
    "LossLike",
    "Lp",
    "Poisson",
    "Quantile",
    "ResidualLoss",
    "Shapes",
    "Signature",
    "Softmax",
    "Step",
    "Tape",
    "TracedLoss",
    "TracingError",
    "as_loss",
    "as_residual_loss",
]
