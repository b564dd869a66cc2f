import numpy as np
import pytest

import relusieve as rs
from relusieve.paper import farrell_liang_misra
from relusieve.paper.experiment import Options
from relusieve.paper.treatment import TreatmentDesign


def test_the_truth_is_the_mean_effect_and_the_propensities_are_as_the_paper_says():
    design = TreatmentDesign(20, nonlinear=True, randomised=False)
    x = np.random.default_rng(0).random((200_000, 20))
    effects, propensities = design.tau(x), design.propensity(x)
    assert design.truth["effect"] == pytest.approx(effects.mean(), abs=4 * effects.std() / 447)
    sample = propensities[:10_000]  # "approximately (0.30, 0.75) and mean roughly 0.5"
    assert [sample.min(), sample.mean(), sample.max()] == pytest.approx([0.3, 0.5, 0.75], abs=0.05)


@pytest.mark.parametrize("name", ["randomised-linear-20", "observational-nonlinear-100"])
def test_the_intervals_are_as_long_as_published_and_around_the_truth(name):
    part = farrell_liang_misra.parts(Options())[name]
    results = rs.simulate(
        part.design, part.methods, part.sizes, 8, statistics=part.statistics
    ).results
    published = farrell_liang_misra.published().loc[name, "20-15-5"]
    assert results["length"].mean() == pytest.approx(published["length"], rel=0.05)
    errors = (results["effect"] - part.design.truth["effect"]) / results["effect_std_error"]
    assert abs(errors.mean()) < 3.3 / np.sqrt(8)
