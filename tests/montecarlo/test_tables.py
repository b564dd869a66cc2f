"""Tables for a manuscript."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import relusieve as rs
from tests.support.studies import DESIGNS, NETWORK, simulate, slope


def decimals(texts):
    return {len(each) for text in texts for each in re.findall(r"\.(\d+)", text)}


def test_a_column_has_one_number_of_decimals():
    table = rs.Table({"bias": [1.23456, -0.00001, 250, np.nan], "bias_mcse": [0.02, 0.003, 4, 1]})
    assert table.compact()["bias"].tolist() == [
        "1.235 (0.020)",
        "0.000 (0.003)",
        "250.000 (4.000)",
        "",
    ]
    assert table.compact(1)["bias"][0] == table.compact({"bias": 1})["bias"][0] == "1.2 (0.0)"
    assert table.compact(2, errors=False)["bias"][0] == "1.23"
    assert (table * 1e-12).compact()["bias"][0] == "1.235e-12 (2.0e-14)"
    assert decimals(table[["bias"]].to_latex().splitlines()) == {3}
    for digits in (-1, 1.5, {"bais": 2}):
        with pytest.raises(ValueError, match="digits"):
            table.compact(digits)


def test_one_call_has_methods_down_and_sizes_across():
    study = simulate(
        design=DESIGNS, methods={"z": slope, "a": slope}, n=[40, 100], truth={"slope": 1}
    )
    table = study.table("slope", "bias", 2)
    assert table.index.tolist() == [(design, method) for design in DESIGNS for method in "za"]
    assert table.columns.tolist() == [40, 100]
    row = study.summary("slope").loc["wave", "a", 100, "slope"]
    assert table.loc[("wave", "a"), 100] == f"{row['bias']:.2f} ({row['bias_mcse']:.2f})"
    wide = study.table("slope", ["rmse", "coverage"], errors=False)
    assert wide.columns.tolist() == [
        ("rmse", 40),
        ("rmse", 100),
        ("coverage", 40),
        ("coverage", 100),
    ]
    assert len(decimals(wide["rmse"].to_numpy().ravel())) == 1
    latex = table.to_latex()
    assert r"\begin{tabular}{llrr}" in latex
    assert "multirow" not in latex
    assert "\ndesign & method & $n = 40$ & $n = 100$ " in latex
    assert "\ndesign & method & $n = 40$ & 100 & $n = 40$ & 100 " in wide.to_latex()
    assert f"${row['bias']:.2f}$ (" in latex  # a minus sign
    with pytest.raises(ValueError, match="'bais'"):
        study.table("slope", "bais")
    with pytest.raises(ValueError, match="no method gives 'rho2'"):
        study.table()


def test_a_table_counts_the_replications_that_were_lost():
    results = {"method": "m", "n": 9, "replication": [0, 1, 2], "rho2": [1, 2, np.nan]}
    study = rs.Study(rs.Table(pd.DataFrame(results).assign(status=["ok", "ok", "failed"])), {})
    assert study.table().loc["m"].to_dict() == {("mean", 9): "1.50 (0.50)", ("lost", 9): 1}


@pytest.mark.parametrize(
    ("label", "latex"),
    [
        (r"a_b \(\hat\theta_1\) $5", r"a\_b $\hat\theta_1$ \$5"),
        (r"$\theta$", r"\$\textbackslash{}theta\$"),
        (r"\(\input{x}\)", r"\textbackslash{}(\textbackslash{}input\{x\}\textbackslash{})"),
        (r"\(5%\)", r"\textbackslash{}(5\%\textbackslash{})"),
        ("λ ≤ Σ", r"\ensuremath{\lambda} \ensuremath{\leq} \ensuremath{\Sigma}"),
    ],
)
def test_only_a_formula_that_asks_for_it_is_mathematics(label, latex):
    assert f"\n{latex} & 1 " in rs.Table({"a": [1]}, index=[label]).to_latex()


def test_a_plots_label_may_ask_for_mathematics():
    ax = rs.plots.convergence(simulate(methods={r"$5 \(\tau\)": NETWORK}), ax=Figure().subplots())
    (text,) = ax.get_legend().get_texts()
    assert (text.get_text(), text.get_parse_math()) == (r"\$5 $\tau$", True)
