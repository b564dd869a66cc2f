"""Axes, a panel for each design, and labels that stay as they were written."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from relusieve import checks
from relusieve.table import for_matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANELS_ACROSS = 3


def by_design(
    rows: pd.DataFrame, design: str | None, ax: Any, draw: Callable[..., dict[str, Any]]
) -> Any:
    designs = dict(list(rows.groupby("design", sort=False))) if "design" in rows else {}
    if design is not None:
        if design not in designs:
            checks.refuse("design", f"among the study's labels, {list(designs)}", design)
        designs = {design: designs[design]}
    if not designs:
        ax = axes_or_new(ax)
        add_legend(ax, draw(ax, rows))
        return ax
    axes = _panels(len(designs)) if ax is None else np.ravel(ax)
    lines: dict[str, Any] = {}
    if len(axes) != len(designs):
        raise ValueError(
            f"the study has the designs {list(designs)}: give ax one for each, or choose a design"
        )
    for panel, (label, own) in zip(axes, designs.items(), strict=True):
        lines |= draw(panel, own)
        set_label(panel.set_title(""), str(label))
    if ax is None and len(axes) > 1:
        add_legend(axes[0].figure, lines, loc="outside lower center", ncols=min(len(lines), 4))
    else:
        add_legend(axes[0], lines)
    return axes[0] if len(axes) == 1 else axes


def _panels(count: int) -> Any:
    import matplotlib.pyplot as plt

    down = math.ceil(count / _PANELS_ACROSS)
    across = math.ceil(count / down)
    figure = plt.figure(figsize=(max(3.4 * across, 5), 3 * down + 0.6), layout="constrained")
    return np.array([figure.add_subplot(down, across, place + 1) for place in range(count)])


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def set_label(artist: Any, label: str) -> None:
    text, has_math = for_matplotlib(label)
    artist.set(text=text, parse_math=has_math)


def add_legend(owner: Any, lines: Mapping[str, Any], **options: Any) -> None:
    """Labels stay as they are, dollar signs and leading underscores too."""
    legend = owner.legend(lines.values(), ["."] * len(lines), frameon=False, **options)
    for text, label in zip(legend.get_texts(), lines, strict=True):
        set_label(text, str(label))
