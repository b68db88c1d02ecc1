"""Controls are guesses without causal reasoning. A method shows something only by beating them.

A control for series takes `x` as (sample, time, variable), and returns scores (cause, effect), with
causes in rows. One for a pair takes `x` as (observation, 2), and returns a number that is positive
if it guesses that the first column causes the second.
"""

import numpy as np

from causalmint.methods.preparing import RIDGE, Floats, standardised


def random(x: Floats, seed: int) -> Floats:
    """Give each edge a score that is uniform between 0 and 1."""
    _, _, variables = x.shape
    return np.random.default_rng(seed).random((variables, variables))


def constant(x: Floats) -> Floats:
    """Guess that there are no edges."""
    _, _, variables = x.shape
    return np.zeros((variables, variables))


def node_order(x: Floats) -> Floats:
    """Guess that earlier variables cause later ones."""
    _, _, variables = x.shape
    return _rank_differences(np.arange(variables, dtype=float))


def correlation(x: Floats) -> Floats:
    """Score both directions of an edge by the absolute correlation within a step."""
    absolute = np.abs(_correlations(x))
    return np.asarray((absolute + absolute.T) / 2)  # Both directions then tie exactly.


def variance_order(x: Floats) -> Floats:
    """Guess that effects vary more than their causes (Reisach et al., 2021)."""
    return _rank_differences(x.var(axis=(0, 1)))


def r2_order(x: Floats) -> Floats:
    """Guess that effects are better explained by the other variables (Reisach et al., 2023).

    The diagonal of the inverse correlation matrix is 1 / (1 - R²), so it has the order of R².
    """
    correlations = _correlations(x)
    precision = np.linalg.inv(correlations + RIDGE * np.eye(len(correlations)))
    # Rounding makes equal values tie. With two variables they always are equal.
    rounded = precision.diagonal().astype(np.float32).astype(float)
    return _rank_differences(rounded)


def random_direction(x: Floats, seed: int) -> float:
    """Guess a pair's direction at random. Its values join the seed, so that pairs differ."""
    first_values = np.frombuffer(x[:8].tobytes(), np.uint32).tolist()
    return float(np.random.default_rng([seed, *first_values]).normal())


def first_causes_second(x: Floats) -> float:
    """Guess that a pair's first column is the cause."""
    return 1.0


def variance_direction(x: Floats) -> float:
    """Guess that a pair's effect varies more than its cause."""
    first, second = np.log(x.var(axis=0))
    return float(second - first)


def _correlations(x: Floats) -> Floats:
    rows = np.concatenate(standardised(x))
    return np.asarray(rows.T @ rows / len(rows))


def _rank_differences(values: Floats) -> Floats:
    """Return (cause, effect): how many places after the cause the effect ranks by `values`."""
    ranks = (values[:, None] > values).sum(axis=1).astype(float)
    return np.asarray(ranks - ranks[:, None])
