"""Refinement suits some sources and unsettles others, so a classifier chooses among its settings.

The classifier is the report's boosted trees, and is scored on windows that it did not learn from.
"""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import TypeVar

import numpy as np
import torch
import xarray as xr
from threadpoolctl import threadpool_limits

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.sampling import Sampler
from causalmint.generators.causaltime.params import DIVERGED, RefinementParams, SampleParams
from causalmint.progress import say

Fitted = TypeVar("Fitted")

GOOD_ENOUGH = 0.15  # Another fit would seldom gain more than the score's own noise.


def choose_refinement(
    settings: Sequence[RefinementParams],
    fit: Callable[[RefinementParams], Fitted],
    score: Callable[[Fitted], float | None],
) -> tuple[Fitted, list[float]]:
    """Fit with each of `settings` until one is good enough, and return the best with all scores.

    There are no scores if there is nothing to choose, or if `score` cannot tell.
    """
    first, *others = settings
    fits = [fit(first)]
    first_score = score(fits[0]) if others else None
    if first_score is None:
        return fits[0], []
    scores = [first_score]
    for alternative in others:
        if scores[-1] <= GOOD_ENOUGH:
            break
        say(f"The discriminative score is {scores[-1]:.2f}, so the next refinement is tried.")
        fits.append(fit(alternative))
        own_score = score(fits[-1])
        assert own_score is not None  # That depends on the source alone.
        scores.append(own_score)
    best = int(np.argmin(scores))
    say(f"Refinement {best + 1} of {len(settings)} is kept. Its score is {scores[best]:.2f}.")
    return fits[best], scores


def discriminative_score(sampler: Sampler, real: xr.Dataset) -> float | None:
    """Return the mean score on short and on long windows, of as many samples as are usual.

    It is None if the source has too few windows to judge by.
    """
    # scikit-learn is slow to import.
    from causalmint.tasks.graph import fidelity, long_windows

    x = real["x"].values.astype(np.float64)
    if len(fidelity.Windows.cut(x, fidelity.WINDOW)) < fidelity.FEWEST_WINDOWS:
        return None
    usual = SampleParams()
    burn_in = usual.steps_before(sampler.generator.shape.lags)
    try:
        batches = list(sampler.batches(usual.count, burn_in + usual.length))
    except CausalmintError:
        return DIVERGED
    states = torch.cat([batch.states for batch in batches])
    generated = states[:, burn_in:, : x.shape[2]].double().numpy()

    judges: dict[int, Callable[[fidelity.Windows, fidelity.Windows], float]] = {
        fidelity.WINDOW: partial(fidelity.discriminative, fidelity.tree_classifier),
        long_windows.LONG_WINDOW: long_windows.long_discriminative,
    }
    scores = []
    with threadpool_limits(1):  # With more threads, the order of the trees' sums is not fixed.
        for length, judge in judges.items():
            if both := fidelity.Comparison.of(x, generated, length):
                scores.append(judge(both.real, both.generated))
    return round(fmean(scores), 3)
