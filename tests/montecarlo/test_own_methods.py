"""Methods that are functions or have their own `fit_many`, and what a sample brings them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import relusieve as rs
from relusieve.montecarlo.methods import innermost
from tests.support.studies import DESIGN, DESIGNS, NETWORK, assert_same, simulate, slope


def test_a_function_has_the_same_sample_and_a_generator_of_its_own():
    def mine(sample, rng):
        own = {"first": sample.y[0], "u": rng.random(), "x": sample.x[0, 0], "rho2": 0}
        sample.y[:] = 0
        return pd.Series(own)

    methods = {"mine": mine, "line": LinearRegression()}
    call = {"methods": methods, "statistics": lambda sample, fitted: {"first": sample.y[0]}}
    results = simulate(**call, replications=50).results
    own, line = (results.query("method == @name") for name in methods)
    assert own["first"].tolist() == line["first"].tolist()
    assert own["u"].is_unique
    assert not set(own["u"]) & set(own["x"])
    sample, returned = rs.rerun(DESIGN, mine, 90, 49)
    assert (sample.y[0], returned["u"]) == tuple(own[["first", "u"]].iloc[-1])


def test_a_functions_intervals_cover_and_have_their_length():
    summary = rs.simulate(DESIGNS["line"], slope, 300, 300).summary("slope").iloc[0]
    assert summary["coverage"] == pytest.approx(0.93, abs=0.04)
    assert summary["ci_length"] == pytest.approx(2 * 1.96 * (12 / 300) ** 0.5, rel=0.05)


def test_each_replication_is_judged_by_its_own_truth():
    def design(rng, n):
        effect = rng.normal(0, 5)
        return rs.Sample(np.zeros(n), rng.normal(effect, 1, n), truth={"mean": effect})

    def mean(sample, rng):
        return {"mean": sample.y.mean(), "mean_std_error": 0.2}

    study = rs.simulate(design, mean, 25, 500, truth={"mean": 99})
    (row,) = study.summary().to_dict("records")
    errors = study.results["mean"] - study.results["truth[mean]"]
    assert row["bias"] == pytest.approx(errors.mean())
    assert row["coverage"] == pytest.approx(0.95, abs=0.03)
    assert [row["empirical_se"], row["rmse"]] == pytest.approx([0.2, 0.2], rel=0.1)
    with pytest.warns(rs.StudyWarning, match="A sample's truth names 'mean'"):
        rs.simulate(design, LinearRegression(), 25, 2)


class Timeless(rs.AverageEffects):
    def fit(self, X, y):
        return super().fit(X, y)


def test_a_features_own_truth_and_a_time_that_inference_ignores():
    def design(rng, n):
        x, b = rng.normal(size=n), rng.normal(0, 5)
        return rs.Sample(x, b * x + rng.normal(0, 0.1, n), time=np.arange(n), truth={0: b})

    methods = {
        "effects": Timeless(n_repeats=1),
        "timed": rs.AverageEffects(n_repeats=1),
        "line": LinearRegression(),
    }
    with pytest.warns(rs.StudyWarning, match="3 replications of 'effects' warned.*takes no `time`"):
        study = rs.simulate(design, methods, 100, 3)
    assert study.summary("estimate")["rmse"].max() < 0.1


class Shrunk(BaseEstimator):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit_many(self, datasets, random_states):
        fits = [clone(self) for _ in datasets]
        for fit, (_, y), state in zip(fits, datasets, random_states, strict=True):
            if y[0] > 1.7:
                raise ArithmeticError("too high")
            if y[0] < -1.7:
                warnings.warn("low", stacklevel=1)
            fit.level_, fit.beside_ = y.mean() * np.random.default_rng(state).random(), len(fits)
            y[:] = 0
        return fits

    def predict(self, X):
        return np.full(len(X), self.level_)


@pytest.mark.filterwarnings("ignore::relusieve.StudyWarning")
def test_a_users_fit_many_gets_batches_and_each_fault_stays_with_its_sample():
    call = {"methods": Shrunk(), "n": 9, "replications": 60}
    call["statistics"] = lambda sample, fitted: {"beside": fitted.beside_, "y": sample.y[0]}
    together, alone = simulate(**call, batch_size=4, n_jobs=1), simulate(**call, n_jobs=60)
    assert together.results["beside"].max() >= 4
    assert_same(*(each.results.drop(columns="beside") for each in (together, alone)))
    assert set(together.results["reason"].dropna()) == {"ArithmeticError: too high"}
    low = together.results.query("y < -1.7")["replication"].tolist()
    assert together.warnings["replication"].tolist() == low != []


def test_a_subclass_is_scored_by_its_own_predict():
    class Zero(rs.SieveRegressor):
        def predict(self, X):
            return np.zeros(len(X))

    results = simulate(methods=Zero(**NETWORK.get_params()), n=40).results
    assert results["rho2"][0] == pytest.approx(np.mean(rs.rerun(DESIGN, NETWORK, 40)[0].f0 ** 2))


def panel(rng, n):
    """Its columns give each row's other arguments away."""
    x = np.c_[np.arange(n) // 4, np.arange(n) % 4, rng.normal(size=n)]
    data = {"price": x[:, 2], "both": x[:, :2]}
    return rs.Sample(x, rng.normal(size=n), None, x[:, 0], time=x[:, 1], data=data)


class NeedsAll(RegressorMixin, BaseEstimator):
    def fit(self, X, y, groups, time, data):
        assert np.array_equal(np.c_[groups, time, data["price"]], X)
        assert np.array_equal(data["both"], X[:, :2])
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return np.zeros(len(X))


class Forwards(RegressorMixin, BaseEstimator):
    def __init__(self, inner):
        self.inner = inner

    def fit(self, X, y, **more):
        self.inner_ = clone(self.inner).fit(X, y, **more)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


def search(estimator):
    return GridSearchCV(estimator, {}, cv=GroupKFold(2), error_score="raise")


@pytest.mark.parametrize(
    "method",
    [
        NeedsAll(),
        make_pipeline(StandardScaler(with_mean=False, with_std=False), NeedsAll()),
        search(make_pipeline(NeedsAll())),
        Forwards(NeedsAll()),
        search(make_pipeline(Forwards(NeedsAll()))),
    ],
)
def test_groups_time_and_data_reach_a_fit_through_wrappers(method):
    study = rs.simulate(panel, {"needs": method, "line": LinearRegression()}, 40, 2)
    assert set(study.results["status"]) == {"ok"}


def survey(rng, n):
    """Two-way clusters, and weights that the last column gives away."""
    firm, state = np.divmod(np.arange(n), 20)
    x = np.c_[rng.normal(size=n), rng.uniform(0.5, 2, n)]
    groups = pd.DataFrame({"firm": firm, "state": [f"s{k}" for k in state]})
    return rs.Sample(x, x[:, 0] + rng.normal(size=n), x[:, 0], groups, sample_weight=x[:, 1])


@pytest.mark.parametrize("wrap", [lambda method: method, make_pipeline])
def test_two_way_groups_and_weights_reach_an_inference_method(wrap):
    method = rs.AverageEffects([0], n_repeats=1, optimizer=rs.Nadam(epochs=1))
    row = rs.simulate(survey, wrap(method), 400, 1).results.iloc[0]
    sample, fitted = rs.rerun(survey, wrap(method), 400)
    alone = clone(innermost(fitted))
    groups = pd.DataFrame(sample.groups).infer_objects()
    expected = alone.fit(sample.x, sample.y, groups, sample_weight=sample.x[:, 1]).summary()
    assert "weighted" in expected.heading
    for name in ("estimate", "std_error"):
        assert row[name] == pytest.approx(expected[name].item())


@pytest.mark.parametrize(
    "scoring", [None, "r2", ["r2"], {"r2": make_scorer(r2_score)}], ids=lambda each: str(each)[:6]
)
def test_weights_reach_a_searchs_fits_and_scores(scoring):
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    method = GridSearchCV(pipeline, {}, scoring=scoring, cv=2, refit="r2", error_score="raise")
    sample, fitted = rs.rerun(survey, method, 40)
    x, y, w = sample.x, sample.y, sample.x[:, 1]
    half = LinearRegression().fit(x[20:], y[20:], w[20:])
    (score,) = (v for k, v in fitted.cv_results_.items() if k.startswith("split0_test"))
    assert score == pytest.approx(half.score(x[:20], y[:20], w[:20]))
    assert fitted.predict(x) == pytest.approx(LinearRegression().fit(x, y, w).predict(x))


def test_a_method_that_ignores_the_weights_is_named():
    methods = {
        "line": LinearRegression(),
        "network": NETWORK,
        "neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor()),
    }
    with pytest.warns(rs.StudyWarning, match="'neighbours' warned.*takes no `sample_weight`"):
        study = rs.simulate(survey, methods, 400, 2)
    assert set(study.results["status"]) == {"ok"}
    assert set(study.warnings.query("not diagnosis")["method"]) == {"neighbours"}


def test_predictions_of_several_columns_are_left_unscored():
    class Twice(MultiOutputRegressor):
        def fit(self, X, y):
            return super().fit(X, np.c_[y, y])

    results = simulate(methods=Twice(LinearRegression())).results
    assert set(results["status"]) == {"ok"}
    assert results[["rho2", "q_n"]].isna().all(axis=None)


class Unfittable(LinearRegression):
    def fit(self, X, y):
        pytest.fail("work began")


def sample_with(**more):
    return lambda rng, n: rs.Sample(rng.random(n), rng.random(n), **more)


@pytest.mark.parametrize(
    ("design", "mine", "message"),
    [
        (DESIGN, lambda sample, rng: None, "'mine' must give a dict of numbers"),
        (DESIGN, lambda sample, rng: {}, "'mine' must give some numbers"),
        (DESIGN, lambda sample, rng: {"b": "high"}, "'mine' must give some numbers"),
        (DESIGN, lambda sample, rng: {"b": sample.y}, "'mine' must give a number or text for 'b'"),
        (DESIGNS, lambda sample, rng: {"design": 1}, "'design', which is already a column"),
        (DESIGN, lambda sample: {"b": 1}, r"methods\['mine'\] must be"),
        (DESIGN, lambda sample, rng: {"b": np.random.rand()}, "'mine' must draw all"),  # noqa: NPY002
        ({0.5: DESIGN}, slope, "each label in design must be text, not 0.5"),
        ({"a": DESIGN, "b": 3}, slope, "design 'b' must be"),
        ({}, slope, "design must be"),
        (
            {"a": DESIGN, "b": panel},
            NETWORK,
            r"design 'b', the sample has data \['price', 'both'\]",
        ),
        (sample_with(data={"price": [1, 2]}), slope, r"data\['price'\] must have 40 rows"),
        (sample_with(time=[1, 2]), slope, "time must have one value"),
        (sample_with(groups=np.ones((40, 3))), slope, "or two for two-way clusters"),
        (sample_with(sample_weight=[1, 2]), slope, "sample_weight must have one value"),
        (sample_with(truth={"b": "high"}), slope, r"truth\['b'\] must be"),
    ],
)
def test_it_is_refused_by_name_before_any_work(design, mine, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        rs.simulate(design, {"first": Unfittable(), "mine": mine}, 40, checkpoint=tmp_path / "file")
    assert not list(tmp_path.iterdir())
