"""A fit, in words and figures."""

import math
from collections.abc import Callable

from relusieve.estimators.diagnosis import Diagnosis
from relusieve.fitting import Candidate, Ensemble, Gain, Linear, Sparse
from relusieve.sieve import Bound, OutputLp, Sieve

_NEXT_LINE = "\n" + " " * 12


class Summary(str):
    """Text that shows as itself in a terminal or a notebook."""

    def __repr__(self) -> str:
        return str(self)


def summarize(
    name: str, n: int, counts: list[str], sieve: Sieve, ensemble: Ensemble, found: Diagnosis,
    estimates: list[str], error: str, in_units: Callable[[float], float],
) -> Summary:  # fmt: skip
    """`counts` are of clusters and periods. `error` names what `in_units` makes of a risk."""
    d = ensemble.networks.n_inputs
    size = sieve.complexity(n, d, found.input_bound)

    def beside_linear(own: float, line: float) -> str:
        return f"{error} {in_units(own):.4g}, against {in_units(line):.4g} for a linear model"

    chosen = sorted(ensemble.shares.items(), key=lambda item: -item[1])
    shown = [f"{share:4.0%}  {_candidate(each)}" for each, share in chosen if share >= 0.005]
    bounded = found.units + sum(len(part) * (part.sieve.outputs or 1) for _, part in ensemble.parts)
    gain = ensemble.gain and _gain(ensemble.gain, error, in_units)
    lines = {
        "FAILED": found.failure,
        "Estimates": _NEXT_LINE.join(estimates),
        "Sieve": f"{_sieve(sieve)}; {len(ensemble.networks)} networks",
        "Chosen" if ensemble.validated else "Given": _NEXT_LINE.join(shown),
        "Validated": beside_linear(*ensemble.validated) + " (on the folds that chose it)"
        if ensemble.validated
        else "no, since nothing was left to choose",
        "Gain": gain,
        "In sample": beside_linear(found.training_risk, found.linear_risk),
        "Training": "settled"
        if found.settled
        else "not settled: longer training would lower the loss",
        "Dead units": f"{found.dead_units:,} of the {found.units:,} that were trained",
        "Bound": f"binds at {found.binding_units:,} of {bounded:,} units, outputs included"
        if found.binding_units
        else "does not bind",
        "Complexity": f"W = {size.W:,}, M* = {_from_log(size.log_m_star)}, "
        f"C* = {_from_log(size.log_c_star)}, for inputs within +-{found.input_bound:.3g}",
    }
    body = [f"{label:12}{text}" for label, text in lines.items() if text]
    within = f", in {' and '.join(counts)}" if counts else ""
    return Summary("\n".join([f"{name} on {n:,} rows of {d:,} inputs{within}", *body]))


def _gain(gain: Gain, error: str, in_units: Callable[[float], float]) -> str:
    if not gain.on_constant:
        return f"not clear over a constant, whose {error} is {in_units(gain.constant_risk):.4g}"
    return f"{'clear' if gain.on_line else 'not clear'} over the linear model"


def _candidate(candidate: Candidate) -> str:
    if isinstance(candidate, Sparse):
        return f"a lasso with penalty {candidate.penalty:g}"
    if isinstance(candidate, Linear):
        return "a linear model" + (
            f" with ridge penalty {candidate.penalty:g}" if candidate.penalty else ""
        )
    on_base = ", on a linear model's residuals" if candidate.base else ""
    ramps = ", with ramps" if candidate.ramps else ""
    at_most = "at most " if candidate.optimizer.patience else ""
    epochs = f"{at_most}{candidate.optimizer.epochs:,} epochs"
    return f"{_sieve(candidate.sieve)}; {epochs}{on_base}{ramps}"


def _sieve(sieve: Sieve) -> str:
    return f"widths {'-'.join(map(str, sieve.widths))}, {sieve.activation}, {_bound(sieve.bound)}"


def _bound(bound: Bound | None) -> str:
    if bound is None:
        return "no bound"
    if isinstance(bound, OutputLp):
        return f"bound OutputLp({bound.p:g}, {bound.beta!r})"
    return f"bound {type(bound).__name__}({bound.m or ', '.join(map(str, bound.layers or ()))})"


def _from_log(logarithm: float) -> str:
    if math.isinf(logarithm):
        return "infinite"
    power = math.floor(logarithm / math.log(10))
    return f"{math.exp(logarithm - power * math.log(10)):.2f}e{power}"
