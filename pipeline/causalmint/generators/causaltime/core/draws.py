"""All that is random in a sample: its noise, its starting window and its measurement model.

The random numbers depend on the seed and the sample's place alone. They come from PCG64's raw
output, which numpy keeps fixed. Its distributions may change between versions, and an old release
must still replay. Everything here is on the CPU.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core.clocks import Harmonics, clock_values
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.windows import Windows

CLOCK_STEPS = 2**32  # A sample starts at any of them, so every phase is as likely.
NUMBERS_AT_ONCE = 2**19  # With no more, their float64 forms stay small.
MOST_THREADS = 4
MOST_START_ROWS = 100_000
RIDGE = 1e-4


class Stream(IntEnum):
    """Each use of random numbers has its own stream, so that none changes another's."""

    START = 0
    NOISE = 1
    CLOCK = 2
    INTERVENTION = 3
    MEASUREMENT = 4
    GAPS = 5
    REGIMES = 6


@dataclass(frozen=True)
class Draws:
    """This gives the random numbers of some samples of one task."""

    seed: int
    task: int
    samples: Sequence[int]

    def uniform(self, stream: Stream, count: int) -> Tensor:
        """Return uniform numbers (sample, count) strictly between 0 and 1, in float64."""
        keys = [(self.task, sample, int(stream)) for sample in self.samples]
        seeds = (np.random.SeedSequence(self.seed, spawn_key=key) for key in keys)
        bits = np.stack([np.random.PCG64(seed).random_raw(count) for seed in seeds])
        top_52_bits = (bits >> np.uint64(12)).view(np.int64)
        return torch.from_numpy((top_52_bits + 0.5) / 2.0**52)

    def normal(self, stream: Stream, steps: int, width: int) -> Tensor:
        """Return standard normal numbers (sample, step, width), in float32."""
        count = steps * width
        draws = torch.empty(len(self.samples), count)
        size = max(NUMBERS_AT_ONCE // count, 1)

        def fill(first: int) -> None:
            part = Draws(self.seed, self.task, self.samples[first : first + size])
            draws[first : first + size] = torch.special.ndtri(part.uniform(stream, count))

        with ThreadPoolExecutor(min(torch.get_num_threads(), MOST_THREADS)) as threads:
            list(threads.map(fill, range(0, len(draws), size)))
        return draws.view(len(draws), steps, width)

    def clocks(self, periods: Sequence[float], steps: range) -> Tensor:
        """Return the clocks (sample, step, clock), where step 0 is the first of the burn-in."""
        if not periods:
            return torch.empty(len(self.samples), len(steps), 0)
        starts = (self.uniform(Stream.CLOCK, 1) * CLOCK_STEPS).long()
        return clock_values(periods, starts + torch.tensor(steps))

    def change_points(self, regimes: int, length: int) -> list[int]:
        """Return the first step of each regime but the first, from the numbers of one sample.

        Each lies within a quarter of a regime's mean length of where even lengths would put it.
        """
        (offsets,) = self.uniform(Stream.REGIMES, regimes - 1)
        places = torch.arange(1, regimes) + (offsets - 0.5) / 2
        return [int(step) for step in places * length / regimes]

    def exogenous(self, steps: int, width: int, periods: Sequence[float]) -> Tensor:
        """Return what enters from outside, from the burn-in on: (sample, step, draw then clock)."""
        draws = self.normal(Stream.NOISE, steps, width)
        if not periods:
            return draws
        return torch.cat([draws, self.clocks(periods, range(steps))], dim=2)


class Gaussian(nn.Module):
    """This is a normal distribution whose mean is linear in some inputs, in float64."""

    weights: Tensor
    """The coefficients of the mean, (input then constant, variable)."""
    root: Tensor
    """The symmetric root of the covariance, (variable, variable)."""

    def __init__(self, inputs: int, variables: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(inputs + 1, variables, dtype=torch.float64))
        self.register_buffer("root", torch.eye(variables, dtype=torch.float64))

    def fit(self, inputs: Tensor, outputs: Tensor) -> None:
        """Fit by least squares to `inputs` (row, input) and `outputs` (row, variable)."""
        design = nn.functional.pad(inputs.double(), (0, 1), value=1)
        outputs = outputs.double()
        penalty = RIDGE * len(design) * torch.eye(design.shape[1])
        self.weights = torch.linalg.solve(design.T @ design + penalty, design.T @ outputs)
        errors = outputs - design @ self.weights
        self.root = _symmetric_root(errors.T @ errors / len(errors))

    def forward(self, inputs: Tensor, draws: Tensor) -> Tensor:
        """Turn standard normal `draws` (batch, variable) into draws given `inputs`."""
        return inputs @ self.weights[:-1] + self.weights[-1] + draws @ self.root


def _symmetric_root(covariance: Tensor) -> Tensor:
    variances, axes = torch.linalg.eigh(covariance)
    return torch.as_tensor(axes * variances.clamp(min=0).sqrt() @ axes.T)


class Start(nn.Module):
    """This is the distribution of starting windows: a Gaussian VAR(1), given the clocks.

    It holds only means and covariances over all the episodes. A slow variable, which would keep a
    real starting value to the end of a sample, therefore gets a value that is nobody's.
    """

    def __init__(self, variables: int, clocks: int, harmonics: Sequence[int] = ()) -> None:
        super().__init__()
        self.harmonics = Harmonics(harmonics)
        inputs = clocks + self.harmonics.count
        self.first = Gaussian(inputs, variables)
        self.following = Gaussian(inputs + variables, variables)

    def with_harmonics(self, clocks: Tensor) -> Tensor:
        """Return `clocks` (batch, clock), and after them their harmonics."""
        return torch.cat([clocks, self.harmonics(clocks)], dim=1)

    @torch.no_grad()
    def window(self, clocks: Tensor, draws: Tensor) -> Tensor:
        """Draw windows (batch, lag, variable) in the model's units, oldest step first.

        `clocks` is (batch, lag, clock), and `draws` is standard normal (batch, lag, variable).
        """
        clocks = clocks.double()
        draws = draws.double()
        steps = [self.first(self.with_harmonics(clocks[:, 0]), draws[:, 0])]
        for t in range(1, draws.shape[1]):
            inputs = torch.cat([self.with_harmonics(clocks[:, t]), steps[-1]], dim=1)
            steps.append(self.following(inputs, draws[:, t]))
        return torch.stack(steps, dim=1).float()


def fit_start(real: Windows, harmonics: Sequence[int] = ()) -> Start:
    """Fit the distribution of starting windows to `real`."""
    rows = real.starting_rows()
    rows = rows[:: len(rows) // MOST_START_ROWS + 1]
    start = Start(real.filled.shape[1], real.clocks.shape[1], harmonics)
    clocks = start.with_harmonics(real.clocks[rows])
    start.first.fit(clocks, real.filled[rows])
    inputs = torch.cat([clocks, real.filled[rows - 1]], dim=1)
    start.following.fit(inputs, real.filled[rows])
    return start


def first_windows(
    start: Start, marginals: Marginals, draws: Draws, periods: Sequence[float], lags: int
) -> Tensor:
    """Draw the window before each sample's burn-in, (sample, lag, variable then clock).

    It is put within the bounds and near any discrete levels, as every later step is.
    """
    clocks = draws.clocks(periods, range(-lags, 0))
    z = start.window(clocks, draws.normal(Stream.START, lags, len(marginals.spread)))
    return torch.cat([marginals.encode(marginals.decode(z)), clocks], dim=2)


def measured_values(
    x: Tensor, marginals: Marginals, noise: float, rounding: bool, draws: Draws
) -> Tensor:
    """Apply the measurement model to `x` (sample, step, variable), all but its gaps.

    `noise` is a share of each variable's standard deviation. The variables keep their bounds.
    """
    if noise:
        _, steps, variables = x.shape
        errors = draws.normal(Stream.MEASUREMENT, steps, variables)
        x = (x + noise * marginals.spread * errors).clamp(*marginals.bounds)
    if rounding:
        x = marginals.rounded(x)
    return x.float()


class Gaps(nn.Module):
    """This says when values go unrecorded, by a Markov chain of two states for each variable.

    A Gaussian copula ties the chains, so that what is measured together is missed together. The
    gaps of real episodes would say when each person was tested, so they are never copied.
    """

    share: Tensor
    """The probability of a gap at the first step, (variable,)."""
    after_value: Tensor
    """The probability of a gap after a recorded value, (variable,)."""
    after_gap: Tensor
    """The probability of a gap after a gap, (variable,)."""
    mixing: Tensor
    """A root of the copula's correlation, (variable, variable), with rows of unit length."""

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
            uniform = torch.special.ndtr(normal[:, t].double() @ self.mixing.T)
            missing[:, t] = uniform < probability
            probability = torch.where(missing[:, t], self.after_gap, self.after_value)
        return missing


def fit_gaps(real: Windows, subjects: Tensor, min_subjects: int) -> Gaps:
    """Fit the gaps of `real`, given the subject of each of its rows.

    A variable that has gaps in fewer than `min_subjects` subjects gets none.
    """
    missing = ~real.observed
    for column in missing.T:
        if len(subjects[column].unique()) < min_subjects:
            column[:] = False
    rows = torch.nonzero(real.elapsed > 0).flatten()
    was_missing = missing[rows - 1]
    is_missing = missing[rows]

    def share_missing(condition: Tensor) -> Tensor:
        return (is_missing & condition).sum(dim=0).double() / condition.sum(dim=0).clamp(min=1)

    gaps = Gaps(missing.shape[1])
    gaps.share = missing.sum(dim=0).double() / len(missing)
    gaps.after_value = share_missing(~was_missing)
    gaps.after_gap = share_missing(was_missing)

    expected = torch.where(was_missing, gaps.after_gap.float(), gaps.after_value.float())
    innovations = is_missing.float() - expected
    correlation = torch.atleast_2d(innovations.T.corrcoef()).double().nan_to_num().fill_diagonal_(1)
    # Normal variables with the correlation sin(pi r / 2) have signs with the correlation r.
    root = _symmetric_root((math.pi / 2 * correlation).sin())
    gaps.mixing = nn.functional.normalize(root, dim=1)
    return gaps
