"""The inference methods' time, on two cores: `pytest bench/test_inference.py --cores 2`."""

import numpy as np
import pandas as pd
import pytest

import relusieve as rs
from bench.designs import HOREL_GIESECKE

METHODS = {
    "effects": rs.AverageEffects,
    "significance": rs.SignificanceTest,
    "linearity": rs.LinearityTest,
    "curve": lambda **settings: rs.EffectCurve("x1", **settings),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [200, 2000, 50_000])
def test_ten_features(benchmark, device, method, n):
    """Horel and Giesecke's design, whose low noise rewards the longest training; and two more."""
    rng = np.random.default_rng(0)
    sample = HOREL_GIESECKE(rng, n)
    x = sample.x.assign(x9=sample.x.x1**2 + rng.normal(0, 0.3, n), x10=rng.random(n) < 0.4)
    benchmark.group = f"n = {n:,}"
    model = METHODS[method](random_state=0, device=device)
    table = benchmark.pedantic(lambda: model.fit(x, sample.y).summary(), rounds=1)
    assert isinstance(table, pd.DataFrame)
