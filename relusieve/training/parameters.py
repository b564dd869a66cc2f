"""Networks' parameters as one (R, W) array: layer after layer, each its biases then its weights."""

from relusieve.training.arrays import Floats

Layers = list[tuple[Floats, Floats]]


def as_layers(parameters: Floats, shapes: list[tuple[int, int]]) -> Layers:
    """Views of each layer's weights, (R, fan_in, fan_out), and biases, (R, fan_out)."""
    layers, start = [], 0
    for fan_in, fan_out in shapes:
        end = start + (fan_in + 1) * fan_out
        matrix = parameters[:, start:end].reshape(len(parameters), fan_in + 1, fan_out)
        layers.append((matrix[:, 1:], matrix[:, 0]))
        start = end
    return layers
