"""Fitting the network to real windows, with scheduled sampling."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.network import Network, Prediction
from causalmint.generators.causaltime.core.windows import Windows, at_most
from causalmint.progress import track

Mode = Literal["residual", "direct"]

GAUSSIAN_WITHIN = 3.0  # scales; beyond them the loss is linear, so that spikes do not steer it
SAMPLED_STEPS = 3
MASKED_WEIGHT = 0.25
WEIGHT_DECAY = 0.1
EVALUATION_BATCH = 256
MOST_VALIDATED = 5000
FULL_GAIN_UP_TO = 40  # variables


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    scheduled_sampling: float
    epoch_size: int | None = None


@dataclass(frozen=True)
class Predictor:
    """A network as a mode uses it. Without `parents`, every variable sees all the others."""

    network: Network
    parents: Tensor | None = None
    mode: Mode = "direct"
    gains: Tensor | None = None
    """(cause, effect): how loudly each input is heard where no mask applies."""

    def __call__(self, window: Tensor) -> tuple[Prediction, Prediction]:
        """What a step will produce, and the part of it that the parents alone predict.

        In residual mode the two terms add up to the unmasked mean, but the scale is the parents'.
        """
        causal = self.network(window, self.gains if self.parents is None else self.parents)
        if self.mode == "direct":
            return causal, causal
        return Prediction(self.network(window, self.gains).mean, causal.scale), causal

    @torch.no_grad()
    def errors(self, windows: Windows, rows: Tensor) -> tuple[Tensor, Tensor]:
        """One-step errors and their predicted scales, (row, variable); NaN where no target is."""
        predictions = [self(windows.before(part))[0] for part in rows.split(EVALUATION_BATCH)]
        mean, scale = (torch.cat(parts) for parts in zip(*predictions, strict=True))
        return torch.where(windows.targets()[rows], windows.filled[rows] - mean, torch.nan), scale


def train(predictor: Predictor, windows: Windows, schedule: Schedule, label: str) -> None:
    """Train in place, keeping the epoch that predicts the held-out data best."""
    network, predictor = predictor.network, replace(predictor, gains=_gains(predictor))
    training, validation = windows.split()
    validation, targets = at_most(validation, MOST_VALIDATED), windows.targets()
    size = min(schedule.epoch_size or len(training), len(training))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    steps = schedule.epochs * math.ceil(size / schedule.batch_size)
    rates = iter(_learning_rates(schedule.learning_rate, steps))

    def held_out_loss() -> float:
        return float(_surprise(*predictor.errors(windows, validation))[targets[validation]].mean())

    untrained = held_out_loss()
    best, best_state = math.inf, None
    for epoch in track(range(schedule.epochs), f"{label}, epochs"):
        share = schedule.scheduled_sampling * (epoch + 1) / schedule.epochs
        for rows in training[torch.randperm(len(training))[:size]].split(schedule.batch_size):
            window = sampled_windows(predictor, windows, rows, share)
            optimiser.param_groups[0]["lr"] = next(rates)
            optimiser.zero_grad()
            _loss(predictor, window, windows.filled[rows], targets[rows]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
        if (loss := held_out_loss()) < best:
            best, best_state = loss, copy.deepcopy(network.state_dict())
    if best_state is None or best > untrained + 0.5:
        raise CausalmintError(
            f"The generator diverged in training: its loss on held-out data rose from "
            f"{untrained:.3g} to {best:.3g}.\n"
            f"Lower model.training.learning_rate, now {schedule.learning_rate:g}."
        )
    network.load_state_dict(best_state)
    if predictor.gains is not None:
        network.absorb(predictor.gains)


def _gains(predictor: Predictor) -> Tensor | None:
    """Among many variables, the weights that read non-parents learn more slowly.

    Adam moves every weight about as far, so hundreds of idle inputs would drown the few that
    matter, and the generator would diverge.
    """
    usual_step = predictor.network.usual_step
    if (n := len(usual_step)) <= FULL_GAIN_UP_TO:
        return None
    own = torch.eye(n, dtype=torch.bool, device=usual_step.device)
    parents = own if predictor.parents is None else predictor.parents
    return torch.where(parents, 1.0, (FULL_GAIN_UP_TO / n) ** 2)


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
        for t in range(lags, lags + depth):
            chosen = torch.randperm(len(rows))[:count].to(rows.device)
            steps[chosen, t, :n] = predictor(steps[chosen, t - lags : t])[0].mean
    return steps[:, depth:]


def _loss(predictor: Predictor, window: Tensor, actual: Tensor, targets: Tensor) -> Tensor:
    whole, causal = predictor(window)
    loss = _surprise(actual - whole.mean, whole.scale)
    if predictor.mode == "residual":
        # f(x * h) must be a sound prediction too, or the residual term would do all the work.
        loss = loss + MASKED_WEIGHT * _surprise(actual - causal.mean, causal.scale.detach())
    return (loss * targets).sum() / targets.sum()


def _surprise(error: Tensor, scale: Tensor) -> Tensor:
    """Negative log-likelihood, up to a constant, of a Gaussian with exponential tails."""
    scaled = error / scale
    misfit = huber_loss(scaled, torch.zeros_like(scaled), reduction="none", delta=GAUSSIAN_WITHIN)
    return misfit + scale.log()


def _learning_rates(peak: float, steps: int) -> list[float]:
    """A linear rise over the first tenth, then a linear fall."""
    done = (torch.arange(steps) + 0.5) / steps
    return (peak * torch.minimum(done / 0.1, (1 - done) / 0.9)).tolist()
