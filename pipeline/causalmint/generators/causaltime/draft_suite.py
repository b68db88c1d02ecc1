"""A suite is drafted here: many graphs over one source, in its shape, and under conditions.

Every default of `causalmint add --suite` is a constant of this module. The section "A suite" of
docs/adding.md tabulates them.
"""

import math
from typing import Any

import numpy as np
import xarray as xr

from causalmint.generators.causaltime.core.graphs import edges_at
from causalmint.generators.causaltime.draft import SETTLING, WIDE
from causalmint.generators.causaltime.draft_clocks import draft_clocks
from causalmint.generators.causaltime.params import CausalTimeParams, footprint
from causalmint.tables.episodes import (
    episode_lengths,
    fitted_part,
    minimum_group_size,
    subjects_of,
)

TASKS = 40
SPLIT = {"train": 0.25, "validation": 0.25, "test": 0.5}
MODEL: dict[str, Any] = {"edge_lags": 2, "adaptation": {}}
WITHIN_A_STEP = {"same_step": 1.0, "noise": "independent"}
"""In a trial on seven real systems, these two together ranked the methods most as those do."""
GRAPH = {"temperature": 4.0}
PARENTS = 1.15
"""A graph has so many times the edges of a tree, which is about as sparse as real systems are."""
GRAPHS_PER_TASK = 10
"""Graphs get more edges until so many exist for each task, since unlikely ones are seldom drawn."""

LENGTH = (30, 2500)
"""The fewest and the most steps of a sample."""
STEPS = (500, 10_000)
"""The fewest and the most steps of a task."""

MIXED = {"sensor_lag": 1, "noise": 0.2}
"""Of the mixes in the same trial, this one agreed best."""
NOISE = (0.5, 1.0)
GAPS = (0.05, 0.5)
"""A source's own share of gaps is kept between these, and rounded to a multiple of the first."""
OTHER_GAPS = 0.1
"""This share is for a source that has next to none."""
HIDDEN_SHARE = 0.2
FEWEST_SEEN = 3
COARSER = 3
"""So many steps are averaged, or make way for one."""
SHORTER = 4
"""The condition `length` leaves one step in so many."""
SHORTEST_SAMPLE = 15
FEWEST_STEPS_SEEN = 150
"""No condition leaves a task fewer steps than this, or a sample fewer than `SHORTEST_SAMPLE`."""

SHARED_SECONDS = 30
TASK_SECONDS = 0.5
VARIABLE_SECONDS = 0.2
STEP_SECONDS = 0.0002
"""A task takes so much CPU time. Each variable adds to it, and more for each step of a sample."""


def as_suite(entry: dict[str, Any], real: xr.Dataset) -> dict[str, Any]:
    """Return a suite in place of the entry that was drafted for one graph."""
    variables = real.sizes["variable"]
    model = entry["model"] | {"graph": _random_graphs(variables), **MODEL}
    # The trial of `WITHIN_A_STEP` had the cycles alone, with neither drift nor harmonics.
    model["clocks"] = draft_clocks(real, fitted_part(real, model["lags"]))
    model.pop("harmonics", None)
    model["refinement"] = {"updates": 400 if variables <= WIDE else 100, "settling": SETTLING}
    if variables <= WIDE:
        model |= WITHIN_A_STEP
    if variables == 3:
        model["same_step"] = 0.5  # Edges within a step form no cycle, which leaves only six graphs.
    model["edge_lags"] = min(model["edge_lags"], model["lags"])
    count, length = _shape(real)
    gaps = _gaps(fitted_part(real, model["lags"]), minimum_group_size(real))
    sample = {
        "count": count,
        "length": length,
        "seed": 0,
        "split": dict(SPLIT),
        "conditions": _conditions(variables, count, length, gaps),
    }
    return entry | {"model": model, "sample": sample}


def describe_suite(params: CausalTimeParams, variables: int) -> list[str]:
    """Say what a suite holds, what it will cost, and whether it had to be smaller than usual."""
    tasks = params.model.tasks
    _, labels = params.sample.labels(tasks)
    sample = params.sample
    seconds = TASK_SECONDS + variables * (VARIABLE_SECONDS + STEP_SECONDS * sample.length)
    minutes = math.ceil((SHARED_SECONDS + tasks * seconds) / 60)
    sizes = footprint(params, variables)
    megabytes = math.ceil((sizes.store + sizes.parquet) / 1e6)
    notes = [
        f"The suite has {tasks:,} graphs, of which {labels.count('test'):,} are for testing. Each "
        f"has {sample.count:,} sample(s) of {sample.length:,} steps, which are published clean and "
        f"under {len(sample.conditions)} conditions.",
        f"Expect it to take about {minutes:,} minute(s) of one core, and {megabytes:,} MB.",
    ]
    drafted = _random_graphs(variables)["tasks"]
    if tasks == drafted < TASKS:
        notes.append(
            f"Warning: {variables} variables allow too few different graphs for {TASKS} tasks, so "
            f"there are {tasks}. Scores will be uncertain, and a guess from the other graphs is "
            "no fair control."
        )
    return notes


def _random_graphs(variables: int) -> dict[str, Any]:
    """Return the block `graph`, with no more tasks than different graphs can be drawn."""
    pairs = variables * (variables - 1)
    density = round(PARENTS / variables, 4)
    edges = edges_at(density, variables)
    while math.comb(pairs, edges) < GRAPHS_PER_TASK * TASKS and edges < pairs // 2:
        edges += 1
        density = round(edges / pairs, 3)
    graphs = math.comb(pairs, edges)
    tasks = min(TASKS, max(3 * graphs // 5, 2))
    return {"method": "random", "tasks": tasks, "density": density, **GRAPH}


def _shape(real: xr.Dataset) -> tuple[int, int]:
    """Return the number and the length of a task's samples.

    The length is the episodes' mean, since a median or a maximum would be one person's. It follows
    from the numbers of episodes and of steps, which every datasheet gives.
    """
    lengths = episode_lengths(real["x"].values)
    length = int(np.clip(round(lengths.mean()), *LENGTH))
    fewest, most = STEPS
    return int(np.clip(len(lengths), math.ceil(fewest / length), most // length)), length


def _gaps(part: xr.Dataset, group_size: int) -> dict[str, Any]:
    """Return the condition whose gaps are like those of a source.

    They are in runs if a gap is clearly likelier after another one. The gaps of fewer than
    `group_size` subjects are nobody else's business, and are passed over.
    """
    x = part["x"].values
    is_inside = np.arange(x.shape[1]) < episode_lengths(x)[:, None]
    is_gap = np.isnan(x) & is_inside[..., None]
    share = is_gap.sum() / (is_inside.sum() * x.shape[2])
    least, most = GAPS
    subjects = np.unique(subjects_of(part)[is_gap.any(axis=(1, 2))])
    if share < least / 2 or len(subjects) < group_size:
        return {"gaps": OTHER_GAPS}
    condition: dict[str, Any] = {"gaps": round(min(round(share / least) * least, most), 2)}
    share_after_a_gap = (is_gap[:, 1:] & is_gap[:, :-1]).sum() / is_gap.sum()
    if share_after_a_gap > share + (1 - share) / 3:
        condition["gap_pattern"] = "runs"
    return condition


def _conditions(
    variables: int, count: int, length: int, gaps: dict[str, Any]
) -> list[dict[str, Any]]:
    """Return each condition that leaves enough to learn from, and last the mixed one."""
    conditions = [*({"noise": level} for level in NOISE), gaps]
    hidden = min(max(round(HIDDEN_SHARE * variables), 1), variables - FEWEST_SEEN)
    if hidden > 0:
        conditions.append({"hide": hidden})
    coarse_length = length // COARSER
    if coarse_length >= SHORTEST_SAMPLE and count * coarse_length >= FEWEST_STEPS_SEEN:
        conditions += [{"average": COARSER}, {"subsample": COARSER}]
    if count * length // SHORTER >= FEWEST_STEPS_SEEN:
        conditions.append({"length": count * length // SHORTER})
    return [*conditions, dict(MIXED)]
