"""The truth that holds when some variables or steps are not seen is derived here.

Think of the graph unrolled over time, with a node for each variable at each step. Its latent
projection onto the nodes that are seen has an edge for each path whose inner nodes are all unseen.
Two variables are confounded if such paths reach both from one unseen node. A dataset with regimes
is projected within each of them.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.tasks.graph.hidden_paths import Edges, through_hidden

PAIR = ("cause", "effect")
AXES = {
    "lagged_graph": ("task", "lag", *PAIR),
    "regime_graph": ("task", "regime", *PAIR),
    "regime_lagged_graph": ("task", "regime", "lag", *PAIR),
}

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class View:
    """This says which variables and steps of a task are seen."""

    variables: list[str]
    """All variables, with the hidden ones."""
    roles: list[str]
    samples: int
    steps: int
    """How many steps of each sample are seen."""
    hidden: list[str] = field(default_factory=list)
    average: int = 1
    """How many stored steps are averaged into a seen one."""
    stride: int = 1
    """How many stored steps lie from the start of one seen step to that of the next."""

    @property
    def kept(self) -> list[int]:
        """The positions of the variables that are not hidden."""
        return [place for place, name in enumerate(self.variables) if name not in self.hidden]

    @property
    def span(self) -> int:
        """How many stored steps there are up to the end of the last seen one."""
        return (self.steps - 1) * self.stride + self.average


def derive_truth(data: xr.Dataset, view: View) -> xr.Dataset:
    """Return the arrays along `cause` and `effect`, as they hold for what is in view.

    Those axes of `data` must be in the order of its variables.
    """
    truth = data[[name for name, array in data.data_vars.items() if "cause" in array.dims]]
    has_regimes = "regime_lagged_graph" in data
    if not view.hidden and view.stride == 1 and not has_regimes:
        return truth

    # As `through_hidden` has it, the hidden variables come last.
    order = view.kept + [view.variables.index(name) for name in view.hidden]
    stored = {str(name): truth[name].values[..., order, :][..., order] for name in truth.data_vars}
    if has_regimes:
        active = data["active_regime"].values[:, : view.span, None]
        occurs = (active == data["regime"].values).any(axis=1)
        stored["regime_graph"] &= occurs[..., None, None]
        stored["regime_lagged_graph"] &= occurs[..., None, None, None]
    else:
        stored["regime_graph"] = stored["graph"][:, None]
        stored["regime_lagged_graph"] = stored["lagged_graph"][:, None]

    projection = _Projection(view, has_derivatives="node" in data.coords)
    tasks = [
        projection.of_task({name: array[task] for name, array in stored.items()})
        for task in range(data.sizes["task"])
    ]
    first, *_ = tasks
    derived = xr.Dataset(
        {
            name: (AXES.get(name, ("task", *PAIR)), np.stack([task[name] for task in tasks]))
            for name in first
            if has_regimes or not name.startswith("regime_")
        }
    )
    labels = {axis: truth[axis].values[view.kept] for axis in PAIR}
    if has_regimes:
        labels["regime"] = data["regime"].values
    return derived.assign_coords(labels | {"lag": np.arange(derived.sizes["lag"])})


@dataclass(frozen=True)
class _Projection:
    """This derives the truth of one task, from arrays in which the hidden variables come last."""

    view: View
    has_derivatives: bool
    """Whether the graphs are those of a dynamical system's equations."""

    def of_task(self, stored: Arrays) -> Arrays:
        """Return each derived array. An array that has no rule here is left out."""
        view = self.view
        kept = len(view.kept)
        by_regime = stored["regime_lagged_graph"]
        graphs = np.array([self._summary(graph) for graph in stored["regime_graph"]])
        lagged = np.array([at_seen_lags(lags_of_paths(each, kept), view) for each in by_regime])
        graph = np.asarray(graphs.any(axis=0))
        derived: Arrays = {
            "graph": graph,
            "lagged_graph": np.asarray(lagged.any(axis=0)),
            "regime_graph": graphs,
            "regime_lagged_graph": lagged,
        }

        confounded = stored.get("confounded", np.zeros_like(stored["graph"]))
        induced, shared = zip(*(self._unseen(each, confounded) for each in by_regime), strict=True)
        derived["confounded"] = np.logical_or.reduce(shared)
        if view.stride > 1:
            derived["induced_graph"] = graph | np.any(induced, axis=0)

        if "direct_graph" in stored:
            derived["direct_graph"] = self._summary(stored["direct_graph"])
        if "strength" in stored:
            derived["strength"] = self._summary(stored["strength"]) * graph
        if "known" in stored:
            is_certain = self._summary(stored["graph"] & stored["known"])
            is_possible = self._summary(stored["graph"] | ~stored["known"])
            derived["known"] = is_certain | ~is_possible
        return derived

    def _summary(self, edges: NDArray[Any]) -> NDArray[Any]:
        """Project (cause, effect) onto the variables that are kept."""
        kept = len(self.view.kept)
        return through_hidden(edges, kept)[:kept, :kept]

    def _unseen(self, lagged: Edges, confounded: Edges) -> tuple[Edges, Edges]:
        """Return which pairs a path through unseen nodes joins, and which are then confounded.

        A node stands for all steps of one phase, which is the step's number modulo the stride. A
        mean does not show the steps that are in it, so with averaging no node is seen itself.
        """
        view = self.view
        variables = len(view.variables)
        kept = len(view.kept)
        is_read = np.zeros((view.stride, variables), dtype=bool)  # Its axes are (phase, variable).
        is_read[: view.average, :kept] = True
        is_unseen = ~is_read if view.average == 1 else np.ones_like(is_read)
        if self.has_derivatives and view.stride > 1:
            lagged = step_of_flow(lagged)

        itself = is_read[..., None] & np.eye(variables, kept, dtype=bool)
        onward = paths_through(lagged, is_unseen, itself)
        induced = np.asarray(onward[: view.average, :kept].any(axis=0))

        shows_in = itself | (onward & is_unseen[..., None])
        is_common_cause = is_unseen.copy()
        # A clock's value at one step tells that at every other.
        is_common_cause[:, :kept] &= np.array(view.roles)[view.kept] != "clock"
        effects = shows_in[is_common_cause]
        at_any_step = shows_in.any(axis=0)
        shared = (effects.T @ effects) | (at_any_step.T @ confounded @ at_any_step)
        return induced, shared & ~np.eye(kept, dtype=bool)


def paths_through(lagged: Edges, is_unseen: Edges, itself: Edges) -> Edges:
    """Return which seen variables each node reaches, by paths whose inner nodes are unseen.

    Args:
        lagged: The edges (lag, cause, effect).
        is_unseen: Which nodes (phase, variable) a path may pass through.
        itself: The seen variable that each node is read into, as (phase, variable, seen variable).

    Returns:
        An array (phase, variable, seen variable).
    """
    phases = len(is_unseen)
    lags = np.arange(len(lagged))
    weights = lagged.astype(np.float32)  # Products of floats are far quicker than of booleans.
    onward = np.zeros_like(itself)
    while True:
        before = onward.copy()
        for phase in reversed(range(phases)):
            later = (phase + lags) % phases
            ends = itself[later] | (onward[later] & is_unseen[later, :, None])
            onward[phase] = (weights @ ends.astype(np.float32)).any(axis=0)
        if np.array_equal(onward, before):
            return onward


def lags_of_paths(lagged: Edges, kept: int) -> Edges:
    """Project `lagged` (lag, cause, effect) onto its first variables, at the sum of a path's lags.

    This is `latent_projection` on a longer axis of lags. A quickest path passes each hidden
    variable at most once, so the axis holds it whatever the graph is.
    """
    lags, variables, _ = lagged.shape
    longest = (lags - 1) * (variables - kept + 1)
    from_hidden = lagged[1:, kept:]
    within_a_step = through_hidden(lagged[0], kept)[kept:]
    paths = np.zeros((longest + lags, kept, variables), dtype=bool)
    paths[:lags] = lagged[:, :kept]
    for lag in range(longest + 1):
        paths[lag] |= paths[lag, :, kept:] @ within_a_step
        paths[lag + 1 : lag + lags] |= paths[lag, :, kept:] @ from_hidden
    return paths[: longest + 1, :, :kept]


def at_seen_lags(lagged: Edges, view: View) -> Edges:
    """Move each edge of `lagged` (lag, cause, effect) to the first seen step that it can reach.

    An edge can leave from any step of a mean, so it may arrive in the same mean or in a later one.
    A variable is not its own cause within a seen step.
    """
    lags, variables, _ = lagged.shape
    seen = np.zeros((math.ceil((lags - 1) / view.stride) + 1, variables, variables), dtype=bool)
    for lag, steps_left in np.ndindex(lags, view.average):
        seen[math.ceil((lag - steps_left) / view.stride)] |= lagged[lag]
    seen[0] &= ~np.eye(variables, dtype=bool)
    return seen


def step_of_flow(lagged: Edges) -> Edges:
    """Turn the graph of a dynamical system's equations into that of its step.

    A variable with no cause at lag 0 is integrated, and its edges at lag 1 are terms of its
    derivative. It remembers its own value, and what reaches it passes on to other such variables
    within the same step. Both graphs have the axes (lag, cause, effect).
    """
    is_integrated = ~lagged[0].any(axis=0)
    terms = lagged[1] & is_integrated & is_integrated[:, None]
    within_a_step = through_hidden(terms, observed=0) | np.diag(is_integrated)
    step = lagged | (lagged @ within_a_step)
    step[1] |= within_a_step
    return np.asarray(step)
