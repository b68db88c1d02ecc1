"""A network for graphs whose edges have lags of their own, lag 0 among them.

Each feature of a window reads one variable at some lags. Each effect gathers the features that its
edges allow, and never sees the rest. The work therefore grows with the number of edges, and not
with the square of the number of variables.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.backbones import Shape, changes_and_volatility
from causalmint.generators.causaltime.core.network import (
    CHANGE,
    FULL_GAIN_FEATURES,
    INITIAL_SPREAD,
    LINEAR_GAIN,
    WHITENING_RIDGE,
    Network,
    Paths,
)
from causalmint.generators.causaltime.core.windows import Windows, at_most

PADDING = 0  # This feature is always zero. An effect with few features gathers it for the rest.
MOST_WHITENING_ROWS = 2000


class LaggedNetwork(Network):
    """This is an MLP for each variable, which reads each cause at that edge's lags alone.

    An edge over the lags a to b gives the cause's level at a, and its changes from b to a. An edge
    over all lags from 1 on, such as a variable's own, also gives the volatility. The clocks act at
    lag 1.
    """

    graph: Tensor
    """The edges, (lag, cause, effect) from lag 0."""
    gathered: Tensor
    """The positions in `all_features` that each effect reads, (effect, input)."""
    is_own_level: Tensor
    """Which of those is the effect's own last level, (effect, input)."""

    def __init__(self, shape: Shape, graph: Tensor) -> None:
        super().__init__(shape)
        positions = [allowed.nonzero().flatten() for allowed in _allowed_features(shape, graph).T]
        gathered = pad_sequence(positions, batch_first=True, padding_value=PADDING)
        self.register_buffer("graph", graph)
        self.register_buffer("gathered", gathered, persistent=False)
        last_levels = 1 + (shape.lags - 1) * shape.variables + torch.arange(shape.variables)
        self.register_buffer("is_own_level", gathered == last_levels[:, None], persistent=False)
        self.passes = same_step_depth(graph[0])
        for layer in (self.linear, self.encoder.reader):
            effects, outputs, _ = layer.weight.shape
            layer.weight = nn.Parameter(torch.zeros(effects, outputs, gathered.shape[1]))

    def features(self, window: Tensor, current: Tensor | None = None) -> Paths:
        """Return each effect's features, (effect, input, batch). Both paths read the same."""
        gathered = self.all_features(window, current).index_select(0, self.gathered.flatten())
        by_effect = gathered.view(*self.gathered.shape, len(window))
        return Paths(by_effect, by_effect)

    def all_features(self, window: Tensor, current: Tensor | None) -> Tensor:
        """Return (feature, batch): the padding, levels, changes, volatilities and clocks.

        Levels and changes come step by step, oldest first and up to `current`. Without that, the
        step itself is taken to repeat the last.
        """
        past, clocks = window.tensor_split([self.shape.variables], dim=2)
        if current is None:
            current = past[:, -1]
        levels = torch.cat([past, current[:, None]], dim=1)
        changes, volatility = changes_and_volatility(levels, self.usual_step, self.shape.lags - 1)
        padding = window.new_zeros(len(window), 1)
        parts = [padding, levels.flatten(1), changes.flatten(1), volatility, clocks[:, -1]]
        parts.append(self.harmonics(clocks[:, -1]))
        return torch.cat(parts, dim=1).T.contiguous()

    def lagged_inputs(self, parents: Tensor) -> Tensor:
        """Return its own graph, with the clocks as further causes."""
        inputs = nn.functional.pad(self.graph.cpu(), (0, 0, 0, self.shape.clocks))
        inputs[1, self.shape.variables :] = True
        return inputs

    def add_to_own_weight(self, change: Tensor) -> None:
        """Add `change` (variable,) to each variable's linear weight on its own last level."""
        self.linear.weight[:, CHANGE] += self.is_own_level * change[:, None]


def _allowed_features(shape: Shape, graph: Tensor) -> Tensor:
    """Return which of `all_features` each effect may read, (feature, effect)."""
    by_step = graph.flip(0)  # Like a window, it now ends with the step itself.
    has_newer = torch.cat([by_step[1:], torch.zeros_like(by_step[:1])])
    levels = by_step & ~has_newer
    changes = by_step[:-1] & by_step[1:]
    volatility = graph[1:].all(dim=0)
    padding = graph.new_zeros(1, shape.variables)
    clocks = graph.new_ones(shape.clocks + shape.harmonic_features, shape.variables)
    return torch.cat([padding, levels.flatten(0, 1), changes.flatten(0, 1), volatility, clocks])


def same_step_depth(edges: Tensor) -> int:
    """Return the number of variables on the longest path of same-step `edges` (cause, effect)."""
    ends = torch.ones(len(edges), dtype=torch.bool)
    for depth in range(1, len(edges) + 1):
        ends = edges[ends].any(dim=0)
        if not ends.any():
            return depth
    raise CausalmintError("The model's edges within a step have a cycle.")


class Whitening(nn.Module):
    """This maps the weights that are trained to those with which each effect reads its features.

        weights = start + trained @ matrix

    The matrix whitens each effect's features, so that few updates are needed.
    """

    start: Tensor
    """The weights before training, (effect, output, input)."""
    matrix: Tensor
    """It has the axes (effect, input, input)."""

    def __init__(self, start: Tensor, matrix: Tensor) -> None:
        super().__init__()
        self.register_buffer("start", start)
        self.register_buffer("matrix", matrix)

    def forward(self, weight: Tensor) -> Tensor:
        """Return the weights (effect, output, input) for the trained ones."""
        return torch.baddbmm(self.start, weight, self.matrix)


@torch.no_grad()
def trainable_network(
    shape: Shape, windows: Windows, graph: Tensor, start: LaggedNetwork | None = None
) -> LaggedNetwork:
    """Return a network for `graph` that is ready to learn, from random weights or from `start`.

    It then begins as the same function as `start`, whose edges must all be in `graph`.
    """
    network = LaggedNetwork(shape, graph).to(windows.filled.device)
    network.usual_step = windows.usual_step()
    if start is not None:
        _copy_weights(start, network)
    whitening = _whitening(network, windows)
    for layer, gain in ((network.linear, LINEAR_GAIN), (network.encoder.reader, 1.0)):
        layer.mask = Whitening(layer.weight.detach().clone(), gain * whitening)
        layer.weight.zero_()
    if start is None:
        reader = network.encoder.reader
        reader.weight.copy_(INITIAL_SPREAD * torch.randn(reader.weight.shape))
    return network


def _copy_weights(source: LaggedNetwork, target: LaggedNetwork) -> None:
    """Give `target` the weights of `source`, and zero weights on the features that it adds."""
    is_same_feature = source.gathered[:, :, None] == target.gathered[:, None]
    is_same_feature &= (target.gathered != PADDING)[:, None]
    state = source.state_dict() | {"graph": target.graph}
    for name in ("linear.weight", "encoder.reader.weight"):
        state[name] = state[name] @ is_same_feature.float()
    target.load_state_dict(state)


def _whitening(network: LaggedNetwork, windows: Windows) -> Tensor:
    """Return the inverse root of each effect's second moments, (effect, input, input).

    Adam moves every weight about as far, so the more features there are, the lower is its gain.
    """
    rows = at_most(windows.rows(), MOST_WHITENING_ROWS)
    features = network.features(windows.before(rows), windows.filled[rows]).linear.cpu().double()
    is_read = (network.gathered != PADDING).cpu()
    counts = is_read.sum(dim=1, keepdim=True)
    values, vectors = torch.linalg.eigh(features @ features.mT / len(rows))
    ridge = WHITENING_RIDGE + counts / len(windows.filled)
    inverse_root = vectors * (values + ridge).rsqrt()[:, None] @ vectors.mT
    gains = is_read * (FULL_GAIN_FEATURES / counts).sqrt().clamp(max=1)
    return torch.as_tensor(inverse_root * gains[:, None]).float().to(windows.filled.device)
