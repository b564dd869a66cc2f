"""A study's arguments, checked: an experiment for each design and method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from relusieve import checks
from relusieve.montecarlo.design import AnyDesign
from relusieve.montecarlo.methods import check_method, is_function
from relusieve.montecarlo.sample import Sample, true_values

Label = str | None  # of a design; None if it was given alone
Statistics = Callable[[Sample, Any], Mapping[str, Any]]


class Key(NamedTuple):
    design: Label
    method: str

    def __str__(self) -> str:
        return repr(self.method) + ("" if self.design is None else f" in {self.design!r}")


@dataclass(frozen=True)
class Experiment:
    key: Key
    design: AnyDesign
    method: Any
    statistics: Statistics | None
    seed: int

    def __post_init__(self) -> None:
        if not callable(self.design):
            wanted = "a Design, or a function f(rng, n) that returns a Sample"
            checks.refuse(design_name(self.key.design), wanted, self.design)
        check_method(f"methods[{self.key.method!r}]", self.method)
        if self.statistics is not None and not callable(self.statistics):
            checks.refuse("statistics", "a function of (sample, fitted)", self.statistics)
        checks.settle(self, seed=checks.integer("seed", self.seed, 0))


Experiments = dict[Key, Experiment]


def design_name(label: Label) -> str:
    return "design" if label is None else f"design {label!r}"


def experiments_of(design: Any, methods: Any, statistics: Any, seed: int) -> Experiments:
    designs = _labelled("design", design, None)
    own_name = getattr(methods, "__name__", type(methods).__name__)
    methods = _labelled("methods", methods, own_name)
    keys = [Key(label, name) for label in designs for name in methods]
    experiments = {
        key: Experiment(key, designs[key.design], methods[key.method], statistics, seed)
        for key in keys
    }
    if statistics is not None and all(map(is_function, methods.values())):
        raise ValueError(
            "statistics is for fitted methods, and every method here is a function: "
            "have those return the numbers themselves"
        )
    return experiments


def designs_of(experiments: Experiments) -> dict[Label, AnyDesign]:
    return {key.design: each.design for key, each in experiments.items()}


def truths_of(designs: dict[Label, AnyDesign], truth: Any) -> dict[Label, dict[str, float]]:
    """Each design's own, and over those `truth`. A dict within that is for one design."""
    entries = truth.items() if isinstance(truth, Mapping) else ()
    own = {label: each for label, each in entries if isinstance(each, Mapping)}
    if unknown := [label for label in own if label not in designs]:
        raise ValueError(f"truth has values for {unknown}, but no design has such a label")
    if own:
        truth = {name: value for name, value in truth.items() if name not in own}
    common = {} if truth is None else true_values("truth", truth)
    return {
        label: true_values("truth", getattr(design, "truth", None) or {})
        | common
        | true_values(f"truth[{label!r}]", own.get(label, {}))
        for label, design in designs.items()
    }


def _labelled(name: str, given: Any, default: Label) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping):
        return {default: given}
    if not given:
        checks.refuse(name, "one or more", given)
    for label in given:
        if not isinstance(label, str):
            checks.refuse(f"each label in {name}", "text", label)
    return given
