"""Making whole runs look real, which predicting one step from real windows does not ensure.

`refine` trains a generator against a critic. `correct_bias` then keeps its long runs where the real
series are. Both learn from `Chains`, which are runs that go on from one update to the next.
"""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, softplus

from causalmint.generators.causaltime.core.backbones import squash
from causalmint.generators.causaltime.core.network import CHANGE, Predict
from causalmint.generators.causaltime.core.training import Optimiser, likelihood_loss
from causalmint.generators.causaltime.core.transition import CausalTime, cuda_graphed, transition
from causalmint.generators.causaltime.core.windows import Windows, clock_rotation
from causalmint.progress import track

DIVERGED = 30.0  # A chain restarts if it is so many standard deviations beyond the source.

CHAINS = 128
LOG_LIFETIMES = (0.5, 2.0)  # A chain restarts after about 10 to the power of so many updates.
GENERATOR_RATE = 0.001
MOMENTUM = 0.5
AVERAGED_SHARE = 0.125  # The weights are averaged over about this share of the updates.

CRITIC_STEPS = 5
CRITIC_UNITS = 16
CRITIC_WIDTH = 64
CRITIC_RATE = 0.003
CRITIC_DECAY = 3.0  # With less, the critic would learn the real series by heart.
LEAKY_SLOPE = 0.1

CORRECTION_CHAINS = 256
CORRECTION_STEPS = 200
CORRECTION_GAIN = 0.5
LONGEST_MEMORY = 0.8  # This caps the correlation between the halves of a round.


class Chains:
    """These are runs of a generator that is being fitted, each from a real window.

    `antithetic` chains come in pairs with one start and opposite draws, which steadies their mean.
    """

    def __init__(
        self,
        generator: CausalTime,
        real: Windows,
        periods: Sequence[float],
        count: int,
        antithetic: bool = False,
    ) -> None:
        self.generator = generator
        self.real = real
        self.antithetic = antithetic
        self.starts = real.starting_rows()
        self.rotation = clock_rotation(periods).to(self.starts.device)
        self.limit = real.filled.abs().max() + DIVERGED
        self.window = real.before(_choose(self.starts, count))
        if antithetic:
            self.window[1::2] = self.window[::2]

    def restart(self, probability: Tensor | float) -> None:
        """Send each chain back to a real window with `probability`, or if it has diverged."""
        count = len(self.window)
        diverged = ~(self.window.abs().amax(dim=(1, 2)) < self.limit)  # This is true of NaN too.
        restarts = (torch.rand(count, device=diverged.device) < probability) | diverged
        fresh = self.real.before(_choose(self.starts, count))
        self.window.copy_(torch.where(restarts[:, None, None], fresh, self.window))

    def advance(self, predict: Predict, steps: int) -> Tensor:
        """Run the chains on, and return the new steps (chain, step, variable) in model units."""
        noise = self.generator.noise
        window = self.window.clone()
        draws = torch.randn(steps * len(window), noise.draws, device=window.device)
        if self.antithetic:
            draws[1::2] = -draws[::2]
        generated = []
        for u in noise(draws).chunk(steps):
            step = transition(
                predict,
                window,
                window[:, -1, self.generator.shape.variables :] @ self.rotation,
                passes=self.generator.predictor.causal.passes,
                error=partial(noise.error, u=u),
                marginals=self.generator.marginals,
                fitting=True,
            )
            generated.append(step.z)
            window = step.window
        self.window.copy_(window.detach())
        return torch.stack(generated, dim=1)


def _choose(rows: Tensor, count: int) -> Tensor:
    """Draw `count` of `rows` with replacement."""
    return rows[torch.randint(len(rows), (count,), device=rows.device)]


def refine(
    generator: CausalTime,
    real: Windows,
    periods: Sequence[float],
    updates: int,
    variables: int,
    start: "Critic | None" = None,
) -> "Critic":
    """Train in place against a critic (Goodfellow et al., 2014), and on the likelihood as well.

    The critic sees the newest steps of chains of all ages, through the gaps of real windows. The
    result is a running mean of the weights, since the two players never come to rest.

    The critic sees only so many of the first `variables`. It begins as a copy of `start`, if that
    is given, and is returned.
    """
    device = real.filled.device
    shown = real.first_variables(variables)
    chains = Chains(generator, real, periods, CHAINS)
    critic = Critic(shown).to(device) if start is None else copy.deepcopy(start)
    steps = critic.steps
    restart_probability = 1 / torch.logspace(*LOG_LIFETIMES, CHAINS, device=device)
    back = torch.arange(steps - 1, -1, -1, device=device)
    critic_rows = _critic_rows(shown, back)
    target_rows = real.rows_with_targets()
    jitter = _jitter(shown)

    trained = [parameter for parameter in generator.parameters() if parameter.requires_grad]
    averages = [parameter.detach().clone() for parameter in trained]
    generator_optimiser = Optimiser(trained, 0.0, MOMENTUM)
    critic_optimiser = Optimiser(critic.parameters(), CRITIC_DECAY, MOMENTUM)
    critic_optimiser.rate.fill_(CRITIC_RATE)

    def update() -> None:
        chains.restart(restart_probability)
        predict = generator.predictor.bind()
        generated = chains.advance(predict, steps)[..., :variables]

        spans = _choose(critic_rows, CHAINS)[:, None] - back
        both = torch.cat([shown.filled[spans], generated.detach()])
        both = (both + jitter * (torch.rand_like(both) - 0.5)).requires_grad_()
        on_real, on_generated = critic(both, shown.observed[spans].repeat(2, 1, 1)).chunk(2)
        critic_loss = softplus(-on_real).mean() + softplus(on_generated).mean()
        critic_loss.backward()

        # The gradient of the generator's loss, softplus(-on_generated), is the critic's reweighted.
        assert both.grad is not None
        weights = -(-on_generated.detach()).clamp(max=14).exp()
        gradient = both.grad[CHAINS:] * weights[:, None, None]
        rows = _choose(target_rows, CHAINS)
        adversarial_loss = (generated * gradient).sum()
        (adversarial_loss + likelihood_loss(predict, real.before(rows), real, rows)).backward()

        critic_optimiser.step()
        generator_optimiser.step()
        for average, parameter in zip(averages, trained, strict=True):
            average.lerp_(parameter.detach(), min(1 / (AVERAGED_SHARE * updates), 1))

    update_once = cuda_graphed(update, device)
    for number in track(range(updates), "refining against a critic"):
        done = (number + 0.5) / updates
        rising = done / 0.05 - 1  # The critic has the first twentieth to itself.
        falling = (1 - done) / 0.7
        generator_optimiser.rate.fill_(GENERATOR_RATE * max(min(rising, 1, falling), 0))
        update_once()
    for average, parameter in zip(averages, trained, strict=True):
        parameter.data = average
    return critic


def _critic_rows(real: Windows, back: Tensor) -> Tensor:
    """Return the last rows of the stretches that the critic sees: all but the emptiest."""
    rows = torch.nonzero(real.elapsed >= back.max()).flatten()
    counts = real.observed.sum(dim=1)[rows[:, None] - back].sum(dim=1)
    return rows[8 * counts >= counts.max()]


def _jitter(real: Windows) -> Tensor:
    """Return each variable's usual interval. So much blur keeps the critic from seeing rounding."""
    low, high = real.intervals
    widths = torch.where(real.observed, high - low, torch.nan)
    # On CUDA, nanmedian has no deterministic form.
    return widths.clamp(max=0.5).cpu().nanmedian(dim=0).values.to(widths.device)


class Critic(nn.Module):
    """This discriminator gives the log-odds that a few steps are real. It is never released.

    Each variable has a small layer, whose weights are partly common to all. It sees the variable's
    own course, how that departs from its partner's, and how all move together.
    """

    partner: Tensor
    """Row i is 1 at the variable that is most correlated with i, (variable, variable)."""
    correlation: Tensor
    """Each variable's correlation with its partner, (variable, 1, 1)."""
    usual_step: Tensor
    """Each variable's root mean square change, (variable, 1, 1)."""

    def __init__(self, real: Windows) -> None:
        super().__init__()
        self.steps = steps = min(CRITIC_STEPS, int(real.elapsed.max()) + 1)
        variables = real.filled.shape[1]
        correlations = real.filled.T.corrcoef().view(variables, variables).fill_diagonal_(0)
        partner = torch.eye(variables, device=correlations.device)[correlations.abs().argmax(dim=1)]
        self.register_buffer("partner", partner)
        self.register_buffer("correlation", (correlations * partner).sum(dim=1).view(-1, 1, 1))
        self.register_buffer("usual_step", real.usual_step().view(-1, 1, 1))
        features = 5 * (steps - 1) + 2 * steps + 4  # They are by change, by level, and single.
        self.own = nn.Parameter(0.1 * torch.randn(variables, CRITIC_UNITS, features))
        self.common = nn.Parameter(0.1 * torch.randn(CRITIC_UNITS, features))
        self.bias = nn.Parameter(torch.zeros(variables, CRITIC_UNITS, 1))
        self.units = nn.Linear(variables * CRITIC_UNITS, CRITIC_WIDTH)
        self.pooled = nn.Linear(CRITIC_UNITS, CRITIC_WIDTH)
        self.direct = nn.Linear(3 * variables, CRITIC_WIDTH)
        self.output = nn.Linear(CRITIC_WIDTH, 1)

    def forward(self, z: Tensor, seen: Tensor) -> Tensor:
        """Return the log-odds (batch,) for `z` (batch, step, variable), observed where `seen`."""
        # From here on, the axes are (variable, step, batch).
        seen = seen.permute(2, 1, 0).contiguous().float()
        levels = z.permute(2, 1, 0).contiguous() * seen
        change_seen = seen[:, 1:] * seen[:, :-1]
        raw_changes = levels.diff(dim=1) * change_seen
        changes = squash(raw_changes * (3 / self.usual_step)) / 2
        volatility = (changes.square().mean(dim=1, keepdim=True) + 0.01).log() / 2

        departure = (levels - self.correlation * self._partners(levels)) * self._partners(seen)
        departure = departure * seen * (1 - self.correlation**2).clamp(min=4e-4).rsqrt()

        level, level_spread = _across_variables(levels, seen)
        scaled_changes = raw_changes * (1.5 / self.usual_step.mean())
        change, change_spread = _across_variables(scaled_changes, change_seen)
        together = torch.cat([level[-1:], level_spread + 1, squash(change), change_spread])

        own = [levels[:, -1:], changes, changes.abs(), volatility, seen.mean(dim=1, keepdim=True)]
        others = [squash(departure), self._partners(changes), together.expand(len(seen), -1, -1)]
        features = torch.cat(own + others, dim=1)
        units = leaky_relu(torch.baddbmm(self.bias, self.own + self.common, features), LEAKY_SLOPE)
        newest = torch.cat([levels[:, -1], changes[:, -1], volatility.squeeze(1)])
        hidden = self.units(units.flatten(0, 1).T)
        hidden = hidden + self.pooled(units.mean(dim=0).T)
        hidden = leaky_relu(hidden + self.direct(newest.T), LEAKY_SLOPE)
        return torch.squeeze(self.output(hidden), 1)

    def _partners(self, values: Tensor) -> Tensor:
        """Return the `values` of each variable's partner, (variable, step, batch)."""
        return (self.partner @ values.flatten(1)).view(values.shape)


def _across_variables(values: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the log standard deviation over the variables, each (step, batch)."""
    count = seen.sum(dim=0).clamp(min=1)
    mean = values.sum(dim=0) / count
    variance = ((values - mean) * seen).square().sum(dim=0) / count
    return mean, (variance + 1e-3).log() / 2


@torch.no_grad()
def correct_bias(
    generator: CausalTime, real: Windows, periods: Sequence[float], rounds: int
) -> None:
    """Adjust each variable's intercept and weight on itself until its mean and variance are right.

    A slow variable adds up the tiniest bias in its steps, too slowly for a loss over a few of them.
    Each round runs the chains on, extrapolates where they are heading, and corrects a shrinking
    part of that error (Robbins and Monro, 1951). A series with long-run variance S and noise
    variance s moves by sqrt(S / s) times its intercept. The masks must have been folded in.
    """
    chains = Chains(generator, real, periods, CORRECTION_CHAINS, antithetic=True)
    network = generator.predictor.networks()[-1]
    seen = torch.where(real.observed, real.filled, torch.nan)
    real_mean = seen.nanmean(dim=0)
    real_variance = (seen - real_mean).square().nanmean(dim=0)
    for number in track(range(rounds), "correcting the bias of long runs"):
        z, noise_variance = _run_round(chains)
        halves = z.unflatten(1, (2, -1))  # (chain, half, step, variable)
        means = halves.mean(dim=2)
        log_spread_error = (halves.var(dim=(0, 2)) / real_variance + 1e-6).log() / 2
        early, late = torch.stack([means.mean(dim=0) - real_mean, log_spread_error], dim=1)

        centred = means - means.mean(dim=0)
        variance_of_means = centred.square().mean(dim=(0, 1)) + 1e-12
        memory = (centred.prod(dim=1).mean(dim=0) / variance_of_means).clamp(0, LONGEST_MEMORY)
        final_errors = (late + (late - early) * memory / (1 - memory)).clamp(-1, 1)

        long_run_variance = variance_of_means * halves.shape[2] * (1 + memory) / (1 - memory)
        response = (long_run_variance / noise_variance).sqrt().clamp(min=1) * network.usual_step
        gain = CORRECTION_GAIN / (1 + number / 3)
        intercept, self_weight = (-gain * final_errors / response).nan_to_num()
        network.linear.bias[:, CHANGE, 0] += intercept - self_weight * real_mean
        network.add_to_own_weight(self_weight)


def _run_round(chains: Chains) -> tuple[Tensor, Tensor]:
    """Return a round's steps (chain, step, variable), and the variance of each variable's noise."""
    predict = chains.generator.predictor.bind()
    variables = chains.generator.shape.variables
    chains.restart(0.0)

    def advance() -> None:
        chains.advance(predict, 1)

    advance_once = cuda_graphed(advance, chains.window.device)
    steps = []
    for _ in range(CORRECTION_STEPS):
        advance_once()
        steps.append(chains.window[:, -1, :variables].clone())
    window = chains.window.clone()
    z = chains.advance(predict, 1).squeeze(1)
    errors = z - predict(window, z).whole.median
    return torch.stack(steps, dim=1), errors.square().nanmean(dim=0) + 1e-12
