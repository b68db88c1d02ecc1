"""Real series as windows to learn from.

Clocks: a sine and a cosine for each period, which nothing causes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from causalmint.errors import CausalmintError


def readings(periods: Sequence[float], steps: Tensor) -> Tensor:
    """(..., 2 * period) at whole `steps` since the clocks' common zero, on the CPU."""
    lengths = torch.tensor(periods, dtype=torch.float64)
    angles = 2 * math.pi * (steps[..., None].double() % lengths) / lengths
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2).float()


def tick(periods: Sequence[float]) -> Tensor:
    """The rotation that takes readings to the next step's, when they are multiplied by it."""
    turns = readings(periods, torch.tensor(1)).view(-1, 2).tolist()
    blocks = [torch.tensor([[cos, -sin], [sin, cos]]) for sin, cos in turns]
    return torch.as_tensor(torch.block_diag(torch.empty(0, 0), *blocks))


FOLDS = 5  # one in five blocks, or episodes, is held out
BLOCK_IN_WINDOWS = 12
FEWEST_TARGETS = 20
NARROWEST = 0.01  # usual steps on either side of a value


@dataclass(frozen=True)
class Windows:
    """Episodes laid end to end. A window is named by the row of the step that follows it."""

    filled: Tensor  # (row, variable): gaps hold the episode's last value, or 0 before its first
    observed: Tensor  # (row, variable)
    age: Tensor  # (row,): steps since the episode began
    clock: Tensor  # (row, reading)
    cells: Tensor  # (2, row, variable): the ends of what each value stands for
    lags: int

    @staticmethod
    def of(
        z: Tensor, lags: int, clock: Tensor | None = None, cells: Tensor | None = None
    ) -> "Windows":
        """From (episode, time, variable) in the model's units, with NaN in gaps."""
        clock = z[..., :0] if clock is None else clock
        observed = ~z.isnan()
        time = torch.arange(z.shape[1], device=z.device)
        last_seen = (time[:, None] * observed).cummax(dim=1).values
        filled = z.gather(1, last_seen).nan_to_num(0.0)
        ends = ((time + 1) * observed.any(dim=2)).amax(dim=1)
        if ends.max() <= lags:
            raise CausalmintError(
                f"The series is shorter than its window: the longest episode has {int(ends.max())} "
                f"steps, and model.lags = {lags} needs at least {lags + 1}.\n"
                "Give a longer series, or lower model.lags."
            )
        inside = time < ends[:, None]
        age = time.expand_as(inside)[inside]
        filled = filled[inside]
        ends = filled.expand(2, -1, -1) if cells is None else cells[:, inside]
        windows = Windows(filled, observed[inside], age, clock[inside], ends, lags)
        margin = NARROWEST * windows.usual_step()
        widened = [ends[0].fmin(filled - margin), ends[1].fmax(filled + margin)]
        return replace(windows, cells=torch.stack(widened))

    def to(self, device: str) -> "Windows":
        tensors = (self.filled, self.observed, self.age, self.clock, self.cells)
        filled, observed, age, clock, cells = (tensor.to(device) for tensor in tensors)
        return Windows(filled, observed, age, clock, cells, self.lags)

    def rows(self) -> Tensor:
        """Every row that has a whole window before it in its own episode."""
        return torch.nonzero(self.age >= self.lags)[:, 0]

    def before(self, rows: Tensor, extra: int = 0) -> Tensor:
        """(row, lags + extra, variable then clock). Before an episode, its first step repeats."""
        back = torch.arange(self.lags + extra, 0, -1, device=rows.device)
        steps = rows[:, None] - torch.minimum(back, self.age[rows, None])
        return torch.cat([self.filled[steps], self.clock[steps]], dim=2)

    @cached_property
    def targets(self) -> Tensor:
        """Which values may be predicted, (row, variable): observed ones, never filled ones.

        The value after a gap is several steps' change, and would inflate the noise. It is left
        out too, unless that would leave the variable less than half of its values.
        """
        candidates = self.observed & (self.age >= self.lags)[:, None]
        fresh = candidates & self.observed.roll(1, dims=0)
        return torch.where(2 * fresh.sum(0) >= candidates.sum(0), fresh, candidates)

    def split(self) -> tuple[Tensor, Tensor]:
        """Rows for training and for validation, whose windows and targets share no step.

        Whole episodes are held out where there are many, and blocks of time otherwise.
        """
        episode = (self.age == 0).cumsum(0) - 1
        usable = episode[self.age == self.lags]  # those that are long enough for a window
        if len(usable) >= 2 * FOLDS:
            held_out = torch.isin(episode, usable[FOLDS // 2 :: FOLDS])
        else:
            block = max(min(BLOCK_IN_WINDOWS * (self.lags + 1), len(episode) // FOLDS), 1)
            position = torch.arange(len(episode), device=episode.device)
            held_out = position // block % FOLDS == FOLDS // 2
        rows = self.rows()
        rows = rows[self.targets[rows].any(dim=1)]
        spanned = held_out[rows[:, None] - torch.arange(self.lags + 1, device=rows.device)]
        training, validation = rows[~spanned.any(dim=1)], rows[spanned.all(dim=1)]
        if len(training) < FEWEST_TARGETS or not len(validation):
            raise CausalmintError(
                f"The series is too short for its window: with model.lags = {self.lags} it gives "
                f"{len(training)} windows to train on and {len(validation)} to validate on, and "
                f"at least {FEWEST_TARGETS} and 1 are needed.\n"
                "Give a longer series, or lower model.lags."
            )
        return training, validation

    def usual_step(self) -> Tensor:
        """The root mean square change from one step to the next, (variable,)."""
        squares = self._changes().square().sum(0)
        return (squares / self.targets.sum(0)).sqrt().clamp(min=1e-3)

    def largest_step(self, subjects: Tensor | None = None, crowd: int = 1) -> Tensor:
        """The largest change from one step to the next that `crowd` subjects make, (variable,).

        `subjects` numbers the subject of each row. The result is a mean over a crowd of them, so
        that it is not the change of any one.
        """
        largest = self._changes().abs()
        if subjects is not None:
            numbers, subject = subjects.unique(return_inverse=True)
            by_subject = largest.new_zeros(len(numbers), largest.shape[1])
            largest = by_subject.scatter_reduce(
                0, subject[:, None].expand_as(largest), largest, "amax"
            )
        ranked = largest.topk(min(2 * crowd - 1, len(largest)), dim=0).values
        return ranked[crowd - 1 :].mean(dim=0).maximum(self.usual_step())

    def _changes(self) -> Tensor:
        return (self.filled - self.filled.roll(1, dims=0)) * self.targets

    def starts(self) -> Tensor:
        """Rows whose windows are at least half as full as the fullest, to start runs from."""
        rows = self.rows()
        seen = torch.cat([self.age.new_zeros(1), self.observed.sum(dim=1).cumsum(0)])
        counts = seen[rows] - seen[rows - self.lags]
        return rows[2 * counts >= counts.max()]


def at_most(rows: Tensor, count: int) -> Tensor:
    """A random part of `rows`, if there are more."""
    return rows if len(rows) <= count else rows[torch.randperm(len(rows))[:count]]
