"""The array type that every layer shares, and the axis letters used in comments.

G counts data sets of equal size that are analysed side by side (a "stack"), n their rows,
U their resampling units, B resamples, k features and c components of a statistic.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
Made = TypeVar("Made")


class Memo:
    """Keeps what was worked out from an array, so that every batch can share it."""

    def __init__(self) -> None:
        self._known: list[tuple[object, Hashable, Any]] = []

    def of(self, reader: object, make: Callable[[], Made], variant: Hashable = None) -> Made:
        """Return make(), called once for each source, which is matched by identity."""
        for known, known_variant, made in self._known:
            if known is reader and known_variant == variant:
                return made
        made = make()
        self._known.append((reader, variant, made))
        return made
