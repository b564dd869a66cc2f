"""The quantities that the papers' theorems put conditions on, in logarithms: M* overflows."""

import math
from dataclasses import dataclass

from relusieve.sieve.bounds import Bound, Box, OutputLp


@dataclass(frozen=True)
class Complexity:
    """How rich a sieve is for a sample of n rows and d inputs. Logarithms are natural.

    The theorems ask that each ratio tend to 0 as n grows, so one value proves nothing. A quantity
    is infinite where the sieve lacks the bound that it needs.

    Attributes
    ----------
    W : int
        The number of parameters.
    log_m_star : float
        M*, the product of the inputs' bound and the layers' per-unit l1 bounds. It bounds `|f|`,
        for each output.
    log_c_star : float
        The entropy constant C* = W ln(d M* W (max M)^L), for L hidden layers.
    log_consistency : float
        (M*)^2 C* / n, from Theorem 2 of Fabozzi et al.
    log_rate : float
        (C* / n)^(1/3), the estimation error's rate in Theorem 3.
    log_normality : float
        M* C* / n^(1/4), from Theorem 4.
    log_lugosi_zeger : float
        k^(2p-1) beta^(2p) ln(k beta) / n, for consistency in probability with one layer of k units
        under `OutputLp(p, beta)`.
    log_lugosi_zeger_strong : float
        k^(2p-2) beta^(2p) / n. Almost sure consistency also needs it to fall as a power of n.

    References
    ----------
    Fabozzi, F. J., Fallahgoul, H., Franstianto, V. and Loeper, G. (2024). Asymptotic
    properties of ReLU FFN sieve estimators. Lemma 1 and Theorems 2 to 4.

    Lugosi, G. and Zeger, K. Nonparametric estimation using neural networks. Theorem 1.

    Examples
    --------
    >>> import math
    >>> import relusieve as rs
    >>> complexity = rs.Sieve((21, 21), bound=rs.UnitL1(2.0)).complexity(n=2000, d=1)
    >>> complexity.W
    526
    >>> round(math.exp(complexity.log_m_star))  # three layers, each with a bound of 2
    8
    """

    W: int
    log_m_star: float
    log_c_star: float
    log_consistency: float
    log_rate: float
    log_normality: float
    log_lugosi_zeger: float
    log_lugosi_zeger_strong: float


def measure(
    shapes: list[tuple[int, int]], parameters: int, bound: Bound | None, n: int, input_bound: float
) -> Complexity:
    """The complexity of layers of these (fan_in, fan_out) under a bound."""
    log_bounds = _log_unit_bounds(shapes, bound)
    inputs, depth, log_n = shapes[0][0], len(shapes) - 1, math.log(n)
    log_m = math.log(max(input_bound, 1)) + sum(log_bounds)
    entropy = math.log(inputs * parameters) + log_m + depth * max(log_bounds)
    log_c = math.log(parameters) + math.log(entropy)
    weak, strong = _log_lugosi_zeger(shapes, bound)
    return Complexity(
        W=parameters,
        log_m_star=log_m,
        log_c_star=log_c,
        log_consistency=2 * log_m + log_c - log_n,
        log_rate=(log_c - log_n) / 3,
        log_normality=log_m + log_c - log_n / 4,
        log_lugosi_zeger=weak - log_n,
        log_lugosi_zeger_strong=strong - log_n,
    )


def _log_unit_bounds(shapes: list[tuple[int, int]], bound: Bound | None) -> list[float]:
    if bound is None or isinstance(bound, OutputLp):
        return [math.inf] * len(shapes)
    radii = bound.radii(len(shapes) - 1).max(axis=0)
    terms = [fan_in + 1 if isinstance(bound, Box) else 1 for fan_in, _ in shapes]
    # Lemma 1 needs bounds of at least 1, because of the biases. A smaller one implies that of 1.
    return [max(math.log(r) + math.log(k), 0.0) for r, k in zip(radii, terms, strict=True)]


def _log_lugosi_zeger(shapes: list[tuple[int, int]], bound: Bound | None) -> tuple[float, float]:
    if not isinstance(bound, OutputLp) or len(shapes) != 2 or bound.p == math.inf:
        return math.inf, math.inf
    log_k, log_beta = math.log(shapes[0][1]), math.log(bound.radii(1)[:, 1].max())
    strong = (2 * bound.p - 2) * log_k + 2 * bound.p * log_beta
    log_log = math.log(log_k + log_beta) if log_k + log_beta > 0 else -math.inf
    return strong + log_k + log_log, strong
