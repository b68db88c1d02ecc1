"""Whether the samples give away which episodes their generator was fitted to.

This is a membership inference by distance to the closest record (Hilprecht et al., 2019). Some
episodes were held out of the fit at random. If the generator learnt only what the population has
in common, its samples come no nearer to a fitted episode than to a held-out one. Passing is
evidence against these two attacks, and is no formal guarantee of privacy.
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

SIGNIFICANCE = 0.002  # an attack with a lower p-value has succeeded
FIRST_STEPS = 8  # of a sample, before a slow variable has drifted from where it began
NEIGHBOURS = 50  # the fewest windows that show how crowded a place is
FINEST_SCALE = 0.01  # of a variable's standard deviation
MOST_REAL_WINDOWS, MOST_GENERATED_VALUES = 10_000, 2_000_000
WORKING_MEMORY = 64  # megabytes
TINY = 1e-9  # so that two distances of zero have a ratio of one


def measure_disclosure(source: xr.Dataset, generated: Floats, lags: int) -> Disclosure | None:
    """Attack the observed variables of `generated` (sample, time, variable).

    Returns None if the source has too few episodes for any to have been held out.
    """
    held_out = held_out_episodes(source, lags)
    if not held_out.any():
        return None
    usable = episode_lengths(source["x"].values) > lags
    real, subjects = source["x"].values[usable], subjects_of(source)[usable]
    is_fitted = pd.Series(~held_out[usable]).groupby(subjects).all()

    per_episode = max(len(generated) // int((~held_out[usable]).sum()), 2)
    to_averages = _distances_of_averages(real, generated, neighbours=3 * per_episode)
    window_ratios, to_windows = _compare_windows(real, generated, max(3 * per_episode, NEIGHBOURS))

    def attack(scores: Floats, distances: Floats) -> Attack:
        """A subject is as suspect as the most suspect of their episodes."""
        episodes = pd.DataFrame({"score": scores, "distance": distances})
        by_subject = episodes.groupby(subjects).min()
        return _attack(by_subject[is_fitted].dropna(), by_subject[~is_fitted].dropna())

    return Disclosure(
        fitted=int(is_fitted.sum()),
        held_out=int((~is_fitted).sum()),
        attacks={
            "averages": attack(_contrast(to_averages, per_episode), to_averages[:, 0]),
            "windows": attack(window_ratios, to_windows),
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


def _attack(fitted: pd.DataFrame, held_out: pd.DataFrame) -> Attack:
    """Test whether the fitted subjects have the lower scores, by Mann and Whitney's U.

    Each row is a subject, with a `score` and the `distance` to the nearest sample.
    """
    method = "exact" if len(fitted) < 50 else "asymptotic"
    test = mannwhitneyu(held_out["score"], fitted["score"], alternative="greater", method=method)
    ratio = (fitted["distance"].median() + TINY) / (held_out["distance"].median() + TINY)
    return Attack(
        auroc=round(float(test.statistic) / (len(fitted) * len(held_out)), 3),
        p_value=float(f"{test.pvalue:.2g}"),
        distance_ratio=round(float(ratio), 3),
    )


def _contrast(distances: Floats, per_episode: int) -> Floats:
    """Score each episode by how samples gather at it, from sorted (episode, neighbour) distances.

    If samples followed episodes, each would have `per_episode` of them. So half as many nearest
    ones are compared with those beyond. Plain distance would mostly say who is typical.
    """
    if distances.shape[1] <= per_episode:
        return distances[:, 0]
    near = distances[:, : per_episode // 2].mean(axis=1)
    beyond = distances[:, per_episode:].mean(axis=1)
    return np.asarray((near + TINY) / (beyond + TINY))


def _distances_of_averages(real: Floats, generated: Floats, neighbours: int) -> Floats:
    """From each episode's averages to those of the nearest samples' first steps, nearest first.

    The unit of each variable is how much it usually differs between the two halves of a run. So a
    slow variable, such as body weight, counts for as much as it identifies.
    """
    scale = np.hypot(_scale(_drift(real), generated), _scale(_drift(generated), generated))
    centre = generated.mean(axis=(0, 1))
    episodes, samples = _averages(real), _averages(generated[:, :FIRST_STEPS])
    return _nearest((episodes - centre) / scale, (samples - centre) / scale, neighbours)


def _drift(series: Floats) -> Floats:
    """How far the averages of each run's two halves lie apart, (run, variable)."""
    is_late = np.arange(series.shape[1]) >= episode_lengths(series)[:, None] // 2
    early = _averages(np.where(is_late[..., None], np.nan, series))
    late = _averages(np.where(is_late[..., None], series, np.nan))
    return np.asarray(np.abs(late - early))


def _compare_windows(real: Floats, generated: Floats, neighbours: int) -> tuple[Floats, Floats]:
    """Return each episode's lowest nearest-neighbour ratio, and its lowest distance.

    The ratio is a window's distance to the nearest generated window, over that to the last of its
    `neighbours`. It is near zero for a copy, however typical the episode is. Distances are in
    usual steps. An episode offers its fullest windows, since nearly empty ones match by chance.
    """
    steps = min(WINDOW, generated.shape[1], int(episode_lengths(real).min()))
    scale = _scale(np.abs(np.diff(real, axis=1)).reshape(-1, real.shape[2]), generated)
    centre = generated.mean(axis=(0, 1))
    real, generated = (real - centre) / scale, (generated - centre) / scale

    whole = real.shape[1] // steps * steps
    windows = real[:, :whole].reshape(len(real), -1, steps * real.shape[2])
    seen = np.isfinite(windows).sum(axis=2)
    fullest = np.argsort(-seen, axis=1, kind="stable")[:, : max(MOST_REAL_WINDOWS // len(real), 1)]
    episode = np.indices(fullest.shape)[0]
    offered = 2 * seen[episode, fullest] >= seen.max(axis=1, keepdims=True)

    samples = max(MOST_GENERATED_VALUES // (steps * generated[0].size), 1)
    candidates = sliding_window_view(generated[:samples], steps, axis=1).swapaxes(2, 3)
    nearest = _nearest(
        windows[episode[offered], fullest[offered]],
        candidates.reshape(-1, windows.shape[2]),
        neighbours,
    )
    ratios, distances = np.full((2, *fullest.shape), np.inf)
    ratios[offered] = (nearest[:, 0] + TINY) / (nearest[:, -1] + TINY)
    distances[offered] = nearest[:, 0]
    return ratios.min(axis=1), distances.min(axis=1)


def _averages(series: Floats) -> Floats:
    """The mean over time of (run, time, variable), which is NaN where there is no value."""
    return np.asarray(np.ma.masked_invalid(series).mean(axis=1).filled(np.nan))


def _scale(differences: Floats, generated: Floats) -> Floats:
    """Each variable's median of `differences` (row, variable), but never next to nothing."""
    usual = pd.DataFrame(differences).median().to_numpy()
    spread = generated.std(axis=(0, 1))
    scale = np.maximum(np.where(np.isnan(usual), spread, usual), FINEST_SCALE * spread)
    return np.where(scale > 0, scale, 1.0)


def _nearest(real: Floats, generated: Floats, count: int) -> Floats:
    """The distances from each real row, which may have gaps, to the nearest generated ones."""
    count = min(count, len(generated))

    def smallest(distances: Floats, _first_row: int) -> Floats:
        return np.sort(np.partition(distances, count - 1, axis=1)[:, :count], axis=1)

    chunks = pairwise_distances_chunked(
        real,
        generated,
        reduce_func=smallest,
        metric="nan_euclidean",
        working_memory=WORKING_MEMORY,
    )
    return np.concatenate(list(chunks))
