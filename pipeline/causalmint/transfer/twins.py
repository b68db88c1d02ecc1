"""Twins of a table are simulations with known graphs, on which methods behave as on the table.

Their conditions are found by approximate Bayesian computation: many are simulated, and those whose
behaviour is nearest the table's are kept. That needs no truth.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Flags, Floats
from causalmint.methods.preparing import RIDGE, filled, standardised
from causalmint.methods.series.ensemble import DIRECTED, log_evidence
from causalmint.transfer.simulation import Simulation, TableDynamics, TwinConditions

MOST_STEPS = 5000
"""Twins copy no more of a table than this many steps."""
LAGS = (3, 1)
"""Behaviour is measured at the first of these lags that the table has enough rows for."""
ROUNDS = 4
CANDIDATES = 50
"""At least so many twins are simulated in each round."""
SURVIVORS = 10
"""The conditions of so many of the nearest twins are varied in the next round."""
STEP = 0.2
"""A condition moves by about this share of its range, from one round to the next."""


@dataclass(frozen=True, eq=False)
class Twin:
    """A twin has the shape and the gaps of its table, and a random graph."""

    x: Floats
    """The series (sample, time, variable), with the gaps filled."""
    graph: Flags
    """The true graph (cause, effect)."""
    conditions: TwinConditions
    is_matched: bool
    """Whether its conditions were chosen to make it behave like the table."""


def make_twins(x: Floats, count: int, seed: int, rounds: int = ROUNDS, **held: Any) -> list[Twin]:
    """Return twins of a table (sample, time, variable), whose gaps are NaN.

    With no `rounds` of matching, or too few rows for any lags, their conditions are drawn without
    regard to the table.
    `held` gives some of `TwinConditions` fixed values.
    """
    _, _, variables = x.shape
    if variables < 2:
        raise CausalmintError("A twin needs two variables or more, since it has an edge.")
    is_gap = np.isnan(x)
    table = filled(x)
    dynamics = TableDynamics(table)
    rng = np.random.default_rng(seed)
    lags = _lags_that_fit(table) if rounds else None

    def twin_at(point: Floats, number: int) -> Twin:
        conditions = replace(TwinConditions.at(point), **held)
        simulation = Simulation(dynamics, conditions, np.random.default_rng([seed, number]))
        series = simulation.series()
        if is_gap.any():
            series = filled(np.where(is_gap, np.nan, series))
        return Twin(series, simulation.graph, conditions, is_matched=lags is not None)

    candidates = max(CANDIDATES, 2 * count)
    proposed = rng.random((candidates, len(fields(TwinConditions))))
    if lags is None:
        return [twin_at(point, number) for number, point in enumerate(proposed[:count])]

    wanted = behaviour(table, lags)
    points: list[Floats] = []
    behaviours = []
    for _ in range(rounds):
        for point in proposed:
            behaviours.append(behaviour(twin_at(point, len(points)).x, lags))
            points.append(point)
        scale = np.std(behaviours[:candidates], axis=0) + RIDGE
        distances = np.abs((np.array(behaviours) - wanted) / scale).mean(axis=1)
        nearest = np.argsort(distances, kind="stable")
        survivors = np.array(points)[rng.choice(nearest[:SURVIVORS], candidates)]
        proposed = _reflected(survivors + STEP * rng.normal(size=survivors.shape))
    # The series are simulated again, so that only those that are kept are ever held at once.
    return [twin_at(points[number], number) for number in rng.permutation(nearest[:count]).tolist()]


def behaviour(x: Floats, lags: int) -> Floats:
    """Describe how the ensemble's members behave on a table, in numbers that need no truth.

    These say how much each member finds, how far it tells an edge from its reverse, how far the
    members agree, and how smooth the series are.
    """
    _, _, variables = x.shape
    is_pair = ~np.eye(variables, dtype=bool)
    numbers = []
    ranks = []
    for name, evidence in log_evidence(x, lags).items():
        strongest_cause = np.where(is_pair, evidence, -np.inf).max(axis=0)
        numbers += [np.median(evidence[is_pair]), strongest_cause.mean()]
        ranks.append(rankdata(evidence[is_pair]))
        if name in DIRECTED:
            either_way = np.maximum(evidence, evidence.T)[is_pair]
            strongest = np.argsort(-either_way)[: 2 * (variables - 1)]
            numbers.append(np.abs(evidence - evidence.T)[is_pair][strongest].mean())

    (scaled_ranks,) = standardised(np.transpose(ranks)[None])
    agreement = scaled_ranks.T @ scaled_ranks / len(scaled_ranks)
    roughness = np.log(np.diff(standardised(x), axis=1).var(axis=(0, 1)) + RIDGE)
    numbers += [roughness.mean(), roughness.std()]
    return np.append(numbers, agreement[np.triu_indices(len(agreement), 1)])


def describe_conditions(twins: Sequence[Twin]) -> list[str]:
    """Say in sentences what sort of system the twins are, by their median conditions."""

    def median(name: str) -> str:
        value = np.median([getattr(twin.conditions, name) for twin in twins])
        return np.format_float_positional(value, precision=2, fractional=False, trim="-")

    sentences = [
        f"An effect begins after {median('delay')} steps, and follows its cause with a time "
        f"constant of {median('response')} steps.",
        f"A cause moves its effect {median('gain')} times as much as the effect's own noise does.",
        f"A hidden driver moves each variable {median('driver')} times as much as its own noise.",
        f"A sensor is late by {median('sensor_lag')} steps, and about as slow to settle.",
        f"A value is the mean of {median('average')} finer step(s), and its error is "
        f"{median('error')} times a step's usual change.",
    ]
    if not all(twin.is_matched for twin in twins):
        sentences.append("The table has too few steps to match these conditions to it.")
    return sentences


def _lags_that_fit(table: Floats) -> int | None:
    for lags in LAGS:
        with suppress(CausalmintError):
            log_evidence(table, lags)
            return lags
    return None


def _reflected(points: Floats) -> Floats:
    """Fold points back into the unit cube."""
    return np.asarray(1 - np.abs(1 - points % 2))
