"""Keeping long runs where the real series are.

A slow variable adds up the tiniest bias in its steps, too slowly for a loss over a few of them.

Making whole runs look real, which predicting one step from real windows does not ensure.

The discriminator that a generator is refined against. It is never released.

Runs of a generator that is still being fitted. They go on from one update to the next.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, softplus

from causalmint.generators.causaltime.core.backbones import squash
from causalmint.generators.causaltime.core.network import Predict
from causalmint.generators.causaltime.core.training import loss
from causalmint.generators.causaltime.core.transition import CausalTime, Optimiser, repeatable
from causalmint.generators.causaltime.core.windows import Windows, tick
from causalmint.progress import track

LOST = 30.0  # standard deviations; a chain beyond them starts again


class Chains:
    """If `mirrored`, they come in pairs with one start and opposite draws, to steady their mean."""

    def __init__(
        self,
        generator: CausalTime,
        real: Windows,
        periods: Sequence[float],
        count: int,
        mirrored: bool = False,
    ) -> None:
        self.generator, self.real, self.starts = generator, real, real.starts()
        self.tick = tick(periods).to(self.starts.device)
        self.reach = real.filled.abs().max() + LOST
        self.window, self.mirrored = real.before(pick(self.starts, count)), mirrored
        if mirrored:
            self.window[1::2] = self.window[::2]

    def restart(self, chance: Tensor | float) -> None:
        """Each chain goes back to a real window by its own chance."""
        count = len(self.window)
        lost = ~(self.window.abs().amax(dim=(1, 2)) < self.reach)
        again = (torch.rand(count, device=lost.device) < chance) | lost
        fresh = self.real.before(pick(self.starts, count))
        self.window.copy_(torch.where(again[:, None, None], fresh, self.window))

    def advance(self, predict: Predict, steps: int) -> Tensor:
        """(chain, step, variable) in the model's units.

        Gradients pass through marks and bounds, but not where a variable rests on one: pushing
        there changes nothing, so it would never stop.
        """
        generator, window = self.generator, self.window.clone()
        marginals, n = generator.marginals, generator.shape.variables
        draws = torch.randn(steps * len(window), generator.noise.draws, device=window.device)
        if self.mirrored:
            draws[1::2] = -draws[::2]
        made = []
        for u in generator.noise(draws).chunk(steps):
            z = generator.draw(predict(window)[0], u)
            x = marginals.decode(z.detach())
            made.append(marginals.encode(x) + (z - z.detach()) * ~marginals.resting(x))
            state = torch.cat([made[-1], window[:, -1, n:] @ self.tick], dim=1)
            window = torch.cat([window[:, 1:], state[:, None]], dim=1)
        self.window.copy_(window.detach())
        return torch.stack(made, dim=1)


def pick(rows: Tensor, count: int) -> Tensor:
    """At random, with replacement."""
    return rows[torch.randint(len(rows), (count,), device=rows.device)]


UNITS, WIDTH = 16, 64
SLOPE = 0.1


class Critic(nn.Module):
    """The log-odds that a few steps are real.

    Each variable has a small layer, whose weights are partly common to all. It sees the variable's
    own course, how that departs from the variable most like it, and how all move together.
    """

    partner: Tensor  # (variable, variable): 1 at the one most correlated with each
    correlation: Tensor  # (variable, 1, 1): with the partner
    usual_step: Tensor  # (variable, 1, 1)

    def __init__(self, real: Windows, steps: int) -> None:
        super().__init__()
        n = real.filled.shape[1]
        correlations = real.filled.T.corrcoef().view(n, n).fill_diagonal_(0)
        partner = torch.eye(n, device=correlations.device)[correlations.abs().argmax(dim=1)]
        self.register_buffer("partner", partner)
        self.register_buffer("correlation", (correlations * partner).sum(dim=1).view(n, 1, 1))
        self.register_buffer("usual_step", real.usual_step().view(n, 1, 1))
        features = 5 * (steps - 1) + 2 * steps + 4
        self.own = nn.Parameter(0.1 * torch.randn(n, UNITS, features))
        self.common = nn.Parameter(0.1 * torch.randn(UNITS, features))
        self.bias = nn.Parameter(torch.zeros(n, UNITS, 1))
        self.units, self.pooled = nn.Linear(n * UNITS, WIDTH), nn.Linear(UNITS, WIDTH)
        self.direct, self.verdict = nn.Linear(3 * n, WIDTH), nn.Linear(WIDTH, 1)

    def forward(self, z: Tensor, seen: Tensor) -> Tensor:
        """From (batch, step, variable), and where that is observed, to (batch,)."""
        seen = seen.permute(2, 1, 0).contiguous().float()
        levels = z.permute(2, 1, 0).contiguous() * seen
        both_seen = seen[:, 1:] * seen[:, :-1]
        raw = levels.diff(dim=1) * both_seen
        changes = squash(raw * (3 / self.usual_step)) / 2
        volatility = (changes.square().mean(dim=1, keepdim=True) + 0.01).log() / 2
        departure = (levels - self.correlation * self._partners(levels)) * self._partners(seen)
        departure = departure * seen * (1 - self.correlation**2).clamp(min=4e-4).rsqrt()
        level, level_spread = _across(levels, seen)
        change, change_spread = _across(raw * (1.5 / self.usual_step.mean()), both_seen)
        together = torch.cat([level[-1:], level_spread + 1, squash(change), change_spread])
        own = [levels[:, -1:], changes, changes.abs(), volatility, seen.mean(dim=1, keepdim=True)]
        others = [squash(departure), self._partners(changes), together.expand(len(seen), -1, -1)]
        units = torch.baddbmm(self.bias, self.own + self.common, torch.cat(own + others, dim=1))
        units = leaky_relu(units, SLOPE)
        plain = torch.cat([levels[:, -1], changes[:, -1], volatility[:, 0]])
        hidden = self.units(units.flatten(0, 1).T) + self.pooled(units.mean(dim=0).T)
        return torch.squeeze(self.verdict(leaky_relu(hidden + self.direct(plain.T), SLOPE)), 1)

    def _partners(self, values: Tensor) -> Tensor:
        return (self.partner @ values.flatten(1)).view(values.shape)


def _across(values: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the log standard deviation over the variables, each (step, batch)."""
    count = seen.sum(dim=0).clamp(min=1)
    mean = values.sum(dim=0) / count
    return mean, (((values - mean) * seen).square().sum(dim=0) / count + 1e-3).log() / 2


STEPS = 5
CHAINS = 128
RATE, CRITIC_RATE = 0.001, 0.003
CRITIC_DECAY = 3.0  # so strong, or it would learn the real series by heart
MOMENTUM = 0.5
AVERAGED = 0.125  # of the updates
LIVES = (0.5, 2.0)  # a chain restarts after about 10 to the power of this many updates


def refine(generator: CausalTime, real: Windows, periods: Sequence[float], updates: int) -> None:
    """Train against a critic (Goodfellow et al., 2014), while the likelihood keeps it honest.

    The critic sees the newest steps of chains of all ages, through the gaps of real windows. The
    result is a running mean of the weights, since the two players never come to rest.
    """
    device, steps = real.filled.device, min(STEPS, int(real.age.max()) + 1)
    chains, critic = Chains(generator, real, periods, CHAINS), Critic(real, steps).to(device)
    restarts = 1 / torch.logspace(*LIVES, CHAINS, device=device)
    back = torch.arange(steps - 1, -1, -1, device=device)
    shown, rows = _shown(real, back), real.rows()
    rows = rows[real.targets[rows].any(dim=1)]
    jitter = _jitter(real)
    learner = Optimiser((p for p in generator.parameters() if p.requires_grad), 0.0, MOMENTUM)
    judge = Optimiser(critic.parameters(), CRITIC_DECAY, MOMENTUM)
    judge.rate.fill_(CRITIC_RATE)
    mean = [parameter.detach().clone() for parameter in learner.parameters]

    def update() -> None:
        chains.restart(restarts)
        predict = generator.predictor.bound()
        made = chains.advance(predict, steps)
        spans = pick(shown, CHAINS)[:, None] - back
        both = torch.cat([real.filled[spans], made.detach()])
        both = (both + jitter * (torch.rand_like(both) - 0.5)).requires_grad_()
        on_real, on_made = critic(both, real.observed[spans].repeat(2, 1, 1)).chunk(2)
        (softplus(-on_real).mean() + softplus(on_made).mean()).backward()
        # The generator's loss is softplus(-on_made), whose gradient is the critic's, reweighted.
        assert both.grad is not None
        towards = both.grad[CHAINS:] * -(-on_made.detach()).clamp(max=14).exp()[:, None, None]
        batch = pick(rows, CHAINS)
        ((made * towards).sum() + loss(predict, real.before(batch), real, batch)).backward()
        judge.step()
        learner.step()
        for average, parameter in zip(mean, learner.parameters, strict=True):
            average.lerp_(parameter.detach(), min(1 / (AVERAGED * updates), 1))

    step = repeatable(update, device)
    for number in track(range(updates), "refining against a critic"):
        done = (number + 0.5) / updates  # the critic has the first twentieth to itself
        learner.rate.fill_(RATE * max(min(done / 0.05 - 1, 1, (1 - done) / 0.7), 0))
        step()
    for average, parameter in zip(mean, learner.parameters, strict=True):
        parameter.data = average


def _shown(real: Windows, back: Tensor) -> Tensor:
    """The last rows of the stretches that the critic sees: all but the emptiest."""
    rows = torch.nonzero(real.age >= back[0])[:, 0]
    counts = real.observed.sum(dim=1)[rows[:, None] - back].sum(dim=1)
    return rows[8 * counts >= counts.max()]


def _jitter(real: Windows) -> Tensor:
    """Each variable's usual cell. Blurring that much keeps the critic from judging by rounding."""
    widths = torch.where(real.observed, real.cells[1] - real.cells[0], torch.nan)
    # On CUDA, nanmedian has no deterministic form.
    return widths.clamp(max=0.5).cpu().nanmedian(dim=0).values.to(widths.device)


CORRECTION_CHAINS = 256
CORRECTION_STEPS = 200
GAIN = 0.5
LONGEST_MEMORY = 0.8  # the correlation between the halves of a round


@torch.no_grad()
def settle(generator: CausalTime, real: Windows, periods: Sequence[float], rounds: int) -> None:
    """Steer each variable's offset and its pull on itself until its mean and variance are right.

    Each round runs the chains on, extrapolates where they are heading, and corrects a shrinking
    part of that error (Robbins and Monro, 1951). A series with long-run variance S and noise
    variance s moves by sqrt(S / s) times its offset. The weights must be plain ones.
    """
    chains = Chains(generator, real, periods, CORRECTION_CHAINS, mirrored=True)
    network = generator.predictor.networks()[-1]
    seen = torch.where(real.observed, real.filled, torch.nan)
    mean = seen.nanmean(dim=0)
    variance = (seen - mean).square().nanmean(dim=0)
    for number in track(range(rounds), "settling long runs"):
        z, noise = _run(chains)
        halves = z.unflatten(1, (2, -1))
        means = halves.mean(dim=2)
        spreads = (halves.var(dim=(0, 2)) / variance + 1e-6).log() / 2
        early, late = torch.stack([means.mean(dim=0) - mean, spreads], dim=1)
        centred = means - means.mean(dim=0)
        slow = centred.square().mean(dim=(0, 1)) + 1e-12
        memory = (centred.prod(dim=1).mean(dim=0) / slow).clamp(0, LONGEST_MEMORY)
        heading = (late + (late - early) * memory / (1 - memory)).clamp(-1, 1)
        long_run = slow * halves.shape[2] * (1 + memory) / (1 - memory)
        response = (long_run / noise).sqrt().clamp(min=1) * network.usual_step
        offset, pull = (-GAIN / (1 + number / 3) * heading / response).nan_to_num()
        network.linear.bias[:, 0, 0] += offset - pull * mean
        network.linear.weight[:, 0].diagonal().add_(pull)


def _run(chains: Chains) -> tuple[Tensor, Tensor]:
    """(chain, step, variable), and the variance of each variable's noise."""
    generator, predict = chains.generator, chains.generator.predictor.bound()
    n = generator.shape.variables
    chains.restart(0.0)

    def advance() -> None:
        chains.advance(predict, 1)

    step, steps = repeatable(advance, chains.window.device), []
    for _ in range(CORRECTION_STEPS):
        step()
        steps.append(chains.window[:, -1, :n].clone())
    errors = -predict(chains.window)[0].median + chains.advance(predict, 1)[:, 0]
    return torch.stack(steps, dim=1), errors.square().nanmean(dim=0) + 1e-12
