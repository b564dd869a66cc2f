"""The default estimators' accuracy and time. Run with `-s --cores 2`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.interpolate import make_smoothing_spline
from sklearn import ensemble, linear_model, metrics, model_selection, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import relusieve as rs
from bench import tables
from relusieve.paper import experiment
from relusieve.paper.targets import NOISE, TARGETS

pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")

CURVES = TARGETS | {
    "line": lambda x: 3 * x,
    "logarithm": lambda x: np.log(x + 0.02),
    "two bumps": lambda x: 3 * np.exp(-200 * (x - 0.3) ** 2) - 2 * np.exp(-30 * (x - 0.7) ** 2),
    "chirp": lambda x: 2 * np.sin(15 * x**2),
}


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.3g}'.format)}")


def smoothing_spline(x, y):
    """Its penalty is from five-fold cross-validation on a log grid. Rounding x to 500 values keeps
    SciPy's solver well conditioned."""

    def fit(rows, penalty):
        _, which, counts = np.unique(
            (500 * x[rows]).astype(int), return_inverse=True, return_counts=True
        )
        means = (np.bincount(which, values[rows]) / counts for values in (x, y))
        return make_smoothing_spline(*means, w=counts, lam=penalty * counts.sum())

    folds = list(model_selection.KFold(5).split(x))

    def risk(penalty):
        return sum(np.square(fit(a, penalty)(x[b]) - y[b]).sum() for a, b in folds)

    return fit(slice(None), min(np.logspace(-13, 0, 40), key=risk))(x)


@pytest.mark.parametrize(("n", "replications"), [(2000, 10), (20_000, 3)])
def test_curves(n, replications):
    rows = []
    for k, (name, target) in enumerate(CURVES.items()):
        for replication in range(replications):
            rng = np.random.default_rng([k, n, replication])
            x = rng.random(n)
            y = target(x) + rng.normal(0, NOISE, n)
            ours = (
                rs.SieveRegressor(random_state=replication).fit(x[:, None], y).predict(x[:, None])
            )
            errors = [np.mean((fit - target(x)) ** 2) for fit in (ours, smoothing_spline(x, y))]
            rows.append((name, *errors, np.sum(ours - target(x)) / n**0.5))
    results = pd.DataFrame(rows, columns=["curve", "ours", "spline", "centered_sum"])
    table = results.groupby("curve", sort=False)[["ours", "spline"]].mean()
    table["ours / spline"] = table["ours"] / table["spline"]
    table["paper / ours"] = (
        experiment.published(1)["rho2"].xs((n, "relu"), level=["n", "method"]) / table["ours"]
    )
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    show(f"rho2 at n = {n:,}, over {replications} replications", table)
    print(f"Theorem 4's statistic has a standard deviation of {results['centered_sum'].std():.3f}")
    assert table["paper / ours"].min() > 1
    assert table["ours / spline"].max() < 2.5
    assert table.loc["geometric mean", "ours / spline"] < 1.25


def scaled(model):
    return make_pipeline(StandardScaler(), model)


REGRESSORS = {
    "ours": rs.SieveRegressor(random_state=0),
    "linear": linear_model.LinearRegression(),
    "forest": ensemble.RandomForestRegressor(random_state=0, n_jobs=-1),
    "boosting": ensemble.HistGradientBoostingRegressor(random_state=0),
    "MLP": TransformedTargetRegressor(
        scaled(neural_network.MLPRegressor(random_state=0)), transformer=StandardScaler()
    ),
}
CLASSIFIERS = {
    "ours": rs.SieveClassifier(random_state=0),
    "linear": scaled(linear_model.LogisticRegression(max_iter=1000)),
    "forest": ensemble.RandomForestClassifier(random_state=0, n_jobs=-1),
    "boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
    "MLP": scaled(neural_network.MLPClassifier(random_state=0)),
}


def rmse(model, x, y):
    folds = model_selection.KFold(5, shuffle=True, random_state=0)
    return metrics.root_mean_squared_error(
        y, model_selection.cross_val_predict(model, x, y, cv=folds)
    )


def log_loss(model, x, y):
    folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
    return metrics.log_loss(
        y, model_selection.cross_val_predict(model, x, y, cv=folds, method="predict_proba")
    )


@pytest.mark.parametrize(
    ("error", "models", "loaders"),
    [(rmse, REGRESSORS, tables.REGRESSION), (log_loss, CLASSIFIERS, tables.CLASSIFICATION)],
    ids=["regression", "classification"],
)
def test_tables(error, models, loaders):
    errors = pd.DataFrame(
        {
            name: {key: error(model, *load()) for key, model in models.items()}
            for name, load in loaders.items()
        }
    )
    table = (errors / errors.loc["linear"]).T
    table.loc["geometric mean"] = stats.gmean(table)
    show(f"{error.__name__} over the linear model's, by five-fold cross-validation", table)
    assert table.loc["geometric mean"].idxmin() == "ours"
    assert table["ours"].max() < 1.05


@pytest.mark.parametrize(("n", "d"), [(200, 10), (2000, 10), (20_000, 20), (200_000, 20)])
@pytest.mark.parametrize("kind", [rs.SieveRegressor, rs.SieveClassifier])
def test_time_of_a_default_fit(kind, n, d, device, benchmark, all_cores):
    x, y = make_friedman1(n, d, noise=1.0, random_state=0)
    y = y if kind is rs.SieveRegressor else y > 14
    model = benchmark.pedantic(kind(random_state=0, device=device).fit, (x, y))
    print(f"\n{kind.__name__} on {n:,} rows of {d}: {benchmark.stats['min']:.2f} s")
    assert model.score(x, y) > 0.8
