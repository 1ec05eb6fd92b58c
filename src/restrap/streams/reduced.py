"""The small table that a second pass leaves: rows that each stand for many."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.table import CLUSTER, FREQUENCY, Key, Table
from restrap.streams.survey import Survey

CELL = "cell"


def rows_of(cell: int, keys: Mapping[str, Any], totals: Mapping[str, Array]) -> Any:
    """Give a pandas frame of totals, indexed by the cell and the other keys."""
    import pandas as pd

    return pd.DataFrame({CELL: cell, **keys, **totals}).set_index([CELL, *keys])


def added(*frames: Any) -> Any:
    """Join such frames, adding the rows whose keys agree."""
    import pandas as pd

    joined = pd.concat(frames)
    return joined.groupby(level=list(range(joined.index.nlevels)), sort=False).sum()


def table_of(frame: Any, columns: Mapping[Key, Array], survey: Survey) -> Table:
    """Give the table of a frame's rows, with their labels, frequencies and the given columns."""
    import pandas as pd

    cell = frame.index.get_level_values(CELL).to_numpy()
    labels = {role: codes[cell] for role, codes in survey.codes().items()}
    if CLUSTER in frame.index.names:
        labels[CLUSTER] = pd.factorize(frame.index.get_level_values(CLUSTER), sort=True)[0]
    columns = {**columns, **labels, FREQUENCY: frame[FREQUENCY].to_numpy(np.float64)}
    return Table(columns, len(frame), survey.profiles, shuffled=True)
