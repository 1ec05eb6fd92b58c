"""The array type that every layer shares, and the axis letters used in comments.

G counts data sets of equal size that are analysed side by side (a "stack"), n their rows,
U their resampling units, B resamples, k features and c components of a statistic.
"""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
