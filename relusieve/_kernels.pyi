from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

MOST_ROWS: int
ALIGNMENT: int
OPERATIONS: list[str]
TAPE_REGISTERS: int

class Activation:
    __members__: ClassVar[dict[str, Activation]]

class Shape:
    inputs: int
    widths: list[int]
    outputs: int
    def __init__(
        self,
        inputs: int,
        widths: Sequence[int],
        batch_size: int,
        outputs: int = 1,
        columns: int = 0,
        coefficients: int = 0,
        spills: int = 0,
        penalised: bool = False,
    ) -> None: ...

class Blueprint:
    floats: int
    bundle_size: int
    slice: int
    layout: NDArray[np.int32]
    layers: NDArray[np.int32]

class CudaLimits:
    def __init__(self, shared_bytes: int, tensor_cores: bool) -> None: ...

class CudaPlan:
    blueprint: Blueprint
    residence: int
    program: NDArray[np.int32]
    blocks: int
    threads: int
    shared_bytes: int

class Training:
    def __init__(self, blueprint: Blueprint, networks: int, fields: dict[str, Any], /) -> None: ...
    def argument(self, layers: int, /) -> bytes: ...

class Evaluation:
    def __init__(self, blueprint: Blueprint, networks: int, fields: dict[str, Any], /) -> None: ...
    def argument(self, layers: int, /) -> bytes: ...

class InstructionSet:
    name: str
    lanes: int
    def train(
        self, job: Training, first: int, last: int, state: NDArray[np.float32], slices: int
    ) -> None: ...
    def evaluate(
        self,
        job: Evaluation,
        first: int,
        last: int,
        state: NDArray[np.float32],
        begin: int,
        end: int,
    ) -> None: ...

def instruction_sets() -> list[InstructionSet]: ...
def plan_cpu(shape: Shape, lanes: int = 1) -> Blueprint: ...
def plan_cuda(shape: Shape, limits: CudaLimits, /) -> CudaPlan: ...
def stream_keys(
    seeds: NDArray[np.uint64], indices: NDArray[np.uint64], /
) -> NDArray[np.uint64]: ...
def draw(keys: NDArray[np.uint64], normal: bool, out: NDArray[np.float32]) -> None: ...
