"""Summaries and diagnostics, on made-up results whose truth is known."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import relusieve as rs
from relusieve import schedules
from relusieve.montecarlo import summaries
from tests.support.studies import DESIGN, NETWORK, simulate


def study_of(truth=None, method="m", n=100, **columns):
    rows = pd.DataFrame({"method": method, "n": n, "status": "ok", **columns})
    return rs.Study(rs.Table(rows.assign(replication=rows.groupby("n").cumcount())), truth or {})


def test_each_standard_error_is_the_spread_of_its_figure_over_studies():
    rng, figures = np.random.default_rng(0), []
    for _ in range(600):
        rows = pd.DataFrame(
            {"b": rng.gamma(4, 0.5, 400), "b_std_error": rng.uniform(0.6, 1.2, 400)}
        )
        figures.append(
            summaries.describe(rows["b"].to_numpy()) | summaries.performance(rows, "b", 1.5)
        )
    figures = pd.DataFrame(figures)
    names = [name.removesuffix("_mcse") for name in figures if name.endswith("_mcse")]
    assert len(names) == 12
    for name in names:
        assert figures[f"{name}_mcse"].mean() == pytest.approx(figures[name].std(), rel=0.12), name
    known = {
        "mean": 2,
        "median": stats.gamma(4, scale=0.5).median(),
        "sd": 1,
        "bias": 0.5,
        "rmse": 1.25**0.5,
        "model_se": 0.84**0.5,
    }
    assert figures.mean()[list(known)].to_dict() == pytest.approx(known, rel=0.01)


def test_performance_by_hand():
    study = study_of(
        {"b": 2},
        b=[1.0, 2, 6, np.nan],
        b_ci_low=[0, 2.5, 1, 0],
        b_ci_high=[3, 3, 7, 9],
        b_p_value=[0.2, 0.01, 0.07, 0],
    )
    row = study.summary("b", level=0.9).iloc[0]
    want = {
        "missing": 1,
        "median": 2,
        "bias": 1,
        "empirical_se": 7**0.5,
        "rmse": (17 / 3) ** 0.5,
        "coverage": 2 / 3,
        "rejection_rate": 2 / 3,
    }
    assert row[list(want)].to_dict() == pytest.approx(want)


@pytest.mark.parametrize(
    "companions",
    [
        {"b_std_error": [1, 1, np.nan, 1]},
        {"b_ci_low": [0, 1, 1, 7], "b_ci_high": [3, 5, np.nan, 9], "b_p_value": [1, 0, np.nan, 0]},
    ],
)
def test_a_missing_companion_is_counted_and_is_no_miss(companions):
    study = study_of({"b": 2}, b=[1.0, 3, 2, 8], **companions)
    row = study.summary("b").iloc[0]
    want = {"bias": 1.5, "incomplete": 1, "coverage": 2 / 3, "rejection_rate": 2 / 3}
    assert row[list(want)].to_dict() == pytest.approx(want)
    assert row["coverage_mcse"] == pytest.approx((2 / 27) ** 0.5)
    assert row.get("model_se", 1) == 1
    assert "1 of 4 values of b from 'm' have no b_" in study.notes()[0]


def test_level_is_the_chance_of_covering_and_alpha_a_tests_size():
    study = study_of({"b": 0}, n=[9, 9, 90, 90], b=[1.0, 1.8, 1, 1.8], b_std_error=1.0)
    for given, want in [({}, [1, 0]), ({"level": 0.9}, [0.5, 0.5]), ({"alpha": 0.1}, [1, 0.5])]:
        assert study.summary("b", **given)[["coverage", "rejection_rate"]].iloc[0].tolist() == want
    rate = study.rate("b", level=0.9).iloc[0]
    assert rate["ci_high"] - rate["slope"] == pytest.approx(6.3138 * rate["std_error"], rel=1e-4)
    for method, name, value in [
        ("summary", "level", 0.05),
        ("rate", "level", 0.1),
        ("summary", "alpha", 0.95),
    ]:
        with pytest.raises(ValueError, match=name):
            getattr(study, method)("b", **{name: value})


def test_a_summary_prints_every_figure_with_its_error():
    summary = study_of({"b": 2}, b=[1.0, 2, 6]).summary()
    assert summary.compact()["bias"].item() == "1.0 (1.5)"
    assert "1.0 (1.5)" in repr(summary)
    assert "..." not in repr(summary)


def test_the_tests_of_normality_have_their_sizes():
    """Over 400 cells of N(0, 1) draws. Only the paper's Kolmogorov-Smirnov never rejects."""
    draws = np.random.default_rng(0).normal(size=400 * 60)
    study = study_of(n=np.arange(400).repeat(60) + 1, centered_sum=draws)
    rejected = (study.normality(sigma=1).filter(like="_p") < 0.05).mean()
    assert rejected.pop("ks_p") < 0.005
    np.testing.assert_allclose(rejected, 0.05, atol=0.03)
    assert (study.normality(sigma=0.2)["unstandardized_ks_p"] < 0.05).all()


def test_the_rates_interval_covers():
    rng, n = np.random.default_rng(0), np.repeat([100, 300, 2000], 40)
    rates = pd.concat(
        [study_of(n=n, rho2=n**-0.7 * rng.gamma(3, size=120)).rate() for _ in range(300)]
    )
    assert ((rates["ci_low"] < -0.7) & (rates["ci_high"] > -0.7)).mean() == pytest.approx(
        0.95, abs=0.04
    )


def test_the_theorems_slope_follows_the_sieve():
    w = [NETWORK.sieve(n).n_parameters(1) for n in (40, 90)]
    slopes = simulate().rate()["theorem_slope"]
    assert slopes["network"] == pytest.approx(2 / 3 * (np.log(w[1] / w[0]) / np.log(90 / 40) - 1))
    assert np.isnan(slopes["line"])


def test_labels_stay_text_in_every_export():
    label = r"=[a_b] & 50% \input{x} $"
    study = study_of(method=label, **{"-r^2": [-1.0, -2.0]})
    latex = study.summary().iloc[:, :6].to_latex()
    assert r"={[}a\_b] \& 50\% \textbackslash{}input\{x\} \$" in latex
    assert r"-r\textasciicircum{}2" in latex
    for table in (study.summary(), study.results):
        cells = [cell for row in csv.reader(io.StringIO(table.to_csv())) for cell in row]
        assert {"'" + label, "'-r^2"} <= set(cells)
    assert "-1.0" in cells
    assert "&amp; 50%" in study.summary()._repr_html_()


@pytest.mark.parametrize(
    "schedule",
    [
        schedules.fixed_depth(bound=rs.UnitL1(5)),
        schedules.fixed_depth(exponent=0.1, bound=rs.UnitL1(5)),
        schedules.fixed_depth(exponent=0.5, bound=rs.UnitL1(5)),
        schedules.fixed_depth(exponent=0.15, bound=rs.Box(1)),
        schedules.fixed_depth(exponent=0.2, bound=rs.Box(1)),
        schedules.sigmoid_layer(bound=rs.UnitL1(2)),
        schedules.sigmoid_layer(bound=rs.OutputLp(2, 3)),
        schedules.growing_depth(bound=rs.UnitL1(2)),
        schedules.growing_depth(bound=rs.UnitL1(5)),
        schedules.growing_depth(bound=rs.Box(0.5)),
        schedules.lugosi_zeger(1.5),
        schedules.lugosi_zeger(2, exponent=1, beta_exponent=0.4),
        schedules.fixed_depth(),
    ],
    ids=str,
)
def test_a_verdict_agrees_with_the_ratio_at_astronomical_n(schedule):
    report = rs.schedule_report(schedule, n=[10**150, 10**300])
    for _, rows in report.groupby("ratio"):
        near, far = rows["log_ratio"]
        assert rows["limit"].iloc[0] == (
            "needs another bound"
            if np.isinf(far)
            else "tends to 0"
            if far < near
            else "does not tend to 0"
        )


def test_a_users_schedule_gets_slopes_and_no_verdict():
    report = rs.schedule_report(lambda n: rs.Sieve((4,), bound=rs.UnitL1(2)))
    assert (report["limit"] == "unknown").all()
    np.testing.assert_allclose(report.loc["normality", "slope"], -1 / 4)


def test_plots_draw_the_studys_numbers_on_the_axes_given():
    study, axes = simulate(methods={"_$x^": NETWORK}), Figure().subplots(4)
    sample, fitted = rs.rerun(DESIGN, NETWORK, 40)
    assert rs.plots.convergence(study, ax=axes[0]) is axes[0]
    np.testing.assert_allclose(
        axes[0].lines[0].get_ydata(), study.results.groupby("n")["rho2"].median()
    )
    assert axes[0].get_legend().get_texts()[0].get_text() == "_$x^"
    values = study.results.query("n == 90")["centered_sum"]
    np.testing.assert_allclose(
        rs.plots.qq(study, n=90, ax=axes[1]).lines[0].get_ydata(),
        np.sort(stats.zscore(values, ddof=1)),
    )
    curve = rs.plots.fits(sample, fitted, axes[2]).lines[1]
    np.testing.assert_allclose(curve.get_ydata(), fitted.predict(np.sort(sample.x, axis=0)))
    np.testing.assert_allclose(
        rs.plots.loss(fitted.networks_, axes[3]).lines[0].get_ydata(), fitted.networks_.loss[0]
    )
    axes[0].figure.savefig(io.BytesIO())


def test_plots_keep_an_inference_methods_features_apart():
    rows = {"n": [9] * 4 + [90] * 4, "feature": ["a", "b"] * 4, "estimate": [1.0, 10, 3, 30] * 2}
    study, axes = study_of(**rows), Figure().subplots(2)
    lines = rs.plots.convergence(study, "estimate", axes[0]).lines
    assert [list(line.get_ydata()) for line in lines] == [[2, 2], [20, 20]]
    legend = rs.plots.qq(study, n=9, statistic="estimate", ax=axes[1]).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["m, a, n = 9", "m, b, n = 9"]


def test_labels_stay_text_when_a_column_is_reshaped_or_exported():
    results = rs.Table({"method": ["=a_b"] * 2, "n": [10, 20], "mean": [1.0, 2.0]})
    column = results.set_index(["method", "n"])["mean"]
    for table in (column, column.unstack("n"), column.reset_index(), column.round(1).to_frame().T):
        assert r"=a\_b" in table.to_latex()
        assert "'=a_b" in table.to_csv()


def test_an_exports_options_name_columns_as_the_table_does():
    table = rs.Table({"mean_mcse": [0.25], "-50%": [0.5], "other": [7.0]})
    latex = table.to_latex(columns=["mean_mcse", "-50%"], formatters={"-50%": "{:.3f}".format})
    assert r"& mean\_mcse & -50\% \\" in latex
    assert r"0 & 0.25 & 0.500 \\" in latex
    levels = pd.concat({"a_b": table}, axis=1)
    only = ("a_b", "mean_mcse")
    assert r"0 & 0.250 \\" in levels.to_latex(columns=[only], formatters={only: "{:.3f}".format})
    renamed = table.rename(columns={"other": "=x"})
    assert renamed.to_csv(columns=["=x"], index_label="@i").split() == ["'@i,'=x", "0,7.0"]
    with pytest.raises(KeyError, match="typo"):
        table.to_latex(columns=["typo"])


def test_a_negative_figure_is_no_formula():
    figures = ["-1.98 (0.02)", "-2e-09 (1.2e-10)", "-3 (nan)", "-0.5**", "+4%", "-1 [-2.5, 0.1]"]
    formulas = ["-1+2", "-2*3", "-1 (A1)", "-SUM(1)", "=1", "-1 (2)&B2"]
    exported = rs.Table({"text": figures + formulas}).to_csv(index=False, header=False)
    cells = [cell for (cell,) in csv.reader(io.StringIO(exported))]
    assert cells == figures + ["'" + each for each in formulas]
