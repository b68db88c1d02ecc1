"""Disclosure says whether samples give away which episodes their generator was fitted to.

This is a membership inference by distance to the closest record (Hilprecht et al., 2019). Some
episodes were held out of the fit at random. If the generator learnt only what the population has
in common, its samples come no nearer to a fitted episode than to a held-out one.

Each of two attacks gives every episode a score, which is low if samples lie unusually near it. A
one-sided Mann-Whitney test then asks whether the fitted episodes score lower. Passing is evidence
against these two attacks, and is no formal guarantee of privacy.

Series have the axes (run, time, variable), where a run is an episode or a sample. Gaps are NaN.
"""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import mannwhitneyu
from sklearn.metrics import pairwise_distances_chunked

from causalmint.errors import CausalmintError
from causalmint.tables.episodes import episode_lengths, held_out_episodes, subjects_of
from causalmint.tasks.graph.documents import Attack, Disclosure
from causalmint.tasks.graph.fidelity import WINDOW, Floats

SIGNIFICANCE = 0.002
"""An attack with a lower p-value has succeeded."""
FIRST_STEPS = 8
"""A sample is averaged over these, before a slow variable has drifted from where it began."""
FEWEST_NEIGHBOURS = 50
"""It takes this many windows to show how dense the samples are around a real one."""
FINEST_SCALE = 0.01
"""No unit of distance is less than this share of a variable's standard deviation."""
MOST_REAL_WINDOWS = 10_000
MOST_GENERATED_VALUES = 2_000_000
WORKING_MEGABYTES = 64
EPSILON = 1e-9
"""This is added to both distances of a ratio, so that two of zero have a ratio of one."""


def measure_disclosure(source: xr.Dataset, generated: Floats, lags: int) -> Disclosure | None:
    """Run both attacks with the observed variables of `generated` (sample, time, variable).

    A subject counts once, with the lowest score and the lowest distance of their episodes. The
    result is None if the source has too few episodes for any to have been held out.
    """
    is_held_out = held_out_episodes(source, lags)
    if not is_held_out.any():
        return None
    is_usable = episode_lengths(source["x"].values) > lags
    real = source["x"].values[is_usable]
    subjects = subjects_of(source)[is_usable]
    is_fitted = ~is_held_out[is_usable]
    is_fitted_subject = pd.Series(is_fitted).groupby(subjects).all()
    samples_per_episode = max(len(generated) // int(is_fitted.sum()), 2)

    def test(episodes: pd.DataFrame) -> Attack:
        by_subject = episodes.groupby(subjects).min()
        fitted = by_subject[is_fitted_subject].dropna()
        held_out = by_subject[~is_fitted_subject].dropna()
        return _mann_whitney(fitted, held_out)

    return Disclosure(
        fitted=int(is_fitted_subject.sum()),
        held_out=int((~is_fitted_subject).sum()),
        attacks={
            "averages": test(_attack_averages(real, generated, samples_per_episode)),
            "windows": test(_attack_windows(real, generated, samples_per_episode)),
        },
    )


def check_disclosure(disclosure: Disclosure) -> None:
    """Refuse samples on which either attack succeeds."""
    for name, attack in disclosure.attacks.items():
        if attack.p_value < SIGNIFICANCE:
            raise CausalmintError(
                "The samples disclose which episodes the generator was fitted to. By their "
                f"{name}, the {disclosure.fitted} fitted ones are told from the "
                f"{disclosure.held_out} held out with an AUROC of {attack.auroc:.2f} "
                f"(p = {attack.p_value:.1g}), where a blind guess scores 0.5.\n"
                "Leave out any variable that identifies an episode, give more episodes, or fit a "
                "smaller model.network with fewer model.refinement.updates."
            )


def _mann_whitney(fitted: pd.DataFrame, held_out: pd.DataFrame) -> Attack:
    """Test whether m fitted subjects score lower than n held out. The AUROC is U / (m n).

    Each row is a subject, with a `score` and the `distance` to the nearest sample.
    """
    method = "exact" if len(fitted) < 50 else "asymptotic"
    test = mannwhitneyu(held_out["score"], fitted["score"], alternative="greater", method=method)
    ratio = (fitted["distance"].median() + EPSILON) / (held_out["distance"].median() + EPSILON)
    return Attack(
        auroc=round(float(test.statistic) / (len(fitted) * len(held_out)), 3),
        p_value=float(f"{test.pvalue:.2g}"),
        distance_ratio=round(float(ratio), 3),
    )


def _attack_averages(real: Floats, generated: Floats, samples_per_episode: int) -> pd.DataFrame:
    """Return each episode's `score` and `distance`, from its averages and those of the samples.

    If samples followed episodes, each would have k = `samples_per_episode` of them. So the score
    is the mean distance to the nearest k / 2 samples, over that to those of ranks k + 1 to 3 k.
    Plain distance would mostly say who is typical.

    The unit of each variable is how much it usually differs between the two halves of a run. So a
    slow variable, such as body weight, counts for as much as it identifies.
    """
    unit = np.hypot(_unit(_drift(real), generated), _unit(_drift(generated), generated))
    centre = generated.mean(axis=(0, 1))
    episodes = (_averages(real) - centre) / unit
    samples = (_averages(generated[:, :FIRST_STEPS]) - centre) / unit
    distances = _nearest_distances(episodes, samples, 3 * samples_per_episode)
    nearest = distances.min(axis=1)
    if len(samples) <= samples_per_episode:
        return pd.DataFrame({"score": nearest, "distance": nearest})
    near = distances[:, : samples_per_episode // 2].mean(axis=1)
    beyond = distances[:, samples_per_episode:].mean(axis=1)
    return pd.DataFrame({"score": (near + EPSILON) / (beyond + EPSILON), "distance": nearest})


def _attack_windows(real: Floats, generated: Floats, samples_per_episode: int) -> pd.DataFrame:
    """Return each episode's `score` and `distance`, which are the lowest of any of its windows.

    A window's score is its distance to the nearest generated window, over that to the farthest of
    its neighbours. It is near zero for a copy, however typical the episode is. The unit of each
    variable is its usual change in one step. Only an episode's fullest windows are used, since
    nearly empty ones match by chance.
    """
    episodes, length, variables = real.shape
    steps = min(WINDOW, generated.shape[1], int(episode_lengths(real).min()))
    changes = np.abs(np.diff(real, axis=1))
    unit = _unit(changes.reshape(-1, variables), generated)
    centre = generated.mean(axis=(0, 1))
    real = (real - centre) / unit
    generated = (generated - centre) / unit

    # Real windows are (episode, window, value), and do not overlap.
    windows = real[:, : length - length % steps].reshape(episodes, -1, steps * variables)
    counts = np.isfinite(windows).sum(axis=2)
    windows_per_episode = max(MOST_REAL_WINDOWS // episodes, 1)
    fullest = np.argsort(-counts, axis=1, kind="stable")[:, :windows_per_episode]
    episode = np.broadcast_to(np.arange(episodes)[:, None], fullest.shape)
    is_used = 2 * counts[episode, fullest] >= counts.max(axis=1, keepdims=True)
    used = windows[episode[is_used], fullest[is_used]]

    samples = max(MOST_GENERATED_VALUES // (steps * generated.shape[1] * variables), 1)
    candidates = sliding_window_view(generated[:samples], steps, axis=1).swapaxes(2, 3)
    neighbours = max(3 * samples_per_episode, FEWEST_NEIGHBOURS)
    distances = _nearest_distances(used, candidates.reshape(-1, steps * variables), neighbours)
    nearest, scores = np.full((2, *fullest.shape), np.inf)
    nearest[is_used] = distances.min(axis=1)
    scores[is_used] = (nearest[is_used] + EPSILON) / (distances.max(axis=1) + EPSILON)
    return pd.DataFrame({"score": scores.min(axis=1), "distance": nearest.min(axis=1)})


def _averages(series: Floats) -> Floats:
    """Return the mean over time (run, variable), which is NaN where there is no value."""
    return np.asarray(np.ma.masked_invalid(series).mean(axis=1).filled(np.nan))


def _drift(series: Floats) -> Floats:
    """Return how far the averages of each run's two halves lie apart, (run, variable)."""
    is_late = np.arange(series.shape[1]) >= episode_lengths(series)[:, None] // 2
    early = _averages(np.where(is_late[..., None], np.nan, series))
    late = _averages(np.where(is_late[..., None], series, np.nan))
    return np.asarray(np.abs(late - early))


def _unit(differences: Floats, generated: Floats) -> Floats:
    """Return each variable's median of `differences` (row, variable), kept well above zero."""
    median = pd.DataFrame(differences).median().to_numpy()
    deviation = generated.std(axis=(0, 1))
    unit = np.where(np.isnan(median), deviation, median)
    unit = np.maximum(unit, FINEST_SCALE * deviation)
    return np.where(unit > 0, unit, 1.0)


def _nearest_distances(real: Floats, generated: Floats, count: int) -> Floats:
    """Return the sorted distances (real row, neighbour) to the `count` nearest generated rows.

    They are Euclidean over the values that a real row has, and scaled up for its gaps.
    """
    count = min(count, len(generated))

    def smallest(distances: Floats, _first_row: int) -> Floats:
        return np.sort(np.partition(distances, count - 1, axis=1)[:, :count], axis=1)

    chunks = pairwise_distances_chunked(
        real,
        generated,
        reduce_func=smallest,
        metric="nan_euclidean",
        working_memory=WORKING_MEGABYTES,
    )
    return np.concatenate(list(chunks))
