"""Trace a call's functions, and keep each trace only if it agrees with its function."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import BY, GROUP, Dataset
from restrap.data.design import SamplingDesign
from restrap.data.members import Member
from restrap.data.reader import Position
from restrap.floating import as_the_caller_would
from restrap.schemes.base import Scheme
from restrap.schemes.batch import IndexBatch
from restrap.statistics.compile import compiled
from restrap.statistics.function import Function, read_output
from restrap.statistics.graph import (
    Collection,
    Pick,
    Reducer,
    Statistic,
    each_reducer,
    is_opaque,
    pinned,
)
from restrap.tracing.recorder import Recorder
from restrap.tracing.rows import Column
from restrap.tracing.sandbox import guarded
from restrap.tracing.tables import Frame, Matrix
from restrap.tracing.values import Untraceable, Value, refuse

_CHECKS = 3  # resamples on which a trace must agree with its function, as well as on the data
_MOST_COLUMNS = 64


def traced(
    statistic: Statistic, scheme: Scheme, dataset: Dataset
) -> tuple[Statistic, Dataset, dict[str, Any]]:
    """Return the statistic with graphs for its functions, their data set, and what was done."""
    reasons: list[str] = []

    def attempt(leaf: Reducer) -> Statistic:
        nonlocal dataset
        if not isinstance(leaf, Function):
            return leaf
        try:
            graph, dataset = _traced(leaf, scheme, dataset)
        except Untraceable as reason:
            reasons.append(str(reason))
        except Exception as error:  # it may object to stand-ins in any way
            reasons.append(f"an operation that has no rule ({type(error).__name__})")
        else:
            return graph
        return leaf

    statistic = each_reducer(statistic, attempt)
    details = (
        {"compiled": False, "not_compiled_because": reasons[0]} if reasons else {"compiled": True}
    )
    if not is_opaque(statistic):
        dataset = _only_what_is_read(statistic, dataset)
    return statistic, dataset, details


def _only_what_is_read(statistic: Statistic, dataset: Dataset) -> Dataset:
    """Let go of the user's objects and unread numbers, so that rows which are alike can merge."""
    leaves: list[Any] = list(statistic.reducers())
    if not all(hasattr(leaf, "keys") for leaf in leaves):
        return replace(dataset, members=())
    read = {key for leaf in leaves for key in (*leaf.keys, leaf.weights)}
    unread = set(dataset.measured) - read
    columns = {key: values for key, values in dataset.columns.items() if key not in unread}
    profiles = {key: profile for key, profile in dataset.profiles.items() if key not in unread}
    return replace(dataset, columns=columns, profiles=profiles, members=())


def _traced(function: Function, scheme: Scheme, dataset: Dataset) -> tuple[Statistic, Dataset]:
    if not function.may_compile:
        refuse("compile=False")
    if scheme.makes_new_datasets:  # a function that depends on its horizon must then be centred
        refuse(f"{type(scheme).__name__}, whose data sets differ in size")
    if "weights" in function.required or (function.takes_weights and scheme.gives_weights):
        refuse("a function that takes the weights itself")
    if as_the_caller_would(function.function) is not function.function:
        refuse("NumPy's floating-point errors, which the caller has set to be raised")
    recorder = Recorder(dataset, scheme)
    copy = guarded(function.function, repr(function))
    options = {"axis": 0} if "axis" in function.required else {}
    output = copy(*_stand_ins(recorder, function, dataset), **options)
    if (BY in dataset or GROUP in dataset) and function.is_total(dataset):  # now known to be pure
        recorder = Recorder(dataset, scheme)
        recorder.is_total = True
        output = copy(*_stand_ins(recorder, function, dataset), **options)
    nodes, extended = _nodes(output), recorder.dataset()
    names, estimate = read_output(function.call(next(dataset.arguments())))
    names = function.names_of(names, estimate)
    graph: Statistic = Collection(tuple(nodes), tuple(names))
    graph = pinned(graph if estimate.ndim else Pick(graph, names[0]), extended)
    _check(graph, function, dataset, extended, estimate)
    return graph, extended


def _stand_ins(recorder: Recorder, function: Function, dataset: Dataset) -> list[Any]:
    return [_stand_in(recorder, function, m, member) for m, member in enumerate(dataset.members)]


def _stand_in(recorder: Recorder, function: Function, m: int, member: Member) -> Any:
    is_pandas, content = member.library == "pandas", member.content
    if member.library not in ("numpy", "pandas") or content.ndim > 2:
        refuse(f"data from {member.library}")

    @functools.cache
    def column(j: int) -> Column:
        if (m, j) in (function.labels or ()):
            refuse("a use of the clusters' labels")
        known = content if content.ndim == 1 else (content.iloc if is_pandas else content)[:, j]
        known = known.reset_index(drop=True) if is_pandas else known
        position = Position(recorder.reader.places.index((m, j)))
        return Column(recorder, known, is_series=is_pandas, position=position)

    if content.ndim == 1:
        return column(0)
    if is_pandas:
        names = list(content.columns)
        return Frame(recorder, names, lambda name: column(names.index(name)))
    if content.shape[1] > _MOST_COLUMNS:
        refuse("so wide a matrix")
    return Matrix([column(j) for j in range(content.shape[1])])


def _nodes(output: Any) -> list[Statistic]:
    if isinstance(output, Value):
        return [output.node]
    if hasattr(output, "keys"):
        output = [value for _, value in output.items()]
    if not isinstance(output, list | tuple | np.ndarray):
        refuse("a result that is constant, or has a value for each row")
    return [node for entry in output for node in _nodes(entry)]


def _check(
    graph: Statistic, function: Function, dataset: Dataset, extended: Dataset, estimate: Array
) -> None:
    """Compare a graph with its function, on the data and on some resamples."""
    n = dataset.size
    picks = np.vstack([np.arange(n), np.random.default_rng(0).integers(n, size=(_CHECKS, n))])[None]
    found = compiled(graph, extended).evaluate(IndexBatch(SamplingDesign.of(extended), picks))[:, 0]
    outputs = (function.call(arguments) for arguments in dataset.take(picks[:, 1:]).arguments())
    actual = np.transpose(
        [estimate.ravel(), *(read_output(output)[1].ravel() for output in outputs)]
    )
    spread = np.fmax.reduce(actual, axis=1) - np.fmin.reduce(actual, axis=1)
    if estimate.ndim and (spread <= 1e-12 * np.abs(estimate.ravel())).any():
        refuse("a point of a curve that may be fixed")
    # The function's own rounding counts for nothing beside the spread of its replicates.
    tolerance = 1e-4 * spread[:, None] + 1e-13 * np.abs(actual)
    agrees = (
        (np.abs(found - actual) <= tolerance)
        | (found == actual)
        | (np.isnan(found) & np.isnan(actual))
    )
    if found.shape != actual.shape or not agrees.all() or not np.isfinite(estimate).all():
        refuse("a trace that disagrees with the function")
