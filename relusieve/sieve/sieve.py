"""The class of networks that an estimator searches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from relusieve import checks
from relusieve.sieve.bounds import Bound
from relusieve.sieve.complexity import Complexity, measure

ACTIVATIONS = ("relu", "elu", "sigmoid", "tanh")
MOST_LAYERS = 10_000
MOST_OUTPUTS = 1_000


@dataclass(frozen=True)
class Sieve:
    """Fully connected networks with linear outputs, whose weights may be bounded.

    Parameters
    ----------
    widths : sequence of int
        The number of units in each hidden layer.
    activation : {"relu", "elu", "sigmoid", "tanh"}
    bound : UnitL1, Box, OutputLp or None
    cap : float, optional
        Makes the activation the bounded ReLU, min(max(z, 0), cap).
    clip : (low, high), optional
        Truncates predictions, and leaves training alone. Either end may be infinite.
    outputs : int, optional
        The number of outputs, up to 1,000, which adds an axis to predictions. Each is a unit of its
        own to the bound. By default there is one, and no axis.

    References
    ----------
    Fabozzi, F. J., Fallahgoul, H., Franstianto, V. and Loeper, G. (2024). Asymptotic
    properties of ReLU FFN sieve estimators.

    Examples
    --------
    >>> import relusieve as rs
    >>> sieve = rs.Sieve(widths=(21, 21), activation="relu", bound=rs.UnitL1(5.0))
    >>> sieve.shapes(d=3)
    [(3, 21), (21, 21), (21, 1)]
    >>> sieve.n_parameters(d=3)
    568
    """

    widths: Sequence[int]
    activation: str = "relu"
    bound: Bound | None = None
    cap: float | None = None
    clip: tuple[float, float] | None = None
    outputs: int | None = None

    def __post_init__(self) -> None:
        if not checks.is_sequence(self.widths) or len(self.widths) == 0:
            checks.refuse("widths", "the sizes of one or more layers, like (21, 21)", self.widths)
        checks.integer("the number of widths", len(self.widths), high=MOST_LAYERS)
        checks.settle(
            self,
            widths=tuple(checks.integer("each of widths", width) for width in self.widths),
            activation=checks.choice("activation", self.activation, ACTIVATIONS),
            cap=None if self.cap is None else checks.positive("cap", self.cap),
            clip=None if self.clip is None else _interval("clip", self.clip),
        )
        if self.outputs is not None:
            checks.settle(self, outputs=checks.integer("outputs", self.outputs, high=MOST_OUTPUTS))
        if self.cap is not None and self.activation != "relu":
            raise ValueError(f"cap bounds a ReLU, but the activation is {self.activation!r}")
        if not isinstance(self.bound, Bound | None):
            checks.refuse("bound", "a UnitL1, Box, OutputLp or None", self.bound)
        if self.bound is not None:
            self.bound.radii(len(self.widths))

    def shapes(self, d: int) -> list[tuple[int, int]]:
        """Each layer's shape, the output layer last.

        Parameters
        ----------
        d : int
            The number of inputs.

        Returns
        -------
        list of (fan_in, fan_out)
        """
        return list(pairwise([d, *self.widths, self.outputs or 1]))

    def n_parameters(self, d: int) -> int:
        """W, the number of weights and biases.

        Parameters
        ----------
        d : int
            The number of inputs.

        Returns
        -------
        int
        """
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in self.shapes(d))

    def complexity(self, n: int, d: int = 1, input_bound: float = 1.0) -> Complexity:
        """W, M*, C* and the theorems' ratios.

        Where the bound has a radius for each network, this takes the largest.

        Parameters
        ----------
        n, d : int
            The numbers of rows and of inputs.
        input_bound : float
            The largest absolute value of an input.

        Returns
        -------
        Complexity
        """
        n, d = checks.integer("n", n), checks.integer("d", d)
        reach = checks.real("input_bound", input_bound, 0)
        return measure(self.shapes(d), self.n_parameters(d), self.bound, n, reach)


def _interval(name: str, ends: Sequence[float]) -> tuple[float, float]:
    if checks.is_sequence(ends) and len(ends) == 2:
        low, high = (checks.real(f"each end of {name}", end, -math.inf, math.inf) for end in ends)
        if low < high:
            return low, high
    checks.refuse(name, "(low, high) with low < high", ends)
