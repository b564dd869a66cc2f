"""Networks of several shapes, and linear models, as one `Networks` of single outputs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relusieve.data import Matrix
from relusieve.fitting.candidates import Candidate, Trained
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import LINEAR_SHARE, LINEAR_UNITS, default_radius, default_sieve
from relusieve.fitting.linear import linear_scores
from relusieve.training import Layers, Networks


class Part(NamedTuple):
    """A candidate's final networks. Their scores are any line's, plus scale times theirs."""

    candidate: Trained
    networks: Networks
    line: Matrix | None
    scale: float | Matrix

    @property
    def coefficients(self) -> Matrix:
        """What its networks add to the scores of the loss's coefficients, on average."""
        means = [each.mean(axis=0, dtype=float) for each in self.networks.coefficients.values()]
        outputs = np.zeros(self.networks.sieve.outputs or 1)
        scores: Matrix = self.scale * np.hstack([outputs, *means])
        return scores[len(outputs) :]


def output_after_output(parts: list[Networks]) -> Networks:
    """Networks of one shape. One of K outputs becomes K networks, with its hidden layers each."""
    outputs = range(parts[0].sieve.outputs or 1)
    singles = [_one_output(part, output) for output in outputs for part in parts]
    if len(singles) == 1:
        return singles[0]
    first, parameters = singles[0], np.concatenate([each.parameters for each in singles])
    return Networks(first.sieve, first.n_inputs, parameters, _losses(singles), device=first.device)


def _one_output(networks: Networks, output: int) -> Networks:
    if networks.sieve.outputs is None:
        return replace(networks, coefficients={}) if networks.coefficients else networks
    weight, bias = networks.layers[-1]
    hidden = networks.parameters[:, : -weight[0].size - bias[0].size]
    parameters = np.hstack([hidden, bias[:, [output]], weight[:, :, output]])
    sieve = replace(networks.sieve, outputs=None)
    return replace(networks, sieve=sieve, parameters=parameters, coefficients={})


def in_default_sieve(
    cv: CrossValidation, parts: list[Part], weights: dict[Candidate, float], line: Matrix
) -> tuple[Networks, float]:
    """Each network beside the linear model `line`, in one shape; and the factor of their mean."""
    problem, n = cv.problem, cv.settings.n
    n_networks = sum(len(part.networks) for part in parts) or cv.settings.n_networks
    singles, scales = [], []
    for output in range(problem.n_outputs):
        for each, networks, _, scale in parts:
            own = scale if isinstance(scale, float) else float(scale[output])
            singles.append(_one_output(networks, output))
            scales.append(weights[each] * own * n_networks / len(networks))
    factor = max([1.0, *scales])  # so that no output layer grows beyond its bound

    sieve = default_sieve(n)
    d = max([problem.z.shape[1], *(part.networks.n_inputs for part in parts)])
    size = n_networks * problem.n_outputs
    loss = _losses(singles) if singles else np.empty((size, 0), np.float32)
    parameters = np.zeros((size, sieve.n_parameters(d)), np.float32)
    whole = Networks(sieve, d, parameters, loss, device=cv.device)
    lines = _as_networks(line / factor, problem.z, default_radius(n), len(sieve.widths))
    repeated = [(w.repeat(n_networks, axis=0), b.repeat(n_networks, axis=0)) for w, b in lines]
    _place(whole.layers, slice(None), repeated, 0, 1.0)
    start = 0
    for part, scale in zip(singles, scales, strict=True):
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
    inputs = slice(layers[0][0].shape[1])
    for (weight, bias), (own_weight, own_bias) in zip(into[:-1], layers[:-1], strict=True):
        units = slice(first_unit, first_unit + own_bias.shape[1])
        weight[which, inputs, units] = own_weight
        bias[which, units] += own_bias
        inputs = units
    (weight, bias), (own_weight, own_bias) = into[-1], layers[-1]
    weight[which, inputs] = own_weight * scale
    bias[which] += own_bias * scale


def _as_networks(coefficients: Matrix, z: Matrix, radius: float, depth: int) -> Layers:
    """ELU networks of two units a layer, one for each output, within per-unit l1 radii.

    The units carry c + s and c - s, for the linear score s. Both stay where an ELU is linear until
    |s| is four times its largest in the sample; beyond, the slope halves. A score too steep for the
    radii is flattened into them.
    """
    offset = 4 * np.abs(linear_scores(coefficients, z)).max(axis=0) + 1e-9
    size = np.abs(coefficients).sum(axis=0) + offset
    last = np.minimum(size ** (1 / (depth + 1)), LINEAR_SHARE * radius * (1 - 1e-5))
    gain = np.minimum((size / last) ** (1 / depth), radius * (1 - 1e-5))[:, None, None]
    signs, outputs = np.array([1.0, -1.0]), len(size)
    weight = np.zeros((outputs, z.shape[1], 2))
    weight[:, : len(coefficients) - 1] = (coefficients[1:] / size).T[:, :, None] * signs
    bias = (offset[:, None] + coefficients[0][:, None] * signs) / size[:, None]
    layers = [(gain * weight, gain[:, 0] * bias)]
    layers += [(gain * np.eye(2), np.zeros((outputs, 2)))] * (depth - 1)
    layers += [(last[:, None, None] * signs[:, None] / 2, np.zeros((outputs, 1)))]
    return [(weight.astype(np.float32), bias.astype(np.float32)) for weight, bias in layers]
