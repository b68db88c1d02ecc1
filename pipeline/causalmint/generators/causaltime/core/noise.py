"""The noise: a normalizing flow for each variable, and a Gaussian copula between them."""

import torch
from nflows.distributions import StandardNormal
from nflows.flows import Flow
from nflows.transforms import InverseTransform, PiecewiseRationalQuadraticCDF
from torch import Tensor, nn

from causalmint.progress import track

BINS = 12
BOUND = 5.0
STEPS = 300
BATCH = 256
LEARNING_RATE = 0.05
SMALLEST_EIGENVALUE = 0.01


class Noise(nn.Module):
    """Turns independent standard normal draws into scaled prediction errors.

    error = sinh(spline(mixing @ draws)), kept within the errors that were seen. The
    rational-quadratic spline (Durkan et al., 2019) gives the shape, and sinh room for heavy tails.
    """

    mixing: Tensor  # (variable, variable): a square root of the copula's correlation
    bounds: Tensor  # (2, variable)

    def __init__(self, variables: int) -> None:
        super().__init__()
        self.spline = PiecewiseRationalQuadraticCDF(
            variables, num_bins=BINS, tails="linear", tail_bound=BOUND, identity_init=True
        )
        self.register_buffer("mixing", torch.eye(variables))
        self.register_buffer("bounds", torch.zeros(2, variables))

    def forward(self, draws: Tensor) -> Tensor:
        """(batch, variable) to the same."""
        # Inside the bound nflows treats every element alike, so none can perturb another's bits.
        shaped: Tensor = self.spline((draws @ self.mixing.T).clamp(-BOUND, BOUND))[0]
        return shaped.sinh().clamp(self.bounds[0], self.bounds[1])


def fit_noise(errors: Tensor, shared: bool) -> Noise:
    """Fit by maximum likelihood to `errors` (row, variable) on the CPU, with NaN in gaps."""
    variables = errors.shape[1]
    # The likelihood inverts the spline, which solves a quadratic: float32 can lose its root.
    noise = Noise(variables).double()
    flow = Flow(InverseTransform(noise.spline), StandardNormal([variables]))
    squashed = errors.double().asinh()  # its Jacobian has no parameters, so it is left out
    ranked, counts = squashed.sort(dim=0).values, (~errors.isnan()).sum(0)  # NaN sorts last

    optimiser = torch.optim.Adam(flow.parameters(), LEARNING_RATE)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in track(range(STEPS), "fitting the noise"):
        strata = (torch.arange(BATCH)[:, None] + torch.rand(BATCH, variables).double()) / BATCH
        optimiser.zero_grad()
        (-flow.log_prob(ranked.gather(0, (strata * counts).long())).mean()).backward()
        optimiser.step()
        rates.step()

    noise.bounds = ranked.gather(0, torch.stack([torch.zeros_like(counts), counts - 1])).sinh()
    if shared:
        with torch.no_grad():
            parts = squashed.nan_to_num().split(4 * BATCH)
            scores = torch.cat([flow.transform_to_noise(part) for part in parts])
        noise.mixing = _correlation_root(scores, ~errors.isnan())
    return noise.float()


def _correlation_root(scores: Tensor, seen: Tensor) -> Tensor:
    """M with unit rows such that M M' is the correlation of standard normal `scores`.

    Each pair uses the rows in which both are seen, so the estimate may need mending to be positive
    definite.
    """
    scores = scores * seen
    squares = scores.square().T @ seen.double()
    correlation = scores.T @ scores / (squares * squares.T).sqrt().clamp(min=1e-12)
    values, vectors = torch.linalg.eigh(correlation)
    root: Tensor = vectors * values.clamp(min=SMALLEST_EIGENVALUE).sqrt() @ vectors.T
    return nn.functional.normalize(root, dim=1)
