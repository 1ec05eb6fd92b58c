"""Statistics made of parts plus a finish: dicts, arithmetic and contrasts.

The parts share their resamples. Functions of means combine into one function of means.
"""

import copy
import itertools
import math
import numbers
import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from restrap.arrays import Array
from restrap.data.source import Source
from restrap.data.table import Key, Table
from restrap.schemes.base import Needs
from restrap.schemes.batch import Batch
from restrap.statistics.base import (
    Evaluator,
    Exact,
    Proportion,
    Quantile,
    Statistic,
    Traits,
    finite_or_nan,
)
from restrap.statistics.means import Finish, Means, Size

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}

Lists = Sequence[Sequence[Any]]  # for each part, one item for each of its components


class Combination(Statistic):
    """Parts, and the rules that make components out of theirs."""

    def __init__(self, parts: Sequence[Statistic]) -> None:
        self.parts = parts
        self.opaque = any(part.opaque for part in parts)
        self.stacks = all(part.stacks for part in parts)
        self.merges_rows = all(part.merges_rows for part in parts)

    @abstractmethod
    def finish(self, values: Lists) -> Sequence[Any]:
        """Give the components' values."""

    @abstractmethod
    def describe(self, parts: Sequence[Evaluator]) -> tuple[list[str], list[Traits], bool]:
        """Give the components' names and traits, and whether they are a single number."""

    def carried(self, facts: Lists) -> Sequence[Any]:
        """Give what still holds of facts about the parts' components: None by default."""
        return [None] * len(self.finish([[1.0] * len(own) for own in facts]))

    def _with(self, parts: Sequence[Statistic]) -> Self:
        changed = copy.copy(self)
        Combination.__init__(changed, parts)
        return changed

    def request(self, source: Source) -> Statistic:
        return self._with([part.request(source) for part in self.parts])

    def pinned(self, table: Table) -> Statistic:
        return self._with([part.pinned(table) for part in self.parts])

    def bind(self, table: Table) -> Evaluator:
        parts = [part.bind(table) for part in self.parts]
        names, traits, scalar = self.describe(parts)
        means = [part for part in parts if isinstance(part, Means)]
        evaluator: Evaluator
        if len(means) == len(parts):
            finish = _joined(means, [part.finish for part in means], self.finish)
            trials = _joined(means, [part.trials for part in means], self.carried)
            features = [feature for part in means for feature in part.parts]
            evaluator = Means(table, features, finish, traits, trials)
        else:
            evaluator = _Parts(table, self, parts, traits)
        evaluator.names, evaluator.scalar = names, scalar
        return evaluator


def _joined(
    parts: Sequence[Means], finishes: Sequence[Finish], last: Callable[[Lists], Sequence[Any]]
) -> Finish:
    edges = itertools.accumulate((len(part.parts) for part in parts), initial=0)
    steps = list(zip(finishes, itertools.pairwise(edges), strict=True))

    def finish(means: Sequence[Any], size: Size) -> Sequence[Any]:
        return last([own(means[first:end], size) for own, (first, end) in steps])

    return finish


class _Parts(Evaluator):
    def __init__(
        self, table: Table, rules: Combination, parts: Sequence[Evaluator], traits: list[Traits]
    ) -> None:
        self.table, self.traits, self._rules, self._parts = table, traits, rules, parts
        needs = [part.needs for part in parts]
        levels: dict[Key, list[float]] = {}
        for part in parts if all(part.levels for part in parts) else ():
            for key, own in part.levels.items():
                levels.setdefault(key, []).extend(own)
        self.levels = levels
        # So that a mean's interval does not depend on what is asked for beside it.
        self.has_errors = isinstance(rules, Collection) and any(part.has_errors for part in parts)
        self.lacks_some_errors = not all(p.has_errors and not p.lacks_some_errors for p in parts)
        # Order statistics alone keep the joint law only if every part reads the same column.
        ranks = {rank for own in needs for rank in own.ranks} if len(levels) == 1 else ()
        self.needs = Needs(
            weights=any(own.weights for own in needs),
            rows=any(own.rows for own in needs),
            ranks=tuple(sorted(ranks)),
            width=sum(own.width for own in needs),
        )

    def _finished(self, values: Lists) -> Array:
        finished = np.array(self._rules.finish(values))
        return finished if isinstance(self._rules, Collection) else finite_or_nan(finished)

    def evaluate(self, batch: Batch) -> Array:
        return self._finished([list(part.evaluate(batch)) for part in self._parts])

    def evaluate_with_errors(self, batch: Batch) -> tuple[Array, Array]:
        def both(part: Evaluator) -> tuple[Array, Array]:
            if part.has_errors:
                return part.evaluate_with_errors(batch)
            values = part.evaluate(batch)
            return values, np.full_like(values, np.nan)

        values, errors = zip(*map(both, self._parts), strict=True)
        return np.concatenate(values), np.concatenate(errors)

    def leave_one_out(self) -> Array | None:
        values: list[Any] = [part.leave_one_out() for part in self._parts]
        return None if any(own is None for own in values) else self._finished(values)

    def exact(self, whole: Batch) -> Sequence[Exact]:
        return self._rules.carried([part.exact(whole) for part in self._parts])

    def series(self) -> Iterator[Array]:
        return itertools.chain.from_iterable(part.series() for part in self._parts)

    def failure(self) -> Exception | None:
        return next(filter(None, (part.failure() for part in self._parts)), None)


class Collection(Combination):
    """Named statistics side by side."""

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
    """Give the traits of left ∘ right."""
    positive = left.positive and right.positive and symbol != "-"
    low, high = 0.0 if positive and symbol == "/" else -math.inf, math.inf
    if right.low == right.high != 0 or (left.low == left.high != 0 and symbol != "/"):
        # A number only moves or stretches the range.
        ends = itertools.product((left.low, left.high), (right.low, right.high))
        low, *_, high = sorted(OPERATORS[symbol](a, b) for a, b in ends)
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
    )


def arithmetic(symbol: str, left: Any, right: Any) -> Statistic:
    """Combine two operands, at least one of them a statistic."""
    for side in (left, right):
        if not isinstance(side, Statistic | numbers.Real):
            raise TypeError(
                f"A statistic combines by {symbol} with a number or another rs.stats statistic, "
                f"not {side!r}. Wrap a function as rs.stats.function(f)."
            )
    return Arithmetic(symbol, left, right)
