"""The episodes of a real series: their lengths, whose they are, and which are held out.

Episodes are padded with NaN to one length. Each is taken to be about one person, whatever the
source describes, unless the coordinate `subject` says that several are about the same one.
"""

import math

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

CROWD = 5
"""The fewest episodes on which anything that is released may rest."""
FEWEST_PEOPLE = 20
"""The fewest episodes of a source about people that may be released."""
FEWEST_TO_HOLD_OUT = 10
HELD_OUT_SHARE = 0.2
LARGEST_SHARE = 0.05  # of the steps that are learnt from, for any one subject


def crowd_size(episodes: int) -> int:
    """Return on how many of a source's episodes a released value must rest.

    It is `CROWD`, or a quarter of the episodes if that is fewer. A source with so few cannot hide
    any of them, and so it is not released if it is about people.
    """
    return min(CROWD, math.ceil(episodes / 4))


def episode_lengths(x: NDArray[np.float64]) -> NDArray[np.int64]:
    """Of x(episode, time, variable), each up to its last value."""
    return lengths_seen(np.asarray(np.isfinite(x).any(axis=2)))


def lengths_seen(seen: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return the length of each episode, where seen(episode, time) marks the steps with a value."""
    return np.asarray((seen * np.arange(1, seen.shape[1] + 1)).max(axis=1))


def subjects_of(real: xr.Dataset) -> NDArray[np.int64]:
    """Return a number for each episode, which is the same for the episodes of one subject."""
    if "subject" in real.coords:
        return np.asarray(real["subject"].values, dtype=np.int64)
    return np.arange(real.sizes["episode"])


def crowd_of(real: xr.Dataset) -> int:
    """Return on how many subjects of this source a released value must rest."""
    return crowd_size(len(np.unique(subjects_of(real))))


def held_out_episodes(real: xr.Dataset, lags: int) -> NDArray[np.bool_]:
    """Mark the episodes that a generator must never see, so that disclosure can be measured.

    They are those of a fifth of the subjects who have more than `lags` steps in an episode. With
    under ten such subjects, none is held out. The choice depends on no seed of the user's, so that
    trying other seeds cannot find a flattering one.
    """
    subjects = subjects_of(real)
    candidates = np.unique(subjects[episode_lengths(real["x"].values) > lags])
    if len(candidates) < FEWEST_TO_HOLD_OUT:
        return np.zeros(len(subjects), dtype=bool)
    shuffled = np.random.default_rng(0).permutation(candidates)
    return np.isin(subjects, shuffled[: round(HELD_OUT_SHARE * len(candidates))])


def fitted_part(real: xr.Dataset, lags: int) -> xr.Dataset:
    """Return what a generator may learn from: no held-out episode, and not too much of any other.

    A source that is too small to hold any episode out is used whole.
    """
    held_out = held_out_episodes(real, lags)
    return _cut_short(real.isel(episode=~held_out), lags) if held_out.any() else real


def reported_part(real: xr.Dataset, lags: int) -> xr.Dataset:
    """Return what a report may describe: all subjects, but not too much of any, as in a fit."""
    return _cut_short(real, lags) if held_out_episodes(real, lags).any() else real


def _cut_short(real: xr.Dataset, lags: int) -> xr.Dataset:
    """Keep each subject's first steps, so that none has over a twentieth of all that are kept.

    Twice an even share is allowed, where that is more.
    """
    lengths, subjects = episode_lengths(real["x"].values), subjects_of(real)
    by_subject = pd.Series(np.where(lengths > lags, lengths, 0)).groupby(subjects)
    totals = by_subject.sum().to_numpy()
    share = max(LARGEST_SHARE, 2 / np.count_nonzero(totals))
    most = int(totals.max())
    while most > share * totals.clip(max=most).sum():
        most = int(share * totals.clip(max=most).sum())
    earlier = by_subject.shift(fill_value=0).groupby(subjects).cumsum().to_numpy()
    is_kept = np.arange(real.sizes["time"]) < (most - earlier)[:, None]
    x = np.where(is_kept[..., None], real["x"].values, np.nan)
    kept_lengths = episode_lengths(x)
    cut = real.assign(x=real["x"].copy(data=x))
    return cut.isel(episode=kept_lengths > 0, time=slice(kept_lengths.max()))
