"""Latent PCMCI allows for hidden causes, and so can answer that a pair is confounded."""

import numpy as np
from numpy.typing import ArrayLike
from tigramite.data_processing import DataFrame

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import FromZero, with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Found, as_series
from causalmint.methods.series.independence import NO_LINK, PartialCorrelation, links_and_strengths
from causalmint.methods.series.indexed_lpcmci import IndexedLPCMCI

CONFOUNDED = "<->"
NOT_A_CAUSE = "<"
"""A link that begins with this mark says that its first variable is no ancestor of its second."""


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def lpcmci(
    x: ArrayLike,
    lags: int = 3,
    alpha: float = 0.01,
    conditions: FromZero = 2,
    subsets: int = 5,
    path_rules: bool = False,
) -> Found:
    """Find a partial ancestral graph, by partial correlation, with hidden causes allowed (LPCMCI).

    A link with an arrowhead at both ends is a hidden common cause, and no edge. A link whose ends
    are open counts as an edge each way that time allows. The authors try every conditioning set,
    and their rules R9 and R10 every path. Neither ends on dense graphs. So the sets are limited and
    those two rules are left out. Later tests are conditioned on the ancestors that the rules find,
    so that can change any part of the answer. This needs the extra `pcmci`.

    Source: Gerhardus and Runge, "High-recall causal discovery for autocorrelated time series with
    latent confounders" (2020).

    Args:
        x: The series, as (sample, time, variable). A sample must be longer than twice the lags.
        lags: The number of lags.
        alpha: The significance level of each test.
        conditions: The most conditions of a test, beside the parents that are already known.
        subsets: The most conditioning sets of each size to try.
        path_rules: Whether to apply R9 and R10 after all, which a small or sparse graph can afford.

    Returns:
        The absolute partial correlation in each link's least significant test as `lagged`
        (lag, cause, effect). Where the cause is ruled out, that is no higher than for a pair
        without a link. The edges at any lag are `graph`, and the pairs with a hidden common cause
        are `confounded`, both (cause, effect). Causes are in rows.
    """
    series = as_series(x)
    test = PartialCorrelation(series, lags)
    search = IndexedLPCMCI(DataFrame(np.concatenate(series)), test, path_rules=path_rules)
    results = search.run_lpcmci(
        tau_max=lags,
        pc_alpha=alpha,
        max_p_global=conditions,
        max_p_non_ancestral=conditions,
        max_q_global=subsets,
    )
    links, strengths = links_and_strengths(results)
    strengths[~np.isfinite(strengths)] = 0  # What was never tested is infinite.
    is_ruled_out = np.strings.startswith(links, NOT_A_CAUSE)
    strongest_absent = strengths[links == NO_LINK].max(initial=0)
    is_confounded = (links == CONFOUNDED).any(axis=0)
    return {
        "lagged": np.where(is_ruled_out, strengths.clip(max=strongest_absent), strengths),
        "graph": np.asarray((~is_ruled_out & (links != NO_LINK)).any(axis=0)),
        "confounded": is_confounded | is_confounded.T,
    }
