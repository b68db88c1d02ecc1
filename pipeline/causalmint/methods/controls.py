"""Guesses that know nothing of causes. A method has shown something only if it beats them."""

import numpy as np

from causalmint.methods.preparing import RIDGE, Floats, standardised


def random(x: Floats, seed: int) -> Floats:
    return np.random.default_rng(seed).random((x.shape[2],) * 2)


def constant(x: Floats) -> Floats:
    """No edges."""
    return np.zeros((x.shape[2],) * 2)


def node_order(x: Floats) -> Floats:
    """Earlier variables cause later ones."""
    return _ordered(np.arange(x.shape[2], dtype=float))


def correlation(x: Floats) -> Floats:
    absolute = np.abs(_correlations(x))
    return np.asarray((absolute + absolute.T) / 2)  # so that both directions tie exactly


def variance_order(x: Floats) -> Floats:
    """Effects vary more than their causes (Reisach et al., 2021)."""
    return _ordered(x.var(axis=(0, 1)))


def r2_order(x: Floats) -> Floats:
    """The other variables explain more of an effect than of its causes (Reisach et al., 2023)."""
    precision = np.linalg.inv(_correlations(x) + RIDGE * np.eye(x.shape[2]))
    # Rounded, so that equal values tie. With two variables they always are equal.
    return _ordered(precision.diagonal().astype(np.float32).astype(float))


def random_direction(x: Floats, seed: int) -> float:
    """The data join the seed, or every pair would get one answer."""
    entropy = [seed, *np.frombuffer(x[:8].tobytes(), np.uint32).tolist()]
    return float(np.random.default_rng(entropy).normal())


def first_causes_second(x: Floats) -> float:
    return 1.0


def variance_direction(x: Floats) -> float:
    return float(np.diff(np.log(x.var(axis=0)))[0])


def _correlations(x: Floats) -> Floats:
    rows = np.concatenate(standardised(x))
    return np.asarray(rows.T @ rows / len(rows))


def _ordered(values: Floats) -> Floats:
    """How many places later the effect comes than the cause."""
    places = (values[:, None] > values).sum(axis=1).astype(float)
    return np.asarray(places - places[:, None])
