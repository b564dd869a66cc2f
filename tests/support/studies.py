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


def simulate(**changes):
    return rs.simulate(
        **{"design": DESIGN, "methods": METHODS, "n": [40, 90], "replications": 6} | changes
    )


def assert_same(a, b):
    pd.testing.assert_frame_equal(
        a.reset_index(drop=True), b.reset_index(drop=True), check_exact=True
    )
