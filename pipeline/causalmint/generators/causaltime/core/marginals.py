"""The fixed monotone map between a variable's own units and the model's."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Transform = Literal["standard", "normal_scores"]

KNOTS = 24


class Marginals(nn.Module):
    """A strictly increasing, piecewise linear map for each variable, and bounds on its values.

    It works in float64, since a variable's spread may be tiny beside its mean.
    """

    values: Tensor  # (variable, knot), in the source's units
    scores: Tensor  # (variable, knot), in the model's
    bounds: Tensor  # (2, variable)
    spread: Tensor  # (variable,): the source's standard deviation
    share_on_bounds: Tensor  # (variable,): how much of the source lies on a bound

    def __init__(self, variables: int) -> None:
        super().__init__()
        shapes = {
            "values": (variables, KNOTS),
            "scores": (variables, KNOTS),
            "bounds": (2, variables),
            "spread": (variables,),
            "share_on_bounds": (variables,),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    def encode(self, x: Tensor) -> Tensor:
        """(..., variable) in the source's units to the model's."""
        return _interpolate(x.double(), self.values, self.scores).float()

    def decode(self, z: Tensor) -> Tensor:
        """(..., variable) in the model's units to the float32 value that is released."""
        x = _interpolate(z.double(), self.scores, self.values)
        return x.clamp(self.bounds[0], self.bounds[1]).float()


def fit_marginals(real: NDArray[np.float64], transforms: Sequence[Transform]) -> Marginals:
    """Fit to `real` (..., variable), which has NaN in gaps and no constant variable.

    `standard` subtracts the mean and divides by the standard deviation, and has no bounds.
    `normal_scores` maps ranks to a standard normal, and keeps values within the source's range.
    """
    marginals = Marginals(real.shape[-1])
    for i, column in enumerate(torch.tensor(real).flatten(0, -2).T):
        seen = column[~column.isnan()]
        if transforms[i] == "standard":
            scores = torch.linspace(-3, 3, KNOTS, dtype=torch.float64)
            values, low, high = seen.mean() + seen.std() * scores, -torch.inf, torch.inf
        else:
            levels, counts = seen.unique(return_counts=True)
            ranks = torch.special.ndtri((counts.cumsum(0) - counts.double() / 2) / len(seen))
            scores = torch.linspace(ranks[0], ranks[-1], KNOTS, dtype=torch.float64)
            values = torch.from_numpy(np.interp(scores, ranks, levels))
            low, high = float(levels[0]), float(levels[-1])
        marginals.values[i], marginals.scores[i] = values, scores
        marginals.bounds[0, i], marginals.bounds[1, i] = low, high
        marginals.spread[i] = seen.std()
        marginals.share_on_bounds[i] = ((seen == low) | (seen == high)).double().mean()
    return marginals


def _interpolate(points: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
    """Linear interpolation by variable, continuing the outer segments past the knots."""
    rows = points.reshape(-1, points.shape[-1]).T.contiguous()
    segment = (torch.searchsorted(inputs, rows) - 1).clamp(0, KNOTS - 2)
    slope = (outputs.diff() / inputs.diff()).gather(1, segment)
    mapped = outputs.gather(1, segment) + slope * (rows - inputs.gather(1, segment))
    return mapped.T.reshape(points.shape)
