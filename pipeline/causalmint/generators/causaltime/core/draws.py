"""Observation effects: what an instrument would have recorded of generated series.

Where samples begin: a fitted distribution of windows, so that none begins at a real one.

The random numbers of a sample, which depend on the seed and the sample's place alone.

They come from PCG64's raw output, which numpy keeps fixed; its distributions may change between
versions, and an old release must still replay.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.windows import Windows, readings

CLOCK_STEPS = 2**32  # a sample starts at any of them, so every phase is as likely
AT_ONCE = 2**19  # numbers, so that their float64 forms stay small


class Stream(IntEnum):
    START = 0
    NOISE = 1
    CLOCK = 2
    HOLD = 3
    INSTRUMENT = 4
    GAPS = 5


@dataclass(frozen=True)
class Draws:
    """For some samples of one task. All results are on the CPU."""

    seed: int
    task: int
    samples: Sequence[int]

    def uniform(self, stream: Stream, count: int) -> Tensor:
        """(sample, count) in (0, 1), in float64."""
        keys = [(self.task, sample, int(stream)) for sample in self.samples]
        seeds = (np.random.SeedSequence(self.seed, spawn_key=key) for key in keys)
        bits = np.stack([np.random.PCG64(seed).random_raw(count) for seed in seeds])
        return torch.from_numpy(((bits >> np.uint64(12)).view(np.int64) + 0.5) / 2.0**52)

    def normal(self, stream: Stream, steps: int, width: int) -> Tensor:
        """Standard normal (sample, step, width), in float32."""
        draws = torch.empty(len(self.samples), steps * width)
        size = max(AT_ONCE // draws.shape[1], 1)

        def fill(first: int) -> None:
            part = Draws(self.seed, self.task, self.samples[first : first + size])
            draws[first : first + size] = torch.special.ndtri(part.uniform(stream, draws.shape[1]))

        with ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as threads:
            list(threads.map(fill, range(0, len(draws), size)))
        return draws.view(len(draws), steps, width)

    def clocks(self, periods: Sequence[float], steps: range) -> Tensor:
        """(sample, step, reading), where 0 is the first step of the burn-in."""
        if not periods:
            return torch.empty(len(self.samples), len(steps), 0)
        starts = (self.uniform(Stream.CLOCK, 1) * CLOCK_STEPS).long()
        return readings(periods, starts + torch.tensor(steps))

    def given(self, steps: int, width: int, periods: Sequence[float]) -> Tensor:
        """What enters from outside, from the burn-in on: (sample, step, draw then clock)."""
        draws = self.normal(Stream.NOISE, steps, width)
        return torch.cat([draws, self.clocks(periods, range(steps))], dim=2) if periods else draws


MOST_ROWS = 100_000
RIDGE = 1e-4


class Gaussian(nn.Module):
    """A normal distribution whose mean is linear in some inputs, in float64."""

    weights: Tensor  # (input then constant, variable)
    root: Tensor  # (variable, variable): the symmetric root of the covariance

    def __init__(self, inputs: int, variables: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(inputs + 1, variables, dtype=torch.float64))
        self.register_buffer("root", torch.eye(variables, dtype=torch.float64))

    def fit(self, inputs: Tensor, outputs: Tensor) -> None:
        """Fit by least squares to `inputs` (row, input) and `outputs` (row, variable)."""
        design, outputs = nn.functional.pad(inputs.double(), (0, 1), value=1), outputs.double()
        penalty = RIDGE * len(design) * torch.eye(design.shape[1])
        self.weights = torch.linalg.solve(design.T @ design + penalty, design.T @ outputs)
        errors = outputs - design @ self.weights
        variances, axes = torch.linalg.eigh(errors.T @ errors / len(errors))
        self.root = axes * variances.clamp(min=0).sqrt() @ axes.T

    def forward(self, inputs: Tensor, draws: Tensor) -> Tensor:
        """Turn standard normal `draws` (batch, variable) into draws given `inputs`."""
        return inputs @ self.weights[:-1] + self.weights[-1] + draws @ self.root


class Start(nn.Module):
    """A Gaussian vector autoregression of order one, in the model's units, given the clocks.

    It holds only means and covariances over all the episodes. A slow variable, which would keep a
    real starting value to the end of a sample, therefore gets a value that is nobody's.
    """

    def __init__(self, variables: int, clocks: int) -> None:
        super().__init__()
        self.first = Gaussian(clocks, variables)
        self.following = Gaussian(clocks + variables, variables)

    @torch.no_grad()
    def window(self, clock: Tensor, draws: Tensor) -> Tensor:
        """Draw windows (batch, lag, variable), oldest step first.

        `clock` is (batch, lag, reading), and `draws` is standard normal (batch, lag, variable).
        """
        clock, draws = clock.double(), draws.double()
        steps = [self.first(clock[:, 0], draws[:, 0])]
        for t in range(1, draws.shape[1]):
            steps.append(self.following(torch.cat([clock[:, t], steps[-1]], dim=1), draws[:, t]))
        return torch.stack(steps, dim=1).float()


def first_windows(
    start: Start, marginals: Marginals, draws: Draws, periods: Sequence[float], lags: int
) -> Tensor:
    """Draw the window before each sample's burn-in: (sample, lag, variable then clock).

    It is put within the bounds and near the marks, as every later step is. All is on the CPU.
    """
    clock = draws.clocks(periods, range(-lags, 0))
    drawn = start.window(clock, draws.normal(Stream.START, lags, len(marginals.spread)))
    return torch.cat([marginals.encode(marginals.decode(drawn)), clock], dim=2)


def fit_start(real: Windows) -> Start:
    """Fit the distribution of starting windows to `real`, which is on the CPU."""
    rows = real.starts()
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    start = Start(real.filled.shape[1], real.clock.shape[1])
    start.first.fit(real.clock[rows], real.filled[rows])
    inputs = torch.cat([real.clock[rows], real.filled[rows - 1]], dim=1)
    start.following.fit(inputs, real.filled[rows])
    return start


def measured_values(
    x: Tensor, marginals: Marginals, noise: float, rounding: bool, draws: Draws
) -> Tensor:
    """`x` (sample, step, variable) with noise, within the variables' bounds, and rounded."""
    if noise:
        errors = draws.normal(Stream.INSTRUMENT, x.shape[1], x.shape[2])
        x = (x + noise * marginals.spread * errors).clamp(*marginals.bounds)
    return (marginals.rounded(x) if rounding else x).float()


class Gaps(nn.Module):
    """When values go unrecorded: a Markov chain of two states for each variable.

    A Gaussian copula ties the chains, so that what is measured together is missed together. The
    gaps of real episodes would say when each person was tested, so they are never copied.
    """

    share: Tensor  # (variable,): the probability of a gap at the first step
    after_value: Tensor  # (variable,): that of a gap after a recorded value
    after_gap: Tensor  # (variable,): that of a gap after a gap
    mixing: Tensor  # (variable, variable), with rows of unit length

    def __init__(self, variables: int) -> None:
        super().__init__()
        for name in ("share", "after_value", "after_gap"):
            self.register_buffer(name, torch.zeros(variables, dtype=torch.float64))
        self.register_buffer("mixing", torch.eye(variables, dtype=torch.float64))

    def draw(self, draws: Draws, steps: int) -> Tensor:
        """Draw where the gaps are, as (sample, step, variable)."""
        normal = draws.normal(Stream.GAPS, steps, len(self.share))
        missing = torch.empty(normal.shape, dtype=torch.bool)
        probability = self.share
        for t in range(steps):
            missing[:, t] = torch.special.ndtr(normal[:, t].double() @ self.mixing.T) < probability
            probability = torch.where(missing[:, t], self.after_gap, self.after_value)
        return missing


def fit_gaps(real: Windows, subjects: Tensor, crowd: int) -> Gaps:
    """Fit the gaps of `real`, which is on the CPU, given the subject of each of its rows.

    A variable that has gaps in fewer than `crowd` subjects gets none.
    """
    missing = ~real.observed
    for column in missing.T:
        if len(subjects[column].unique()) < crowd:
            column[:] = False
    rows = torch.nonzero(real.age > 0)[:, 0]
    before, now = missing[rows - 1], missing[rows]

    gaps = Gaps(missing.shape[1])
    gaps.share = missing.sum(dim=0).double() / len(missing)
    gaps.after_value = (now & ~before).sum(dim=0).double() / (~before).sum(dim=0).clamp(min=1)
    gaps.after_gap = (now & before).sum(dim=0).double() / before.sum(dim=0).clamp(min=1)

    surprises = now.float() - torch.where(before, gaps.after_gap.float(), gaps.after_value.float())
    correlation = torch.atleast_2d(surprises.T.corrcoef()).double().nan_to_num().fill_diagonal_(1)
    # Normal variables with the correlation sin(pi r / 2) have signs with the correlation r.
    variances, axes = torch.linalg.eigh((math.pi / 2 * correlation).sin())
    gaps.mixing = nn.functional.normalize(axes * variances.clamp(min=0).sqrt() @ axes.T, dim=1)
    return gaps
