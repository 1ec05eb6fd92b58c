"""A user's function of a result's components, as a program."""

import contextlib
import copy
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.errors import one_of
from restrap.statistics.delta import stacked
from restrap.statistics.dual import Dual, gradient, plain
from restrap.statistics.function import NUMERICAL_ERRORS, read_output
from restrap.statistics.graph import Input, Statistic
from restrap.statistics.program import Program
from restrap.statistics.traits import Exact, Traits, traits_of

_STEP = 1e-3  # of a standard error, for central differences


class _Named(np.ndarray[Any, Any]):
    """An array whose entries can also be read by name."""

    places: dict[str, int] = {}  # noqa: RUF012

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.places:
            one_of("component", key, self.places)
        found = np.asarray(self)[self.places[key] if isinstance(key, str) else key]
        return (
            found.view(_Named) if self.dtype == object and isinstance(found, np.ndarray) else found
        )

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **options: Any) -> Any:  # type: ignore[override]
        arrays = [np.asarray(x) if isinstance(x, _Named) else x for x in operands]
        if self.dtype != object or method != "__call__" or function.signature:
            return getattr(function, method)(*arrays, **options)
        # NumPy would look for a method of the same name on each stand-in.
        boxed = [np.array([x], object) if isinstance(x, Statistic) else x for x in arrays]
        return np.frompyfunc(function, len(arrays), 1)(*boxed).view(_Named)


class Applied(NamedTuple):
    """A function's outputs, with their names if it gave any."""

    program: Program
    names: list[str] | None
    shape: tuple[int, ...]


def applied(function: Callable[[Any], Any], names: Sequence[str] | None, points: Array) -> Applied:
    """Return a function of some inputs, which it reads by place or name, or as one number.

    points (k, m) holds those inputs' estimates, and then a few of their replicates. The function
    is called on stand-ins that record its arithmetic. If the record does not give its values at
    every point, it is called on each resample.
    """
    places = {name: j for j, name in enumerate(names or ())}

    def call(values: Array) -> Any:
        if names is None:
            return function(values[0])
        named = values.copy().view(_Named)
        named.places = places
        return function(named)

    began = time.perf_counter()
    output_names, estimate = read_output(call(points[:, 0]))
    calls = _Calls(call, estimate.size, points, time.perf_counter() - began)
    if not estimate.size:
        raise ValueError("The function returned no numbers.")
    try:
        stand_ins = np.empty(len(points), object)
        stand_ins[:] = list(map(Input, range(len(points))))
        program = Program(_nodes(call(stand_ins)))
        traced, actual = np.array(program.values(points)), np.array(calls.values(points))
        known = np.isfinite(traced) | np.isfinite(actual)
        if np.allclose(traced[known], actual[known], rtol=1e-9, atol=0):
            return Applied(program, output_names, estimate.shape)
    except Exception:  # it may object to stand-ins in any way
        pass
    return Applied(calls, output_names, estimate.shape)


def _nodes(output: Any) -> list[Statistic]:
    if isinstance(output, Statistic):
        return [output]
    entries = [value for _, value in output.items()] if hasattr(output, "keys") else output
    return [node for entry in entries for node in _nodes(entry)]


class _Calls(Program):
    """Calls the function on each resample, and differentiates it by central differences."""

    def __init__(
        self, call: Callable[[Array], Any], count: int, points: Array, seconds: float
    ) -> None:
        self._call, self._points, self.seconds = call, points, seconds
        self._places = {j: j for j in range(len(points))}  # of the arguments, among the inputs
        self._count, self._kept = count, list(range(count))
        self._found: dict[str, Any] = {}  # shared by the copies

    def only(self, outputs: Sequence[int]) -> Program:
        part = copy.copy(self)
        part._kept = [self._kept[k] for k in outputs]
        return part

    def renumbered(self, places: Mapping[int, int]) -> Program:
        part = copy.copy(self)
        part._places = dict(places)
        return part

    def _at(self, points: Array) -> Array:
        """Return all the outputs (c, m) at points (k, m)."""
        found = np.full((self._count, points.shape[1]), np.nan)
        for b in np.flatnonzero(~np.isnan(points).all(axis=0)):
            try:
                found[:, b] = read_output(self._call(points[:, b]))[1].ravel()
            except NUMERICAL_ERRORS:
                continue
        return found

    def _studied(self) -> tuple[Array, Array]:
        """Return which arguments each output reads (c, k), and whether it is never negative."""
        if not self._found:
            estimate = self._points[:, :1]
            usual = self._at(estimate)
            sizes = np.abs(estimate) + np.nanstd(self._points, axis=1, keepdims=True)
            is_read = np.zeros((self._count, len(estimate)), bool)
            for j in range(len(estimate)):  # move it far either way, and leave it unknown
                moved = estimate.repeat(5, axis=1)
                moved[j] += sizes[j] * [-10, -0.01, 0.01, 10, np.nan]
                found = self._at(moved)
                is_read[:, j] = ((found != usual) & ~(np.isnan(found) & np.isnan(usual))).any(
                    axis=1
                )
            is_read[~is_read.any(axis=1), 0] = True
            # If no arguments of either sign make it negative, it is a ratio such as an odds ratio.
            far_and_wide = self._at(
                sizes * np.random.default_rng(0).standard_cauchy((len(sizes), 50))
            )
            is_positive = (far_and_wide >= 0).all(axis=1) & (usual[:, 0] > 0)
            self._found.update(is_read=is_read, is_positive=is_positive)
        return self._found["is_read"][self._kept], self._found["is_positive"][self._kept]

    @property
    def inputs_read(self) -> list[list[int]]:
        return [
            sorted(self._places[j] for j in np.flatnonzero(row).tolist())
            for row in self._studied()[0]
        ]

    def values(self, inputs: Any) -> list[Any]:
        given = list(self._points[:, 0])
        for j, place in self._places.items():
            with contextlib.suppress(KeyError):  # none of these outputs reads it
                given[j] = inputs[place]
        shape = np.broadcast_shapes(*(np.shape(plain(x)) for x in given))
        points = stacked([plain(x) for x in given], shape).reshape(len(given), -1)
        outputs = list(self._at(points)[self._kept].reshape(-1, *shape))
        if not any(map(gradient, given)):
            return outputs
        slopes: list[dict[int, Array]] = [{} for _ in outputs]
        for j, x in enumerate(given):
            readers = np.flatnonzero(self._studied()[0][:, j]).tolist()
            for variable, error in gradient(x).items() if readers else ():
                step = np.zeros_like(points)
                step[j] = _STEP * np.broadcast_to(error, shape).ravel()
                rise = (self._at(points + step) - self._at(points - step))[self._kept] / (2 * _STEP)
                for k in readers:
                    slopes[k][variable] = rise[k].reshape(shape)
        return list(map(Dual, outputs, slopes))

    def traits(self, inputs: Any) -> list[Traits]:
        return [
            traits_of(None, [inputs[j] for j in read])._replace(
                low=0.0 if positive else -np.inf, on_curve=True
            )
            for read, positive in zip(self.inputs_read, self._studied()[1], strict=True)
        ]

    def exact(self, *inputs: Any) -> list[Exact | None]:
        return [None] * len(self._kept)
