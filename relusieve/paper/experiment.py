"""What the papers' experiments have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import pandas as pd

import relusieve as rs
from relusieve.paper.targets import NOISE, TARGETS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULTS_LARGEST_N = 5000


@dataclass(frozen=True)
class Options:
    full: bool = False
    replications: int | None = None
    seed: int = 0
    device: str = "auto"
    activation: str = "relu"

    def replications_or(self, default: int) -> int:
        return default if self.replications is None else self.replications

    def sizes(self, quick: tuple[int, ...], slow: tuple[int, ...]) -> tuple[int, ...]:
        return quick + slow if self.full else quick


@dataclass(frozen=True)
class Part:
    """One call of `simulate`."""

    design: Any  # a Design, or a function that draws a Sample
    methods: dict[str, Any]
    sizes: Sequence[int]
    replications: int
    statistics: Callable[[rs.Sample, Any], dict[str, float]] | None = None

    def with_default_estimator(self, device: str) -> "Part":
        """One fit of it in each of the smaller cells."""
        sizes = [n for n in self.sizes if n <= _DEFAULTS_LARGEST_N]
        return replace(
            self, methods={"default": rs.SieveRegressor(device=device)}, sizes=sizes, replications=1
        )


@dataclass
class Results:
    """By target: the parts, their studies, and perhaps the default estimator's."""

    options: Options
    parts: dict[str, Part]
    studies: dict[str, rs.Study] = field(default_factory=dict)
    defaults: dict[str, rs.Study] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    title: str
    notes: Sequence[str]  # how to read it, and where it differs from the paper
    left_out: str  # without --full
    parts: Callable[[Options], dict[str, Part]]
    tables: Callable[[Results], dict[str, pd.DataFrame]]  # by caption
    figures: Callable[[Results], dict[str, "Figure"]] = lambda results: {}  # by file name
    published: bool = True  # whether it has published errors, to set the default estimator's beside
    smallest_decimal: float = 1e-3  # a figure below this is printed with an exponent


def curve_design(target: str) -> rs.Design:
    return rs.Design(lambda x: TARGETS[target](x[:, 0]), noise=NOISE)


def protocol(sieve: Any, optimizer: rs.Nadam, options: Options) -> rs.SieveRegressor:
    """The paper's way: one network from N(0, 0.1^2) weights, with nothing scaled or tuned."""
    return rs.SieveRegressor(
        sieve=sieve,
        optimizer=optimizer,
        init="normal",
        n_networks=1,
        standardize=False,
        device=options.device,
    )


def published(table: int) -> pd.DataFrame:
    """The paper's figures, by target, n and method."""
    with files(__package__).joinpath("published.csv").open() as file:
        figures = pd.read_csv(file)
    figures = figures[figures["table"] == table]
    return figures.pivot(index=["target", "n", "method"], columns="statistic", values="value")


def side_by_side(
    results: Results, statistic: str, figures: "pd.Series[float] | None" = None
) -> pd.DataFrame:
    """By target and n: each method's median and spread, its published figure, and the default's."""
    summary = _stacked(results.studies, statistic)
    columns = {}
    for method in summary.index.unique("method"):
        own = pd.DataFrame(summary.xs(method, level="method"))
        columns[method, "median"] = own["median"]
        if own["replications"].max() > 1:
            columns[method, "5%"] = own["q05"]
            columns[method, "95%"] = own["q95"]
        if figures is None:
            continue
        if method == "elu":  # the paper has no ELU networks
            columns[method, "published ReLU"] = figures.xs("relu", level="method").reindex(
                own.index
            )
        else:
            columns[method, "published"] = figures.xs(method, level="method").reindex(own.index)
    if results.defaults:
        fits = _stacked(results.defaults, statistic)["median"].droplevel("method")
        columns["default estimator", "one fit"] = fits.reindex(own.index)
    return pd.DataFrame(columns)


def _stacked(studies: dict[str, rs.Study], statistic: str) -> pd.DataFrame:
    summaries = {target: study.summary(statistic) for target, study in studies.items()}
    return pd.concat(summaries, names=["target"]).droplevel("statistic")


def panels(rows: int, columns: int, title: str) -> tuple["Figure", Any]:
    from matplotlib.figure import Figure

    figure = Figure((max(3.6 * columns, 6), 3 * rows + 0.4), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False)
