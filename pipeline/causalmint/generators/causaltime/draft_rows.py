"""A real series is laid out here for the linear regressions by which a model is drafted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from causalmint.tables.episodes import episode_lengths

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Rows:
    """These are the first steps of a series, with its episodes laid end to end."""

    x: Floats
    """The whole series, (episode, time, variable)."""
    episode: NDArray[np.int64]
    """The episode of each row."""
    elapsed: NDArray[np.int64]
    """The steps from the start of its episode to each row."""

    @classmethod
    def of(cls, x: Floats, most: int) -> Self:
        """Lay out at most so many steps of `x`. Long episodes are cut before any is left out."""
        lengths = episode_lengths(x)
        if lengths.sum() > most:
            lengths = lengths.clip(max=max(most // len(lengths), most // 20))
        episode, elapsed = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
        return cls(x, episode[:most], elapsed[:most])

    def normal_scores(self, column: int) -> Floats:
        """Return one variable as normal scores, which tame its tails, with NaN in its gaps."""
        values = self.x[self.episode, self.elapsed, column]
        has_value = np.isfinite(values)
        scores = np.full(len(values), np.nan)
        scores[has_value] = ndtri(rankdata(values[has_value]) / (has_value.sum() + 1))
        return scores

    def standard_scores(self, column: int) -> Floats:
        """Return one variable in standard deviations, without the outer 0.5% of each tail."""
        values = self.x[self.episode, self.elapsed, column].astype(np.float64)
        if np.isnan(values).all():
            return np.asarray(values)
        values = values.clip(*np.nanquantile(values, [0.005, 0.995]))
        return np.asarray((values - np.nanmean(values)) / (np.nanstd(values) or 1))

    def filled(self, scores: Floats) -> Floats:
        """Return scores(row) with the episode's last one in each gap, or 0 before its first."""
        is_known = np.isfinite(scores) | (self.elapsed == 0)
        last_known = np.maximum.accumulate(np.where(is_known, np.arange(len(scores)), 0))
        return np.nan_to_num(scores[last_known])


def regress(target: Floats, design: Floats) -> tuple[Floats, float]:
    """Return the residuals of a least-squares fit, and an unbiased estimate of their variance."""
    rows, regressors = design.shape
    gram = design.T @ design + 1e-8 * rows * np.eye(regressors)
    residuals = target - design @ np.linalg.solve(gram, design.T @ target)
    return residuals, float(residuals @ residuals / (rows - regressors))
