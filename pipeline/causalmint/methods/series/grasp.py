"""GRaSP searches the orders of the variables for the sparsest graph, through causal-learn."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from causallearn.search.PermutationBased import GRaSP
from numpy.typing import ArrayLike

from causalmint.evaluation.method import tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import (
    Floats,
    Found,
    as_series,
    check_rows,
    independent_columns,
    windows,
)

BLOCKS = 50
"""A resample draws from this many blocks of rows, since neighbouring steps are not independent."""
TAIL = -1
ARROWHEAD = 1


@tuned_over({"penalty": (0.5, 2.0, 8.0, 32.0)})
@with_checked_settings
@whatever_the_order
def grasp(
    x: ArrayLike, penalty: float = 2.0, depth: int = 3, resamples: int = 10, seed: int = 0
) -> Found:
    """Find the order of the variables whose linear Gaussian graph has the best BIC (GRaSP).

    It reads single steps, as in CausalDynamics, and so sees no lags. Its answer is a pattern
    without scores, so an edge's score is the share of block-bootstrap resamples that find it. An
    unoriented edge counts a half each way. Constants and copies of another variable are left out.
    This needs the extra `grasp`.

    Source: Lam, Andrews and Ramsey, "Greedy Relaxations of the Sparsest Permutation Algorithm"
    (2022).

    Args:
        x: The series, as (sample, time, variable).
        penalty: What an edge costs, in units of log(rows). BIC's is 0.5.
        depth: The most tucks in a row that the search tries.
        resamples: The number of resamples.
        seed: The seed of the resamples and of the search.

    Returns:
        Those shares as `lagged` (lag, cause, effect), which has lag 0 alone, and the pattern of all
        rows as `graph` (cause, effect), with an unoriented edge both ways. Causes are in rows.
    """
    rows = windows(as_series(x), lags=0)[:, 0]
    count, variables = rows.shape
    check_rows(count, 2 * variables + 2)
    blocks = np.array_split(rows, min(BLOCKS, count))
    rng = np.random.default_rng(seed)
    with _seeded(seed):
        graph = _pattern(rows, penalty, depth) > 0
        shares = np.zeros((variables, variables))
        for chosen in rng.integers(len(blocks), size=(resamples, len(blocks))):
            resample = np.vstack([blocks[block] for block in chosen])
            shares += _pattern(resample - resample.mean(axis=0), penalty, depth) / resamples
    return {"lagged": shares[None], "graph": graph}


def _pattern(rows: Floats, penalty: float, depth: int) -> Floats:
    """Return (cause, effect) for centred rows: 1 for an edge, and 0.5 for an unoriented one."""
    _, variables = rows.shape
    pattern = np.zeros((variables, variables))
    kept = independent_columns(rows)
    if len(kept) > 1:
        settings = {"lambda_value": penalty}
        marks = GRaSP.grasp(rows[:, kept], depth=depth, parameters=settings, verbose=False).graph
        # marks[i, j] is the mark at i's end of the edge between i and j.
        pattern[np.ix_(kept, kept)] = (marks == TAIL) * np.where(marks.T == ARROWHEAD, 1, 0.5)
    return pattern


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed Python's own generator, which causal-learn draws from, and then put it back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
