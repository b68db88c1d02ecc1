"""NTS-NOTEARS is the nonlinear form of DYNOTEARS."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.checking import with_checked_settings
from causalmint.methods.ordering import whatever_the_order
from causalmint.methods.preparing import Floats, Found, as_series
from causalmint.methods.series.acyclicity import Acyclicity
from causalmint.methods.series.group_lasso import FixedNormOutput, GroupLasso
from causalmint.methods.training import train


@tuned_over({"lags": LAGS})
@with_checked_settings
@whatever_the_order
def nts_notears(
    x: ArrayLike,
    lags: int = 3,
    hidden: int = 10,
    penalty: float = 0.5,
    threshold: float = 0.1,
    updates: int = 600,
    batch: int = 128,
    rate: float = 0.02,
    seed: int = 0,
) -> Found:
    """Fit a network to each effect, on all variables at lags from 0, with no cycle within a step.

    The first layer is a convolution over the window, and is followed by a sigmoid. An edge's
    strength is the norm of that layer's weights on one cause at one lag. The squared strengths at
    lag 0 are under NOTEARS' constraint. The data are standardised.

    The authors use L-BFGS-B on all rows, with a lasso on single weights and a ridge on all. Here
    the steps are Adam's, the lasso is on each edge's weights together and rises along a path, and
    the output weights keep their norm.

    Source: Sun et al., "NTS-NOTEARS: Learning Nonparametric DBNs With Prior Knowledge" (2023).

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags.
        hidden: The number of units in each network's one hidden layer.
        penalty: A factor on the whole path of penalties.
        threshold: The final strength above which there is an edge.
        updates: The most steps of Adam.
        batch: The number of rows in a step.
        rate: The initial learning rate.
        seed: The seed of the initial weights and the batches.

    Returns:
        The mean strengths along the path as `lagged` (lag, cause, effect), and the edges at any lag
        as `graph` (cause, effect). Causes are in rows.
    """
    series = as_series(x)
    model = train(lambda: Convolutions(series, lags, hidden, penalty), updates, batch, rate, seed)
    strengths = model.mean_norms().unflatten(0, (lags + 1, -1))
    lagged = model.without_constants(strengths)
    lagged[1] = model.with_persistence(strengths[1])
    final = model.inputs.weight.norm(dim=2).T.unflatten(0, (lags + 1, -1))
    return {"lagged": lagged, "graph": model.with_persistence(final.amax(dim=0)) > threshold}


class Convolutions(GroupLasso):
    """Each effect reads the whole window, but for its own present."""

    is_read: Tensor

    def __init__(self, x: Floats, lags: int, hidden: int, penalty: float) -> None:
        super().__init__(x, lags, penalty)
        inputs = (lags + 1) * self.variables
        self.add_inputs(inputs, hidden, values_read=1)
        self.output = FixedNormOutput(self.variables, hidden, norm=2.0)
        self.register_buffer("is_read", 1 - torch.eye(self.variables, inputs)[:, :, None])
        self.inputs.weight.data *= self.is_read
        self.inputs.bias.data.uniform_(-1, 1)  # Around 0, a sigmoid is blind to even functions.
        self.acyclicity = Acyclicity()

    def forward(self, window: Tensor) -> Tensor:
        """Predict (effect, row)."""
        weighted = window.flatten(1) @ (self.inputs.weight * self.is_read) + self.inputs.bias
        prediction: Tensor = self.output(torch.sigmoid(2 * weighted) - 0.5)
        return prediction

    def penalty(self) -> Tensor:
        """Return the terms of the constraint."""
        return self.acyclicity.penalty(self._within_step())

    def after_round(self, held_out_loss: float) -> None:
        """Read the strengths, and tighten the constraint."""
        super().after_round(held_out_loss)
        self.acyclicity.tighten(self._within_step())

    def _within_step(self) -> Tensor:
        """Return the squared strengths (effect, cause) at lag 0."""
        return self.inputs.weight[:, : self.variables].square().sum(dim=2)
