"""The estimators and splitters inside an estimator."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any


def nested(value: Any) -> list[Any]:
    """Return each estimator and splitter in a value, including those in a grid of parameters."""
    return list(_walk(value, set()))


def _walk(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen or isinstance(value, type):
        return
    children: Any = ()
    if isinstance(value, dict):
        children = value.values()
    elif isinstance(value, list | tuple):
        children = value
    elif hasattr(value, "get_params") or hasattr(value, "get_n_splits"):
        seen.add(id(value))
        yield value
        children = vars(value).values()
    for child in children:
        yield from _walk(child, seen)


def seed(estimator: Any) -> None:
    """Seed, in place, whatever would draw from NumPy's global generator."""
    for part in nested(estimator):
        if not hasattr(part, "get_params"):
            if getattr(part, "random_state", 0) is None:
                part.random_state = 0
            continue
        for name, value in part.get_params(deep=False).items():
            if name == "random_state" and value is None:
                part.set_params(random_state=0)
            elif inspect.isfunction(value) and _is_unseeded(value):  # as mutual_info_classif is
                part.set_params(**{name: partial(value, random_state=0)})


def _is_unseeded(function: Any) -> bool:
    parameter = inspect.signature(function).parameters.get("random_state")
    return parameter is not None and parameter.default is None
