"""The kinds, the parts and the seeds of a method, which may be a pipeline or a search."""

import inspect
import json
import zlib
from collections.abc import Iterator
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from relusieve import checks
from relusieve.fitting import SieveMethod
from relusieve.montecarlo.definitions import describe


def check_method(name: str, method: Any) -> None:
    wanted = "an object with a fit method, or a function of (sample, rng)"
    if isinstance(method, type) or not (callable(method) or _fits(method)):
        checks.refuse(name, wanted, method)
    if is_function(method) and not _accepts(method, 2):
        checks.refuse(name, wanted, method)


def is_function(method: Any) -> bool:
    return not _fits(method)


def _fits(method: Any) -> bool:
    return hasattr(method, "fit") or hasattr(method, "fit_many")


def _accepts(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    except ValueError:  # it is compiled, and does not say
        pass
    return True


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


def devices_of(method: Any) -> set[str]:
    """Where it trains. A user's own code that names this package is taken to use the default."""
    if own := {each.device for each in sieve_methods(method)}:
        return own
    return {"auto"} if '"relusieve' in json.dumps(describe(method, reads_data=False)) else set()


def fits_many(method: Any) -> bool:
    """Whether its `fit_many` stands for its `fit`, which a subclass may have overridden."""
    if not hasattr(method, "fit_many"):
        return False
    for cls in type(method).__mro__:
        if "fit_many" in vars(cls):
            break
        if "fit" in vars(cls) and not cls.__module__.startswith("relusieve."):
            return False
    return True


def is_ours(method: Any) -> bool:
    """Whether its `fit_many` is the scheduler's."""
    return getattr(type(method), "fit_many", None) is SieveMethod.fit_many


def takes_states(method: Any) -> bool:
    """Whether its `fit_many` can seed each sample."""
    names = list(inspect.signature(method.fit_many).parameters)
    return "random_states" in names or (_accepts(method.fit_many, 2) and names[1:2] != ["diagnose"])


def is_batched(method: Any) -> bool:
    """Not if the replications of a batch would have to share a seed."""
    if not fits_many(method):
        return False
    return takes_states(method) or not any(hasattr(each, "random_state") for each in parts(method))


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
