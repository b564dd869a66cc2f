"""From a graph to instructions: an order for its nodes, and a register for each."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from relusieve._kernels import TAPE_REGISTERS
from relusieve.losses.tape.graph import Graph, Node


class Instruction(NamedTuple):
    """As in csrc/core/instruction.h, but a constant keeps its float64 value."""

    operation: str
    result: int
    operands: tuple[int, ...]
    entry: float  # the instruction's index


def assemble(graph: Graph, loss: int, slopes: Sequence[int]) -> tuple[Instruction, ...]:
    """Computes and stores the loss, and then each slope. What they do not need is left out."""
    stores = [Node("loss", (loss,)), *(Node("slope", (each,), k) for k, each in enumerate(slopes))]
    steps = _ordered(graph, stores)
    registers = _Registers(graph, steps)
    for number, node in steps:
        registers.run(number, node)
    return tuple(registers.instructions)


def _ordered(graph: Graph, stores: list[Node]) -> list[tuple[int | None, Node]]:
    """The arithmetic and the stores, depth first, so that few values wait at any time."""
    steps: list[tuple[int | None, Node]] = []
    done = {number for number, node in enumerate(graph.nodes) if not node.operands}
    for store in stores:
        pending = list(store.operands)
        while pending:
            number = pending[-1]
            if missing := [each for each in graph.nodes[number].operands if each not in done]:
                pending.append(min(missing))  # in a long sum, the terms so far
                continue
            pending.pop()
            if number not in done:
                done.add(number)
                steps.append((number, graph.nodes[number]))
        steps.append((None, store))
    return steps


class _Registers:
    """When all are taken, the value that is needed last gives way, as in Belady's rule."""

    def __init__(self, graph: Graph, steps: list[tuple[int | None, Node]]) -> None:
        self.instructions: list[Instruction] = []
        self._graph = graph
        self._held: dict[int, int] = {}  # by the number of the node
        self._spilt: dict[int, int] = {}
        self._free = list(range(TAPE_REGISTERS))[::-1]
        self._free_spills: list[int] = []
        self._uses: dict[int, deque[int]] = defaultdict(deque)
        for time, (_, node) in enumerate(steps):
            for operand in set(node.operands):
                self._uses[operand].append(time)

    def run(self, number: int | None, node: Node) -> None:
        operands = tuple(self._fetch(each) for each in node.operands)
        for operand in dict.fromkeys(node.operands):
            self._uses[operand].popleft()
            if not self._uses[operand]:
                self._release(operand)
        result = 0 if number is None else self._take(number)
        self.instructions.append(Instruction(node.operation, result, operands, node.entry))

    def _fetch(self, number: int) -> int:
        if number not in self._held:
            register = self._take(number)
            source, _, index = self._graph.nodes[number]
            if number in self._spilt:
                source, index = "restore", self._spilt[number]
            self.instructions.append(Instruction(source, register, (), index))
        return self._held[number]

    def _take(self, number: int) -> int:
        if not self._free:
            self._evict(max(self._held, key=lambda each: self._uses[each][0]))
        self._held[number] = self._free.pop()
        return self._held[number]

    def _evict(self, number: int) -> None:
        register = self._held.pop(number)
        self._free.append(register)
        if self._graph.nodes[number].operands and number not in self._spilt:  # a load is repeated
            place = self._free_spills.pop() if self._free_spills else len(self._spilt)
            self._spilt[number] = place
            self.instructions.append(Instruction("spill", 0, (register,), place))

    def _release(self, number: int) -> None:
        self._free.append(self._held.pop(number))
        if number in self._spilt:
            self._free_spills.append(self._spilt.pop(number))
