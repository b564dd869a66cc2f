"""The optimisers' settings."""

from dataclasses import dataclass
from typing import ClassVar

from numpy.typing import ArrayLike

from relusieve import checks
from relusieve._kernels import MOST_ROWS


@dataclass(frozen=True)
class Nadam:
    """Nadam as Keras 2.2.4 has it, with each step projected onto the sieve's bound.

    Parameters
    ----------
    learning_rate : float, or one for each network
    batch_size : int
        A short last batch is a step of its own. A batch beyond the sample is the whole sample.
    epochs : int
    epsilon : float
        Added to the root of the second moment. At least 1e-16.
    shuffle : bool
        Whether each epoch takes the rows in a new order.
    warmup : float
        The share of the steps, at the start, over which the rate rises in a line from 0.
    decay : float
        The share of the steps, at the end, over which it falls in a line to 0.
    weight_decay : float, or one for each network
        After each update, every weight is multiplied by 1 - rate * weight_decay. Biases are not.
    patience : int, optional
        Each network stops after so many epochs without a lower loss on `validation_rows`, and
        returns the weights and coefficients of its best epoch.
    l1 : float, or one for each network
        Each step descends the batch's loss plus l1 times the weights' absolute sum, without the
        biases. The recorded losses leave this penalty out.

    References
    ----------
    Dozat, T. (2016). Incorporating Nesterov momentum into Adam. *ICLR Workshop*.

    Examples
    --------
    Three learning rates in one call, each falling to 0 over the second half of training:

    >>> import relusieve as rs
    >>> optimizer = rs.Nadam([0.001, 0.01, 0.1], batch_size=2, epochs=50, decay=0.5)
    >>> rs.train(rs.Sieve((8,)), [0, 1, 2, 3], [0, 1, 4, 9], optimizer).loss.shape
    (3, 50)
    """

    learning_rate: ArrayLike = 1e-3
    batch_size: int = 32
    epochs: int = 32
    epsilon: float = 1e-7
    shuffle: bool = True
    warmup: float = 0.0
    decay: float = 0.0
    weight_decay: ArrayLike = 0.0
    patience: int | None = None
    l1: ArrayLike = 0.0

    nesterov: ClassVar[bool] = True

    def __post_init__(self) -> None:
        checks.settle(
            self,
            learning_rate=checks.per_network("learning_rate", self.learning_rate, checks.positive),
            batch_size=checks.integer("batch_size", self.batch_size),
            epochs=checks.integer("epochs", self.epochs, high=MOST_ROWS),
            # Below this, a squared gradient can underflow while it still matters.
            epsilon=checks.real("epsilon", self.epsilon, 1e-16, 1e30),
            shuffle=checks.flag("shuffle", self.shuffle),
            warmup=checks.real("warmup", self.warmup, 0, 1),
            decay=checks.real("decay", self.decay, 0, 1),
            weight_decay=checks.per_network("weight_decay", self.weight_decay, _not_negative),
            l1=checks.per_network("l1", self.l1, _not_negative),
        )
        if self.patience is not None:
            checks.settle(self, patience=checks.integer("patience", self.patience, high=MOST_ROWS))


@dataclass(frozen=True)
class Adam(Nadam):
    """Adam, which is `Nadam` without the look ahead. The moments decay by 0.9 and 0.999 a step.

    Parameters
    ----------
    learning_rate, batch_size, epochs, epsilon, shuffle, warmup, decay, weight_decay, patience, l1
        As for `Nadam`. PyTorch and Optax have an epsilon of 1e-8.

    References
    ----------
    Kingma, D. P. and Ba, J. (2015). Adam: a method for stochastic optimization. *ICLR*.

    Examples
    --------
    Early stopping on every fourth row:

    >>> import numpy as np
    >>> import relusieve as rs
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 100))
    >>> optimizer = rs.Adam(0.01, epochs=500, patience=5)
    >>> nets = rs.train(rs.Sieve((32,)), x, x + noise, optimizer, validation_rows=range(0, 100, 4))
    >>> print(nets.best_epoch[0] == np.nanargmin(nets.validation_loss[0]))
    True
    """

    nesterov: ClassVar[bool] = False


def _not_negative(name: str, value: object) -> float:
    return checks.real(name, value, 0)
