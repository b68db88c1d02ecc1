"""The baseline: one `nn.LSTM` for each variable in a Python loop, as CausalTime's authors have it.

Only the encoder is replaced. Features, decoder, loss, optimiser and sampling are causalmint's.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core import transition as capture
from causalmint.generators.causaltime.core.network import Network


class Looped(nn.Module):
    """With the weights of a batched LSTM of one layer."""

    sequential = True

    def __init__(self, batched: Network) -> None:
        super().__init__()
        reader, size = batched.encoder.reader, batched.shape.hidden
        matrix, recurrent = reader.matrix().detach(), batched.encoder.recurrent.detach()[0]
        self.masks = (matrix != 0).any(dim=1).float()
        self.lstms = nn.ModuleList(nn.LSTM(matrix.shape[2], size) for _ in matrix).to(matrix.device)
        order = torch.arange(4 * size).view(4, -1)[[0, 1, 3, 2]].flatten()  # torch's gates
        with torch.no_grad():
            for i, lstm in enumerate(self.lstms):
                lstm.weight_ih_l0[:], lstm.weight_hh_l0[:] = matrix[i, order], recurrent[i, order]
                lstm.bias_ih_l0[:], lstm.bias_hh_l0[:] = reader.bias[i, order, 0], 0

    @property
    def reader(self) -> "Looped":
        return self

    def matrix(self) -> Tensor:
        return self.masks

    def forward(self, sequence: Tensor, masks: Tensor) -> Tensor:
        steps = sequence.transpose(1, 2).contiguous()
        pairs = zip(self.lstms, masks, strict=True)
        return torch.stack([lstm(steps * mask)[0][-1].T for lstm, mask in pairs])


def looped(batched: Network) -> Network:
    network = copy.deepcopy(batched)
    network.encoder = Looped(batched)
    return network


@contextmanager
def eagerly() -> Iterator[None]:
    """Without CUDA graphs."""
    with patch.dict(capture.CAPTURE, cuda=False):
        yield
