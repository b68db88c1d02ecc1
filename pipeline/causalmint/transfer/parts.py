"""Parts and resamples are taken of a series (sample, time, variable). No sample gets a seam."""

import math

import numpy as np

from causalmint.evaluation.statistics import Floats

LONGEST_STRETCH = 1000
BLOCKS = 20
SHORTEST_BLOCK = 25


def step_count(x: Floats) -> int:
    """Return the number of steps in all samples together."""
    samples, steps, _ = x.shape
    return int(samples * steps)


def spread_part(x: Floats, most_steps: int) -> Floats:
    """Return at most this many steps, in stretches that are spread from the start to the end.

    Among neighbouring stretches, the one is taken in which most variables vary, and then the one
    with the fewest gaps.
    """
    if step_count(x) <= most_steps:
        return x
    _, steps, variables = x.shape
    pieces = math.ceil(steps / min(LONGEST_STRETCH, most_steps))
    length = steps // pieces
    stretches = x[:, : pieces * length].reshape(-1, length, variables)
    groups = np.array_split(stretches, min(most_steps // length, len(stretches)))
    return np.stack([max(group, key=_content) for group in groups])


def first_share(x: Floats, share: float) -> Floats:
    """Return about this share of the steps: the start of as few samples as hold them."""
    samples, steps, _ = x.shape
    count = math.ceil(samples * share)
    return x[:count, : round(samples * steps * share / count)]


def block_resample(x: Floats, rng: np.random.Generator, most_length: int) -> Floats:
    """Draw about as many steps as `x` has, by a moving block bootstrap.

    Each block is a sample of the result, and is no longer than `most_length`.
    """
    samples, steps, _ = x.shape
    length = min(max(step_count(x) // BLOCKS, SHORTEST_BLOCK), steps, most_length)
    count = step_count(x) // length
    chosen = rng.integers(samples, size=(count, 1))
    starts = rng.integers(steps - length + 1, size=(count, 1))
    return np.asarray(x[chosen, starts + np.arange(length)])


def _content(stretch: Floats) -> tuple[int, int]:
    varies = np.fmin.reduce(stretch) < np.fmax.reduce(stretch)
    return int(varies.sum()), int(np.isfinite(stretch).sum())
