"""The steps that lead from real windows and a graph to a fitted generator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.bias import correct_bias
from causalmint.generators.causaltime.core.critics import Critic
from causalmint.generators.causaltime.core.lagged_network import LaggedNetwork, trainable_network
from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import (
    Network,
    Predictor,
    fold_masks,
    untrained_network,
)
from causalmint.generators.causaltime.core.refinement import refine
from causalmint.generators.causaltime.core.stacking import StackedNetwork, StackedNoise
from causalmint.generators.causaltime.core.training import Schedule, fit_noise, predict_rows, train
from causalmint.generators.causaltime.core.transition import CausalTime, Noise, NoiseKind
from causalmint.generators.causaltime.core.windows import Windows, at_most

MOST_ERROR_ROWS = 20_000  # The noise is fitted, and the error measured, on at most so many.
UNMASKED_RIDGE = 0.3
STACKED_VARIABLES = {"cpu": 128, "cuda": 1024}  # The graphs of a stack have so many between them.


class Refinement(NamedTuple):
    """This holds a block `refinement` of params.yaml, which `RefinementParams` describes."""

    updates: int
    learning_rate: float
    settling: int


class Fit(NamedTuple):
    """This is a fitted generator, with what is needed to adapt it to another graph."""

    generator: CausalTime
    error: float
    """The held-out error of the observed variables, before refinement."""
    critics: Sequence[Critic]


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
    refinement: Refinement
    drivers: int = 0
    """How many of the last variables are hidden drivers, which the critics must not see."""

    def briefly(self, updates: int, refinement: Refinement) -> "Fitter":
        """Return a fitter that takes about so many updates, for adapting a fitted generator."""
        training, _ = self.real.split()
        rows = updates * min(self.schedule.batch_size, len(training))
        epochs = math.ceil(rows / len(training))
        schedule = replace(
            self.schedule, epochs=epochs, epoch_size=rows // epochs, scheduled_sampling=0.0
        )
        return replace(self, schedule=schedule, refinement=refinement)

    def fit_unmasked(self) -> Network:
        """Fit a network that reads every variable, from which to measure importance.

        It is hardly whitened. Otherwise it would read the differences of nearly equal series
        through large weights that cancel, and each of those series would seem to matter.
        """
        network = untrained_network(self.shape, self.real, ridge=UNMASKED_RIDGE)
        train(Predictor(network), self.real, self.schedule, "fitting with all inputs")
        return network

    def fit_generator(self, parents: Tensor, residual: bool) -> Fit:
        """Fit a generator whose `parents` (cause, effect) act at every lag from 1 on."""
        whole = untrained_network(self.shape, self.real) if residual else None
        predictor = Predictor(untrained_network(self.shape, self.real, parents), whole)
        return self._fit(predictor, parents)

    def fit_lagged_generator(self, graph: Tensor) -> Fit:
        """Fit a generator to `graph` (lag, cause, effect), in direct mode."""
        network = trainable_network(self.shape, self.real, graph)
        return self._fit(Predictor(network), graph.any(dim=0))

    @property
    def graphs_at_once(self) -> int:
        """How many graphs `adapt` should be given. A shared decoder cannot be stacked."""
        if self.shape.sharing != "none":
            return 1
        return max(STACKED_VARIABLES[self.real.filled.device.type] // self.shape.variables, 1)

    def adapt(self, start: Fit, graphs: Sequence[Tensor]) -> list[Fit]:
        """Fit generators to `graphs` (lag, cause, effect) together. None affects another.

        The networks and the critics go on from those of `start`, whose edges must be in every
        graph, and the shape of its noise is kept.
        """
        first = start.generator.predictor.causal
        assert isinstance(first, LaggedNetwork)
        networks = [trainable_network(self.shape, self.real, graph, first) for graph in graphs]
        stack = StackedNetwork(networks)
        train(Predictor(stack), self.real, self.schedule, "adapting the generator")
        stack.copy_to(networks)  # The noise is fitted to each by itself.

        errors = [self._held_out_error(Predictor(network)) for network in networks]
        noises = [self._noise(Predictor(network), start.generator.noise) for network in networks]
        noise = StackedNoise(noises)
        self._refine(
            self._generator(Predictor(stack), noise, start.generator.parents), start.critics
        )
        for network in networks:
            fold_masks(network)  # Refinement has folded the stack's.
        stack.copy_to(networks)
        noise.copy_to(noises)

        fits = []
        for network, own_noise, graph, error in zip(networks, noises, graphs, errors, strict=True):
            generator = self._generator(Predictor(network), own_noise, graph.any(dim=0))
            fits.append(Fit(generator.requires_grad_(False), error, critics=()))
        return fits

    @property
    def _observed(self) -> int:
        return self.shape.variables - self.drivers

    def _fit(self, predictor: Predictor, parents: Tensor) -> Fit:
        train(predictor, self.real, self.schedule, "fitting the generator")
        error = self._held_out_error(predictor)
        generator = self._generator(predictor, self._noise(predictor), parents)
        critics = self._refine(generator)
        return Fit(generator.requires_grad_(False), error, critics)

    def _generator(self, predictor: Predictor, noise: Noise, parents: Tensor) -> CausalTime:
        return CausalTime(self.marginals, predictor, noise, parents).to(self.real.filled.device)

    def _noise(self, predictor: Predictor, like: Noise | None = None) -> Noise:
        """Fit the noise that a trained predictor leaves, as `fit_noise` does."""
        real = self.real
        rows = at_most(real.rows(), MOST_ERROR_ROWS)
        scores = predict_rows(predictor, real, rows).quantile_residuals(real.intervals[:, rows])
        scores = torch.where(real.targets[rows], scores, torch.nan).cpu()
        noise = fit_noise(scores, self.noise, self.shape.gaussian, like)
        noise.largest = self.largest_step.clone()
        return noise.to(real.filled.device)

    def _refine(self, generator: CausalTime, critics: Sequence[Critic] = ()) -> Sequence[Critic]:
        """Refine in place, fold in the masks and correct the bias. Return what `refine` does."""
        real = self.real
        updates, rate, settling = self.refinement
        if updates:
            critics = refine(generator, real, self.periods, updates, rate, self._observed, critics)
        for network in generator.predictor.networks():
            fold_masks(network)
        correct_bias(generator, real, self.periods, settling)
        return critics

    def _held_out_error(self, predictor: Predictor) -> float:
        """Return the root mean square error of the predicted median, in usual steps."""
        real = self.real
        _, validation = real.split()
        rows = at_most(validation, MOST_ERROR_ROWS)
        median = predict_rows(predictor, real, rows).median
        errors = ((real.filled[rows] - median) / real.usual_step())[:, : self._observed]
        return float(errors[real.targets[rows, : self._observed]].square().mean().sqrt())
