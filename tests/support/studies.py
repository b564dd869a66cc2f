"""Small studies for the tests."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import relusieve as rs

DESIGN = rs.Design(lambda x: np.sin(6 * x[:, 0]), noise=0.7)
NETWORK = rs.SieveRegressor(
    sieve=rs.schedules.fixed_depth(),
    optimizer=rs.Nadam(0.02, epochs=8),
    init="normal",
    n_networks=1,
    standardize=False,
)
METHODS = {"network": NETWORK, "forest": RandomForestRegressor(3), "line": LinearRegression()}
DESIGNS = {"wave": DESIGN, "line": rs.Design(lambda x: 2 * x[:, 0], truth={"slope": 2})}


def slope(sample, rng):
    """Least squares, with a bootstrap's standard error."""
    rows = rng.integers(len(sample.y), size=(30, len(sample.y)))
    x, y = sample.x[rows, 0], sample.y[rows]
    x -= x.mean(axis=1, keepdims=True)
    std_error = ((x * y).sum(axis=1) / (x * x).sum(axis=1)).std()
    return {"slope": np.polyfit(sample.x[:, 0], sample.y, 1)[0], "slope_std_error": std_error}


def simulate(**changes):
    return rs.simulate(
        **{"design": DESIGN, "methods": METHODS, "n": [40, 90], "replications": 6} | changes
    )


def assert_same(a, b):
    pd.testing.assert_frame_equal(
        a.reset_index(drop=True), b.reset_index(drop=True), check_exact=True
    )
