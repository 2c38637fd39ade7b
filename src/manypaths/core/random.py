"""Seeded random streams. Each piece of work owns one, so scheduling cannot change a result."""

import zlib

import numpy as np

from manypaths.core.errors import whole_number


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """The generator for piece `index` of one kind of work; other purposes and indices are independent of it."""
    key = (zlib.crc32(purpose.encode()), index)
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(whole_number("seed", seed, 0), spawn_key=key)))
