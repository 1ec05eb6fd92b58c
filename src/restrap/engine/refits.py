"""Fit a model to each resample, and score it on all the rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.inference.generalisation import Scores
from restrap.kernels import ranks
from restrap.models.base import Model
from restrap.models.estimator import Estimator, Trained
from restrap.models.losses import Loss
from restrap.models.matrix import Y
from restrap.schemes.base import Reading, Scheme
from restrap.schemes.batch import Batch, OriginalSample, WeightBatch
from restrap.schemes.randomness import RandomKey
from restrap.statistics.function import NUMERICAL_ERRORS
from restrap.statistics.ranked import Ranked


class Refits:
    """A model, a loss and a scheme on one data set."""

    def __init__(
        self, model: Model, loss: Loss, scheme: Scheme, dataset: Dataset, random_key: RandomKey
    ) -> None:
        self.dataset, self.loss, self._model = dataset, loss, model
        if isinstance(model, Estimator):
            self.truth = np.ravel(np.asarray(next(dataset.arguments())[1]))
        else:
            self._fit = model.pinned(dataset).fit(dataset.in_scope(model.scope))
            self.truth = self._fit.dataset[Y][0]  # a group has its own scale(y)
        self._classes = np.unique(self.truth) if loss.wants != "prediction" else np.empty(0)
        if loss.wants in ("probabilities", "score"):
            self.truth = self._classes.searchsorted(self.truth)
        binary = len(self._classes) == 2 and (
            isinstance(model, Estimator) or [*self._classes] == [0, 1]
        )
        if (
            loss.wants != "prediction"
            and not binary
            and (loss.wants == "score" or not isinstance(model, Estimator))
        ):
            raise ValueError(f"loss={loss.name!r} needs a response of two classes, 0 and 1.")
        if loss.wants == "probabilities" and not (model.classifies or isinstance(model, Estimator)):
            raise ValueError(f"loss={loss.name!r} needs probabilities: use a binomial rs.GLM.")
        self.sampler = scheme.sampler(
            dataset, random_key, Reading(weights=True, rows=isinstance(model, Estimator))
        )
        self.predicted = next(self._predictions(OriginalSample(SamplingDesign.of(dataset))))
        if isinstance(self.predicted, Exception):
            raise self.predicted
        if loss.wants == "class" and not np.isin(self.predicted, self._classes).all():
            raise ValueError(
                f"loss={loss.name!r} needs a classifier; these predictions are not classes."
            )

    def _asked(self, trained: Trained) -> Array:
        """Return the kind of prediction that the loss wants."""
        wants, estimator = self.loss.wants, trained.estimator
        predictors = trained.inputs(next(self.dataset.arguments())[0])
        if wants in ("prediction", "class"):
            return np.ravel(estimator.predict(predictors))
        if not hasattr(estimator, "predict_proba"):
            if wants == "probabilities":
                raise TypeError(f"loss={self.loss.name!r} needs an estimator with predict_proba.")
            return np.ravel(getattr(estimator, "decision_function", estimator.predict)(predictors))
        probabilities = np.zeros((len(self.truth), len(self._classes)))
        seen = self._classes.searchsorted(getattr(estimator, "classes_", self._classes))
        probabilities[:, seen] = estimator.predict_proba(predictors)  # a resample may lack a class
        return probabilities[:, 1] if wants == "score" else probabilities

    def _predictions(self, batch: Batch) -> Iterator[Any]:
        """Return each refit's predictions for all the rows, or the error that stopped it."""
        if isinstance(self._model, Estimator):
            for stack in batch.datasets():
                for dataset in stack.unstacked():
                    try:
                        yield self._asked(self._model.trained(dataset))
                    except NUMERICAL_ERRORS as error:
                        yield error
            return
        all_means = self._fit.refitted_means(batch)
        failed = (np.isnan(all_means) & (batch.row_weights()[0] > 0)).any(axis=1)
        for means, has_failed in zip(all_means, failed.tolist(), strict=True):
            if has_failed:
                yield ValueError("the refit is separated or does not converge")
            elif self.loss.wants == "probabilities":
                yield np.c_[1 - means, means]
            else:
                yield np.round(means) if self.loss.wants == "class" else means

    def _areas(self, scores: Array, weights: Array) -> Array:
        """Return the AUC under each row of weights."""
        columns = [(scores[None].astype(np.float64), self.truth[None].astype(np.float64))]
        area = Ranked(
            self.dataset, columns, lambda batch, order: [ranks.auc(batch.weights, order)], []
        )
        return area.evaluate(WeightBatch(SamplingDesign.of(self.dataset), weights[None]))[0, 0]

    @property
    def apparent(self) -> float:
        """The full fit's score on its own rows."""
        if self.loss.wants == "score":
            return float(self._areas(self.predicted, np.ones((1, len(self.truth))))[0])
        return float(self.loss.rows(self.truth, self.predicted).mean())

    def scores(self, start: int, stop: int) -> Scores:
        """Score the refits on resamples start to stop."""
        batch = self.sampler.draw(start, stop)
        assert isinstance(batch, Batch)
        return self.scored(batch)

    def scored(self, batch: Batch) -> Scores:
        """Score the refits on a batch of resamples."""
        n, failure = len(self.truth), None
        everywhere = np.ones(n, bool)
        optimism, total, count = np.full(batch.shape[1], np.nan), np.zeros(n), np.zeros(n)
        pairs = zip(self._predictions(batch), batch.row_weights()[0], strict=True)
        for b, (predicted, weights) in enumerate(pairs):
            if isinstance(predicted, Exception):
                failure = predicted
                continue
            known = everywhere
            # A refit cannot predict a level that it lacks.
            if not isinstance(self._model, Estimator) and math.isnan(predicted.sum()):
                known = ~np.isnan(predicted).reshape(n, -1).any(axis=1)
                predicted = np.nan_to_num(predicted)
            if self.loss.wants == "score":
                optimism[b] = np.subtract(*self._areas(predicted, np.array([known * 1.0, weights])))
                continue
            losses, unseen = self.loss.rows(self.truth, predicted), weights == 0
            if known is not everywhere:
                losses, unseen = np.where(known, losses, 0), unseen & known
            optimism[b] = losses.sum() / np.count_nonzero(known) - losses @ weights / weights.sum()
            if math.isfinite(optimism[b]):
                total += losses * unseen
                count += unseen
        return Scores(np.where(np.isfinite(optimism), optimism, np.nan), total, count, failure)
