"""The error rates of the inference methods, at their defaults: `python -m bench.calibration`.

It resumes from the checkpoints in its folder, prints the tables of docs/inference.md, and fails if
a rate is out of its range.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

import relusieve as rs
from bench.designs import DESIGNS, HOREL_GIESECKE, KINKED
from bench.economic_designs import FOR_EFFECTS, FOR_EVERY_METHOD
from bench.further_designs import FOR_CURVES_TOO, FURTHER

COVERAGE, SIZE = (0.92, 0.98), (0, 0.075)
RANGES = {
    "effect": COVERAGE, "null effect": COVERAGE, "pointwise": COVERAGE, "band": COVERAGE,
    "Theorem 4": COVERAGE, "significance": SIZE, "linearity": SIZE,
}  # fmt: skip
# An interval cannot be exact if it rests on an event or two, on an allowance for bias, or on
# residuals that hold the errors of 125 fitted effects. Those of these designs must only cover, and
# they stay out of the pooled rates.
AT_LEAST = {rate: (0.92, 1) if limits == COVERAGE else limits for rate, limits in RANGES.items()}
HARD = {
    "few events": AT_LEAST,
    "fixed effects": RANGES | {"Theorem 4": (0.92, 1)},
    "rough": AT_LEAST | {"pointwise": (0.90, 1), "band": (0.88, 1)},
    "rough treatment": AT_LEAST,
    "weak instrument": AT_LEAST,  # an interval that has no ends always covers
    "weak, heteroskedastic instrument": AT_LEAST,
}
ALSO_AT_2000 = ("linear", "confounded")
FEATURES = ["x1", "x2"]
# Its default search takes as long as the other methods together, and only sharpens its residuals.
REGRESSOR = rs.SieveRegressor(optimizer=rs.Nadam(0.01, epochs=40, decay=0.9), n_networks=2)
BRIEFLY = {
    "n_repeats": 1,
    "optimizer": rs.Nadam(0.01, 32, 25),
}  # the further designs test variances


def covers(table, truth, interval="ci"):
    return (table[f"{interval}_low"] <= truth) & (truth <= table[f"{interval}_high"])


def rates(design, sample, fitted):
    """What one fit adds to the table."""
    if isinstance(fitted, rs.SieveRegressor):
        truth = np.average(sample.f0, weights=sample.sample_weight)
        return {"Theorem 4": covers(fitted.mean_interval(), truth).mean()}
    table = fitted.summary()
    if isinstance(fitted, rs.EffectCurve):
        truth = np.interp(table.index, *design.curve)
        return {
            "pointwise": covers(table, truth).mean(),
            "band": covers(table, truth, "band").all(),
        }
    if isinstance(fitted, rs.AverageEffects):
        hits = covers(table, pd.Series(design.effects))
        line = sm.OLS(sample.y, sm.add_constant(sample.x.select_dtypes("number"))).fit()
        line = line.conf_int().loc[FEATURES]
        widths = (table.ci_high - table.ci_low) / (line[1] - line[0])
        return {"effect": hits.x1, "null effect": hits.x2, "width": widths.mean()}
    rejected = table.p_value < 0.05
    if isinstance(fitted, rs.LinearityTest):
        return {"linearity": rejected.mean()}
    return {"x1 rejected": rejected.x1, "significance": rejected.x2}


def economic_rates(design, sample, fitted):
    """Subgroups' intervals count together, as "effect"."""
    if isinstance(fitted, rs.AverageEffects):
        hits = covers(fitted.summary(), pd.Series(design.effects))
        return hits.groupby(lambda label: "null effect" if label == "x2" else "effect").mean()
    if isinstance(fitted, rs.SignificanceTest):
        return {"significance": fitted.summary().p_value.x2 < 0.05}
    return rates(design, sample, fitted)


def study(run, name, design, methods, n, rates=rates):
    """A row for each replication, and a column for each rate."""
    for truth in methods.keys() & {"effects", "curve"}:
        getattr(design, truth)  # worked out here, once
    results = run(name, design, methods, n, statistics=partial(rates, design)).results
    assert (results.status == "ok").all(), results.reason.dropna().iloc[0]
    columns = [*RANGES, "width", "x1 rejected"]
    return results.filter(["replication", *columns]).groupby("replication").first()


def all_methods(design):
    return {
        "effects": rs.AverageEffects(FEATURES),
        "significance": rs.SignificanceTest(FEATURES),
        "curve": rs.EffectCurve(design.curved_along),
        "regressor": REGRESSOR,
    }


def calibrate(run, name, n):
    design = DESIGNS[name]
    line = study(run, f"{name} line", design.straightened(), {"line": rs.LinearityTest()}, n)
    return study(run, name, design, all_methods(design), n).join(line)


def calibrate_economic(run, name, design):
    methods = {"effects": design.method()}
    if name not in FOR_EVERY_METHOD:
        return study(run, name, design, methods, design.n, economic_rates)
    methods["significance"] = rs.SignificanceTest(["x2"])
    methods |= {"curve": rs.EffectCurve("x1"), "regressor": REGRESSOR}
    line = study(run, f"{name} line", design.straightened(), {"line": rs.LinearityTest()}, design.n)
    return study(run, name, design, methods, design.n, economic_rates).join(line)


def calibrate_further(run, name, design):
    methods = {"effects": design.method(**BRIEFLY)}
    if name in FOR_CURVES_TOO:
        methods["curve"] = rs.EffectCurve("x1", **BRIEFLY)
    return study(run, name, design, methods, design.n, economic_rates)


def show(cells, columns):
    print("| design, n | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for label, cell in cells.items():
        figures = [
            f"{100 * cell[c].mean():.1f} ({100 * cell[c].sem():.1f})" if c in cell else ""
            for c in columns
        ]
        print(f"| {label} | " + " | ".join(figures) + " |")
    print(flush=True)


def misses(label, values, low, high, errors):
    slack = errors * values.sem()
    inside = low - slack <= values.mean() <= high + slack
    return [] if inside else [f"{label}, {values.name}: {values.mean():.3f}"]


def misses_of(label, cell, ranges, errors):
    return [
        m
        for rate in ranges
        if rate in cell
        for m in misses(label, cell[rate], *ranges[rate], errors)
    ]


def independent_rows_and_clusters(run):
    wanted = [(name, 500) for name in DESIGNS] + [(name, 2000) for name in ALSO_AT_2000]
    cells = {f"{name}, {n:,}": calibrate(run, name, n) for name, n in wanted}
    hard = {f"{name}, 500": cells.pop(f"{name}, 500") for name in HARD if name in DESIGNS}
    pooled = pd.concat(cells.values())
    show(cells | {"pooled": pooled} | hard, [*RANGES, "x1 rejected"])
    faults = misses_of("pooled", pooled, RANGES, 0)
    for label, cell in (cells | hard).items():
        faults += misses_of(label, cell, HARD.get(label.split(",")[0], RANGES), 2)
    for label in ("linear, 500", "linear, 2,000"):
        print(f"{label}: intervals are {cells[label].width.mean():.3f} times least squares'")
        faults += misses(label, cells[label].width, 0, 1.3, 0)

    tests = run("Horel and Giesecke", HOREL_GIESECKE, rs.SignificanceTest(), 2000, 50).results
    for feature, p_values in tests.groupby("feature").p_value:
        print(f"Horel and Giesecke, {feature}: rejected {(p_values < 0.05).mean():.0%}")
        limits = (*SIZE, 2) if feature == "x8" else (0.9, 1, 0)
        faults += misses(feature, p_values < 0.05, *limits)

    kinked = study(run, "kinked", KINKED, {"curve": rs.EffectCurve("x1")}, 500)
    show({"kinked, 500": kinked}, ["pointwise", "band"])
    return faults + misses_of("kinked, 500", kinked, {"pointwise": COVERAGE, "band": COVERAGE}, 2)


def table_of(designs, calibrate, run):
    cells, faults = {}, []
    for name, design in designs.items():
        cells[f"{name}, {design.n:,}"] = cell = calibrate(run, name, design)
        faults += misses_of(name, cell, HARD.get(name, RANGES), 2)
    show(cells, [rate for rate in RANGES if any(rate in cell for cell in cells.values())])
    return faults


TABLES = {
    "basic": independent_rows_and_clusters,
    "economic": partial(table_of, FOR_EVERY_METHOD | FOR_EFFECTS, calibrate_economic),
    "further": partial(table_of, FURTHER, calibrate_further),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/calibration"))
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    def run(name, design, methods, n, replications=options.replications, **more):
        checkpoint = options.folder / f"{name} {n}.sqlite"
        seed = int.from_bytes(name.encode()) % 2**32  # or the designs would share their noise
        return rs.simulate(design, methods, n, replications, seed, checkpoint, pool, 1, **more)

    with ProcessPoolExecutor(options.workers) as pool:
        faults = [fault for name in options.tables for fault in TABLES[name](run)]
    print("\n".join(["Out of range:", *faults]) if faults else "Every rate is in its range.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
