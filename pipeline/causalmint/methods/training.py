"""The neural baselines share one training loop, which stops by a rule that needs no truth.

A tenth of the rows is held out. Training has four stages, over which the learning rate falls to
zero. A stage ends early once the held-out loss has stopped falling.
"""

import math
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from causalmint.devices import choose_device
from causalmint.errors import CausalmintError
from causalmint.io.documents import parse
from causalmint.schema.params import Runtime

STAGES = 4
ROUNDS = 6
"""A stage has this many rounds or more, and the held-out loss is measured after each."""
SHORT_ROUND = 25
"""A round has at most so many updates, or an epoch if that is longer, so overfitting is seen."""
PATIENCE = 2
"""A stage ends after this many rounds in which the held-out loss was not its lowest."""
BLOCKS = 50
HELD_OUT_EVERY = 10
"""Rows are held out in blocks, since neighbours in a series are nearly copies."""
MOST_HELD_OUT = 1024
BETAS = (0.9, 0.99)
DEVICE_VARIABLE = "CAUSALMINT_DEVICE"


class Schedule(NamedTuple):
    """A schedule gives some parameters a learning rate for each progress from 0 to 1."""

    parameters: list[nn.Parameter]
    rate: Callable[[float], float]


class Model(nn.Module):
    """A model holds its data as buffers, so that both move to a device together."""

    rows: int
    """How many rows there are to learn from."""
    progress: float = 0.0
    """How far training has come, from 0 to 1. The loop sets it."""

    def loss(self, rows: Tensor) -> Tensor:
        """Return the mean loss of the rows with these numbers."""
        raise NotImplementedError

    def penalty(self) -> Tensor | float:
        """Return what is added to the loss in training."""
        return 0.0

    def schedules(self, rate: float) -> list[Schedule]:
        """Return the learning rates. By default, all fall linearly from `rate` to zero."""
        return [Schedule(list(self.parameters()), lambda progress: rate * (1 - progress))]

    def after_update(self, optimiser: torch.optim.Adam) -> None:
        """Do whatever follows a step of the optimiser, such as a proximal step."""

    def after_round(self, held_out_loss: float) -> None:
        """Do whatever follows a round, such as tightening a constraint."""


M = TypeVar("M", bound=Model)


def train(build: Callable[[], M], updates: int, batch: int, rate: float, seed: int) -> M:
    """Build a model and train it with Adam, on a GPU if there is one. It is returned on the CPU.

    `CAUSALMINT_DEVICE` can choose `cpu` or `cuda`. The caller's random numbers stay as they were.

    Args:
        build: What makes the model. It is called once the seed is set.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The initial learning rate.
        seed: The seed of the initial weights, the batches, and whatever the model draws.
    """
    wanted = {"device": os.getenv(DEVICE_VARIABLE) or "auto"}
    device = choose_device(parse(Runtime, wanted, DEVICE_VARIABLE).device, DEVICE_VARIABLE)
    gpus = range(torch.cuda.device_count()) if device == "cuda" else []
    with torch.random.fork_rng(gpus), torch.enable_grad():
        torch.default_generator.manual_seed(int(seed))
        if gpus:
            torch.cuda.manual_seed_all(seed)
        model = build().to(device)
        _Trainer(model, device, batch, rate).run(updates)
    return model.cpu().eval().requires_grad_(False)


class _Trainer:
    """This holds a model's optimiser, its batches and its held-out rows."""

    def __init__(self, model: Model, device: str, batch: int, rate: float) -> None:
        self.model = model
        self.batch = batch
        self.schedules = model.schedules(rate)
        groups = [{"params": schedule.parameters} for schedule in self.schedules]
        self.optimiser = torch.optim.Adam(groups, betas=BETAS, fused=True)

        rows = torch.arange(model.rows, device=device)
        block = rows // max(model.rows // BLOCKS, 1)
        is_held_out = block % HELD_OUT_EVERY == 0
        held_out = rows[is_held_out]
        self.held_out = held_out[:: math.ceil(len(held_out) / MOST_HELD_OUT)]
        self.batches = _shuffled_batches(rows[~is_held_out], batch)
        self.longest_round = max(SHORT_ROUND, model.rows // batch)

    def run(self, updates: int) -> None:
        """Go through the stages. Each begins where it would if none had ended early."""
        per_stage = max(ROUNDS, math.ceil(updates / STAGES / self.longest_round))
        rounds = torch.arange(updates).tensor_split(STAGES * per_stage)
        for first in range(0, len(rounds), per_stage):
            lowest = math.inf
            rounds_without_gain = 0
            for numbers in filter(len, rounds[first : first + per_stage]):
                for update in numbers.tolist():
                    self._update(progress=update / updates)
                loss = self._end_round()
                rounds_without_gain = 0 if loss < lowest else rounds_without_gain + 1
                lowest = min(lowest, loss)
                if rounds_without_gain == PATIENCE:
                    break

    def _update(self, progress: float) -> None:
        self.model.progress = progress
        for group, schedule in zip(self.optimiser.param_groups, self.schedules, strict=True):
            group["lr"] = schedule.rate(progress)
        self.optimiser.zero_grad()
        (self.model.loss(next(self.batches)) + self.model.penalty()).backward()
        self.optimiser.step()
        with torch.no_grad():
            self.model.after_update(self.optimiser)

    @torch.no_grad()
    def _end_round(self) -> float:
        """Return the held-out loss, and tell the model."""
        self.model.eval()
        total = sum(self.model.loss(rows) * len(rows) for rows in self.held_out.split(self.batch))
        loss = float(total) / len(self.held_out)
        if not math.isfinite(loss):
            raise CausalmintError("Training diverged: the loss is not finite. Give a lower rate.")
        self.model.after_round(loss)
        self.model.train()
        return loss


def _shuffled_batches(rows: Tensor, batch: int) -> Iterator[Tensor]:
    """Yield batches without end. All have one size, and none has a row twice."""
    size = min(batch, len(rows))
    while True:
        shuffled = rows[torch.randperm(len(rows), device=rows.device)]
        yield from shuffled[: len(rows) // size * size].split(size)
