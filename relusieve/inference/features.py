"""The columns that a method is asked about: by name, by position or by a mask."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from relusieve import checks
from relusieve.data import Feature


def find(features: list[Feature], name: Any, argument: str = "a feature") -> Feature:
    """By its name, or else by its position. True is neither the name nor the position 1."""
    if isinstance(name, Feature):
        return name
    for each in features:
        comparable = not checks.is_sequence(name) and _is_flag(name) == _is_flag(each.name)
        if comparable and name is not pd.NA and each.name == name:
            return each
    positional = all(isinstance(each.name, str) for each in features) and not _is_flag(name)
    if positional and isinstance(name, Integral) and 0 <= int(name) < len(features):
        return features[int(name)]
    checks.refuse(argument, f"one of X's columns, {[each.name for each in features]}", name)


def select(features: list[Feature], wanted: Any) -> list[tuple[Any, list[Feature]]]:
    """Each label, and the one or more features that it stands for."""
    named = isinstance(wanted, Mapping)
    chosen = []
    for entry in wanted if named else _entries(features, wanted):
        names = wanted[entry] if named else entry
        group = [find(features, name) for name in _entries(features, names)]
        label = group[0].name if len(group) == 1 else ", ".join(str(f.name) for f in group)
        chosen.append((entry if named else label, group))
    if not chosen or not all(group for _, group in chosen):
        checks.refuse("features", "one or more of X's columns, or None for all", wanted)
    if len({label for label, _ in chosen}) < len(chosen):
        checks.refuse("features", "free of repeats", wanted)
    return chosen


def _entries(features: list[Feature], wanted: Any) -> list[Any]:
    """The features that a mask marks, or else the list's own entries."""
    if isinstance(wanted, Feature):
        return [wanted]
    entries, names = checks.listed(wanted), [each.name for each in features]
    if not entries or not all(map(_is_flag, entries)):
        return entries
    if len(entries) != len(features):
        if any(map(_is_flag, names)):  # as `get_dummies` names them
            return entries
        checks.refuse("a mask of features", f"as long as X's {len(features)} columns", wanted)
    if isinstance(wanted, pd.Series) and set(wanted.index) == set(names):
        entries = [wanted[name] for name in names]
    return [each for each, marked in zip(features, entries, strict=True) if marked]


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)
