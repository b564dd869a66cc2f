"""What is printed and drawn."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import relusieve as rs
from tests.support.samples import frame

QUICK = {"n_repeats": 1, "random_state": 0}


@pytest.fixture(scope="module")
def sample():
    X, rng = frame(300)
    X["paid $1 or $2 " + "very " * 20 + "late"] = rng.random(300) < 0.5
    return X, (1e7 * (X.a + rng.normal(size=300))).rename("$ per $"), np.arange(300) % 30


@pytest.fixture(scope="module")
def effects(sample):
    return rs.AverageEffects(["a", 3], **QUICK).fit(*sample)


def test_every_table_prints_within_80_columns_with_its_sizes(sample, effects):
    others = rs.SignificanceTest([3], **QUICK), rs.EffectCurve("a", **QUICK)
    for fitted in (effects, *(each.fit(*sample) for each in others)):
        text = str(fitted.summary())
        assert max(map(len, text.splitlines())) <= 80
        assert "n = 300, 30 clusters" in text
        assert " df" in text
        assert (fitted.df_ <= 29).all()
    assert "a: weighted average derivative." in str(effects.summary())


def test_the_plot_of_effects_shows_the_table(effects):
    ax, table = effects.plot(Figure().subplots()), effects.summary()
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), table.estimate)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_array_equal(ends, table[["ci_low", "ci_high"]])
    assert [label.get_text() for label in ax.get_yticklabels()] == list(table.index)
    assert not any(text.get_parse_math() for text in (ax.xaxis.label, *ax.get_yticklabels()))


def test_the_plot_of_overlap_has_a_histogram_for_each_arm(effects):
    ax = effects.plot_overlap(ax=Figure().subplots())
    assert [sum(bars.datavalues) for bars in ax.containers] == pytest.approx([1, 1])
    with pytest.raises(ValueError, match="feature must be one of"):
        effects.plot_overlap("a")


def test_a_curve_names_y_and_marks_the_features_values(sample):
    ax = rs.EffectCurve("a", **QUICK).fit(*sample).plot(Figure().subplots())
    assert ax.get_ylabel() == "mean $ per $"
    marks = np.array(ax.collections[-1].get_segments())[:, 0, 0]
    assert len(marks) > 250
    assert np.isin(marks, sample[0].a).all()
