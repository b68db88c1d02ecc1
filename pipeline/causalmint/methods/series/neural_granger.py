"""Neural Granger causality reads the graph from the sparse input weights of small networks.

The gradients are written out, since autograd's overhead would take most of the time at this size.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import (
    Floats,
    Found,
    as_series,
    check_rows,
    fit_last_value,
    from_lag_zero,
    past_and_present,
)

PATH = (0.1, 2.0)
"""The penalty rises from the first of these multiples of the universal one to the second."""
READINGS = 30
"""The weights are read this many times, over the last three quarters of the path."""
WHITENING_RIDGE = 1e-3
"""Directions of a cause's past with less variance than this are not magnified further."""
VARIANCE_DECAY = 0.95
BETA_1 = 0.9
BETA_2 = 0.99
LAG_AND_UNIT = (1, 2)
"""These axes of the input weights (cause, lag, unit, effect) make up one group of the lasso."""

Singles = NDArray[np.float32]


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def neural_granger(
    x: ArrayLike,
    lags: int = 3,
    hidden: int = 16,
    penalty: float = 1.0,
    updates: int = 600,
    batch: int = 256,
    rate: float = 0.02,
    seed: int = 0,
) -> Found:
    """Fit a multilayer perceptron to each effect, with a group lasso on its causes (cMLP).

    With W for an effect's input weights, it minimises

        mean squared error / 2 + λ sum_cause |W[cause]|

    The authors rank edges by fitting again at many values of λ. Here λ rises during one fit, and an
    edge's score is the mean norm of its weights along that path. The path is set by the group
    lasso's universal penalty, for n rows of d variables and errors of standard deviation s:

        λ = s (√lags + √(2 log d)) / √(2 n)

    So that this suits any series, each cause's lags are decorrelated, the output weights have norm
    1 in place of the authors' ridge, and the networks predict what a variable's last value does not
    explain linearly. The proximal steps are Adam's on batches, and not plain ones on all rows.

    Source: Tank et al., "Neural Granger Causality" (2021), the component-wise MLP.

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        hidden: The number of units in each network's one hidden layer.
        penalty: A factor on the whole path of penalties.
        updates: The number of steps of Adam.
        batch: The number of rows in a batch. They are drawn from all rows.
        rate: The initial learning rate, which falls linearly to zero.
        seed: The seed of the initial weights and the batches.

    Returns:
        The mean norms of the input weights, as `scores` (cause, effect) and as `lagged`
        (lag, cause, effect). Causes are in rows. No one penalty is chosen, so there is no graph.
    """
    past, present = past_and_present(as_series(x), lags)
    rows, _, variables = past.shape
    check_rows(rows, lags + 2)
    last = past[:, 0]
    fit = fit_last_value(last, present)
    innovations = (present - fit.persistence * last) / fit.deviation  # The rows are centred.
    whitening = _whitening(past)
    whitened = past.transpose(2, 0, 1) @ whitening
    inputs = whitened.swapaxes(0, 1).reshape(rows, -1).astype(np.float32)
    targets = innovations.astype(np.float32)

    rng = np.random.default_rng(seed)
    networks = Networks(variables, lags, hidden, rng)
    input_optimiser = Adam(networks.input_weights, shared_axes=LAG_AND_UNIT)
    other_optimisers = [Adam(weights) for weights in networks.other_weights]
    universal = (math.sqrt(lags) + math.sqrt(2 * math.log(variables))) / math.sqrt(2 * rows)
    path = penalty * universal * np.geomspace(*PATH, updates)
    readings = set(np.linspace(updates // 4, updates - 1, READINGS, dtype=int).tolist())

    variance = np.ones(variables)
    scores = np.zeros((variables, variables))
    by_cause = np.zeros((variables, lags, variables))
    for update, strength in enumerate(path):
        chosen = rng.integers(rows, size=batch)
        errors, input_gradient, other_gradients = networks.fit_of(inputs[chosen], targets[chosen])
        variance += (1 - VARIANCE_DECAY) * (np.square(errors).mean(axis=0) - variance)
        current_rate = rate * (1 - update / updates)
        step_sizes = input_optimiser.step(input_gradient, current_rate)
        for optimiser, gradient in zip(other_optimisers, other_gradients, strict=True):
            optimiser.step(gradient, current_rate)
        networks.shrink(step_sizes * strength * np.sqrt(variance))

        if update in readings:
            weights = networks.input_weights
            by_lag = (whitening @ weights.reshape(variables, lags, -1)).reshape(weights.shape)
            scores += np.linalg.norm(weights, axis=LAG_AND_UNIT) / len(readings)
            by_cause += np.linalg.norm(by_lag, axis=2) / len(readings)

    # What was taken out linearly is each variable's effect on itself at lag 1.
    on_itself = np.diag(np.abs(fit.persistence) / fit.deviation)
    lagged = by_cause.swapaxes(0, 1)
    lagged[0] += on_itself
    varies = targets.any(axis=0)  # Nothing explains a constant, wherever its weights drifted.
    return {"scores": (scores + on_itself) * varies, "lagged": from_lag_zero(lagged * varies)}


class Networks:
    """Each effect has a network with one hidden layer of rectified units. Effects are last."""

    def __init__(self, variables: int, lags: int, hidden: int, rng: np.random.Generator) -> None:
        scale = 0.1 / math.sqrt(variables * lags)
        shape = (variables, lags, hidden, variables)
        self.input_weights: Singles = rng.normal(0, scale, shape).astype(np.float32)
        self.output_weights = np.full((hidden, variables), hidden**-0.5, np.float32)
        self.output_weights[1::2] *= -1
        self.hidden_bias = np.zeros((hidden, variables), np.float32)
        self.output_bias = np.zeros(variables, np.float32)
        self.other_weights = [self.output_weights, self.hidden_bias, self.output_bias]

    def fit_of(self, past: Singles, targets: Singles) -> tuple[Singles, Singles, list[Singles]]:
        """Predict targets (row, effect) from the past (row, cause and lag).

        Returns:
            The errors, and the gradients of half of each effect's mean squared error, by the input
            weights and by each of the other weights.
        """
        rows, columns = past.shape
        weighted = past @ self.input_weights.reshape(columns, -1)
        weighted = weighted.reshape(rows, *self.hidden_bias.shape) + self.hidden_bias
        is_active = weighted > 0
        units = weighted * is_active
        errors = np.einsum("rue,ue->re", units, self.output_weights) + self.output_bias - targets

        by_error = errors / rows
        by_unit = by_error[:, None] * self.output_weights * is_active
        by_input = (past.T @ by_unit.reshape(rows, -1)).reshape(self.input_weights.shape)
        by_output = np.einsum("rue,re->ue", units, by_error)
        return errors, by_input, [by_output, by_unit.sum(axis=0), by_error.sum(axis=0)]

    def shrink(self, amounts: Floats) -> None:
        """Take the group lasso's proximal step, and give the output weights norm 1 again."""
        norms = np.linalg.norm(self.input_weights, axis=LAG_AND_UNIT, keepdims=True)
        self.input_weights *= (1 - amounts / (norms + 1e-12)).clip(min=0).astype(np.float32)
        self.output_weights /= np.linalg.norm(self.output_weights, axis=0)


class Adam:
    """This is Adam with one step size along `shared_axes`, as a group's proximal step needs."""

    def __init__(self, weights: Singles, shared_axes: tuple[int, ...] = ()) -> None:
        self.weights = weights
        self.shared_axes = shared_axes
        self.momentum = np.zeros_like(weights)
        self.square = np.zeros_like(weights.mean(axis=shared_axes, keepdims=True))
        self.steps = 0

    def step(self, gradient: Singles, rate: float) -> Singles:
        """Move the weights in place, and return the step sizes."""
        self.steps += 1
        square = np.square(gradient).mean(axis=self.shared_axes, keepdims=True)
        self.square += (1 - BETA_2) * (square - self.square)
        self.momentum += (1 - BETA_1) * (gradient - self.momentum)
        sizes: Singles = rate / (np.sqrt(self.square / (1 - BETA_2**self.steps)) + 1e-8)
        self.weights -= sizes * self.momentum
        return sizes


def _whitening(past: Floats) -> Floats:
    """Return (cause, lag, lag): the symmetric matrix that decorrelates each cause's lags."""
    by_cause = past.transpose(2, 1, 0)
    variances, directions = np.linalg.eigh(by_cause @ by_cause.mT / len(past))
    return np.asarray(directions / np.sqrt(variances[:, None] + WHITENING_RIDGE) @ directions.mT)
