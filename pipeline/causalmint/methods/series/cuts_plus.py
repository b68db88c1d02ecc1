"""CUTS+ learns a probability for each edge, together with a recurrent network that predicts."""

import torch
from torch import Tensor, nn

from causalmint.methods.preparing import Floats, innovations, past_and_present

FINAL_TEMPERATURE = 0.1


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
    """Learn which inputs a predicting network needs, as a probability for each edge (CUTS+).

    Two stages alternate. The network learns under graphs that are drawn from the probabilities.
    The probabilities then learn through a Gumbel-softmax, by minimising

        squared error + penalty sum(probabilities)

    The search is coarse to fine. At first each group of causes has one probability, and over the
    first quarter of the updates the groups are halved until each cause has its own.

    Unlike in the paper, nothing is imputed, since the data have no gaps. The network predicts what
    a variable's own past does not explain linearly, so that one penalty suits slow and fast series.

    Source: Cheng et al., "CUTS+: High-dimensional Causal Discovery from Irregular Time-series"
    (2024).

    Args:
        x: The series, as (sample, time, variable).
        lags: The longest lag that the data may have.
        seed: The seed of the initial weights, the batches and the drawn graphs.
        most_lags: The longest lag that the network reads.
        hidden: The size of the network's state.
        penalty: The weight of the penalty on the probabilities.
        updates: The number of steps of Adam in each stage.
        batch: The number of rows in a batch.
        rate: The network's initial learning rate, which falls linearly to zero.
        graph_rate: The final learning rate of the probabilities. It rises linearly from zero, or
            edges that are slow to learn would be dropped.
        groups: The most groups of causes at the start.

    Returns:
        The probabilities as `scores`, and those above a half as `graph`. Both are (cause, effect),
        with causes in rows. Every variable is taken to cause itself.
    """
    torch.manual_seed(seed)
    before, now = past_and_present(x, min(lags, most_lags))
    past = torch.tensor(before).float().flip(1).transpose(0, 1)
    present = torch.tensor(innovations(before, now)).float()
    rows, variables = present.shape
    diagonal = torch.eye(variables).bool()
    graphs_shape = (batch, variables, variables)

    network = MessagePassing(variables, hidden)
    logits = torch.zeros(variables, variables, requires_grad=True)  # (effect, cause)
    predicting = torch.optim.Adam(network.parameters(), fused=True)
    discovering = torch.optim.Adam([logits], fused=True)

    def step(optimiser: torch.optim.Adam, rate: float, graphs: Tensor, cost: Tensor | int) -> None:
        (settings,) = optimiser.param_groups
        settings["lr"] = rate
        chosen = torch.randint(rows, (batch,))
        errors = network(past[:, chosen], graphs.masked_fill(diagonal, 1)) - present[chosen]
        loss = errors.square().sum() / batch + cost
        optimiser.zero_grad()
        loss.backward(inputs=settings["params"])
        optimiser.step()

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

        drawn = torch.bernoulli(shared.detach().sigmoid().expand(graphs_shape))
        step(predicting, rate * (1 - progress), drawn, cost=0)

        noise = torch.rand(graphs_shape).logit(1e-6)
        soft = ((shared + noise) / FINAL_TEMPERATURE**progress).sigmoid()
        hard = soft.detach().round() + soft - soft.detach()  # Its gradient is that of `soft`.
        step(discovering, graph_rate * progress, hard, cost=penalty * shared.sigmoid().sum())

    scores = logits.detach().T.sigmoid().masked_fill(diagonal, 1).double().numpy()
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
