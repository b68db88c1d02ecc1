"""PCMCI+ also finds edges within a step, through the package tigramite."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tigramite.data_processing import DataFrame
from tigramite.pcmci import PCMCI

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import FromZero, with_checked_settings
from causalmint.methods.preparing import Floats, Found, as_series
from causalmint.methods.series.independence import PartialCorrelation, read_results


@tuned_over({"lags": LAGS})
@with_checked_settings
def pcmci_plus(
    x: ArrayLike,
    lags: int = 3,
    alpha: float = 0.01,
    neighbours: FromZero = 3,
    subsets: int = 5,
    colliders: str = "none",
) -> Found:
    """Keep the edges that no conditioning set explains away, by partial correlation (PCMCI+).

    It first selects each variable's lagged parents. It then tests those edges, and all within a
    step, given the lagged parents of both ends and subsets of the effect's neighbours in its step.
    An edge within a step that it cannot orient counts both ways. This needs the extra `pcmci`.

    The author tries every subset of neighbours, both here and to orient colliders by a majority.
    That does not end on dense graphs, so the subsets are limited, and colliders follow the plain
    rule of the PC algorithm. All rows and all lagged parents are used.

    Source: Runge, "Discovering contemporaneous and lagged causal relations in autocorrelated
    nonlinear time series datasets" (2020).

    Args:
        x: The series, as (sample, time, variable). A sample must be longer than twice the lags.
        lags: The number of lags.
        alpha: The significance level of each test.
        neighbours: The most neighbours within a step that a test is conditioned on.
        subsets: The most subsets of each size to try. Those of the strongest neighbours are first.
        colliders: tigramite's rule for colliders: "none", "majority" or "conservative".

    Returns:
        The absolute partial correlation in each edge's least significant test as `lagged`
        (lag, cause, effect), and the edges at any lag as `graph` (cause, effect). Causes are in
        rows.
    """
    search = LimitedSearch(as_series(x), lags, neighbours, subsets)
    return read_results(
        search.run_pcmciplus(tau_max=lags, pc_alpha=alpha, contemp_collider_rule=colliders)
    )


class LimitedSearch(PCMCI):  # type: ignore[misc]
    """This limits the conditions within a step. tigramite's own limit would cut lagged ones too."""

    def __init__(self, x: Floats, lags: int, neighbours: int, subsets: int) -> None:
        test = PartialCorrelation(x, lags)
        super().__init__(DataFrame(np.concatenate(x)), test)  # Only the test reads the values.
        # tigramite tries one subset more than `max_combinations`.
        self.limits = {"max_conds_dim": neighbours, "max_combinations": subsets - 1}

    def _pcalg_skeleton(self, **settings: Any) -> Any:
        return super()._pcalg_skeleton(**(settings | self.limits))
