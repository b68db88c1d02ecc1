"""Fitting by maximum likelihood: first the networks, and then the noise that they leave."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from nflows.distributions import StandardNormal
from nflows.flows import Flow
from nflows.transforms import InverseTransform, PiecewiseRationalQuadraticCDF
from torch import Tensor, nn

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.network import Predict, Prediction, Predictor
from causalmint.generators.causaltime.core.transition import (
    NOISE_BOUND,
    Noise,
    NoiseKind,
    cuda_graphed,
    transition,
)
from causalmint.generators.causaltime.core.windows import Windows, at_most
from causalmint.progress import track

SAMPLED_STEPS = 3
BATCHES_SAMPLED_TOGETHER = 32
MASKED_LOSS_WEIGHT = 0.25
MOMENTUM = 0.9
WEIGHT_DECAY = 0.1
LARGEST_GRADIENT = 1.0
EVALUATION_BATCH = {"cpu": 128, "cuda": 2048}
MOST_VALIDATION_ROWS = 5000
TOLERATED_RISE = 0.5  # A greater rise of the held-out loss means that training diverged.

SPLINE_BINS = 12
SPLINE_UPDATES = 60
SPLINE_BATCH = 256
SPLINE_LEARNING_RATE = 0.05
SMALLEST_EIGENVALUE = 0.01
INITIAL_LOADING = 0.04
INITIAL_LOADING_SPREAD = 0.01


@dataclass(frozen=True)
class Schedule:
    """This holds the block `model.training` of params.yaml, which `TrainingParams` describes."""

    epochs: int
    batch_size: int
    learning_rate: float
    scheduled_sampling: float
    epoch_size: int | None = None


def train(predictor: Predictor, windows: Windows, schedule: Schedule, label: str) -> None:
    """Train in place, and keep the epoch that predicts the held-out data best.

    Stacked graphs learn from the same batches, and each keeps its own best epoch.
    """
    graphs = predictor.causal.graphs
    assert graphs == 1 or not schedule.scheduled_sampling, "It would mix up the graphs' rows."
    training, validation = windows.split()
    validation = at_most(validation, MOST_VALIDATION_ROWS).repeat_interleave(graphs)
    epoch_size = min(schedule.epoch_size or len(training), len(training))
    batch_size = min(schedule.batch_size, epoch_size)
    batches = epoch_size // batch_size
    rates = iter(_learning_rates(schedule.learning_rate, schedule.epochs * batches))
    rows_at_once = batch_size * graphs
    update = _updater(predictor, windows, training[:batch_size].repeat_interleave(graphs))

    initial_loss = _loss_by_graph(predictor, windows, validation)
    best_loss = torch.full_like(initial_loss, math.inf)
    weights = [each.detach().unflatten(0, (graphs, -1)) for each in predictor.parameters()]
    best_weights = [each.clone() for each in weights]
    for epoch in track(range(schedule.epochs), f"{label}, epochs"):
        share = schedule.scheduled_sampling * (epoch + 1) / schedule.epochs
        shuffled = training[torch.randperm(len(training))[: batches * batch_size]]
        shuffled = shuffled.repeat_interleave(graphs)
        for block in shuffled.split(BATCHES_SAMPLED_TOGETHER * rows_at_once):
            sampled = sampled_windows(predictor, windows, block, share).split(rows_at_once)
            for rows, window in zip(block.split(rows_at_once), sampled, strict=True):
                update(rows, window, next(rates))
        loss = _loss_by_graph(predictor, windows, validation)
        has_improved = loss < best_loss
        best_loss = best_loss.fmin(loss)
        for best, present in zip(best_weights, weights, strict=True):
            best[has_improved] = present[has_improved]
    worst = (best_loss - initial_loss).argmax()
    if not best_loss[worst] <= initial_loss[worst] + TOLERATED_RISE:  # This is true of NaN too.
        raise CausalmintError(
            f"The generator diverged in training: its loss on held-out data rose from "
            f"{initial_loss[worst]:.3g} to {best_loss[worst]:.3g}.\n"
            f"Lower model.training.learning_rate, now {schedule.learning_rate:g}."
        )
    for best, present in zip(best_weights, weights, strict=True):
        present.copy_(best)


def _loss_by_graph(predictor: Predictor, windows: Windows, rows: Tensor) -> Tensor:
    """Return each graph's mean negative log-likelihood of the targets in its `rows`, (graph,)."""
    prediction = predict_rows(predictor, windows, rows)
    losses = prediction.negative_log_likelihood(windows.intervals[:, rows])
    shape = (-1, predictor.causal.graphs, losses.shape[1])
    targets = windows.targets[rows].reshape(shape)
    return losses.reshape(shape).where(targets, 0).sum(dim=(0, 2)) / targets.sum(dim=(0, 2))


def likelihood_loss(predict: Predict, window: Tensor, windows: Windows, rows: Tensor) -> Tensor:
    """Return the mean negative log-likelihood of the targets in `rows`, given `window`.

    In residual mode f(w * h) must be a sound prediction too, or the residual term would do all the
    work. So its loss is added with a smaller weight, and moves only its median.
    """
    whole, causal = predict(window, windows.filled[rows])
    intervals = windows.intervals[:, rows]
    targets = windows.targets[rows]
    losses = whole.negative_log_likelihood(intervals)
    if causal is not whole:
        masked = Prediction(*map(Tensor.detach, causal))._replace(median=causal.median)
        losses = losses + MASKED_LOSS_WEIGHT * masked.negative_log_likelihood(intervals)
    return (losses * targets).sum() / targets.sum()


@torch.no_grad()
def sampled_windows(predictor: Predictor, windows: Windows, rows: Tensor, share: float) -> Tensor:
    """Return the windows before `rows`, under scheduled sampling (Bengio et al., 2015).

    Each of a window's last steps, oldest first, is replaced by its predicted median in a random
    `share` of the rows. So the network learns to follow its own output.
    """
    lags = windows.lags
    variables = windows.filled.shape[1]
    depth = min(SAMPLED_STEPS, lags)
    steps = windows.before(rows, extra=depth)
    count = int(share * len(rows) + torch.rand(()))
    if count > 0:
        predict = predictor.bind()
        for t in range(lags, lags + depth):
            chosen = torch.randperm(len(rows))[:count].to(rows.device)
            window = steps[chosen, t - lags : t]
            clocks = steps[chosen, t, variables:]
            step = transition(predict, window, clocks, passes=predictor.causal.passes, fitting=True)
            steps[chosen, t, :variables] = step.z
    return steps[:, depth:]


@torch.no_grad()
def predict_rows(predictor: Predictor, windows: Windows, rows: Tensor) -> Prediction:
    """Return the distribution of the step at each of `rows`, given its causes' real values."""
    predict = predictor.bind()
    batches = rows.split(EVALUATION_BATCH[rows.device.type] * predictor.causal.graphs)
    parts = [predict(windows.before(batch), windows.filled[batch]).whole for batch in batches]
    return Prediction(*map(torch.cat, zip(*parts, strict=True)))


class Optimiser:
    """This is AdamW with clipped gradients. Its `rate` can change between replays of a graph."""

    def __init__(
        self, parameters: Iterable[nn.Parameter], decay: float, momentum: float, graphs: int
    ) -> None:
        self.parameters = list(parameters)
        self.graphs = graphs
        self.rate = self.parameters[0].new_zeros(())
        self.adam = torch.optim.AdamW(
            self.parameters,
            self.rate,
            betas=(momentum, 0.99),
            weight_decay=decay,
            fused=True,
            capturable=self.rate.is_cuda,
        )

    def step(self) -> None:
        """Follow the gradients, and then clear them."""
        if self.graphs == 1:  # The library's clipping is the same, in fewer operations.
            nn.utils.clip_grad_norm_(self.parameters, LARGEST_GRADIENT, foreach=True)
        else:
            self._clip_by_graph()
        self.adam.step()
        self.adam.zero_grad()

    def _clip_by_graph(self) -> None:
        """Give each stacked graph the gradient that it would have alone.

        The loss is a mean over all graphs' rows, which divides each gradient by their number.
        """
        gradients = [
            each.grad.view(self.graphs, -1) for each in self.parameters if each.grad is not None
        ]
        norms_alone = self.graphs * torch.cat(gradients, dim=1).norm(dim=1, keepdim=True)
        factors = self.graphs * (LARGEST_GRADIENT / norms_alone).clamp(max=1)
        for gradient in gradients:
            gradient.mul_(factors)


def _updater(
    predictor: Predictor, windows: Windows, example_rows: Tensor
) -> Callable[[Tensor, Tensor, float], None]:
    """Return a function that takes one gradient step, on a batch of the size of `example_rows`.

    A CUDA graph always reads the same tensors, so each batch is copied into those.
    """
    optimiser = Optimiser(predictor.parameters(), WEIGHT_DECAY, MOMENTUM, predictor.causal.graphs)
    static_rows = example_rows.clone()
    static_window = windows.before(example_rows)

    def descend() -> None:
        likelihood_loss(predictor.bind(), static_window, windows, static_rows).backward()
        optimiser.step()

    descend_once = cuda_graphed(descend, example_rows.device)

    def update(rows: Tensor, window: Tensor, rate: float) -> None:
        static_rows.copy_(rows)
        static_window.copy_(window)
        optimiser.rate.fill_(rate)
        descend_once()

    return update


def _learning_rates(peak: float, steps: int) -> list[float]:
    """Return rates that rise linearly over the first tenth of the steps, and then fall."""
    done = (torch.arange(steps) + 0.5) / steps
    return (peak * torch.minimum(done / 0.1, (1 - done) / 0.9)).tolist()


def fit_noise(
    scores: Tensor, kind: NoiseKind, gaussian: bool = False, like: Noise | None = None
) -> Noise:
    """Fit the noise to quantile residuals `scores` (row, variable), on the CPU with NaN in gaps.

    The loadings of the volatility factors only get starting values, since refinement fits them.
    If `like` was fitted to similar residuals, its flow and its loadings are taken over.
    """
    noise = Noise(scores.shape[1], kind)
    if like is not None:
        noise.flow = like.flow.cpu().clone()
    elif not gaussian:
        noise.flow = _fit_spline(scores.double(), noise.flow.T.double()).T.float().contiguous()
    if noise.shared:
        noise.mixing.data = _correlation_root(scores.double()).float()
        if gaussian:
            noise.loadings.requires_grad_(False)
        elif like is not None:
            noise.loadings.data.copy_(like.loadings)
        else:
            noise.loadings.data.normal_(std=INITIAL_LOADING_SPREAD)
            noise.loadings.data[:, 0] += INITIAL_LOADING
    return noise


def _fit_spline(scores: Tensor, points: Tensor) -> Tensor:
    """Fit a rational-quadratic spline (Durkan et al., 2019), and return its values at `points`.

    Each batch is a stratified sample of the scores. All is in float64: the likelihood solves a
    quadratic, and float32 can lose its root.
    """
    variables = scores.shape[1]
    spline = PiecewiseRationalQuadraticCDF(
        variables, num_bins=SPLINE_BINS, tails="linear", tail_bound=NOISE_BOUND, identity_init=True
    ).double()
    flow = Flow(InverseTransform(spline), StandardNormal([variables]))
    ranked = scores.sort(dim=0).values  # NaN sorts last.
    counts = (~scores.isnan()).sum(0)
    strata = torch.arange(SPLINE_BATCH)[:, None]
    optimiser = torch.optim.Adam(flow.parameters(), SPLINE_LEARNING_RATE)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, SPLINE_UPDATES)
    for _ in track(range(SPLINE_UPDATES), "fitting the noise"):
        shares = (strata + torch.rand(SPLINE_BATCH, variables).double()) / SPLINE_BATCH
        batch = ranked.gather(0, (shares * counts).long())
        optimiser.zero_grad()
        (-flow.log_prob(batch).mean()).backward()
        optimiser.step()
        rates.step()
    values, _ = spline(points)
    return torch.detach(values)


def _correlation_root(scores: Tensor) -> Tensor:
    """Return M with unit rows, such that M M' is the correlation of `scores`.

    Each pair uses the rows in which neither is NaN, so the estimate may not be positive definite.
    Its smallest eigenvalues are therefore raised.
    """
    seen = ~scores.isnan()
    scores = scores.nan_to_num()
    squares = scores.square().T @ seen.double()
    correlation = scores.T @ scores / (squares * squares.T).sqrt().clamp(min=1e-12)
    values, vectors = torch.linalg.eigh(correlation)
    root: Tensor = vectors * values.clamp(min=SMALLEST_EIGENVALUE).sqrt() @ vectors.T
    return nn.functional.normalize(root, dim=1)
