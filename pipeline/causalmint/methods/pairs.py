"""Marx and Vreeken, "Telling Cause from Effect using MDL-based Local and Global Regression" (2017).

All lengths are in bits.

Methods for one pair, (observation, 2). A score is positive if the first causes the second.
"""

import bz2
import math

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import digamma, gammaln

from causalmint.methods.preparing import Floats, at_most


def compression(x: Floats, points: int = 8000) -> float:
    """Stienstra (2026): an effect sorted by its cause compresses better than the other way."""
    a, b = np.round(255 * unit_range(at_most(x, points))).astype(np.int64).T

    def size(values: np.ndarray) -> int:
        return len(bz2.compress(np.diff(values).astype(np.int8).tobytes()))

    def share(values: np.ndarray, key: np.ndarray) -> float:
        return size(values[np.argsort(key, kind="stable")]) / size(values)

    return share(a, b) - share(b, a)


def reci(x: Floats) -> float:
    """Blöbaum et al. (2018): on [0, 1], a x^2 + c predicts the effect with the smaller error."""

    def error(cause: Floats, effect: Floats) -> float:
        design = np.c_[cause**2, np.ones(len(cause))]
        return float(np.square(effect - design @ np.linalg.lstsq(design, effect)[0]).mean())

    a, b = unit_range(x).T
    return error(b, a) - error(a, b)


def igci(x: Floats) -> float:
    """Janzing et al. (2012): on [0, 1], the effect has the lower entropy, estimated by spacings."""

    def entropy(values: Floats) -> float:
        gaps = np.diff(np.unique(values))
        return float(digamma(len(values)) + np.log(gaps).sum() / (len(values) - 1))

    a, b = unit_range(x).T
    return entropy(a) - entropy(b)


def anm(x: Floats, points: int = 600) -> float:
    """Hoyer et al. (2009): the errors of a Gaussian process are less dependent on the cause.

    Dependence is HSIC. The process's width and noise are the likeliest on a grid.
    """

    def dependence(cause: Floats, effect: Floats) -> float:
        one, other = _kernel(cause), _kernel(_errors(cause, effect))
        centred = one - one.mean(axis=0) - one.mean(axis=1, keepdims=True) + one.mean()
        return float(np.mean(centred * other))

    rows = at_most(x, points)
    a, b = ((rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-300)).T
    return dependence(b, a) - dependence(a, b)


def unit_range(x: Floats) -> Floats:
    span = np.ptp(x, axis=0)
    return np.asarray((x - x.min(axis=0)) / np.where(span > 0, span, 1))


def _kernel(values: Floats, width: float | None = None) -> Floats:
    """Gaussian, by default as wide as the median distance."""
    distances = pdist(values[:, None])
    width = width or float(np.median(distances[distances > 0]) if distances.any() else 1)
    return np.asarray(np.exp(-np.square(squareform(distances) / width) / 2))


def _errors(cause: Floats, effect: Floats) -> Floats:
    fits = []
    for width in (0.25, 0.7, 2.0):
        values, vectors = np.linalg.eigh(_kernel(cause, width))
        turned = vectors.T @ effect
        for noise in np.logspace(-6, 2, 17):
            variances = values.clip(0) + noise
            surprise = np.log(np.mean(turned**2 / variances) + 1e-300) + np.log(variances).mean()
            fits.append((surprise, vectors @ (noise * turned / variances)))
    return np.asarray(min(fits, key=lambda fit: fit[0])[1])


CLASSES = (
    np.positive,
    np.square,
    lambda x: x**3,
    np.exp,
    lambda x: 1 / np.where(x == 0, np.inf, x),
)
DIGITS = 4
LOCAL_RANGE = 5.0
FEWEST_LOCAL = 3


def slope(x: Floats) -> float:
    """The direction in which cause and effect have the shorter description. It never abstains."""
    a, b = unit_range(x).T
    alone = [-len(x) * math.log2(_resolution(values)) for values in (a, b)]
    return (alone[1] + _given(b, a) - alone[0] - _given(a, b)) / sum(alone)


def _given(cause: Floats, effect: Floats) -> float:
    """One global function and, where it pays, a local one for a repeated value of the cause."""
    resolution, choice = _resolution(effect), math.log2(len(CLASSES))

    def fit(inputs: Floats, outputs: Floats) -> tuple[float, float]:
        """The length of a straight line's two parameters, and its squared errors."""
        centred = inputs - inputs.mean()
        gain = centred @ outputs / (centred @ centred + 1e-300)
        errors = outputs - outputs.mean() - gain * centred
        return _real(gain) + _real(outputs.mean() - gain * inputs.mean()), float(errors @ errors)

    def length(inputs: Floats, outputs: Floats) -> float:
        parameters, squares = fit(inputs, outputs)
        each = math.log2(2 * math.pi * math.e * squares / len(outputs) + 1e-300) / 2
        return parameters + len(outputs) * max(each - math.log2(resolution), 0)

    inputs = min((basis(cause) for basis in CLASSES), key=lambda v: length(v, effect))
    best = _whole(1) + choice + length(inputs, effect)
    values, group, counts = np.unique(cause, return_inverse=True, return_counts=True)
    repeated = [np.flatnonzero(group == g) for g in np.flatnonzero(counts >= FEWEST_LOCAL)]
    for basis in CLASSES:
        rest, local, count = np.ones(len(cause), dtype=bool), 0.0, 0
        current = _whole(1) + choice + length(inputs, effect)
        for rows in repeated:
            places = basis(np.linspace(-LOCAL_RANGE, LOCAL_RANGE, len(rows)))
            own = length(places, np.sort(effect[rows]))
            rest[rows] = False
            remaining = length(inputs[rest], effect[rest]) if rest.any() else 0.0
            model = _whole(count + 2) + _choose(len(values), count + 1) + 2 * choice
            if (total := model + local + own + remaining) < current:
                current, local, count = total, local + own, count + 1
            else:
                rest[rows] = True
        best = min(best, current)
    return best


def _resolution(values: Floats) -> float:
    return float(np.diff(np.unique(values)).min(initial=0.01))


def _whole(number: float) -> float:
    """Rissanen's universal code."""
    bits = math.log2(2.865064)
    while (number := math.log2(number)) > 0:
        bits += number
    return bits


def _real(value: float) -> float:
    """A sign, a shift of the decimal point, and the leading digits."""
    if abs(value) < 1e-12:
        return 1.0
    shift = max(DIGITS - 1 - math.floor(math.log10(abs(value))), 0)
    return 1 + _whole(shift + 1) + _whole(math.ceil(abs(value) * 10**shift))


def _choose(n: int, k: int) -> float:
    return float(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)) / math.log(2)
