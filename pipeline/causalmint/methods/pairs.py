"""These methods tell cause from effect in a pair of variables.

Each takes an array (observation, 2), and returns a score that is positive if the first column
causes the second, and negative if the second causes the first.
"""

import bz2
import math

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import digamma, gammaln

from causalmint.methods.preparing import Floats, at_most

TINY = 1e-300
"""This keeps a divisor, or the argument of a logarithm, away from zero."""

# ANM chooses its Gaussian process from this grid.
KERNEL_WIDTHS = (0.25, 0.7, 2.0)
NOISE_VARIANCES = np.logspace(-6, 2, 17)

# SLOPE regresses on one of these functions, and measures all code lengths in bits.
BASES = (
    np.positive,
    np.square,
    lambda x: x**3,
    np.exp,
    lambda x: 1 / np.where(x == 0, np.inf, x),
)
BASIS_BITS = math.log2(len(BASES))
PARAMETER_DIGITS = 4
LOCAL_RANGE = 5.0
FEWEST_LOCAL_POINTS = 3


def compression(x: Floats, points: int = 8000) -> float:
    """Choose the direction in which the effect, sorted by the cause, compresses better.

    Each variable is rounded to 256 levels. The differences of its successive values are compressed
    with bz2, both in the order of the other variable and as they are, and the sizes are divided.

    Source: Stienstra, "One Ruler" (2026).

    Args:
        x: The pair, as (observation, 2).
        points: The most observations to use. They are evenly spaced.

    Returns:
        The first column's ratio of sizes minus the second's. It is positive if the first column
        is the cause.
    """

    def size(values: np.ndarray) -> int:
        differences = np.diff(values).astype(np.int8)
        return len(bz2.compress(differences.tobytes()))

    def ratio(cause: np.ndarray, effect: np.ndarray) -> float:
        return size(effect[np.argsort(cause, kind="stable")]) / size(effect)

    levels = np.round(255 * _unit_range(at_most(x, points)))
    first, second = levels.astype(np.int64).T
    return ratio(second, first) - ratio(first, second)


def reci(x: Floats) -> float:
    """Choose the direction with the smaller regression error (RECI).

    Both variables are scaled to [0, 1], and `effect = a cause² + c` is fitted by least squares.

    Source: Blöbaum et al. (2018).

    Args:
        x: The pair, as (observation, 2).

    Returns:
        The mean squared error of predicting the first column, minus that of predicting the
        second. It is positive if the first column is the cause.
    """

    def error(cause: Floats, effect: Floats) -> float:
        design = np.c_[cause**2, np.ones(len(cause))]
        coefficients, *_ = np.linalg.lstsq(design, effect)
        return float(np.square(effect - design @ coefficients).mean())

    first, second = _unit_range(x).T
    return error(second, first) - error(first, second)


def igci(x: Floats) -> float:
    """Take the variable with the lower entropy on [0, 1] for the effect (IGCI).

    The entropy of n values is estimated, up to a constant, from the gaps between the distinct ones:

        H = digamma(n) + sum(log gap) / (n - 1)

    Source: Janzing et al. (2012), with the entropy estimator and a uniform reference measure.

    Args:
        x: The pair, as (observation, 2).

    Returns:
        The first column's entropy minus the second's. It is positive if the first is the cause.
    """

    def entropy(values: Floats) -> float:
        gaps = np.diff(np.unique(values))
        n = len(values)
        return float(digamma(n) + np.log(gaps).sum() / (n - 1))

    first, second = _unit_range(x).T
    return entropy(first) - entropy(second)


def anm(x: Floats, points: int = 600) -> float:
    """Choose the direction that better fits an additive noise model (ANM).

    The model is `effect = f(cause) + noise`, with noise that is independent of the cause. f is a
    Gaussian process, whose width and noise are the likeliest on a grid. The dependence of its
    residuals on the cause is measured by the Hilbert-Schmidt independence criterion (HSIC).

    Source: Hoyer et al. (2009).

    Args:
        x: The pair, as (observation, 2).
        points: The most observations to use. They are evenly spaced.

    Returns:
        The HSIC with the second column as the cause, minus that with the first. It is positive if
        the first column is the cause.
    """

    def dependence(cause: Floats, effect: Floats) -> float:
        kernel = _gaussian_kernel(cause)
        centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1, keepdims=True) + kernel.mean()
        residuals = _gaussian_process_residuals(cause, effect)
        return float(np.mean(centred * _gaussian_kernel(residuals)))

    rows = at_most(x, points)
    scaled = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + TINY)
    first, second = scaled.T
    return dependence(second, first) - dependence(first, second)


def slope(x: Floats) -> float:
    """Choose the direction in which the pair has the shorter description (SLOPE).

    With L for a code length, and X and Y for the two columns on [0, 1], the score is

        (L(Y) + L(X | Y) - L(X) - L(Y | X)) / (L(X) + L(Y))

    An effect is described by one global regression on its cause, and by local ones for repeated
    values of the cause. Unlike the authors' version, this one is forced to decide.

    Source: Marx and Vreeken, "Telling Cause from Effect using MDL-based Local and Global
    Regression" (2017).

    Args:
        x: The pair, as (observation, 2).

    Returns:
        The score above. It is positive if the first column is the cause.
    """
    first, second = _unit_range(x).T
    first_bits = -len(x) * math.log2(_resolution(first))
    second_bits = -len(x) * math.log2(_resolution(second))
    backward = second_bits + _conditional_bits(second, first)
    saving = backward - first_bits - _conditional_bits(first, second)
    return saving / (first_bits + second_bits)


def _unit_range(x: Floats) -> Floats:
    """Scale each column to [0, 1]."""
    span = np.ptp(x, axis=0)
    return np.asarray((x - x.min(axis=0)) / np.where(span > 0, span, 1))


def _gaussian_kernel(values: Floats, width: float | None = None) -> Floats:
    """Return the kernel matrix. By default, its width is the median of the positive distances."""
    distances = pdist(values[:, None])
    if width is None:
        width = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    return np.asarray(np.exp(-np.square(squareform(distances) / width) / 2))


def _gaussian_process_residuals(cause: Floats, effect: Floats) -> Floats:
    """Return the residuals of the process on the grid with the highest marginal likelihood."""
    losses = []
    residuals = []
    for width in KERNEL_WIDTHS:
        eigenvalues, eigenvectors = np.linalg.eigh(_gaussian_kernel(cause, width))
        rotated = eigenvectors.T @ effect
        for noise in NOISE_VARIANCES:
            variances = eigenvalues.clip(0) + noise
            # The loss is the negative log-likelihood at the best overall scale.
            scale = np.mean(rotated**2 / variances)
            losses.append(np.log(scale + TINY) + np.log(variances).mean())
            residuals.append(eigenvectors @ (noise * rotated / variances))
    return np.asarray(residuals[np.argmin(losses)])


def _conditional_bits(cause: Floats, effect: Floats) -> float:
    """Return L(effect | cause), adding a local regression greedily wherever that saves bits."""
    resolution = _resolution(effect)
    candidates = [basis(cause) for basis in BASES]
    inputs = min(candidates, key=lambda inputs: _regression_bits(inputs, effect, resolution))
    global_bits = _integer_bits(1) + BASIS_BITS + _regression_bits(inputs, effect, resolution)

    values, group_of, counts = np.unique(cause, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts >= FEWEST_LOCAL_POINTS)
    groups = [np.flatnonzero(group_of == group) for group in repeated]
    best = global_bits
    for basis in BASES:
        is_global = np.ones(len(cause), dtype=bool)
        current = global_bits
        local_bits = 0.0
        local_count = 0
        for rows in groups:
            grid = basis(np.linspace(-LOCAL_RANGE, LOCAL_RANGE, len(rows)))
            group_bits = _regression_bits(grid, np.sort(effect[rows]), resolution)
            is_global[rows] = False
            rest_bits = _regression_bits(inputs[is_global], effect[is_global], resolution)
            choice_bits = _subset_bits(len(values), local_count + 1)
            model_bits = _integer_bits(local_count + 2) + choice_bits + 2 * BASIS_BITS
            total = model_bits + local_bits + group_bits + rest_bits
            if total < current:
                current = total
                local_bits += group_bits
                local_count += 1
            else:
                is_global[rows] = True
        best = min(best, current)
    return best


def _regression_bits(inputs: Floats, outputs: Floats, resolution: float) -> float:
    """Return the length of a straight line's two parameters, and of its Gaussian residuals."""
    if not len(outputs):
        return 0.0
    centred = inputs - inputs.mean()
    gradient = centred @ outputs / (centred @ centred + TINY)
    intercept = outputs.mean() - gradient * inputs.mean()
    residuals = outputs - outputs.mean() - gradient * centred
    squares = float(residuals @ residuals)
    entropy = math.log2(2 * math.pi * math.e * squares / len(outputs) + TINY) / 2
    residual_bits = len(outputs) * max(entropy - math.log2(resolution), 0)
    return _real_bits(gradient) + _real_bits(intercept) + residual_bits


def _resolution(values: Floats) -> float:
    """Return the smallest gap between distinct values, or 0.01 if that is smaller."""
    return float(np.diff(np.unique(values)).min(initial=0.01))


def _integer_bits(number: float) -> float:
    """Return the length of a positive integer in Rissanen's universal code."""
    bits = math.log2(2.865064)
    term = math.log2(number)
    while term > 0:
        bits += term
        term = math.log2(term)
    return bits


def _real_bits(value: float) -> float:
    """Return the length of a sign, a shift of the decimal point, and the leading digits."""
    size = abs(value)
    if size < 1e-12:
        return 1.0
    shift = max(PARAMETER_DIGITS - 1 - math.floor(math.log10(size)), 0)
    return 1 + _integer_bits(shift + 1) + _integer_bits(math.ceil(size * 10**shift))


def _subset_bits(n: int, k: int) -> float:
    """Return the length of a choice of k things out of n."""
    return float(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)) / math.log(2)
