"""The record of everything tried under a strategy's name."""

from manypaths.registry.encoding import data_hash
from manypaths.registry.history import Terms
from manypaths.registry.stages import Stage
from manypaths.registry.store import Registry

__all__ = ["Registry", "Stage", "Terms", "data_hash"]
