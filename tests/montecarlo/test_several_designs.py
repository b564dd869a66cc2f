"""Several designs in one study, and in one checkpoint."""

import sqlite3
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from sklearn.linear_model import LinearRegression, Ridge

import relusieve as rs
from relusieve.montecarlo import checkpoint
from tests.support.studies import DESIGN, DESIGNS, NETWORK, assert_same, simulate, slope

METHODS = {"network": NETWORK, "line": LinearRegression(), "slope": slope}
DATA = Path(__file__).parents[1] / "data"


def both(**changes):
    return simulate(**{"design": DESIGNS, "methods": METHODS} | changes)


@pytest.fixture(scope="module")
def study():
    return both()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.sqlite"


@pytest.mark.parametrize("label", DESIGNS)
def test_a_designs_numbers_are_those_of_its_own_study(label, study):
    alone = both(design=DESIGNS[label])
    assert_same(study.results.query("design == @label").drop(columns="design"), alone.results)
    for name in ("summary", "rate", "normality"):
        whole, own = getattr(study, name)(), getattr(alone, name)()
        assert whole.index.names == ["design", *own.index.names]
        assert_same(*(each.dropna(axis=1, how="all") for each in (whole.loc[label], own)))


def test_truth_is_for_every_design_or_for_one():
    study = both(methods=slope, truth={"slope": 5, "line": {"slope": 7}})
    assert study.summary("slope")["truth"].tolist() == [5, 5, 7, 7]
    with pytest.raises(ValueError, match=r"\['lien'\], but no design"):
        both(truth={"lien": {"slope": 2}})


def test_concatenated_results_are_never_pooled(study):
    with pytest.raises(ValueError, match="would pool"):
        rs.Study(study.results.drop(columns="design"), {})
    parts = [both(design=each).results.assign(design=label) for label, each in DESIGNS.items()]
    assert_same(rs.Study(pd.concat(parts), study.truth).summary(), study.summary())


def test_more_designs_extend_the_file_and_repeat_nothing(path, study):
    calls = []

    def counted(sample, fitted):
        calls.append(1)
        return {}

    both(design={"line": DESIGNS["line"]}, checkpoint=path, statistics=counted)
    calls.clear()
    assert_same(both(checkpoint=path, statistics=counted).results, study.results)
    assert len(calls) == 24 + 2  # one stored replication of each method is a check
    loaded = rs.Study.load(path)
    assert loaded.truth == {"wave": {}, "line": {"slope": 2}}
    assert_same(loaded.summary().sort_index(), study.summary().sort_index())


def test_a_design_that_was_alone_takes_its_label(path, study):
    both(design=DESIGNS["line"], checkpoint=path, replications=7)
    with pytest.raises(ValueError, match=r"its design is none of \['wave'\]"):
        both(design={"wave": DESIGN}, checkpoint=path)
    assert_same(both(checkpoint=path).results, study.results)
    counts = rs.Study.load(path).results.groupby("design")["replication"].nunique()
    assert counts.to_dict() == {"line": 7, "wave": 6}
    with pytest.raises(ValueError, match="its designs have the labels"):
        both(design=DESIGN, checkpoint=path)


def test_a_change_of_format_that_fails_changes_nothing(path, monkeypatch):
    alone = both(design=DESIGN, checkpoint=path).results
    before = path.read_bytes()
    with monkeypatch.context() as patch:  # its last statement
        patch.setattr(checkpoint, "_RESULTS", "CREATE TABLE {}")
        with pytest.raises(ValueError, match="damaged") as raised:
            both(checkpoint=path)
    assert isinstance(raised.value.__cause__, sqlite3.Error)
    assert path.read_bytes() == before
    assert_same(both(design=DESIGN, checkpoint=path).results, alone)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"design": DESIGNS | {"wave": replace(DESIGN, noise=1)}},
            "design 'wave' differs in noise",
        ),
        ({"design": {"wave": replace(DESIGN, target=np.cos)}}, "first sample of 'wave' at n = 40"),
        ({"design": {"new": DESIGN}, "seed": 1}, "seed differs"),
        ({"design": {"new": DESIGN}, "methods": {"line": Ridge()}}, "method line differs"),
        ({"methods": {"slope": lambda sample, rng: {"slope": 1}}}, "method slope differs"),
        ({"truth": {"line": {"slope": 3}}}, "truth of 'line' differs"),
    ],
)
def test_an_edit_is_refused_by_its_label(change, message, path):
    both(checkpoint=path, replications=2)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        both(checkpoint=path, **change)
    assert path.read_bytes() == before


def test_a_design_that_never_worked_may_be_mended(path, study):
    with pytest.warns(rs.StudyWarning, match="in 'wave' failed"):
        both(design=DESIGNS | {"wave": lambda rng, n: 1 / 0}, checkpoint=path)
    assert_same(both(checkpoint=path).results, study.results)


def kept_study(path, labels):
    """study-v2.sqlite is from this call with the labels "low" and "high"."""
    levels = {"low": 1, "high": 2, "higher": 3}

    def at(level):
        return lambda rng, n: rs.Sample(np.zeros(n), rng.integers(9, size=n), truth={"top": level})

    designs = {label: at(levels[label]) for label in labels}
    return rs.simulate(designs, {"top": lambda s, rng: {"top": s.y.max()}}, 4, 2, checkpoint=path)


def test_a_file_of_format_2_opens_and_resumes(path):
    path.write_bytes((DATA / "study-v2.sqlite").read_bytes())
    stored = rs.Study.load(path).results
    assert stored["design"].tolist() == ["low", "low", "high", "high"]
    assert stored["truth[top]"].tolist() == [1, 1, 2, 2]
    assert_same(kept_study(path, ["low", "high", "higher"]).results[:4], stored)


def test_each_design_has_a_panel(study):
    for plot in (rs.plots.convergence, rs.plots.qq):
        axes = plot(study)
        assert [ax.get_title() for ax in axes] == list(DESIGNS)
        assert plot(study, design="line").get_title() == "line"
        with pytest.raises(ValueError, match="'lien'"):
            plot(study, design="lien")
        with pytest.raises(ValueError, match="one for each"):
            plot(study, ax=axes[0])
    medians = study.results.query("design == 'line' and method == 'line'").groupby("n")["rho2"]
    drawn = rs.plots.convergence(study)[1].lines[1].get_ydata()
    np.testing.assert_allclose(drawn, medians.median())
    plt.close("all")
