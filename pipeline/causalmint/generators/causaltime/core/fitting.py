"""The steps that lead from real windows and a graph to a fitted generator."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import (
    Network,
    Predictor,
    fold_masks,
    untrained_network,
)
from causalmint.generators.causaltime.core.refinement import correct_bias, refine
from causalmint.generators.causaltime.core.training import Schedule, fit_noise, predict_rows, train
from causalmint.generators.causaltime.core.transition import CausalTime, NoiseKind
from causalmint.generators.causaltime.core.windows import Windows, at_most

MOST_ERROR_ROWS = 20_000  # The noise is fitted, and the error measured, on at most so many.
UNMASKED_RIDGE = 0.3


@dataclass(frozen=True)
class Fitter:
    """This holds what the fits for all graphs of one source have in common."""

    real: Windows
    marginals: Marginals
    shape: Shape
    schedule: Schedule
    noise: NoiseKind
    largest_step: Tensor
    """The size that no generated error may exceed, (variable,)."""
    periods: Sequence[float]
    critic_updates: int
    correction_rounds: int

    def fit_unmasked(self) -> Network:
        """Fit a network that reads every variable, from which to measure importance.

        It is hardly whitened. Otherwise it would read the differences of nearly equal series
        through large weights that cancel, and each of those series would seem to matter.
        """
        network = untrained_network(self.shape, self.real, ridge=UNMASKED_RIDGE)
        train(Predictor(network), self.real, self.schedule, "fitting with all inputs")
        return network

    def fit_generator(self, parents: Tensor, residual: bool) -> tuple[CausalTime, float]:
        """Fit a generator to the graph `parents` (cause, effect), in residual or direct mode.

        The second result is its held-out error before refinement.
        """
        real = self.real
        whole = untrained_network(self.shape, real) if residual else None
        predictor = Predictor(untrained_network(self.shape, real, parents), whole)
        train(predictor, real, self.schedule, "fitting the generator")
        error = self._held_out_error(predictor)

        rows = at_most(real.rows(), MOST_ERROR_ROWS)
        scores = predict_rows(predictor, real, rows).quantile_residuals(real.intervals[:, rows])
        scores = torch.where(real.targets[rows], scores, torch.nan).cpu()
        noise = fit_noise(scores, self.noise, self.shape.gaussian)
        noise.largest = self.largest_step.clone()
        generator = CausalTime(self.marginals, predictor, noise, parents).to(real.filled.device)

        if self.critic_updates:
            refine(generator, real, self.periods, self.critic_updates)
        for network in predictor.networks():
            fold_masks(network)
        correct_bias(generator, real, self.periods, self.correction_rounds)
        return generator.requires_grad_(False), error

    def _held_out_error(self, predictor: Predictor) -> float:
        """Return the root mean square error of the predicted median, in usual steps."""
        real = self.real
        _, validation = real.split()
        rows = at_most(validation, MOST_ERROR_ROWS)
        median = predict_rows(predictor, real, rows).median
        errors = (real.filled[rows] - median) / real.usual_step()
        return float(errors[real.targets[rows]].square().mean().sqrt())
