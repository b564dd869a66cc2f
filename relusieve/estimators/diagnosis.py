"""What a fit's user should know of it. It is worked out at once, so no data are kept."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from relusieve.data import Matrix
from relusieve.fitting import Ensemble, Model, Problem, Settings, fit_ridge, linear_scores, risk
from relusieve.sieve import Sieve
from relusieve.training import Networks

_UNIT_ROWS = 5000  # spread over the sample, on which a dead unit is constant
_LINEAR_WORK = 10**9  # multiply-adds; beyond that, the linear rival is fitted to only some rows


@dataclass(frozen=True)
class Diagnosis:
    training_risk: float
    linear_risk: float  # on the training rows
    settled: bool
    units: int  # hidden, in the trained networks
    dead_units: int
    binding_units: int  # hidden or output
    input_bound: float
    failure: str | None


class Verdict(NamedTuple):
    """The part of a diagnosis that is cheap enough for every replication of a study."""

    training_risk: float
    linear_risk: float
    failure: str | None


def judge(problem: Problem, settings: Settings, ensemble: Ensemble, scores: Matrix) -> Verdict:
    """`scores` are the finished fit's, on the training rows."""
    own = risk(problem, scores) if np.isfinite(scores).all() else np.nan
    rows = _linear_rows(len(problem.y), problem.n_linear)
    coefficients = problem.fit_linear(rows, problem.penalties[0])
    line = risk(problem, linear_scores(coefficients, problem.z))
    return Verdict(own, line, _failure(problem, settings, ensemble, own, line))


def failures_of_stack(x: Matrix, y: Matrix, fitted: Matrix, diverged: Any) -> list[str | None]:
    """`judge`'s failure for each of R samples, to which one given network was fitted by squares."""
    _, n, d = x.shape
    rows = _linear_rows(n, d)
    line = linear_scores(fit_ridge(x[:, rows], y[:, rows], np.ones(n)[rows], 0.0), x)[..., 0]
    fitted = np.where(np.isfinite(fitted), fitted, np.nan)
    rivals = (fitted, line, y.mean(axis=1, keepdims=True))
    risks = zip(*(np.square(y - each).mean(axis=1).tolist() for each in rivals), strict=True)
    return [
        _divergence(1, 1) if lost else _shortfall(own, (d + 1) / n, None, is_given=True)
        for own, lost in zip(risks, diverged.tolist(), strict=True)
    ]


def as_warnings(failure: str | None) -> list[str]:
    return [f"The fit failed: {failure}."] if failure else []


def diagnose(problem: Problem, ensemble: Ensemble, verdict: Verdict) -> Diagnosis:
    every = [part for _, part in ensemble.parts]
    parts = [part[~part.diverged] for part in every if not part.diverged.all()]
    inputs = problem.inputs_with(bool(ensemble.ramps))
    x = inputs[:: math.ceil(len(problem.y) / _UNIT_ROWS)]
    return Diagnosis(
        **verdict._asdict(),
        settled=all(map(_loss_is_flat, parts)) if ensemble.settled is None else ensemble.settled,
        units=sum(len(part) * sum(part.sieve.widths) for part in parts),
        dead_units=sum(_dead_units(part, x[:, : part.n_inputs]) for part in parts),
        binding_units=sum(_binding_units(part) for part in parts),
        input_bound=float(max(inputs.max(), -inputs.min())),
    )


def _linear_rows(n: int, d: int) -> slice:
    enough = max(_LINEAR_WORK // d**2, 10 * d)
    return slice(None, None, math.ceil(n / enough))


def _failure(
    problem: Problem, settings: Settings, ensemble: Ensemble, own: float, line: float
) -> str | None:
    if lost := np.count_nonzero(ensemble.networks.diverged):
        return _divergence(int(lost), len(ensemble.networks))
    if isinstance(problem, Model) and (places := ensemble.orthogonal.confounded):
        return (
            f"the coefficient {problem.name_of(places[0])} cannot be told from f, because X all "
            "but determines the data that it multiplies"
        )
    if settings.optimizer and not ensemble.parts:
        return "no network from this optimizer improved on a linear model, so it is only that"
    constant = risk(problem, problem.constant_scores())
    spent = (problem.n_linear + 1) / len(problem.y)
    is_given = bool(settings.sieve or settings.optimizer)
    risks = tuple(map(problem.relative, (own, line, constant)))
    validated = ensemble.validated and tuple(map(problem.relative, ensemble.validated))
    return _shortfall(risks, spent, validated, is_given=is_given, has_floor=problem.has_floor)


def _divergence(lost: int, networks: int) -> str:
    return f"{lost} of its {networks} networks diverged, so it predicts NaN"


def _shortfall(
    risks: tuple[float, ...], spent: float, validated: tuple[float, ...] | None,
    *, is_given: bool, has_floor: bool = True,
) -> str | None:  # fmt: skip
    """`risks` are on the training rows. `spent` is a linear model's coefficients per row."""
    own, line, constant = risks
    # A linear model's error on its own rows is too low, by about the factor of cross-validation.
    free_share = 1 - spent
    fair = min(line / free_share**2, constant) if free_share > 0 else constant
    held_out, rival = validated or (own, fair)
    if max(own, held_out) > 1.1 * rival + 1e-5 * constant and constant > 0:
        if not has_floor:
            return "its loss is clearly above a linear model's"
        return f"its loss is {max(own, held_out) / max(rival, 1e-300):.3g} times a linear model's"
    if is_given and own > 0.999 * constant > 0:
        return "it is no better than a constant"
    return None


def _loss_is_flat(networks: Networks) -> bool:
    """Whether the last quarter of the epochs gained under 2% on the quarter before, or else
    patience ran out."""
    running = ~np.isnan(networks.loss[:, -1])
    if not running.any():
        return True
    loss = networks.loss[running].mean(axis=0, dtype=float)
    if len(loss) == 1:
        return False
    quarter = max(len(loss) // 4, 1)
    last, before = loss[-quarter:].mean(), loss[-2 * quarter : -quarter].mean()
    return bool(before - last <= 0.02 * abs(before))


def _dead_units(networks: Networks, x: np.ndarray) -> int:
    """Those that are constant on x, or that no unit of the next layer reads."""
    dead = 0
    for index in range(len(networks)):
        values = x
        for (weight, bias), (onward, _) in pairwise(networks.layers):
            values = _unit_values(networks.sieve, weight[index], bias[index], values)
            constant = np.ptp(values, axis=0) <= 1e-6 * np.abs(values).max(axis=0)
            dead += int(np.count_nonzero(constant | ~onward[index].any(axis=1)))
    return dead


def _unit_values(sieve: Sieve, weight: np.ndarray, bias: np.ndarray, x: np.ndarray) -> np.ndarray:
    """One layer's values, by the kernels: each unit is taken as a network that outputs it."""
    single = Sieve([1], sieve.activation, cap=sieve.cap)
    d, width = weight.shape
    parameters = np.zeros((width, single.n_parameters(d)), np.float32)
    units = Networks(single, d, parameters, loss=np.empty((width, 0), np.float32))
    (own_weight, own_bias), (output_weight, _) = units.layers
    own_weight[:, :, 0], own_bias[:, 0], output_weight[:] = weight.T, bias, 1
    return np.nan_to_num(units.predict(x, n_jobs=1).T, posinf=1e38, neginf=-1e38)


def _binding_units(networks: Networks) -> int:
    sieve: Sieve = networks.sieve
    if sieve.bound is None:
        return 0
    count = 0
    for (weight, bias), radius in zip(
        networks.layers, sieve.bound.radii(len(sieve.widths))[0], strict=True
    ):
        unit = np.concatenate(
            [weight, bias[:, None] * sieve.bound.covers_bias], axis=1, dtype=float
        )
        count += int(np.count_nonzero(np.linalg.norm(unit / radius, sieve.bound.p, axis=1) > 0.999))
    return count
