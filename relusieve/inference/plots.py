"""The inference methods' figures. Users' names are drawn as text."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from relusieve.data import Matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_effects(table: pd.DataFrame, y_name: Any, level: float, ax: "Axes | None") -> "Axes":
    """An interval without an end runs to the edge, and has an arrowhead there."""
    ax = _axes(ax, height=1.2 + 0.35 * len(table))
    places, ends = np.arange(len(table)), table[["ci_low", "ci_high"]].to_numpy()
    (points,) = ax.plot(table["estimate"], places, "o")
    finite = np.r_[0, table["estimate"], ends[np.isfinite(ends)]]
    margin = (0.06 if np.isfinite(ends).all() else 0.5) * (np.ptp(finite) or 1)
    edges = finite.min() - margin, finite.max() + margin
    ax.hlines(places, *ends.clip(*edges).T, color=points.get_color())
    for edge, marker, unbounded in zip(edges, "<>", np.isinf(ends.T), strict=True):
        for place in places[unbounded]:
            ax.plot(edge, place, marker, color=points.get_color(), clip_on=False)
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set_yticks(places, [_named(label) for label in table.index], parse_math=False)
    ax.set(xlim=edges, ylim=(len(table) - 0.5, -0.5))
    on = "" if y_name is None else f" on {y_name}"
    ax.set_xlabel(f"effect{on}, with its {100 * level:g}% interval", parse_math=False)
    return ax


def plot_overlap(chances: "pd.Series[float]", members: Matrix, ax: "Axes | None") -> "Axes":
    ax, name = _axes(ax), _named(chances.name)
    for member, label in ((1, "rows that have it"), (0, "rows that do not")):
        own = chances[members == member]
        ax.hist(
            own, np.linspace(0, 1, 26).tolist(), weights=np.full(len(own), 1 / len(own)),
            alpha=0.55, label=f"{label} ({len(own):,})",
        )  # fmt: skip
    ax.set_xlabel(f"chance of {name}, given the controls", parse_math=False)
    ax.set(xlim=(0, 1), ylabel="share of those rows")
    ax.legend(frameon=False)
    return ax


def plot_curve(
    table: pd.DataFrame, rug: Matrix, y_name: Any, level: float, ax: "Axes | None"
) -> "Axes":
    ax = _axes(ax)
    (line,) = ax.plot(table.index, table["estimate"], label="estimate")
    for name, label, alpha in (("ci", "pointwise", 0.3), ("band", "uniform", 0.15)):
        ax.fill_between(
            table.index, table[f"{name}_low"], table[f"{name}_high"], linewidth=0,
            color=line.get_color(), alpha=alpha, label=f"{100 * level:g}% {label}",
        )  # fmt: skip
    rug = rug[(rug >= table.index.min()) & (rug <= table.index.max())]
    ax.vlines(rug, 0, 0.025, "0.2", linewidth=0.6, alpha=0.4, transform=ax.get_xaxis_transform())
    ax.set_xlabel(_named(table.index.name), parse_math=False)
    ax.set_ylabel("mean response" if y_name is None else f"mean {y_name}", parse_math=False)
    ax.legend(frameon=False)
    return ax


def _named(label: Any) -> str:
    return label if isinstance(label, str) else f"column {label}"


def _axes(ax: "Axes | None", height: float | None = None) -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    width, usual = plt.rcParams["figure.figsize"]
    return plt.subplots(layout="constrained", figsize=(width, height or usual))[1]
