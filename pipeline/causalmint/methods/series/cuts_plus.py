"""CUTS+ learns a probability for each edge, together with a recurrent network that predicts."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, with_gaps
from causalmint.methods.series.forecasting import SeparateLinear
from causalmint.methods.series.sampled_graphs import GapFilling
from causalmint.methods.training import train

WEIGHT_PRECISION = 15.0
"""The ridge rises to this, since at the start it would keep the network linear."""
COARSE = 0.25
"""By this progress, each cause has its own probability."""


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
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
    *,
    missing: ArrayLike | None = None,
) -> Found:
    """Learn which inputs a predicting network needs, as a probability for each edge (CUTS+).

    One recurrent network predicts all effects, under graphs that are drawn from the probabilities.
    Gaps are filled as in `cuts`.

    The search is coarse to fine. At first each group of causes has one probability, and over the
    first quarter of the updates the groups are halved until each cause has its own.

    The authors alternate between the network and the probabilities, and tune a constant penalty.
    Here one pass updates both, and the penalty falls with the rows as BIC's does. The network is
    smaller, has a ridge, and is trained for less time.

    Source: Cheng et al., "CUTS+: High-dimensional Causal Discovery from Irregular Time-series"
    (2024).

    Args:
        x: The series, as (sample, time, variable). It may have NaN in gaps.
        lags: The number of lags that the network reads.
        hidden: The size of the network's state.
        penalty: A factor on the penalty on the probabilities.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The network's initial learning rate.
        graph_rate: The final learning rate of the probabilities.
        groups: The most groups of causes at the start.
        seed: The seed of the initial weights, the batches and the drawn graphs.
        missing: Where x is not measured, whatever it holds there.

    Returns:
        The probabilities as `scores`, and those above a half as `graph`. Both are (cause, effect),
        with causes in rows. Every variable is taken to cause itself.
    """
    series = with_gaps(x, missing)
    model = train(
        lambda: MessagePassing(series, lags, hidden, penalty, graph_rate, groups),
        updates,
        batch,
        rate,
        seed,
    )
    scores = model.without_constants(model.edge_logits().double().sigmoid().T)
    return {"scores": scores, "graph": scores > 0.5}


class MessagePassing(GapFilling):
    """One GRU serves all effects. Each has its own input mask, initial state and decoder."""

    diagonal: Tensor

    def __init__(
        self, x: Floats, lags: int, hidden: int, penalty: float, graph_rate: float, groups: int
    ) -> None:
        super().__init__(x, lags, graph_rate, penalty, values_read=lags)
        self.logits = nn.Parameter(torch.zeros(self.variables, self.variables))  # (effect, cause)
        self.register_buffer("diagonal", torch.eye(self.variables).bool())
        self.halvings = ((self.variables - 1) // groups).bit_length()
        self.group_size = 2**self.halvings
        self.cell = nn.GRU(self.variables, hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.start = nn.Parameter(0.5 * torch.randn(self.variables, 1, hidden))
        self.decoder = SeparateLinear(self.variables, 2 * hidden, 1, gain=0)

    def edge_logits(self) -> Tensor:
        """Return the logits (effect, cause), in which each variable's own past is certain."""
        return self._shared_in_groups().masked_fill(self.diagonal, torch.inf)

    def forward(self, window: Tensor) -> Tensor:
        """Predict (effect, row)."""
        rows = len(window)
        oldest_first = window[:, 1:].flip(1).transpose(0, 1)
        masked = oldest_first[:, None] * self.drawn(self.edge_logits(), rows)
        start = self.start.expand(-1, rows, -1).flatten(0, 1).contiguous()
        _, (state,) = self.cell(masked.flatten(1, 2), start[None])
        features = torch.cat([state, leaky_relu(self.mix(state))], dim=1)
        prediction: Tensor = self.decoder(features.unflatten(0, (-1, rows))).squeeze(2)
        return prediction

    def penalty(self) -> Tensor:
        """Return the cost of the expected edges and of the weights."""
        edges = self._shared_in_groups().sigmoid().sum()
        return self.edge_cost * edges + self.weight_prior(self.progress * WEIGHT_PRECISION)

    def after_update(self, optimiser: torch.optim.Adam) -> None:
        """Halve the groups when that is due."""
        halvings_left = max(self.halvings - int(self.halvings * self.progress / COARSE), 0)
        while self.group_size > 2**halvings_left:
            # Each half starts so that an edge in either is as likely as one in the whole was.
            whole = self._shared_in_groups().sigmoid()
            self.logits.copy_((1 - (1 - whole).sqrt()).logit(1e-4))
            self.group_size //= 2

    def _shared_in_groups(self) -> Tensor:
        """Give each cause in (effect, cause) the logit of the first cause in its group."""
        firsts = self.logits[:, :: self.group_size]
        return firsts.repeat_interleave(self.group_size, dim=1)[:, : self.variables]
