"""Stacking fits the generators of several graphs as one, so that they share every operation.

Row i of any batch belongs to graph i % graphs, so each stretch of `graphs` rows has one of each.
Every weight holds the graphs one after another along its first axis. No graph reads another's rows
or weights.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from causalmint.generators.causaltime.core.critics import Critic
from causalmint.generators.causaltime.core.lagged_network import LaggedNetwork, Whitening
from causalmint.generators.causaltime.core.network import Paths
from causalmint.generators.causaltime.core.transition import Noise


class StackedNetwork(LaggedNetwork):
    """This is one network for the effects of all graphs. Each of `networks` must be trainable.

    It is for fitting alone: its `graph` is only the first network's.
    """

    def __init__(self, networks: Sequence[LaggedNetwork]) -> None:
        first = networks[0]
        super().__init__(first.shape, first.graph.cpu())
        self.graphs = len(networks)
        self.passes = max(network.passes for network in networks)  # A further one changes nothing.
        self.usual_step = first.usual_step
        self.gathered = _stacked([network.gathered for network in networks])
        self.is_own_level = _stacked([network.is_own_level for network in networks])
        _stack_parameters(networks, self)
        for name in ("linear", "encoder.reader"):
            start, matrix = (
                _stacked([network.get_buffer(f"{name}.mask.{part}") for network in networks])
                for part in ("start", "matrix")
            )
            self.get_submodule(name).mask = Whitening(start, matrix)
        self.to(first.usual_step.device)

    def features(self, window: Tensor, current: Tensor | None = None) -> Paths:
        """Return each effect's features in its own graph's rows, (effect, input, row)."""
        features = self.all_features(window, current).unflatten(1, (-1, self.graphs))
        by_graph = features.permute(2, 0, 1).flatten(0, 1)  # (graph then feature, row)
        offsets = len(features) * torch.arange(self.graphs, device=window.device)
        positions = self.gathered.view(self.graphs, -1) + offsets[:, None]
        by_effect = by_graph.index_select(0, positions.flatten()).view(*self.gathered.shape, -1)
        return Paths(by_effect, by_effect)

    def outputs(self, features: Paths, matrices: Paths) -> Tensor:
        """Return (variable, output, batch), with the graphs' rows in turn again."""
        by_graph = super().outputs(features, matrices).unflatten(0, (self.graphs, -1))
        return torch.flatten(by_graph.permute(1, 2, 3, 0), 2)

    def copy_to(self, networks: Sequence[LaggedNetwork]) -> None:
        """Give each graph's network its weights. Both sides have their masks folded, or neither."""
        _unstack_parameters(self, networks)


class StackedNoise(Noise):
    """This gives each row the noise of its own graph."""

    def __init__(self, noises: Sequence[Noise]) -> None:
        first = noises[0]
        super().__init__(len(first.flow), "shared" if first.shared else "independent")
        self.flow = _stacked([noise.flow for noise in noises])
        self.largest = first.largest
        _stack_parameters(noises, self)
        self.call = partial(_call_by_graph, first, len(noises))

    def forward(self, draws: Tensor) -> Tensor:
        """Return u (batch, variable) for `draws` (batch, draw)."""
        return self.call({"flow": self.flow, **dict(self.named_parameters())}, draws)

    def copy_to(self, noises: Sequence[Noise]) -> None:
        """Give each graph's noise its weights and its flow."""
        _unstack_parameters(self, noises)
        for noise, flow in zip(noises, self.flow.chunk(len(noises)), strict=True):
            noise.flow = flow.clone()


class StackedCritic(nn.Module):
    """This gives each graph a critic of its own, which begins as a copy of `critic`."""

    def __init__(self, critic: Critic, graphs: int) -> None:
        super().__init__()
        self.steps = critic.steps
        weights = dict(critic.named_parameters())
        self.names = list(weights)
        self.weights = nn.ParameterList(_stacked([each] * graphs) for each in weights.values())
        self.call = partial(_call_by_graph, critic, graphs)

    def forward(self, z: Tensor, seen: Tensor) -> Tensor:
        """Return the log-odds (batch,) for `z` (batch, step, variable), observed where `seen`."""
        return self.call(dict(zip(self.names, self.weights, strict=True)), z, seen)


def _call_by_graph(
    module: nn.Module, graphs: int, weights: Mapping[str, Tensor], *batches: Tensor
) -> Tensor:
    """Call `module` on each graph's rows, with that graph's `weights` in place of its own."""
    own_weights = {name: weight.unflatten(0, (graphs, -1)) for name, weight in weights.items()}
    own_rows = tuple(batch.unflatten(0, (-1, graphs)) for batch in batches)
    call = vmap(partial(functional_call, module), in_dims=(0, 1), out_dims=1)
    return torch.flatten(call(own_weights, own_rows), 0, 1)


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their first axis. Zeros fill up the others, where a graph reads less."""
    sizes = [max(lengths) for lengths in zip(*(tensor.shape for tensor in tensors), strict=True)]
    stack = tensors[0].new_zeros(len(tensors), *sizes)
    for place, tensor in zip(stack, tensors, strict=True):
        place[_corner(tensor)] = tensor.detach()
    return stack.flatten(0, 1)


def _stack_parameters(modules: Sequence[nn.Module], stack: nn.Module) -> None:
    for name, parameter in stack.named_parameters():
        parts = [module.get_parameter(name) for module in modules]
        parameter.data = _stacked(parts)
        parameter.requires_grad_(parts[0].requires_grad)


def _unstack_parameters(stack: nn.Module, modules: Sequence[nn.Module]) -> None:
    for name, parameter in stack.named_parameters():
        for module, part in zip(modules, parameter.detach().chunk(len(modules)), strict=True):
            own = module.get_parameter(name)
            own.data.copy_(part[_corner(own)])


def _corner(tensor: Tensor) -> tuple[slice, ...]:
    """Return the index of where `tensor` lies within a larger one."""
    return tuple(map(slice, tensor.shape))
