"""The random numbers of a condition depend on a seed and on labels, and on nothing else.

They come from PCG64's raw output, which numpy keeps fixed, by arithmetic that every CPU rounds
alike. So a release's rows can be computed again bit for bit. Any change here breaks that.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy
from numpy.typing import NDArray

from causalmint.evaluation.statistics import Floats

QUANTILE_BITS = 16
QUANTILE_SPACING = 2.0**-20


@dataclass(frozen=True)
class Draws:
    """This gives the random numbers (sample, time) of one variable in one task."""

    seed: int
    task: int
    samples: Sequence[int]
    variable: str
    steps: int

    def uniform(self, purpose: str) -> Floats:
        """Return uniform numbers from 0 to under 1. Each purpose has numbers of its own."""
        return np.asarray(self._top_bits(purpose, 53) / 2.0**53)

    def normal(self, purpose: str) -> Floats:
        """Return standard normal numbers, each of which is one of 65,536 equally likely ones."""
        return np.asarray(_normal_quantiles()[self._top_bits(purpose, QUANTILE_BITS)])

    def for_all_samples(self, purpose: str) -> float:
        """Return one uniform number from 0 to under 1, which the task's samples share."""
        return digest(self.seed, purpose, self.task, self.variable) % 2**53 / 2.0**53

    def _top_bits(self, purpose: str, count: int) -> NDArray[np.int64]:
        keys = [(self.seed, purpose, self.task, sample, self.variable) for sample in self.samples]
        bits = np.stack([np.random.PCG64(digest(*key)).random_raw(self.steps) for key in keys])
        return (bits >> np.uint64(64 - count)).astype(np.int64)


def digest(*labels: object) -> int:
    """Return a random number of 256 bits, which is always the same for the same labels."""
    return int.from_bytes(hashlib.sha256(json.dumps(labels).encode()).digest(), "big")


@cache
def _normal_quantiles() -> Floats:
    """Return the quantiles, rounded so that the last bits of SciPy's do not count."""
    count = 2**QUANTILE_BITS
    exact = scipy.special.ndtri((np.arange(count) + 0.5) / count)
    return np.asarray(np.round(exact / QUANTILE_SPACING) * QUANTILE_SPACING)
