"""Find a maximum or minimum that is blended into a user's function, as in max − mean.

Such a blend leaves no atom in the replicates, but it has a kink: tie two rows at the top, and
raising one of them moves the maximum while lowering it does not.
"""

from collections.abc import Callable

import numpy as np

from restrap.arrays import Array
from restrap.data.table import Table

_NUDGES = np.array([0, 1, -1, 2, -2])
_STEP = 1e-3  # of the spacing between the outermost values
_MOST_COLUMNS = 3


def pull_of_extremes(table: Table, evaluate: Callable[[Table], Array], count: int) -> Array:
    """Give each figure's kink, times the spacing of the outermost values."""
    pull = np.zeros(count)
    for key in table.measured[:_MOST_COLUMNS] if table.size >= 8 else ():
        (values,) = table[key]
        if not np.isfinite(values).all() or (values == values.round()).all():
            continue  # the function may rely on whole numbers
        for sign in (1, -1):
            outer = np.argpartition(sign * values, -4)[-4:]
            fourth, *_, second, first = outer[np.argsort(sign * values[outer])]
            nudged = np.tile(values, (len(_NUDGES), 1))
            nudged[:, second] = (
                values[first] + _NUDGES * _STEP * (values[first] - values[fourth]) / 2
            )
            try:
                tied, up, down, far_up, far_down = evaluate(table.replacing({key: nudged})).T
            except Exception:  # it may reject values that are not in the data
                continue
            kink, twice = up + down - 2 * tied, far_up + far_down - 2 * tied
            # Twice the step doubles a kink, but not a jump or a smooth bend.
            straight = np.abs(twice - 2 * kink) < 0.1 * np.abs(kink)
            pull = np.maximum(pull, np.where(straight, np.abs(kink) / _STEP, 0))
    return pull
