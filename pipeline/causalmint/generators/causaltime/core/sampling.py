"""Running the generator in batches.

Noticing a generator that diverges: it runs away or, if it has bounds, sticks to one.
"""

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
from causalmint.generators.causaltime.core.transition import CausalTime, Hold

FARTHEST = 100.0  # standard deviations beyond the source's range
STUCK_SHARE, SMALLEST_EXCESS = 0.5, 0.25  # of the time that it should be free, and of all
FEWEST_TO_JUDGE = 1000


class Watch:
    def __init__(self, generator: CausalTime, names: list[str]) -> None:
        self.marginals, self.names = generator.marginals, names
        self.clocks = generator.shape.clocks
        reach = self.marginals.scores.abs().amax(dim=1).float() + FARTHEST
        self.sane = self.marginals.decode(torch.stack([-reach, reach]))

    def check(self, states: Tensor, samples: range) -> None:
        """`states` is a whole batch (sample, step, variable), which begins with `samples`."""
        n = len(self.names)
        x, made = states[..., :n], states[..., : states.shape[2] - self.clocks]
        sane = made.isfinite().unflatten(2, (-1, n)).all(dim=2)
        sane &= (self.sane[0] <= x) & (x <= self.sane[1])
        if not (sane := sane[: len(samples)]).all():
            step, row, i = torch.nonzero(~sane.transpose(0, 1))[0].tolist()
            raise _diverged(
                f'"{self.names[i]}" reaches {float(x[row, step, i]):.3g} in sample {samples[row]}, '
                f"{step + 1} steps after its start"
            )
        low, high = self.marginals.bounds.float()
        share = ((x == low) | (x == high)).float().mean(dim=(0, 1)).cpu()
        usual = self.marginals.share_on_bounds.cpu()
        stuck = share - usual > (STUCK_SHARE * (1 - usual)).clamp(min=SMALLEST_EXCESS)
        if x[..., 0].numel() >= FEWEST_TO_JUDGE and stuck.any():
            i = int(stuck.int().argmax())
            raise _diverged(
                f'{share[i]:.0%} of the values of "{self.names[i]}" are at an end of its range, '
                f"against {usual[i]:.0%} of the real ones"
            )


def _diverged(evidence: str) -> CausalmintError:
    return CausalmintError(
        f"The generator diverged: {evidence}.\n"
        "Remove any trend from the source, shorten sample.length, or fit again with a lower "
        "model.training.learning_rate, more epochs or no model.refinement.updates."
    )


BATCH = {"cpu": 128, "cuda": 512}


class Batch(NamedTuple):
    samples: range
    states: Tensor  # (sample, step, variable) on the CPU, from the first step of the burn-in
    twins: Tensor | None


@dataclass(frozen=True)
class Sampler:
    generator: CausalTime
    start: Start  # on the CPU
    names: list[str]
    seed: int
    task: int = 0
    periods: Sequence[float] = ()

    def batches(
        self,
        count: int,
        steps: int,
        holds: Callable[[range], Hold] | None = None,
        numbers: Sequence[int] = (),
    ) -> Iterator[Batch]:
        """Each sample continues a window drawn from `start`. With `holds`, it has a twin.

        `numbers` chooses batches, and by default all are made. The last is computed at full size
        too, so a sample's bits do not depend on `count`.
        """
        device, lags = self.generator.parents.device, self.generator.shape.lags
        marginals = copy.deepcopy(self.generator.marginals).cpu()
        size, watch = BATCH[device.type], Watch(self.generator, self.names)

        def inputs(first: int) -> tuple[Tensor, Tensor]:
            draws = Draws(self.seed, self.task, range(first, first + size))
            given = draws.given(steps, self.generator.noise.draws, self.periods)
            return first_windows(self.start, marginals, draws, self.periods, lags), given

        with ThreadPoolExecutor(1) as ahead:
            firsts = [number * size for number in numbers] or [*range(0, count, size)]
            coming = ahead.submit(inputs, firsts[0])
            for first, following in zip_longest(firsts, firsts[1:]):
                window, given = (tensor.to(device) for tensor in coming.result())
                if following:
                    coming = ahead.submit(inputs, following)
                samples, twins = range(first, min(first + size, count)), None
                states = self.generator.run(window, given)
                watch.check(states, samples)
                if holds:
                    hold = Hold(*(part.to(device) for part in holds(range(first, first + size))))
                    twins = self.generator.run(window, given, hold)[: len(samples)].cpu()
                yield Batch(samples, states[: len(samples)].cpu(), twins)
