"""The one numeric predictor, where there is one, that a fitted curve can be drawn against."""

from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.source import Source
from restrap.data.table import Table
from restrap.models.base import Model
from restrap.models.design import X, Y
from restrap.models.estimator import Estimator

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


def with_variable(model: Model, source: Source, table: Table, nan_policy: str) -> Table:
    """Give a table that also holds x where a formula has only functions of it, such as log(x)."""
    name = _name_in_formula(model)
    if name is None or name in model.design.names:
        return table
    try:
        source.add(_RAW, source.floats(name), name)
    except ValueError:  # text or dates, which the formula turned into numbers
        return table
    return source.table(nan_policy)


def variable(model: Model, table: Table) -> Variable | None:
    """Find the variable in a model's data."""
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
