"""Fit a model to each resample, and score it on all the rows."""

import math

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.inference.generalisation import Scores
from restrap.kernels import ranks
from restrap.models.base import Model
from restrap.models.losses import Loss
from restrap.models.predictors import predictor
from restrap.schemes.base import Scheme
from restrap.schemes.batch import Batch, OriginalSample, WeightBatch
from restrap.schemes.randomness import RandomKey
from restrap.statistics.ranked import Ranked


class Refits:
    """A model, a loss and a scheme on one data set."""

    def __init__(
        self, model: Model, loss: Loss, scheme: Scheme, dataset: Dataset, random_key: RandomKey
    ) -> None:
        self.dataset, self.loss, self._predictor = dataset, loss, predictor(model, loss, dataset)
        self.truth = self._predictor.truth
        self.sampler = scheme.sampler(dataset, random_key, self._predictor.reading)
        self.predicted = next(
            self._predictor.predictions(OriginalSample(SamplingDesign.of(dataset)))
        )
        if isinstance(self.predicted, Exception):
            raise self.predicted
        if loss.wants == "class" and not np.isin(self.predicted, self._predictor.classes).all():
            raise ValueError(
                f"loss={loss.name!r} needs a classifier; these predictions are not classes."
            )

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
        pairs = zip(self._predictor.predictions(batch), batch.row_weights()[0], strict=True)
        for b, (predicted, weights) in enumerate(pairs):
            if isinstance(predicted, Exception):
                failure = predicted
                continue
            known = everywhere
            if self._predictor.marks_unknown and math.isnan(predicted.sum()):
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
