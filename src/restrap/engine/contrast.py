"""Independent groups set against a baseline."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.engine.problem import GROUPS, LeftOut, Paired, Problem
from restrap.engine.runner import Runner
from restrap.statistics.base import OPERATORS, contrast_traits


def _shared(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Return the methods that all groups have. A test is inverted within one fit alone."""
    common = [name for name in lists[0] if all(name in methods for methods in lists)]
    return tuple(name for name in common if name != "inversion")


class Contrast(Problem):
    """Each later group minus, or over, the first. Every group has its own draws."""

    def __init__(
        self, groups: Sequence[Problem], symbol: str, codes: Sequence[int], of_row: Array
    ) -> None:
        self._groups, self._symbol, self._codes, self._of_row = groups, symbol, codes, of_row
        baseline, *others = groups
        width = len(baseline.names)
        least = [min(baseline, own, key=lambda group: group.terms.df).terms for own in others]
        terms = baseline.terms._replace(
            details={
                name: [own.terms.details[name] for own in groups] for name in baseline.terms.details
            },
            df=np.repeat([own.df for own in least], width),
            variance_ratio=np.repeat([own.variance_ratio for own in least], width),
            methods=_shared([group.terms.methods for group in groups]),
            preferred=_shared([group.terms.preferred for group in groups]),
            unlike_units=True,
            error_between_bags=None
            if baseline.terms.error_between_bags is None
            else self._combined_error(
                [own.estimate for own in groups],
                [np.asarray(own.terms.error_between_bags) for own in groups],
            ),
            scale=1.0,
            lone_strata=sum(group.terms.lone_strata for group in groups),
        )
        estimate = self._contrasted([group.estimate for group in groups])
        names = [*baseline.names] * len(others)
        super().__init__(names, sum(group.rows for group in groups), terms, estimate)
        self.traits = [contrast_traits(symbol, traits) for traits in baseline.traits] * len(others)
        self.scalar = baseline.scalar and len(others) == 1
        self.has_errors = all(group.has_errors for group in groups)
        self.ordered, self.lacks_some_errors = baseline.ordered, baseline.lacks_some_errors
        self.is_model = baseline.is_model
        self.draws = sum(group.draws for group in groups)
        self.batch_size = min(group.batch_size for group in groups)
        self.seconds = sum(group.seconds for group in groups)

    def _contrasted(self, values: Sequence[Array]) -> Array:
        return np.concatenate([OPERATORS[self._symbol](group, values[0]) for group in values[1:]])

    def _combined_error(self, values: Sequence[Array], errors: Sequence[Array]) -> Array:
        base, base_error = values[0], errors[0]
        if self._symbol == "-":
            return np.concatenate([np.hypot(error, base_error) for error in errors[1:]])
        pairs = zip(values[1:], errors[1:], strict=True)
        return np.concatenate(
            [np.hypot(e, own / base * base_error) / abs(base) for own, e in pairs]
        )

    @property
    def too_small(self) -> Any:
        return self.terms.df < 2  # the two groups pool their evidence

    def prepare(self, count: int, runner: Runner) -> None:
        for group in self._groups:
            group.prepare(count, runner)

    def replicates(self, start: int, stop: int) -> Array:
        return self.drawn(start, stop)()

    def drawn(self, start: int, stop: int) -> Callable[[], Array]:
        rests = [(group, group.drawn(start, stop)) for group in self._groups]
        return lambda: self._contrasted([group.adjusted(rest()) for group, rest in rests])

    def replicates_with_errors(self, start: int, stop: int) -> tuple[Array, Array]:
        drawn = [group.replicates_with_errors(start, stop) for group in self._groups]
        values = [group.adjusted(own) for group, (own, _) in zip(self._groups, drawn, strict=True)]
        return self._contrasted(values), self._combined_error(values, [own for _, own in drawn])

    def error(self) -> Array:
        estimates = [group.estimate for group in self._groups]
        return self._combined_error(estimates, [group.error() for group in self._groups])

    def nested(self, start: int, stop: int, count: int) -> Array:
        return self._contrasted([group.nested(start, stop, count) for group in self._groups])

    def nested_in_data(self, count: int) -> Array:
        return self._contrasted([group.nested_in_data(count) for group in self._groups])

    def leave_out(
        self, runner: Runner, groups: int = GROUPS, *, every_unit: bool = False
    ) -> LeftOut:
        parts = [group.leave_out(runner, groups, every_unit=every_unit) for group in self._groups]
        values, frequency = [], []
        for g, part in enumerate(parts):
            count = part.values.shape[1]
            held = [np.repeat(group.estimate[:, None], count, axis=1) for group in self._groups]
            values.append(self._contrasted([*held[:g], part.values, *held[g + 1 :]]))
            frequency.append(np.ones(count) if part.frequency is None else part.frequency)
        places, first = np.zeros(len(self._of_row), np.intp), 0
        for code, part in zip(self._codes, parts if every_unit else (), strict=False):
            own = part.order if part.groups is None else part.groups
            places[self._of_row == code] = first + (
                np.arange(part.edges[-1]) if own is None else own.astype(np.intp)
            )
            first += part.edges[-1]
        by_row = all(part.groups is None for part in parts)
        return LeftOut(
            np.hstack(values),
            np.append(0, np.concatenate([np.diff(part.edges) for part in parts]).cumsum()),
            np.concatenate([part.units for part in parts]),
            np.concatenate([part.df for part in parts]),
            np.concatenate(frequency),
            *((places, None) if by_row else (None, places)),
        )

    def exact(self) -> Sequence[Any]:
        baseline, *others = self._groups
        known = baseline.exact()
        return [
            Paired(
                self._symbol, (fact, base), (own.estimate[j : j + 1], baseline.estimate[j : j + 1])
            )
            if fact and base and (self._symbol == "-" or own.traits[j].positive)
            else None
            for own in others
            for j, (fact, base) in enumerate(zip(own.exact(), known, strict=True))
        ]

    def pull_of_extremes(self) -> Array:
        pulls = [group.pull_of_extremes() for group in self._groups]
        return self._combined_error([group.estimate for group in self._groups], pulls)

    def values_reached(self) -> tuple[Array, Array]:
        lowest, highest = super().values_reached()
        if self._symbol == "/":
            positive = [group.values_reached()[0] >= 0 for group in self._groups]
            lowest[np.concatenate([side & positive[0] for side in positive[1:]])] = 0
        return lowest, highest

    def effective_units(self) -> Array:
        baseline, *others = (group.effective_units() for group in self._groups)
        return np.concatenate([np.minimum(group, baseline) for group in others])

    def columns(self) -> Iterator[Array]:
        return itertools.chain.from_iterable(group.columns() for group in self._groups)

    def failure(self, replicate: int) -> Exception | None:
        return next(filter(None, (group.failure(replicate) for group in self._groups)), None)
