"""`Evaluator` is what scoring needs of a type of task, and `run_method` makes one run.

A run is one method, at one setting, on one task with one seed.
"""

import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.evaluation.method import Function, Method
from causalmint.schema.scores import Level, Outcome, Protocol, Score

if TYPE_CHECKING:
    import xarray as xr

SEEDS = 5
"""How many seeds a stochastic method is run with, unless the tasks are many."""
LONGEST_ERROR = 300

Answer = dict[str, NDArray[Any]]
"""This is a method's output for one task once it has been checked, as arrays by name."""
Answers = Sequence[Answer | None]
"""These are one method's answers by task. None stands for a run that gave none."""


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
    """A run is one method, at one setting, on one task with one seed."""

    outcome: Outcome
    answer: Answer | None = None
    problem: str = ""
    """Why it crashed or was stopped."""
    seconds: float | None = None
    notes: Sequence[str] = ()
    """What was assumed in reading its output."""
    used: float = 1.0
    """The share of the data that the method says it read."""


@dataclass(frozen=True)
class Evaluation:
    """An evaluation holds one method's scores. `Result` describes the fields that it shares."""

    scores: dict[str, Score]
    evidence: Any
    """What `Evaluator.p_value` compares, such as a score for each task or each replicate."""
    by_share_decided: dict[str, float] | None = None
    breakdown: dict[str, dict[str, Score]] | None = None


class Evaluator(ABC):
    """An evaluator holds the scored tasks of one dataset, with their truth.

    A task's position is its place in `protocol.tasks`.
    """

    methods: ClassVar[Mapping[str, Method]]
    """The baselines that ship, by name."""
    reference: ClassVar[Function]
    """The quick baseline by which a datasheet states the difficulty."""
    controls: ClassVar[Mapping[str, Function]] = {}
    """The guesses without causal reasoning that see only the task's own data, by name."""
    shortcuts: ClassVar[Mapping[str, str]]
    """For every control, what it means if that control matches the methods, and what to change."""
    answer_words: ClassVar[Sequence[str]] = ()
    """The words that a file of predictions may hold in place of the numbers 0, 1 and so on."""
    has_thresholds: ClassVar[bool] = False
    """Whether answers are scores that a threshold turns into decisions."""

    @classmethod
    @abstractmethod
    def of(cls, data: "xr.Dataset", diagonal: bool, by: Level) -> "Evaluator":
        """Return the evaluator of a dataset, with the options of `causalmint.score`."""

    @property
    @abstractmethod
    def protocol(self) -> Protocol:
        """The protocol says which tasks are scored, and how."""

    @abstractmethod
    def method_input(self, position: int) -> MethodInput:
        """Return what every method is given for a task."""

    @abstractmethod
    def read_all(self, predictions: object, notes: list[str]) -> Answers:
        """Split the predictions for all tasks into answers, and add any assumption to `notes`."""

    @abstractmethod
    def measure(self, by_seed: Sequence[Answers]) -> Evaluation:
        """Score one method's answers, which are given by seed and then by task."""

    @abstractmethod
    def convention_warnings(self, answers: Answers) -> list[str]:
        """Return a warning for each sign that the answers follow another convention."""

    @abstractmethod
    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        """Return the two-sided p-value of the difference between two methods."""

    def learnt_controls(self) -> Mapping[str, Answers]:
        """Return the answers of the controls that learn from other tasks, by name."""
        return {}

    def narrowed_to(self, predictions: object) -> "Evaluator":
        """Return the evaluator that scores these predictions, if they may cover fewer tasks."""
        return self

    def perturbed(self, seed: int) -> "Evaluator":
        """Return an evaluator whose data are moved by about their last bit, if that can matter."""
        return self

    def for_tuning(self, spare_half: bool = False) -> "Evaluator | None":
        """Return an evaluator of the tasks to tune on, which holds no scored task.

        With `spare_half`, it keeps at least half of the unscored tasks as its `training`.
        """
        return None

    def training(self) -> "xr.Dataset | None":
        """Return the tasks that a learnt method may see with their truth, if there are any."""
        return None

    def probe_positions(self) -> list[int]:
        """Return the scored tasks on which every setting of a grid is run."""
        return list(range(len(self.protocol.tasks)))

    def ranking_value(self, answers: Answers) -> float:
        """Return the ranking metric of answers to the tasks at `probe_positions`, or NaN."""
        return self.measure([answers]).scores[self.protocol.metric].value

    def merit_without_truth(self, answers: Answers) -> float | None:
        """Judge answers to the tasks at `probe_positions` by the data alone. Higher is better.

        It returns None if this type of task has no such criterion.
        """
        return None

    def best_threshold(self, answers: Answers) -> float | None:
        """Return the threshold under which these answers agree best with the truth, if any."""
        return None

    def decide(self, position: int, answer: Answer, threshold: float | None) -> Answer:
        """Add the decisions under a threshold. Without one, the data alone choose it."""
        return answer


def run_method(
    function: Function, given: MethodInput, seed: int, on_crash: Callable[[], None] | None = None
) -> Run:
    """Call a method on one task and read its output. An exception makes a crashed run.

    `on_crash` is called while that exception is being handled, so it can print the traceback.
    """
    notes: list[str] = []
    start = time.perf_counter()
    try:
        output = call_with_offered(function, given.x, given.offered | {"seed": seed})
        output, used = without_share_used(output)
        answer = given.read(output, notes)
    except (Exception, SystemExit) as error:
        if on_crash:
            on_crash()
        return crashed(error, time.perf_counter() - start)
    outcome: Outcome = "answered" if answer else "abstained"
    return Run(outcome, answer, seconds=time.perf_counter() - start, notes=notes, used=used)


def call_with_offered(function: Function, first: object, offered: Mapping[str, object]) -> object:
    """Call a function with its first argument, and with those of `offered` that it names."""
    parameters = inspect.signature(function).parameters
    arguments = {name: value for name, value in offered.items() if name in parameters}
    return function(first, **arguments)


def crashed(error: BaseException, seconds: float) -> Run:
    """Return the run that ended with this exception."""
    problem = " ".join(f"{type(error).__name__}: {error}".split())
    return Run("crashed", problem=problem[:LONGEST_ERROR], seconds=seconds)


def without_share_used(output: object) -> tuple[object, float]:
    """Take the key `used` out of a method's output, and return both."""
    if not isinstance(output, Mapping) or "used" not in output:
        return output, 1.0
    rest = dict(output)
    used = rest.pop("used")
    if not isinstance(used, Real) or not 0 < float(used) <= 1:
        raise CausalmintError(f"`used` is {used!r}, and should be a share above 0 and up to 1.")
    return rest, float(used)
