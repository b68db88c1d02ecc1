"""The random numbers of a sample, which depend on the seed and the sample's number alone.

They come from PCG64's raw output, which numpy keeps fixed; its distributions may change between
versions, and an old release must still replay.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from causalmint.generators.causaltime.core.clocks import readings

_START, _NOISE, _CLOCK = 0, 1, 2
CLOCK_STEPS = 2**32  # a sample starts at any of them, so every phase is as likely


def given(
    seed: int, samples: Sequence[int], steps: int, n: int, periods: Sequence[float]
) -> Tensor:
    """What enters each step from outside: (sample, step, draw then clock), from the burn-in on."""
    clock = readings(periods, clock_steps(seed, samples, range(steps)))
    return torch.cat([normal_draws(seed, samples, steps, n), clock], dim=2)


def start_positions(seed: int, samples: Sequence[int], count: int) -> NDArray[np.float64]:
    """(sample, count) in (0, 1), which pick the real windows that a sample may start from."""
    return np.stack([_uniform(seed, sample, _START, count) for sample in samples])


def clock_steps(seed: int, samples: Sequence[int], steps: range) -> Tensor:
    """(sample, step): what the clocks show, where 0 is the first step of the burn-in."""
    starts = np.stack([_uniform(seed, sample, _CLOCK, 1) for sample in samples]) * CLOCK_STEPS
    return torch.tensor(starts).long() + torch.tensor(steps)


def normal_draws(seed: int, samples: Sequence[int], steps: int, variables: int) -> Tensor:
    """Standard normal (sample, step, variable) on the CPU, from the first step of the burn-in."""
    draws = torch.empty(len(samples), steps * variables)
    for row, sample in zip(draws, samples, strict=True):
        row[:] = torch.special.ndtri(torch.from_numpy(_uniform(seed, sample, _NOISE, len(row))))
    return draws.view(len(samples), steps, variables)


def _uniform(seed: int, sample: int, stream: int, count: int) -> NDArray[np.float64]:
    bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(sample, stream)))
    return ((bits.random_raw(count) >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52
