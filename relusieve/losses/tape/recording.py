"""One tracing of a loss, from its arguments to its tape."""

from typing import Any

import numpy as np

from relusieve.losses.tape.assembly import assemble
from relusieve.losses.tape.graph import Graph
from relusieve.losses.tape.signature import Shapes, Signature
from relusieve.losses.tape.slopes import differentiate
from relusieve.losses.tape.tape import Tape
from relusieve.losses.tape.traced import Traced, lift


class Recording:
    """Has the traced arguments of a loss: `f`, `y`, and its `data` and `coefficients` by name."""

    def __init__(self, signature: Signature) -> None:
        self.signature, self._graph = signature, Graph()
        outputs = [self._graph.load("output", k) for k in range(signature.outputs or 1)]
        self.f = Traced(self._graph, outputs if signature.outputs else outputs[0])
        self.y = Traced(self._graph, self._graph.load("target"))
        self.data = self._named("column", signature.data)
        self.coefficients = self._named("coefficient", signature.coefficients)
        named = {"": self.f} | self.data | self.coefficients
        self._loads = {name: self._numbers([value]) for name, value in named.items()}
        self._parameters = self._numbers([self.f, *self.coefficients.values()])

    def tape(self, loss: Any, slopes: Any = None) -> Tape:
        """By default the slopes, in f and then in the coefficients, are derived from the loss."""
        (result,) = self._numbers([loss])
        if slopes is None:
            numbers = differentiate(self._graph, result, self._parameters)
        else:
            numbers = self._numbers([slopes])
        return Tape(self.signature, assemble(self._graph, result, numbers))

    def inputs_of(self, loss: Any) -> set[str]:
        """The names of the data and coefficients that the loss is computed from, and "" for f."""
        needed = set(self._numbers([loss]))
        for number in range(max(needed), -1, -1):
            if number in needed:
                needed.update(self._graph.nodes[number].operands)
        return {name for name, loads in self._loads.items() if not needed.isdisjoint(loads)}

    def _named(self, source: str, shapes: Shapes) -> dict[str, Traced]:
        numbers = np.array([self._graph.load(source, j) for j in range(shapes.size)], int)
        return {name: Traced(self._graph, part) for name, part in shapes.split(numbers).items()}

    def _numbers(self, values: list[Any]) -> list[int]:
        return [int(number) for each in values for number in lift(self._graph, each).numbers.flat]
