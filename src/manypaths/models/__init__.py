"""Path generators, and the checks that say whether one resembles the history it imitates."""

from manypaths.models.bootstrap import BlockBootstrap
from manypaths.models.ou import OU
from manypaths.models.simulation import simulate
from manypaths.models.walks import GBM, RandomWalk

__all__ = ["GBM", "OU", "BlockBootstrap", "RandomWalk", "simulate"]
