"""What should be known of a study before its figures are trusted."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any
from warnings import warn

import pandas as pd

from relusieve.montecarlo.cells import truth_in
from relusieve.montecarlo.columns import levels, own_truths
from relusieve.montecarlo.summaries import COMPANIONS, companion

_MOST_KINDS = 5  # of warnings, for each method
_FIGURES = re.compile(r"(?<![\w'])\d[\d.,]*(e[+-]?\d+)?")


class StudyWarning(UserWarning):
    """Replications failed, diverged or warned, or come from several releases or back ends; or a
    true value matches nothing.

    Examples
    --------
    >>> import warnings
    >>> import relusieve as rs
    >>> from sklearn.linear_model import LinearRegression
    >>> design = rs.Design(lambda x: 2 * x[:, 0], truth={"slope": 2})
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     study = rs.simulate(design, LinearRegression(), n=20, replications=2)
    >>> print(caught[0].category.__name__, caught[0].message)
    StudyWarning truth names 'slope', but no statistic or feature is called so...
    """


def warn_of(results: pd.DataFrame, truth: Mapping[Any, Any], remarks: pd.DataFrame) -> None:
    """A poor fit is what a study measures, so the sieve methods' diagnoses are only noted."""
    issued = remarks[~remarks["diagnosis"].astype(bool)]
    for note in chain(on_lost_and_mixed(results), on_truth(results, truth), on_warnings(issued)):
        warn(note, StudyWarning, stacklevel=3)


def on_lost_and_mixed(results: pd.DataFrame) -> Iterator[str]:
    names = [*levels(results, "method"), "status", "reason", "release", "backend"]
    results = results.reindex(columns=names)
    if (results["status"] == "ok").all() and len(results[names[-2:]].drop_duplicates()) == 1:
        return
    for method, rows in _by_method(results):
        lost = rows[rows["status"] != "ok"]
        if len(lost):
            yield (
                f"{len(lost):,} replications of {method} failed or diverged. "
                f"The commonest reason: {lost['reason'].mode()[0]}"
            )
        origins = rows[["release", "backend"]].drop_duplicates()
        if len(origins) > 1:
            listed = ", ".join(" on ".join(origin) for origin in origins.to_numpy())
            yield f"The results of {method} mix releases or back ends: {listed}"


def unmatched_truth(results: pd.DataFrame, truth: Mapping[str, float]) -> list[str]:
    """Its names that are neither a column of numbers nor a feature."""
    if not (results["status"] == "ok").any():
        return []
    known = {*results.select_dtypes("number"), *results.get("feature", ())}
    return [name for name in truth if name not in known]


def on_truth(results: pd.DataFrame, truth: Mapping[Any, Any]) -> Iterator[str]:
    """Of each design's own, and of the samples'."""
    if names := unmatched_truth(results, dict.fromkeys(own_truths(results), 0)):
        yield f"A sample's truth names {_listed(names)}, but no statistic or feature is called so."
    designs = results["design"].unique() if "design" in results else [None]
    named = {name: 0 for design in designs for name in truth_in(truth, design)}
    if names := unmatched_truth(results, named):
        yield (
            f"truth names {_listed(names)}, but no statistic or feature is called so. "
            "Correct it to get the bias and coverage: a checkpoint will resume."
        )


def on_warnings(warnings: pd.DataFrame) -> Iterator[str]:
    """Those that differ only in their figures are of one kind."""
    for method, rows in _by_method(warnings):
        kinds = [each for _, each in rows.groupby(_kinds(rows["message"]), sort=False)]
        kinds.sort(key=len, reverse=True)
        for each in kinds[:_MOST_KINDS]:
            count = len(each.drop_duplicates(["n", "replication"]))
            first = each["message"].iloc[0]
            yield f"{count:,} replications of {method} warned. The first: {first}"
        if len(kinds) > _MOST_KINDS:
            yield f"The study's `warnings` has {len(kinds) - _MOST_KINDS} more kinds for {method}"


def on_missing_companions(results: pd.DataFrame) -> Iterator[str]:
    numeric = [str(name) for name in results.select_dtypes("number")]
    pairs = [(name, companion(name, suffix)) for name in numeric for suffix in COMPANIONS]
    for name, column in (pair for pair in pairs if pair[1] in results):
        estimated = results.loc[results[name].notna(), [*levels(results, "method"), column]]
        for method, rows in _by_method(estimated):
            values = rows[column]
            missing = values.isna().sum()
            if 0 < missing < len(values):
                yield (
                    f"{missing:,} of {len(values):,} values of {name} from {method} have no "
                    f"{column}. The figures that need it are of the others."
                )


def _by_method(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each method's rows in each design, and the words for them."""
    for labels, rows in table.groupby(levels(table, "method"), sort=False, dropna=False):
        yield " in ".join(map(repr, reversed(labels))), rows


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _kinds(messages: "pd.Series[str]") -> "pd.Series[str]":
    return messages.map({each: _FIGURES.sub("#", each) for each in messages.unique()})
