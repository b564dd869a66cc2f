"""The default estimators' accuracy and time. Run with `-s --cores 2`."""

import time

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.interpolate import make_smoothing_spline
from sklearn import ensemble, linear_model, metrics, model_selection, neural_network
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import relusieve as rs
from bench import tables
from relusieve.paper import experiment
from relusieve.paper.targets import NOISE, TARGETS

pytestmark = pytest.mark.filterwarnings(
    "ignore:Stochastic Optimizer",
    "ignore:Maximum number of it",
    "ignore:The residuals of neighbouring",
    "ignore:X has values far",
)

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


def out_of_fold(model, x, y):
    folds = model_selection.KFold(5, shuffle=True, random_state=0)
    return model_selection.cross_val_predict(model, x, y, cv=folds)


def rmse(model, x, y):
    return metrics.root_mean_squared_error(y, out_of_fold(model, x, y))


def log_loss(model, x, y):
    folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
    return metrics.log_loss(
        y, model_selection.cross_val_predict(model, x, y, cv=folds, method="predict_proba")
    )


def compare(error, models, loaders):
    errors = pd.DataFrame(
        {
            name: {key: error(model, *load()) for key, model in models.items()}
            for name, load in loaders.items()
        }
    )
    table = (errors / errors.loc["linear"]).T
    table.loc["geometric mean"] = stats.gmean(table)
    show(f"{error.__name__} over the linear model's, by five-fold cross-validation", table)
    return table


@pytest.mark.parametrize(
    ("error", "models", "loaders"),
    [(rmse, REGRESSORS, tables.REGRESSION), (log_loss, CLASSIFIERS, tables.CLASSIFICATION)],
    ids=["regression", "classification"],
)
def test_tables(error, models, loaders):
    table = compare(error, models, loaders)
    assert table.loc["geometric mean"].idxmin() == "ours"
    assert table["ours"].max() < 1.05


LEVELS = [0.1, 0.5, 0.9]


class EachLevel(BaseEstimator):
    """Boosting for each level, or else statsmodels' linear quantile regression; then sorted."""

    def __init__(self, boosting=None):
        self.boosting = boosting

    def fit(self, x, y):
        self.fits_ = [self._fit(x, y, tau) for tau in LEVELS]
        return self

    def predict(self, x):
        x = np.c_[np.ones(len(x)), x] if self.boosting is None else x
        return np.sort([each.predict(x) for each in self.fits_], axis=0).T

    def _fit(self, x, y, tau):
        if self.boosting is None:
            return sm.QuantReg(y, np.c_[np.ones(len(x)), x]).fit(tau, max_iter=20_000)
        return boosting(loss="quantile", quantile=tau, **self.boosting).fit(x, y)


def boosting(**settings):
    return ensemble.HistGradientBoostingRegressor(random_state=0, **settings)


COUNTERS = {
    "ours": rs.SieveRegressor(loss="poisson", random_state=0),
    "linear": scaled(linear_model.PoissonRegressor(alpha=1e-6, max_iter=1000)),
    "boosting": boosting(loss="poisson"),
    "stopped early": boosting(loss="poisson", early_stopping=True),
}
QUANTILE_REGRESSORS = {
    "ours": rs.SieveRegressor(loss=rs.Quantile(LEVELS), random_state=0),
    "linear": EachLevel(),
    "boosting": EachLevel({}),
    "stopped early": EachLevel({"early_stopping": True}),
}


def deviance(model, x, y):
    return metrics.mean_poisson_deviance(y, out_of_fold(model, x, y))


def check_loss(model, x, y):
    by_level = zip(out_of_fold(model, x, y).T, LEVELS, strict=True)
    return np.mean([metrics.mean_pinball_loss(y, f, alpha=tau) for f, tau in by_level])


@pytest.mark.parametrize(
    ("error", "models", "loaders"),
    [(deviance, COUNTERS, tables.COUNTS), (check_loss, QUANTILE_REGRESSORS, tables.QUANTILES)],
    ids=["counts", "quantiles"],
)
def test_other_losses(error, models, loaders):
    assert compare(error, models, loaders).loc["geometric mean"].idxmin() == "ours"


def test_thirty_classes_take_little_longer_than_three():
    seconds = {3: [], 30: []}
    for seed in range(3):
        for classes, times in seconds.items():
            x, y = make_blobs(600, 10, centers=classes, cluster_std=6.0, random_state=seed)
            start = time.process_time()
            rs.SieveClassifier(random_state=seed, n_jobs=1).fit(x, y)
            times.append(time.process_time() - start)
    show("CPU seconds for 600 rows of 10 inputs, by the number of classes", pd.DataFrame(seconds))
    assert sum(seconds[30]) < 3 * sum(seconds[3])


def smooth(rng, n):
    x = rng.uniform(-1, 1, (n, 3))
    g = np.sin(3 * x[:, 0]) + x[:, 1] ** 2
    return x, g + rng.normal(0, 0.5, n), 2 * g + rng.standard_t(3, n)


def ten_inputs(rng, n):
    x = rng.normal(size=(n, 10))
    m = 2 * np.cos(x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + 0.3 * x[:, 3]
    return x, m + rng.normal(size=n), m + np.abs(x[:, 4]) + rng.standard_t(3, n)


def weak_and_binary(rng, n):
    x = rng.uniform(-1, 1, (n, 5))
    g = np.cos(3 * x[:, 0]) + x[:, 1] * x[:, 2]
    return x, 1.0 * (g + rng.normal(0, 0.7, n) > 0), 0.5 * g + rng.normal(size=n)


def skewed(rng, n):
    """This one did not shape the method. Its noise is skewed, and grows with the dose."""
    x = np.c_[rng.lognormal(0, 0.6, (n, 2)), rng.integers(4, size=n), rng.normal(size=n)]
    m = np.log(x[:, 0]) ** 2 + np.tanh(2 * x[:, 3]) * (x[:, 2] > 1) + np.sqrt(x[:, 1])
    dose = m + rng.gamma(2, 0.4, n)
    noise = (0.5 + 0.25 * np.abs(dose)) * (rng.exponential(size=n) - np.log(2))
    return x, dose, np.minimum(m, 2.5) - np.abs(x[:, 3]) + noise


@pytest.mark.parametrize("design", [smooth, ten_inputs, weak_and_binary, skewed])
def test_a_confounded_coefficient_has_less_bias_than_spread(design):
    """A design gives x, a dose that depends on it, and the rest of y. The dose's effect is 1."""

    def median(f, y, dose, effect):
        return abs(y - f - effect * dose)

    draws = [design(np.random.default_rng([2, r]), 2000) for r in range(40)]
    samples = [{"X": x, "y": dose + rest, "data": {"dose": dose}} for x, dose, rest in draws]
    fits = rs.SieveModel(median, coefficients={"effect": 0.0}).fit_many(samples, range(40))
    errors = np.array([each.coefficients_["effect"] - 1 for each in fits])
    linear = [
        sm.QuantReg(rest, sm.add_constant(np.c_[dose, x])).fit().params[1]
        for x, dose, rest in draws
    ]
    print(
        f"\n{design.__name__}: bias {errors.mean():.3f}, standard deviation "
        f"{errors.std(ddof=1):.3f}; a linear model's bias is {np.mean(linear):.3f}"
    )
    assert abs(errors.mean()) < errors.std(ddof=1)


@pytest.mark.parametrize(("n", "d"), [(200, 10), (2000, 10), (20_000, 20), (200_000, 20)])
@pytest.mark.parametrize("kind", [rs.SieveRegressor, rs.SieveClassifier])
def test_time_of_a_default_fit(kind, n, d, device, benchmark, all_cores):
    x, y = make_friedman1(n, d, noise=1.0, random_state=0)
    y = y if kind is rs.SieveRegressor else y > 14
    model = benchmark.pedantic(kind(random_state=0, device=device).fit, (x, y))
    print(f"\n{kind.__name__} on {n:,} rows of {d}: {benchmark.stats['min']:.2f} s")
    assert model.score(x, y) > 0.8
