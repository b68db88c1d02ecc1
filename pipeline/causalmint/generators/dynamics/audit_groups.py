"""An audit checks here that the tasks' groups, which decide the split, are the seed's."""

import math
from collections import Counter
from itertools import chain, combinations, product

import numpy as np

from causalmint.generators.dynamics.params import (
    Chaotic,
    Coupled,
    DynamicsModel,
    Enso,
    Formulas,
    GridPoint,
    Lorenz96,
    Oscillators,
)
from causalmint.generators.interface import (
    MODEL_JSON,
    OTHER_LIBRARIES,
    Unchecked,
    Verdict,
)
from causalmint.schema.layout import STORE

WHICH_LEFT_OUT = "These need `fit` to be run again, to tell which networks it left out."
NOT_THE_SEEDS = f"The groups in {MODEL_JSON} are not those that the seed gives."
NOT_THE_GRID = f"The tasks in {MODEL_JSON} are not the recipe's, less those that are left out."

MOST_SLOTS_TRIED = 1_000_000  # This is over all the ways in which networks can have been left out.

Slot = tuple[int, int]
"""This is the number of a graph, and that of its grid point."""


def check_groups(description: DynamicsModel, same_shuffle: bool) -> Verdict:
    """Check that the groups, which decide the split, are the seed's, or list both as unchecked.

    `same_shuffle` says that the numpy which ran `fit` shuffles as the installed one does.
    """
    if not _is_a_shuffle(description):
        return Verdict([NOT_THE_SEEDS])
    possible = _possible_groups(description)
    if possible is None:
        return _groups_unchecked(WHICH_LEFT_OUT)
    if not possible:
        return Verdict([NOT_THE_GRID])
    if tuple(description.groups) in possible:
        return Verdict() if len(possible) == 1 else _groups_unchecked(WHICH_LEFT_OUT)
    return Verdict([NOT_THE_SEEDS]) if same_shuffle else _groups_unchecked(OTHER_LIBRARIES)


def _groups_unchecked(reason: str) -> Verdict:
    listed = [Unchecked(MODEL_JSON, "groups", reason), Unchecked(STORE, "split", reason)]
    return Verdict(unchecked=listed)


def _is_a_shuffle(description: DynamicsModel) -> bool:
    """Say whether any random stream at all can give these groups."""
    params = description.params
    groups = description.groups
    if isinstance(params, Chaotic | Formulas):
        # Each system is one group, at every level of noise.
        names = description.settings["system"]
        by_name = dict(zip(names, groups, strict=True))
        return groups == [by_name[name] for name in names] and _is_permutation([*by_name.values()])
    if not _is_permutation(groups):
        return False
    if not isinstance(params, Coupled):
        return True
    # Groups are shuffled only among the grid points of one graph, and alike for every graph.
    points = len(params.grid())
    if description.left_out:
        return all(abs(group - task) < points for task, group in enumerate(groups))
    return all(
        group == groups[task % points] + task // points * points
        for task, group in enumerate(groups)
    )


def _is_permutation(values: list[int]) -> bool:
    return sorted(values) == list(range(len(values)))


def _possible_groups(description: DynamicsModel) -> set[tuple[int, ...]] | None:
    """Return all groups that `fit` can have drawn here, or None if they are too many to try."""
    params = description.params
    if isinstance(params, Chaotic | Formulas):
        names = list(dict.fromkeys(description.settings["system"]))
        group_of = dict(zip(names, _shuffled(len(names), params.seed), strict=True))
        return {tuple(group_of[name] for name in description.settings["system"])}
    if isinstance(params, Coupled):
        return _possible_for_networks(description, params)
    if isinstance(params, Oscillators):
        return {tuple(range(len(params.levels)))}
    if isinstance(params, Lorenz96):
        return {tuple(range(len(params.settings())))}
    if isinstance(params, Enso):
        return {tuple(_shuffled(len(params.decoupled), 0))}
    return {(0,)}


def _possible_for_networks(
    description: DynamicsModel, params: Coupled
) -> set[tuple[int, ...]] | None:
    """Try each way to leave networks out, since `left_out` names only their grid points."""
    grid = params.grid()
    graphs = range(params.graphs)
    missing = _missing_by_point(description.left_out, grid, params.graphs)
    slots = list(product(graphs, range(len(grid))))
    if missing is None or len(description.groups) != len(slots) - sum(missing):
        return set()
    ways = math.prod(math.comb(params.graphs, count) for count in missing)
    if ways > 1 and ways * len(slots) > MOST_SLOTS_TRIED:
        return None
    choices = [combinations(product(graphs, [point]), count) for point, count in enumerate(missing)]
    possible = set()
    for choice in product(*choices):
        dropped = set(chain.from_iterable(choice))
        kept = [slot for slot in slots if slot not in dropped]
        if all(_can_be(description, task, grid[point]) for task, (_, point) in enumerate(kept)):
            possible.add(_groups_of(kept, _shuffled(len(grid), params.seed)))
    return possible


def _missing_by_point(left_out: list[str], grid: list[GridPoint], graphs: int) -> list[int] | None:
    """Count the networks that each grid point lacks. Return None if `fit` cannot have said so."""
    subjects = Counter(line.split(":")[0] for line in left_out)
    known = set()
    missing = []
    for point in grid:
        whole_level = f"noise {point.noise:g}"
        one_graph = f"a graph with {point}"
        known |= {whole_level, one_graph}
        missing.append(graphs if whole_level in subjects else subjects[one_graph])
    if subjects.keys() - known or max(missing) > graphs:
        return None
    return missing


def _can_be(description: DynamicsModel, task: int, point: GridPoint) -> bool:
    """Say whether a task's settings can have come from a grid point.

    A lone driver comes out either as of its type and without noise, or as chaotic.
    """
    otherwise = point._replace(drivers="chaotic", noise=0.0)
    return all(
        description.settings[name][task] in (getattr(point, name), getattr(otherwise, name))
        for name in GridPoint._fields
    )


def _groups_of(kept: list[Slot], order: list[int]) -> tuple[int, ...]:
    """Number the slots by graph, and within a graph by the places of their points in `order`."""
    place_of = {point: place for place, point in enumerate(order)}
    keys = [(graph, place_of[point]) for graph, point in kept]
    group_of = {key: group for group, key in enumerate(sorted(keys))}
    return tuple(group_of[key] for key in keys)


def _shuffled(count: int, seed: int) -> list[int]:
    return list(np.random.default_rng(seed).permutation(count).tolist())
