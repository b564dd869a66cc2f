"""The levels of a column, each analysed as a sample of its own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from relusieve.data import Feature
from relusieve.fitting import Fitting, together
from relusieve.inference.answers import Answer
from relusieve.inference.crossfit import Learner
from relusieve.inference.sample import Data

_MOST_VALUES = 20  # of a numeric column


def by_subgroup(
    learner: Learner, by: Feature, answer: Callable[[Learner], Fitting[list[Answer]]]
) -> Fitting[list[Answer]]:
    """Each feature's answers, level after level. Their labels and messages say which."""

    def within(place: int, where: str, rows: np.ndarray) -> Fitting[list[Answer]]:
        try:
            own = replace(learner, data=learner.data.take(rows), seed=(*learner.seed, place + 1))
            answers = yield from answer(own)
        except ValueError as error:
            raise ValueError(f"where {where}, {error}") from None
        for each in answers:
            each.table.index = [f"{label} | {where}" for label in each.table.index]
            each.warnings = [
                type(warning)(f"Where {where}: {warning}") for warning in each.warnings
            ]
        return answers

    subgroups = enumerate(_subgroups(learner.data, by).items())
    by_level = yield from together(within(k, where, rows) for k, (where, rows) in subgroups)
    return [each for by_feature in zip(*by_level, strict=True) for each in by_feature]


def _subgroups(data: Data, by: Feature) -> dict[str, np.ndarray]:
    if by.levels is not None and by.name not in data.absorbed:
        names, codes = by.levels, data.members(by).argmax(axis=1)
    else:
        values, codes = np.unique(data.x[:, by.columns], return_inverse=True)
        if not 0 < len(values) <= _MOST_VALUES:
            raise ValueError(
                f"by={by.name!r} has too many values, or too few rows at each, for subgroups: "
                "merge them, as pandas.qcut does"
            )
        names = [f"{each:.12g}" for each in values]
    return {f"{by.name}={name}": np.flatnonzero(codes == k) for k, name in enumerate(names)}
