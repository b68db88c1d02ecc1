"""NS-Opt answers a blicket problem by fitting an acyclic model of small networks to its context."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.special import expit

from causalmint.methods.blickets.enumeration import Flags
from causalmint.methods.preparing import Floats

PENALTIES = (1.0, 30.0, 1000.0)
"""The weight of the constraint in each round of the augmented Lagrangian."""
LIGHT_LEVELS = np.linspace(0, 1, 41)


def ns_opt(
    x: Flags,
    lit: Flags,
    hidden: int = 4,
    decay: float = 0.03,
    iterations: int = 30,
    low: float = 0.41,
    high: float = 0.99,
) -> NDArray[np.int64]:
    """Give each query the level of light, from 0 to 1, that a fitted model explains best.

    The context is a table with a column for each object and one for the light. A network predicts
    each column from the others, under NOTEARS' constraint that their graph has no cycle. They are
    fitted from a fixed start. The settings were chosen on 200 validation problems of `acre_iid`.

    Source: Zhang et al., "ACRE: Abstract Causal REasoning Beyond Covariation" (2021).

    Args:
        x: Which objects are present, as (panel, object), with the context before the queries.
        lit: Whether the machine is lit in each context panel.
        hidden: The number of hidden units for each column.
        decay: The weight of the penalty on the squared weights.
        iterations: The most steps of L-BFGS-B in each round of the augmented Lagrangian.
        low: The level below which a query is inactivated.
        high: The level from which a query is activated.

    Returns:
        For each query, 0 for inactivated, 1 for undetermined or 2 for activated.
    """
    objects = x[:, x.any(axis=0)].astype(float)
    context, queries = np.split(objects, [len(lit)])
    table = np.c_[context, lit]
    networks = Networks(table.shape[1], hidden, decay)
    weights = networks.fit(table, iterations)

    levels = len(LIGHT_LEVELS)
    candidates = np.c_[queries.repeat(levels, axis=0), np.tile(LIGHT_LEVELS, len(queries))]
    _, logits = networks.forward(weights, candidates)
    losses = _cross_entropy(logits, candidates).sum(axis=1).reshape(-1, levels)
    best: Floats = LIGHT_LEVELS[losses.argmin(axis=1)]
    return np.digitize(best, [low, high])


@dataclass(frozen=True)
class Networks:
    """Each column has a network with one hidden layer. All weights are one vector, for L-BFGS."""

    columns: int
    hidden: int
    decay: float

    def fit(self, rows: Floats, iterations: int) -> Floats:
        """Fit the weights to (row, column) by the augmented Lagrangian, from a fixed start."""
        size = self.columns * (self.hidden * (self.columns + 2) + 1)
        weights = np.random.default_rng(0).normal(0, 0.3, size)
        options = {"method": "L-BFGS-B", "jac": True, "options": {"maxiter": iterations}}
        multiplier = 0.0
        for penalty in PENALTIES:
            weights = minimize(self.loss, weights, (rows, penalty, multiplier), **options).x
            input_weights, *_ = self._layers(weights)
            h, _ = self._cyclicity(input_weights)
            multiplier += penalty * h
        return weights

    def forward(self, weights: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """Return the hidden units (row, effect, unit), and the logits (row, effect)."""
        input_weights, hidden_bias, output_weights, output_bias = self._layers(weights)
        weighted = rows @ input_weights.reshape(self.columns, -1)
        units = np.tanh(weighted.reshape(-1, self.columns, self.hidden) + hidden_bias)
        return units, (units * output_weights).sum(axis=2) + output_bias

    def loss(
        self, weights: Floats, rows: Floats, penalty: float, multiplier: float
    ) -> tuple[float, Floats]:
        """Return the augmented Lagrangian, and its gradient by the weights w.

        It is `cross-entropy + decay |w|² / 2 + penalty h² / 2 + multiplier h`.
        """
        input_weights, _, output_weights, _ = self._layers(weights)
        units, logits = self.forward(weights, rows)
        h, h_gradient = self._cyclicity(input_weights)
        shrinkage = self.decay / 2 * weights @ weights
        constraint = (penalty / 2 * h + multiplier) * h
        value = _cross_entropy(logits, rows).sum() / len(rows) + (shrinkage + constraint)

        errors = (expit(logits) - rows) / len(rows)
        unit_errors = errors[..., None] * output_weights * (1 - units**2)
        input_gradient = rows.T @ unit_errors.reshape(len(rows), -1)
        input_gradient = input_gradient.reshape(input_weights.shape) * self._input_mask()
        gradients = [
            input_gradient + (penalty * h + multiplier) * h_gradient,
            unit_errors.sum(axis=0),
            (errors[..., None] * units).sum(axis=0),
            errors.sum(axis=0),
        ]
        return value, np.concatenate(gradients, axis=None) + self.decay * weights

    def _layers(self, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Split the vector into input weights, hidden biases, output weights and output biases.

        Their axes are (cause, effect, unit), (effect, unit), (effect, unit) and (effect).
        """
        output_bias = weights[-self.columns :]
        blocks = weights[: -self.columns].reshape(-1, self.columns, self.hidden)
        input_weights = blocks[: self.columns] * self._input_mask()
        hidden_bias, output_weights = blocks[self.columns :]
        return input_weights, hidden_bias, output_weights, output_bias

    def _input_mask(self) -> Floats:
        """Return the mask (cause, effect, 1) by which no column sees itself."""
        return 1 - np.eye(self.columns)[..., None]

    def _cyclicity(self, input_weights: Floats) -> tuple[float, Floats]:
        """Return h = tr exp(W ∘ W) - n and its gradient, where W holds the input weights' norms."""
        paths = expm((input_weights**2).sum(axis=2).clip(max=20))
        return paths.trace() - self.columns, 2 * input_weights * paths.T[..., None]


def _cross_entropy(logits: Floats, targets: Floats) -> Floats:
    return np.asarray(np.logaddexp(0, logits) - targets * logits)
