"""PCMCI finds nonlinear edges when its test is one of conditional mutual information."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.cmiknn import CMIknn
from tigramite.pcmci import PCMCI

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, as_series, at_most, check_rows, share_used
from causalmint.methods.series.independence import Nodes, read_results, rows_for_tests

NEIGHBOURS = 10
ROWS_AT_ONCE = 128
"""The distances of so many rows to all others are held at a time."""

Ranks = NDArray[np.signedinteger[Any]]


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def pcmci_cmi(
    x: ArrayLike,
    lags: int = 3,
    threshold: float = 1.0,
    conditions: int = 2,
    rows: int = 500,
    seed: int = 0,
) -> Found:
    """Run PCMCI with the nearest-neighbour estimate of conditional mutual information (CMIknn).

    The estimate assumes no form of dependence. The author tests it by local permutations, each of
    which costs as much again. Here it is compared with a threshold, and the rows and the
    conditions are limited, since its cost grows with both. This needs the extra `pcmci`.

    Source: Runge, "Conditional independence testing based on a nearest-neighbor estimator of
    conditional mutual information" (2018).

    Args:
        x: The series, as (sample, time, variable). A sample must be longer than twice the lags.
        lags: The number of lags.
        threshold: Two variables are dependent above this many nats, over the root of the rows.
        conditions: The most parents of the effect that a test is conditioned on. The last stage
            also takes the cause's strongest parent.
        rows: The most rows to use. They are evenly spaced.
        seed: The seed that breaks ties.

    Returns:
        The information as `lagged` (lag, cause, effect), the edges above the threshold at any lag
        as `graph` (cause, effect), and the share of rows `used`. Causes are in rows.
    """
    series = as_series(x)
    all_rows = rows_for_tests(series, lags)
    chosen = at_most(all_rows, rows)
    check_rows(len(chosen), 2 * NEIGHBOURS)
    nats = min(threshold / np.sqrt(len(chosen)), 1)  # tigramite takes no higher level.
    search = PCMCI(DataFrame(np.concatenate(series)), MutualInformation(chosen, seed))
    results = search.run_pcmci(
        tau_min=1,
        tau_max=lags,
        pc_alpha=nats,
        alpha_level=nats,
        max_conds_dim=conditions,
        max_conds_py=conditions,
        max_conds_px=1,
    )
    return read_results(results) | share_used(len(chosen), len(all_rows))


class MutualInformation(CMIknn):  # type: ignore[misc]
    """This is tigramite's test, on rows (row, lag, variable) that never span two samples.

    Each column is ranked once. The information then comes from plain tables of distances, which
    are several times as fast as tigramite's trees on a few hundred rows.
    """

    def __init__(self, rows: Floats, seed: int) -> None:
        super().__init__(significance="fixed_thres")
        tie_breaks = np.random.default_rng(seed).random(rows.shape)
        ranks = np.lexsort([tie_breaks, rows], axis=0).argsort(axis=0)
        smallest_signed = np.min_scalar_type(-len(rows))  # Ranks are subtracted.
        self.ranks = ranks.astype(smallest_signed).T.copy()  # (variable, lag, row)
        self.varies = np.ptp(rows, axis=0).T > 0

    def run_test(
        self, X: Nodes, Y: Nodes, Z: Nodes, tau_max: int, alpha_or_thres: float
    ) -> tuple[float, float, bool]:
        """Return the information between X and Y given Z, a p-value of 0 or 1, and the decision."""
        places = [(variable, -lag) for variable, lag in dict.fromkeys([*X, *Y, *Z])]
        x_varies, y_varies, *_ = (self.varies[place] for place in places)
        information = 0.0
        if x_varies and y_varies:  # The ranks of a constant are only noise.
            columns = [self.ranks[place] for place in places if self.varies[place]]
            information = max(conditional_information(*columns), 0.0)
        is_dependent = information >= alpha_or_thres
        return information, float(not is_dependent), is_dependent


def conditional_information(x: Ranks, y: Ranks, *conditions: Ranks) -> float:
    """Estimate the mutual information of two ranked columns given the others, in nats.

    Each row's radius is the distance to its k-th neighbour in all columns, by the maximum norm.
    With n for the number of rows inside that radius when only some columns count, the estimate is
    the mean of ψ(k) - ψ(n_xz) - ψ(n_yz) + ψ(n_z) (Frenzel and Pompe, 2007).
    """
    total = 0.0
    for first in range(0, len(x), ROWS_AT_ONCE):
        block = slice(first, first + ROWS_AT_ONCE)
        in_x, in_y, *by_condition = (
            np.abs(each[block, None] - each) for each in (x, y, *conditions)
        )
        in_z = reduce(np.maximum, by_condition, np.zeros_like(in_x))
        in_xz = np.maximum(in_x, in_z)
        in_yz = np.maximum(in_y, in_z)
        # The nearest row is the row itself. NumPy selects fastest among 32-bit numbers.
        in_all = np.maximum(in_xz, in_yz, dtype=np.int32)
        in_all.partition(NEIGHBOURS)
        radius = in_all[:, [NEIGHBOURS]].astype(x.dtype)
        n_xz, n_yz, n_z = (
            (each < radius).sum(axis=1, dtype=np.int32) for each in (in_xz, in_yz, in_z)
        )
        total += (digamma(n_z) - digamma(n_xz) - digamma(n_yz)).sum()
    return float(digamma(NEIGHBOURS) + total / len(x))
