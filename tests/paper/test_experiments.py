import numpy as np
import pytest
from scipy import integrate, stats

import relusieve as rs
from relusieve.paper import experiment, lugosi_zeger, table1, table2, targets
from relusieve.paper.experiment import Options

# The ReLU network's median rho2 in an independent rerun of each protocol, by a separate trainer
# with NumPy's shuffles: (table, n) -> our replications, its own, and its medians by target.
RERUN = {
    (table1, 2000): (200, 200, [1.70, 0.044, 1.17, 14.2]),
    (table1, 5000): (200, 200, [0.098, 0.0048, 0.060, 11.6]),
    (table1, 20_000): (60, 400, [0.0225, 0.00375, 0.0140, 9.78]),
    (table1, 50_000): (30, 30, [0.013, 0.0029, 0.012, 4.4]),
    (table2, 2000): (200, 200, [0.080, 0.019, 33.9]),
}


@pytest.mark.parametrize(("table", "n"), RERUN, ids=lambda each: getattr(each, "__name__", each))
def test_relu_medians_agree_with_an_independent_rerun(table, n):
    """If both runs have one distribution, the count of ours below their median is beta-binomial."""
    count, theirs, medians = RERUN[table, n]
    low, high = stats.betabinom(count, (theirs + 1) / 2, (theirs + 1) / 2).interval(0.999)
    for (target, part), median in zip(table.parts(Options()).items(), medians, strict=True):
        results = rs.simulate(part.design, part.methods["relu"], n, count).results
        assert low <= (results["rho2"] < median).sum() <= high, target


def test_the_sigmoid_network_is_near_the_published_figures():
    """Unlike the ReLU network's, its draws hardly vary at this size."""
    for target, part in table1.parts(Options()).items():
        medians = (
            rs.simulate(part.design, part.methods["sigmoid"], 2000, 5)
            .results[["rho2", "q_n"]]
            .median()
        )
        figures = experiment.published(1).loc[target, 2000, "sigmoid"]
        np.testing.assert_allclose(medians, figures[["rho2", "q_n"]], rtol=0.1)


def test_table_3s_targets_term_by_term():
    x = np.r_[np.nan, np.random.default_rng(0).random(500)]  # counted from 1
    sin, cos, exp = np.sin, np.cos, np.exp
    first = sum(x[j] * sin(x[j + 1] * x[j + 2] + x[j + 3]) for j in range(1, 11))
    second = sum(5 * exp(-x[j]) * sin(x[j + 1]) for j in range(1, 101))
    second += sum(
        10 * cos(x[j]) * sin(x[j + 1]) + cos(x[j + 1]) * exp(-x[j + 1]) for j in range(101, 201)
    )
    second += sum(9 * sin(x[j]) + 3 * cos(x[j + 1]) for j in range(201, 301))
    second += sum(8 * cos(exp(-x[j])) for j in range(301, 401))
    second += sum(10 * max(sin(5 * cos(exp(-x[j]))), 0) for j in range(401, 501))
    assert [targets.f1(x[None, 1:])[0], targets.f2(x[None, 1:])[0]] == pytest.approx(
        [first, second]
    )


@pytest.mark.parametrize("p", lugosi_zeger.POWERS)
def test_the_excess_risk_of_a_shifted_curve_matches_quadrature(p):
    part = lugosi_zeger.parts(Options())[f"p={p:g}"]

    class Shifted:
        def predict(self, x):
            return part.design.target(x) + 0.3

    def risk(shift):
        return integrate.quad(
            lambda e: abs(e - shift) ** p * part.design.noise.pdf(e), -np.inf, np.inf
        )[0] ** (1 / p)

    assert part.statistics(None, Shifted())["excess_risk"] == pytest.approx(
        risk(0.3) - risk(0), rel=1e-3
    )


def test_the_excess_risk_falls_with_n():
    for part in lugosi_zeger.parts(Options()).values():
        study = rs.simulate(part.design, part.methods, [250, 4000], 8, statistics=part.statistics)
        assert study.rate("excess_risk")["ci_high"].item() < -0.3
