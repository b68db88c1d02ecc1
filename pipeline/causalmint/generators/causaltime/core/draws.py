"""The random numbers of a sample, which depend on the seed and the sample's number alone.

They come from PCG64's raw output, which numpy keeps fixed; its distributions may change between
versions, and an old release must still replay.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_START, _NOISE = 0, 1


def start_positions(seed: int, samples: Sequence[int]) -> NDArray[np.float64]:
    """For each sample a number in (0, 1), which picks its real starting window."""
    return np.concatenate([_uniform(seed, sample, _START, 1) for sample in samples])


def normal_draws(seed: int, samples: Sequence[int], steps: int, variables: int) -> Tensor:
    """Standard normal (sample, step, variable) on the CPU, from the first step of the burn-in."""
    draws = torch.empty(len(samples), steps * variables)
    for row, sample in zip(draws, samples, strict=True):
        row[:] = torch.special.ndtri(torch.from_numpy(_uniform(seed, sample, _NOISE, len(row))))
    return draws.view(len(samples), steps, variables)


def _uniform(seed: int, sample: int, stream: int, count: int) -> NDArray[np.float64]:
    bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(sample, stream)))
    return ((bits.random_raw(count) >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52
