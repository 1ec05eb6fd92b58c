"""Evaluators made of other evaluators."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset, Key
from restrap.schemes.base import Reading
from restrap.schemes.batch import Batch
from restrap.statistics.evaluator import (
    Evaluator,
    Exact,
    Traits,
)
from restrap.statistics.means import Finish, Means, Size

Lists = Sequence[Sequence[Any]]  # for each part, one item for each of its components


class Rules(Protocol):
    """How the parts' components become the whole's."""

    side_by_side: bool  # they are passed on as they are

    def finish(self, values: Lists) -> Sequence[Any]: ...

    def carried(self, facts: Lists) -> Sequence[Any]: ...


def joined(
    parts: Sequence[Means], finishes: Sequence[Finish], last: Callable[[Lists], Sequence[Any]]
) -> Finish:
    """Return one finish for functions of means whose features lie end to end."""
    edges = itertools.accumulate((len(part.parts) for part in parts), initial=0)
    steps = list(zip(finishes, itertools.pairwise(edges), strict=True))

    def finish(means: Sequence[Any], size: Size) -> Sequence[Any]:
        return last([own(means[first:end], size) for own, (first, end) in steps])

    return finish


class Parts(Evaluator):
    """Evaluates each part on the same batch, and then applies the rules."""

    def __init__(
        self, dataset: Dataset, rules: Rules, parts: Sequence[Evaluator], traits: list[Traits]
    ) -> None:
        self.dataset, self.traits, self._rules, self._parts = dataset, traits, rules, parts
        reading = [part.reading for part in parts]
        levels: dict[Key, list[float]] = {}
        for part in parts if all(part.levels for part in parts) else ():
            for key, own in part.levels.items():
                levels.setdefault(key, []).extend(own)
        self.levels = levels
        # So that a mean's interval does not depend on what is asked for beside it.
        self.has_errors = rules.side_by_side and any(part.has_errors for part in parts)
        self.lacks_some_errors = not all(p.has_errors and not p.lacks_some_errors for p in parts)
        # Order statistics alone keep the joint law only if every part reads the same column.
        ranks = {rank for own in reading for rank in own.ranks} if len(levels) == 1 else ()
        self.reading = Reading(
            weights=any(own.weights for own in reading),
            rows=any(own.rows for own in reading),
            ranks=tuple(sorted(ranks)),
            width=sum(own.width for own in reading),
        )

    def _finished(self, values: Lists) -> Array:
        return np.array(self._rules.finish(values))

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
