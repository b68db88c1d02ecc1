"""Rhino infers a posterior over graphs, for a nonlinear model whose noise depends on the past."""

import math

import torch
from nflows.transforms.splines import unconstrained_rational_quadratic_spline
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import gumbel_softmax, leaky_relu

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, as_series
from causalmint.methods.series.acyclicity import Acyclicity
from causalmint.methods.series.forecasting import SeparateLinear
from causalmint.methods.series.sampled_graphs import SampledGraphs
from causalmint.methods.training import train

WEIGHT_PRECISION = 3.0
BINS = 4
TAIL_BOUND = 3.0
"""Beyond this many of its scales, the noise is Gaussian."""
LARGEST_LOG_SCALE = 3.0
IDENTITY_SLOPE = math.log(math.e - 1)
"""Its softplus is 1, so that the spline starts as the identity."""


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def rhino(
    x: ArrayLike,
    lags: int = 3,
    hidden: int = 16,
    penalty: float = 3.0,
    updates: int = 400,
    batch: int = 128,
    rate: float = 0.02,
    graph_rate: float = 0.05,
    seed: int = 0,
) -> Found:
    """Maximise the evidence lower bound of a model with edges at every lag from 0 (Rhino).

    With G drawn from the posterior, each effect is

        x[t, i] = f_i(sum over (lag, j) of G[lag, j, i] g(x[t - lag, j])) + noise

    The noise is a spline flow, whose knots and scale depend on the lagged parents. A lagged edge is
    a Bernoulli variable. A pair within a step has an edge one way, the other way or not at all, and
    those edges are under NOTEARS' constraint. The prior makes each edge cost `penalty` log(n) / 2.

    The authors share f and g, and tell the variables apart by embeddings. Here each effect has its
    own f, and each parent its own g, which is quicker to learn. The mean and the noise share g,
    and the weights have a Gaussian prior.

    Source: Gong et al., "Rhino: Deep Causal Temporal Relationship Learning with History-dependent
    Noise" (2023).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        hidden: The width of every layer.
        penalty: A factor on the prior's cost of an edge.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The networks' initial learning rate.
        graph_rate: The final learning rate of the posterior.
        seed: The seed of the initial weights, the batches and the drawn graphs.

    Returns:
        The probabilities as `lagged` (lag, cause, effect), and those above a half at any lag as
        `graph` (cause, effect). Causes are in rows. Every variable is taken to cause itself.
    """
    series = as_series(x)
    model = train(
        lambda: Rhino(series, lags, hidden, penalty, graph_rate), updates, batch, rate, seed
    )
    probabilities = model.double().probabilities().T.unflatten(0, (lags + 1, -1))
    probabilities[1].fill_diagonal_(1)
    lagged = model.without_constants(probabilities)
    return {"lagged": lagged, "graph": lagged.max(axis=0) > 0.5}


class Rhino(SampledGraphs):
    """The logits are (effect, parent). Parents run over lags from 0, and then over causes."""

    def __init__(
        self, x: Floats, lags: int, hidden: int, penalty: float, graph_rate: float
    ) -> None:
        super().__init__(x, lags, graph_rate)
        effects = self.variables
        parents = (lags + 1) * effects
        self.edge_cost = penalty * math.log(self.rows) / 2
        logits = torch.zeros(effects, parents)
        logits[:, :effects] = -math.log(effects)  # A denser start would be full of cycles.
        self.logits = nn.Parameter(logits)
        self.acyclicity = Acyclicity()
        self.encoder = SeparateLinear(parents, 1, hidden)
        self.encoder.bias.data.uniform_(-1, 1)
        self.message = SeparateLinear(parents, hidden, hidden, gain=parents**-0.5)
        self.mean = _perceptrons(effects, hidden, 1)
        self.noise = _perceptrons(effects, hidden, 3 * BINS)

    def probabilities(self) -> Tensor:
        """Return the posterior probability of each edge, as (effect, parent)."""
        within_step = _one_way(self._choices().softmax(dim=-1))
        return torch.cat([within_step, self.logits[:, self.variables :].sigmoid()], dim=1)

    def loss(self, rows: Tensor) -> Tensor:
        """Return the negative log-likelihood, under a graph that is drawn for each row."""
        window = self.window(rows)
        encoded = leaky_relu(self.encoder(window.flatten(1).T[:, :, None]))
        messages = self.message(encoded).transpose(0, 1)  # (row, parent, unit)
        of_present, of_past = messages.tensor_split([self.variables], dim=1)
        lagged = self.drawn(self.logits[:, self.variables :], len(rows)).transpose(0, 1)
        past = (lagged @ of_past).transpose(0, 1)  # (effect, row, unit)
        present = (self._drawn_within_step(len(rows)) @ of_present).transpose(0, 1)
        errors = self.innovations(window).T - self.mean(past + present).squeeze(2)
        return -_log_density(errors, self.noise(past)).sum() / len(rows)

    def penalty(self) -> Tensor:
        """Return the divergence of posterior from prior, for each row, and the constraint."""
        probabilities = self.probabilities()
        within_step, lagged = probabilities.tensor_split([self.variables], dim=1)
        choices = self._choices()
        by_pair = -(choices.softmax(dim=-1) * choices.log_softmax(dim=-1)).sum(dim=-1)
        lagged_logits = self.logits[:, self.variables :]
        by_edge = nn.functional.softplus(lagged_logits) - lagged * lagged_logits
        entropy = by_pair.triu(1).sum() + by_edge.sum()
        divergence = self.edge_cost * probabilities.sum() - entropy
        constraint = self.acyclicity.penalty(within_step)
        return divergence / self.rows + self.weight_prior(WEIGHT_PRECISION) + constraint

    def after_round(self, held_out_loss: float) -> None:
        """Tighten the constraint."""
        self.acyclicity.tighten(self.probabilities()[:, : self.variables])

    def _choices(self) -> Tensor:
        """Return for each pair the logits of an edge as given, of its reverse and of neither."""
        logits = self.logits[:, : self.variables]
        return torch.stack([logits, logits.T, torch.zeros_like(logits)], dim=-1)

    def _drawn_within_step(self, rows: int) -> Tensor:
        """Return edges (row, effect, cause), or outside training their probabilities."""
        choices = self._choices().expand(rows, -1, -1, -1)
        if not self.training:
            return _one_way(choices.softmax(dim=-1))
        return _one_way(gumbel_softmax(choices, self.temperature))


def _one_way(choices: Tensor) -> Tensor:
    """Return edges (..., effect, cause), from the choice of each pair above the diagonal."""
    as_given, reverse, _ = choices.unbind(dim=-1)
    return as_given.triu(1) + reverse.triu(1).mT


def _perceptrons(effects: int, hidden: int, outputs: int) -> nn.Module:
    """Return a perceptron for each effect, whose outputs start at zero."""
    return nn.Sequential(
        SeparateLinear(effects, hidden, hidden),
        nn.LeakyReLU(),
        SeparateLinear(effects, hidden, outputs, gain=0),
    )


def _log_density(errors: Tensor, parameters: Tensor) -> Tensor:
    """Return the log-density, up to a constant, of errors under a scale and then a spline."""
    scale, widths, heights, slopes = parameters.split([1, BINS, BINS, BINS - 1], dim=-1)
    log_scale = LARGEST_LOG_SCALE * torch.tanh(scale.squeeze(-1) / LARGEST_LOG_SCALE)
    gaussian, log_slope = unconstrained_rational_quadratic_spline(
        errors * torch.exp(-log_scale),
        widths,
        heights,
        slopes + IDENTITY_SLOPE,
        tail_bound=TAIL_BOUND,
    )
    log_density: Tensor = log_slope - log_scale - gaussian.square() / 2
    return log_density
