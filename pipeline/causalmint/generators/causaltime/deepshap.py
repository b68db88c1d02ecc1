"""How much each variable matters to each prediction, by DeepSHAP (Lundberg and Lee, 2017)."""

import copy
from collections.abc import Callable

import numpy as np
import shap
import torch
from numpy.typing import NDArray
from shap.explainers._deep import deep_pytorch
from torch import Tensor, nn

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.network import Network
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.progress import track

ROUNDS = 16
WINDOWS_PER_ROUND = 8
REFERENCES_PER_ROUND = 8


class Pointwise(nn.Module):
    """One use of an element-wise function. shap remembers one input for each module."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


# shap has no public way to add a rule. Its table is keyed by class name.
deep_pytorch.op_handler[Pointwise.__name__] = deep_pytorch.nonlinear_1d


class Explainable(nn.Module):
    """The network's predicted changes, summed, in the only terms that DeepSHAP can follow.

    Those are linear maps and one-input functions, so a * b is ((a + b)^2 - (a - b)^2) / 4. Each
    effect reads its own copy of the input, which lets one explanation serve them all.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        # In a closure, out of sight of the hooks that shap puts on every submodule.
        frozen = copy.deepcopy(network).double().requires_grad_(False)
        self.network: Callable[[], Network] = lambda: frozen
        per_cell = [torch.sigmoid, torch.tanh, torch.tanh, torch.square, torch.square, torch.square]
        cells = network.shape.layers * network.shape.lags
        self.uses = nn.ModuleList(Pointwise(f) for f in [*per_cell * cells, torch.tanh])

    def forward(self, copies: Tensor) -> Tensor:
        """(batch, effect, lag, cause) to (batch, 1)."""
        return self.changes(copies).sum(dim=1, keepdim=True)

    def changes(self, copies: Tensor) -> Tensor:
        """Each effect's predicted change in usual steps, (batch, effect)."""
        network, uses = self.network(), iter(self.uses)
        size = network.shape.hidden

        def product(square: nn.Module, a: Tensor, b: Tensor) -> Tensor:
            plus, minus = square(torch.stack([a + b, a - b], dim=1)).unbind(1)
            return torch.as_tensor((plus - minus) / 4)

        features = network.features(copies)
        sequence = list(features.unbind(2))
        for layer in network.layers:
            hidden = cell = copies.new_zeros(*copies.shape[:2], size)
            for t, step in enumerate(sequence):
                sigmoid, tanh_in, tanh_out, *squares = (next(uses) for _ in range(6))
                gates = (
                    torch.einsum("ngi,bni->bng", layer.input, step)
                    + torch.einsum("ngh,bnh->bng", layer.recurrent, hidden)
                    + layer.get_parameter("bias")[..., 0]
                )
                admit, forget, emit = sigmoid(gates[..., : 3 * size]).split(size, dim=-1)
                update = product(squares[0], admit, tanh_in(gates[..., 3 * size :]))
                cell = update + product(squares[1], forget, cell)
                sequence[t] = hidden = product(squares[2], emit, tanh_out(cell))
        first, _, last = network.decoder
        decoded: Tensor = last(next(uses)(first(sequence[-1]))) + network.offset
        return decoded[..., 0] + (features * network.linear).sum(dim=(2, 3))


def importance(network: Network, windows: Windows) -> NDArray[np.float64]:
    """The mean size of each cause's attribution, summed over its lags: (cause, effect).

    It is in units of the effect's usual step, so that effects can be compared. shap's check that
    the attributions add up to the prediction is always on.
    """
    model, rows = Explainable(network), windows.rows()
    n = network.shape.variables

    def draw(count: int) -> Tensor:
        window = windows.before(rows[torch.randint(len(rows), (count,))])
        return window.double()[:, None].repeat(1, n, 1, 1)

    total = np.zeros((n, n))
    for _ in track(range(ROUNDS), "explaining with DeepSHAP"):
        explainer = shap.DeepExplainer(model, draw(REFERENCES_PER_ROUND))
        try:
            values = explainer.shap_values(draw(WINDOWS_PER_ROUND), check_additivity=True)
        except AssertionError as error:
            raise CausalmintError(
                "DeepSHAP's attributions do not add up to the network's predictions, so they "
                f"cannot choose a graph.\nThis is shap {shap.__version__}: install the version in "
                "requirements.lock, or give a prior graph."
            ) from error
        total += np.abs(values[..., 0].sum(axis=2)).mean(axis=0).T[:n]
    return total / ROUNDS
