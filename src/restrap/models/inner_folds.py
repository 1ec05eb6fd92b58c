"""Keep the copies of a row in one fold of an estimator's own cross-validation.

Otherwise it is tested on rows that it was trained on, and tunes itself to overfit. This module
needs scikit-learn, so it is imported only for an estimator that follows that library.
"""

import copy
import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.multioutput import ClassifierChain, RegressorChain
from sklearn.preprocessing import TargetEncoder

from restrap.arrays import Array
from restrap.data.members import member
from restrap.models.nested import nested

Split = tuple[Array, Array]


class Origins(NamedTuple):
    """For each row of a resample, the row of the data that it copies, and that row's cluster."""

    rows: Array
    clusters: Array | None

    def part(self, positions: Array) -> "Origins":
        return Origins(
            self.rows[positions], None if self.clusters is None else self.clusters[positions]
        )


def keep_copies_together(estimator: Any, origins: Origins) -> None:
    """Change, in place, each cross-validation inside an estimator that will fit this resample."""
    samples = _Samples(origins)
    for part in nested(estimator):
        if not _cross_validates(part):
            continue
        if part.cv is None and type(part) in _WEIGHTED:
            part.__class__ = _WEIGHTED[type(part)]
        part.cv = _Folds(part, samples)


def _cross_validates(part: Any) -> bool:
    """Say whether an estimator splits its rows, and would take a splitter to do so."""
    if not hasattr(part, "get_params") or "cv" not in part.get_params(deep=False):
        return False
    is_chain = isinstance(part, ClassifierChain | RegressorChain)
    if isinstance(part.cv, str) or (part.cv is None and is_chain):  # "prefit", or no splitting
        return False
    return "cv_object" in getattr(part, "_parameter_constraints", {}).get("cv", ["cv_object"])


class _Samples:
    """A resample and the training sets cut from it, any of which a splitter may be handed."""

    def __init__(self, resample: Origins) -> None:
        self.known = [resample]

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # the clones of an inner estimator must see the outer one's training sets

    def identify(self, predictors: Any, response: Any) -> Origins:
        """Return the origins of some rows, which earlier steps may have transformed."""
        responses = _hashes(predictors if response is None else response)
        # Sets of one size differ in where their copies lie, and copies share their response.
        for origins in reversed(self.known):
            if len(origins.rows) == len(responses):
                _, firsts, inverse = np.unique(origins.rows, return_index=True, return_inverse=True)
                if np.array_equal(responses[firsts][inverse], responses):
                    return origins
        # Something else chose these rows, as bagging does. Equal rows are then taken for copies.
        return Origins(pd.factorize(_hashes(predictors) ^ responses)[0], None)


def _hashes(values: Any) -> Array:
    values = values.toarray() if scipy.sparse.issparse(values) else np.asarray(values)
    frame = pd.DataFrame(values.reshape(len(values), -1))
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


class _Folds:
    """An estimator's own splitter, applied to the distinct rows or clusters in their own order."""

    shuffle = False  # successive halving asks whether each call gives the same folds

    def __init__(self, owner: Any, samples: _Samples) -> None:
        self.samples = samples
        self._cv = owner.cv
        self._shuffles = isinstance(owner, TargetEncoder) and bool(owner.shuffle)
        judged = [owner, getattr(owner, "estimator", None)]
        self._classifies = any(
            hasattr(each, "__sklearn_tags__") and is_classifier(each) for each in judged
        )

    def _splitter(self, response: Any) -> Any:
        cv = self._cv
        if isinstance(cv, float):  # the share that TunedThresholdClassifierCV holds out
            return model_selection.StratifiedShuffleSplit(1, test_size=cv, random_state=0)
        if self._shuffles and isinstance(cv, numbers.Integral):
            return model_selection.KFold(cv, shuffle=True, random_state=0)
        return model_selection.check_cv(cv, response, classifier=self._classifies)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self._splitter(y).get_n_splits() if X is None else len(list(self.split(X, y)))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        origins = self.samples.identify(X, y)
        splits = list(self._splits(origins, None if y is None else np.asarray(y)))
        self.samples.known += [origins.part(train) for train, _ in splits]
        return iter(splits)

    def _splits(self, origins: Origins, response: Array | None) -> Iterator[Split]:
        splitter = self._splitter(response)
        if np.iterable(self._cv) or isinstance(splitter, model_selection.PredefinedSplit):
            for train, test in splitter.split():  # these name rows of the data
                yield _positions(origins.rows, train), _positions(origins.rows, test)
            return
        units = origins.rows if origins.clusters is None else origins.clusters
        distinct, firsts = np.unique(units, return_index=True)
        if isinstance(splitter, model_selection.KFold | model_selection.StratifiedKFold):
            splitter = copy.copy(splitter)
            splitter.n_splits = min(splitter.n_splits, len(distinct))
        if origins.clusters is not None and isinstance(splitter, model_selection.StratifiedKFold):
            # A cluster may hold several classes, so its first row cannot stand for it.
            balanced = model_selection.StratifiedGroupKFold(
                splitter.n_splits, shuffle=splitter.shuffle, random_state=splitter.random_state
            )
            yield from balanced.split(units, response, units)
            return
        for train, test in splitter.split(distinct, None if response is None else response[firsts]):
            yield _positions(units, distinct[train]), _positions(units, distinct[test])


def _positions(units: Array, chosen: Array) -> Array:
    return np.flatnonzero(np.isin(units, chosen))


class _LeavesCopiesOut:
    """Fits a ridge to the distinct rows, weighted by their counts.

    The coefficients are the same, and its quick leave-one-out formula drops all copies at once.
    """

    cv: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        folds, self.cv = self.cv, None
        rows = folds.samples.identify(X, y).rows
        _, firsts, inverse = np.unique(rows, return_index=True, return_inverse=True)
        weights = np.bincount(inverse, sample_weight)
        distinct = X.tocsr()[firsts] if scipy.sparse.issparse(X) else member(X).take(firsts, {})
        super().fit(distinct, np.asarray(y)[firsts], weights)  # type: ignore[misc]
        self.cv = folds
        return self


class _RidgeCV(_LeavesCopiesOut, RidgeCV):  # type: ignore[misc]
    pass


class _RidgeClassifierCV(_LeavesCopiesOut, RidgeClassifierCV):  # type: ignore[misc]
    pass


_WEIGHTED = {RidgeCV: _RidgeCV, RidgeClassifierCV: _RidgeClassifierCV}
