"""scikit-learn's nested names, as `optimizer__learning_rate`, for settings that are frozen."""

from collections import defaultdict
from dataclasses import fields, is_dataclass, replace
from typing import Any


def changed(values: dict[str, Any], changes: dict[str, Any], owner: str) -> dict[str, Any]:
    """The values that these changes replace. A setting is copied, since others may share it."""
    new: dict[str, Any] = {}
    inner: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, value in changes.items():
        name, _, rest = path.partition("__")
        if name not in values:
            raise ValueError(
                f"Invalid parameter {name!r} for {owner}. Valid parameters are: {list(values)}."
            )
        if rest:
            inner[name][rest] = value
        else:
            new[name] = value
    for name, own in inner.items():
        setting = new.get(name, values[name])
        if hasattr(setting, "set_params"):  # an estimator that a subclass holds
            new[name] = setting.set_params(**own)
        elif _fields(setting):
            new[name] = replace(setting, **changed(_fields(setting), own, type(setting).__name__))
        else:
            raise ValueError(
                f"{name}__{next(iter(own))} cannot be set, because {name} is {setting!r}, which "
                f"has no parameters. Give {owner} an object for {name} to start from."
            )
    return new


def _fields(value: Any) -> dict[str, Any]:
    if not is_dataclass(value) or isinstance(value, type):
        return {}
    return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
