"""Fitting the noise to what the networks leave unexplained.

Fitting networks to real windows by maximum likelihood, with scheduled sampling.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from nflows.distributions import StandardNormal
from nflows.flows import Flow
from nflows.transforms import InverseTransform, PiecewiseRationalQuadraticCDF
from torch import Tensor, nn

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.network import Predict, Prediction, Predictor
from causalmint.generators.causaltime.core.transition import (
    BOUND,
    Noise,
    NoiseKind,
    Optimiser,
    repeatable,
)
from causalmint.generators.causaltime.core.windows import Windows, at_most
from causalmint.progress import track

SAMPLED_STEPS = 3
SAMPLED_TOGETHER = 32  # batches
MASKED_WEIGHT = 0.25
WEIGHT_DECAY = 0.1
EVALUATION_BATCH = {"cpu": 128, "cuda": 2048}
MOST_VALIDATED = 5000


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    scheduled_sampling: float
    epoch_size: int | None = None


def train(predictor: Predictor, windows: Windows, schedule: Schedule, label: str) -> None:
    """Train in place, keeping the epoch that predicts the held-out data best."""
    training, validation = windows.split()
    validation = at_most(validation, MOST_VALIDATED)
    size = min(schedule.epoch_size or len(training), len(training))
    batch_size = min(schedule.batch_size, size)
    batches = size // batch_size
    rates = iter(_learning_rates(schedule.learning_rate, schedule.epochs * batches))
    update = _updater(predictor, windows, training[:batch_size])

    def held_out_loss() -> float:
        surprise = predictions(predictor, windows, validation).surprise(
            windows.cells[:, validation]
        )
        return float(surprise[windows.targets[validation]].mean())

    untrained = held_out_loss()
    best, best_state = math.inf, None
    for epoch in track(range(schedule.epochs), f"{label}, epochs"):
        share = schedule.scheduled_sampling * (epoch + 1) / schedule.epochs
        shuffled = training[torch.randperm(len(training))[: batches * batch_size]]
        for block in shuffled.split(SAMPLED_TOGETHER * batch_size):
            sampled = sampled_windows(predictor, windows, block, share)
            for rows, window in zip(
                block.split(batch_size), sampled.split(batch_size), strict=True
            ):
                update(rows, window, next(rates))
        if (loss := held_out_loss()) < best:
            best, best_state = loss, copy.deepcopy(predictor.state_dict())
    if best_state is None or best > untrained + 0.5:
        raise CausalmintError(
            f"The generator diverged in training: its loss on held-out data rose from "
            f"{untrained:.3g} to {best:.3g}.\n"
            f"Lower model.training.learning_rate, now {schedule.learning_rate:g}."
        )
    predictor.load_state_dict(best_state)


def _updater(
    predictor: Predictor, windows: Windows, like: Tensor
) -> Callable[[Tensor, Tensor, float], None]:
    optimiser = Optimiser(predictor.parameters(), WEIGHT_DECAY, momentum=0.9)
    held_rows, held_window = like.clone(), windows.before(like)

    def descend() -> None:
        loss(predictor.bound(), held_window, windows, held_rows).backward()
        optimiser.step()

    step = repeatable(descend, like.device)

    def update(rows: Tensor, window: Tensor, rate: float) -> None:
        held_rows.copy_(rows)
        held_window.copy_(window)
        optimiser.rate.fill_(rate)
        step()

    return update


@torch.no_grad()
def predictions(predictor: Predictor, windows: Windows, rows: Tensor) -> Prediction:
    """What a step would produce at each of `rows`."""
    predict, size = predictor.bound(), EVALUATION_BATCH[rows.device.type]
    parts = [predict(windows.before(part))[0] for part in rows.split(size)]
    return Prediction(*map(torch.cat, zip(*parts, strict=True)))


@torch.no_grad()
def sampled_windows(predictor: Predictor, windows: Windows, rows: Tensor, share: float) -> Tensor:
    """Scheduled sampling (Bengio et al., 2015): the network learns to follow its own output.

    Each of a window's last steps, oldest first, is replaced by its prediction in a random `share`
    of the rows.
    """
    lags, n = windows.lags, windows.filled.shape[1]
    depth = min(SAMPLED_STEPS, lags)
    steps = windows.before(rows, extra=depth)
    if count := int(share * len(rows) + torch.rand(())):
        predict = predictor.bound()
        for t in range(lags, lags + depth):
            chosen = torch.randperm(len(rows))[:count].to(rows.device)
            steps[chosen, t, :n] = predict(steps[chosen, t - lags : t])[0].median
    return steps[:, depth:]


def loss(predict: Predict, window: Tensor, windows: Windows, rows: Tensor) -> Tensor:
    """The mean surprise at the targets in `rows`."""
    whole, causal = predict(window)
    cells, targets = windows.cells[:, rows], windows.targets[rows]
    surprise = whole.surprise(cells)
    if causal is not whole:
        # f(x * h) must be a sound prediction too, or the residual term would do all the work.
        masked = Prediction(causal.median, *(part.detach() for part in causal[1:]))
        surprise = surprise + MASKED_WEIGHT * masked.surprise(cells)
    return (surprise * targets).sum() / targets.sum()


def _learning_rates(peak: float, steps: int) -> list[float]:
    """A linear rise over the first tenth, then a linear fall."""
    done = (torch.arange(steps) + 0.5) / steps
    return (peak * torch.minimum(done / 0.1, (1 - done) / 0.9)).tolist()


BINS = 12
STEPS = 60
BATCH = 256
LEARNING_RATE = 0.05
SMALLEST_EIGENVALUE = 0.01
FIRST_LOADING, LOADING_SPREAD = 0.04, 0.01


def fit_noise(scores: Tensor, kind: NoiseKind, gaussian: bool = False) -> Noise:
    """From `scores` (row, variable) on the CPU, which are roughly normal, with NaN in gaps."""
    noise, seen = Noise(scores.shape[1], kind), ~scores.isnan()
    if not gaussian:
        noise.flow = _spline(scores.double(), noise.flow.T.double()).T.float().contiguous()
    if noise.shared:
        noise.mixing.data = _correlation_root(scores.double().nan_to_num(), seen).float()
        if gaussian:
            noise.loadings.requires_grad_(False)
        else:  # only a start: refinement fits them
            noise.loadings.data.normal_(std=LOADING_SPREAD)[:, 0] += FIRST_LOADING
    return noise


def _spline(scores: Tensor, points: Tensor) -> Tensor:
    """A rational-quadratic spline (Durkan et al., 2019) by maximum likelihood, at `points`.

    It is in float64: the likelihood solves a quadratic, and float32 can lose its root.
    """
    variables = scores.shape[1]
    spline = PiecewiseRationalQuadraticCDF(
        variables, num_bins=BINS, tails="linear", tail_bound=BOUND, identity_init=True
    ).double()
    flow = Flow(InverseTransform(spline), StandardNormal([variables]))
    ranked, counts = scores.sort(dim=0).values, (~scores.isnan()).sum(0)  # NaN sorts last
    optimiser = torch.optim.Adam(flow.parameters(), LEARNING_RATE)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in track(range(STEPS), "fitting the noise"):
        strata = (torch.arange(BATCH)[:, None] + torch.rand(BATCH, variables).double()) / BATCH
        optimiser.zero_grad()
        (-flow.log_prob(ranked.gather(0, (strata * counts).long())).mean()).backward()
        optimiser.step()
        rates.step()
    return torch.detach(spline(points)[0])


def _correlation_root(scores: Tensor, seen: Tensor) -> Tensor:
    """M with unit rows such that M M' is the correlation of `scores`, which are zero in gaps.

    Each pair uses the rows in which both are seen, so the estimate may need mending to be positive
    definite.
    """
    squares = scores.square().T @ seen.double()
    correlation = scores.T @ scores / (squares * squares.T).sqrt().clamp(min=1e-12)
    values, vectors = torch.linalg.eigh(correlation)
    root: Tensor = vectors * values.clamp(min=SMALLEST_EIGENVALUE).sqrt() @ vectors.T
    return nn.functional.normalize(root, dim=1)
