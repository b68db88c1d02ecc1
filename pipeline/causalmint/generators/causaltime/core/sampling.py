"""Running the generator in batches, and noticing when it diverges."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.clocks import readings
from causalmint.generators.causaltime.core.draws import clock_steps, given, start_positions
from causalmint.generators.causaltime.core.generator import Generator
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.progress import track

BATCH = {"cpu": 128, "cuda": 2048}
FARTHEST = 100.0  # standard deviations beyond the source's own extremes
STUCK_SHARE = 0.5
FEWEST_TO_JUDGE = 1000
CANDIDATE_STARTS = 512


def sample(
    generator: Generator,
    real: Windows,
    names: list[str],
    seed: int,
    count: int,
    steps: int,
    periods: Sequence[float] = (),
) -> Iterator[Tensor]:
    """Batches of (sample, step, variable) on the CPU, each continuing a random real window.

    The last batch is computed at full size too, so a sample's bits do not depend on `count`.
    """
    device = generator.parents.device
    size, starts = BATCH[device.type], real.starts()
    watch = _Watch(generator, names, reach=real.filled.abs().amax(dim=0) + FARTHEST)
    for first in track(range(0, count, size), "generating, batches"):
        samples = range(first, first + size)
        window = _start(real, starts, seed, samples, periods).to(device)
        inputs = given(seed, samples, steps, len(names), periods).to(device)
        states = generator.run(window, inputs)[: count - first]
        watch.check(states, first)
        yield states.cpu()


def _start(
    real: Windows, starts: Tensor, seed: int, samples: range, periods: Sequence[float]
) -> Tensor:
    """Of some random windows, the one nearest to the sample's own clocks, which it then takes.

    The clocks come from the seed alone, so that they replay and tell no real date.
    """
    positions = start_positions(seed, samples, CANDIDATE_STARTS if periods else 1)
    rows = starts[torch.tensor(positions * len(starts)).long()]
    clock = readings(periods, clock_steps(seed, samples, range(-real.lags, 0)))
    nearest = (real.clock[rows - 1] - clock[:, -1:]).square().sum(dim=2).argmin(dim=1, keepdim=True)
    window = real.before(rows.gather(1, nearest)[:, 0])
    return torch.cat([window[..., : real.filled.shape[1]], clock], dim=2)


class _Watch:
    """Without bounds, a diverging generator runs away. With them, it sticks to one."""

    def __init__(self, generator: Generator, names: list[str], reach: Tensor) -> None:
        self.marginals, self.names = generator.marginals, names
        self.clocks = generator.network.shape.clocks
        self.reach = reach.to(generator.parents.device)
        self.on_bounds, self.seen = torch.zeros(len(names)), 0

    def check(self, states: Tensor, first: int) -> None:
        n = len(self.names)
        x = states[..., :n]
        sane = (
            states[..., : states.shape[2] - self.clocks].isfinite().unflatten(2, (-1, n)).all(dim=2)
        )
        sane &= self.marginals.encode(x).abs() <= self.reach
        if not sane.all():
            step, row, i = torch.nonzero(~sane.transpose(0, 1))[0].tolist()
            raise _diverged(
                f'"{self.names[i]}" reaches {float(x[row, step, i]):.3g} in sample {first + row}, '
                f"{step + 1} steps after its start"
            )
        low, high = self.marginals.bounds.float()
        self.on_bounds += ((x == low) | (x == high)).sum(dim=(0, 1)).cpu()
        self.seen += x.shape[0] * x.shape[1]
        share, usual = self.on_bounds / self.seen, self.marginals.share_on_bounds.cpu()
        stuck = share - usual > STUCK_SHARE * (1 - usual)
        if self.seen >= FEWEST_TO_JUDGE and stuck.any():
            i = int(stuck.int().argmax())
            raise _diverged(
                f'{share[i]:.0%} of the values of "{self.names[i]}" are at an end of its range, '
                f"against {usual[i]:.0%} of the real ones"
            )


def _diverged(evidence: str) -> CausalmintError:
    return CausalmintError(
        f"The generator diverged: {evidence}.\n"
        "Remove any trend from the source, shorten sample.length, or fit again with a lower "
        "model.training.learning_rate or more epochs."
    )
