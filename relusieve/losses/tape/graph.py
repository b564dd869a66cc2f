"""A loss's arithmetic, with each subexpression once and the constants folded."""

import math
from typing import NamedTuple

import numpy as np

from relusieve.losses.tape.errors import TracingError
from relusieve.losses.tape.operations import ARITHMETIC

MOST_OPERATIONS = 100_000
_COMMUTATIVE = {"add", "multiply", "chain", "equal", "minimum", "maximum"}

Operand = int | float  # an int is the number of a node, and a float is a constant


class Node(NamedTuple):
    operation: str
    operands: tuple[int, ...] = ()
    entry: float = 0  # which output, column or coefficient it loads; or a constant's value


class Graph:
    """Nodes by number. Each comes after its operands."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}

    def load(self, source: str, index: float = 0) -> int:
        return self._number(Node(source, (), index))

    def constant(self, value: float) -> int:
        return self.load("constant", float(value))

    def value(self, number: int) -> float | None:
        """That of a constant, or else None."""
        node = self.nodes[number]
        return node.entry if node.operation == "constant" else None

    def apply(self, operation: str, *given: Operand) -> int:
        operands = [self.constant(each) if isinstance(each, float) else each for each in given]
        if operation in _COMMUTATIVE:  # a constant goes last
            operands.sort(key=lambda number: (self.value(number) is not None, number))
        values = [self.value(number) for number in operands]
        if None not in values:
            with np.errstate(all="ignore"):
                return self.constant(ARITHMETIC[operation](*np.array(values)))
        simpler = self._simplified(operation, operands, values)
        return self._number(Node(operation, tuple(operands))) if simpler is None else simpler

    def _simplified(
        self, operation: str, operands: list[int], values: list[float | None]
    ) -> int | None:
        first = operands[0]
        match operation, values:
            case ("add" | "subtract", [_, 0]) | ("multiply" | "divide", [_, 1]):
                return first
            case "chain", [_, 0]:
                return operands[1]
            case "chain", [_, float(factor)] if math.isfinite(factor):
                return self.apply("multiply", *operands)
            case "multiply", [_, -1]:
                return self.apply("negative", first)
            case "multiply", [_, 2]:  # which saves loading the constant
                return self.apply("add", first, first)
            case "negative", _ if self.nodes[first].operation == "negative":
                return self.nodes[first].operands[0]
            case "add", _ if self.nodes[operands[1]].operation == "negative":
                return self.apply("subtract", first, self.nodes[operands[1]].operands[0])
            case "where", [float(condition), _, _]:
                return operands[1] if condition else operands[2]
        return None

    def _number(self, node: Node) -> int:
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            if number == MOST_OPERATIONS:
                raise TracingError(
                    f"the loss and its slopes pass the limit of {MOST_OPERATIONS:,} operations for "
                    "a row. Compute what depends on the data alone beforehand, and pass it as data"
                )
            self.nodes.append(node)
        return number
