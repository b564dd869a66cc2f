import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import fractional_matrix_power

from relusieve.data import INDEPENDENT, Clustered
from relusieve.data.estimates import Estimates
from relusieve.data.events import Events
from relusieve.inference.debiasing import Debiasing
from relusieve.inference.least_squares import LeastSquares


@pytest.fixture(params=range(3))
def sample(request):
    rng = np.random.default_rng(request.param)
    x = rng.standard_t(4, (80, 3))
    return (
        x,
        x[:, 0] * rng.normal(size=80),
        np.unique(rng.integers(25, size=80), return_inverse=True)[1],
    )


def coefficients(x, y, clusters, jackknife=False, weights=None):
    fit = LeastSquares(x, weights=weights)
    dependence = INDEPENDENT if clusters is None else Clustered(clusters)
    debiasing = Debiasing(y, fit.errors(y, dependence, jackknife), np.zeros(80))
    score = debiasing(np.zeros((80, 4)), fit.weights(np.eye(4)), np.full(80, 1 / 80))
    return score.estimates(dependence)


def test_errors_are_statsmodels_hc2(sample):
    x, y, _ = sample
    peer = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC2")
    for clusters in (None, np.arange(80)):
        ours = coefficients(x, y, clusters)
        np.testing.assert_allclose([ours.values, ours.errors], [peer.params, peer.bse])


def test_weighted_errors_are_statsmodels_hc3(sample):
    x, y, _ = sample
    weights = np.exp(x[:, 1] / 2)
    roots = np.sqrt(weights)
    peer = sm.OLS(roots * y, roots[:, None] * sm.add_constant(x)).fit(cov_type="HC3")
    for clusters in (None, np.arange(80)):
        ours = coefficients(x, y, clusters, jackknife=True, weights=weights)
        np.testing.assert_allclose([ours.values, ours.errors], [peer.params, peer.bse])


def test_cluster_errors_are_bell_and_mccaffreys(sample):
    x, y, clusters = sample
    inverse = np.linalg.pinv(design := sm.add_constant(x))
    maker, variances = np.eye(80) - design @ inverse, 0
    for rows in (clusters == g for g in set(clusters)):
        enlarged = fractional_matrix_power(maker[rows][:, rows], -0.5).real @ (maker @ y)[rows]
        variances += (inverse[:, rows] @ enlarged) ** 2
    np.testing.assert_allclose(coefficients(x, y, clusters).errors, np.sqrt(variances))


def test_the_jackknife_is_that_of_leaving_each_cluster_out(sample):
    x, y, clusters = sample
    design = sm.add_constant(x)
    refits = [sm.OLS(y[clusters != g], design[clusters != g]).fit().params for g in set(clusters)]
    errors = np.linalg.norm(refits - sm.OLS(y, design).fit().params, axis=0)
    np.testing.assert_allclose(coefficients(x, y, clusters, jackknife=True).errors, errors)


def test_a_means_error_is_statsmodels(sample):
    _, y, clusters = sample
    peer = sm.OLS(y, np.ones(80)).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    no_events = Events(np.zeros(1), np.zeros(1))
    ours = Estimates.of_sums(peer.params, peer.resid[:, None] / 80, Clustered(clusters), no_events)
    np.testing.assert_allclose(ours.errors, peer.bse)
    assert ours.df <= clusters.max()
