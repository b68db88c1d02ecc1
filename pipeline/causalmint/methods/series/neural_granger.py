"""Tank et al., "Neural Granger Causality" (2021): the component-wise MLP."""

import numpy as np
import torch

from causalmint.methods.preparing import Floats, from_lag_zero, innovations, past_and_present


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
    """An MLP for each effect, with a group lasso on all the first weights that read one cause.

    The paper takes plain proximal steps on all of the data. These are Adam's on batches, so the
    proximal step is scaled as Adam's was. Their noise keeps weights from staying at zero, so there
    is no yes-or-no graph.
    """
    torch.manual_seed(seed)
    before, now = past_and_present(x, min(lags, most_lags))
    past, present = torch.tensor(before).float(), torch.tensor(innovations(before, now)).float()
    rows, order, n = past.shape
    first = (0.1 * torch.randn(order, n, n, hidden) / (order * n) ** 0.5).requires_grad_()
    second = (torch.randn(n, hidden) / hidden**0.5).requires_grad_()
    inner, outer = torch.zeros(n, hidden, requires_grad=True), torch.zeros(n, requires_grad=True)
    optimiser = torch.optim.Adam([first, second, inner, outer], betas=(0.9, 0.99), fused=True)
    for update in range(updates):
        step = optimiser.param_groups[0]["lr"] = rate * (1 - update / updates)
        chosen = torch.randint(rows, (batch,))
        units = (past[chosen].flatten(1) @ first.view(order * n, -1)).view(batch, n, hidden)
        errors = ((units + inner).relu() * second).sum(dim=2) + outer - present[chosen]
        optimiser.zero_grad()
        (errors.square().sum() / batch + ridge * second.square().sum()).backward()
        optimiser.step()
        with torch.no_grad():
            squares = optimiser.state[first]["exp_avg_sq"].mean(dim=(0, 3), keepdim=True)
            shrink = step * penalty / ((squares / (1 - 0.99 ** (update + 1))).sqrt() + 1e-8)
            sizes = first.square().sum(dim=(0, 3), keepdim=True).sqrt()
            first *= (1 - shrink / (sizes + 1e-12)).clamp(min=0)
    lagged = first.detach().norm(dim=3).double().numpy()
    return {"scores": np.linalg.norm(lagged, axis=0), "lagged": from_lag_zero(lagged)}
