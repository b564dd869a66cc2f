"""Table 1 of Fabozzi et al. (2024): two ReLU layers against one sigmoid layer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pandas as pd

import relusieve as rs
from relusieve import checks
from relusieve.paper.targets import NOISE, TARGETS

SIZES = (2_000, 5_000, 20_000, 50_000)
FULL_SIZES = (200_000, 500_000)  # the paper has these for the superposition alone
METHODS = {"relu": rs.schedules.fixed_depth(), "sigmoid": rs.schedules.sigmoid_layer()}
OPTIMIZER = rs.Nadam(learning_rate=1e-3, batch_size=32, epochs=32)
STATISTICS = {"rho2": "mean squared error against the target", "q_n": "mean squared residual"}

_ROWS_AT_ONCE = 2**25  # over all the samples in memory


@dataclass(frozen=True)
class _Run:
    """One size's samples, each a target's replication, to be trained on together."""

    n: int
    samples: Sequence[tuple[str, int]]

    def cost(self, method: str) -> int:
        """In proportion to the time that it takes, roughly."""
        sieve = METHODS[method](self.n)
        return len(self.samples) * self.n * (sieve.n_parameters(1) + 15 * sum(sieve.widths) + 500)


def replicate(
    replications: int = 10,
    seed: int = 0,
    device: str = "auto",
    sizes: Sequence[int] = SIZES,
    progress: Callable[[float], object] = lambda share: None,
) -> pd.DataFrame:
    """A row for each target, n, method and replication, with its `rho2` and `q_n`.

    A row depends only on the seed and its own labels. Both methods see the same samples.
    """
    checks.integer("replications", replications, high=10**6)
    checks.integer("seed", seed, 0)
    runs = list(_runs(sizes, replications))
    total, done, frames = sum(run.cost(method) for run in runs for method in METHODS), 0, []
    for run in runs:
        x, f0, y, seeds = _draw(run, seed)
        for method, schedule in METHODS.items():
            cost = run.cost(method)

            def report(share: float, done: int = done, cost: int = cost) -> None:
                progress((done + share * cost) / total)

            nets = rs.train(
                schedule(run.n), x, y, OPTIMIZER, seed=seeds, device=device, progress=report
            )
            fitted, done = nets.predict(x), done + cost
            frame = pd.DataFrame(run.samples, columns=["target", "replication"])
            rho2, q_n = (np.square(fitted - other).mean(axis=1, dtype=float) for other in (f0, y))
            frames.append(frame.assign(n=run.n, method=method, rho2=rho2, q_n=q_n))
    return pd.concat(frames, ignore_index=True)[
        ["target", "n", "method", "replication", *STATISTICS]
    ]


def _runs(sizes: Sequence[int], replications: int) -> Iterator[_Run]:
    for n in sizes:
        targets = ["superposition"] if n in FULL_SIZES else list(TARGETS)
        samples = [(target, index) for target in targets for index in range(replications)]
        step = max(1, _ROWS_AT_ONCE // n)
        yield from (
            _Run(n, samples[first : first + step]) for first in range(0, len(samples), step)
        )


def _draw(run: _Run, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[int]]:
    x, f0, y = np.empty((3, len(run.samples), run.n), np.float32)
    seeds = []
    for r, (target, replication) in enumerate(run.samples):
        labels = (list(TARGETS).index(target), run.n, replication)
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=labels))
        x[r] = rng.random(run.n)
        f0[r] = TARGETS[target](x[r].astype(float))
        y[r] = f0[r] + rng.normal(0, NOISE, run.n)
        seeds.append(int(rng.integers(2**63)))
    return x[..., None], f0, y, seeds


def published() -> pd.DataFrame:
    """The paper's figures, by target, n and method. Each is a single draw."""
    with files(__package__).joinpath("published.csv").open() as file:
        figures = pd.read_csv(file).query("table == 1")
    return figures.pivot(index=["target", "n", "method"], columns="statistic", values="value")


def summarize(results: pd.DataFrame, statistic: str = "rho2") -> pd.DataFrame:
    """Each cell's median and its 5% and 95% quantiles, beside the published figure."""
    cells = results.groupby(["target", "n", "method"], sort=False)[statistic]
    # NumPy's quantile is NaN if any replication diverged, where pandas' would drop it.
    levels = {"median": 0.5, "5%": 0.05, "95%": 0.95}
    summary = pd.DataFrame({name: cells.apply(np.quantile, q) for name, q in levels.items()})
    return summary.join(published()[statistic].rename("published"))


def render(results: pd.DataFrame) -> str:
    """The table as text, a block for each statistic."""
    replications = results["replication"].nunique()
    lines = [
        f"Table 1 of Fabozzi et al. (2024), over {replications:,} replication"
        + "s" * (replications > 1),
        "Each published figure is a single draw, so it may lie anywhere in the spread.",
    ]
    for statistic, meaning in STATISTICS.items():
        summary = summarize(results, statistic)
        lines += ["", f"{statistic}: {meaning}"]
        lines.append(f"{'':22}{'two ReLU layers':^39}{'one sigmoid layer':^39}".rstrip())
        lines.append(
            f"{'target':14}{'n':>8}" + f"{'median':>10}{'5% to 95%':^20}{'published':>9}" * 2
        )
        for target in TARGETS:
            for n in results["n"][results["target"] == target].unique():
                cells = (_cell(*summary.xs((target, n, method))) for method in METHODS)
                lines.append(f"{target:14}{n:8,}" + "".join(cells))
    return "\n".join(lines)


def _cell(median: float, low: float, high: float, figure: float) -> str:
    return f"{median:10.4f}{low:9.4f} -{high:8.4f} {figure:9.4f}"
