"""Path generators, and the checks that say whether one resembles the history it imitates."""

from manypaths.models.bootstrap import BlockBootstrap
from manypaths.models.checks import FitReport, check_fit
from manypaths.models.copula import Copula
from manypaths.models.garch import GARCH
from manypaths.models.hmm import HMM
from manypaths.models.markov import MarkovChain
from manypaths.models.ou import OU
from manypaths.models.ranking import suggest
from manypaths.models.simulation import simulate
from manypaths.models.walks import GBM, RandomWalk

__all__ = [
    "GARCH",
    "GBM",
    "HMM",
    "OU",
    "BlockBootstrap",
    "Copula",
    "FitReport",
    "MarkovChain",
    "RandomWalk",
    "check_fit",
    "simulate",
    "suggest",
]
