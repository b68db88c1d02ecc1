"""The fitted generator: one step function, which makes the data and which is certified.

The noise: from independent standard normal draws to the u of each variable's prediction.

Repeating one piece of work. On a GPU, launching its small kernels takes longer than they do.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import Prediction, Predictor

CAPTURE = {"cpu": False, "cuda": True}


def repeatable(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Each call does `work` once. On CUDA the first is ordinary, and the rest replay a graph.

    So `work` must keep its state in tensors that it changes in place, and never read their values.
    """
    if not CAPTURE[device.type]:
        return work
    graph: torch.cuda.CUDAGraph | None = None

    def call() -> None:
        nonlocal graph
        if graph is not None:
            graph.replay()
            return
        graph, stream = torch.cuda.CUDAGraph(), _side_stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()
            stream.synchronize()
            torch.cuda.empty_cache()  # or the memory of each dropped graph would stay reserved
            # Other threads write stores and draw noise meanwhile.
            graph.capture_begin(capture_error_mode="thread_local")
            work()
            graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)

    return call


@cache
def _side_stream() -> torch.cuda.Stream:
    """Only one, since each stream keeps its own memory."""
    return torch.cuda.Stream()


class Optimiser:
    """AdamW with clipped gradients, whose `rate` can change between the replays of a graph."""

    def __init__(self, parameters: Iterable[nn.Parameter], decay: float, momentum: float) -> None:
        self.parameters = list(parameters)
        self.rate = self.parameters[0].new_zeros(())
        self.adam = torch.optim.AdamW(
            self.parameters,
            self.rate,
            betas=(momentum, 0.99),
            weight_decay=decay,
            fused=True,
            capturable=self.rate.is_cuda,
        )

    def step(self) -> None:
        """Follow the gradients, and forget them."""
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        self.adam.step()
        self.adam.zero_grad()


NoiseKind = Literal["independent", "shared"]

BOUND = 5.0
SEGMENTS = 160
VOLATILITIES = 4  # draws, after the variables' own
LOADING_GAIN = 4.0  # they start from a guess, so they must learn faster than the rest


class Noise(nn.Module):
    """u = flow(mixing @ own draws) * exp(loadings @ further draws), with unit variance.

    Shared noise has a Gaussian copula, and volatility factors that last one step, so that
    variables are calm or rough together. Independent noise has the flow alone.
    """

    flow: Tensor  # (variable, point): each variable's flow, at even steps from -BOUND to BOUND
    largest: Tensor  # (variable,): no error is larger, in the model's units

    def __init__(self, variables: int, kind: NoiseKind) -> None:
        super().__init__()
        self.shared = kind == "shared"
        self.draws = variables + VOLATILITIES * self.shared
        points = torch.linspace(-BOUND, BOUND, SEGMENTS + 1)
        self.register_buffer("flow", points.repeat(variables, 1))
        self.register_buffer("largest", torch.zeros(variables))
        if self.shared:
            self.mixing = nn.Parameter(torch.eye(variables))
            self.loadings = nn.Parameter(torch.zeros(variables, VOLATILITIES))

    def forward(self, draws: Tensor) -> Tensor:
        """(batch, draw) to (batch, variable)."""
        if not self.shared:
            return self._flow(draws)
        own, further = draws.split([len(self.flow), VOLATILITIES], dim=1)
        u = self._flow(own @ nn.functional.normalize(self.mixing, dim=1).T)
        loadings = LOADING_GAIN * self.loadings
        volatility = (further @ loadings.T - loadings.square().sum(dim=1)).exp()
        return torch.clamp(u * volatility, -BOUND, BOUND)

    def reads(self) -> Tensor:
        """(variable, draw): which draws reach each variable."""
        if self.shared:
            reads = torch.cat([self.mixing, self.loadings], dim=1) != 0
        else:
            reads = torch.eye(len(self.flow), dtype=torch.bool, device=self.flow.device)
        return reads & (self.largest > 0)[:, None]

    def _flow(self, normal: Tensor) -> Tensor:
        position = (normal.T.clamp(-BOUND, BOUND) + BOUND) * (SEGMENTS / 2 / BOUND)
        segment = position.detach().long().clamp(max=SEGMENTS - 1)
        below, above = self.flow.gather(1, segment), self.flow.gather(1, segment + 1)
        return torch.lerp(below, above, position - segment).T


class Hold(NamedTuple):
    """An intervention on each sample of a batch: from `step` on, `target` equals `value`."""

    target: Tensor
    value: Tensor
    step: Tensor


class CausalTime(nn.Module):
    """Cheng et al. (2024), with H = `parents` (cause, effect), in the model's units:

        r[t - 1, i] = f_i(x) - f_i(x * H[:, i])
        x[t, i]     = f_i(x * H[:, i]) + r[t - 1, i] + e_i(x * H[:, i], noise[t, i])

    where x on the right is the `lags` steps before t. Direct mode has no r. The state is what is
    released: the observed variables in the source's units, then any r in the model's, then any
    clocks, which every f_i and e_i reads.
    """

    parents: Tensor

    def __init__(
        self, marginals: Marginals, predictor: Predictor, noise: Noise, parents: Tensor
    ) -> None:
        super().__init__()
        self.marginals, self.predictor, self.noise = marginals, predictor, noise
        self.shape = predictor.causal.shape
        self.register_buffer("parents", parents)

    @property
    def residuals(self) -> int:
        """How many residual series there are."""
        return 0 if self.predictor.whole is None else self.shape.variables

    def draw(self, prediction: Prediction, u: Tensor) -> Tensor:
        """The next values in the model's units, for the noise `u`."""
        return prediction.median + prediction.error(u).clamp(
            -self.noise.largest, self.noise.largest
        )

    @torch.no_grad()
    def step(self, history: Tensor, given: Tensor, held: Tensor | None = None) -> Tensor:
        """The next state (batch, variable) after `history` (batch, lag, variable).

        `given` is standard normal draws, then the clocks' readings. The residual series read their
        own step: from `held` if it is given, else as just made.
        """
        n, window, clock = self.shape.variables, self._inputs(history), given[:, self.noise.draws :]
        residuals = history[:, -1, n : n + self.residuals]
        x = self._observed(self.predictor.causal(window), residuals, given)
        if self.residuals:
            now = self._inputs(torch.cat([x, clock], dim=1) if held is None else held)
            residuals = self._look(torch.cat([window[:, 1:], now[:, None]], dim=1))[1]
        return torch.cat([x, residuals, clock], dim=1)

    @torch.no_grad()
    def run(self, window: Tensor, given: Tensor, hold: Hold | None = None) -> Tensor:
        """One state for each step of `given`, following `window` in the model's units.

        It is `step` again and again, but it keeps what the next step would compute afresh.
        """
        n, (batch, steps, _) = self.shape.variables, given.shape
        window, t = window.clone(), torch.zeros(1, dtype=torch.long, device=window.device)
        states = window.new_empty(batch, steps, window.shape[2] + self.residuals)
        causal, residuals = self._look(window)
        kept = torch.stack(causal)

        def advance() -> None:
            now = given.index_select(1, t)[:, 0]
            x, clock = self._observed(Prediction(*kept), residuals, now), now[:, self.noise.draws :]
            if hold is not None:
                chosen = hold.target[:, None] == torch.arange(n, device=t.device)
                x = torch.where(chosen & (hold.step <= t)[:, None], hold.value[:, None], x)
            inputs = self._inputs(torch.cat([x, clock], dim=1))
            window.copy_(torch.cat([window[:, 1:], inputs[:, None]], dim=1))
            causal, term = self._look(window)
            torch.stack(causal, out=kept)
            residuals.copy_(term)
            torch.cat([x, term, clock], dim=1, out=state)
            t.add_(1)

        state = torch.empty_like(states[:, 0]).contiguous()
        step = repeatable(advance, window.device)
        for slot in states.unbind(1):
            step()
            slot.copy_(state)
        return states

    def _inputs(self, states: Tensor) -> Tensor:
        """What the networks read: the observed variables in their units, and the clocks."""
        clock = states[..., states.shape[-1] - self.shape.clocks :]
        return torch.cat([self.marginals.encode(states[..., : len(self.parents)]), clock], dim=-1)

    def _look(self, window: Tensor) -> tuple[Prediction, Tensor]:
        """What the parents predict, and what the non-parents add to it: f(x) - f(x * h)."""
        whole, causal = self.predictor.bound()(window)
        return causal, (whole.median - causal.median)[:, : self.residuals]

    def _observed(self, causal: Prediction, residuals: Tensor, given: Tensor) -> Tensor:
        z = self.draw(causal, self.noise(given[:, : self.noise.draws]))
        return self.marginals.decode(z + residuals if self.residuals else z)

    def lagged_graph(self) -> Tensor:
        """The actual causal graph, (lag, cause, effect) from lag 0.

        Over all lags and without the clocks, it is H in direct mode and [[H, J], [I, 0]] in
        residual mode.
        """
        n, lags = self.shape.variables, self.shape.lags
        made = n + self.residuals
        size = made + self.shape.clocks
        graph = torch.zeros(lags + 1, size, size, dtype=torch.bool)
        graph[1:, :n, :n] = self.parents.cpu()
        graph[1:, made:, :n] = True
        if self.residuals:
            graph[:lags, :n, n:made] = graph[:lags, made:, n:made] = True
            graph[1, n:made, :n] = torch.eye(n).bool()
        return graph

    def confounded(self) -> Tensor:
        """Pairs of variables that read a draw in common, (variable, variable)."""
        reads = self.noise.reads().float().cpu()
        reads = nn.functional.pad(reads, (0, 0, 0, self.residuals + self.shape.clocks))
        return (reads @ reads.T > 0).fill_diagonal_(False)
