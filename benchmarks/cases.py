"""These are the simulations on which papers report their methods' figures.

The VAR and Lorenz-96 are those of Tank et al., "Neural Granger Causality" (2021). Each case
returns one sample as (sample, time, variable), and its graph (cause, effect).
"""

import numpy as np
from scipy.integrate import solve_ivp

NOISE = 0.1
VAR_LAGS = 3
LARGEST_RADIUS = 0.97
FORCING = 10.0

Task = tuple[np.ndarray, np.ndarray]


def var(seed: int, variables: int = 10, steps: int = 1000, others: int = 1) -> Task:
    """Simulate a VAR(3) in which each variable has itself and some `others` for parents.

    All weights are equal. They are shrunk by 0.95 until the spectral radius is under 0.97.
    """
    rng = np.random.default_rng(seed)
    graph = np.eye(variables, dtype=bool)
    for effect in range(variables):
        offsets = 1 + rng.choice(variables - 1, others, replace=False)
        graph[(effect + offsets) % variables, effect] = True

    weights = np.tile(graph.T, VAR_LAGS).astype(float)  # (effect, lag and cause)
    shift = np.eye((VAR_LAGS - 1) * variables, VAR_LAGS * variables)
    while np.abs(np.linalg.eigvals(np.vstack([weights, shift]))).max() >= LARGEST_RADIUS:
        weights *= 0.95

    burn_in = 100
    x = NOISE * rng.normal(size=(burn_in + steps, variables))
    for step in range(VAR_LAGS, len(x)):
        x[step] += weights @ x[step - VAR_LAGS : step].ravel()
    return x[None, burn_in:], graph


def lorenz_96(seed: int, variables: int = 10, steps: int = 1000, interval: float = 0.1) -> Task:
    """Simulate `dx[i]/dt = (x[i + 1] - x[i - 2]) x[i - 1] - x[i] + 10`, measured with noise."""

    def velocity(time: float, x: np.ndarray) -> np.ndarray:
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + FORCING

    rng = np.random.default_rng(seed)
    burn_in = 1000
    times = interval * np.arange(burn_in + steps)
    start = 0.01 * rng.normal(size=variables)
    flow = solve_ivp(velocity, (0, times[-1]), start, "LSODA", times[burn_in:], rtol=1e-6)
    x = flow.y.T + NOISE * rng.normal(size=(steps, variables))

    itself = np.eye(variables, dtype=bool)
    graph = np.any([np.roll(itself, offset, axis=0) for offset in (-2, -1, 0, 1)], axis=0)
    return x[None], graph


def roessler_lorenz(seed: int) -> Task:
    """Simulate a Rössler system that drives a Lorenz system, at a coupling of 1.

    One variable of each is shown, at 8,000 points over 110 units of time.
    """

    def velocity(time: float, state: np.ndarray) -> list[float]:
        x, y, z, u, v, w = state
        roessler = [-6 * (y + z), 6 * (x + 0.2 * y), 6 * (0.2 + z * (x - 5.7))]
        return [*roessler, 10 * (v - u), 28 * u - v - u * w + y**2, u * v - 8 * w / 3]

    start = np.random.default_rng(seed).normal(size=6)
    times = np.linspace(10, 120, 8000)
    flow = solve_ivp(velocity, (0, times[-1]), start, "LSODA", times, rtol=1e-6)
    _, y, _, u, _, _ = flow.y
    return np.column_stack([y, u])[None], np.array([[True, True], [False, True]])
