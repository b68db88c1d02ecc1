"""Refinement makes whole runs look real, which predicting one step from real windows does not."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from causalmint.generators.causaltime.core.chains import Chains
from causalmint.generators.causaltime.core.critics import Critic, untrained_critics
from causalmint.generators.causaltime.core.stacking import StackedCritic
from causalmint.generators.causaltime.core.training import Optimiser, likelihood_loss
from causalmint.generators.causaltime.core.transition import (
    FLOW_SEGMENTS,
    NOISE_BOUND,
    CausalTime,
    cuda_graphed,
)
from causalmint.generators.causaltime.core.windows import Windows, draw_rows
from causalmint.progress import track

CHAINS = 128
LOG_LIFETIMES = (0.5, 2.0)  # A chain restarts after about 10 to the power of so many updates.
MOMENTUM = 0.5
AVERAGED_SHARE = 0.125  # The weights are averaged over about this share of the updates.
CRITIC_RATE = 0.003
CRITIC_DECAY = 3.0  # With less, a critic would learn the real series by heart.

BEND_CENTRES = (-3.0, -2.25, -1.5, -0.75, 0.0, 0.75, 1.5, 2.25, 3.0)  # They are normal draws.
BEND_WIDTH = 0.6
BEND_GAIN = 8.0  # The bends start from nothing, so they must learn faster than the rest.


def refine(
    generator: CausalTime,
    real: Windows,
    periods: Sequence[float],
    updates: int,
    learning_rate: float,
    variables: int,
    start: Sequence[Critic] = (),
) -> list[Critic]:
    """Train in place against critics (Goodfellow et al., 2014), and on the likelihood as well.

    The critics see the newest steps of chains of all ages. An update makes as many steps as the
    short critic sees, and the long one's gradient reaches those alone, as in truncated
    backpropagation. The result is a running mean of the weights, since the players never rest.

    The critics see only so many of the first `variables`. They begin as copies of `start`, if that
    is given, and are returned. For stacked graphs they are returned as they began.
    """
    device = real.filled.device
    shown = real.first_variables(variables)
    critics = copy.deepcopy(list(start)) or untrained_critics(shown, generator.marginals)
    graphs = generator.predictor.causal.graphs
    opponents = [_Opponent(critic, shown, graphs) for critic in critics]
    lengths = [critic.steps for critic in critics]
    steps = min(lengths)
    chains = Chains(generator, real, periods, CHAINS, memory=max(lengths))
    lifetimes = torch.logspace(*LOG_LIFETIMES, CHAINS, device=device)
    restart_probability = 1 / lifetimes.repeat_interleave(graphs)
    target_rows = real.rows_with_targets()

    bent_flow = _BentFlow(generator.noise.flow).requires_grad_(not generator.shape.gaussian)
    parameters = [*generator.parameters(), *bent_flow.parameters()]
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    averages = [parameter.detach().clone() for parameter in trained]
    optimiser = Optimiser(trained, 0.0, MOMENTUM, graphs)

    def update() -> None:
        chains.restart(restart_probability)
        generator.noise.flow = bent_flow()  # The steps below pass their gradients to the bends.
        predict = generator.predictor.bind()
        generated = chains.advance(predict, steps)[..., :variables]
        history = chains.history[..., :variables]
        gradient = sum(opponent.play(history)[:, -steps:] for opponent in opponents)
        adversarial_loss = (generated * gradient).sum()
        rows = draw_rows(target_rows, CHAINS * graphs)
        (adversarial_loss + likelihood_loss(predict, real.before(rows), real, rows)).backward()
        optimiser.step()
        for average, parameter in zip(averages, trained, strict=True):
            average.lerp_(parameter.detach(), min(1 / (AVERAGED_SHARE * updates), 1))

    update_once = cuda_graphed(update, device)
    for number in track(range(updates), "refining against a critic"):
        done = (number + 0.5) / updates
        rising = done / 0.05 - 1  # The critics have the first twentieth to themselves.
        falling = (1 - done) / 0.7
        optimiser.rate.fill_(learning_rate * max(min(rising, 1, falling), 0))
        update_once()
    for average, parameter in zip(averages, trained, strict=True):
        parameter.data = average
    generator.noise.flow = bent_flow().detach()
    return critics


class _BentFlow(nn.Module):
    """This stretches each variable's flow by a smooth positive factor, and keeps its middle.

    The volatility factors make the noise's tails heavier. Unless the flow can give way, the critics
    must choose between the right tails and variables that are volatile together.
    """

    def __init__(self, flow: Tensor) -> None:
        super().__init__()
        self.flow = flow
        segments = torch.linspace(-NOISE_BOUND, NOISE_BOUND, FLOW_SEGMENTS, device=flow.device)
        distances = (segments - flow.new_tensor(BEND_CENTRES)[:, None]) / BEND_WIDTH
        self.basis = (-(distances**2) / 2).softmax(dim=0)
        self.is_before = flow.new_ones(FLOW_SEGMENTS, FLOW_SEGMENTS + 1).triu(diagonal=1)
        self.weights = nn.Parameter(flow.new_zeros(len(flow), len(BEND_CENTRES)))

    def forward(self) -> Tensor:
        """Return the flow as `Noise` holds it, (variable, point)."""
        rises = self.flow.diff() * (BEND_GAIN * self.weights @ self.basis).exp()
        bent = rises @ self.is_before  # On CUDA, cumsum has no deterministic form.
        middle = FLOW_SEGMENTS // 2
        return bent + (self.flow - bent)[:, middle, None]


class _Opponent:
    """This trains one critic. It sees generated steps through the gaps of real ones."""

    def __init__(self, critic: Critic, real: Windows, graphs: int = 1) -> None:
        self.critic = critic if graphs == 1 else StackedCritic(critic, graphs)
        self.real = real
        self.back = torch.arange(critic.steps - 1, -1, -1, device=real.filled.device)
        self.rows = _critic_rows(real, self.back)
        self.jitter = _jitter(real)
        self.optimiser = Optimiser(self.critic.parameters(), CRITIC_DECAY, MOMENTUM, graphs)
        self.optimiser.rate.fill_(CRITIC_RATE)

    def play(self, history: Tensor) -> Tensor:
        """Update the critic on the last steps of `history` (chain, step, variable).

        Return the gradient of the generator's loss with respect to those steps.
        """
        count = len(history)
        spans = draw_rows(self.rows, count)[:, None] - self.back
        both = torch.cat([self.real.filled[spans], history[:, -self.critic.steps :]])
        both = (both + self.jitter * (torch.rand_like(both) - 0.5)).requires_grad_()
        seen = self.real.observed[spans].repeat(2, 1, 1)
        on_real, on_generated = self.critic(both, seen).chunk(2)
        (softplus(-on_real).mean() + softplus(on_generated).mean()).backward()
        self.optimiser.step()

        # The gradient of the generator's loss, softplus(-on_generated), is the critic's reweighted.
        assert both.grad is not None
        weights: Tensor = -(-on_generated.detach()).clamp(max=14).exp()
        return both.grad[count:] * weights[:, None, None]


def _critic_rows(real: Windows, back: Tensor) -> Tensor:
    """Return the last rows of the stretches that a critic sees: all but the emptiest."""
    rows = torch.nonzero(real.elapsed >= back.max()).flatten()
    counts = real.observed.sum(dim=1)[rows[:, None] - back].sum(dim=1)
    return rows[8 * counts >= counts.max()]


def _jitter(real: Windows) -> Tensor:
    """Return each variable's usual interval. So much blur keeps a critic from seeing rounding."""
    low, high = real.intervals
    widths = torch.where(real.observed, high - low, torch.nan)
    # On CUDA, nanmedian has no deterministic form.
    return widths.clamp(max=0.5).cpu().nanmedian(dim=0).values.to(widths.device)
