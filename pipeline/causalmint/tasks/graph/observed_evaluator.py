"""`ObservedEvaluator` applies the protocol to measured systems, whose tasks differ in shape.

A method sees, and answers for, only a task's own variables. To be measured, its answers are placed
among the variables of all tasks, where every other pair is open. The jackknife can then leave one
variable out of all tasks at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import (
    SEEDS,
    Answer,
    Answers,
    Evaluation,
    Evaluator,
    MethodInput,
)
from causalmint.evaluation.statistics import Floats, paired_p_value, summarise
from causalmint.methods.preparing import at_most, filled
from causalmint.methods.registry import SERIES_METHODS
from causalmint.methods.series.granger import var_granger
from causalmint.schema.scores import PROTOCOL_VERSION, Level, Protocol, Score
from causalmint.tasks.graph.conditions import applied_to
from causalmint.tasks.graph.controls import CONTROLS
from causalmint.tasks.graph.conventions import convention_warnings
from causalmint.tasks.graph.criterion import PredictionCriterion
from causalmint.tasks.graph.evaluator import COUNTS, MANY_TASKS, decided
from causalmint.tasks.graph.metrics import GraphMetrics
from causalmint.tasks.graph.ragged import ObservedTable, checked, equal_samples, tables_of
from causalmint.tasks.graph.ragged_predictions import read_by_task, reader_of
from causalmint.tasks.graph.splits import evenly_spaced
from causalmint.tasks.graph.truth import GraphTasks, perturbed

MOST_ROWS = 10_000
"""A method gets no more rows of a task than this, so that the slow ones end in time."""
MOST_PROBES = 4
"""Every setting of a grid is tried on no more tasks than this."""

HARDLY_SHOWN = "These measurements hardly show their graph to that method."
SHORTCUTS = {
    "random": HARDLY_SHOWN,
    "constant": HARDLY_SHOWN,
    "node_order": "The source lists its variables in an order that gives edges away.",
    "correlation": "In this system, the edges join the most correlated variables.",
    "variance_order": "The variables keep their own units, whose scales give edges away.",
    "r2_order": "In this system, how well a variable is explained tells causes from effects.",
}


@dataclass(eq=False)
class ObservedEvaluator(Evaluator):
    """This holds the tasks of a measured system. All are scored, and none is learnt from."""

    methods = SERIES_METHODS
    reference = staticmethod(var_granger)
    controls = CONTROLS
    shortcuts = SHORTCUTS
    has_thresholds = True

    data: xr.Dataset
    perturbation: int | None = None
    """A seed for moving each value of the series by about its last bit."""

    @classmethod
    def of(cls, data: xr.Dataset, diagonal: bool, by: Level) -> Self:
        """Return the evaluator of a dataset, or of a selection of its tasks."""
        if diagonal:
            raise CausalmintError(
                f"Nobody knows the self-edges of {data.attrs['name']}, so score it without the "
                "diagonal."
            )
        return cls(checked(data).compute())

    @cached_property
    def tables(self) -> list[ObservedTable]:
        """The scored tasks."""
        return tables_of(self.data)

    @cached_property
    def protocol(self) -> Protocol:
        """What is scored, and how."""
        replicates = self._truth.metrics.jackknife.replicates
        return Protocol(
            metric="auroc",
            tasks=self.data["task"].values.tolist(),
            tasks_left_out=sum(not _has_auroc(table) for table in self.tables),
            diagonal=False,
            seeds=SEEDS if len(self.tables) < MANY_TASKS else 1,
            resamples=replicates,
            resampled="variables, and hold for this one system alone" if replicates else None,
            test="a t-test with the paired jackknife's standard error",
            summary=self._summary(),
            version=PROTOCOL_VERSION,
        )

    def method_input(self, position: int) -> MethodInput:
        """Return x(sample, time, variable) of one task's own variables, and offer its gaps."""
        table = self.tables[position]
        x = self._samples[position]
        missing = np.isnan(x)
        x = filled(x) if missing.any() else x.copy()
        if self.perturbation is not None:
            x = perturbed(x, self.perturbation, position)
        offered = {"roles": ["observed"] * len(table.variables), "missing": missing}
        return MethodInput(x, offered, reader_of(table).read_one)

    def read_all(self, predictions: object, notes: list[str]) -> Answers:
        """Return an answer for each task, and add notes on how they were read."""
        tables = dict(zip(self.protocol.tasks, self.tables, strict=True))
        return read_by_task(predictions, tables, self.data["variable"].values.tolist(), notes)

    def measure(self, by_seed: Sequence[Answers]) -> Evaluation:
        """Score the answers (seed, task). The evidence is the estimate of the AUROC."""
        metrics = self._truth.metrics
        estimates = metrics.all([self._truth.placed(answers) for answers in by_seed])
        scores = {
            name: summarise(estimate, scale=metrics.pairs if name in COUNTS else 1)
            for name, estimate in estimates.items()
        }
        return Evaluation(scores, estimates.get("auroc"), breakdown=self._breakdown(by_seed))

    def convention_warnings(self, answers: Answers) -> list[str]:
        """Return a warning for each convention under which the answers would score far better."""
        return convention_warnings(self._truth.metrics, self._truth.placed(answers))

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        """Test whether two methods differ in AUROC."""
        return paired_p_value(one.evidence, other.evidence)

    def perturbed(self, seed: int) -> Self:
        """Return this evaluator with every value of the series moved by about its last bit."""
        return replace(self, perturbation=seed)

    def probe_positions(self) -> list[int]:
        """Return a few tasks, spread over the named sets and the subgraphs."""
        return evenly_spaced(np.arange(len(self.tables)), MOST_PROBES)

    def ranking_value(self, answers: Answers) -> float:
        """Return the AUROC of answers to the tasks at `probe_positions`."""
        truth = _Truth(self.data.isel(task=self.probe_positions()))
        return truth.metrics.auroc([truth.placed(answers)]).value

    def merit_without_truth(self, answers: Answers) -> float:
        """Judge answers by how well their highest edges predict. No answer ranks all alike."""
        merits = []
        for position, answer in zip(self.probe_positions(), answers, strict=True):
            scores = answer["scores"] if answer else np.zeros(self.tables[position].graph.shape)
            merits.append(self._criterion(position).merit(scores))
        return float(np.mean(merits))

    def decide(self, position: int, answer: Answer, threshold: float | None) -> Answer:
        """Add the graph under a threshold that the task's own rows choose."""
        return decided(answer, self._criterion(position).threshold)

    @cached_property
    def _samples(self) -> list[Floats]:
        """The series (sample, time, variable) of each task, with NaN in gaps."""
        by_task = []
        for table in self.tables:
            x = equal_samples(table.episodes)[:, :MOST_ROWS]
            by_task.append(at_most(x, MOST_ROWS // x.shape[1]))
        return by_task

    @cached_property
    def _criterion(self) -> Callable[[int], PredictionCriterion]:
        """The criterion of the task at a position, which is made once for all methods."""
        return cache(lambda position: PredictionCriterion(self.method_input(position).x))

    @cached_property
    def _truth(self) -> "_Truth":
        return _Truth(self.data)

    @cached_property
    def _groups(self) -> dict[tuple[str, str], tuple[list[int], "_Truth"]]:
        """The positions and the truth of each named set, and of the subgraphs of each size."""
        groups: dict[tuple[str, str], list[int]] = {}
        for position, table in enumerate(self.tables):
            # A subgraph's name ends in its size and its number, as in /5.1.
            size, _, _ = table.name.rpartition("/")[2].partition(".")
            key = ("subgraphs of", size) if table.is_subgraph else ("set", table.name)
            if _has_auroc(table):
                groups.setdefault(key, []).append(position)
        return {key: (group, _Truth(self.data.isel(task=group))) for key, group in groups.items()}

    def _breakdown(self, by_seed: Sequence[Answers]) -> dict[str, dict[str, Score]] | None:
        """Return the AUROC of each of the groups, if there are several."""
        if len(self._groups) < 2:
            return None
        breakdown: dict[str, dict[str, Score]] = {}
        for (setting, level), (positions, truth) in self._groups.items():
            placed = [truth.placed([answers[each] for each in positions]) for answers in by_seed]
            breakdown.setdefault(setting, {})[level] = summarise(truth.metrics.auroc(placed))
        return breakdown

    def _summary(self) -> str:
        subgraphs = sum(table.is_subgraph for table in self.tables)
        tasks = f"{len(self.tables) - subgraphs} named set(s)"
        if subgraphs:
            tasks += f" and {subgraphs} subgraph(s)"
        given = f"up to {MOST_ROWS:,} rows of a task's own variables, in samples of equal length"
        applied = applied_to(self.data)
        if applied:
            given += f", observed under {applied.conditions.arguments} and seed {applied.seed}"
        return (
            f"The score is the mean over {tasks}. Methods get {given}, with the last value held "
            "through gaps. Open pairs and self-edges are not scored. The graphs are a judgement, "
            "and have no certificate."
        )


class _Truth:
    """This measures answers to some tasks, over the variables that any of those tasks has."""

    def __init__(self, data: xr.Dataset) -> None:
        is_used = data["in_task"].values.any(axis=0)
        used = data[["graph", "known", "in_task"]].isel(
            variable=is_used, cause=is_used, effect=is_used
        )
        used = used.assign_coords(role=("variable", ["observed"] * int(is_used.sum())))
        self.in_task = used["in_task"].values
        self.metrics = GraphMetrics(GraphTasks(used, diagonal=False, by="variable"))

    def placed(self, answers: Answers) -> Answers:
        """Put each answer among all the variables. No lags are known, so its lags are left out."""
        placed: list[Answer | None] = []
        for answer, in_task in zip(answers, self.in_task, strict=True):
            parts = {}
            for part, values in (answer or {}).items():
                if part != "lagged":
                    parts[part] = np.full((len(in_task), len(in_task)), values.min())
                    parts[part][np.ix_(in_task, in_task)] = values
            placed.append(parts or None)
        return placed


def _has_auroc(table: ObservedTable) -> bool:
    """Say whether a task has both an edge and a non-edge among its known pairs."""
    truth = table.graph[table.known]
    return bool(truth.any() and not truth.all())
