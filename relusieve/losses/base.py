"""What training asks of a loss, and what a regression asks besides."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relusieve.losses.tape import Recording, Signature, Tape, Traced, operate
from relusieve.losses.tape.operations import ARITHMETIC

Vector = NDArray[np.float64]


class Step(NamedTuple):
    """An operation on earlier steps of a formula, or else a constant or a load of an argument."""

    operation: str
    operands: tuple[int, ...]
    entry: float  # a constant's value, or which output, column or coefficient it loads

    @property
    def is_constant(self) -> bool:
        return self.operation == "constant"

    def apply(self, *values: Any) -> Any:
        """Its value, from its operands' arrays or traced values."""
        if self.is_constant:
            return np.float64(self.entry)
        if any(isinstance(value, Traced) for value in values):
            return operate(self.operation, *values)
        return ARITHMETIC[self.operation](*values)


class Loss(ABC):
    """A loss of y and a network's outputs f."""

    @abstractmethod
    def tape(self, signature: Signature) -> Tape:
        """Its value and slopes as instructions. Raises ValueError if it takes other arguments.

        Parameters
        ----------
        signature : Signature

        Returns
        -------
        Tape
        """

    def formula(self, signature: Signature) -> list[Step]:
        """Its tape without the slopes and the registers. The last step is the loss.

        Parameters
        ----------
        signature : Signature

        Returns
        -------
        list of Step
        """
        numbers: dict[Step, int] = {}
        held: dict[int, int] = {}
        spilt: dict[float, int] = {}
        for operation, result, registers, entry in self.tape(signature).instructions:
            operands = tuple(held[each] for each in registers)
            if operation == "loss":
                break
            if operation == "spill":
                spilt[entry] = operands[0]
            elif operation == "restore":
                held[result] = spilt[entry]
            else:
                held[result] = numbers.setdefault(Step(operation, operands, entry), len(numbers))
        return list(numbers)

    @property
    def has_separate_outputs(self) -> bool:
        """Whether it is a sum of a finite term for each output, and has no coefficients."""
        return False

    def prediction(self, f: Vector) -> Vector:
        """What a regression predicts from the outputs.

        Parameters
        ----------
        f : array

        Returns
        -------
        array
        """
        return f

    def check_targets(self, y: NDArray[Any], outputs: int | None) -> None:  # noqa: B027
        """Raise ValueError if the loss is not defined for some y.

        Parameters
        ----------
        y : array
        outputs : int or None
        """


class BuiltInLoss(Loss):
    """A frozen dataclass that states its own slopes, in their shortest and most accurate form."""

    @abstractmethod
    def _score(self, f: Traced, y: Traced) -> tuple[Traced, Traced]:
        """One row's loss, and its slope in f. At a kink the slope is 0."""

    @property
    def _shortcut(self) -> tuple[str, float] | None:
        """Its name in csrc/cpu/shortcuts.h, if it is there, and its parameter."""
        return None

    def _check_outputs(self, outputs: int | None) -> None:
        if (outputs or 1) > 1:
            raise ValueError(
                f"the loss {self} is for one output, and the sieve has {outputs}. Write a loss for "
                "them as a function of (f, y)"
            )

    def tape(self, signature: Signature) -> Tape:
        for name, _ in signature.data + signature.coefficients:
            raise ValueError(
                f"the loss {self} takes no data or coefficients, so {name!r} would go unused. "
                f"Write the loss as a function of (f, y, {name})"
            )
        self._check_outputs(signature.outputs)
        return _recorded(self, signature)


@lru_cache(maxsize=256)
def _recorded(loss: BuiltInLoss, signature: Signature) -> Tape:
    recording = Recording(signature)
    tape = recording.tape(*loss._score(recording.f, recording.y))
    return replace(tape, shortcut=loss._shortcut)


class ResidualLoss(BuiltInLoss):
    """A loss of the residual y - f alone."""

    @property
    @abstractmethod
    def power(self) -> float:
        """The p for which it grows as the residual's size to the p."""

    @property
    @abstractmethod
    def error_name(self) -> str:
        """What the p-th root of its mean is called."""

    @property
    def is_robust(self) -> bool:
        """Whether an outlier counts for less than it does under the squared loss."""
        return self.power < 2

    @abstractmethod
    def of(self, residuals: Vector) -> Vector:
        """The loss of each residual, in float64.

        Parameters
        ----------
        residuals : array

        Returns
        -------
        array
        """

    @abstractmethod
    def best_constant(self, y: Vector, weights: Vector) -> float:
        """The f that has the least weighted loss.

        Parameters
        ----------
        y, weights : array of (n,)

        Returns
        -------
        float
        """

    def asymmetry(self, residuals: Vector) -> Vector | float:
        """The factor of each residual's size to the p, which depends only on its sign.

        Parameters
        ----------
        residuals : array

        Returns
        -------
        array or float
        """
        return 1.0
