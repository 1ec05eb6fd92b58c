"""What to estimate, and how statistics combine: as parts plus a finish.

The parts share their resamples. Functions of means combine into one function of means.
"""

import copy
import itertools
import math
import numbers
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from restrap.data.dataset import FEATURES, Dataset
from restrap.data.reader import ColumnReader
from restrap.statistics.evaluator import (
    Evaluator,
    Proportion,
    Quantile,
    Traits,
)
from restrap.statistics.means import Means
from restrap.statistics.parts import Lists, Parts, joined

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class Statistic(ABC):
    """What to estimate. Statistics combine with each other and with numbers by ``+ - * /``.

    Examples
    --------
    >>> import restrap as rs
    >>> skew = rs.stats.mean() - rs.stats.median()
    >>> rs.bootstrap([1, 2, 3, 4, 10], skew, rng=1).estimate
    1.0
    """

    opaque = False  # evaluating runs Python code of the user's for each resample
    stacks = True  # one evaluator can serve several data sets
    merges_rows = True  # identical rows may be held as one, with a frequency
    weights: Any = None  # a column, or an array
    __array_ufunc__ = None  # so that a NumPy number on the left defers to us

    @abstractmethod
    def request(self, reader: ColumnReader) -> "Statistic":
        """Ask for columns, and give the statistic that remembers them."""

    def weight_columns(self) -> list[Any]:
        """List the weights of each part, with None for a part that has none."""
        return [self.weights]

    def pinned(self, dataset: Dataset) -> "Statistic":
        """Return the statistic with whatever it learns from the original data fixed."""
        return self

    @abstractmethod
    def bind(self, dataset: Dataset) -> Evaluator:
        """Prepare to evaluate on a table's resamples."""

    def on(self, dataset: Dataset) -> Evaluator:
        """Bind to a table, or to the features that are left of a stream."""
        if not dataset.pilots:
            return self.bind(dataset)
        evaluator = self.bind(dataset.pilots[dataset.group_key])
        evaluator.adopt(np.ascontiguousarray(np.moveaxis(dataset[FEATURES], -1, 0)), dataset)
        return evaluator

    def _combined(self, symbol: str, other: Any, *, reflected: bool = False) -> "Statistic":
        return arithmetic(symbol, *((other, self) if reflected else (self, other)))

    def __add__(self, other: Any) -> "Statistic":
        return self._combined("+", other)

    def __sub__(self, other: Any) -> "Statistic":
        return self._combined("-", other)

    def __mul__(self, other: Any) -> "Statistic":
        return self._combined("*", other)

    def __truediv__(self, other: Any) -> "Statistic":
        return self._combined("/", other)

    def __radd__(self, other: Any) -> "Statistic":
        return self._combined("+", other, reflected=True)

    def __rsub__(self, other: Any) -> "Statistic":
        return self._combined("-", other, reflected=True)

    def __rmul__(self, other: Any) -> "Statistic":
        return self._combined("*", other, reflected=True)

    def __rtruediv__(self, other: Any) -> "Statistic":
        return self._combined("/", other, reflected=True)

    def __neg__(self) -> "Statistic":
        return -1 * self


class Combination(Statistic):
    """Parts, and the rules that make components out of theirs."""

    side_by_side = False

    def __init__(self, parts: Sequence[Statistic]) -> None:
        self.parts = parts
        self.opaque = any(part.opaque for part in parts)
        self.stacks = all(part.stacks for part in parts)
        self.merges_rows = all(part.merges_rows for part in parts)

    @abstractmethod
    def finish(self, values: Lists) -> Sequence[Any]:
        """Return the components' values."""

    @abstractmethod
    def describe(self, parts: Sequence[Evaluator]) -> tuple[list[str], list[Traits], bool]:
        """Return the components' names and traits, and whether they are a single number."""

    def carried(self, facts: Lists) -> Sequence[Any]:
        """Return what still holds of facts about the parts' components: None by default."""
        return [None] * len(self.finish([[1.0] * len(own) for own in facts]))

    def _with(self, parts: Sequence[Statistic]) -> Self:
        changed = copy.copy(self)
        Combination.__init__(changed, parts)
        return changed

    def request(self, reader: ColumnReader) -> Statistic:
        return self._with([part.request(reader) for part in self.parts])

    def weight_columns(self) -> list[Any]:
        return [column for part in self.parts for column in part.weight_columns()]

    def pinned(self, dataset: Dataset) -> Statistic:
        return self._with([part.pinned(dataset) for part in self.parts])

    def bind(self, dataset: Dataset) -> Evaluator:
        parts = [part.bind(dataset) for part in self.parts]
        names, traits, scalar = self.describe(parts)
        means = [part for part in parts if isinstance(part, Means)]
        evaluator: Evaluator
        if len(means) == len(parts):
            finish = joined(means, [part.finish for part in means], self.finish)
            trials = joined(means, [part.trials for part in means], self.carried)
            features = [feature for part in means for feature in part.parts]
            evaluator = Means(dataset, features, finish, traits, trials)
        else:
            evaluator = Parts(dataset, self, parts, traits)
        evaluator.names, evaluator.scalar = names, scalar
        return evaluator


class Collection(Combination):
    """Named statistics side by side."""

    side_by_side = True

    def __init__(self, names: Sequence[str], parts: Sequence[Statistic]) -> None:
        super().__init__(parts)
        self.names = names

    def finish(self, values: Lists) -> Sequence[Any]:
        return [value for own in values for value in own]

    def carried(self, facts: Lists) -> Sequence[Any]:
        return self.finish(facts)

    def describe(self, parts: Sequence[Evaluator]) -> tuple[list[str], list[Traits], bool]:
        names = [
            name if part.scalar else f"{name}.{own}"
            for name, part in zip(self.names, parts, strict=True)
            for own in part.names
        ]
        return names, [traits for part in parts for traits in part.traits], False


class Arithmetic(Combination):
    """Two statistics, or a statistic and a number, joined by an operator."""

    def __init__(self, symbol: str, left: Statistic | float, right: Statistic | float) -> None:
        super().__init__([side for side in (left, right) if isinstance(side, Statistic)])
        self.symbol = symbol
        self._numbers = [None if isinstance(side, Statistic) else side for side in (left, right)]

    def _pairs(self, items: Lists, of_number: Callable[[float], Any]) -> Iterator[tuple[Any, Any]]:
        """Match the two sides' items, repeating a side that has one."""
        remaining = iter(items)
        left, right = (next(remaining) if n is None else [of_number(n)] for n in self._numbers)
        count = max(len(left), len(right))
        if {len(left), len(right)} - {1, count}:
            raise ValueError(
                f"Cannot apply {self.symbol} to statistics of {len(left)} and {len(right)} "
                "components; name the columns of each."
            )
        return ((left[j % len(left)], right[j % len(right)]) for j in range(count))

    def finish(self, values: Lists) -> Sequence[Any]:
        return [OPERATORS[self.symbol](a, b) for a, b in self._pairs(values, np.float64)]

    def carried(self, facts: Lists) -> Sequence[Any]:
        # A proportion that is only moved or stretched, as into a percentage, keeps its trials.
        left, right = self._numbers
        if right or (left and self.symbol != "/"):
            return [None if isinstance(fact, Proportion | Quantile) else fact for fact in facts[0]]
        return super().carried(facts)

    def describe(self, parts: Sequence[Evaluator]) -> tuple[list[str], list[Traits], bool]:
        def number(value: float) -> Traits:
            return Traits(smooth=True, low=value, high=value, positive=value > 0)

        shown = [
            [f"({name})" if isinstance(own, Arithmetic) else name for name in part.names]
            for own, part in zip(self.parts, parts, strict=True)
        ]
        names = [f"{a} {self.symbol} {b}" for a, b in self._pairs(shown, "{:g}".format)]
        pairs = self._pairs([part.traits for part in parts], number)
        traits = [combined_traits(self.symbol, a, b) for a, b in pairs]
        return names, traits, all(part.scalar for part in parts)


def combined_traits(symbol: str, left: Traits, right: Traits) -> Traits:
    """Return the traits of left ∘ right."""
    positive = left.positive and right.positive and symbol != "-"
    low, high = 0.0 if positive and symbol == "/" else -math.inf, math.inf
    no_effect = 0.0
    rounding = left.rounding + right.rounding if symbol in "+-" else 0.0
    if right.low == right.high != 0 or (left.low == left.high != 0 and symbol != "/"):
        # A number only moves or stretches the range.
        ends = itertools.product((left.low, left.high), (right.low, right.high))
        low, *_, high = sorted(OPERATORS[symbol](a, b) for a, b in ends)
        if left.no_effect or right.no_effect:
            sides = [side.no_effect or side.low for side in (left, right)]
            no_effect = OPERATORS[symbol](*sides)
    return Traits(
        smooth=left.smooth and right.smooth,
        quantile=left.quantile or right.quantile,
        extreme=left.extreme or right.extreme,
        opaque=left.opaque or right.opaque,
        low=low,
        high=high,
        positive=positive,
        quotient=left.quotient or right.quotient or symbol == "/",
        pivotal=left.pivotal and right.pivotal,
        no_effect=no_effect,
        rounding=rounding,
        on_curve=left.on_curve or right.on_curve,
    )


def contrast_traits(symbol: str, traits: Traits) -> Traits:
    """Return the traits of one group's statistic minus, or over, another group's."""
    return combined_traits(symbol, traits, traits)._replace(no_effect=float(symbol == "/"))


def arithmetic(symbol: str, left: Any, right: Any) -> Statistic:
    """Combine two operands, at least one of them a statistic."""
    for side in (left, right):
        if not isinstance(side, Statistic | numbers.Real):
            raise TypeError(
                f"A statistic combines by {symbol} with a number or another rs.stats statistic, "
                f"not {side!r}. Wrap a function as rs.stats.function(f)."
            )
    return Arithmetic(symbol, left, right)
