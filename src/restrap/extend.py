"""All that is needed to add a statistic or a scheme; docs/extending.md shows how."""

from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.schemes.base import Reading, Sampler, Scheme
from restrap.schemes.batch import WeightBatch
from restrap.schemes.randomness import RandomKey
from restrap.statistics.builtin import Builtin
from restrap.statistics.evaluator import Evaluator
from restrap.statistics.graph import Reducer
from restrap.statistics.means import Means
from restrap.statistics.traits import POSITIVE, SMOOTH, Traits

__all__ = [
    "POSITIVE",
    "SMOOTH",
    "Builtin",
    "Dataset",
    "Evaluator",
    "Means",
    "RandomKey",
    "Reading",
    "Reducer",
    "Sampler",
    "SamplingDesign",
    "Scheme",
    "Traits",
    "WeightBatch",
]
