"""`GraphEvaluator` applies the protocol to tasks that ask for a graph."""

import json
from collections.abc import Callable, Mapping, Sequence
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
from causalmint.methods.registry import SERIES_METHODS
from causalmint.methods.series.granger import var_granger
from causalmint.schema.scores import PROTOCOL_VERSION, Level, Protocol, Score
from causalmint.tasks.graph import splits
from causalmint.tasks.graph.conditions import applied_to
from causalmint.tasks.graph.controls import CONTROLS, SHORTCUTS, learnt_guesses
from causalmint.tasks.graph.conventions import convention_warnings
from causalmint.tasks.graph.criterion import PredictionCriterion
from causalmint.tasks.graph.metrics import GraphMetrics, best_threshold
from causalmint.tasks.graph.predictions import GraphReader
from causalmint.tasks.graph.truth import GraphTasks

MANY_TASKS = 20
"""With this many tasks, a stochastic method gets one seed, since the tasks average its noise."""
SETTINGS = ("noise", "confounding", "delay", "forcing", "diversity")
"""The coordinates of tasks by which the AUROC is broken down."""
COUNTS = ("shd", "own_shd")
"""These metrics are numbers of pairs, and not proportions."""
AXES = ("task", "sample", "time", "before", "variable", "regime", "lag", "cause", "effect")
TRUTHS = (
    *("graph", "direct_graph", "induced_graph", "lagged_graph", "known", "confounded", "strength"),
    *("active_regime", "regime_graph", "regime_lagged_graph"),
)


@dataclass(eq=False)
class GraphEvaluator(Evaluator):
    """This holds the scored tasks of a dataset, and the others that may be learnt from."""

    methods = SERIES_METHODS
    reference = staticmethod(var_granger)
    controls = CONTROLS
    shortcuts = SHORTCUTS
    has_thresholds = True

    tasks: GraphTasks
    """The scored tasks."""
    others: GraphTasks
    """The tasks that are neither scored nor in the test split."""
    given: xr.Dataset
    """The dataset as the caller gave it. Predictions may cover all of its tasks."""

    @classmethod
    def of(cls, data: xr.Dataset, diagonal: bool, by: Level) -> Self:
        """Return the evaluator of a dataset, however the caller selected or sorted it."""
        is_scored = splits.scored_tasks(data)
        return cls._scoring(_align_graphs(data), is_scored, diagonal, by)

    @classmethod
    def _scoring(cls, data: xr.Dataset, is_scored: np.ndarray, diagonal: bool, by: Level) -> Self:
        tasks = GraphTasks(data.isel(task=np.flatnonzero(is_scored)), diagonal, by)
        others = GraphTasks(splits.other_tasks(data, is_scored), diagonal, by)
        return cls(tasks, others, data)

    @cached_property
    def metrics(self) -> GraphMetrics:
        """What measures answers to the scored tasks."""
        return GraphMetrics(self.tasks)

    @cached_property
    def reader(self) -> GraphReader:
        """What reads predictions for this dataset's variables."""
        data = self.tasks.data
        observed = self.tasks.observed
        return GraphReader(
            variables=data["variable"].values.tolist(),
            observed=observed.tolist(),
            lags=data.sizes["lag"] - 1,
            nodes=data["node"].values[observed].tolist() if "node" in data.coords else [],
            by_node=self.tasks.by == "node",
            diagonal=self.tasks.diagonal,
        )

    @cached_property
    def protocol(self) -> Protocol:
        """What is scored, and how."""
        jackknife = self.metrics.jackknife
        resampled = f"{self.tasks.by}s, and hold for this one system alone"
        if jackknife.is_over_systems:
            resampled = "systems" if "system" in self.tasks.data else "tasks"
        tuning = self.for_tuning()
        return Protocol(
            metric="auroc",
            tasks=self.tasks.numbers,
            tasks_left_out=int((~self._has_auroc).sum()),
            diagonal=self.tasks.diagonal,
            by=self.tasks.by,
            seeds=SEEDS if len(self.tasks) < MANY_TASKS else 1,
            resamples=jackknife.replicates,
            resampled=resampled if jackknife.replicates else None,
            test="a t-test with the paired jackknife's standard error",
            summary=self._summary(),
            version=PROTOCOL_VERSION,
            tuning_tasks=tuning.tasks.numbers if tuning else [],
        )

    def method_input(self, position: int) -> MethodInput:
        """Return x(sample, time, variable) of one task, and offer its roles and its gaps."""
        x, missing = self.tasks.series(position)
        roles = self.tasks.data["role"].values.tolist()
        return MethodInput(x, {"roles": roles, "missing": missing}, self.reader.read_one)

    def read_all(self, predictions: object, notes: list[str]) -> Answers:
        """Return an answer for each scored task, and add notes on how they were read."""
        all_tasks = self.given["task"].values.tolist()
        return self.reader.read_all(predictions, self.tasks.numbers, all_tasks, notes)

    def narrowed_to(self, predictions: object) -> Self:
        """Score only the test tasks, if all would be scored but the predictions are for those."""
        is_tested = splits.tasks_to_test(self.given)
        if is_tested.sum() == len(self.tasks):
            return self
        tested = self.given["task"].values[is_tested].tolist()
        try:
            self.reader.read_all(predictions, tested, tested, notes=[])
        except CausalmintError:
            return self
        return self._scoring(self.given, is_tested, self.tasks.diagonal, self.tasks.by)

    def measure(self, by_seed: Sequence[Answers]) -> Evaluation:
        """Score the answers (seed, task). The evidence is the estimate of the AUROC."""
        estimates = self.metrics.all(by_seed)
        scores = {
            name: summarise(estimate, scale=self.metrics.pairs if name in COUNTS else 1)
            for name, estimate in estimates.items()
        }
        return Evaluation(scores, estimates.get("auroc"), breakdown=self._breakdown(by_seed))

    def convention_warnings(self, answers: Answers) -> list[str]:
        """Return a warning for each convention under which the answers would score far better."""
        return convention_warnings(self.metrics, answers)

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        """Test whether two methods differ in AUROC."""
        return paired_p_value(one.evidence, other.evidence)

    def learnt_controls(self) -> Mapping[str, Answers]:
        """Return the answers of `other_graphs` and `learnt`, where there is more than one graph."""
        guesses = learnt_guesses(self.tasks, self.others)
        return {name: [{"scores": task} for task in tasks] for name, tasks in guesses.items()}

    def perturbed(self, seed: int) -> Self:
        """Return this evaluator with every value of the series moved by about its last bit."""
        tasks = replace(self.tasks, perturbation=seed)
        return replace(self, tasks=tasks, others=replace(self.others, perturbation=seed))

    def for_tuning(self, spare_half: bool = False) -> "GraphEvaluator | None":
        """Return an evaluator of some unscored tasks, of which none shows a scored task's graph."""
        is_tuned_on = splits.tuning_tasks(self._unseen.data, spare_half)
        if not is_tuned_on.any():
            return None
        tasks = self._unseen.select(is_tuned_on)
        return GraphEvaluator(tasks, self._unseen.select(~is_tuned_on), tasks.data)

    def training(self) -> xr.Dataset | None:
        """Return the unscored tasks, with their truth and with `x` as methods get it."""
        tasks = self._unseen
        if not len(tasks):
            return None
        series, gaps = zip(*map(tasks.series, range(len(tasks))), strict=True)
        axes = tasks.data["x"].dims
        training = tasks.data[["x", *(name for name in TRUTHS if name in tasks.data)]]
        training = training.assign(x=(axes, np.array(series)), missing=(axes, np.array(gaps)))
        return training.compute().drop_encoding()

    def probe_positions(self) -> list[int]:
        """Return as many of the scored tasks as are ever tuned on."""
        return splits.evenly_spaced(np.arange(len(self.tasks)), splits.MOST_TUNING_TASKS)

    def ranking_value(self, answers: Answers) -> float:
        """Return the AUROC of answers to the tasks at `probe_positions`."""
        return GraphMetrics(self.tasks.select(self.probe_positions())).auroc([answers]).value

    def merit_without_truth(self, answers: Answers) -> float:
        """Judge answers by how well their highest edges predict. No answer ranks all alike."""
        no_ranking = np.zeros(self.tasks.graph_by_variable.shape[1:])
        merits = [
            self._criterion(position).merit(answer["scores"] if answer else no_ranking)
            for position, answer in zip(self.probe_positions(), answers, strict=True)
        ]
        return float(np.mean(merits))

    def best_threshold(self, answers: Answers) -> float | None:
        """Return the threshold with the highest F1 over all pairs of the answered tasks."""
        scored = self.tasks.scored & np.array(list(map(bool, answers)))[:, None, None]
        (scores,) = self.metrics.stacked([answers], "scores")
        return best_threshold(scores[scored], self.tasks.graph[scored])

    def decide(self, position: int, answer: Answer, threshold: float | None) -> Answer:
        """Add the graph under a threshold. Without one, the task's own series choose it."""
        if threshold is None:
            return decided(answer, lambda scores: self._criterion(position).threshold(scores))
        return decided(answer, lambda _: threshold)

    @cached_property
    def _criterion(self) -> Callable[[int], PredictionCriterion]:
        """The criterion of the task at a position, which is made once for all methods."""
        tasks = self.tasks

        @cache
        def criterion(position: int) -> PredictionCriterion:
            x, _ = tasks.series(position)
            return PredictionCriterion(x[..., tasks.observed], np.delete(x, tasks.observed, axis=2))

        return criterion

    @cached_property
    def _unseen(self) -> GraphTasks:
        """The unscored tasks that show nothing of a scored graph."""
        data = splits.unrelated_to(self.others.data, self.tasks.data)
        return replace(self.others, data=data)

    @cached_property
    def _has_auroc(self) -> np.ndarray:
        """Which tasks have both an edge and a non-edge among their scored pairs."""
        has_edge = (self.tasks.graph & self.tasks.scored).any(axis=(1, 2))
        has_non_edge = (~self.tasks.graph & self.tasks.scored).any(axis=(1, 2))
        return np.asarray(has_edge & has_non_edge)

    @property
    def _is_pooled(self) -> bool:
        """Whether only the tasks together have both an edge and a non-edge."""
        edges = self.tasks.graph[self.tasks.scored]
        return bool(not self._has_auroc.any() and edges.any() and not edges.all())

    def _summary(self) -> str:
        data = self.tasks.data
        given = f"{data.sizes['sample']:,} samples of all {data.sizes['variable']} variables"
        if len(self.tasks) > 1:
            given += f" in each of {len(self.tasks)} tasks"
        applied = applied_to(data)
        if "measured" in data:
            given += ", as measured"
        if applied:
            given += f", observed under {applied.conditions.arguments} and seed {applied.seed}"
        if "measured" in data or (applied and applied.conditions.gaps):
            given += ", with the last value held through gaps"
        sort = "nodes" if self.tasks.by == "node" else "observed ones"
        where = "with the diagonal" if self.tasks.diagonal else "off the diagonal"
        sentences = [
            f"Methods get {given}.",
            f"Edges are scored between the {len(self.tasks.members)} {sort}, {where}.",
        ]
        if "direct_graph" in data:
            sentences.append("A pair that only a hidden variable joins is not scored.")
        if applied and applied.hidden:
            sentences.append("A path through the variables that were removed is an edge.")
        if "induced_graph" in data:
            sentences.append("A path through steps that are not seen is no edge.")
        if self._is_pooled:
            sentences.append("No task has both an edge and a non-edge, so all are ranked together.")
        elif not self._has_auroc.any():
            sentences.append("The scored pairs are all edges or all not, so nothing can be ranked.")
        return " ".join(sentences)

    def _breakdown(self, by_seed: Sequence[Answers]) -> dict[str, dict[str, Score]] | None:
        """Return the AUROC at each value of each setting that varies, where that value has one."""
        breakdown: dict[str, dict[str, Score]] = {}
        for setting in SETTINGS:
            if setting not in self.tasks.data.coords:
                continue
            values = np.broadcast_to(self.tasks.data[setting].values, len(self.tasks))
            counts = self._has_auroc | self._is_pooled
            by_level = {}
            for level in np.unique(values[counts]).tolist():
                auroc = self.metrics.auroc(by_seed, among=values == level)
                if not np.isnan(auroc.value):
                    by_level[json.dumps(level)] = summarise(auroc)
            if len(by_level) > 1:
                breakdown[setting] = by_level
        return breakdown or None


def decided(answer: Answer, threshold_for: Callable[[Floats], float]) -> Answer:
    """Put the graph under a threshold in place of the method's own, and keep that beside it.

    An answer that is nothing but a yes-or-no graph has no threshold, and keeps that graph.
    """
    scores = answer["scores"]
    own = {"own_graph": answer["graph"]} if "graph" in answer else {}
    if own and np.array_equal(scores, answer["graph"]):
        return answer | own
    return answer | own | {"graph": (scores > threshold_for(scores)).astype(float)}


def _align_graphs(data: xr.Dataset) -> xr.Dataset:
    """Put the graphs in the order of the variables, however the caller selected or sorted them."""
    names = data["variable"].values
    in_graph = set(data["cause"].values) & set(data["effect"].values)
    has_graphs = "lagged_graph" in data and set(names) <= in_graph
    is_one_step = "time" in data.coords and "time" not in data.dims
    has_axes = "sample" in data.dims and not is_one_step
    has_lags = data["lag"].values.tolist() == list(range(data.sizes.get("lag", 0)))
    if not (has_graphs and has_axes and has_lags):
        raise CausalmintError("The dataset lacks an axis, or some of its graph. Give it whole.")
    return data.sel(cause=names, effect=names).transpose(*AXES, ..., missing_dims="ignore")
