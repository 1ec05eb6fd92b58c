"""The one numeric predictor, where there is one, that a fitted curve can be drawn against."""

from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.table import FREQUENCY, Table
from restrap.models.base import Model
from restrap.models.design import VARIABLE, X, Y
from restrap.models.estimator import Estimator

_POINTS = 60


class Variable(NamedTuple):
    """The data (x, y) and their names; a grid over x, and the same as the model takes it."""

    data: tuple[Array, Array]
    names: tuple[str, str]
    grid: Array
    new_x: Any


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
        name, columns = model.design.variable, model.design.names
        if name is None:
            return None
        table = model.design.within_group(table)
        x = table[VARIABLE][0] if VARIABLE in table else table[X][0][:, columns.index(name)]
        y, names = table[Y][0], (name, model.design.spec.lhs.column_names[0])
    new_x = grid = np.linspace(x.min(), x.max(), _POINTS)
    if isinstance(model, Estimator):  # it may insist on the frame that it was fitted to
        new_x = table.members[0].take(np.zeros(_POINTS, np.intp), {0: grid})
    return Variable((x, y), names, grid, new_x)
