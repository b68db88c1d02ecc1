"""The baseline: one `nn.LSTM` for each variable in a Python loop, as CausalTime's authors have it.

Only the encoder is replaced. Features, decoder, loss, optimiser and sampling are causalmint's.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core import transition
from causalmint.generators.causaltime.core.network import Network


class LoopedLSTM(nn.Module):
    """This encoder has the weights of a batched LSTM of one layer, and masks its inputs."""

    sequential = True

    def __init__(self, batched: Network) -> None:
        super().__init__()
        size = batched.shape.hidden
        reader = batched.encoder.reader
        matrix = reader.matrix().detach()
        (recurrent,) = batched.encoder.recurrent.detach()
        self.masks = (matrix != 0).any(dim=1).float()
        self.lstms = nn.ModuleList(nn.LSTM(matrix.shape[2], size) for _ in matrix).to(matrix.device)
        # torch puts the output gate last.
        order = torch.arange(4 * size).view(4, -1)[[0, 1, 3, 2]].flatten()
        with torch.no_grad():
            for variable, lstm in enumerate(self.lstms):
                lstm.weight_ih_l0[:] = matrix[variable, order]
                lstm.weight_hh_l0[:] = recurrent[variable, order]
                lstm.bias_ih_l0[:] = reader.bias[variable, order].squeeze(1)
                lstm.bias_hh_l0[:] = 0

    @property
    def reader(self) -> "LoopedLSTM":
        """It stands in for its own masked layer, which a `Network` asks for `matrix`."""
        return self

    def matrix(self) -> Tensor:
        """Return the input masks (variable, feature), which `forward` is then given."""
        return self.masks

    def forward(self, sequence: Tensor, masks: Tensor) -> Tensor:
        """Encode `sequence` (lag, feature, batch) as (variable, hidden, batch)."""
        steps = sequence.transpose(1, 2).contiguous()
        states = []
        for lstm, mask in zip(self.lstms, masks, strict=True):
            outputs, _ = lstm(steps * mask)
            states.append(outputs[-1].T)
        return torch.stack(states)


def looped(batched: Network) -> Network:
    """Return a copy of a network, with the baseline's encoder."""
    network = copy.deepcopy(batched)
    network.encoder = LoopedLSTM(batched)
    return network


@contextmanager
def without_cuda_graphs() -> Iterator[None]:
    """Launch every kernel from Python, as the baseline does."""
    with patch.dict(transition.CAPTURE, cuda=False):
        yield
