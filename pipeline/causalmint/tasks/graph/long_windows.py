"""Cycles, slow drift and long memory show only over many steps, so long windows are compared too.

The windows are prepared as the short ones of `fidelity` are, with the same gaps on both sides.
"""

import numpy as np
from scipy.signal import periodogram

from causalmint.tasks.graph.documents import LongWindows
from causalmint.tasks.graph.fidelity import (
    Comparison,
    Floats,
    Windows,
    boosted_trees,
    discriminative,
    flatten,
)

LONG_WINDOW = 32
"""The number of steps in a long window."""
SCALES = (1, 2, 4, 8)
SMALLEST_VARIANCE = 1e-9
"""This is added before a logarithm is taken. The real series have variance 1."""


def measure_long_windows(real: Floats, generated: Floats) -> LongWindows | None:
    """Compare two arrays (run, time, variable), unless they have too few long windows."""
    comparison = Comparison.of(real, generated, LONG_WINDOW)
    if comparison is None:
        return None
    return LongWindows(
        window=LONG_WINDOW,
        windows=len(comparison.real),
        discriminative=comparison.with_floor(long_discriminative),
        spectrum=comparison.with_floor(spectral_distance),
    )


def long_discriminative(one: Windows, other: Windows) -> float:
    """Return the discriminative score of boosted trees on the windows' wavelet features."""
    return discriminative(boosted_trees, one, other, describe=wavelet_features)


def wavelet_features(windows: Floats) -> Floats:
    """Describe each of (window, step, variable) by its levels, and its variances at each scale.

    The variance at a scale is that of the Haar wavelet with maximal overlap (Percival, 1995): the
    mean squared difference between the means of neighbouring blocks of so many steps. The last is
    the variance of what all scales leave. Each feature's mean and spread over the variables are
    features too, and show whether the variables are calm together.
    """
    block_means = _without_gaps(windows)
    variances = []
    for scale in SCALES:
        earlier = block_means[:, :-scale]
        later = block_means[:, scale:]
        variances.append(np.square(later - earlier).mean(axis=1))
        block_means = (earlier + later) / 2
    variances.append(block_means.var(axis=1))
    by_scale = in_decibels(np.stack(variances, axis=1))
    level = block_means.mean(axis=1, keepdims=True)
    own = np.concatenate([level, by_scale, np.diff(by_scale, axis=1)], axis=1)
    return np.hstack([own.reshape(len(own), -1), own.mean(axis=2), own.std(axis=2)])


def spectral_distance(one: Windows, other: Windows) -> float:
    """Return the mean absolute difference between the two spectra, in decibels."""
    first = in_decibels(periodograms(one.values).mean(axis=0))
    second = in_decibels(periodograms(other.values).mean(axis=0))
    return float(np.abs(first - second).mean())


def periodograms(windows: Floats) -> Floats:
    """Return the power (window, frequency, variable) at 1, 2 and more cycles a window.

    The windows (window, step, variable) get a Hann taper, so the mean is the spectrum of Welch.
    """
    _, power = periodogram(_without_gaps(windows), window="hann", axis=1)
    return np.asarray(power[:, 1:])


def in_decibels(power: Floats) -> Floats:
    """Return a power in decibels."""
    return 10 * np.log10(power + SMALLEST_VARIANCE)


def _without_gaps(windows: Floats) -> Floats:
    return flatten(windows).reshape(windows.shape)
