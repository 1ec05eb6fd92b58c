"""The public names."""

from restrap import stats
from restrap.errors import BootstrapFailure, BootstrapWarning
from restrap.inference.diagnostics import Diagnostic
from restrap.inference.interval import Interval
from restrap.inference.jackknife import Jackknife
from restrap.result import Result
from restrap.schemes.blocks import Blocks
from restrap.schemes.exhaustive import Exhaustive
from restrap.schemes.parametric import Parametric
from restrap.schemes.rows import IID, Cluster, Pairs, Stratified
from restrap.schemes.sieve import Sieve
from restrap.schemes.subsample import Subsample
from restrap.schemes.weights import Bayesian, Poisson
from restrap.statistics.base import Statistic
from restrap.verbs.bootstrap import bootstrap
from restrap.verbs.compare import compare

__all__ = [
    "IID",
    "Bayesian",
    "Blocks",
    "BootstrapFailure",
    "BootstrapWarning",
    "Cluster",
    "Diagnostic",
    "Exhaustive",
    "Interval",
    "Jackknife",
    "Pairs",
    "Parametric",
    "Poisson",
    "Result",
    "Sieve",
    "Statistic",
    "Stratified",
    "Subsample",
    "bootstrap",
    "compare",
    "stats",
]
