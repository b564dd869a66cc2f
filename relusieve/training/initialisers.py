"""Starting weights: random ones from each network's stream, or the user's own."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relusieve import _kernels, checks
from relusieve.sieve import Box, Sieve, UnitL1
from relusieve.training import arrays, threads
from relusieve.training.arrays import Floats
from relusieve.training.parameters import Layers, as_layers

Init = str | Sequence[tuple[ArrayLike, ArrayLike]]
Shapes = list[tuple[int, int]]
Reads = dict[str, NDArray[Any]]  # what the job has read: its keys, x, rows and radii

_DRAWS_PER_TASK = 200_000


@dataclass(frozen=True)
class Random:
    """Scales of standard normal draws, or of uniform ones on (-1, 1)."""

    normal: bool
    weight_scale: Callable[[int, int], float]
    bias_scale: float = 0.0

    def fill(self, parameters: Floats, sieve: Sieve, reads: Reads, workers: int) -> None:
        keys, shapes = reads["key"], sieve.shapes(reads["x"].shape[2])
        scales = np.empty_like(parameters[:1])
        for (weight, bias), shape in zip(as_layers(scales, shapes), shapes, strict=True):
            weight[:], bias[:] = self.weight_scale(*shape), self.bias_scale

        def draw(first: int, last: int) -> Generator[None]:
            _kernels.draw(keys[first:last], self.normal, parameters[first:last])
            parameters[first:last] *= scales
            yield

        spans = threads.spans(len(keys), _DRAWS_PER_TASK // scales.size)
        threads.run([draw(*span) for span in spans], workers)


class Knots:
    """He's weights, but each first-layer unit bends at one of its network's rows.

    A unit beyond its bound is scaled into it, since the projection would move its knot.
    """

    SIZE = 4.0  # over d, the first layer's standard deviation: its l1 norm is then alike for any d

    def fill(self, parameters: Floats, sieve: Sieve, reads: Reads, workers: int) -> None:
        _RANDOM["he"].fill(parameters, sieve, reads, workers)
        x, d = reads["x"], reads["x"].shape[2]
        layers = as_layers(parameters, sieve.shapes(d))
        weight, bias = layers[0]
        weight *= self.SIZE / math.sqrt(2 * d)
        draws = np.empty_like(bias, order="C")
        _kernels.draw(~reads["key"], False, draws)
        rows = ((draws.astype(float) + 1) / 2 * reads["training_count"][:, None]).astype(int)
        networks = np.arange(len(parameters))[:, None]
        if (chosen := reads.get("training_rows")) is not None:
            rows = chosen[networks % len(chosen), rows]
        for i in range(d):
            bias -= weight[:, i] * x[networks % len(x), rows, i]
        if isinstance(sieve.bound, UnitL1 | Box):
            for (weight, bias), radius in zip(layers, reads["radius"].T, strict=True):
                _scale_into(weight, bias, sieve.bound, radius[:, None])


def _scale_into(weight: Floats, bias: Floats, bound: UnitL1 | Box, radius: Floats) -> None:
    combine = np.add if isinstance(bound, UnitL1) else np.maximum
    norms = combine(combine.reduce(np.abs(weight), axis=1), np.abs(bias))
    excess = np.maximum(norms / radius, 1)
    weight /= excess[:, None]
    bias /= excess


@dataclass(frozen=True)
class Given:
    layers: Layers

    def fill(self, parameters: Floats, sieve: Sieve, reads: Reads, workers: int) -> None:
        layers = as_layers(parameters, sieve.shapes(reads["x"].shape[2]))
        for (weight, bias), given in zip(layers, self.layers, strict=True):
            weight[:], bias[:] = given


_RANDOM = {
    "normal": Random(True, lambda fan_in, fan_out: 0.1, bias_scale=0.1),
    "glorot": Random(False, lambda fan_in, fan_out: math.sqrt(6 / (fan_in + fan_out))),
    "he": Random(True, lambda fan_in, fan_out: math.sqrt(2 / fan_in)),
}


def initialiser(init: Init, shapes: Shapes, census: arrays.Census) -> Random | Knots | Given:
    if isinstance(init, str):
        return _RANDOM.get(checks.choice("init", init, [*_RANDOM, "knots"])) or Knots()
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
