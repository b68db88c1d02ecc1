"""The ruler for series, whose answers are graphs."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.stats import t

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import SEEDS, Answer, Evaluation, Function, MethodInput
from causalmint.evaluation.method import Method
from causalmint.evaluation.statistics import (
    RESAMPLES,
    Floats,
    ranking_metrics,
    resampled,
    summarise,
    weighted_mean,
)
from causalmint.methods import controls
from causalmint.methods.series.granger import var_granger
from causalmint.schema.scores import Level, Protocol, Score
from causalmint.tasks.graph.predictions import GraphReader

BASELINES = "causalmint.methods.series"
FEW_TASKS = 10
SETTINGS = ("noise", "confounding", "delay")
FAR_BETTER, GOOD = 0.1, 0.7
PARTS = {"graph": "the yes-or-no edges", "lagged": "the lags", "scores": "the predictions"}
CONVENTIONS: dict[str, tuple[Function, str]] = {
    "Transposed": (np.matrix_transpose, "Causes belong in rows, and effects in columns."),
    "Negated": (np.negative, "A higher score should mean a likelier edge, unlike a p-value."),
    "Without their signs": (np.abs, "A negative score counts as less likely than zero."),
}


class GraphEvaluator:
    methods: ClassVar[Mapping[str, Method]] = {
        "var_granger": Method(f"{BASELINES}.granger:var_granger"),
        "dynotears": Method(f"{BASELINES}.dynotears:dynotears"),
        "neural_granger": Method(f"{BASELINES}.neural_granger:neural_granger", package="torch"),
        "cuts_plus": Method(f"{BASELINES}.cuts_plus:cuts_plus", package="torch"),
        "ccm": Method(f"{BASELINES}.cross_mapping:ccm"),
        "pcmci_plus": Method(f"{BASELINES}.pcmci:pcmci_plus", package="tigramite", extra="pcmci"),
        "var_lingam": Method(f"{BASELINES}.lingam:var_lingam", package="lingam", extra="lingam"),
        "rcd": Method(f"{BASELINES}.lingam:rcd", package="lingam", extra="lingam"),
    }
    answer_words: ClassVar[Sequence[str]] = ()
    reference = staticmethod(var_granger)

    def __init__(self, data: xr.Dataset, diagonal: bool, by: Level) -> None:
        """Where tasks are split, only those of the test are scored, if `data` has any."""
        data, tested = _aligned(data), np.ones(data.sizes["task"], dtype=bool)
        if data["split"].dims == ("task",) and (data["split"] == "test").any():
            tested = data["split"].values == "test"
        self.data, self.diagonal = data.isel(task=np.flatnonzero(tested)), diagonal
        name = "direct_graph" if "direct_graph" in data else "graph"
        self.roles, self.others = data["role"].values.tolist(), data[name].values[~tested]
        keep = np.flatnonzero(data["role"].values == "observed")
        self.by, self.direct = by, "direct_graph" in data
        labels = data[by].values[keep].tolist()
        self.members = [np.flatnonzero(np.equal(labels, label)) for label in dict.fromkeys(labels)]
        graphs = self.data.isel(cause=keep, effect=keep)
        lagged = graphs["lagged_graph"].values
        if self.direct:  # a path through a hidden variable takes two steps or more
            lagged = lagged & (np.arange(lagged.shape[1]) < 2)[:, None, None]
        self.truth, self.lagged = self._reduced(graphs[name].values), self._reduced(lagged)
        self.scored = ~np.eye(len(self.members), dtype=bool) | diagonal
        nodes = data["node"].values[keep].tolist() if "node" in data.coords else []
        self.reader = GraphReader(
            data["variable"].values.tolist(),
            keep.tolist(),
            data.sizes["lag"] - 1,
            nodes,
            by == "node",
            diagonal=diagonal,
        )
        self.all_tasks = data["task"].values.tolist()

    @cached_property
    def protocol(self) -> Protocol:
        tasks, edges = len(self.truth), self.truth[:, self.scored]
        units = f"effect {self.by}s" if tasks == 1 else "tasks"
        return Protocol(
            metric="auroc",
            tasks=self.data["task"].values.tolist(),
            tasks_left_out=int((edges.all(axis=1) | ~edges.any(axis=1)).sum()),
            diagonal=self.diagonal,
            by=self.by,
            seeds=SEEDS,
            resamples=RESAMPLES,
            resampled=units + f", and effect {self.by}s within them" * (1 < tasks < FEW_TASKS),
            test="a t-test with the paired bootstrap's standard error",
            summary=f"Methods get {self.data.sizes['sample']:,} samples of all {len(self.roles)} "
            f"variables{f' in each of {tasks} tasks' * (tasks > 1)}. Edges are scored between the "
            f"{len(self.scored)} {'nodes' if self.by == 'node' else 'observed ones'}, "
            f"{'with' if self.diagonal else 'off'} the diagonal"
            f"{', on direct_graph' * self.direct}.",
        )

    @property
    def controls(self) -> Mapping[str, Function]:
        names = ("random", "constant", "node_order", "correlation", "variance_order", "r2_order")
        found: dict[str, Function] = {name: getattr(controls, name) for name in names}
        if len(self.others):
            found["other_graphs"] = lambda x: {"scores": self.others.mean(axis=0)}
        return found

    def method_input(self, position: int) -> MethodInput:
        x = self.data["x"].isel(task=position).values.astype(np.float64)
        return MethodInput(x, {"lags": self.reader.lags, "roles": self.roles}, self.reader.one)

    def read_all(self, predictions: object, notes: list[str]) -> Sequence[Answer | None]:
        return self.reader.many(predictions, self.protocol.tasks, self.all_tasks, notes)

    def measure(self, by_seed: Sequence[Sequence[Answer | None]]) -> Evaluation:
        given = [answer for answers in by_seed for answer in answers if answer]
        parts = [p for p in ("scores", "graph", "lagged") if all(p in answer for answer in given)]
        each = [self._by_task(answers, parts) for answers in by_seed]
        means = [{m: _mean(values) for m, values in seed.items()} for seed in each]
        found = {metric: np.array([mean[metric] for mean in means]) for metric in means[0]}
        scores = {m: summarise(values) for m, values in found.items() if not np.isnan(values[0, 0])}
        aurocs = np.array([seed["auroc"] for seed in each])
        return Evaluation(scores, found["auroc"].mean(axis=0), breakdown=self._breakdown(aurocs))

    def suspicions(self, answers: Sequence[Answer | None]) -> list[str]:
        def auroc(part: str, change: Function) -> float:
            changed = [a and {"scores": _over_lags(np.asarray(change(a[part])))} for a in answers]
            return float(_mean(self._by_task(changed, ["scores"])["auroc"])[0])

        found: dict[str, str] = {}
        for part, name in PARTS.items():
            if all(part in answer for answer in answers if answer):
                given = auroc(part, np.positive)
                found |= {
                    title: f"{title}, {name} would score AUROC {other:.2f}, not {given:.2f}. "
                    f"{rule} They were scored as given."
                    for title, (change, rule) in CONVENTIONS.items()
                    if (other := auroc(part, change)) >= max(given + FAR_BETTER, GOOD)
                }
        return list(found.values())

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        differences, tasks = one.evidence - other.evidence, len(self.truth)
        units = tasks if tasks >= FEW_TASKS else len(self.scored)
        error = np.nanstd(differences[1:]) * (units / max(units - 1, 1)) ** 0.5
        return float(2 * t.sf(abs(differences[0]) / max(error, 1e-9), max(units - 1, 1)))

    def _breakdown(self, aurocs: Floats) -> dict[str, dict[str, Score]] | None:
        """From (seed, resample, task). Values of a setting that have no AUROC are left out."""
        found, known = {}, ~np.isnan(aurocs[0, 0])
        for name in (name for name in SETTINGS if name in self.data.coords):
            values = np.broadcast_to(self.data[name].values, known.shape)
            if len(levels := np.unique(values[known]).tolist()) > 1:
                found[name] = {
                    json.dumps(level): summarise(_mean(aurocs[..., known & (values == level)]))
                    for level in levels
                }
        return found or None

    def _reduced(self, edges: NDArray[Any]) -> NDArray[Any]:
        """From (..., variable, variable) to what is scored."""
        for axis in (-1, -2) if self.by == "node" else ():
            edges = np.stack([edges.take(m, axis).max(axis) for m in self.members], axis)
        return edges

    def _by_task(self, answers: Sequence[Answer | None], parts: list[str]) -> dict[str, Floats]:
        """By metric, (resample, task)."""
        each = [self._of_task(position, a, parts) for position, a in enumerate(answers)]
        return {metric: np.array([task[metric] for task in each]).T for metric in each[0]}

    def _of_task(self, position: int, answer: Answer | None, parts: list[str]) -> dict[str, Floats]:
        """By metric, for each resample. No answer is no edges."""
        truth, lagged, n = self.truth[position], self.lagged[position], len(self.scored)
        nothing = np.zeros(lagged.shape)
        answer = answer and {part: self._reduced(answer[part]) for part in parts}
        answer = answer or {"scores": nothing[0], "graph": nothing[0] != 0, "lagged": nothing}
        weights = resampled(n, 1 + position) if len(self.truth) < FEW_TASKS else np.ones((1, n))
        ranked = ranking_metrics(answer["scores"], truth, self.scored, weights)
        found = dict(zip(["auroc", "average_precision"], ranked, strict=True))
        if "graph" in parts:
            found["shd"] = weights @ ((answer["graph"] != truth) & self.scored).sum(axis=0)
            found["shd_per_edge"] = found["shd"] / self.scored.sum()
        if "lagged" in parts:
            within = np.broadcast_to(self.scored, lagged.shape).copy()
            np.fill_diagonal(within[0], False)  # nothing causes itself within a step
            ranked = ranking_metrics(answer["lagged"], lagged, within, weights)
            found |= dict(zip(["lagged_auroc", "lagged_average_precision"], ranked, strict=True))
        return found


def _mean(values: Floats) -> Floats:
    """Over the last axis, of tasks, for each resample."""
    return weighted_mean(values, resampled(values.shape[-1]))


def _aligned(data: xr.Dataset) -> xr.Dataset:
    """With the graphs in the order of the variables, however the caller selected or sorted them."""
    names = data["variable"].values
    whole = "sample" in data.dims and {*names} <= {*data["cause"].values} & {*data["effect"].values}
    if not whole or data["lag"].values.tolist() != list(range(data.sizes.get("lag", 0))):
        raise CausalmintError("The dataset lacks an axis, or some of its graph. Give it whole.")
    return data.sel(cause=names, effect=names)


def _over_lags(scores: Floats) -> Floats:
    """A lag at which all scores are equal is filling, which a change of sign would put first."""
    lags = scores.reshape(-1, *scores.shape[-2:])
    told = np.ptp(lags, axis=(1, 2)) > 0
    return np.asarray(lags[told if told.any() else ~told].max(axis=0))
