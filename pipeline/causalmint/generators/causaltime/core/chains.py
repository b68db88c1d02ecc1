"""Chains are runs of a generator that is being fitted, which go on from one update to the next."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from causalmint.generators.causaltime.core.clocks import clock_rotation
from causalmint.generators.causaltime.core.network import Predict
from causalmint.generators.causaltime.core.transition import CausalTime, transition
from causalmint.generators.causaltime.core.windows import Windows, draw_rows

DIVERGED = 30.0  # A chain restarts if it is so many standard deviations beyond the source.


class Chains:
    """Each chain begins at a real stretch, and keeps its last `memory` steps or its window.

    The starts are a stratified sample of the source, so that the chains cover every phase of a slow
    clock. Evenly spaced ones could all meet a fast clock at one phase. `antithetic` chains come in
    pairs with one start and opposite draws, which steadies their mean. Stacked graphs get `count`
    chains each.
    """

    def __init__(
        self,
        generator: CausalTime,
        real: Windows,
        periods: Sequence[float],
        count: int,
        antithetic: bool = False,
        memory: int = 0,
    ) -> None:
        self.generator = generator
        self.real = real
        self.antithetic = antithetic
        self.graphs = generator.predictor.causal.graphs
        self.starts = real.starting_rows()
        self.rotation = clock_rotation(periods).to(self.starts.device)
        self.limit = real.filled.abs().max() + DIVERGED
        self.extra = max(memory - real.lags, 0)
        copies = 2 if antithetic else 1
        strata = count // copies
        shares = (torch.arange(strata) + torch.rand(strata, dtype=torch.float64)) / strata
        rows = self.starts[(shares * len(self.starts)).long()]
        self.history = real.before(rows.repeat_interleave(copies * self.graphs), self.extra)
        """The last steps, (chain, step, variable then clock)."""

    def restart(self, probability: Tensor | float) -> None:
        """Send each chain back to a real stretch with `probability`, or if it has diverged."""
        count = len(self.history)
        diverged = ~(self.history.abs().amax(dim=(1, 2)) < self.limit)  # This is true of NaN too.
        restarts = (torch.rand(count, device=diverged.device) < probability) | diverged
        fresh = self.real.before(draw_rows(self.starts, count), self.extra)
        self.history.copy_(torch.where(restarts[:, None, None], fresh, self.history))

    def advance(self, predict: Predict, steps: int) -> Tensor:
        """Run the chains on, and return the new steps (chain, step, variable) in model units."""
        noise = self.generator.noise
        variables = self.generator.shape.variables
        window = self.history[:, self.extra :].clone()
        draws = torch.randn(steps * len(window), noise.draws, device=window.device)
        if self.antithetic:
            by_graph = draws.view(-1, self.graphs, noise.draws)
            by_graph[1::2] = -by_graph[::2]
        newest = []
        for u in noise(draws).chunk(steps):
            clocks = window[:, -1, variables:] @ self.rotation
            step = transition(
                predict,
                window,
                clocks,
                passes=self.generator.predictor.causal.passes,
                error=partial(noise.error, u=u),
                marginals=self.generator.marginals,
                fitting=True,
            )
            newest.append(torch.cat([step.z, clocks], dim=1))
            window = step.window
        generated = torch.stack(newest, dim=1)
        self.history.copy_(torch.cat([self.history, generated.detach()], dim=1)[:, steps:])
        return generated[..., :variables]
