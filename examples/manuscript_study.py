"""A manuscript's Monte Carlo study: where does a network's error fall faster than its rivals'?

It writes table.tex and manuscript_study.png to the working folder. It also keeps study.sqlite
there, so that a second run resumes, and more replications or designs extend it.
"""

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import relusieve as rs

SIZES = [250, 1000, 4000]
REPLICATIONS = 10  # a manuscript would take hundreds


def smooth(x):
    return np.sin(2 * np.pi * x[:, 0]) + 4 * (x[:, 1] - 0.5) * (x[:, 2] - 0.5)


targets = {
    "linear": lambda x: x @ [2, 1, 0],
    "smooth": smooth,
    r"jump at \(x_1 = 1/2\)": lambda x: 2.0 * (x[:, 0] > 0.5),
}
designs = {name: rs.Design(target, noise=0.5, covariates=3) for name, target in targets.items()}
methods = {
    # Two ReLU layers of n^0.4 units, in which each unit's weights have an l1 norm of at most ln n.
    "network": rs.SieveRegressor(
        sieve=rs.schedules.fixed_depth(bound=lambda n: rs.UnitL1(np.log(n))),
        optimizer=rs.Nadam(learning_rate=0.02, epochs=40, decay=1.0),
        n_networks=1,
    ),
    "forest": RandomForestRegressor(n_estimators=15, min_samples_leaf=10),
    "least squares": LinearRegression(),
}
study = rs.simulate(designs, methods, SIZES, REPLICATIONS, checkpoint="study.sqlite")

# test_rho2 is the mean squared distance from the target at new points.
table = study.table("test_rho2")
table.to_latex("table.tex", caption="Mean squared error (Monte Carlo standard error)")
print(table)
print(study.rate("test_rho2")[["slope", "ci_low", "ci_high"]].round(2))

panels = rs.plots.convergence(study, "test_rho2")
for panel in panels:
    panel.set_ylabel("")
panels[0].set_ylabel("mean squared error at new points")
panels[0].figure.savefig("manuscript_study.png", bbox_inches="tight")
