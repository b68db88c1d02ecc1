"""NS-Opt (Zhang et al., 2021): a network for each column, under NOTEARS' constraint."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.special import expit

from causalmint.methods.blickets.enumeration import Flags
from causalmint.methods.preparing import Floats

PENALTIES = (1.0, 30.0, 1000.0)
VALUES = np.linspace(0, 1, 41)


def ns_opt(
    x: Flags,
    lit: Flags,
    hidden: int = 4,
    decay: float = 0.03,
    iterations: int = 30,
    low: float = 0.41,
    high: float = 0.99,
) -> NDArray[np.int64]:
    """Each query gets the light, from 0 to 1, under which the networks explain it best."""
    objects = x[:, x.any(axis=0)].astype(float)
    networks = Networks(objects.shape[1] + 1, hidden, decay)
    weights = networks.fit(np.c_[objects[: len(lit)], lit], iterations)
    rows = np.c_[objects[len(lit) :].repeat(len(VALUES), 0), np.tile(VALUES, len(x) - len(lit))]
    logits = networks.forward(weights, rows)[1]
    losses = (np.logaddexp(0, logits) - rows * logits).sum(axis=1)
    best: Floats = VALUES[losses.reshape(-1, len(VALUES)).argmin(axis=1)]
    return np.digitize(best, [low, high])


@dataclass(frozen=True)
class Networks:
    """One hidden layer for each column. All weights are one vector, for L-BFGS."""

    columns: int
    hidden: int
    decay: float

    def fit(self, rows: Floats, iterations: int) -> Floats:
        """By the augmented Lagrangian, from a fixed start."""
        size = self.columns * (self.hidden * (self.columns + 2) + 1)
        weights, multiplier = np.random.default_rng(0).normal(0, 0.3, size), 0.0
        for penalty in PENALTIES:
            given, options = (rows, penalty, multiplier), {"maxiter": iterations}
            weights = minimize(self.loss, weights, given, "L-BFGS-B", True, options=options).x
            multiplier += penalty * self._cycles(self._parts(weights)[0])[0]
        return weights

    def forward(self, weights: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """The hidden units (row, effect, unit), and the logits (row, effect)."""
        first, bias, second, last = self._parts(weights)
        units = np.tanh((rows @ first.reshape(self.columns, -1)).reshape(-1, *bias.shape) + bias)
        return units, (units * second).sum(axis=2) + last

    def loss(
        self, weights: Floats, rows: Floats, penalty: float, multiplier: float
    ) -> tuple[float, Floats]:
        """Cross-entropy + decay |w|² / 2 + penalty h² / 2 + multiplier h, and its gradient."""
        (first, _, second, _), (units, logits) = self._parts(weights), self.forward(weights, rows)
        cycles, slope = self._cycles(first)
        value = (np.logaddexp(0, logits) - rows * logits).sum() / len(rows)
        value += self.decay / 2 * weights @ weights + (penalty / 2 * cycles + multiplier) * cycles
        errors = (expit(logits) - rows) / len(rows)
        inner = errors[..., None] * second * (1 - units**2)
        of_first = (rows.T @ inner.reshape(len(rows), -1)).reshape(first.shape) * self._others()
        gradients = [
            of_first + (penalty * cycles + multiplier) * slope,
            inner.sum(axis=0),
            (errors[..., None] * units).sum(axis=0),
            errors.sum(axis=0),
        ]
        return value, np.concatenate(gradients, axis=None) + self.decay * weights

    def _parts(self, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The first layer is (cause, effect, unit), and no column sees itself."""
        layers = weights[: -self.columns].reshape(self.columns + 2, self.columns, self.hidden)
        return layers[:-2] * self._others(), layers[-2], layers[-1], weights[-self.columns :]

    def _others(self) -> Floats:
        return 1 - np.eye(self.columns)[..., None]

    def _cycles(self, first: Floats) -> tuple[float, Floats]:
        """h = tr exp(W ∘ W) - n, where W holds the norms of the first layer; and its gradient."""
        paths = expm((first**2).sum(axis=2).clip(max=20))
        return paths.trace() - self.columns, 2 * first * paths.T[..., None]
