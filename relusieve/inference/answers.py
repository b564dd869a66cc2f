"""A feature's effects as rows of a table, with what else `AverageEffects` keeps of them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from relusieve.data import Dependence, Estimates, Feature, Matrix
from relusieve.fitting import Fitting
from relusieve.inference.base import OverlapWarning
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.estimands import AverageDifferences, Estimand, OnTheTreated
from relusieve.inference.identification import Derived
from relusieve.inference.partialling import Slope, WeightedDifferences
from relusieve.inference.sample import Data


@dataclass
class Answer:
    table: pd.DataFrame
    rows: Any  # those of the user's X that it rests on
    terms: Matrix  # for each of them and each row of the table, whose error is their sum
    chances: dict[Any, Matrix] = field(default_factory=dict)  # of a level, given the controls
    members: dict[Any, Matrix] = field(default_factory=dict)  # 1 if a row is at that level
    warnings: list[Warning] = field(default_factory=list)

    def note_overlap(self, data: Data, estimand: Estimand, derived: Derived | None) -> None:
        """Keeps the propensities, and warns of any limit to the rows that count."""
        feature = estimand.feature
        if levels := data.levels(feature):
            names = {k: f"{feature.name}[{name}]" for k, (name, _) in enumerate(levels)}
            members = data.members(feature)
            for k, name in (names if len(levels) > 2 else {1: feature.name}).items():
                self.chances[name] = estimand.expected[:, k].clip(0, 1)
                self.members[name] = members[:, k]
        if message := estimand.poor_overlap(data):
            self.warnings.append(OverlapWarning(message))
        if derived:
            self.warnings.append(OverlapWarning(derived.warning(feature.name)))
            self.table["estimand"] += f", {derived.where}"


def estimand_of(data: Data, feature: Feature, among: str = "all") -> type[Estimand]:
    levels = data.levels(feature)
    if among == "treated":
        if len(levels or ()) != 2 or data.absorbed:
            lack = f"{list(data.absorbed)} are" if data.absorbed else f"{feature.name!r} has more"
            raise ValueError(
                f'among="treated" takes features of two values and no fixed effects, but {lack}'
            )
        return OnTheTreated
    return Slope if levels is None else WeightedDifferences if data.absorbed else AverageDifferences


def direct_effect(
    learner: Learner, outcome: CrossFit, label: Any, estimand: Estimand, level: float
) -> Fitting[Answer]:
    """Where the other columns hold every confounder."""
    data = learner.data
    score = yield from estimand.score(learner, outcome)
    estimates = score.estimates(data.dependence).scaled(data.y_scale)
    table = as_table(estimates, level, described(data, label, estimand.feature, estimand.name))
    return Answer(table, data.rows, data.y_scale * score.terms)


def described(data: Data, label: Any, feature: Feature, estimand: str) -> dict[Any, str]:
    """The label of each of a feature's effects, and its estimand in words."""
    if (levels := data.levels(feature)) is None:
        return {label: estimand}
    base, *names = (name for name, _ in levels)
    labels = [f"{label}[{name}]" for name in names] if len(names) > 1 else [label]
    words = [f"{estimand}, {name} against {base}" for name in names]
    return dict(zip(labels, words, strict=True))


def as_table(estimates: Estimates, level: float, estimands: dict[Any, str]) -> pd.DataFrame:
    columns = estimates.columns(level) | {"estimand": list(estimands.values())}
    table = pd.DataFrame(columns | estimates.parts_of_error | {"df": estimates.df}, list(estimands))
    table.insert(2, "p_value", p_values(estimates))
    return table


def on_all_rows(
    answers: list[Answer], index: pd.Index
) -> tuple[Matrix, pd.DataFrame, pd.DataFrame]:
    """Their terms, chances and members for each row of X. One without weight has 0, NaN and NaN."""
    terms = []
    chances: dict[Any, Matrix] = {}
    members: dict[Any, Matrix] = {}
    for answer in answers:
        terms.append(np.zeros((len(index), len(answer.table))))
        terms[-1][answer.rows] = answer.terms - answer.terms.mean(axis=0)
        for own, joined in ((answer.chances, chances), (answer.members, members)):
            for name, values in own.items():
                joined.setdefault(name, np.full(len(index), np.nan))[answer.rows] = values
    return np.hstack(terms), pd.DataFrame(chances, index), pd.DataFrame(members, index)


def covariance(table: pd.DataFrame, terms: Matrix, dependence: Dependence) -> pd.DataFrame:
    """The sampling errors are correlated as their terms are, and the allowances not at all."""
    tiny = np.finfo(float).tiny
    terms = terms / (np.abs(terms).max(axis=0) + tiny)
    root = dependence.alike_for(terms).variance(terms).terms
    root = root / (np.linalg.norm(root, axis=0) + tiny)
    with np.errstate(over="ignore"):  # an error beyond 1e154 has no square
        root = root * table["sampling_error"].to_numpy()
        matrix = root.T @ root
        np.fill_diagonal(matrix, np.square(table["std_error"].to_numpy()))
    return pd.DataFrame(matrix, table.index, table.index)


def p_values(estimates: Estimates) -> Matrix:
    return np.asarray(2 * stats.t.sf(np.abs(estimates.ratios), estimates.df))
