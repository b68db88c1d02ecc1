"""Running a fitted generator in batches, and stopping it if it diverges."""

import copy
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import torch
from torch import Tensor

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.draws import Draws, Start, first_windows
from causalmint.generators.causaltime.core.lagged_network import LaggedNetwork
from causalmint.generators.causaltime.core.transition import CausalTime, Intervention

BATCH = {"cpu": 128, "cuda": 512}
SMALL_BATCH = 8
FARTHEST = 100.0  # A value may lie so many standard deviations beyond the source's range.
STUCK_SHARE = 0.5  # This is a share of the time that the source spends off its bounds.
SMALLEST_STUCK_EXCESS = 0.25  # This is a share of all time.
FEWEST_TO_JUDGE = 1000


class Batch(NamedTuple):
    """These are some samples, as (sample, step, variable) on the CPU and with their burn-in."""

    samples: range
    states: Tensor
    counterfactuals: Tensor | None


class Change(NamedTuple):
    """From `step` on, counted from the start of the burn-in, another generator makes the steps."""

    step: int
    generator: CausalTime


def batch_size(device: str, count: int, by_lag: bool) -> int:
    """Return how many samples are computed at once, of `count` in all.

    A suite has a few long samples, for which a whole batch would be mostly waste.
    """
    return SMALL_BATCH if by_lag and count <= SMALL_BATCH else BATCH[device]


@dataclass(frozen=True)
class Sampler:
    """This generates the samples of one task."""

    generator: CausalTime
    start: Start
    """The distribution of starting windows, on the CPU."""
    names: list[str]
    """The names of the observed variables, for messages."""
    seed: int
    task: int = 0
    periods: Sequence[float] = ()
    changes: Sequence[Change] = ()
    """The changes of regime, in order."""

    def batches(
        self,
        count: int,
        steps: int,
        interventions: Callable[[range], Intervention] | None = None,
        numbers: Sequence[int] = (),
    ) -> Iterator[Batch]:
        """Yield `count` samples in batches, and with `interventions` their counterfactuals too.

        `numbers` chooses batches, and by default all are made. The last is computed at full size
        too, so a sample's bits depend on `count` only through `batch_size`. A thread draws the next
        batch's noise.
        """
        generator = self.generator
        device = generator.parents.device
        size = batch_size(device.type, count, isinstance(generator.predictor.causal, LaggedNetwork))
        marginals = copy.deepcopy(generator.marginals).cpu()

        def draw_inputs(first: int) -> tuple[Tensor, Tensor]:
            draws = Draws(self.seed, self.task, range(first, first + size))
            window = first_windows(self.start, marginals, draws, self.periods, generator.shape.lags)
            return window, draws.exogenous(steps, generator.noise.draws, self.periods)

        firsts = [number * size for number in numbers] or list(range(0, count, size))
        with ThreadPoolExecutor(1) as thread:
            pending = thread.submit(draw_inputs, firsts[0])
            for first, following in zip_longest(firsts, firsts[1:]):
                window, exogenous = (tensor.to(device) for tensor in pending.result())
                if following is not None:
                    pending = thread.submit(draw_inputs, following)
                samples = range(first, min(first + size, count))
                states = self._run(window, exogenous)
                self._check_range(states[: len(samples)], samples)
                self._check_not_stuck(states)
                counterfactuals = None
                if interventions is not None:
                    drawn = interventions(range(first, first + size))
                    intervention = Intervention(*(part.to(device) for part in drawn))
                    counterfactuals = self._run(window, exogenous, intervention)
                    counterfactuals = counterfactuals[: len(samples)].cpu()
                yield Batch(samples, states[: len(samples)].cpu(), counterfactuals)

    def _run(
        self, window: Tensor, exogenous: Tensor, intervention: Intervention | None = None
    ) -> Tensor:
        """Do what `CausalTime.run` does, with each regime's generator in its turn."""
        if not self.changes:
            return self.generator.run(window, exogenous, intervention)
        regimes = [Change(0, self.generator), *self.changes]
        stretches = exogenous.tensor_split([change.step for change in self.changes], dim=1)
        states = []
        for (first, generator), inputs in zip(regimes, stretches, strict=True):
            shifted = None
            if intervention is not None:
                shifted = intervention._replace(step=intervention.step - first)
            states.append(generator.run(window, inputs, shifted))
            window = generator.window_after(window, states[-1])
        return torch.cat(states, dim=1)

    def _check_range(self, states: Tensor, samples: range) -> None:
        """Raise if a variable runs away, or if it or its residual series is not finite."""
        marginals = self.generator.marginals
        variables = len(self.names)
        reach = marginals.scores.abs().amax(dim=1).float() + FARTHEST
        low, high = marginals.decode(torch.stack([-reach, reach]))
        x = states[..., :variables]
        with_residuals = states[..., : variables + self.generator.residual_count]
        in_range = with_residuals.isfinite().unflatten(2, (-1, variables)).all(dim=2)
        in_range &= (low <= x) & (x <= high)
        if not in_range.all():
            earliest = torch.nonzero(~in_range.transpose(0, 1))[0]
            step, row, variable = earliest.tolist()
            raise _diverged(
                f'"{self.names[variable]}" reaches {float(x[row, step, variable]):.3g} in sample '
                f"{samples[row]}, {step + 1} steps after its start"
            )

    def _check_not_stuck(self, states: Tensor) -> None:
        """Raise if a variable is on its bounds far more often than in the source."""
        batch, steps, _ = states.shape
        x = states[..., : len(self.names)]
        low, high = self.generator.marginals.bounds.float()
        share = ((x == low) | (x == high)).float().mean(dim=(0, 1)).cpu()
        real_share = self.generator.marginals.share_on_bounds.cpu()
        allowed_excess = (STUCK_SHARE * (1 - real_share)).clamp(min=SMALLEST_STUCK_EXCESS)
        stuck = share - real_share > allowed_excess
        if batch * steps >= FEWEST_TO_JUDGE and stuck.any():
            variable = int(stuck.int().argmax())
            raise _diverged(
                f'{share[variable]:.0%} of the values of "{self.names[variable]}" are at an end of '
                f"its range, against {real_share[variable]:.0%} of the real ones"
            )


def _diverged(evidence: str) -> CausalmintError:
    return CausalmintError(
        f"The generator diverged: {evidence}.\n"
        "Remove any trend with source.trend, shorten sample.length, or fit again with a lower "
        "model.training.learning_rate, more epochs or no model.refinement.updates."
    )
