"""CUTS+ learns a probability for each edge, together with a recurrent network that predicts."""

import math

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.preparing import (
    Found,
    as_series,
    check_rows,
    innovations,
    past_and_present,
)

FINAL_TEMPERATURE = 0.1


@tuned_over({"lags": LAGS})
@torch.random.fork_rng(devices=[])  # The caller's random numbers stay as they were.
def cuts_plus(
    x: ArrayLike,
    lags: int = 3,
    hidden: int = 16,
    penalty: float = 0.5,
    updates: int = 300,
    batch: int = 128,
    rate: float = 0.03,
    graph_rate: float = 0.05,
    groups: int = 16,
    seed: int = 0,
) -> Found:
    """Learn which inputs a predicting network needs, as a probability for each edge (CUTS+).

    The network predicts under graphs that are drawn from the probabilities, which learn through a
    Gumbel-softmax. For n rows, both minimise

        mean squared error + penalty (lags log n / n) sum(probabilities)

    The search is coarse to fine. At first each group of causes has one probability, and over the
    first quarter of the updates the groups are halved until each cause has its own.

    The authors alternate between the network and the probabilities, and tune a constant penalty.
    Here one pass updates both, and the penalty falls with the rows as BIC's does. So that it suits
    slow and fast series, the network predicts what a variable's last value does not explain
    linearly. Nothing is imputed, and the network is smaller and is trained for less time.

    Source: Cheng et al., "CUTS+: High-dimensional Causal Discovery from Irregular Time-series"
    (2024).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags that the network reads.
        hidden: The size of the network's state.
        penalty: A factor on the penalty on the probabilities.
        updates: The number of steps of Adam.
        batch: The number of rows in a batch. They are drawn from all rows.
        rate: The network's initial learning rate, which falls linearly to zero.
        graph_rate: The final learning rate of the probabilities. It rises linearly from zero, or
            edges that are slow to learn would be dropped.
        groups: The most groups of causes at the start.
        seed: The seed of the initial weights, the batches and the drawn graphs.

    Returns:
        The probabilities as `scores`, and those above a half as `graph`. Both are (cause, effect),
        with causes in rows. Every variable is taken to cause itself.
    """
    before, now = past_and_present(as_series(x), lags)
    check_rows(len(now), lags + 2)
    unexplained, _ = innovations(before, now)
    past = torch.tensor(before).float().flip(1).transpose(0, 1)
    present = torch.tensor(unexplained).float()
    rows, variables = present.shape
    diagonal = torch.eye(variables).bool()
    edge_cost = penalty * lags * math.log(rows) / rows

    torch.manual_seed(seed)
    network = MessagePassing(variables, hidden)
    logits = torch.zeros(variables, variables, requires_grad=True)  # (effect, cause)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    optimiser.add_param_group({"params": [logits]})
    predicting, discovering = optimiser.param_groups

    halvings = ((variables - 1) // groups).bit_length()
    group_size = 2**halvings
    for update in range(updates):
        progress = update / updates
        halvings_left = max(halvings - int(4 * progress * halvings), 0)
        while group_size > 2**halvings_left:
            # Each half starts so that an edge in either is as likely as one in the whole was.
            whole = _shared_in_groups(logits.detach(), group_size).sigmoid()
            half = 1 - (1 - whole).sqrt()
            logits.data = half.logit(1e-4)
            group_size //= 2
        shared = _shared_in_groups(logits, group_size)

        noise = torch.rand(batch, variables, variables).logit(1e-6)
        soft = ((shared + noise) / FINAL_TEMPERATURE**progress).sigmoid()
        graphs = soft.detach().round() + soft - soft.detach()  # Its gradient is that of `soft`.
        chosen = torch.randint(rows, (batch,))
        errors = network(past[:, chosen], graphs.masked_fill(diagonal, 1)) - present[chosen]
        loss = errors.square().sum() / batch + edge_cost * shared.sigmoid().sum()

        predicting["lr"] = rate * (1 - progress)
        discovering["lr"] = graph_rate * progress
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    scores = logits.detach().T.double().sigmoid().masked_fill(diagonal, 1).numpy()
    return {"scores": scores, "graph": scores > 0.5}


class MessagePassing(nn.Module):
    """One GRU serves all effects. Each has its own input mask, initial state and decoder."""

    def __init__(self, variables: int, hidden: int) -> None:
        super().__init__()
        self.cell = nn.GRU(variables, hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.start = nn.Parameter(0.5 * torch.randn(variables, hidden))
        self.decoder = nn.Parameter(torch.zeros(variables, 2 * hidden))
        self.bias = nn.Parameter(torch.zeros(variables))

    def forward(self, past: Tensor, graphs: Tensor) -> Tensor:
        """Predict (batch, effect).

        Args:
            past: An array (lag, batch, cause), with the oldest step first.
            graphs: The input masks (batch, effect, cause).
        """
        batch = len(graphs)
        start = self.start.repeat(batch, 1)[None]
        masked = (past[:, :, None] * graphs).flatten(1, 2)
        _, final_states = self.cell(masked, start)
        state = final_states.squeeze(0)
        features = torch.cat([state, nn.functional.leaky_relu(self.mix(state))], dim=1)
        by_effect = features.view(batch, *self.decoder.shape)
        return (by_effect * self.decoder).sum(dim=2) + self.bias


def _shared_in_groups(logits: Tensor, group_size: int) -> Tensor:
    """Give each cause in (effect, cause) the logit of the first cause in its group."""
    first_in_group = torch.arange(len(logits)) // group_size * group_size
    return logits[:, first_in_group]
