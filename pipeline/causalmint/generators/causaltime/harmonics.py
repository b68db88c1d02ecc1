"""Which harmonics of its clocks a source can bear is checked here, before any fit."""

import math
from itertools import combinations, product

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.params import ModelParams
from causalmint.tables.episodes import episode_lengths, minimum_group_size


def check_harmonics(params: ModelParams, real: xr.Dataset) -> None:
    """Refuse harmonics that could show an episode or ruin the samples."""
    highest = dict(zip(params.clocks, params.highest_harmonics, strict=True))
    for name, period in params.clocks.items():
        if highest[name] > 1 and period > longest_sharp_period(real):
            raise CausalmintError(
                f'The period of the clock "{name}" is longer than most episodes, so its harmonics '
                "could show a single one.\nRemove it from model.harmonics."
            )
    for fast, slow in combinations(params.clocks, 2):
        turns = params.clocks[slow] / params.clocks[fast]
        if math.isclose(turns, round(turns), rel_tol=1e-12):
            continue  # The two keep their relative phase for ever.
        # The slow clock's own wave is no harmonic. `beat` is in turns a step.
        for of_fast, of_slow in product(range(1, highest[fast] + 1), range(2, highest[slow] + 1)):
            beat = abs(of_fast / params.clocks[fast] - of_slow / params.clocks[slow])
            if beat * real.sizes["time"] < 1:
                raise CausalmintError(
                    f'Harmonic {of_slow} of the clock "{slow}" is so near to a wave of "{fast}" '
                    "that the source cannot tell them apart, and samples would have them in phases "
                    f'that it never had.\nGive "{slow}" fewer than {of_slow} in model.harmonics, '
                    f'or make its period a multiple of that of "{fast}".'
                )


def longest_sharp_period(real: xr.Dataset) -> float:
    """Return the longest period of a clock that may have harmonics.

    Where episodes must be hidden, most of them must pass through every phase. Otherwise the fitted
    value at some phase would be that of the few episodes that are there.
    """
    if minimum_group_size(real) == 1:
        return np.inf
    return float(np.median(episode_lengths(real["x"].values)))
