"""Tables of independent variables, each kind with its own way of looking dependent."""

import numpy as np
from scipy.signal import lfilter


def white(rng, shape):
    return rng.normal(size=shape)


def autoregressive(rng, shape):
    return lfilter([1], [1, -0.95], white(rng, shape), axis=1)


def walk(rng, shape):
    return white(rng, shape).cumsum(axis=1)


def drifting_walk(rng, shape):
    return (white(rng, shape) + 0.3).cumsum(axis=1)


def smooth(rng, shape):
    return walk(rng, shape).cumsum(axis=1)


def growth(rng, shape):
    _, steps, _ = shape
    return np.exp(10 * drifting_walk(rng, shape) / steps)


def trend(rng, shape):
    _, steps, _ = shape
    return np.linspace(0, 10, steps)[:, None] + white(rng, shape)


def noisy_walk(rng, shape):
    return 0.1 * walk(rng, shape) + white(rng, shape)


def heavy_tailed(rng, shape):
    return lfilter([1], [1, -0.8], rng.standard_t(1.5, size=shape), axis=1)


def skewed(rng, shape):
    return np.exp(0.5 * autoregressive(rng, shape))


def volatile(rng, shape):
    return white(rng, shape) * skewed(rng, shape)


def rare_events(rng, shape):
    return (rng.random(shape) < 0.02).astype(float)


def switches(rng, shape):
    return rare_events(rng, shape).cumsum(axis=1) % 2


def one_period(rng, shape):
    _, steps, variables = shape
    turns = np.arange(steps)[:, None] / 24 + rng.random(variables)
    return 2 * np.sin(2 * np.pi * turns) + white(rng, shape)


def shared_gaps(rng, shape):
    x = skewed(rng, shape)
    x[rng.random(shape[:2]) < 0.3] = np.nan
    return x


def drift_with_shared_gaps(rng, shape):
    x = drifting_walk(rng, shape) + np.arange(shape[1])[:, None]
    return np.where(np.isnan(shared_gaps(rng, shape)), np.nan, x)


def episodes_with_levels(rng, shape):
    samples, steps, variables = shape
    levels = white(rng, (10 * samples, 1, variables))
    return 2 * levels + white(rng, (10 * samples, steps // 10, variables))


KINDS = {
    kind.__name__: kind
    for kind in (
        white,
        autoregressive,
        walk,
        drifting_walk,
        smooth,
        growth,
        trend,
        noisy_walk,
        heavy_tailed,
        skewed,
        volatile,
        rare_events,
        switches,
        one_period,
        shared_gaps,
        drift_with_shared_gaps,
        episodes_with_levels,
    )
}
"""Each takes a generator and a shape (sample, time, variable)."""
