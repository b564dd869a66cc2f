"""A loss and its slopes as instructions, for the kernels or for NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relusieve import _kernels
from relusieve.losses.tape.assembly import Instruction
from relusieve.losses.tape.operations import ARITHMETIC
from relusieve.losses.tape.signature import Signature

Values = NDArray[np.float64]
Named = Mapping[str, ArrayLike] | None

_CODES = {name: code for code, name in enumerate(_kernels.OPERATIONS)}
_SHORTCUTS = ("squared", "absolute", "logistic", "power", "quantile")  # as in instruction.h


class Evaluated(NamedTuple):
    """For each row. Several outputs, or a list of coefficients, add a last axis."""

    loss: Values
    output_slopes: Values
    coefficient_slopes: dict[str, Values]


@dataclass(frozen=True, repr=False)
class Tape:
    signature: Signature
    instructions: tuple[Instruction, ...]
    shortcut: tuple[str, float] | None = None  # a compiled loss that it equals, and its parameter

    @cached_property
    def words(self) -> NDArray[np.int32]:
        """The instructions as the kernels read them, one to a row."""
        steps = list(self.instructions)
        if self.shortcut:
            name, parameter = self.shortcut
            steps.insert(0, Instruction("shortcut", 0, (_SHORTCUTS.index(name),), parameter))
        words = np.zeros((len(steps), 6), np.int32)
        with np.errstate(over="ignore"):
            for row, (operation, result, operands, index) in zip(words, steps, strict=True):
                row[: 2 + len(operands)] = _CODES[operation], result, *operands
                is_float = operation in ("constant", "shortcut")
                row[5] = np.float32(index).view(np.int32) if is_float else index
        words.flags.writeable = False
        return words

    @cached_property
    def spills(self) -> int:
        """How many values must wait outside the registers at once."""
        return len({each.entry for each in self.instructions if each.operation == "spill"})

    def loss(
        self, f: ArrayLike, y: ArrayLike, data: Named = None, coefficients: Named = None
    ) -> Values:
        """Each row's loss, in float64. Apart from their last axes, the arguments broadcast."""
        return self._run(1, f, y, data, coefficients)[..., 0]

    def evaluate(
        self, f: ArrayLike, y: ArrayLike, data: Named = None, coefficients: Named = None
    ) -> Evaluated:
        """As `loss`, with its slopes."""
        outputs, shapes = self.signature.outputs, self.signature.coefficients
        end = 1 + (outputs or 1)
        stored = self._run(end + shapes.size, f, y, data, coefficients)
        slopes = stored[..., 1:end] if outputs else stored[..., 1]
        return Evaluated(stored[..., 0], slopes, shapes.split(stored[..., end:]))

    def _run(
        self, stores: int, f: ArrayLike, y: ArrayLike, data: Named, coefficients: Named
    ) -> Values:
        """The first so many stores, along a last axis."""
        sources: dict[str, Any] = {
            "output": np.moveaxis(np.asarray(f), -1, 0) if self.signature.outputs else [f],
            "target": [y],
            "column": self.signature.data.unstack(data or {}),
            "coefficient": self.signature.coefficients.unstack(coefficients or {}),
        }
        rows = np.broadcast_shapes(*{np.shape(each) for part in sources.values() for each in part})
        sources["restore"] = spilt = {}
        registers: dict[int, Any] = {}
        stored = []
        with np.errstate(all="ignore"):
            for operation, result, operands, index in self.instructions:
                values = [registers[each] for each in operands]
                if operation in ARITHMETIC:
                    registers[result] = ARITHMETIC[operation](*values)
                elif operation in sources:
                    registers[result] = np.asarray(sources[operation][index], np.float64)
                elif operation == "constant":
                    registers[result] = np.float64(index)
                elif operation == "spill":
                    spilt[index] = values[0]
                else:
                    stored.append(np.broadcast_to(values[0], rows))
                if len(stored) == stores:
                    break
        return np.stack(stored, axis=-1)
