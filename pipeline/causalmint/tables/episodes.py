"""The episodes of a real series: their lengths, their subjects, and which are held out.

A series is an array x(episode, time, variable), whose episodes are padded with NaN to one length.
For privacy, each episode is taken to be about one subject, such as a patient, whatever the source
describes. The coordinate `subject` can say that several episodes are about the same one.

Whatever is released must be an aggregate over a minimum number of subjects, the minimum group
size. See docs/privacy.md.
"""

import math

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

GROUP_SIZE = 5
"""The minimum group size of a source that has enough subjects."""
FEWEST_PEOPLE = 20
"""The fewest subjects that a source about people must have to be released."""
FEWEST_TO_HOLD_OUT = 10
"""With fewer subjects than this, none is held out."""
HELD_OUT_SHARE = 0.2
LARGEST_SHARE = 0.05
"""The largest share of the fitted steps that one subject may give."""


def group_size_for(subject_count: int) -> int:
    """Return the minimum group size for a source with this many subjects.

    It is `GROUP_SIZE`, or a quarter of the subjects if that is fewer. A source with so few cannot
    hide any of them, and so it is not released if it is about people.
    """
    return min(GROUP_SIZE, math.ceil(subject_count / 4))


def minimum_group_size(real: xr.Dataset) -> int:
    """Return the fewest subjects of this series from which a released value may be computed."""
    return group_size_for(len(np.unique(subjects_of(real))))


def subjects_of(real: xr.Dataset) -> NDArray[np.int64]:
    """Return a number for each episode, which is the same for the episodes of one subject."""
    if "subject" in real.coords:
        return np.asarray(real["subject"].values, dtype=np.int64)
    return np.arange(real.sizes["episode"])


def episode_lengths(x: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return the length of each episode of x(episode, time, variable), up to its last value."""
    return lengths_from_mask(np.asarray(np.isfinite(x).any(axis=2)))


def lengths_from_mask(has_value: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return the length of each episode, up to the last step at which has_value(episode, time)."""
    step_numbers = np.arange(1, has_value.shape[1] + 1)
    return np.asarray((has_value * step_numbers).max(axis=1))


def held_out_episodes(real: xr.Dataset, lags: int) -> NDArray[np.bool_]:
    """Say which episodes a generator must never see, so that disclosure can be measured.

    They are those of a fifth of the subjects who have more than `lags` steps in an episode. With
    under ten such subjects, none is held out. The choice depends on no seed of the user's, so that
    trying other seeds cannot find a flattering one.
    """
    subjects = subjects_of(real)
    is_long_enough = episode_lengths(real["x"].values) > lags
    candidates = np.unique(subjects[is_long_enough])
    if len(candidates) < FEWEST_TO_HOLD_OUT:
        return np.zeros(len(subjects), dtype=bool)
    shuffled = np.random.default_rng(0).permutation(candidates)
    held_out_count = round(HELD_OUT_SHARE * len(candidates))
    return np.isin(subjects, shuffled[:held_out_count])


def fitted_part(real: xr.Dataset, lags: int) -> xr.Dataset:
    """Return what a generator may learn from: no held-out episode, and not too much of any other.

    A source that is too small to hold any episode out is used whole.
    """
    held_out = held_out_episodes(real, lags)
    if not held_out.any():
        return real
    return _limit_contributions(real.isel(episode=~held_out), lags)


def reported_part(real: xr.Dataset, lags: int) -> xr.Dataset:
    """Return what a report may describe: all subjects, but not too much of any, as in a fit."""
    if not held_out_episodes(real, lags).any():
        return real
    return _limit_contributions(real, lags)


def _limit_contributions(real: xr.Dataset, lags: int) -> xr.Dataset:
    """Keep each subject's first steps, so that none has over `LARGEST_SHARE` of all that are kept.

    Twice an even share is allowed, where that is more. An episode of at most `lags` steps gives no
    window to fit, so its steps are not counted.
    """
    lengths = episode_lengths(real["x"].values)
    subjects = subjects_of(real)
    by_subject = pd.Series(np.where(lengths > lags, lengths, 0)).groupby(subjects)
    totals = by_subject.sum().to_numpy()
    share = max(LARGEST_SHARE, 2 / np.count_nonzero(totals))
    # Lowering the limit lowers the sum of what is kept, and so may lower the limit again.
    limit = int(totals.max())
    while limit > share * totals.clip(max=limit).sum():
        limit = int(share * totals.clip(max=limit).sum())

    earlier_steps = by_subject.shift(fill_value=0).groupby(subjects).cumsum().to_numpy()
    allowed_steps = limit - earlier_steps
    is_kept = np.arange(real.sizes["time"]) < allowed_steps[:, None]
    x = np.where(is_kept[..., None], real["x"].values, np.nan)
    kept_lengths = episode_lengths(x)
    limited = real.assign(x=real["x"].copy(data=x))
    return limited.isel(episode=kept_lengths > 0, time=slice(kept_lengths.max()))
