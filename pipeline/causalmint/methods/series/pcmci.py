"""PCMCI finds lagged edges by tests of conditional independence, through the package tigramite."""

import numpy as np
from numpy.typing import ArrayLike
from tigramite.data_processing import DataFrame
from tigramite.pcmci import PCMCI

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import Found, as_series
from causalmint.methods.series.independence import PartialCorrelation, read_results


@tuned_over({"lags": LAGS})
@with_checked_settings
def pcmci(x: ArrayLike, lags: int = 3, alpha: float = 0.05) -> Found:
    """Test each lagged edge given the parents of both of its ends, by partial correlation (PCMCI).

    It first prunes each variable's lagged parents, by tests given ever more of the strongest
    others. It then tests every lagged pair, pruned or not. This is tigramite's `run_pcmci` from
    lag 1, with no limit on the conditions. It needs the extra `pcmci`.

    Source: Runge et al., "Detecting and quantifying causal associations in large nonlinear time
    series datasets" (2019).

    Args:
        x: The series, as (sample, time, variable). A sample must be longer than twice the lags.
        lags: The number of lags.
        alpha: The significance level of each test, in both stages.

    Returns:
        The absolute partial correlations as `lagged` (lag, cause, effect), and the edges that are
        significant at any lag as `graph` (cause, effect). Causes are in rows.
    """
    series = as_series(x)
    test = PartialCorrelation(series, lags)
    search = PCMCI(DataFrame(np.concatenate(series)), test)  # Only the test reads the values.
    return read_results(
        search.run_pcmci(tau_min=1, tau_max=lags, pc_alpha=alpha, alpha_level=alpha)
    )
