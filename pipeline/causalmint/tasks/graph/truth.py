"""`GraphTasks` holds some tasks of a dataset: the series that methods get, and the true graphs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.evaluation.statistics import Flags, Floats
from causalmint.methods.preparing import filled
from causalmint.schema.scores import Level
from causalmint.tasks.graph.conditions import applied_to
from causalmint.tasks.graph.splits import systems_of

PERTURBATION = 1e-7  # This is about the relative spacing of float32.


@dataclass(frozen=True, eq=False)
class GraphTasks:
    """These are tasks whose graphs are between the observed variables, or between their nodes.

    The truth is `direct_graph` where there is one, and otherwise `graph`. An edge between two
    nodes has the largest value of those between their variables.
    """

    data: xr.Dataset
    """The tasks, with `cause` and `effect` in the order of `variable`."""
    diagonal: bool
    """Whether self-edges are scored."""
    by: Level
    perturbation: int | None = None
    """A seed for moving each value of the series by about its last bit."""

    def __len__(self) -> int:
        return self.data.sizes["task"]

    def select(self, positions: list[int] | NDArray[Any]) -> Self:
        """Return the tasks at these positions, or under this mask."""
        return replace(self, data=self.data.isel(task=positions))

    @cached_property
    def numbers(self) -> list[int]:
        """The number that the dataset gives each task."""
        return list(self.data["task"].values.tolist())

    @cached_property
    def systems(self) -> NDArray[np.intp]:
        """The system of each task. Tasks that share one are not independent."""
        return systems_of(self.data)

    @cached_property
    def observed(self) -> NDArray[np.intp]:
        """The positions of the observed variables among all."""
        return np.flatnonzero(self.data["role"].values == "observed")

    @cached_property
    def members(self) -> list[NDArray[np.intp]]:
        """For each scored variable or node, its positions among the observed variables."""
        labels = self.data[self.by].values[self.observed].tolist()
        return [np.flatnonzero(np.equal(labels, label)) for label in dict.fromkeys(labels)]

    @cached_property
    def graph_by_variable(self) -> Flags:
        """The true graphs (task, cause, effect) between the observed variables."""
        return self._edges("direct_graph" if "direct_graph" in self.data else "graph")

    @cached_property
    def graph(self) -> Flags:
        """The true graphs (task, cause, effect)."""
        return self.to_level(self.graph_by_variable)

    @cached_property
    def lagged_graph(self) -> Flags:
        """The true graphs by lag, as (task, lag, cause, effect)."""
        lagged = self._edges("lagged_graph")
        if "direct_graph" in self.data:
            # A path through a hidden variable takes two steps or more.
            lagged = lagged & (self.data["lag"].values < 2)[:, None, None]
        return self.to_level(lagged)

    @cached_property
    def longest_lag(self) -> int:
        """The longest lag at which edges are scored by lag.

        `observe` lengthens the axis `lag` for the paths through what it hides. Scores are compared
        between its levels, so they keep to the lags of the system itself.
        """
        applied = applied_to(self.data)
        return applied.lags if applied else self.data.sizes["lag"] - 1

    @cached_property
    def scored(self) -> Flags:
        """Which pairs (task, cause, effect) count.

        A pair is left open if the store says that its truth is not known, or if it is joined only
        through a hidden variable. To find that path is neither required nor wrong.
        """
        is_open = self._edges("graph") & ~self.graph_by_variable
        if "known" in self.data:
            is_open |= ~self._edges("known")
        is_known_edge = self.to_level(self.graph_by_variable & ~is_open)
        is_settled = is_known_edge | ~self.to_level(is_open)
        is_asked = ~np.eye(len(self.members), dtype=bool) | self.diagonal
        return np.asarray(is_settled & is_asked)

    @cached_property
    def confounded(self) -> Flags | None:
        """Which pairs (task, cause, effect) have a hidden common cause, if any has."""
        if "confounded" not in self.data:
            return None
        confounded = self.to_level(self._edges("confounded"))
        return confounded if (confounded & self.scored).any() else None

    @cached_property
    def induced(self) -> Flags | None:
        """Which pairs (task, cause, effect) are joined through unseen steps, if there are such."""
        return self.to_level(self._edges("induced_graph")) if "induced_graph" in self.data else None

    @cached_property
    def strength(self) -> Floats | None:
        """The certified strength of each edge (task, cause, effect), if the store has it."""
        return self.to_level(self._edges("strength")) if "strength" in self.data else None

    def series(self, position: int) -> tuple[Floats, Flags]:
        """Return one task's series (sample, time, variable) with gaps filled, and where those are.

        The series are `measured` where the store has it, and otherwise `x`.
        """
        name = "measured" if "measured" in self.data else "x"
        x = self.data[name].variable[position].values.astype(np.float64)
        missing = np.isnan(x)
        if missing.any():
            x = filled(x)
        if self.perturbation is not None:
            x = perturbed(x, self.perturbation, position)
        return x, missing

    def observed_series(self, position: int) -> Floats:
        """Return one task's filled series (sample, time, variable) of the observed variables."""
        x, _ = self.series(position)
        return x[..., self.observed]

    def to_level(self, edges: NDArray[Any]) -> NDArray[Any]:
        """Turn (..., cause, effect) between observed variables into nodes, if those are scored."""
        if self.by == "node":
            for axis in (-1, -2):
                by_node = [edges.take(members, axis).max(axis) for members in self.members]
                edges = np.stack(by_node, axis)
        return edges

    def _edges(self, name: str) -> NDArray[Any]:
        """Return an array (task, ..., cause, effect) of the store, between observed variables."""
        return np.asarray(self.data[name].values[..., self.observed, :][..., self.observed])


def perturbed(x: Floats, seed: int, position: int) -> Floats:
    """Move each value of the task at `position` by about the last bit of a float32."""
    noise = np.random.default_rng([seed, position]).normal(size=x.shape)
    return x * (1 + PERTURBATION * noise)
