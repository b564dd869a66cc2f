"""Fitting a method so that a sample's groups, time, weights and data reach all that take them."""

import copy
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, get_routing_for_object

from relusieve.estimators import SieveModel
from relusieve.montecarlo.methods import parts
from relusieve.montecarlo.sample import Sample

EXTRAS = ("groups", "time", "sample_weight", "data")
Names = tuple[str, ...]


def extras(sample: Sample, method: Any, names: Names = EXTRAS) -> dict[str, Any]:
    """Those of these arguments of `fit` that the sample has."""
    given = {name: value for name in names if (value := getattr(sample, name)) is not None}
    if "data" in given:
        given["data"] = {name: sample.data[name] for name in data_taken(method, sample.data)}
    return {name: value for name, value in given.items() if name != "data" or value}


def data_taken(method: Any, names: Iterable[str]) -> list[str]:
    """A SieveModel takes those that its loss names, and any other `fit` with `data` takes all."""
    takers = [part for part in parts(method) if _names(part, "fit", "data")]
    if not takers or not all(isinstance(part, SieveModel) for part in takers):
        return list(names)
    losses = [part.loss for part in takers if callable(part.loss)]
    arguments = [each for loss in losses for each in _parameters(loss)[2:]]
    if any(each.kind == each.VAR_KEYWORD for each in arguments):
        return list(names)
    return [name for name in names if name in {each.name for each in arguments}]


def named_in_fit(method: Any) -> Names:
    return tuple(name for name in EXTRAS if _takes(method, "fit", name))


def reaches(method: Any, name: str) -> bool:
    return _takes(method, "fit", name) or bool(_request(clone(method, safe=False), (name,)))


def fit(model: Any, sample: Sample) -> Any:
    """On copies, which it may change. The model must be a clone, since its parts are altered."""
    x, y, given = copy.deepcopy((sample.x, sample.y, extras(sample, model)))
    direct = {name: value for name, value in given.items() if _takes(model, "fit", name)}
    if routed := _request(model, tuple(name for name in given if name not in direct)):
        given = {name: _Rows(value) if name == "data" else value for name, value in given.items()}
        # Without routing, a search keeps `groups` for its splitter. The setting is this thread's.
        with config_context(enable_metadata_routing=True):
            model.fit(x, y, **direct, **{name: given[name] for name in routed})
    else:
        model.fit(x, y, **direct)
    return model


class _Rows(dict[str, Any]):
    """Named columns, which scikit-learn splits into folds as it does an array."""

    @property
    def shape(self) -> tuple[int]:
        return (len(next(iter(self.values()))),)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return super().__getitem__(key)
        return _Rows({name: column[key] for name, column in self.items()})


def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def _parameters_of(part: Any, action: str) -> list[inspect.Parameter]:
    function = None if isinstance(part, type) else getattr(part, action, None)
    return _parameters(function) if callable(function) else []


def _names(part: Any, action: str, name: str) -> bool:
    """The first parameter is X, whatever it is called."""
    return name in [each.name for each in _parameters_of(part, action)[1:]]


def _takes(part: Any, action: str, name: str) -> bool:
    """By name; or as a wrapper that scikit-learn cannot route through, by its keywords."""
    if _names(part, action, name):
        return True
    has_keywords = any(each.kind == each.VAR_KEYWORD for each in _parameters_of(part, action))
    if action != "fit" or not has_keywords:
        return False
    inner = [each for each in getattr(part, "__dict__", {}).values() if each is not part]
    return any(_takes(each, "fit", name) for each in inner) and not _is_router(part)


def _taken(part: Any, names: Names) -> Names:
    return tuple(n for n in names if _takes(part, "fit", n) or _takes(part, "split", n))


def _request(model: Any, names: Names) -> Names:
    """Has each part ask for those that it takes, and tells which would get there."""
    every = [part for part in parts(model) if not isinstance(part, type)] if names else []
    names = tuple(name for name in names if any(_taken(part, (name,)) for part in every))
    if not names:
        return ()
    with config_context(enable_metadata_routing=True):
        for part in reversed(every):  # a part's routing rests on that of its own parts
            if _lacks_routing(part, names):
                _route(part, _by_signature, names)
                continue
            for action in ("fit", "score"):
                own = [name for name in names if _names(part, action, name)]
                if own and hasattr(part, f"set_{action}_request"):
                    getattr(part, f"set_{action}_request")(**dict.fromkeys(own, True))
            if "sample_weight" in names and getattr(part, "scoring", None) is not None:
                part.scoring = _weighted(part.scoring)
            if _swaps_steps(part):
                _route(part.estimator, _for_any_steps, names)
        return tuple(get_routing_for_object(model).consumes("fit", names))


def _weighted(scoring: Any) -> Any:
    """A search's scorers, asking for the weights, as an estimator's own `score` does."""
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _weighted(each) for name, each in scoring.items()}
    scorer = get_scorer(scoring)
    if hasattr(scorer, "set_score_request"):
        scorer.set_score_request(sample_weight=True)
    return scorer


def _lacks_routing(part: Any, names: Names) -> bool:
    """As a user's own estimator, splitter or wrapper may."""
    if not hasattr(part, "get_metadata_routing"):
        return bool(_taken(part, names))
    by_keywords = any(_takes(part, "fit", n) and not _names(part, "fit", n) for n in names)
    return by_keywords or _refuses_routing(part)


def _is_router(part: Any) -> bool:
    if part.__class__.__module__ == __name__:  # it has been given a routing here
        return isinstance(part, Pipeline)
    if not hasattr(part, "get_metadata_routing") or _refuses_routing(part):
        return False
    return isinstance(part.get_metadata_routing(), MetadataRouter)


def _refuses_routing(part: Any) -> bool:
    """As AdaBoost does."""
    try:
        getattr(part, "get_metadata_routing", lambda: None)()
    except NotImplementedError:
        return True
    return False


def _swaps_steps(part: Any) -> bool:
    """Whether it is a search among a pipeline's steps, of which only some may take an argument."""
    candidates = [getattr(part, name, None) for name in ("param_grid", "param_distributions")]
    has_estimators = any(hasattr(each, "fit") for each in parts(candidates))
    return has_estimators and isinstance(getattr(part, "estimator", None), Pipeline)


def _route(part: Any, routing: Callable[[Any, Names], Any], names: Names) -> None:
    if part.__class__.__module__ != __name__:  # it may be in a search's grid twice
        part.__class__ = _with_routing(part.__class__, routing, names)


@cache
def _with_routing(cls: type, routing: Callable[[Any, Names], Any], names: Names) -> type:
    """A subclass, since a clone would lose an attribute."""
    members = {"get_metadata_routing": lambda self: routing(self, names), "__module__": __name__}
    return type(cls.__name__, (cls,), members)


def _by_signature(part: Any, names: Names) -> MetadataRequest:
    request, base = MetadataRequest(type(part).__name__), type(part).__base__
    with suppress(AttributeError, NotImplementedError):
        request = copy.deepcopy(base.get_metadata_routing(part))  # type: ignore[union-attr]
    for action in ("fit", "split", "score"):
        for name in names:
            if _takes(part, action, name):
                getattr(request, action).add_request(param=name, alias=True)
    return request


def _for_any_steps(pipeline: Pipeline, names: Names) -> Any:
    request = MetadataRequest(type(pipeline).__name__)
    for name in names:
        request.fit.add_request(param=name, alias=True)
    return Pipeline.get_metadata_routing(pipeline).add_self_request(request)
