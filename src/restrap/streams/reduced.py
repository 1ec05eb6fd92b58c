"""The small table that a second pass leaves: rows that each stand for many."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import CLUSTER, FREQUENCY, Dataset, Key
from restrap.streams.first_pass import FirstPass

CELL = "cell"


def rows_of(cell: int, keys: Mapping[str, Any], totals: Mapping[str, Array]) -> Any:
    """Return a pandas frame with the keys, then the cell, then the totals."""
    import pandas as pd

    return pd.DataFrame({**keys, CELL: cell, **totals}, copy=False)


def joined(*frames: Any) -> Any:
    """Put such frames end to end."""
    import pandas as pd

    return pd.concat(frames, ignore_index=True)


def added(*frames: Any) -> Any:
    """Join such frames, adding the rows whose keys and cell agree."""
    keys = list(frames[0].columns[: frames[0].columns.get_loc(CELL) + 1])
    return joined(*frames).groupby(keys, sort=False, as_index=False).sum()


def dataset_of(frame: Any, columns: Mapping[Key, Array], first_pass: FirstPass) -> Dataset:
    """Return the table of a frame's rows, with their labels, frequencies and the given columns."""
    import pandas as pd

    cell = frame[CELL].to_numpy()
    labels = {role: codes[cell] for role, codes in first_pass.codes().items()}
    if CLUSTER in frame:
        labels[CLUSTER] = pd.factorize(frame[CLUSTER], sort=True)[0]
    columns = {**columns, **labels, FREQUENCY: frame[FREQUENCY].to_numpy(np.float64)}
    return Dataset(columns, len(frame), first_pass.profiles, shuffled=True)
