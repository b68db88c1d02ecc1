"""Cheng et al., "CUTS+: High-dimensional Causal Discovery from Irregular Time-series" (2024)."""

import torch
from torch import Tensor, nn

from causalmint.methods.preparing import Floats, innovations, past_and_present


class MessagePassing(nn.Module):
    """One GRU for all effects, each reading its own masked inputs, and a decoder for each."""

    def __init__(self, variables: int, hidden: int) -> None:
        super().__init__()
        self.cell, self.mix = nn.GRU(variables, hidden), nn.Linear(hidden, hidden)
        self.start = nn.Parameter(0.5 * torch.randn(variables, hidden))
        self.decoder = nn.Parameter(torch.zeros(variables, 2 * hidden))
        self.bias = nn.Parameter(torch.zeros(variables))

    def forward(self, past: Tensor, graphs: Tensor) -> Tensor:
        """From (lag, batch, cause), oldest first, and (batch, effect, cause) to (batch, effect)."""
        start = self.start.repeat(len(graphs), 1)[None]
        state = self.cell((past[:, :, None] * graphs).flatten(1, 2), start)[1][0]
        both = torch.cat([state, nn.functional.leaky_relu(self.mix(state))], dim=1)
        return (both.view(len(graphs), *self.decoder.shape) * self.decoder).sum(dim=2) + self.bias


def cuts_plus(
    x: Floats,
    lags: int,
    seed: int,
    most_lags: int = 2,
    hidden: int = 32,
    penalty: float = 0.003,
    updates: int = 1000,
    batch: int = 32,
    rate: float = 0.01,
    graph_rate: float = 0.05,
    groups: int = 16,
) -> dict[str, object]:
    """Two stages alternate: the network learns under sampled graphs, and the edges' probabilities
    learn through a Gumbel-softmax, with a penalty on their sum.

    The search is coarse to fine. At first there are at most `groups` groups of causes with one
    probability each, and over the first quarter they are halved until each cause has its own.
    The data have no gaps, so nothing is imputed.
    """
    torch.manual_seed(seed)
    before, now = past_and_present(x, min(lags, most_lags))
    past, present = torch.tensor(before).float(), torch.tensor(innovations(before, now)).float()
    past, (rows, n) = past.flip(1).transpose(0, 1), present.shape
    network, logits = MessagePassing(n, hidden), torch.zeros(n, n, requires_grad=True)
    predicting = torch.optim.Adam(network.parameters(), fused=True)
    discovering = torch.optim.Adam([logits], graph_rate, fused=True)
    halvings = ((n - 1) // groups).bit_length()
    size, own = 2**halvings, torch.eye(n).bool()

    def descend(optimiser: torch.optim.Adam, graphs: Tensor, cost: Tensor | float) -> None:
        chosen = torch.randint(rows, (batch,))
        errors = network(past[:, chosen], graphs.masked_fill(own, 1)) - present[chosen]
        optimiser.zero_grad()
        (errors.square().sum() / batch + cost).backward(inputs=optimiser.param_groups[0]["params"])
        optimiser.step()

    for update in range(updates):
        done = update / updates
        while size > 2 ** max(halvings - int(4 * done * halvings), 0):
            size //= 2
            either = logits.detach()[:, torch.arange(n) // (2 * size) * (2 * size)].sigmoid()
            logits.data = (1 - (1 - either).sqrt()).logit(1e-4)
        shared = logits[:, torch.arange(n) // size * size]
        predicting.param_groups[0]["lr"] = rate * (1 - done)
        discovering.param_groups[0]["lr"] = graph_rate * done  # or it drops what is slow to learn
        descend(predicting, torch.bernoulli(shared.detach().sigmoid().expand(batch, n, n)), 0.0)
        soft = ((shared + torch.rand(batch, n, n).logit(1e-6)) / 0.1**done).sigmoid()
        hard = soft.detach().round() + soft - soft.detach()
        descend(discovering, hard, penalty * shared.sigmoid().sum())
    scores = logits.detach().T.sigmoid().masked_fill(own, 1).double().numpy()
    return {"scores": scores, "graph": scores > 0.5}
