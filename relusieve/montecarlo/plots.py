"""Plots. Each draws on the matplotlib axes that it is given, or on new ones, and returns them.

A study with labelled designs has a panel for each, and then its axes are an array.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from relusieve.montecarlo.canvas import add_legend, axes_or_new, by_design, set_label
from relusieve.montecarlo.sample import Sample
from relusieve.montecarlo.scoring import fitted_values
from relusieve.montecarlo.study import Study
from relusieve.training import Networks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["convergence", "fits", "loss", "qq"]

_MOST_POINTS, _MOST_CURVES = 2000, 50


def fits(sample: Sample, fitted: Mapping[str, Any] | Any, ax: "Axes | None" = None) -> "Axes":
    """Fitted methods against the truth: along x if there is one input, and otherwise along f0.

    Parameters
    ----------
    sample : Sample
    fitted : a fitted method, or {label: fitted method}
    ax : matplotlib axes, optional

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> import relusieve as rs
    >>> from sklearn.linear_model import LinearRegression
    >>> design = rs.Design(lambda x: x[:, 0] ** 2, noise=0.1)
    >>> sample, fitted = rs.rerun(design, LinearRegression(), n=200)
    >>> ax = rs.plots.fits(sample, {"line": fitted})
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['truth', 'line']
    """
    ax, x = axes_or_new(ax), np.asarray(sample.x)
    if x.shape[1] > 1 and sample.f0 is None:
        raise ValueError("a plot of fits with several inputs needs the sample's f0")
    curve = x.shape[1] == 1
    along = x[:, 0] if curve else sample.f0
    stride = math.ceil(len(x) / _MOST_POINTS)
    shown = along.argsort()[::stride]
    if curve:
        ax.scatter(along[shown], sample.y[shown], s=3, color="0.8", linewidths=0)
    lines = {}
    if sample.f0 is not None:
        (lines["truth"],) = ax.plot(along[shown], sample.f0[shown], "k--", linewidth=1, zorder=3)
    models = fitted if isinstance(fitted, Mapping) else {"fit": fitted}
    for index, (label, model) in enumerate(models.items()):
        values = fitted_values(model, sample.x)[shown]  # perhaps a column for each quantile
        style, colour = "-" if curve else ".", f"C{index}"
        lines[label], *_ = ax.plot(along[shown], values, style, markersize=3, color=colour)
    ax.set(xlabel="x" if curve else "f0", ylabel="y" if curve else "fitted")
    add_legend(ax, lines)
    return ax


def convergence(
    study: Study, statistic: str = "rho2", ax: Any = None, *, design: str | None = None
) -> Any:
    """Each method's median against n on log scales, in a band from its 5% to its 95% quantile.

    An estimate of a true value, or a median that is not positive, has a linear scale.

    Parameters
    ----------
    study : Study
    statistic : str
    ax : matplotlib axes, or one for each design, optional
    design : str, optional
        The label of the one design to draw.

    Returns
    -------
    matplotlib axes, or an array with one for each design

    Examples
    --------
    >>> import relusieve as rs
    >>> from sklearn.linear_model import LinearRegression
    >>> design = rs.Design(lambda x: 2 * x[:, 0])
    >>> study = rs.simulate(design, LinearRegression(), n=[50, 200], replications=10)
    >>> ax = rs.plots.convergence(study, "test_rho2")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('n', 'test_rho2')
    """
    summary = study.summary(statistic).reset_index()
    if summary.empty:
        raise ValueError(f"the study has no {statistic}")
    colours = _colours(_labels(summary))

    def draw(ax: "Axes", rows: pd.DataFrame) -> dict[str, Any]:
        lines = {}
        for label, cells in rows.groupby(_labels(rows), sort=False):
            n, colour = cells["n"], colours[label]
            (lines[str(label)],) = ax.plot(n, cells["median"], "o-", color=colour)
            ax.fill_between(n, cells["q05"], cells["q95"], color=colour, alpha=0.15, linewidth=0)
        is_size = "truth" not in rows and (rows["median"].dropna() > 0).all()
        ax.set(xscale="log", yscale="log" if is_size else "linear")
        sizes = rows["n"].unique()
        ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
        ax.set_xticks([], minor=True)
        ax.set_xlabel("n")
        set_label(ax.yaxis.label, statistic)
        return lines

    return by_design(summary, design, ax, draw)


def qq(
    study: Study,
    method: str | None = None,
    n: int | None = None,
    statistic: str = "centered_sum",
    ax: Any = None,
    *,
    design: str | None = None,
) -> Any:
    """The standardised statistic against normal quantiles, for the cells that match.

    Parameters
    ----------
    study : Study
    method : str, optional
    n : int, optional
    statistic : str
    ax : matplotlib axes, or one for each design, optional
    design : str, optional
        The label of the one design to draw.

    Returns
    -------
    matplotlib axes, or an array with one for each design

    Examples
    --------
    >>> import relusieve as rs
    >>> from sklearn.linear_model import LinearRegression
    >>> design = rs.Design(lambda x: 2 * x[:, 0])
    >>> study = rs.simulate(design, LinearRegression(), n=50, replications=20)
    >>> rs.plots.qq(study).get_ylabel()
    'standardised centered_sum'
    """
    rows = study.results.dropna(subset=statistic)
    if method is not None:
        rows = rows[rows["method"] == method]
    if n is not None:
        rows = rows[rows["n"] == n]
    if rows.empty:
        raise ValueError(f"the study has no {statistic} for method={method!r} and n={n!r}")
    rows = rows.assign(_label=_labels(rows) + rows["n"].map(", n = {:,}".format))
    colours = _colours(rows["_label"])

    def draw(ax: "Axes", rows: pd.DataFrame) -> dict[str, Any]:
        lines = {}
        for label, values in rows.groupby("_label", sort=False)[statistic]:
            points = stats.probplot((values - values.mean()) / values.std(), fit=False)
            (lines[str(label)],) = ax.plot(*points, ".", markersize=4, color=colours[label])
        ax.axline((0, 0), slope=1, color="k", linestyle="--", linewidth=1)
        ax.set_xlabel("normal quantile")
        set_label(ax.yaxis.label, f"standardised {statistic}")
        return lines

    return by_design(rows, design, ax, draw)


def loss(networks: Networks, ax: "Axes | None" = None) -> "Axes":
    """The loss by epoch: the median over the networks, and faintly the first fifty of them.

    Parameters
    ----------
    networks : Networks
    ax : matplotlib axes, optional

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> x = np.linspace(0, 1, 100)
    >>> odd = np.arange(100) % 2 == 1
    >>> nets = rs.train(rs.Sieve((8,)), x, x**2, seed=range(5), rows=odd, validation_rows=~odd)
    >>> [text.get_text() for text in rs.plots.loss(nets).get_legend().get_texts()]
    ['training', 'validation']
    """
    ax, lines = axes_or_new(ax), {}
    epochs = np.arange(1, networks.loss.shape[1] + 1)
    for label, losses in (("training", networks.loss), ("validation", networks.validation_loss)):
        if losses is not None:
            median = pd.DataFrame(losses).median()
            (lines[label],) = ax.semilogy(epochs, median, zorder=3)
            ax.semilogy(
                epochs,
                losses[:_MOST_CURVES].T,
                color=lines[label].get_color(),
                alpha=0.1,
                linewidth=0.7,
            )
    ax.set(xlabel="epoch", ylabel="loss")
    add_legend(ax, lines)
    return ax


def _labels(rows: pd.DataFrame) -> "pd.Series[str]":
    """Each row's method, and its feature if it has one: those are different estimates."""
    if "feature" not in rows:
        return rows["method"]
    features = rows["feature"].fillna("")
    return rows["method"].where(features == "", rows["method"] + ", " + features)


def _colours(labels: "pd.Series[str]") -> dict[Any, str]:
    """The same in every panel."""
    return {label: f"C{index}" for index, label in enumerate(labels.unique())}
