"""This nonlinear process has a known mechanism, noise and graph."""

import numpy as np

NAMES = list("abcdef")
EDGES = [(0, 1), (1, 2), (0, 3), (2, 3), (3, 4), (4, 5), (5, 0)]
GRAPH = np.eye(6, dtype=bool)
GRAPH[tuple(zip(*EDGES, strict=True))] = True
NOISE_SD = 0.4


def mechanism(before_last, last):
    """Return the mean of the next step (..., variable), given the two before it."""
    a, b, c, d, e, f = np.moveaxis(last, -1, 0)
    a2, _, _, d2, _, _ = np.moveaxis(before_last, -1, 0)
    return np.stack(
        [
            0.6 * a - 0.5 * np.tanh(f),
            0.3 * b + np.sin(1.5 * a2),
            0.4 * c + 0.9 * np.abs(b) - 0.5,
            0.3 * d + 0.9 * np.tanh(a * c),
            0.5 * e - 0.9 * np.tanh(2 * d2),
            0.3 * f + np.cos(1.2 * e) - 0.5,
        ],
        axis=-1,
    )


def skewed_noise(rng, shape):
    """Draw from a centred gamma distribution, whose skewness is 1.4."""
    return (rng.gamma(2.0, size=shape) - 2.0) / np.sqrt(2.0) * NOISE_SD


def simulate(steps, seed=0):
    """Return one run (time, variable), after a burn-in of 50 steps."""
    x = skewed_noise(np.random.default_rng(seed), (steps + 50, 6))
    for t in range(2, len(x)):
        x[t] += mechanism(x[t - 2], x[t - 1])
    return x[50:]
