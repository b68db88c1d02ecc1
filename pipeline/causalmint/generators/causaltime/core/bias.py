"""Bias correction keeps a generator's long runs at the source's means and variances.

A slow variable adds up the tiniest bias in its steps, too slowly for a loss over a few of them. So
each variable's intercept and its weight on itself are adjusted, once the masks are folded in.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from causalmint.generators.causaltime.core.network import CHANGE, Network
from causalmint.generators.causaltime.core.refinement import Chains
from causalmint.generators.causaltime.core.transition import CausalTime, cuda_graphed
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.progress import track

CORRECTION_CHAINS = 256
CORRECTION_STEPS = 200
CORRECTION_GAIN = 0.5
LONGEST_MEMORY = 0.8  # This caps the correlation between the halves of a round.

# These are the shares of an error that nudging corrects at a step, and adds to all later ones.
PROPORTIONAL_GAIN = 0.1
INTEGRAL_GAIN = 0.01
TRANSIENT_SHARE = 0.25


@torch.no_grad()
def correct_bias(
    generator: CausalTime, real: Windows, periods: Sequence[float], rounds: int
) -> None:
    """Correct a generator from where its free runs go.

    Each round runs the chains on, extrapolates where they are heading, and corrects a shrinking
    part of that error (Robbins and Monro, 1951). A series with long-run variance S and noise
    variance s moves by sqrt(S / s) times its intercept.
    """
    chains = Chains(generator, real, periods, CORRECTION_CHAINS, antithetic=True)
    network = generator.predictor.networks()[-1]
    real_mean, real_variance = _moments(real)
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
        _adjust(network, (-gain * final_errors / response).nan_to_num(), real_mean)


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
    median = predict(chains.window).whole.median
    errors = chains.advance(predict, 1).squeeze(1) - median
    return torch.stack(steps, dim=1), errors.square().nanmean(dim=0) + 1e-12


@torch.inference_mode()
def nudge(generator: CausalTime, real: Windows, periods: Sequence[float], rounds: int) -> None:
    """Correct a generator by what it takes to hold its runs where the real series are.

    At every step, a controller moves the two weights so that the mean and the variance over all
    chains stay the source's. The correction is its mean setting, as in the bias correction of
    climate models by nudging (Guldberg et al., 2005). No run has to drift first, so two rounds do.
    """
    if not rounds:
        return
    chains = Chains(generator, real, periods, CORRECTION_CHAINS, antithetic=True)
    network = generator.predictor.networks()[-1]
    predict = generator.predictor.bind()  # It shares the weights that are adjusted.
    real_mean, real_variance = _moments(real)
    setting, integral, total = real_mean.new_zeros(3, 2, len(real_mean))

    def set_to(new: Tensor) -> None:
        _adjust(network, (new - setting) / network.usual_step, real_mean)
        setting.copy_(new)

    def advance() -> None:
        z = chains.advance(predict, 1).squeeze(1)
        log_spread_error = (z.var(dim=0) / real_variance + 1e-6).log() / 2
        errors = torch.stack([z.mean(dim=0) - real_mean, log_spread_error])
        errors = errors.nan_to_num().clamp(-1, 1)
        integral.sub_(INTEGRAL_GAIN * errors)
        set_to(integral - PROPORTIONAL_GAIN * errors)

    advance_once = cuda_graphed(advance, chains.window.device)
    steps = rounds * CORRECTION_STEPS
    transient = int(TRANSIENT_SHARE * steps)
    for step in track(range(steps), "correcting the bias of long runs"):
        advance_once()
        if step >= transient:
            total += setting
    set_to(total / (steps - transient))


def _moments(real: Windows) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance of each variable's observed values."""
    seen = torch.where(real.observed, real.filled, torch.nan)
    mean = seen.nanmean(dim=0)
    return mean, (seen - mean).square().nanmean(dim=0)


def _adjust(network: Network, changes: Tensor, mean: Tensor) -> None:
    """Add `changes` (2, variable) to each intercept, and to each slope about the `mean`."""
    intercept, self_weight = changes
    network.linear.bias[:, CHANGE, 0] += intercept - self_weight * mean
    network.add_to_own_weight(self_weight)
