"""Any object as JSON. The user's own code is followed to all that it reads; a library's is named.

Keys that start with "$" mark what `comparison` treats in a way of its own.
"""

import inspect
import json
import os
import random
import re
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from relusieve.montecarlo.definitions import contents, functions, libraries
from relusieve.montecarlo.definitions.values import describe_array, describe_path, describe_text

_LONGEST = 256  # of containers that are kept entry by entry
_DEEPEST = 100
_GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
_TIMINGS = re.compile(r"refit_time_|(mean|std)_(fit|score)_time")  # of a fitted search


def describe(value: Any, reads_data: bool = True) -> Any:
    return _Walk(reads_data).visit(value, ())


def captured_generators(value: Any) -> list[Any]:
    """The random number generators that it can reach."""
    walk = _Walk(reads_data=False)
    walk.visit(value, ())
    return [each for each, _ in walk.seen.values() if isinstance(each, _GENERATORS)]


class _Walk:
    def __init__(self, reads_data: bool = True) -> None:
        self.reads_data = reads_data
        # By id. Each object is held, so that no later one can take its id.
        self.seen: dict[int, tuple[Any, tuple[str, ...]]] = {}

    def visit(self, value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, Enum):
            return self._entries({"name": value.name, "value": value.value}, path)
        if isinstance(value, np.bool_ | np.integer | np.float32 | np.float64):
            value = value.item()
        if isinstance(value, bool | int | float | None):
            return value
        if isinstance(value, str):
            return describe_text(value) if self.reads_data else None
        if isinstance(value, bytes | bytearray | complex | range | np.generic):
            return describe_text(str(value))
        if isinstance(value, os.PathLike):
            return describe_path(value) if self.reads_data else None
        if isinstance(value, ModuleType | type) and not libraries.is_users(value):
            return libraries.name(value)
        if len(path) > _DEEPEST:
            return type(value).__name__
        if type(value) not in (tuple, frozenset):  # Python shares equal ones, or does not
            if id(value) in self.seen:
                return f"the same as {'.'.join(self.seen[id(value)][1]) or 'the whole'}"
            self.seen[id(value)] = value, path
        return self._first_visit(value, path)

    def _first_visit(self, value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, _GENERATORS):  # its state is no setting, and differs in each process
            return "a generator"
        if isinstance(value, ModuleType):
            return self._entries(contents.without_dunders(vars(value)), path)
        if isinstance(value, type):
            return self._entries(contents.of_class(value), path)
        if isinstance(value, FunctionType) and libraries.is_users(value):
            code = {"code": {"$code": functions.fingerprint(value)}} if self.reads_data else {}
            return code | self._entries(contents.of_function(value), path)
        if parts := contents.of_wrapper(value):
            return self._entries(parts, path)
        if libraries.is_users(type(value)):
            own = {
                "type": type(value).__name__,
                "$class": type(value),
                **contents.attributes(value),
            }
            described = self._entries(own, path)
            return described | {"$content": self._content(value, (*path, "$content"))}
        content = self._content(value, path)
        return self._library_object(value, path) if content is None else content

    def _content(self, value: Any, path: tuple[str, ...]) -> Any:
        """What a container holds, or None for anything else."""
        if isinstance(value, pd.DataFrame):
            return self._entries({f"{i} {k}": v for i, (k, v) in enumerate(value.items())}, path)
        if isinstance(value, pd.Series):
            levels = getattr(value.dtype, "categories", None)
            return self._entries(
                {"rows": value.array, "index": value.index, "levels": levels}, path
            )
        if isinstance(value, np.ma.MaskedArray):
            return self._entries({"data": value.data, "mask": value.mask}, path)
        if hasattr(type(value), "__array__"):
            with suppress(Exception):  # it is on a GPU, or in a file that is closed
                return self._array(np.asarray(value), path) if self.reads_data else []
        if isinstance(value, dict | MappingProxyType):
            entries = {self._key(key): each for key, each in list(value.items())}
            if isinstance(value, defaultdict):
                entries["$default"] = value.default_factory
            return _shortened(self._entries(entries, path))
        if isinstance(value, set | frozenset):
            return _shortened(sorted(map(self._key, list(value))))
        if not isinstance(value, list | tuple | deque):
            return None
        items = list(value)
        if len(items) > _LONGEST and all(isinstance(each, float) for each in items):
            return describe_array(np.array(items))
        return _shortened([self.visit(each, (*path, str(i))) for i, each in enumerate(items)])

    def _array(self, array: np.ndarray, path: tuple[str, ...]) -> Any:
        if array.dtype.names:
            return self._entries({name: array[name] for name in array.dtype.names}, path)
        if array.dtype.kind not in "OT":
            return describe_array(array)
        if pd.api.types.infer_dtype(array.ravel().astype(object)) == "string":
            return functions.digest(str(array.tolist()))
        return self.visit(array.tolist(), path)

    def _library_object(self, value: Any, path: tuple[str, ...]) -> Any:
        routine = inspect.isroutine(value) or isinstance(value, np.ufunc)
        name = libraries.name(value if routine else type(value))
        if libraries.is_machinery(value):
            return name
        state = contents.closure(value) if routine else contents.attributes(value)
        public = {k: each for k, each in state.items() if not k.startswith("_")}
        private = {k: each for k, each in state.items() if k.startswith("_")}
        if hasattr(value, "__dict__") and "__wrapped__" in vars(value):
            public, private = {"wrapped": value.__wrapped__}, state
        elif not state and not routine:
            private = {"pickled": contents.pickled(value)}
        described = {"type": name} | self._entries(public, path)
        described["$partial"] = self._entries(private, (*path, "$partial"))
        return described | {"$version": libraries.version(name)}

    def _entries(self, named: Mapping[Any, Any], path: tuple[str, ...]) -> dict[str, Any]:
        kept = {str(k): each for k, each in named.items() if not _has_no_effect(str(k), each)}
        return {name: self.visit(kept[name], (*path, name)) for name in sorted(kept)}

    def _key(self, key: Any) -> str:
        return key if isinstance(key, str) else json.dumps(describe(key))


def _has_no_effect(name: str, value: Any) -> bool:
    """By its name and its type, so that a column of data that is called "device" still counts."""
    word = name.rpartition(".")[2].lower()
    if isinstance(value, str):
        return word == "device" and value.startswith(("auto", "cpu", "cuda"))
    if isinstance(value, dict):
        return word.startswith("_") and word.endswith("cache")
    if isinstance(value, int | None):
        return word in ("n_jobs", "verbose")
    return bool(_TIMINGS.fullmatch(word))


def _shortened(described: Any) -> Any:
    if len(described) <= _LONGEST:
        return described
    return f"{len(described)} entries {functions.digest(json.dumps(described))}"
