"""`Evaluator` is what scoring needs of a type of task, and `run_method` makes one run.

A run is one method on one task with one seed.
"""

import inspect
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import xarray as xr
from numpy.typing import NDArray
from pydantic import JsonValue

from causalmint.evaluation.method import Method
from causalmint.schema import scores
from causalmint.schema.scores import SUPPLIED_ARGUMENTS, Level, Outcome, Score

SEEDS = 5
"""How many seeds a stochastic method is run with."""
LONGEST_ERROR = 300

Answer = dict[str, NDArray[Any]]
"""This is a method's output for one task once it has been checked, as arrays by name."""
Function = Callable[..., object]


@dataclass(frozen=True)
class MethodInput:
    """This is all that a method's process is given for a task. It holds nothing of the truth."""

    x: NDArray[Any]
    offered: dict[str, object]
    """Keyword arguments, each of which is passed only to a method that names it."""
    read: Callable[[object, list[str]], Answer | None]
    """`read(output, notes)` checks the method's output, and returns None for an abstention.

    It adds to `notes` whatever it had to assume about the output.
    """


@dataclass(frozen=True)
class Run:
    """A run is one method on one task with one seed."""

    outcome: Outcome
    answer: Answer | None = None
    problem: str = ""
    """Why it crashed or was stopped."""
    seconds: float | None = None
    notes: Sequence[str] = ()
    """What was assumed in reading its output."""


@dataclass(frozen=True)
class Evaluation:
    """An evaluation holds one method's scores. `Result` describes the fields that it shares."""

    scores: dict[str, Score]
    evidence: NDArray[Any]
    """What `Evaluator.p_value` compares, such as a score for each task or each resample."""
    by_share_decided: dict[str, float] | None = None
    breakdown: dict[str, dict[str, Score]] | None = None


class Evaluator(Protocol):
    """An evaluator holds the scored tasks of one dataset, with their truth."""

    methods: ClassVar[Mapping[str, Method]]
    """The baselines that ship, by name."""
    control_names: ClassVar[Sequence[str]]
    """The names of all the controls that a dataset can have."""
    answer_words: ClassVar[Sequence[str]]
    """The words that a file of predictions may hold in place of the numbers 0, 1 and so on."""

    def __init__(self, data: xr.Dataset, diagonal: bool, by: Level) -> None: ...

    @property
    def protocol(self) -> scores.Protocol:
        """The protocol says which tasks are scored, and how."""

    @property
    def controls(self) -> Mapping[str, Function]:
        """The controls are the guesses without causal reasoning that a method must beat."""

    @property
    def reference(self) -> Function:
        """The reference is the quick method by which a datasheet states the difficulty."""

    def method_input(self, position: int) -> MethodInput:
        """Return what a method is given for the task at this position in `protocol.tasks`."""

    def read_all(self, predictions: object, notes: list[str]) -> Sequence[Answer | None]:
        """Split the predictions for all tasks into answers, and add any assumption to `notes`."""

    def measure(self, by_seed: Sequence[Sequence[Answer | None]]) -> Evaluation:
        """Score one method's answers, which are given by seed and then by task."""

    def convention_warnings(self, answers: Sequence[Answer | None]) -> list[str]:
        """Return a warning for each sign that the answers follow another convention."""

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        """Return the two-sided p-value of the difference between two methods."""


def run_method(
    function: Function, given: MethodInput, seed: int, on_crash: Callable[[], None] | None = None
) -> Run:
    """Call a method on one task and read its output. An exception makes a crashed run.

    `on_crash` is called while that exception is being handled, so it can print the traceback.
    """
    parameters = inspect.signature(function).parameters
    offered = given.offered | {"seed": seed}
    arguments = {name: value for name, value in offered.items() if name in parameters}
    notes: list[str] = []
    start = time.perf_counter()
    try:
        answer = given.read(function(given.x, **arguments), notes)
    except Exception as error:
        if on_crash:
            on_crash()
        problem = " ".join(f"{type(error).__name__}: {error}".split())
        return Run("crashed", problem=problem[:LONGEST_ERROR], seconds=time.perf_counter() - start)
    outcome: Outcome = "answered" if answer else "abstained"
    return Run(outcome, answer, seconds=time.perf_counter() - start, notes=notes)


def seeds_of(function: Function) -> range:
    """Return the seeds to run a method with. One that takes a `seed` is stochastic."""
    is_stochastic = "seed" in inspect.signature(function).parameters
    return range(SEEDS if is_stochastic else 1)


def settings_of(function: Function) -> dict[str, JsonValue]:
    """Return a method's settings, which are its defaults. `functools.partial` can change them."""
    return {
        name: _as_json(parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty and name not in SUPPLIED_ARGUMENTS
    }


def _as_json(value: object) -> JsonValue:
    """Describe any value in JSON, in a way that is the same in every process."""
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if " at 0x" in repr(value):
        return getattr(value, "__name__", type(value).__name__)
    return repr(value)
