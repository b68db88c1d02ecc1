"""Neural Granger causality reads the graph from the sparse input weights of small networks."""

import numpy as np
import torch

from causalmint.methods.preparing import Floats, from_lag_zero, innovations, past_and_present

BETA_1 = 0.9
BETA_2 = 0.99
LAG_AND_UNIT = (0, 3)
"""These axes of the input weights (lag, cause, effect, unit) make up one group of the lasso."""


def neural_granger(
    x: Floats,
    lags: int,
    seed: int,
    most_lags: int = 3,
    hidden: int = 16,
    penalty: float = 0.03,
    ridge: float = 0.001,
    updates: int = 1500,
    batch: int = 128,
    rate: float = 0.01,
) -> dict[str, object]:
    """Fit a multilayer perceptron to each effect, with a group lasso on its causes (cMLP).

    With W for the input weights and V for the output weights, it minimises

        squared error + ridge |V|² + penalty sum_(cause, effect) |W[:, cause, effect, :]|

    The paper takes plain proximal steps on all of the data. These are Adam's on batches, so the
    proximal step is scaled as Adam's was. Their noise keeps weights from staying at zero, so there
    is no yes-or-no graph. The networks predict what a variable's own past does not explain
    linearly, so that one penalty suits slow and fast series.

    Source: Tank et al., "Neural Granger Causality" (2021), the component-wise MLP.

    Args:
        x: The series, as (sample, time, variable).
        lags: The longest lag that the data may have.
        seed: The seed of the initial weights and the batches.
        most_lags: The longest lag that is fitted.
        hidden: The number of units in each network's one hidden layer.
        penalty: The weight of the group lasso.
        ridge: The weight of the penalty on the output weights.
        updates: The number of steps of Adam.
        batch: The number of rows in a batch.
        rate: The initial learning rate, which falls linearly to zero.

    Returns:
        The norms of the input weights, as `scores` (cause, effect) and as `lagged`
        (lag, cause, effect). Causes are in rows.
    """
    torch.manual_seed(seed)
    before, now = past_and_present(x, min(lags, most_lags))
    past = torch.tensor(before).float()
    present = torch.tensor(innovations(before, now)).float()
    rows, order, variables = past.shape
    inputs = order * variables

    input_weights = 0.1 * torch.randn(order, variables, variables, hidden) / inputs**0.5
    output_weights = torch.randn(variables, hidden) / hidden**0.5
    hidden_bias = torch.zeros(variables, hidden)
    output_bias = torch.zeros(variables)
    parameters = [input_weights, output_weights, hidden_bias, output_bias]
    for parameter in parameters:
        parameter.requires_grad_()
    optimiser = torch.optim.Adam(parameters, betas=(BETA_1, BETA_2), fused=True)
    (settings,) = optimiser.param_groups

    for update in range(updates):
        settings["lr"] = rate * (1 - update / updates)
        chosen = torch.randint(rows, (batch,))
        weighted = past[chosen].flatten(1) @ input_weights.view(inputs, -1)
        units = (weighted.view(batch, variables, hidden) + hidden_bias).relu()
        errors = (units * output_weights).sum(dim=2) + output_bias - present[chosen]
        loss = errors.square().sum() / batch + ridge * output_weights.square().sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

        with torch.no_grad():  # This is the proximal step of the group lasso.
            moments = optimiser.state[input_weights]["exp_avg_sq"]
            unbiased = moments.mean(dim=LAG_AND_UNIT, keepdim=True) / (1 - BETA_2 ** (update + 1))
            shrinkage = settings["lr"] * penalty / (unbiased.sqrt() + 1e-8)
            norms = input_weights.square().sum(dim=LAG_AND_UNIT, keepdim=True).sqrt()
            input_weights *= (1 - shrinkage / (norms + 1e-12)).clamp(min=0)

    lagged = input_weights.detach().norm(dim=3).double().numpy()
    return {"scores": np.linalg.norm(lagged, axis=0), "lagged": from_lag_zero(lagged)}
