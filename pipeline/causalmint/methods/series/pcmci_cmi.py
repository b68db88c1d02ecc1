"""PCMCI finds nonlinear edges when its test is one of conditional mutual information."""

import numpy as np
from numpy.typing import ArrayLike
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.cmiknn import CMIknn
from tigramite.pcmci import PCMCI

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, as_series, at_most, check_rows, share_used
from causalmint.methods.series.independence import Nodes, read_results, rows_for_tests

NEIGHBOURS = 10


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
        seed: The seed of the noise that breaks ties.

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
    """This is tigramite's estimate, on rows (row, lag, variable) that never span two samples."""

    def __init__(self, rows: Floats, seed: int) -> None:
        super().__init__(knn=NEIGHBOURS, significance="fixed_thres", workers=1, seed=seed)
        self.rows = rows

    def run_test(
        self, X: Nodes, Y: Nodes, Z: Nodes, tau_max: int, alpha_or_thres: float
    ) -> tuple[float, float, bool]:
        """Return the information between X and Y given Z, a p-value of 0 or 1, and the decision."""
        nodes = dict.fromkeys([*X, *Y, *Z])
        columns = np.array([self.rows[:, -lag, variable] for variable, lag in nodes])
        varies = np.ptp(columns, axis=1) > 0
        x_varies, y_varies, *_ = varies
        information = 0.0
        if x_varies and y_varies:  # The ranks of a constant would count the rows.
            roles = np.arange(varies.sum()).clip(max=2)  # X is 0, Y is 1 and Z is 2.
            information = max(self.get_dependence_measure(columns[varies], roles), 0.0)
        is_dependent = information >= alpha_or_thres
        return information, float(not is_dependent), is_dependent
