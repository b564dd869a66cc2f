"""Starting weights: random ones from each network's stream, or the user's own."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relusieve import _kernels, checks
from relusieve.training import arrays, threads
from relusieve.training.arrays import Floats
from relusieve.training.parameters import Layers, as_layers

Init = str | Sequence[tuple[ArrayLike, ArrayLike]]
Shapes = list[tuple[int, int]]

_DRAWS_PER_TASK = 200_000


@dataclass(frozen=True)
class Random:
    """Scales of standard normal draws, or of uniform ones on (-1, 1)."""

    normal: bool
    weight_scale: Callable[[int, int], float]
    bias_scale: float = 0.0

    def fill(
        self, parameters: Floats, shapes: Shapes, keys: NDArray[np.uint64], workers: int
    ) -> None:
        scales = np.empty_like(parameters[:1])
        for (weight, bias), shape in zip(as_layers(scales, shapes), shapes, strict=True):
            weight[:], bias[:] = self.weight_scale(*shape), self.bias_scale

        def draw(first: int, last: int) -> Iterator[None]:
            _kernels.draw(keys[first:last], self.normal, parameters[first:last])
            parameters[first:last] *= scales
            yield

        spans = threads.spans(len(keys), _DRAWS_PER_TASK // scales.size)
        threads.run([draw(*span) for span in spans], workers)


@dataclass(frozen=True)
class Given:
    layers: Layers

    def fill(
        self, parameters: Floats, shapes: Shapes, keys: NDArray[np.uint64], workers: int
    ) -> None:
        for (weight, bias), given in zip(as_layers(parameters, shapes), self.layers, strict=True):
            weight[:], bias[:] = given


_RANDOM = {
    "normal": Random(True, lambda fan_in, fan_out: 0.1, bias_scale=0.1),
    "glorot": Random(False, lambda fan_in, fan_out: math.sqrt(6 / (fan_in + fan_out))),
    "he": Random(True, lambda fan_in, fan_out: math.sqrt(2 / fan_in)),
}


def initialiser(init: Init, shapes: Shapes, census: arrays.Census) -> Random | Given:
    if isinstance(init, str):
        return _RANDOM[checks.choice("init", init, _RANDOM)]
    if not isinstance(init, list | tuple) or len(init) != len(shapes):
        wanted = f"a name, or a (weight, bias) for each of the {len(shapes)} layers"
        checks.refuse("init", wanted, init)
    layers = []
    for index, (pair, shape) in enumerate(zip(init, shapes, strict=True)):
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            checks.refuse(f"init[{index}]", "a pair (weight, bias)", pair)
        weight = _given(f"the weight in init[{index}]", pair[0], shape, census)
        layers.append((weight, _given(f"the bias in init[{index}]", pair[1], shape[1:], census)))
    return Given(layers)


def _given(name: str, values: Any, shape: tuple[int, ...], census: arrays.Census) -> Floats:
    array = arrays.numbers(name, values)
    if shape not in (array.shape, array.shape[1:]):
        raise ValueError(f"{name} must have shape {shape}, or R of them, not {array.shape}")
    return arrays.float32(name, census.admit(name, array[None] if array.shape == shape else array))
