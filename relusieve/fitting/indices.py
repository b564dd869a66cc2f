"""A loss rewritten in its indices: the parts of its formula that are affine in its parameters.

The parameters are the outputs and then the coefficients. In (y - f - effect * price) ** 2 the index
is y - f - effect * price. Its value at a starting point, and its slopes in scaled parameters, are
worked out here in float64 and go to the kernels as data. So no offset cancels in float32, and every
sample has the same tape whatever its units.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from relusieve.data import Matrix
from relusieve.losses import Loss, Shapes, Signature, Step, TracedLoss

_LARGEST = 1e30  # stands for an infinity, such as log(0) in a branch that is not taken

Values = dict[int, Any]  # by the number of the step


class Indices:
    """Sorts the steps into those known from the data, the affine ones, and the rest."""

    def __init__(self, loss: Loss, signature: Signature) -> None:
        self.signature, self._steps = signature, loss.formula(signature)
        self._outputs = signature.outputs or 1
        self._known: set[int] = set()
        self._affine: dict[int, set[int]] = {}  # the parameters that each depends on
        self._rest: list[int] = []
        for number, step in enumerate(self._steps):
            self._sort(number, step)
        last = len(self._steps) - 1
        read = {last}.union(*(self._steps[number].operands for number in self._rest))
        self._terms = [k for k in sorted(read & self._known) if not self._steps[k].is_constant]
        indices = sorted(read & self._affine.keys())
        self.curved = sorted(self._read_by_curves().intersection(indices))
        self.blocks = self._linked()
        # A scaled parameter may move any parameter of its block.
        self._movers = {
            index: [j for block in self.blocks if self._affine[index] & set(block) for j in block]
            for index in indices
        }
        self.loss = self._rewritten()

    def values(self, point: Matrix, y: Matrix, data: Mapping[str, NDArray[Any]]) -> Values:
        """Of the known and the affine steps. A point is a vector of parameters, or one a row."""
        columns, values = self.signature.data.unstack(data), dict[int, Any]()
        for number in sorted(self._known | self._affine.keys()):
            step = self._steps[number]
            if step.operands or step.is_constant:
                with np.errstate(all="ignore"):
                    values[number] = step.apply(*(values[k] for k in step.operands))
            elif number in self._affine:
                values[number] = point[..., self._parameter(step)]
            else:
                values[number] = y if step.operation == "target" else columns[int(step.entry)]
        return values

    def slopes(self, direction: Matrix, values: Values) -> Values:
        """Of the affine steps that a move of the parameters in this direction changes."""
        slopes: Values = {}
        for number in self._affine:
            step = self._steps[number]
            if not step.operands and direction[self._parameter(step)]:
                slopes[number] = direction[self._parameter(step)]
            elif not slopes.keys().isdisjoint(step.operands):
                is_product = step.operation in ("multiply", "divide")
                operands = [slopes.get(k, values[k] if is_product else 0.0) for k in step.operands]
                if step.operation == "where":
                    operands[0] = values[step.operands[0]]
                with np.errstate(all="ignore"):
                    slopes[number] = step.apply(*operands)
        return slopes

    def columns(self, values: Values, directions: Matrix, losses: Matrix) -> NDArray[np.float32]:
        """The data of `loss`, whose parameters move the values along the columns of `directions`.

        Each row's loss is then measured from its entry of `losses`.
        """
        slopes = [self.slopes(direction, values) for direction in directions.T]
        columns = [losses, *(values[term] for term in self._terms)]
        for index, movers in self._movers.items():
            columns += [values[index], *(slopes[j].get(index, 0.0) for j in movers)]
        stacked = np.column_stack(np.broadcast_arrays(*columns)).clip(-_LARGEST, _LARGEST)
        return np.nan_to_num(stacked.astype(np.float32), copy=False)

    def _rewritten(self) -> TracedLoss:
        """It takes the loss's unit in the place of y."""

        def loss(f: Any, unit: Any, columns: Any, coefficients: Any = ()) -> Any:
            parameters = [*(f if self.signature.outputs else [f]), *coefficients]
            column = iter(columns)
            origin = next(column)
            values = {k: step.apply() for k, step in enumerate(self._steps) if step.is_constant}
            values |= {term: next(column) for term in self._terms}
            for index, movers in self._movers.items():
                start = next(column)
                values[index] = start + sum(next(column) * parameters[j] for j in movers)
            for number in self._rest:
                step = self._steps[number]
                values[number] = step.apply(*(values[k] for k in step.operands))
            return (values[len(self._steps) - 1] - origin) / unit

        width = 1 + len(self._terms) + sum(1 + len(each) for each in self._movers.values())
        size = self.signature.coefficients.size
        coefficients = Shapes([("coefficients", (size,))] if size else [])
        data = Shapes([("columns", (width,))])
        return TracedLoss.of(loss, Signature(self.signature.outputs, data, coefficients))

    def _sort(self, number: int, step: Step) -> None:
        varying = [k for k in step.operands if k not in self._known]
        if step.operation in ("output", "coefficient"):
            self._affine[number] = {self._parameter(step)}
        elif not varying:
            self._known.add(number)
        elif self._is_linear(step) and all(k in self._affine for k in varying):
            self._affine[number] = set().union(*(self._affine[k] for k in varying))
        else:
            self._rest.append(number)

    def _is_linear(self, step: Step) -> bool:
        """In those of its operands that are not known."""
        if step.operation == "multiply":
            return not self._known.isdisjoint(step.operands)
        if step.operation == "divide":
            return step.operands[1] in self._known
        if step.operation == "where":
            return step.operands[0] in self._known
        return step.operation in ("add", "subtract", "negative")

    def _read_by_curves(self) -> set[int]:
        """The steps that reach the loss through more than sums. In exp(f) - y f, y f does not."""
        read: set[int] = set()
        for number in reversed(self._rest):
            step = self._steps[number]
            if number in read or not self._is_linear(step):
                read.update(step.operands)
        return read

    def _linked(self) -> list[list[int]]:
        """The parameters, in sets of those that share a curved index."""
        size = self._outputs + self.signature.coefficients.size
        links = np.zeros((size, size), bool)
        for index in self.curved:
            links[min(self._affine[index]), list(self._affine[index])] = True
        count, labels = connected_components(links, directed=False)
        return [np.flatnonzero(labels == block).tolist() for block in range(count)]

    def _parameter(self, step: Step) -> int:
        return int(step.entry) + (self._outputs if step.operation == "coefficient" else 0)


@lru_cache(maxsize=32)
def indices_of(loss: Loss, signature: Signature) -> Indices:
    return Indices(loss, signature)
