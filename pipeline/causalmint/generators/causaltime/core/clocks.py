"""A clock is a sine and a cosine with a given period. It is an input that nothing causes.

Its harmonics are functions of those two, so they sharpen a cycle and add no variable to the graph.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


def clock_values(periods: Sequence[float], steps: Tensor) -> Tensor:
    """Return each period's sine and cosine at `steps`, as (..., clock) on the CPU.

    `steps` are whole numbers, counted from the time at which every phase is zero.
    """
    lengths = torch.tensor(periods, dtype=torch.float64)
    angles = 2 * math.pi * (steps[..., None].double() % lengths) / lengths
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2).float()


def clock_rotation(periods: Sequence[float]) -> Tensor:
    """Return the matrix R for which `clocks @ R` gives the clocks one step later."""
    turns = clock_values(periods, torch.tensor(1)).view(-1, 2).tolist()
    blocks = [torch.tensor([[cos, -sin], [sin, cos]]) for sin, cos in turns]
    return torch.as_tensor(torch.block_diag(torch.empty(0, 0), *blocks))


class Harmonics(nn.Module):
    """This gives the sine and the cosine of each clock's angle times 2, 3 and so on."""

    clock: Tensor
    """The clock that each harmonic belongs to."""
    multiple: Tensor
    """The multiple of that clock's angle."""

    def __init__(self, highest: Sequence[int]) -> None:
        """Take the highest multiple for each clock."""
        super().__init__()
        pairs = [(clock, k) for clock, last in enumerate(highest) for k in range(2, last + 1)]
        clock, multiple = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
        self.register_buffer("clock", clock, persistent=False)
        self.register_buffer("multiple", multiple, persistent=False)
        self.count = 2 * len(pairs)

    def forward(self, clocks: Tensor) -> Tensor:
        """Return (batch, harmonic) for `clocks` (batch, clock)."""
        if not self.count:
            return clocks[:, :0]
        angle = torch.atan2(clocks[:, 0::2], clocks[:, 1::2]).index_select(1, self.clock)
        angle = angle * self.multiple
        return torch.cat([angle.sin(), angle.cos()], dim=1)
