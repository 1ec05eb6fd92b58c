"""The one numeric predictor, where there is one, that a fitted curve can be drawn against."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.members import TABLE_LIBRARIES, library_of
from restrap.data.source import Source
from restrap.data.table import FREQUENCY, Table
from restrap.models.base import Model
from restrap.models.design import X, Y
from restrap.models.estimator import Estimator
from restrap.statistics.base import Evaluator, Statistic

_RAW = "variable"
_POINTS = 60


class Variable(NamedTuple):
    """The data (x, y) and their names; a grid over x, and the same as the model takes it."""

    data: tuple[Array, Array]
    names: tuple[str, str]
    grid: Array
    new_x: Any


def _name_in_formula(model: Model) -> str | None:
    spec = None if isinstance(model, Estimator) else model.design.spec
    if spec is None or any(
        kind.value == "categorical" for kind, _ in spec.rhs.encoder_state.values()
    ):
        return None
    names = spec.rhs.variables_by_source.get("data", ())
    return str(*names) if len(names) == 1 else None


def with_variable(model: Model, data: Any) -> Statistic:
    """Keep x too where a formula has only functions of it, unless the data may be streamed."""
    eager = library_of(data) in TABLE_LIBRARIES and hasattr(data, "shape")
    return _WithVariable(model) if eager or isinstance(data, Mapping) else model


class _WithVariable(Statistic):
    def __init__(self, model: Model) -> None:
        self.model = model

    def request(self, source: Source) -> Model:
        model = self.model.request(source)
        name = _name_in_formula(model)
        if name is not None and name not in model.design.names:
            with contextlib.suppress(ValueError):  # text or dates, which the formula made numbers
                source.add(_RAW, source.floats(name), name)
        return model

    def bind(self, table: Table) -> Evaluator:
        raise AssertionError("request gives the model itself.")


def variable(model: Model, table: Table) -> Variable | None:
    """Find the variable in a model's data."""
    if FREQUENCY in table:  # streamed: the rows are gone
        return None
    if isinstance(model, Estimator):
        if len(model.titles) > 1 or model.classifies or not {0, 1} <= set(table.measured):
            return None
        x, y, names = table[0][0], table[1][0], (model.titles[0], "response")
    elif model.design.spec is None:
        if len(model.design.names) - model.design.intercept != 1:
            return None
        x, y, names = table[X][0][:, -1], table[Y][0], (model.design.names[-1], "response")
    else:
        name, columns = _name_in_formula(model), model.design.names
        if name is None or not (_RAW in table or name in columns):
            return None
        x = table[_RAW][0] if _RAW in table else table[X][0][:, columns.index(name)]
        y, names = table[Y][0], (name, model.design.spec.lhs.column_names[0])
    new_x = grid = np.linspace(x.min(), x.max(), _POINTS)
    if isinstance(model, Estimator):  # it may insist on the frame that it was fitted to
        new_x = table.members[0].take(np.zeros(_POINTS, np.intp), {0: grid})
    return Variable((x, y), names, grid, new_x)
