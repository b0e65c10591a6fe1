"""Random streams that depend on a seed and a purpose, never on order or on the number of workers."""

import zlib

import numpy as np

from glasswork.core.errors import check_count


def generator(seed: int | None, *purpose: int | str) -> np.random.Generator:
    """An independent stream for each `purpose`, such as `generator(seed, "trial", 7)`. None is a fresh seed."""
    if seed is not None:
        check_count("seed", seed, least=0)
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else int(part) for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def derive_seed(seed: int | None, *purpose: int | str) -> int:
    """The same, as a whole number for a library that wants one."""
    return int(generator(seed, *purpose).integers(2**31 - 1))
