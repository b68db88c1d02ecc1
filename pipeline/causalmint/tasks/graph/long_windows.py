"""Cycles, slow drift and long memory show only over many steps, so long windows are compared too.

The windows are prepared as the short ones of `fidelity` are, with the same gaps on both sides.
"""

from functools import partial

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
"""The number of steps in a long window. It is a power of two, for the wavelets."""
SMALLEST_VARIANCE = 1e-9
"""This is added before a logarithm is taken. The real series have variance 1."""


def measure_long_windows(real: Floats, generated: Floats) -> LongWindows | None:
    """Compare two arrays (run, time, variable), unless they have too few long windows."""
    comparison = Comparison.of(real, generated, LONG_WINDOW)
    if comparison is None:
        return None
    by_trees = partial(discriminative, boosted_trees, describe=wavelet_features)
    return LongWindows(
        window=LONG_WINDOW,
        windows=len(comparison.real),
        discriminative=comparison.with_floor(by_trees),
        spectrum=comparison.with_floor(spectral_distance),
    )


def wavelet_features(windows: Floats) -> Floats:
    """Describe each of (window, step, variable) by its levels, and its variances at each scale.

    The variance at a scale is that of the Haar wavelet: the mean squared difference between the
    means of neighbouring blocks of 1, 2, 4 and more steps. Each feature is also averaged over the
    variables, which shows whether they are calm together.
    """
    means = _without_gaps(windows)
    by_scale = []
    while means.shape[1] > 1:
        earlier, later = means[:, ::2], means[:, 1::2]
        by_scale.append(np.log(np.square(later - earlier).mean(axis=1) + SMALLEST_VARIANCE))
        means = (earlier + later) / 2
    from_scale_to_scale = np.diff(by_scale, axis=0)
    features = [means.squeeze(axis=1), *by_scale, *from_scale_to_scale]
    return np.hstack([*features, *(each.mean(axis=1, keepdims=True) for each in features)])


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
