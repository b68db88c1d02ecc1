"""One variable's readings before they are put on a grid, and whose they are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from causalmint.sources.episodes import crowd_size

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Readings:
    """Finite values in the order of time, episode after episode."""

    values: NDArray[np.float64]
    episodes: NDArray[np.int64]
    """The episode of each value."""
    subjects: NDArray[np.int64]
    """The subject of each of the source's episodes, also of those without a value here."""

    @property
    def crowd(self) -> int:
        """On how many subjects a released value must rest."""
        return crowd_size(len(np.unique(self.subjects)))

    @cached_property
    def ordered(self) -> NDArray[np.float64]:
        """The values from least to greatest. Every order statistic comes from this one sort."""
        return np.sort(self.values)

    @property
    def median(self) -> float:
        """The middle value, or the mean of the two in the middle."""
        count = len(self.values)
        return float(self.ordered[(count - 1) // 2 : count // 2 + 1].mean())

    def quantile(self, share: float) -> float:
        """Return the value that is nearest to having this share of the others below it."""
        return float(self.ordered[round(share * (len(self.values) - 1))])

    def levels(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Return the distinct values in order, and the number of readings at each."""
        is_edge = np.ones(len(self.values) + 1, dtype=bool)
        is_edge[1:-1] = self.ordered[1:] != self.ordered[:-1]
        edges = np.flatnonzero(is_edge)
        return self.ordered[edges[:-1]], np.diff(edges)

    def where(self, chosen: Mask) -> Self:
        """Return only the chosen readings."""
        if chosen.all():
            return self
        return replace(self, values=self.values[chosen], episodes=self.episodes[chosen])

    def holders(self, chosen: Mask) -> int:
        """Return how many subjects have any of the chosen readings."""
        return len(np.unique(self.subjects[self.episodes[chosen]]))

    def are_rare(self, chosen: Mask) -> bool:
        """Say whether some subjects have the chosen readings, but less than a crowd."""
        return 0 < self.holders(chosen) < self.crowd

    def runs(self, chosen: Mask) -> int:
        """Return how many unbroken runs the chosen readings make."""
        continued = chosen[1:] & chosen[:-1] & (np.diff(self.episodes) == 0)
        return int(chosen.sum() - continued.sum())

    def beside(self, chosen: Mask) -> NDArray[np.float64]:
        """Return the values just before and just after each run of the chosen readings."""
        within = np.diff(self.episodes) == 0
        before = self.values[:-1][within & chosen[1:] & ~chosen[:-1]]
        after = self.values[1:][within & chosen[:-1] & ~chosen[1:]]
        return np.concatenate([before, after])
