"""Bias correction keeps a generator's long runs at the source's means and variances.

A slow variable adds up the tiniest bias in its steps, too slowly for a loss over a few of them. So
a few of each variable's weights are adjusted, once the masks are folded in.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from causalmint.generators.causaltime.core.chains import Chains
from causalmint.generators.causaltime.core.network import CHANGE, LOG_SCALE, Predictor
from causalmint.generators.causaltime.core.transition import CausalTime, cuda_graphed
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.progress import track

CORRECTION_CHAINS = 256
STEPS_PER_ROUND = 200

# These are the shares of an error that are corrected at a step, and added to all later ones.
PROPORTIONAL_GAIN = 0.1
INTEGRAL_GAIN = 0.01
TRANSIENT_SHARE = 0.25


@torch.inference_mode()
def correct_bias(
    generator: CausalTime, real: Windows, periods: Sequence[float], rounds: int
) -> None:
    """Correct a generator by what it takes to hold its runs where the real series are.

    At every step, a controller moves the weights so that the mean and the variance over all chains
    stay the source's. The correction is its mean setting, as in the bias correction of climate
    models by nudging (Guldberg et al., 2005). No run has to drift first, so two rounds do.
    """
    if not rounds:
        return
    chains = Chains(generator, real, periods, CORRECTION_CHAINS, antithetic=True)
    predict = generator.predictor.bind()  # It shares the weights that are adjusted.
    # Stacked graphs are corrected as if all their variables were one generator's.
    real_mean, real_variance = (moment.repeat(chains.graphs) for moment in _moments(real))
    setting, integral, total = real_mean.new_zeros(3, 2, len(real_mean))

    def set_to(new: Tensor) -> None:
        _adjust(generator.predictor, new - setting, real_mean, real_variance)
        setting.copy_(new)

    def advance() -> None:
        z = chains.advance(predict, 1).reshape(CORRECTION_CHAINS, -1)
        log_spread_error = (z.var(dim=0) / real_variance + 1e-6).log() / 2
        errors = torch.stack([z.mean(dim=0) - real_mean, log_spread_error])
        errors = errors.nan_to_num().clamp(-1, 1)
        integral.sub_(INTEGRAL_GAIN * errors)
        set_to(integral - PROPORTIONAL_GAIN * errors)

    advance_once = cuda_graphed(advance, real_mean.device)
    steps = rounds * STEPS_PER_ROUND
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


def _adjust(predictor: Predictor, changes: Tensor, mean: Tensor, variance: Tensor) -> None:
    """Shift and widen each variable at every step, by `changes` (2, variable).

    A slow variable is widened by its weight on itself, about its mean. That would only make a fast
    one autocorrelated, so its noise is scaled. The squared autocorrelation shares the work out.
    """
    shift, widening = changes
    network = predictor.networks()[-1]
    usual_step = network.usual_step.repeat(network.graphs)
    autocorrelation = 1 - usual_step**2 / (2 * variance)
    slowness = autocorrelation.nan_to_num().clamp(0, 1) ** 2
    own_weight = slowness * widening
    network.linear.bias[:, CHANGE, 0] += (shift - own_weight * mean) / usual_step
    network.add_to_own_weight(own_weight / usual_step)
    predictor.causal.linear.bias[:, LOG_SCALE, 0] += (1 - slowness) * widening
