"""SLOPE and SLOPER measure a pair's description in bits. They differ in the global function."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from causalmint.methods.pairs.scaling import TINY, unit_range
from causalmint.methods.preparing import Floats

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
LEAST_NORM = TINY**0.25
"""A constant column is given this norm, whose square is still far from underflow."""


class GlobalFunction(NamedTuple):
    """This is a candidate for the regression of the whole effect on its cause."""

    inputs: Floats
    """Its basis functions of the cause, as (observation, function)."""
    bits: float
    """What it takes to say that this is the candidate."""


Family = Callable[[Floats], Iterable[GlobalFunction]]
"""A family gives the candidates for a cause on [0, 1]."""


def saving(x: Floats, family: Family) -> float:
    """Return the share of the bits that is saved by taking the first column for the cause."""
    first, second = unit_range(x).T
    first_bits = -len(x) * math.log2(_resolution(first))
    second_bits = -len(x) * math.log2(_resolution(second))
    backward = second_bits + _conditional_bits(second, first, family)
    forward = first_bits + _conditional_bits(first, second, family)
    return (backward - forward) / (first_bits + second_bits)


def _conditional_bits(cause: Floats, effect: Floats, family: Family) -> float:
    """Return L(effect | cause), adding a local regression greedily wherever that saves bits."""
    resolution = _resolution(effect)

    def bits_under(function: GlobalFunction) -> float:
        return function.bits + _regression_bits(function.inputs, effect, resolution)

    chosen = min(family(cause), key=bits_under)
    global_bits = _integer_bits(1) + bits_under(chosen)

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
            group_bits = _regression_bits(grid[:, None], np.sort(effect[rows]), resolution)
            is_global[rows] = False
            rest_bits = _regression_bits(chosen.inputs[is_global], effect[is_global], resolution)
            choice_bits = _subset_bits(len(values), local_count + 1)
            model_bits = _integer_bits(local_count + 2) + choice_bits + chosen.bits + BASIS_BITS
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
    """Return the length of a regression's parameters, and of its Gaussian residuals."""
    if not len(outputs):
        return 0.0
    means = inputs.mean(axis=0)
    centred = inputs - means
    # The normal equations are quick for many rows, and with unit columns they are accurate enough.
    gram = centred.T @ centred
    sizes = np.sqrt(gram.diagonal()) + LEAST_NORM
    scaled, *_ = np.linalg.lstsq(gram / np.outer(sizes, sizes), outputs @ centred / sizes)
    weights = scaled / sizes
    intercept = outputs.mean() - means @ weights
    residuals = outputs - outputs.mean() - centred @ weights
    squares = float(residuals @ residuals)
    entropy = math.log2(2 * math.pi * math.e * squares / len(outputs) + TINY) / 2
    residual_bits = len(outputs) * max(entropy - math.log2(resolution), 0)
    return sum(map(_real_bits, [*weights, intercept])) + residual_bits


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
