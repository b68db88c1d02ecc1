"""The options of `bench` are turned into cases to run: each is a dataset under one condition.

All cases are made and checked before any method runs. Large ones are then dropped, and made again
in their turn, so that a long sweep needs no more memory than a short one.
"""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import Evaluator
from causalmint.io.documents import parse
from causalmint.io.stores import content_digest
from causalmint.schema.base import nearest
from causalmint.schema.conditions import CLEAN, MIXED, Observation
from causalmint.schema.scores import Curve, Level, Point
from causalmint.tasks.graph import conditions
from causalmint.tasks.scoring import evaluator_for

BATCH_BYTES = 2**29
"""Observed copies run together up to this size, since each batch starts its processes anew."""
GAP_PATTERNS = {"gaps_runs": "runs", "gaps_value": "value"}
"""These names of conditions stand for `gaps` in a pattern."""
SWEEPABLE = [*(name for name in Observation.model_fields if name != "gap_pattern"), *GAP_PATTERNS]
HARDER_WHEN_LOWER = {"levels", "length"}
NO_LIMIT = "none"


class Sweep(NamedTuple):
    """A sweep varies one condition."""

    condition: str
    held: Observation
    """What is done to the data at every level."""
    by_level: dict[float | None, Observation]
    """All that is done at each level, from the mildest."""


@dataclass(frozen=True)
class Request:
    """This says under which conditions the datasets are run."""

    sweeps: Sequence[Sweep]
    held: Observation
    """The one condition to run under, if there is no sweep and it changes something."""
    seed: int
    published: Sequence[str]
    """The published conditions to run, by name or as `name=level`. If empty, all are run."""

    @classmethod
    def of(cls, sweep: object, observe: object, published: Sequence[object]) -> Self:
        """Check the arguments `sweep`, `observe` and `conditions` of `bench`."""
        levels = _as_dict(sweep, 'sweep should be a dict of lists, such as {"noise": [0, 1]}.')
        held = _as_dict(observe, 'observe should be a dict, such as {"average": 3}.')
        if published and (levels or held):
            raise CausalmintError(
                "A published condition is run as it is, with nothing swept or observed besides.\n"
                "Either choose published conditions, or make your own."
            )
        held = {name: _plain(value) for name, value in held.items()}
        if set(held) == {"seed"} and not levels:
            raise CausalmintError("The seed has no effect unless something is swept or observed.")
        seed = held.pop("seed", 0)
        if type(seed) is not int or seed < 0:
            raise CausalmintError(f"The seed is {seed!r}, and should be a whole number from 0 on.")
        if isinstance(held.get("hide"), str):
            held["hide"] = [held["hide"]]
        observation = parse(Observation, held, "observe")
        sweeps = [_sweep(name, each, held) for name, each in levels.items()]
        if "gap_pattern" in held and "gaps" not in {*held, *levels}:
            raise CausalmintError("gap_pattern has no effect without gaps. Sweep or observe those.")
        if len({each.condition for each in sweeps}) < len(sweeps):
            raise CausalmintError("Two sweeps are of gaps in the same pattern. Leave one out.")
        return cls(sweeps, observation, seed, [str(name) for name in published])


@dataclass(eq=False)
class Case:
    """A case is one dataset under one condition, which gives one leaderboard."""

    dataset: str
    given: xr.Dataset
    observation: Observation
    make: Callable[[], xr.Dataset]
    """This returns the observed dataset."""
    digest: str
    size: int
    """How many bytes its observed copy takes. It is 0 if it needs none."""
    evaluator_type: type[Evaluator]
    evaluator: Evaluator | None
    """It is None unless the observed copy is waiting in memory."""

    @property
    def text(self) -> str:
        """All that is done to the data, such as `noise=0.5, average=3`."""
        return _text(self.observation) or CLEAN


@dataclass
class Plan:
    """A plan holds the cases to run, and the curves through them."""

    request: Request
    diagonal: bool
    by: Level
    cases: list[Case] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        datasets: Mapping[str, Sequence[tuple[xr.Dataset, str]]],
        request: Request,
        diagonal: bool,
        by: Level,
    ) -> Self:
        """Plan for datasets by name. Each has one or more versions, which come with their digests.

        Raises:
            CausalmintError: If a dataset cannot be observed or scored as requested.
        """
        _check_published(datasets, request.published)
        plan = cls(request, diagonal, by)
        for name, versions in datasets.items():
            first = len(plan.cases)
            for data, digest in versions:
                plan._add_dataset(name, data, digest)
            if not request.sweeps:
                plan._join(name, range(first, len(plan.cases)))
        return plan

    def batches(self) -> Iterator[dict[Case, Evaluator]]:
        """Yield the cases in order with their evaluators, in batches of up to `BATCH_BYTES`.

        A batch is emptied when the next one is asked for.
        """
        batch: dict[Case, Evaluator] = {}
        for case in self.cases:
            size = sum(each.size for each in batch)
            if size and case.size and size + case.size > BATCH_BYTES:
                yield batch
                batch.clear()
                gc.collect()  # Evaluators are in cycles of references, which would keep their data.
            batch[case] = case.evaluator or evaluator_for(case.make(), self.diagonal, self.by)
            case.evaluator = None
        yield batch

    def _add_dataset(self, name: str, data: xr.Dataset, digest: str) -> None:
        request = self.request
        applied = conditions.applied_to(data)
        if not request.sweeps and not request.held.settings:
            for observation in _chosen(data, request.published):
                make = partial(conditions.as_published, data, observation)
                self._add_case(name, data, digest, observation, data.copy if applied else make)
            return
        if applied:
            raise CausalmintError(
                f"{name} is already observed with {applied.conditions.arguments}.\n"
                "Give the clean dataset, and hold that condition fixed with the option observe."
            )
        positions: dict[str, int] = {}

        def position_of(observation: Observation) -> int:
            """Add a case, unless an earlier sweep has the same one."""
            text = _text(observation)
            if text not in positions:
                positions[text] = len(self.cases)
                make = partial(conditions.apply, data, observation, request.seed)
                self._add_case(name, data, digest, observation, make)
            return positions[text]

        if not request.sweeps:
            position_of(request.held)
        for condition, held, by_level in request.sweeps:
            points = [
                Point(level=level, label=_label(level), board=position_of(observation))
                for level, observation in by_level.items()
            ]
            self.curves.append(
                Curve(
                    dataset=name, condition=condition, points=points, held=_text(held), swept=True
                )
            )

    def _add_case(
        self,
        name: str,
        given: xr.Dataset,
        digest: str,
        observation: Observation,
        make: Callable[[], xr.Dataset],
    ) -> None:
        """Make a case in order to check it, and keep its data only if the first batch has room."""
        text = _text(observation)
        if any((case.dataset, _text(case.observation)) == (name, text) for case in self.cases):
            raise CausalmintError("Two datasets have the same name. Give a dict of them, by name.")
        is_copy = bool(text) and not conditions.applied_to(given)
        try:
            data = make()
            evaluator = evaluator_for(data, self.diagonal, self.by)
        except CausalmintError as error:
            if not is_copy:
                raise
            raise CausalmintError(f"{name} cannot be run with {text}. {error}") from None
        size = 0
        if is_copy:
            size = data.nbytes
            digest = content_digest(data)
        case = Case(name, given, observation, make, digest, size, type(evaluator), evaluator)
        self.cases.append(case)
        if is_copy and sum(each.size for each in self.cases) > BATCH_BYTES:
            case.evaluator = None

    def _join(self, name: str, positions: Iterable[int]) -> None:
        """Join a dataset's cases into a curve for each condition, which starts at the clean one."""
        by_condition: dict[str, dict[int, Observation]] = {}
        for position in positions:
            observation = self.cases[position].observation
            by_condition.setdefault(observation.name, {})[position] = observation
        clean = by_condition.pop(CLEAN, {})
        for condition, members in by_condition.items():
            unchanged = getattr(Observation(), _keyword(condition), None)
            points = [Point(level=unchanged, label=CLEAN, board=position) for position in clean]
            levels = {position: observation.level for position, observation in members.items()}
            is_told_by_level = condition != MIXED and len(set(levels.values())) == len(levels)
            for position in sorted(levels, key=lambda each: _severity(condition, levels[each])):
                label = _text(members[position]).removeprefix(f"{condition}=")
                if is_told_by_level:
                    label = _label(levels[position])
                elif condition == MIXED:
                    label = MIXED if len(levels) == 1 else _text(members[position])
                points.append(Point(level=levels[position], label=label, board=position))
            if len(points) > 1:
                curve = Curve(dataset=name, condition=condition, points=points, swept=False)
                self.curves.append(curve)


def _sweep(name: str, levels: object, held: Mapping[str, Any]) -> Sweep:
    """Check the sweep of one condition. `held` are the settings that hold at every level."""
    if name == "gap_pattern":
        raise CausalmintError("gap_pattern has no levels. Sweep gaps, gaps_runs or gaps_value.")
    if name not in SWEEPABLE:
        raise CausalmintError(
            f'There is no condition "{name}" to sweep. Did you mean '
            f'"{nearest(str(name), SWEEPABLE)}"?\nThe conditions are {", ".join(SWEEPABLE)}.'
        )
    keyword = _keyword(name)
    if keyword in held:
        raise CausalmintError(f"{keyword} is both swept and held fixed. Leave one of the two out.")
    if not isinstance(levels, Iterable) or isinstance(levels, str | Mapping):
        raise CausalmintError(f"The sweep of {name} needs a list of levels, not {levels!r}.")
    settings = dict(held)
    if name in GAP_PATTERNS:
        settings["gap_pattern"] = GAP_PATTERNS[name]
    by_level = {}
    for level in map(_plain, levels):
        if isinstance(level, str | list):
            raise CausalmintError(f"The levels of {name} should be numbers, and one is {level!r}.")
        observation = parse(Observation, settings | {keyword: level}, "sweep")
        by_level[level] = observation
    if not by_level:
        raise CausalmintError(f"The sweep of {name} has no levels. Give some.")
    fixed = Observation(**settings)
    if keyword == "gaps" and fixed.gap_pattern != "random":
        name = f"gaps_{fixed.gap_pattern}"
    from_mildest = sorted(by_level, key=partial(_severity, name))
    return Sweep(name, fixed, {level: by_level[level] for level in from_mildest})


def _check_published(
    datasets: Mapping[str, Sequence[tuple[xr.Dataset, str]]], names: Sequence[str]
) -> None:
    """Refuse a name that no dataset is published under, and a dataset that has none of them."""
    found = set()
    for dataset, versions in datasets.items() if names else ():
        published = [each for data, _ in versions for each in conditions.published(data)]
        matching = {name for name in names if any(_is_named(each, name) for each in published)}
        if not matching:
            raise CausalmintError(
                f"{dataset} is not published under {' or '.join(names)}. It has "
                f"{', '.join(map(_published_name, published))}.\nA sweep applies any other."
            )
        found |= matching
    for name in names:
        if name not in found:
            raise CausalmintError(f'None of the datasets is published under "{name}".')


def _chosen(data: xr.Dataset, names: Sequence[str]) -> list[Observation]:
    """Return a dataset's published conditions that have one of these names or, without any, all."""
    published = conditions.published(data)
    if not names:
        return published
    return [each for each in published if any(_is_named(each, name) for name in names)]


def _is_named(observation: Observation, text: str) -> bool:
    """Say whether a condition is the one that `name` or `name=level` stands for."""
    name, has_level, level = text.partition("=")
    try:
        return name == observation.name and (not has_level or float(level) == observation.level)
    except ValueError:
        return False


def _published_name(observation: Observation) -> str:
    if observation.name in (CLEAN, MIXED):
        return observation.name
    return f"{observation.name}={_label(observation.level)}"


def _keyword(condition: str) -> str:
    """Return the keyword of `observe` that takes a condition's level."""
    return "gaps" if condition in GAP_PATTERNS else condition


def _severity(condition: str, level: float | None) -> float:
    """Return a number that rises as a level gets harder."""
    if level is None:
        return -np.inf
    return -level if condition in HARDER_WHEN_LOWER else level


def _text(observation: Observation) -> str:
    """Write the settings that change something, as in `noise=0.5, average=3`."""
    return ", ".join(f"{name}={_label(value)}" for name, value in observation.settings.items())


def _label(value: object) -> str:
    if value is None:
        return NO_LIMIT
    if isinstance(value, list):
        return "+".join(value)
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _as_dict(given: object, complaint: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise CausalmintError(complaint)
    return dict(given or {})


def _plain(value: object) -> Any:
    """Turn numpy's values into Python's, a tuple into a list, and a whole float into an int."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return list(value) if isinstance(value, tuple) else value
