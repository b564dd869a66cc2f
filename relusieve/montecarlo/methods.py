"""The parts and the seeds of a method, which may be a pipeline or a search around others."""

import zlib
from collections.abc import Iterator
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from relusieve import checks
from relusieve.fitting import SieveMethod


def check_method(name: str, method: Any) -> Any:
    if isinstance(method, type) or not hasattr(method, "fit"):
        checks.refuse(name, "an object with a fit method", method)
    return method


def parts(method: Any) -> Iterator[Any]:
    """Itself, and all that its parameters hold: steps, splitters, and a search's candidates."""
    yield method
    if hasattr(method, "get_params") and not isinstance(method, type):
        method = method.get_params(deep=False)
    if isinstance(method, dict | list | tuple):
        for each in method.values() if isinstance(method, dict) else method:
            yield from parts(each)


def sieve_methods(method: Any) -> list[SieveMethod]:
    return [each for each in parts(method) if isinstance(each, SieveMethod)]


def fits_many(method: Any) -> bool:
    """Whether `fit_many` is its `fit`, which a user's subclass may have overridden."""
    return isinstance(method, SieveMethod) and method.fit.__module__.startswith("relusieve.")


def predicts_in_batch(method: Any) -> bool:
    """Whether its `_values` are its predictions, which a user's subclass may have overridden."""
    own = [
        getattr(method, name, None) for name in ("predict", "predict_proba", "predict_log_proba")
    ]
    ours = all(each.__module__.startswith("relusieve.") for each in own if each)
    return ours and hasattr(method, "_values")


def innermost(fitted: Any) -> Any:
    """The last step of a pipeline or the choice of a search, however they are nested."""
    if isinstance(fitted, Pipeline):
        return innermost(fitted[-1])
    return innermost(fitted.best_estimator_) if hasattr(fitted, "best_estimator_") else fitted


def seeded(method: Any, state: int) -> Any:
    """A clone with every `random_state` set. Each nested one gets a stream of its own."""

    def stream(name: str) -> int:
        return (state + zlib.crc32(name.encode())) % 2**32

    model = clone(method, safe=False)
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    for path, value in {"": model, **parameters}.items():
        own = stream(path.removesuffix("random_state"))
        if path.rpartition("__")[2] == "random_state":
            model.set_params(**{path: own})
        elif hasattr(value, "random_state") and not hasattr(value, "get_params"):
            value.random_state = own  # a splitter, or a method that has only `fit`
    for index, part in enumerate(parts(model)):  # `get_params` does not reach a search's candidates
        if not isinstance(part, type) and getattr(part, "random_state", 0) is None:
            part.random_state = stream(f"part {index}")
    return model
