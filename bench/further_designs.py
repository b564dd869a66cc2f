"""More kinds of time, panels, weights and instruments, for the calibration's further table."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import signal
from scipy.special import expit

from bench.designs import binary
from bench.economic_designs import (
    BURN_IN,
    CURVED,
    TREATMENT,
    Economic,
    Instrumented,
    autoregressive,
    in_time,
    overlapping,
    panel,
)


def garch(rng, n):
    noise, variance = rng.normal(size=BURN_IN + n), 1
    for t in range(len(noise)):
        noise[t] *= variance**0.5
        variance = 0.05 + 0.15 * noise[t] ** 2 + 0.8 * variance
    return np.c_[autoregressive(rng, n, 5, 0.8), noise[BURN_IN:]], {"time": np.arange(n)}


def seasonal(rng, n):
    """Everything follows its value of twelve periods before."""
    shocks = 0.8 * rng.normal(size=(BURN_IN + n, 6))
    parts = signal.lfilter([1], np.r_[1, np.zeros(11), -0.6], shocks, axis=0)
    return parts[BURN_IN:], {"time": np.arange(n)}


def crisis(rng, n):
    """For a tenth of the time, the noise is five times as large."""
    parts, arguments = in_time(rng, n, 0.5)
    start = rng.integers(n - n // 10)
    parts[start : start + n // 10, 5] *= 5
    return parts, arguments


def unbalanced(rng, n):
    """Of 40 firms and 60 periods. A firm's rows are likeliest in its prime."""
    parts, arguments = panel(rng, 2400, 40)
    firm, period = arguments.values()
    primes, spans = rng.uniform(0, 60, 40), rng.uniform(5, 30, 40)
    distances = np.abs(period - primes[firm]) / spans[firm]
    kept = np.argsort(distances + rng.random(2400))[:n]
    return parts[kept], {name: values[kept] for name, values in arguments.items()}


def skewed_weights(rng, n):
    """Lognormal, and larger where the noise and a control are. The rows are worth a third."""
    tilt = np.array([0.5, 0, 0, 0, 0, 0.5, 0.8])
    parts = rng.normal(size=(n, 7)) - tilt
    return parts[:, :6], {"sample_weight": np.exp(parts @ tilt)}


SPELLS = replace(TREATMENT, x1=lambda rng, x, free: 1.0 * (0.5 * x.a + free > 0))
RARELY_MATCHED = replace(TREATMENT, x1=binary(lambda x: expit(2 * x.a + np.cos(2 * x.c) - 1.5)))

FOR_CURVES_TOO = {
    "short": Economic(CURVED, partial(in_time, rho=0.6), 100),
    "persistent": Economic(CURVED, partial(in_time, rho=0.9), 800),
    "moving average": Economic(CURVED, partial(overlapping, rho=0.8, shocks=4), 300),
    "slow inputs": Economic(CURVED, partial(overlapping, shocks=1)),
    "GARCH": Economic(CURVED, garch),
    "crisis": Economic(CURVED, crisis),
    "seasonal": Economic(CURVED, seasonal),
    "unbalanced": Economic(CURVED, unbalanced, 800),
    "few periods": Economic(CURVED, partial(panel, firms=40), 800),
    "few firms": Economic(CURVED, partial(panel, firms=20, rho=0.8), 1000),
    "skewed weights": Economic(CURVED, skewed_weights),
}
FURTHER = FOR_CURVES_TOO | {
    "long": Economic(CURVED, overlapping, 2000),
    "spells of treatment": Economic(SPELLS, in_time),
    "weak overlap": Economic(RARELY_MATCHED, settings={"among": "treated"}),
    "weak, heteroskedastic instrument": Instrumented(0.09, False, is_heteroskedastic=True),
}
