"""The error that a model will make on new data."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from restrap.data.dataset import BY, Dataset, split
from restrap.display.canvas import Axes
from restrap.display.forest import prediction_errors
from restrap.display.tables import Report, frame, label, rounded
from restrap.engine.refits import Refits, Scores
from restrap.engine.runner import SERIAL, spans
from restrap.engine.stopping import check_stop
from restrap.errors import BootstrapFailure, warn
from restrap.floating import quietly
from restrap.frozen import Frozen
from restrap.inference.evidence import MOST_RESAMPLES
from restrap.inference.generalisation import Errors, estimates, monte_carlo_errors
from restrap.models.base import Model
from restrap.models.losses import Loss, as_loss
from restrap.schemes.base import Scheme
from restrap.schemes.randomness import NEW_NOISE, RandomKey
from restrap.schemes.rows import IID, Cluster, Stratified
from restrap.verbs.arguments import as_scheme
from restrap.verbs.call import Call
from restrap.verbs.regression import as_model

_PARTS = 20  # of the refits: the pieces of work, and the groups of the Monte Carlo jackknife
_MOST_FAILED = 0.1


def prediction_error(
    data: Any,
    model: Any = None,
    *,
    loss: Any = None,
    scheme: Scheme | None = None,
    by: Any = None,
    n_resamples: int = 200,
    rng: int | np.random.Generator | None = None,
    workers: Any = None,
    nan_policy: str = "raise",
    progress: bool | None = None,
) -> "PredictionError":
    """Estimate the error that a model will make on new data, from one set of refits.

    Parameters
    ----------
    data, model
        As for `regression`. A scikit-learn estimator or pipeline is cloned. The keywords not
        listed here are those of `bootstrap`.
    loss : str or callable, optional
        "squared_error", "absolute_error", "zero_one", "log_loss", "brier", or a function
        ``(truth, prediction)`` that gives each row's loss. "auc" gives the optimism alone. The
        default is "zero_one" for a classifier, and otherwise "squared_error". Rows count alike,
        whatever the model's weights.
    scheme : IID, Stratified or Cluster, optional
        With clusters, the error is that on new clusters.

    Returns
    -------
    PredictionError

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(30, 5)), rng.normal(size=30)
    >>> error = rs.prediction_error((X, y), rng=1)
    >>> error.apparent < error.point632_plus < error.out_of_bag
    True
    """
    call = Call(as_scheme(scheme), by, n_resamples, rng, workers, nan_policy, progress)
    if not isinstance(call.scheme, IID | Stratified | Cluster):
        raise ValueError(
            f"prediction_error needs whole rows left out, which {call.scheme} does not give. "
            "Use rs.IID(), rs.Stratified(...) or rs.Cluster(...)."
        )
    if n_resamples > MOST_RESAMPLES:
        raise ValueError(f"n_resamples is limited to {MOST_RESAMPLES:,}, not {n_resamples:,}.")
    model = as_model(model)
    measure = as_loss(loss or ("zero_one" if model.classifies else "squared_error"))
    with quietly():
        loaded = call.load(data, model, whole=True)
        model, dataset = loaded.statistic, loaded.dataset
        groups = (
            {None: _assessed(call, model, measure, dataset, call.random_key)} if by is None else {}
        )
        for code, rows in split(dataset[BY][0]).items() if by is not None else ():
            random_key = call.random_key.children(code)
            try:
                groups[loaded.levels[BY][code]] = _assessed(
                    call, model, measure, dataset.subset(rows), random_key
                )
            except ValueError as error:
                groups[loaded.levels[BY][code]] = _Assessed(_UNKNOWN, _UNKNOWN, 0, str(error))
    if all(own.reason for own in groups.values()):
        raise BootstrapFailure(next(iter(groups.values())).reason)
    about = {
        "model": repr(model),
        "loss": measure.name,
        "scheme": str(call.scheme),
        "seed": call.seed,
    }
    sizes = {"n_rows": loaded.rows, "n_omitted": loaded.omitted, "n_resamples": n_resamples}
    return PredictionError(groups, about | sizes)


class _Assessed(NamedTuple):
    errors: Errors
    mc_error: Errors
    n_failed: int
    reason: str | None = None


_UNKNOWN = Errors(*[math.nan] * len(Errors._fields))


def _assessed(
    call: Call, model: Model, loss: Loss, dataset: Dataset, random_key: RandomKey
) -> _Assessed:
    refits = Refits(model, loss, call.scheme, dataset, random_key)
    count, parts = call.n_resamples, dict[tuple[int, int], Scores]()

    def scored(batch: tuple[int, int]) -> Scores:
        check_stop()
        return refits.scores(*batch)

    def work(span: tuple[int, int]) -> Scores:
        batches = map(scored, spans(*span, refits.sampler.batch_size))
        return functools.reduce(Scores.merged, batches)

    pieces = spans(0, count, -(-count // _PARTS))
    runner = (
        call.runner if model.opaque or call.runner.is_executor or dataset.size > 5000 else SERIAL
    )
    runner.each(work, pieces, parts.__setitem__, compiled=not model.opaque)
    scores = [parts[piece] for piece in pieces]
    failed = sum(int(np.isnan(own.optimism).sum()) for own in scores)
    if failed:
        cause = next((f" ({own.failure})" for own in scores if own.failure), "")
        message = (
            f"{failed:,} of {count:,} refits failed{cause} and are left out. If a rare class or "
            "level drops out of resamples, use scheme=rs.Stratified(...)."
        )
        if failed > _MOST_FAILED * count:
            raise BootstrapFailure(message)
        warn(message)
    chance = 0.5
    if loss.wants != "score":
        chance = loss.no_information(
            refits.truth, refits.predicted, random_key.generator(NEW_NOISE)
        )
    known = (refits.apparent, chance, scores)
    return _Assessed(estimates(*known), monte_carlo_errors(*known), failed)


class PredictionError(Frozen):
    """Estimates of a model's error on new data. With ``by``, each is an array over ``names``.

    Attributes
    ----------
    apparent
        The full fit's mean loss on its own rows, which is too low.
    optimism, corrected
        How much a refit flatters its own resample, and apparent + optimism. For AUC, where
        higher is better, the optimism is negative.
    out_of_bag
        The leave-one-out bootstrap: each row's mean loss under the refits that did not see it.
    point632, point632_plus
        The blends of apparent and out_of_bag. Prefer .632+, which allows for overfitting.
    no_information, overfitting_rate
        The loss if responses were unrelated to predictors, and how near to it out_of_bag is.
    mc_error
        The Monte Carlo errors, under the same names.

    Examples
    --------
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]}
    >>> error = rs.prediction_error(data, "y ~ x", rng=1)
    >>> error.corrected > error.apparent, error.mc_error.apparent
    (True, 0.0)
    """

    _groups: dict[Any, _Assessed]
    about: dict[str, Any]

    def __init__(self, groups: dict[Any, _Assessed], about: dict[str, Any]) -> None:
        vars(self).update(_groups=groups, about=about)

    def _across(self, values: Sequence[Any]) -> Any:
        return values[0] if None in self._groups else np.array(values)

    def __getattr__(self, name: str) -> Any:
        if name in Errors._fields:
            return self._across([getattr(own.errors, name) for own in self._groups.values()])
        if not name.startswith("_") and name in self.about:
            return self.about[name]
        raise AttributeError(f"A PredictionError has no attribute {name!r}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *Errors._fields, *self.about]

    @property
    def names(self) -> list[Any]:
        """The groups' labels."""
        return [group for group in self._groups if group is not None]

    @property
    def mc_error(self) -> Errors:
        return Errors(
            *map(self._across, zip(*(own.mc_error for own in self._groups.values()), strict=True))
        )

    @property
    def n_failed(self) -> int:
        """The number of refits that failed."""
        return sum(own.n_failed for own in self._groups.values())

    def records(self) -> list[dict[str, Any]]:
        """Return a dict for each group and estimate."""
        return [
            {
                "group": group,
                "name": name,
                "estimate": value,
                "mc_error": error,
                "reason": own.reason,
            }
            for group, own in self._groups.items()
            for name, value, error in zip(Errors._fields, own.errors, own.mc_error, strict=True)
            if not math.isnan(value) or (own.reason and name == "apparent")
        ]

    def to_frame(self) -> Any:
        """Return `records` as a pandas frame."""
        return frame(self.records(), "pandas")

    def report(self) -> Report:
        """Return the printed table."""
        title = (
            "Prediction error of {model} on {n_rows:,} rows, by {loss}: {scheme}, "
            "{n_resamples:,} refits, seed {seed}"
        ).format(**self.about)
        grouped = None not in self._groups
        rows = [
            [label(own["group"])] * grouped
            + [
                own["name"],
                f"{own['estimate']:.4g}",
                rounded(own["mc_error"], 10 * own["mc_error"]),
            ]
            for own in self.records()
        ]
        notes = [
            f"{label(group)}: {own.reason}" for group, own in self._groups.items() if own.reason
        ]
        if self.about["n_omitted"]:
            notes.append(f"{self.about['n_omitted']:,} rows with missing values were left out.")
        header = ["group"] * grouped + ["name", "estimate", "Monte Carlo error"]
        return Report([title], header, rows, [False] * (1 + grouped) + [True, True], notes)

    def plot(self, *, ax: "Axes | None" = None) -> Axes:
        """Draw the estimates side by side, and give the Matplotlib axes.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
        >>> rs.prediction_error((x, y), rng=1).plot(ax=Figure().subplots()).get_xlabel()
        'squared error'
        """
        return prediction_errors(ax, self.records(), self.about)
