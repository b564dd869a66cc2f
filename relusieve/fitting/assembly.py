"""Networks of several shapes, and linear models, as one `Networks` in one sieve."""

from dataclasses import replace

import numpy as np

from relusieve.data import Matrix
from relusieve.fitting.candidates import Candidate, Trained
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import (
    DEPTH,
    LINEAR_SHARE,
    LINEAR_UNITS,
    default_radius,
    default_sieve,
)
from relusieve.fitting.linear import linear_scores
from relusieve.training import Layers, Networks


def concatenate(parts: list[Networks]) -> Networks:
    if len(parts) == 1:
        return parts[0]
    parameters = np.concatenate([part.parameters for part in parts])
    return replace(parts[0], parameters=parameters, loss=_losses(parts))


def in_default_sieve(
    cv: CrossValidation, parts: list[tuple[Trained, Networks]], weights: dict[Candidate, float]
) -> tuple[Networks, float]:
    """Each network beside all the linear parts' sum, in one shape; and the factor of their mean."""
    problem, n, n_networks = cv.problem, cv.settings.n, cv.settings.n_networks
    coefficients = np.zeros((1 + problem.n_linear, len(problem.targets)))
    for each, weight in weights.items():
        if (base := cv.targets(each).base) is not None:
            coefficients += weight * base
    scales = [
        weights[each] * cv.targets(each).scale * n_networks / len(part) for each, part in parts
    ]
    factor = max([1.0, *scales])  # so that no output layer grows beyond its bound

    sieve, d = default_sieve(n), problem.z.shape[1]
    size = n_networks * len(problem.targets)
    loss = _losses([part for _, part in parts]) if parts else np.empty((size, 0), np.float32)
    parameters = np.zeros((size, sieve.n_parameters(d)), np.float32)
    whole = Networks(sieve, d, parameters, loss, device=cv.device)
    lines = _as_networks(coefficients / factor, problem.z, default_radius(n))
    repeated = [(w.repeat(n_networks, axis=0), b.repeat(n_networks, axis=0)) for w, b in lines]
    _place(whole.layers, slice(None), repeated, 0, 1.0)
    start = 0
    for (_, part), scale in zip(parts, scales, strict=True):
        stop = start + len(part)
        _place(whole.layers, slice(start, stop), part.layers, LINEAR_UNITS, scale / factor)
        start = stop
    parameters[np.isnan(parameters).any(axis=1)] = np.nan
    return whole, factor


def _losses(parts: list[Networks]) -> np.ndarray:
    """A network that trained for fewer epochs than another has NaN for the rest."""
    epochs = max(part.loss.shape[1] for part in parts)
    padded = [
        np.pad(part.loss, ((0, 0), (0, epochs - part.loss.shape[1])), constant_values=np.nan)
        for part in parts
    ]
    return np.concatenate(padded)


def _place(into: Layers, which: slice, layers: Layers, first_unit: int, scale: float) -> None:
    """Writes smaller networks into hidden units from `first_unit` on, and adds their outputs."""
    inputs = slice(None)
    for (weight, bias), (own_weight, own_bias) in zip(into[:-1], layers[:-1], strict=True):
        units = slice(first_unit, first_unit + own_bias.shape[1])
        weight[which, inputs, units] = own_weight
        bias[which, units] += own_bias
        inputs = units
    (weight, bias), (own_weight, own_bias) = into[-1], layers[-1]
    weight[which, inputs] = own_weight * scale
    bias[which] += own_bias * scale


def _as_networks(coefficients: Matrix, z: Matrix, radius: float) -> Layers:
    """ELU networks of two units a layer, one for each output, within per-unit l1 radii.

    The units carry c + s and c - s, for the linear score s. Both stay where an ELU is linear until
    |s| is four times its largest in the sample; beyond, the slope halves. A score too steep for the
    radii is flattened into them.
    """
    offset = 4 * np.abs(linear_scores(coefficients, z)).max(axis=0) + 1e-9
    size = np.abs(coefficients).sum(axis=0) + offset
    last = np.minimum(size ** (1 / (DEPTH + 1)), LINEAR_SHARE * radius * (1 - 1e-5))
    gain = np.minimum((size / last) ** (1 / DEPTH), radius * (1 - 1e-5))[:, None, None]
    signs, outputs = np.array([1.0, -1.0]), len(size)
    weight = np.zeros((outputs, z.shape[1], 2))
    weight[:, : len(coefficients) - 1] = (coefficients[1:] / size).T[:, :, None] * signs
    bias = (offset[:, None] + coefficients[0][:, None] * signs) / size[:, None]
    layers = [(gain * weight, gain[:, 0] * bias)]
    layers += [(gain * np.eye(2), np.zeros((outputs, 2)))] * (DEPTH - 1)
    layers += [(last[:, None, None] * signs[:, None] / 2, np.zeros((outputs, 1)))]
    return [(weight.astype(np.float32), bias.astype(np.float32)) for weight, bias in layers]
