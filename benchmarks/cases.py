"""These are the two simulations of Tank et al., "Neural Granger Causality" (2021).

Each returns one sample as (sample, time, variable), and its graph (cause, effect).
"""

import numpy as np
from scipy.integrate import solve_ivp

NOISE = 0.1
VAR_LAGS = 3
LARGEST_RADIUS = 0.97
FORCING = 10.0
INTERVAL = 0.1


def var(seed: int, variables: int = 10, steps: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    """Simulate a VAR(3) in which each variable has itself and one other for parents.

    All weights are equal. They are shrunk by 0.95 until the spectral radius is under 0.97.
    """
    rng = np.random.default_rng(seed)
    effects = np.arange(variables)
    graph = np.eye(variables, dtype=bool)
    graph[(effects + rng.integers(1, variables, variables)) % variables, effects] = True

    weights = np.tile(graph.T, VAR_LAGS).astype(float)  # (effect, lag and cause)
    shift = np.eye((VAR_LAGS - 1) * variables, VAR_LAGS * variables)
    while np.abs(np.linalg.eigvals(np.vstack([weights, shift]))).max() >= LARGEST_RADIUS:
        weights *= 0.95

    burn_in = 100
    x = NOISE * rng.normal(size=(burn_in + steps, variables))
    for step in range(VAR_LAGS, len(x)):
        x[step] += weights @ x[step - VAR_LAGS : step].ravel()
    return x[None, burn_in:], graph


def lorenz_96(seed: int, variables: int = 10, steps: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    """Simulate `dx[i]/dt = (x[i + 1] - x[i - 2]) x[i - 1] - x[i] + 10`, measured with noise."""

    def velocity(time: float, x: np.ndarray) -> np.ndarray:
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + FORCING

    rng = np.random.default_rng(seed)
    burn_in = 1000
    times = INTERVAL * np.arange(burn_in + steps)
    start = 0.01 * rng.normal(size=variables)
    flow = solve_ivp(velocity, (0, times[-1]), start, "LSODA", times[burn_in:], rtol=1e-6)
    x = flow.y.T + NOISE * rng.normal(size=(steps, variables))

    itself = np.eye(variables, dtype=bool)
    graph = np.any([np.roll(itself, offset, axis=0) for offset in (-2, -1, 0, 1)], axis=0)
    return x[None], graph
