"""`GraphEvaluator` scores predicted graphs against the true ones.

Each ordered pair (cause, effect) of observed variables is one case of a binary classification.
Each task is scored alone, and a dataset's score is the mean over its tasks. The metrics are:

- `auroc`: the probability that a true edge scores above a non-edge, with ties counted as half.
- `average_precision`: the mean, over the true edges, of the precision at that edge's score.
- `shd`: the structural Hamming distance, which is the number of pairs on which a yes-or-no graph
  is wrong. A reversed edge counts twice. `shd_per_edge` divides it by the number of pairs.
- `lagged_auroc` and `lagged_average_precision`: the first two, on (lag, cause, effect) triples.

Intervals come from a bootstrap over tasks. With few tasks, the effects within each are resampled
too. Every method is scored on the same resamples, and resample 0 is the data as they are.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import stats

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import SEEDS, Answer, Evaluation, Function, MethodInput
from causalmint.evaluation.method import Method
from causalmint.evaluation.statistics import (
    RESAMPLES,
    Floats,
    bootstrap_weights,
    ranking_metrics,
    summarise,
    weighted_mean,
)
from causalmint.methods import controls
from causalmint.methods.series.granger import var_granger
from causalmint.schema.scores import Level, Protocol, Score
from causalmint.tasks.graph.predictions import PARTS, GraphReader

BASELINES = "causalmint.methods.series"
CONTROLS = ("random", "constant", "node_order", "correlation", "variance_order", "r2_order")
OTHER_GRAPHS = "other_graphs"
"""The control that only a dataset with unscored tasks has."""
FEW_TASKS = 10
"""With fewer tasks than this, the bootstrap resamples effects too."""
SETTINGS = ("noise", "confounding", "delay")
"""The coordinates of tasks by which the AUROC is broken down."""
ESTIMATE = 0
"""The resample that holds the data as they are."""

CONVENTIONS: dict[str, tuple[Function, str]] = {
    "Transposed": (np.matrix_transpose, "Causes belong in rows, and effects in columns."),
    "Negated": (np.negative, "A higher score should mean a likelier edge, unlike a p-value."),
    "Without their signs": (np.abs, "A negative score counts as less likely than zero."),
}
"""For each common mistake, the function that undoes it and the rule that it breaks."""
# A mistake is suspected if undoing it raises the AUROC by this much, and to at least this much.
SUSPECT_GAIN = 0.1
SUSPECT_AUROC = 0.7
PART_TITLES = {"graph": "the yes-or-no edges", "lagged": "the lags", "scores": "the predictions"}


class GraphEvaluator:
    """This holds the true graphs of the scored tasks, and measures answers against them.

    Where a dataset is split by task and holds test tasks, only those are scored. The truth is
    `direct_graph` where there is one, and otherwise `graph`. With `by="node"`, an edge between two
    nodes has the largest value of those between their variables.

    Attributes:
        truth: The true graphs, with the axes (task, cause, effect).
        lagged_truth: The same by lag, with the axes (task, lag, cause, effect).
        scored: Which pairs (cause, effect) count.
        members: For each scored variable or node, its positions among the observed variables.
        other_graphs: The graphs of the tasks that are not scored, which one control averages.
    """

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
    control_names: ClassVar[Sequence[str]] = (*CONTROLS, OTHER_GRAPHS)
    answer_words: ClassVar[Sequence[str]] = ()
    reference = staticmethod(var_granger)

    def __init__(self, data: xr.Dataset, diagonal: bool, by: Level) -> None:
        data = _align_graphs(data)
        is_tested = np.ones(data.sizes["task"], dtype=bool)
        if data["split"].dims == ("task",) and (data["split"] == "test").any():
            is_tested = data["split"].values == "test"
        self.data = data.isel(task=np.flatnonzero(is_tested))
        self.all_tasks = data["task"].values.tolist()
        self.roles = data["role"].values.tolist()
        self.diagonal = diagonal
        self.by = by

        observed = np.flatnonzero(data["role"].values == "observed")
        labels = data[by].values[observed].tolist()
        self.members = [np.flatnonzero(np.equal(labels, label)) for label in dict.fromkeys(labels)]
        self.scored = ~np.eye(len(self.members), dtype=bool) | diagonal

        truth_name = "direct_graph" if "direct_graph" in data else "graph"
        graphs = self.data.isel(cause=observed, effect=observed)
        lagged = graphs["lagged_graph"]
        if truth_name == "direct_graph":
            # A path through a hidden variable takes two steps or more.
            lagged = lagged & (lagged["lag"] < 2)
        self.truth = self._to_level(graphs[truth_name].values)
        self.lagged_truth = self._to_level(lagged.values)
        self.other_graphs = data[truth_name].values[~is_tested]

        self.reader = GraphReader(
            variables=data["variable"].values.tolist(),
            observed=observed.tolist(),
            lags=data.sizes["lag"] - 1,
            nodes=data["node"].values[observed].tolist() if "node" in data.coords else [],
            by_node=by == "node",
            diagonal=diagonal,
        )

    @cached_property
    def protocol(self) -> Protocol:
        """What is scored, and how. A task whose graph is empty or full has no AUROC."""
        edges = self.truth[:, self.scored]
        is_left_out = edges.all(axis=1) | ~edges.any(axis=1)
        if len(self.truth) == 1:
            units = f"effect {self.by}s"
        elif len(self.truth) < FEW_TASKS:
            units = f"tasks, and effect {self.by}s within them"
        else:
            units = "tasks"
        return Protocol(
            metric="auroc",
            tasks=self.data["task"].values.tolist(),
            tasks_left_out=int(is_left_out.sum()),
            diagonal=self.diagonal,
            by=self.by,
            seeds=SEEDS,
            resamples=RESAMPLES,
            resampled=units,
            test="a t-test with the paired bootstrap's standard error",
            summary=self._summary(),
        )

    @property
    def controls(self) -> Mapping[str, Function]:
        """The guesses with no causal reasoning, by name."""
        guesses: dict[str, Function] = {name: getattr(controls, name) for name in CONTROLS}
        if len(self.other_graphs):
            guesses[OTHER_GRAPHS] = lambda x: {"scores": self.other_graphs.mean(axis=0)}
        return guesses

    def method_input(self, position: int) -> MethodInput:
        """Return x(sample, time, variable) of one scored task, and offer its lags and roles."""
        x = self.data["x"].isel(task=position).values.astype(np.float64)
        return MethodInput(x, {"lags": self.reader.lags, "roles": self.roles}, self.reader.read_one)

    def read_all(self, predictions: object, notes: list[str]) -> Sequence[Answer | None]:
        """Return an answer for each scored task, and add notes on how they were read."""
        return self.reader.read_all(predictions, self.protocol.tasks, self.all_tasks, notes)

    def measure(self, by_seed: Sequence[Sequence[Answer | None]]) -> Evaluation:
        """Score the answers (seed, task) on each metric for which all have the needed part.

        The evidence is the mean AUROC over seeds and tasks, for each resample.
        """
        given = [answer for answers in by_seed for answer in answers if answer]
        parts = [part for part in PARTS if all(part in answer for answer in given)]
        seeds = [self._metrics_by_task(answers, parts) for answers in by_seed]
        means = {}  # Each has the axes (seed, resample).
        scores = {}
        for metric in seeds[0]:
            means[metric] = np.array([_mean_over_tasks(seed[metric]) for seed in seeds])
            if not np.isnan(means[metric][:, ESTIMATE]).all():
                scores[metric] = summarise(means[metric])
        aurocs = np.array([seed["auroc"] for seed in seeds])
        return Evaluation(scores, means["auroc"].mean(axis=0), breakdown=self._breakdown(aurocs))

    def convention_warnings(self, answers: Sequence[Answer | None]) -> list[str]:
        """Return a warning for each convention under which the answers would score far better."""
        warnings = {}
        for part, title in PART_TITLES.items():
            if not all(part in answer for answer in answers if answer):
                continue
            as_given = self._auroc_after(np.positive, answers, part)
            for mistake, (undo, rule) in CONVENTIONS.items():
                undone = self._auroc_after(undo, answers, part)
                if undone >= max(as_given + SUSPECT_GAIN, SUSPECT_AUROC):
                    warnings[mistake] = (
                        f"{mistake}, {title} would score AUROC {undone:.2f}, not {as_given:.2f}. "
                        f"{rule} They were scored as given."
                    )
        return list(warnings.values())

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        """Test whether two methods differ in AUROC, by a two-sided paired t-test.

        With d the difference, s its standard deviation over the bootstrap's resamples and n the
        number of resampled units, t = d / (s sqrt(n / (n - 1))) has n - 1 degrees of freedom. The
        units are tasks or, where those are few, effects.
        """
        units = len(self.truth) if len(self.truth) >= FEW_TASKS else len(self.members)
        degrees = max(units - 1, 1)
        difference, *resamples = one.evidence - other.evidence
        standard_error = np.nanstd(resamples) * (units / degrees) ** 0.5
        return float(2 * stats.t.sf(abs(difference) / max(standard_error, 1e-9), degrees))

    def _summary(self) -> str:
        given = f"{self.data.sizes['sample']:,} samples of all {len(self.roles)} variables"
        if len(self.truth) > 1:
            given += f" in each of {len(self.truth)} tasks"
        between = f"{len(self.members)} {'nodes' if self.by == 'node' else 'observed ones'}"
        where = "with the diagonal" if self.diagonal else "off the diagonal"
        if "direct_graph" in self.data:
            where += ", on direct_graph"
        return f"Methods get {given}. Edges are scored between the {between}, {where}."

    def _auroc_after(self, change: Function, answers: Sequence[Answer | None], part: str) -> float:
        """Return the AUROC that one part of the answers would have as scores, once changed."""
        changed = [
            {"scores": _max_over_lags(np.asarray(change(answer[part])))} if answer else None
            for answer in answers
        ]
        aurocs = self._metrics_by_task(changed, ["scores"])["auroc"]
        return float(_mean_over_tasks(aurocs)[ESTIMATE])

    def _breakdown(self, aurocs: Floats) -> dict[str, dict[str, Score]] | None:
        """Average `aurocs` (seed, resample, task) at each value of each setting that varies.

        A value is left out if none of its tasks has an AUROC.
        """
        has_auroc = ~np.isnan(aurocs[:, ESTIMATE]).all(axis=0)
        breakdown: dict[str, dict[str, Score]] = {}
        for setting in SETTINGS:
            if setting not in self.data.coords:
                continue
            values = np.broadcast_to(self.data[setting].values, has_auroc.shape)
            levels = np.unique(values[has_auroc]).tolist()
            if len(levels) < 2:
                continue
            breakdown[setting] = {}
            for level in levels:
                at_level = aurocs[..., has_auroc & (values == level)]
                breakdown[setting][json.dumps(level)] = summarise(_mean_over_tasks(at_level))
        return breakdown or None

    def _to_level(self, edges: NDArray[Any]) -> NDArray[Any]:
        """Turn (..., cause, effect) between observed variables into nodes, if those are scored."""
        if self.by == "node":
            for axis in (-1, -2):
                by_node = [edges.take(members, axis).max(axis) for members in self.members]
                edges = np.stack(by_node, axis)
        return edges

    def _metrics_by_task(
        self, answers: Sequence[Answer | None], parts: list[str]
    ) -> dict[str, Floats]:
        """Return each metric with the axes (resample, task)."""
        tasks = [self._metrics(position, answer, parts) for position, answer in enumerate(answers)]
        return {metric: np.array([task[metric] for task in tasks]).T for metric in tasks[0]}

    def _metrics(self, position: int, answer: Answer | None, parts: list[str]) -> dict[str, Floats]:
        """Return each metric of one task, by resample. A missing answer counts as no edges."""
        truth = self.truth[position]
        lagged_truth = self.lagged_truth[position]
        if answer:
            answer = {part: self._to_level(answer[part]) for part in parts}
        else:
            no_edges = np.zeros(truth.shape)
            answer = {"scores": no_edges, "graph": no_edges, "lagged": np.zeros(lagged_truth.shape)}
        weights = np.ones((1, len(truth)))  # Its axes are (resample, effect).
        if len(self.truth) < FEW_TASKS:
            weights = bootstrap_weights(len(truth), 1 + position)

        auroc, precision = ranking_metrics(answer["scores"], truth, self.scored, weights)
        metrics = {"auroc": auroc, "average_precision": precision}
        if "graph" in parts:
            is_wrong = (answer["graph"] != truth) & self.scored
            metrics["shd"] = weights @ is_wrong.sum(axis=0)
            metrics["shd_per_edge"] = metrics["shd"] / self.scored.sum()
        if "lagged" in parts:
            scored = np.broadcast_to(self.scored, lagged_truth.shape).copy()
            np.fill_diagonal(scored[0], False)  # Nothing causes itself at lag 0.
            auroc, precision = ranking_metrics(answer["lagged"], lagged_truth, scored, weights)
            metrics |= {"lagged_auroc": auroc, "lagged_average_precision": precision}
        return metrics


def _mean_over_tasks(values: Floats) -> Floats:
    """Average (..., resample, task) over the tasks that each resample of the bootstrap draws."""
    return weighted_mean(values, bootstrap_weights(values.shape[-1]))


def _align_graphs(data: xr.Dataset) -> xr.Dataset:
    """Put the graphs in the order of the variables, however the caller selected or sorted them."""
    names = data["variable"].values
    in_graph = set(data["cause"].values) & set(data["effect"].values)
    is_whole = "sample" in data.dims and set(names) <= in_graph
    if not is_whole or data["lag"].values.tolist() != list(range(data.sizes.get("lag", 0))):
        raise CausalmintError("The dataset lacks an axis, or some of its graph. Give it whole.")
    return data.sel(cause=names, effect=names)


def _max_over_lags(scores: Floats) -> Floats:
    """Return each pair's highest score over the lags, if `scores` has any.

    A lag at which all scores are equal is padding. It is left out, since a change of sign would
    make it the highest.
    """
    by_lag = scores.reshape(-1, *scores.shape[-2:])
    varies = np.ptp(by_lag, axis=(1, 2)) > 0
    if varies.any():
        by_lag = by_lag[varies]
    return np.asarray(by_lag.max(axis=0))
