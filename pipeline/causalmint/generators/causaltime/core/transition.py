"""The transition function, and the fitted generator that iterates it.

`transition` is the one definition of a step. Scheduled sampling, refinement, bias correction,
sampling, counterfactuals and the certificate all call it.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core.marginals import Marginals
from causalmint.generators.causaltime.core.network import Predict, Prediction, Predictor

NoiseKind = Literal["independent", "shared"]

NOISE_BOUND = 5.0
FLOW_SEGMENTS = 160
VOLATILITY_FACTORS = 4
LOADING_GAIN = 4.0  # The loadings start from a guess, so they must learn faster than the rest.
CAPTURE = {"cpu": False, "cuda": True}


class Step(NamedTuple):
    """This is the result of one transition, to step t."""

    x: Tensor
    """The observed variables as they are released, (batch, variable)."""
    z: Tensor
    """The same in the model's units."""
    residuals: Tensor | None
    """The residual series r[t - 1] that acted on them, if any did."""
    window: Tensor
    """The window that ends at t, from which the next step follows."""


def transition(
    predict: Predict,
    window: Tensor,
    clocks: Tensor,
    *,
    passes: int = 1,
    current: Tensor | None = None,
    error: Callable[[Prediction], Tensor] | None = None,
    marginals: Marginals | None = None,
    residuals: Tensor | None = None,
    intervene: Callable[[Tensor], Tensor] | None = None,
    fitting: bool = False,
) -> Step:
    """Make step t from the window before it, by the equations of Cheng et al. (2024).

    With w the window, and h the column of H that marks the parents of variable i:

        r[t - 1, i] = f_i(w) - f_i(w * h)
        z[t, i]     = f_i(w * h) + e_i(w * h, noise[t]) + r[t - 1, i]
        x[t, i]     = decode_i(z[t, i])

    Direct mode has no r. The next window holds encode(x[t]), so the released value is the whole
    state. With same-step edges, f also reads encode(x[t]). Those have no cycle, so the equations
    are solved by evaluating them again: each pass settles one more variable on every path.

    This function runs inside CUDA graphs, and must keep to the rules of `cuda_graphed`.

    Args:
        predict: It gives f, and the distribution of e.
        window: (batch, lag, variable then clock) in the model's units, oldest step first.
        clocks: The clocks at step t, (batch, clock).
        passes: The number of variables on the longest path of same-step edges.
        current: Stored values of encode(x[t]), for the first pass to read its same-step causes in.
        error: It gives e from the predicted distribution. Without it, the step is the median.
        marginals: Without them, the step is neither decoded nor bounded, and x is z.
        residuals: Stored values of r[t - 1], to use in place of their equation.
        intervene: It replaces some of x[t], before that is fed back.
        fitting: A fit needs no residual series, so f(w) then stands for f(w * h) + r, which it
            equals but for rounding. Gradients then pass straight through `decode`, except where a
            variable is on a point mass: pushing there changes nothing, so it would never stop.
    """
    for _ in range(passes):
        terms = predict(window, current)
        prediction = terms.whole if fitting else terms.causal
        if residuals is None and not fitting:
            residuals = terms.residuals()

        z = prediction.median
        if error is not None:
            z = z + error(prediction)
        if residuals is not None:
            z = z + residuals

        x = z if marginals is None else marginals.decode(z.detach())
        if intervene is not None:
            x = intervene(x)

        fed_back = x if marginals is None else marginals.encode(x)
        if fitting and marginals is not None:
            fed_back = fed_back + (z - z.detach()) * ~marginals.on_point_mass(x)
        current = fed_back
    newest = torch.cat([fed_back, clocks], dim=1)
    return Step(x, fed_back, residuals, _slide(window, newest))


def _slide(window: Tensor, newest: Tensor) -> Tensor:
    """Drop the oldest step of a window, and append `newest` (batch, variable then clock)."""
    return torch.cat([window[:, 1:], newest[:, None]], dim=1)


class Noise(nn.Module):
    """This turns independent standard normal draws into the noise u of each variable.

        u = flow(mixing @ own draws) * exp(loadings @ factor draws), with unit variance

    Shared noise has a Gaussian copula, and volatility factors that last one step, so that
    variables are calm or volatile together. Independent noise has the flow alone.
    """

    flow: Tensor
    """Each variable's flow at evenly spaced points within `NOISE_BOUND`, (variable, point)."""
    largest: Tensor
    """The size that no error exceeds, in the model's units, (variable,)."""

    def __init__(self, variables: int, kind: NoiseKind) -> None:
        super().__init__()
        self.shared = kind == "shared"
        self.draws = variables + VOLATILITY_FACTORS if self.shared else variables
        points = torch.linspace(-NOISE_BOUND, NOISE_BOUND, FLOW_SEGMENTS + 1)
        self.register_buffer("flow", points.repeat(variables, 1))
        self.register_buffer("largest", torch.zeros(variables))
        if self.shared:
            self.mixing = nn.Parameter(torch.eye(variables))
            self.loadings = nn.Parameter(torch.zeros(variables, VOLATILITY_FACTORS))

    def forward(self, draws: Tensor) -> Tensor:
        """Return u (batch, variable) for `draws` (batch, draw), in which the factors come last."""
        if not self.shared:
            return self._apply_flow(draws)
        own, factors = draws.split([len(self.flow), VOLATILITY_FACTORS], dim=1)
        u = self._apply_flow(own @ nn.functional.normalize(self.mixing, dim=1).T)
        loadings = LOADING_GAIN * self.loadings
        volatility = (factors @ loadings.T - loadings.square().sum(dim=1)).exp()
        return torch.clamp(u * volatility, -NOISE_BOUND, NOISE_BOUND)

    def error(self, prediction: Prediction, u: Tensor) -> Tensor:
        """Return what the noise `u` adds to the predicted median, (batch, variable)."""
        return prediction.error(u).clamp(-self.largest, self.largest)

    def dependence(self) -> Tensor:
        """Return which draws reach each variable, as booleans (variable, draw)."""
        if self.shared:
            reached = torch.cat([self.mixing, self.loadings], dim=1) != 0
        else:
            reached = torch.eye(len(self.flow), dtype=torch.bool, device=self.flow.device)
        return reached & (self.largest > 0)[:, None]

    def _apply_flow(self, normal: Tensor) -> Tensor:
        """Interpolate each variable's flow linearly, at `normal` (batch, variable)."""
        bounded = normal.T.clamp(-NOISE_BOUND, NOISE_BOUND)
        position = (bounded + NOISE_BOUND) * (FLOW_SEGMENTS / 2 / NOISE_BOUND)
        return interpolate_at(self.flow, position).T


def interpolate_at(table: Tensor, position: Tensor) -> Tensor:
    """Interpolate each row of `table` linearly at fractional indices, and extrapolate its ends."""
    segment = position.detach().long().clamp(0, table.shape[1] - 2)
    below = table.gather(1, segment)
    above = table.gather(1, segment + 1)
    return torch.lerp(below, above, position - segment)


class Intervention(NamedTuple):
    """From `step` on, the variable `target` equals `value`. Each part is (sample,)."""

    target: Tensor
    value: Tensor
    step: Tensor

    def apply(self, x: Tensor, t: Tensor) -> Tensor:
        """Return `x` (sample, variable) at step `t`, with the interventions that have begun."""
        is_target = self.target[:, None] == torch.arange(x.shape[1], device=x.device)
        has_begun = (self.step <= t)[:, None]
        return torch.where(is_target & has_begun, self.value[:, None], x)


class CausalTime(nn.Module):
    """A fitted generator holds all that `transition` needs, and knows its own causal graph.

    Its state is what is released: the observed variables in the source's units, then any residual
    series in the model's, and then any clocks, which every equation reads. Its exogenous inputs
    are standard normal draws, and then the clocks. Hidden drivers are observed variables to it.
    """

    parents: Tensor
    """The hypothetical graph H, (cause, effect)."""

    def __init__(
        self, marginals: Marginals, predictor: Predictor, noise: Noise, parents: Tensor
    ) -> None:
        super().__init__()
        self.marginals = marginals
        self.predictor = predictor
        self.noise = noise
        self.shape = predictor.causal.shape
        self.register_buffer("parents", parents)

    @property
    def residual_count(self) -> int:
        """The number of residual series: one for each observed variable, or none."""
        return 0 if self.predictor.whole is None else self.shape.variables

    @torch.inference_mode()
    def run(
        self, window: Tensor, exogenous: Tensor, intervention: Intervention | None = None
    ) -> Tensor:
        """Return the states (batch, step, variable) that follow `window`, in the model's units.

        There is one for each step of `exogenous` (batch, step, draw then clock). The residual
        series r[t] come out of the transition to t + 1, so the networks run once a step.
        """
        batch, steps, _ = exogenous.shape
        observed_columns, residual_columns, clock_columns = self._columns()
        states = window.new_empty(batch, steps, clock_columns.stop)
        states[..., clock_columns] = exogenous[..., self.noise.draws :]

        predict = self.predictor.bind()
        window = window.clone()
        t = torch.zeros(1, dtype=torch.long, device=window.device)
        x = window.new_empty(batch, self.shape.variables)
        residuals = window.new_empty(batch, self.residual_count)
        intervene = None if intervention is None else partial(intervention.apply, t=t)

        def advance() -> None:
            inputs = exogenous.index_select(1, t).squeeze(1)
            step = self._transition(predict, window, inputs, intervene=intervene)
            window.copy_(step.window)
            x.copy_(step.x)
            if step.residuals is not None:
                residuals.copy_(step.residuals)
            t.add_(1)

        advance_once = cuda_graphed(advance, window.device)
        for number in range(steps):
            advance_once()
            states[:, number, observed_columns] = x
            if number > 0:
                states[:, number - 1, residual_columns] = residuals
        states[:, -1, residual_columns] = self._residuals(window)
        return states

    @torch.no_grad()
    def step(self, history: Tensor, exogenous: Tensor, current: Tensor) -> Tensor:
        """Evaluate each variable's equation on given states, and return (batch, variable).

        `history` is (batch, lag, variable), and `exogenous` is (batch, draw then clock). What
        an equation reads of its own step, it takes from `current` (batch, variable). So every
        change in the result is a direct effect, which is what the certificate measures.
        """
        _, residual_columns, _ = self._columns()
        window = self._encode(history)
        stored = history[:, -1, residual_columns] if self.residual_count else None
        from_parents = Predictor(self.predictor.causal).bind()  # With r stored, f(w) is not needed.
        newest = self._encode(current)
        z = newest[:, : self.shape.variables]
        step = self._transition(from_parents, window, exogenous, current=z, residuals=stored)
        residuals = self._residuals(_slide(window, newest))
        return torch.cat([step.x, residuals, exogenous[:, self.noise.draws :]], dim=1)

    def window_after(self, window: Tensor, states: Tensor) -> Tensor:
        """Return the window from which to go on, once `run` has made `states` from `window`."""
        lags = self.shape.lags
        return torch.cat([window, self._encode(states[:, -lags:])], dim=1)[:, -lags:]

    def lagged_graph(self) -> Tensor:
        """Return the actual causal graph, (lag, cause, effect) from lag 0.

        Over all lags and without the clocks, it is H in direct mode and [[H, J], [I, 0]] in
        residual mode, where J is all ones and I is the identity.
        """
        observed, residuals, clocks = self._columns()
        lags = self.shape.lags
        graph = torch.zeros(lags + 1, clocks.stop, clocks.stop, dtype=torch.bool)
        inputs = self.predictor.causal.lagged_inputs(self.parents)
        graph[:, observed, observed] = inputs[:, observed]
        graph[:, clocks, observed] = inputs[:, observed.stop :]
        if self.residual_count:
            graph[:lags, observed, residuals] = True
            graph[:lags, clocks, residuals] = True
            graph[1, residuals, observed] = torch.eye(self.residual_count).bool()
        return graph

    def noise_graph(self) -> Tensor:
        """Return which draws each variable reads, (draw, variable)."""
        noiseless = self.residual_count + self.shape.clocks
        return nn.functional.pad(self.noise.dependence().T.cpu(), (0, noiseless))

    def _columns(self) -> tuple[slice, slice, slice]:
        """Return where a state holds the observed variables, the residual series and the clocks."""
        observed = slice(0, self.shape.variables)
        residuals = slice(observed.stop, observed.stop + self.residual_count)
        return observed, residuals, slice(residuals.stop, residuals.stop + self.shape.clocks)

    def _transition(
        self,
        predict: Predict,
        window: Tensor,
        exogenous: Tensor,
        current: Tensor | None = None,
        residuals: Tensor | None = None,
        intervene: Callable[[Tensor], Tensor] | None = None,
    ) -> Step:
        """Call `transition` with this generator's noise and marginals.

        With `current` the same-step causes are given, so one pass is all that it takes.
        """
        draws, clocks = exogenous.tensor_split([self.noise.draws], dim=1)
        return transition(
            predict,
            window,
            clocks,
            passes=self.predictor.causal.passes if current is None else 1,
            current=current,
            error=partial(self.noise.error, u=self.noise(draws)),
            marginals=self.marginals,
            residuals=residuals,
            intervene=intervene,
        )

    def _encode(self, states: Tensor) -> Tensor:
        """Return what the networks read of `states`: z, and then the clocks."""
        observed, _, clocks = self._columns()
        z = self.marginals.encode(states[..., observed])
        return torch.cat([z, states[..., clocks]], dim=-1)

    def _residuals(self, window: Tensor) -> Tensor:
        """Return the residual series at the window's last step. Direct mode has no columns."""
        residuals = self.predictor.bind()(window).residuals() if self.residual_count else None
        return window.new_empty(len(window), 0) if residuals is None else residuals


def cuda_graphed(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Return a function that does `work` once a call, from a CUDA graph after the first call.

    On a GPU, launching small kernels takes longer than they do. A replay runs no Python, so `work`
    must keep its state in tensors that it changes in place. It must never read their values, or
    copy from the host. On a CPU, `work` is returned as it is.
    """
    if not CAPTURE[device.type]:
        return work
    graph: torch.cuda.CUDAGraph | None = None

    def call() -> None:
        nonlocal graph
        if graph is not None:
            graph.replay()
            return
        graph = torch.cuda.CUDAGraph()
        stream = _side_stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()
            stream.synchronize()
            torch.cuda.empty_cache()  # Otherwise the memory of each dropped graph stays reserved.
            # Other threads write stores and draw noise meanwhile.
            graph.capture_begin(capture_error_mode="thread_local")
            work()
            graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)

    return call


@cache
def _side_stream() -> torch.cuda.Stream:
    """Return the stream for captures. There is only one, since each keeps its own memory."""
    return torch.cuda.Stream()
