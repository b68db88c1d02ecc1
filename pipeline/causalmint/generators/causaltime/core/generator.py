"""The fitted generator: one step function, which makes the data and which is certified."""

import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import Network, Shape
from causalmint.generators.causaltime.core.noise import Noise
from causalmint.generators.causaltime.core.training import Mode


class Generator(nn.Module):
    """Cheng et al. (2024), with H = `parents` (cause, effect), in the model's units:

        r[t - 1, i] = f_i(x) - f_i(x * H[:, i])
        x[t, i]     = f_i(x * H[:, i]) + r[t - 1, i] + s_i(x * H[:, i]) * noise[t, i]

    where x on the right is the `lags` steps before t. Direct mode has no r. The state is what is
    released: the observed variables in the source's units, then any r in the model's, then any
    clocks, which every f_i and s_i reads.
    """

    parents: Tensor

    def __init__(
        self, marginals: Marginals, network: Network, noise: Noise, parents: Tensor, mode: Mode
    ) -> None:
        super().__init__()
        self.marginals, self.network, self.noise, self.mode = marginals, network, noise, mode
        self.register_buffer("parents", parents)
        self.requires_grad_(False)

    @staticmethod
    def blank(shape: Shape, mode: Mode) -> "Generator":
        """A generator to load weights into."""
        n = shape.variables
        return Generator(Marginals(n), Network(shape), Noise(n), torch.eye(n).bool(), mode)

    def step(self, history: Tensor, given: Tensor, held: Tensor | None = None) -> Tensor:
        """The next state (batch, variable) after `history` (batch, lag, variable).

        `given` is a standard normal draw for each observed variable, then the clocks' readings.
        The residual series read their own step: from `held` if it is given, else as just made.
        """
        n = len(self.parents)
        window, clock = self._inputs(history), given[:, n:]
        causal = self.network(window, self.parents)
        z = causal.mean + causal.scale * self.noise(given[:, :n])
        if self.mode == "direct":
            return torch.cat([self.marginals.decode(z), clock], dim=1)
        x = self.marginals.decode(z + history[:, -1, n : 2 * n])
        now = self._inputs(torch.cat([x, clock], dim=1) if held is None else held)
        residuals = self.residual_term(torch.cat([window[:, 1:], now[:, None]], dim=1))
        return torch.cat([x, residuals, clock], dim=1)

    def _inputs(self, states: Tensor) -> Tensor:
        """What the network reads: the observed variables in its units, and the clocks."""
        clock = states[..., states.shape[-1] - self.network.shape.clocks :]
        return torch.cat([self.marginals.encode(states[..., : len(self.parents)]), clock], dim=-1)

    def residual_term(self, window: Tensor) -> Tensor:
        """What the non-parents add to each prediction: f(x) - f(x * h), (batch, variable)."""
        term: Tensor = self.network(window).mean - self.network(window, self.parents).mean
        return term

    def run(self, window: Tensor, given: Tensor) -> Tensor:
        """One state for each step of `given`, following a real `window` in the model's units."""
        n = len(self.parents)
        history = self.marginals.decode(window[..., :n])
        if self.mode == "residual":
            residuals = torch.zeros_like(history)
            residuals[:, -1] = self.residual_term(window)  # no earlier one is ever read
            history = torch.cat([history, residuals], dim=2)
        history = torch.cat([history, window[..., n:]], dim=2)
        lags = history.shape[1]
        states = history.new_empty(len(history), lags + given.shape[1], history.shape[2])
        states[:, :lags] = history
        for t in range(given.shape[1]):
            states[:, lags + t] = self.step(states[:, t : lags + t], given[:, t])
        return states[:, lags:]

    def lagged_graph(self) -> Tensor:
        """The actual causal graph, (lag, cause, effect) from lag 0.

        Over all lags and without the clocks, it is H in direct mode and [[H, J], [I, 0]] in
        residual mode.
        """
        n, lags = len(self.parents), self.network.shape.lags
        made = n if self.mode == "direct" else 2 * n
        size = made + self.network.shape.clocks
        graph = torch.zeros(lags + 1, size, size, dtype=torch.bool)
        graph[1:, :n, :n] = self.parents.cpu()
        graph[1:, made:, :n] = True
        if self.mode == "residual":
            graph[:lags, :n, n:made] = graph[:lags, made:, n:made] = True
            graph[1, n:made, :n] = torch.eye(n).bool()
        return graph

    def confounded(self) -> Tensor:
        """Pairs of variables that read a draw in common, (variable, variable)."""
        reads = (self.noise.mixing != 0).float().cpu()
        others = len(reads) * (self.mode == "residual") + self.network.shape.clocks
        reads = nn.functional.pad(reads, (0, 0, 0, others))
        return (reads @ reads.T > 0).fill_diagonal_(False)
