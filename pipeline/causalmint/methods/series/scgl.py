"""Scalable causal graph learning mixes the variables' features through maps of low rank."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, as_series
from causalmint.methods.series.forecasting import Forecaster, SeparateLinear
from causalmint.methods.series.group_lasso import FixedNormOutput
from causalmint.methods.training import train

LASSO = 0.1
ORTHOGONALITY = 0.01
INITIAL_SINGULAR_VALUE = 0.1


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def scgl(
    x: ArrayLike,
    lags: int = 3,
    hidden: int = 8,
    depths: int = 3,
    rank: int = 50,
    penalty: float = 1.0,
    updates: int = 600,
    batch: int = 128,
    rate: float = 0.02,
    seed: int = 0,
) -> Found:
    """Learn sparse maps of low rank between the variables' features at several depths (SCGL).

    One residual network turns each variable's window into features. At each of its depths the
    variables mix through a map U S V, where U and V are kept nearly orthogonal. A head for each
    effect predicts from the mixed features of all depths.

    The authors put the lasso on U and V. Here it is on their product, which is what is scored, and
    falls with the root of the rows. The features are normalised and the last layer keeps its norm,
    so that neither can undo it. The network is narrower and shallower.

    Source: Xu et al., "Scalable Causal Graph Learning through a Deep Neural Network" (2019).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        hidden: The number of features at each depth.
        depths: The number of depths.
        rank: The highest rank of a map.
        penalty: A factor on the lasso.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The initial learning rate.
        seed: The seed of the initial weights and the batches.

    Returns:
        The sum of the absolute maps as `scores` (cause, effect), with causes in rows.
    """
    series = as_series(x)
    model = train(
        lambda: LowRankMixing(series, lags, hidden, depths, rank, penalty),
        updates,
        batch,
        rate,
        seed,
    )
    return {"scores": model.with_persistence(model.maps().abs().sum(dim=0))}


class LowRankMixing(Forecaster):
    """U is (depth, cause, rank), S is (depth, 1, rank), and V is stored as U is."""

    identity: Tensor

    def __init__(
        self, x: Floats, lags: int, hidden: int, depths: int, rank: int, penalty: float
    ) -> None:
        super().__init__(x, lags)
        rank = min(rank, self.variables)
        self.strength = penalty * LASSO * self.rows**-0.5
        self.embedding = nn.Linear(lags, hidden)
        self.blocks = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(depths - 1))
        self.u = nn.Parameter(_orthogonal(depths, self.variables, rank))
        self.s = nn.Parameter(torch.full((depths, 1, rank), INITIAL_SINGULAR_VALUE))
        self.v = nn.Parameter(_orthogonal(depths, self.variables, rank))
        self.register_buffer("identity", torch.eye(rank))
        self.head = SeparateLinear(self.variables, depths * hidden, hidden)
        self.output = FixedNormOutput(self.variables, hidden, norm=1.0)

    def maps(self) -> Tensor:
        """Return U S V as (depth, cause, effect)."""
        return (self.u * self.s) @ self.v.mT

    def forward(self, window: Tensor) -> Tensor:
        """Predict (effect, row)."""
        by_depth = [self.embedding(window[:, 1:].permute(2, 0, 1))]  # Each is (cause, row, unit).
        for block in self.blocks:
            by_depth.append(by_depth[-1] + leaky_relu(block(by_depth[-1])))
        features = torch.stack(by_depth)
        sizes = features.square().mean(dim=(1, 2, 3), keepdim=True).add(1e-8).sqrt()
        mixed = torch.einsum("dcru,dce->erdu", features / sizes, self.maps()).flatten(2)
        prediction: Tensor = self.output(leaky_relu(self.head(mixed)))
        return prediction

    def penalty(self) -> Tensor:
        """Return the lasso, a ridge on the heads, and how far U and V are from orthogonal."""
        factors = torch.cat([self.u, self.v])
        skew = (factors.mT @ factors - self.identity).square().sum()
        sizes = self.maps().abs().sum() + self.head.weight.square().sum() / 2
        penalty: Tensor = self.strength * sizes + ORTHOGONALITY * skew
        return penalty


def _orthogonal(depths: int, variables: int, rank: int) -> Tensor:
    """Draw (depth, variable, rank) with orthonormal columns."""
    columns: Tensor = torch.linalg.qr(torch.randn(depths, variables, rank)).Q
    return columns.contiguous()
