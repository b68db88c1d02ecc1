"""One run of a method: one task with one seed.

What the protocol needs of each form of dataset. Nothing else here knows a form from another.
"""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import xarray as xr
from numpy.typing import NDArray
from pydantic import JsonValue

from causalmint.evaluation.method import Method
from causalmint.schema import scores
from causalmint.schema.scores import Level, Outcome, Score

Answer = dict[str, NDArray[Any]]
Function = Callable[..., object]

SEEDS = 5


@dataclass(frozen=True)
class MethodInput:
    """All that a method's process is given. It holds nothing of the truth."""

    x: NDArray[Any]
    offered: dict[str, object]
    """Keyword arguments, for a method that names them."""
    read: Callable[[object, list[str]], Answer | None]
    """Checks the method's output, and adds notes on how it was read. None is an abstention."""


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Score]
    evidence: NDArray[Any]
    """What `Ruler.chance` compares."""
    by_share_decided: dict[str, float] | None = None
    breakdown: dict[str, dict[str, Score]] | None = None


class Evaluator(Protocol):
    """An evaluator holds the scored tasks of one dataset, with their truth."""

    methods: ClassVar[Mapping[str, Method]]
    """The baselines that ship, by name."""
    answer_words: ClassVar[Sequence[str]]
    """The words that a file of predictions may hold in place of the numbers 0, 1 and so on."""

    def __init__(self, data: xr.Dataset, diagonal: bool, by: Level) -> None: ...

    @property
    def protocol(self) -> scores.Protocol: ...

    @property
    def controls(self) -> Mapping[str, Function]: ...

    @property
    def reference(self) -> Function:
        """The quick method by which a datasheet states the difficulty."""

    def method_input(self, position: int) -> MethodInput:
        """For the task at that position in `protocol.tasks`."""

    def read_all(self, predictions: object, notes: list[str]) -> Sequence[Answer | None]:
        """An answer for each task from one output for all. `notes` learn how it was read."""

    def measure(self, by_seed: Sequence[Sequence[Answer | None]]) -> Evaluation: ...

    def suspicions(self, answers: Sequence[Answer | None]) -> list[str]:
        """Signs that the answers follow another convention."""

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        """The two-sided p-value of their difference."""


OFFERED = {"images", "lags", "lit", "roles", "seed"}


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    answer: Answer | None = None
    problem: str = ""
    seconds: float | None = None
    notes: Sequence[str] = ()


def seeds_of(function: Function) -> range:
    """A method that takes a seed is stochastic."""
    return range(SEEDS if "seed" in inspect.signature(function).parameters else 1)


def settings_of(function: Function) -> dict[str, JsonValue]:
    """Its defaults, which `functools.partial` can change."""
    return {
        name: _plain(parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty and name not in OFFERED
    }


def attempt(
    function: Function, question: MethodInput, seed: int, report: Callable[[], None] | None = None
) -> Run:
    """`report` is called while a crash's exception is being handled."""
    named, start = inspect.signature(function).parameters, time.perf_counter()
    arguments = {k: v for k, v in (question.offered | {"seed": seed}).items() if k in named}
    notes: list[str] = []
    try:
        answer = question.read(function(question.x, **arguments), notes)
    except Exception as error:
        if report:
            report()
        problem = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        return Run("crashed", None, problem, time.perf_counter() - start)
    outcome: Outcome = "answered" if answer else "abstained"
    return Run(outcome, answer, "", time.perf_counter() - start, notes)


def _plain(value: object) -> JsonValue:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, float):
        return float(value) if abs(value) < float("inf") else str(value)
    if value is None or isinstance(value, int | str):
        return value
    text = repr(value)
    return getattr(value, "__name__", type(value).__name__) if " at 0x" in text else text
