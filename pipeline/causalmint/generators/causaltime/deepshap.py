"""How much each variable matters to each prediction, by DeepSHAP (Lundberg and Lee, 2017)."""

import copy
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import shap
import torch
from numpy.typing import NDArray
from shap.explainers._deep import deep_pytorch
from torch import Tensor, nn
from torch.nn.functional import silu

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.backbones import LSTM, MLP
from causalmint.generators.causaltime.core.network import Network, absorb
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.progress import track

ROUNDS = 16
WINDOWS_PER_ROUND = 8
REFERENCES_PER_ROUND = 8
GRADIENTS_PER_WINDOW = 32

Function = Callable[[Tensor], Tensor]


class Pointwise(nn.Module):
    """One use of an element-wise function. shap remembers one input for each module."""

    function: Function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


# shap has no public way to add a rule. Its table is keyed by class name.
deep_pytorch.op_handler[Pointwise.__name__] = deep_pytorch.nonlinear_1d


class Explainable(nn.Module):
    """The network's predicted changes, summed, in the only terms that DeepSHAP can follow.

    Those are linear maps and one-input functions, so a * b is ((a + b)^2 - (a - b)^2) / 4. Each
    effect reads its own copy of the features, which lets one explanation serve them all. Attention
    has no such form, so a Transformer is left as it is.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        frozen = copy.deepcopy(network)
        absorb(frozen)
        frozen.double().requires_grad_(False)
        # In a closure, out of sight of the hooks that shap puts on every submodule.
        self.network: Callable[[], Network] = lambda: frozen
        shape, encoder = network.shape, network.encoder
        uses = {"mlp": shape.layers + 1, "lstm": 6 * shape.layers * shape.lags + 1}
        self.uses = nn.ModuleList(Pointwise() for _ in range(uses.get(shape.backbone, 0)))
        in_sequence = encoder.reader.causes.repeat(shape.lags * encoder.sequential)
        self.causes = torch.cat([network.linear.causes, in_sequence])

    def copies(self, window: Tensor) -> Tensor:
        """(batch, effect, feature), with the features that `causes` names."""
        network = self.network()
        summary, sequence = network.read(window.double())
        flat = torch.cat([summary, sequence.flatten(0, -2)])[: len(self.causes)]
        return flat.T[:, None].repeat(1, network.shape.variables, 1)

    def forward(self, copies: Tensor) -> Tensor:
        return self.changes(copies).sum(dim=1, keepdim=True)

    def changes(self, copies: Tensor) -> Tensor:
        """Each effect's predicted change in usual steps, (batch, effect)."""
        network, uses = self.network(), iter(self.uses)
        encoder, (linear, matrix) = network.encoder, network.matrices()
        features = copies.double().permute(1, 2, 0)  # GradientExplainer passes float32
        summary, rest = features.tensor_split([linear.shape[2]], dim=1)
        if isinstance(encoder, MLP):
            state = _use(uses, silu, encoder.reader(summary, matrix))
            for layer in encoder.deeper:
                state = _use(uses, silu, layer(state))
        else:
            sequence = rest.unflatten(1, (network.shape.lags, -1)).movedim(1, 0)
            if not isinstance(encoder, LSTM):
                return network.outputs((summary, sequence), (linear, matrix))[:, 0].T
            state = _lstm(uses, encoder, [encoder.reader(step, matrix) for step in sequence])
        decoded: Tensor = network.output(state + _use(uses, silu, network.hidden(state)))
        return decoded.add(network.linear(summary, linear))[:, 0].T


def _use(uses: Iterator[nn.Module], function: Function, x: Tensor) -> Tensor:
    """shap wants the batch first."""
    module = next(uses)
    assert isinstance(module, Pointwise)
    module.function = function
    return torch.movedim(module(x.movedim(-1, 0)), 0, -1)


def _lstm(uses: Iterator[nn.Module], lstm: LSTM, steps: list[Tensor]) -> Tensor:
    def product(a: Tensor, b: Tensor) -> Tensor:
        plus, minus = _use(uses, torch.square, torch.stack([a + b, a - b]))
        return torch.sub(plus, minus) / 4

    size = lstm.recurrent.shape[-1]
    for depth, recurrent in enumerate(lstm.recurrent):
        hidden = cell = torch.zeros_like(steps[0][:, :size])
        for t, step in enumerate(steps):
            gates = (lstm.deeper[depth - 1](step) if depth else step) + recurrent @ hidden
            admit, forget, emit = _use(uses, torch.sigmoid, gates[:, : 3 * size]).split(size, dim=1)
            cell = product(admit, _use(uses, torch.tanh, gates[:, 3 * size :])) + product(
                forget, cell
            )
            steps[t] = hidden = product(emit, _use(uses, torch.tanh, cell))
    return steps[-1]


def explainer_of(network: Network) -> Literal["DeepExplainer", "GradientExplainer"]:
    return "GradientExplainer" if network.shape.backbone == "transformer" else "DeepExplainer"


def importance(network: Network, windows: Windows) -> NDArray[np.float64]:
    """The mean size of each cause's attribution, summed over its lags: (cause, effect).

    It is in units of the effect's usual step, so that effects can be compared. shap's check that
    DeepSHAP's attributions add up to the prediction is always on.
    """
    model, rows = Explainable(network), windows.rows()
    by_cause = (model.causes[:, None] == torch.arange(network.shape.variables)).double().numpy()

    def draw(count: int) -> Tensor:
        return model.copies(windows.before(rows[torch.randint(len(rows), (count,))]))

    sizes = []
    for seed in track(range(ROUNDS), "explaining with shap"):
        references, explained = draw(REFERENCES_PER_ROUND), draw(WINDOWS_PER_ROUND)
        if explainer_of(network) == "GradientExplainer":
            explainer = shap.GradientExplainer(model, references)
            values = explainer.shap_values(explained, GRADIENTS_PER_WINDOW, rseed=seed)
        else:
            values = attributions(model, references, explained)
        sizes.append(np.abs(values[..., 0] @ by_cause).mean(axis=0).T)
    return np.asarray(np.mean(sizes, axis=0))


def attributions(model: Explainable, references: Tensor, explained: Tensor) -> NDArray[np.float64]:
    explainer = shap.DeepExplainer(model, references)
    try:
        return np.asarray(explainer.shap_values(explained, check_additivity=True))
    except AssertionError as error:
        raise CausalmintError(
            "DeepSHAP's attributions do not add up to the network's predictions, so they "
            f"cannot choose a graph.\nThis is shap {shap.__version__}: install the version in "
            "requirements.lock, or give a prior graph."
        ) from error
