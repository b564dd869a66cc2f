"""Bounds on the weights. Each is a ball, in some lp norm, around the weights of single units."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relusieve import checks


def _radius(name: str, value: object) -> checks.PerNetwork:
    return checks.per_network(name, value, lambda n, v: checks.positive(n, v, sys.float_info.max))


def _stack(radii: Sequence[Any]) -> NDArray[np.float64]:
    columns = [np.atleast_1d(math.inf if radius is None else radius) for radius in radii]
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def _take(radius: Any, networks: NDArray[np.intp]) -> Any:
    if not isinstance(radius, tuple) or len(radius) == 1:
        return radius
    return [radius[network] for network in networks]


@dataclass(frozen=True)
class _EveryUnit:
    m: ArrayLike | None = None
    layers: Sequence[ArrayLike | None] | None = field(default=None, kw_only=True)

    covers_bias: ClassVar[bool] = True

    def __post_init__(self) -> None:
        name = type(self).__name__
        if (self.m is None) == (self.layers is None):
            raise ValueError(f"{name} takes either a radius m or layers=(m1, m2, ...)")
        if self.layers is None:
            return checks.settle(self, m=_radius(f"{name}'s radius m", self.m))
        if not checks.is_sequence(self.layers):
            checks.refuse(f"{name}'s layers", "a radius for each layer", self.layers)
        layers = [r if r is None else _radius(f"each of {name}'s layers", r) for r in self.layers]
        if len({len(r) for r in layers if isinstance(r, tuple)} - {1}) > 1:
            raise ValueError(f"{name}'s layers have radii for different numbers of networks")
        checks.settle(self, layers=tuple(layers))

    def radii(self, depth: int) -> NDArray[np.float64]:
        """Each layer's radius. A free layer's is infinite.

        Parameters
        ----------
        depth : int
            The number of hidden layers.

        Returns
        -------
        array of (1 or R, depth + 1)
        """
        if self.layers is not None and len(self.layers) != depth + 1:
            raise ValueError(
                f"the bound's layers has {len(self.layers)} radii, but there are {depth + 1} "
                "layers, counting the output"
            )
        return _stack(self.layers or [self.m] * (depth + 1))

    def take(self, networks: NDArray[np.intp]) -> Self:
        """The bound of some of the networks.

        Parameters
        ----------
        networks : array of indices
        """
        layers = self.layers and [_take(radius, networks) for radius in self.layers]
        return replace(self, m=_take(self.m, networks), layers=layers)


@dataclass(frozen=True)
class UnitL1(_EveryUnit):
    """Each unit's weights and bias have an l1 norm of at most m: the bound of Fabozzi et al.

    Parameters
    ----------
    m : float, or one for each network
        The radius in every layer, the output's too.
    layers : sequence, optional
        In place of `m`, a radius for each layer, the output's last. None leaves a layer free.

    References
    ----------
    Fabozzi, F. J., Fallahgoul, H., Franstianto, V. and Loeper, G. (2024). Asymptotic
    properties of ReLU FFN sieve estimators.

    Examples
    --------
    >>> import relusieve as rs
    >>> sieve = rs.Sieve((8,), bound=rs.UnitL1(2.0))
    >>> weight, bias = rs.train(sieve, [0, 1], [0, 50], rs.Nadam(0.5)).layers[-1]
    >>> print(f"{abs(weight).sum() + abs(bias).sum():.3f}")  # y is out of reach, so the bound binds
    2.000
    """

    p: ClassVar[float] = 1.0


@dataclass(frozen=True)
class Box(_EveryUnit):
    """Each weight and bias lies in [-m, m].

    Parameters
    ----------
    m : float, or one for each network
        The radius in every layer, the output's too.
    layers : sequence, optional
        In place of `m`, a radius for each layer, the output's last. None leaves a layer free.

    Examples
    --------
    >>> import relusieve as rs
    >>> sieve = rs.Sieve((8,), bound=rs.Box(0.5))
    >>> nets = rs.train(sieve, [0, 1], [0, 50], rs.Nadam(0.5))
    >>> print(abs(nets.parameters).max())
    0.5
    """

    p: ClassVar[float] = math.inf


@dataclass(frozen=True)
class OutputLp:
    """The output weights, without the bias, have an lp norm of at most beta: Lugosi and Zeger's.

    Parameters
    ----------
    p : float
        From 1 to 1,000, or infinity.
    beta : float, or one for each network
        The radius.

    References
    ----------
    Lugosi, G. and Zeger, K. Nonparametric estimation using neural networks.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> sieve = rs.Sieve((8,), "sigmoid", rs.OutputLp(p=2, beta=3.0))
    >>> weight, bias = rs.train(sieve, [0, 1], [0, 500], rs.Nadam(0.5)).layers[-1]
    >>> print(f"{np.linalg.norm(weight):.3f}")
    3.000
    """

    p: float
    beta: ArrayLike

    covers_bias: ClassVar[bool] = False

    def __post_init__(self) -> None:
        infinite = isinstance(self.p, float) and self.p == math.inf
        p = math.inf if infinite else checks.real("OutputLp's p", self.p, 1, 1000)
        checks.settle(self, p=p, beta=_radius("OutputLp's beta", self.beta))

    def radii(self, depth: int) -> NDArray[np.float64]:
        """Each layer's radius. A free layer's is infinite.

        Parameters
        ----------
        depth : int
            The number of hidden layers.

        Returns
        -------
        array of (1 or R, depth + 1)
        """
        return _stack([None] * depth + [self.beta])

    def take(self, networks: NDArray[np.intp]) -> Self:
        """The bound of some of the networks.

        Parameters
        ----------
        networks : array of indices
        """
        return replace(self, beta=_take(self.beta, networks))


Bound = UnitL1 | Box | OutputLp
