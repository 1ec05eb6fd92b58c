"""The public names."""

from restrap import stats
from restrap.errors import BootstrapFailure, BootstrapWarning
from restrap.inference.diagnostics import Diagnostic
from restrap.inference.interval import Interval
from restrap.inference.jackknife import Jackknife
from restrap.models.curve import Curve
from restrap.models.glm import GLM
from restrap.models.least_squares import LeastSquares
from restrap.result import Result
from restrap.schemes.bags import LittleBags
from restrap.schemes.blocks import Blocks
from restrap.schemes.exhaustive import Exhaustive
from restrap.schemes.parametric import Parametric
from restrap.schemes.residuals import ParametricResidual, Residual
from restrap.schemes.rows import IID, Cluster, Pairs, Stratified
from restrap.schemes.sieve import Sieve
from restrap.schemes.subsample import Subsample
from restrap.schemes.weights import Bayesian, Poisson
from restrap.schemes.wild import Wild
from restrap.statistics.base import Statistic
from restrap.study import Study
from restrap.verbs.bootstrap import bootstrap
from restrap.verbs.compare import compare
from restrap.verbs.coverage import coverage
from restrap.verbs.prediction_error import PredictionError, prediction_error
from restrap.verbs.regression import Band, Regression, regression

__all__ = [
    "GLM",
    "IID",
    "Band",
    "Bayesian",
    "Blocks",
    "BootstrapFailure",
    "BootstrapWarning",
    "Cluster",
    "Curve",
    "Diagnostic",
    "Exhaustive",
    "Interval",
    "Jackknife",
    "LeastSquares",
    "LittleBags",
    "Pairs",
    "Parametric",
    "ParametricResidual",
    "Poisson",
    "PredictionError",
    "Regression",
    "Residual",
    "Result",
    "Sieve",
    "Statistic",
    "Stratified",
    "Study",
    "Subsample",
    "Wild",
    "bootstrap",
    "compare",
    "coverage",
    "prediction_error",
    "regression",
    "stats",
]
