"""How much each variable matters to each prediction, by DeepSHAP (Lundberg and Lee, 2017).

This module imports a private module of shap, which is why shap is pinned. `DeepExplainer` chooses
each layer's rule from a table that is keyed by class name, and has no public way to add an entry.
The table has neither SiLU nor a square, and both are needed here. Naming our class after an
activation that it does have would rest on the same table, and hide that.
"""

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
from causalmint.generators.causaltime.core.network import CHANGE, Network, Paths, fold_masks
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.progress import track

ROUNDS = 16
WINDOWS_PER_ROUND = 8
REFERENCES_PER_ROUND = 8
GRADIENTS_PER_WINDOW = 32

Function = Callable[[Tensor], Tensor]


def importance(network: Network, windows: Windows) -> NDArray[np.float64]:
    """Return the mean size of each cause's attribution, summed over its lags: (cause, effect).

    It is in units of the effect's usual step, so that effects can be compared.
    """
    model = Explainable(network)
    rows = windows.rows()
    by_cause = (model.causes[:, None] == torch.arange(network.shape.variables)).double().numpy()

    def draw(count: int) -> Tensor:
        chosen = rows[torch.randint(len(rows), (count,))]
        return model.features(windows.before(chosen))

    sizes = []
    for seed in track(range(ROUNDS), "explaining with shap"):
        references = draw(REFERENCES_PER_ROUND)
        explained = draw(WINDOWS_PER_ROUND)
        if explainer_of(network) == "GradientExplainer":
            explainer = shap.GradientExplainer(model, references)
            values = explainer.shap_values(explained, GRADIENTS_PER_WINDOW, rseed=seed)
        else:
            values = attributions(model, references, explained)
        sizes.append(np.abs(values.squeeze(-1) @ by_cause).mean(axis=0).T)
    return np.asarray(np.mean(sizes, axis=0))


def explainer_of(network: Network) -> Literal["DeepExplainer", "GradientExplainer"]:
    """Return the name of the part of shap that can explain this network."""
    return "GradientExplainer" if network.shape.backbone == "transformer" else "DeepExplainer"


def attributions(
    model: "Explainable", references: Tensor, explained: Tensor
) -> NDArray[np.float64]:
    """Return DeepSHAP's attributions for `explained`, as (batch, effect, feature, 1).

    shap's check that they add up to the prediction is always on.
    """
    explainer = shap.DeepExplainer(model, references)
    try:
        return np.asarray(explainer.shap_values(explained, check_additivity=True))
    except AssertionError as error:
        raise CausalmintError(
            "DeepSHAP's attributions do not add up to the network's predictions, so they "
            f"cannot choose a graph.\nThis is shap {shap.__version__}: install the version in "
            "requirements.lock, or give a prior graph."
        ) from error


class Pointwise(nn.Module):
    """This is one use of an element-wise function, since shap remembers one input a module."""

    function: Function

    def forward(self, x: Tensor) -> Tensor:
        """Apply the function."""
        return self.function(x)


deep_pytorch.op_handler[Pointwise.__name__] = deep_pytorch.nonlinear_1d


class Explainable(nn.Module):
    """This is a network's predicted changes, in the only terms that DeepSHAP can follow.

    Those are linear maps and one-input functions, so a * b is ((a + b)^2 - (a - b)^2) / 4. Each
    effect reads its own copy of the features, which lets one explanation serve them all. Attention
    has no such form, so a Transformer is left as it is.
    """

    causes: Tensor
    """The variable behind each feature."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        frozen = copy.deepcopy(network)
        fold_masks(frozen)
        frozen.double().requires_grad_(False)
        # A closure hides it from the hooks that shap puts on every submodule.
        self.network: Callable[[], Network] = lambda: frozen
        shape = network.shape
        uses = {"mlp": shape.layers + 1, "lstm": 6 * shape.layers * shape.lags + 1}
        self.pointwise = nn.ModuleList(Pointwise() for _ in range(uses.get(shape.backbone, 0)))
        self.causes = network.linear.causes
        if network.encoder.sequential:
            self.causes = torch.cat([self.causes, network.encoder.reader.causes.repeat(shape.lags)])

    def features(self, window: Tensor) -> Tensor:
        """Return a copy of the window's features for each effect, (batch, effect, feature)."""
        network = self.network()
        features, sequence = network.features(window.double())
        if network.encoder.sequential:
            features = torch.cat([features, sequence.flatten(0, 1)])
        return features.T[:, None].repeat(1, network.shape.variables, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Return the sum of all effects' changes, (batch, 1), which is what shap explains."""
        return self.changes(features).sum(dim=1, keepdim=True)

    def changes(self, features: Tensor) -> Tensor:
        """Return each effect's predicted change in usual steps, (batch, effect)."""
        network = self.network()
        encoder = network.encoder
        matrices = network.matrices()
        unused = iter(self.pointwise)
        features = features.double().permute(1, 2, 0)  # GradientExplainer passes float32.
        summary, rest = features.tensor_split([len(network.linear.causes)], dim=1)
        if isinstance(encoder, MLP):
            state = _apply(unused, silu, encoder.reader(summary, matrices.encoder))
            for layer in encoder.deeper:
                state = _apply(unused, silu, layer(state))
        else:
            sequence = rest.unflatten(1, (network.shape.lags, -1)).movedim(1, 0)
            if not isinstance(encoder, LSTM):
                return network.outputs(Paths(summary, sequence), matrices)[:, CHANGE].T
            steps = [encoder.reader(step, matrices.encoder) for step in sequence]
            state = _lstm(unused, encoder, steps)
        decoded: Tensor = network.output(state + _apply(unused, silu, network.hidden(state)))
        return decoded.add(network.linear(summary, matrices.linear))[:, CHANGE].T


def _apply(unused: Iterator[nn.Module], function: Function, x: Tensor) -> Tensor:
    """Apply `function` through the next unused module, with the batch first as shap wants it."""
    module = next(unused)
    assert isinstance(module, Pointwise)
    module.function = function
    return torch.movedim(module(x.movedim(-1, 0)), 0, -1)


def _lstm(unused: Iterator[nn.Module], lstm: LSTM, steps: list[Tensor]) -> Tensor:
    """Return the LSTM's last state, given what each step adds to the first layer's gates."""

    def product(first: Tensor, second: Tensor) -> Tensor:
        plus, minus = _apply(unused, torch.square, torch.stack([first + second, first - second]))
        return torch.sub(plus, minus) / 4

    size = lstm.recurrent.shape[-1]
    for depth, recurrent in enumerate(lstm.recurrent):
        hidden = cell = torch.zeros_like(steps[0][:, :size])
        for t, step in enumerate(steps):
            inputs = step if depth == 0 else lstm.deeper[depth - 1](step)
            gates = inputs + recurrent @ hidden
            sigmoids = _apply(unused, torch.sigmoid, gates[:, : 3 * size])
            input_gate, forget, output_gate = sigmoids.split(size, dim=1)
            candidate = _apply(unused, torch.tanh, gates[:, 3 * size :])
            cell = product(input_gate, candidate) + product(forget, cell)
            hidden = product(output_gate, _apply(unused, torch.tanh, cell))
            steps[t] = hidden
    return steps[-1]
