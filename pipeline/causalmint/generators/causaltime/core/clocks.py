"""Clocks: a sine and a cosine for each period, which nothing causes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def readings(periods: Sequence[float], steps: Tensor) -> Tensor:
    """(..., 2 * period) at whole `steps` since the clocks' common zero, on the CPU."""
    lengths = torch.tensor(periods, dtype=torch.float64)
    angles = 2 * math.pi * (steps[..., None].double() % lengths) / lengths
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2).float()
