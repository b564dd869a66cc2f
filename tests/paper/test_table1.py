import numpy as np
import pandas as pd
import pytest
from scipy import stats

from relusieve.paper import table1
from relusieve.paper.targets import TARGETS

# The ReLU network's median rho2 in an independent rerun of the protocol, by a separate trainer with
# NumPy's shuffles: n -> (its replications, the medians in the order of TARGETS).
RERUN = {
    2000: (200, [1.70, 0.044, 1.17, 14.2]),
    5000: (200, [0.098, 0.0048, 0.060, 11.6]),
    20_000: (60, [0.026, 0.0050, 0.016, 9.3]),
    50_000: (30, [0.013, 0.0029, 0.012, 4.4]),
}


@pytest.mark.parametrize("n", RERUN)
def test_relu_medians_agree_with_an_independent_rerun(n):
    """If both runs have one distribution, the count of ours below their median is beta-binomial."""
    count, medians = RERUN[n]
    results = table1.replicate(count, sizes=[n]).query("method == 'relu'")
    low, high = stats.betabinom(count, (count + 1) / 2, (count + 1) / 2).interval(0.999)
    for target, median in zip(TARGETS, medians, strict=True):
        assert low <= (results["rho2"][results["target"] == target] < median).sum() <= high, target


@pytest.fixture(scope="module")
def results():
    return table1.replicate(5, sizes=[2000])


def test_the_sigmoid_network_is_near_the_published_figures(results):
    """Unlike the ReLU network's, its draws hardly vary at this size."""
    for statistic in table1.STATISTICS:
        summary = table1.summarize(results, statistic).xs("sigmoid", level="method")
        np.testing.assert_allclose(summary["median"], summary["published"], rtol=0.1)


def test_a_row_depends_only_on_the_seed_and_its_labels(results, monkeypatch):
    monkeypatch.setattr(table1, "_ROWS_AT_ONCE", 6000)
    labels, shares = ["target", "n", "method", "replication"], []
    fewer = (
        table1.replicate(2, sizes=[500, 2000], progress=shares.append)
        .query("n == 2000")
        .set_index(labels)
    )
    pd.testing.assert_frame_equal(
        fewer, results.set_index(labels).loc[fewer.index], check_exact=True
    )
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert not set(table1.replicate(2, seed=1, sizes=[2000])["rho2"]) & set(results["rho2"])


def test_a_diverged_replication_is_not_dropped_from_the_summary(results):
    spoilt = results.assign(rho2=results["rho2"].mask(results.index == 0))
    assert table1.summarize(spoilt)["median"].isna().sum() == 1
