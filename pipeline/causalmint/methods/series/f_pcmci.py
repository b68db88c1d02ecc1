"""F-PCMCI filters the candidate edges by transfer entropy, and runs PCMCI on those alone."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from tigramite.data_processing import DataFrame
from tigramite.pcmci import PCMCI

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.preparing import Found, as_series
from causalmint.methods.series.granger import var_granger
from causalmint.methods.series.independence import PartialCorrelation, read_results

POSSIBLE_EDGE = "-?>"


@tuned_over({"lags": LAGS})
@with_checked_settings
def f_pcmci(x: ArrayLike, lags: int = 3, filter_alpha: float = 0.01, alpha: float = 0.01) -> Found:
    """Run PCMCI on the pairs whose transfer entropy is significant (F-PCMCI).

    The estimator is the Gaussian one, as in CausalDynamics. The transfer entropy from a cause,
    given all other variables, is then the F-test of `var_granger`. The authors select the causes
    greedily, and test by permutation. This needs the extra `pcmci`.

    Source: Castri et al., "Enhancing Causal Discovery from Robot Sensor Data in Dynamic Scenarios"
    (2023).

    Args:
        x: The series, as (sample, time, variable). A sample must be longer than twice the lags.
        lags: The number of lags.
        filter_alpha: The significance level of the filter.
        alpha: The significance level of each test of PCMCI.

    Returns:
        The absolute partial correlations as `lagged` (lag, cause, effect), which are 0 where the
        filter dropped the pair, and the significant edges as `graph` (cause, effect). Causes are in
        rows.
    """
    series = as_series(x)
    test = PartialCorrelation(series, lags)
    samples, steps, variables = series.shape
    degrees = samples * (steps - lags) - lags * variables - 1
    is_candidate = stats.f.sf(var_granger(series, lags)["scores"], lags, degrees) < filter_alpha
    links = {
        effect: {
            (cause, -lag): POSSIBLE_EDGE
            for cause in np.flatnonzero(is_candidate[:, effect]).tolist()
            for lag in range(1, lags + 1)
        }
        for effect in range(variables)
    }
    search = PCMCI(DataFrame(np.concatenate(series)), test)  # Only the test reads the values.
    return read_results(
        search.run_pcmci(
            link_assumptions=links, tau_min=1, tau_max=lags, pc_alpha=alpha, alpha_level=alpha
        )
    )
