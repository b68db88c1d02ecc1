"""`BlicketEvaluator` scores predicted labels for the four queries of each blicket problem.

`query_accuracy` is the share of queries that are answered rightly, and is also given for each type
of query. `problem_accuracy` is the share of problems with all four right (Zhang et al., 2021).
Intervals come from a jackknife over problems.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import scipy
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import (
    SEEDS,
    Answer,
    Answers,
    Evaluation,
    Evaluator,
    MethodInput,
)
from causalmint.evaluation.predictions import as_label, is_labelled, label_order, label_positions
from causalmint.evaluation.statistics import Estimate, Flags, jackknife_weights, summarise
from causalmint.methods.blickets.baselines import (
    Labels,
    Learner,
    covariation,
    cross_validated,
    lookup,
    majority,
)
from causalmint.methods.blickets.problems import LABELS, QUERIES, QUERY_TYPES
from causalmint.methods.registry import BLICKET_METHODS
from causalmint.schema.scores import PROTOCOL_VERSION, Level, Protocol, Score
from causalmint.tasks.blickets.arrays import PROBLEM_ARRAYS, PROBLEM_AXES

AXES = ("task", "query")
CONTROLS: dict[str, Learner] = {"majority": majority, "lookup": lookup}
CONVENTION = "A label is 0 for inactivated, 1 for undetermined and 2 for activated."
UNANSWERED = -1
MOST_TUNING_PROBLEMS = 200
MOST_IMAGE_BYTES = 2**30
"""Up to this size, the scored images are read at once, which is far quicker than one by one."""
# Another numbering is suspected if it raises the accuracy by this much, and to at least this much.
SUSPECT_GAIN = 0.15
SUSPECT_ACCURACY = 0.5


class BlicketEvaluator(Evaluator):
    """This holds the scored problems with their labels, and measures answers against them.

    Only the test problems are scored, if the dataset has any. The controls learn from its training
    problems or, without those, from the scored ones by cross-validation.
    """

    methods = BLICKET_METHODS
    reference = staticmethod(covariation)
    shortcuts: ClassVar[Mapping[str, str]] = {
        "majority": "One label is so common that always giving it does as well. "
        "Use model.regime: hard, which balances the labels.",
        "lookup": "It never sees the lights, so the way in which a query is built gives its label "
        "away. Use model.regime: hard, which has no such shortcut.",
    }
    answer_words = LABELS

    @classmethod
    def of(cls, data: xr.Dataset, diagonal: bool, by: Level) -> Self:
        """Return the evaluator of a dataset's test problems or, if it has none, of all."""
        if diagonal:
            raise CausalmintError("Blicket problems have no diagonal to score.")
        needed = ("present", "lit", "label", "query_type")
        is_whole = all(data[axis].values.tolist() == PROBLEM_AXES[axis] for axis in PROBLEM_AXES)
        if not is_whole or any(data[name].dims != PROBLEM_ARRAYS[name] for name in needed):
            raise CausalmintError(
                "The dataset lacks some panels, queries or objects, or has its axes in another "
                "order. Give it whole."
            )
        splits = np.atleast_1d(data["split"].values)
        is_tested = splits == "test" if "test" in splits else np.ones(len(splits), bool)
        return cls(data, is_tested)

    def __init__(self, data: xr.Dataset, is_scored: Flags) -> None:
        splits = np.atleast_1d(data["split"].values)
        self.data = _tasks_where(data, is_scored)
        self.unscored = _tasks_where(data, ~is_scored)
        self.training_problems = _tasks_where(data, ~is_scored & (splits == "train"))
        self.present = self.data["present"].values
        self.lit = self.data["lit"].values
        self.labels = self.data["label"].values
        self.query_types = self.data["query_type"].values
        self.all_tasks = data["task"].values.tolist()
        self.replicates = jackknife_weights(len(self.labels))

    @cached_property
    def protocol(self) -> Protocol:
        """What is scored, and how."""
        count = self.training_problems.sizes["task"]
        source = f"{count:,} training problems" if count else "the others, by cross-validation"
        return Protocol(
            metric="query_accuracy",
            tasks=self.data["task"].values.tolist(),
            tasks_left_out=0,
            diagonal=False,
            seeds=SEEDS,
            resamples=len(self.replicates) - 1,
            resampled="problems" if len(self.labels) > 1 else None,
            test="a paired t-test over problems",
            summary=f"Problems scored: {len(self.labels):,}. An unanswered query is wrong. "
            f"The controls never see the lights, and learn from {source}.",
            version=PROTOCOL_VERSION,
            tuning_tasks=self.unscored["task"].values[self._is_tuned_on()].tolist(),
        )

    def learnt_controls(self) -> Mapping[str, Answers]:
        """Return the guesses that never see the lights, by name."""
        known = self.training_problems
        answers = {}
        for name, learner in CONTROLS.items():
            if known.sizes["task"]:
                guesses = learner(known["present"].values, known["label"].values, self.present)
            else:
                guesses = cross_validated(learner, self.present, self.labels)
            answers[name] = [{"label": labels} for labels in guesses]
        return answers

    def for_tuning(self, spare_half: bool = False) -> "BlicketEvaluator | None":
        """Return an evaluator of the first validation problems, which learns from training ones."""
        is_tuned_on = self._is_tuned_on()
        return BlicketEvaluator(self.unscored, is_tuned_on) if is_tuned_on.any() else None

    def training(self) -> xr.Dataset | None:
        """Return the training problems with their labels."""
        known = self.training_problems
        return known.compute().drop_encoding() if known.sizes["task"] else None

    def method_input(self, position: int) -> MethodInput:
        """Return one problem as x(panel, object), and offer its lights and any images."""
        offered: dict[str, object] = {"lit": self.lit[position].copy()}
        if "image" in self.data:
            offered["images"] = self._images[position].values.copy()
        return MethodInput(self.present[position].copy(), offered, _read_one)

    def read_all(self, predictions: object, notes: list[str]) -> Answers:
        """Return an answer for each scored problem, from predictions for those or for all."""
        tasks = self.protocol.tasks
        predictions = _as_table(predictions)
        if isinstance(predictions, pd.DataFrame):
            table = _with_column_per_query(predictions, self.all_tasks)
            if table.index.name == "task" or is_labelled(table.index):
                table = table.iloc[label_order(table.index.tolist(), tasks, self.all_tasks, "task")]
            predictions = table
        cells = np.atleast_2d(_as_cells(predictions))
        if cells.shape == (len(self.all_tasks), QUERIES):
            cells = cells[np.isin(self.all_tasks, tasks)]
        if cells.shape != (len(tasks), QUERIES):
            raise CausalmintError(
                f"The predictions have the shape {_as_cells(predictions).shape}, and should have "
                f"{len(tasks), QUERIES}.\nGive a row of {QUERIES} labels for each problem, with "
                "its number in any column named task. Or give the columns task, query and label. "
                f"{CONVENTION}"
            )
        return [_read_one(row, notes) for row in cells]

    def measure(self, by_seed: Sequence[Answers]) -> Evaluation:
        """Score the answers (seed, problem). The evidence is each problem's mean query accuracy."""
        is_right = np.array([_labels_of(answers) == self.labels for answers in by_seed])
        queries = {"query_accuracy": np.ones(self.labels.shape, bool)}
        for name in QUERY_TYPES:
            if name in self.query_types:
                queries[f"{name}_accuracy"] = self.query_types == name
        scores = {metric: self._accuracy(is_right, asked) for metric, asked in queries.items()}
        all_right = np.asarray(is_right.all(axis=2, keepdims=True))
        scores["problem_accuracy"] = self._accuracy(all_right, np.ones(all_right.shape[1:], bool))
        return Evaluation(scores, is_right.mean(axis=(0, 2)))

    def convention_warnings(self, answers: Answers) -> list[str]:
        """Return a warning if the answers would score far better with their labels renumbered."""
        given = _labels_of(answers)
        as_given = (given == self.labels).mean()
        best = max(
            (given == np.take(numbering, self.labels)).mean()
            for numbering in permutations(range(len(LABELS)))
        )
        if best < max(as_given + SUSPECT_GAIN, SUSPECT_ACCURACY):
            return []
        return [
            f"With their labels renumbered, the predictions would have an accuracy of {best:.2f}, "
            f"not {as_given:.2f}. {CONVENTION} They were scored as given."
        ]

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        """Test whether two methods differ, by a two-sided paired t-test over the n problems.

        With d the differences in accuracy, t = mean(d) / sqrt(var(d) / (n - 1)) has n - 1 degrees
        of freedom, where var divides by n.
        """
        differences = one.evidence - other.evidence
        degrees = len(differences) - 1
        if not degrees:
            return 1.0
        standard_error = max(differences.std() / degrees**0.5, 1e-9)
        return float(2 * scipy.stats.t.sf(abs(differences.mean()) / standard_error, degrees))

    @cached_property
    def _images(self) -> xr.Variable:
        """The scored problems' images, which are in memory unless they are large."""
        images = self.data["image"].variable
        return images.compute() if images.nbytes <= MOST_IMAGE_BYTES else images

    def _is_tuned_on(self) -> Flags:
        """Return which of the unscored problems are tuned on."""
        splits = np.broadcast_to(self.unscored["split"].values, self.unscored.sizes["task"])
        is_validation = splits == "validation"
        return np.asarray(is_validation & (is_validation.cumsum() <= MOST_TUNING_PROBLEMS))

    def _accuracy(self, is_right: Flags, is_counted: Flags) -> Score:
        """Return the share of right answers (seed, problem, query) among the counted queries."""
        weights = self.replicates.T
        right = (is_right & is_counted).sum(axis=2) @ weights
        asked = is_counted.sum(axis=1) @ weights
        with np.errstate(invalid="ignore"):  # A replicate can lack a rare type of query.
            accuracy = right / asked
        problems = int(is_counted.any(axis=1).sum())
        return summarise(Estimate(accuracy, problems, trials=float(is_counted.sum())))


def _tasks_where(data: xr.Dataset, is_wanted: Flags) -> xr.Dataset:
    """Select some problems, as a slice if they are neighbours, which Zarr reads far sooner."""
    positions = np.flatnonzero(is_wanted)
    if len(positions) and (np.diff(positions) == 1).all():
        return data.isel(task=slice(positions[0], positions[-1] + 1))
    return data.isel(task=is_wanted)


def _labels_of(answers: Answers) -> Labels:
    return np.array([answer["label"] if answer else [UNANSWERED] * QUERIES for answer in answers])


def _read_one(output: object, notes: list[str]) -> Answer | None:
    if output is None:
        return None
    cells = _as_cells(output)
    if cells.shape != (QUERIES,):
        raise CausalmintError(f"The answer to a problem should be {QUERIES} labels. {CONVENTION}")
    return {"label": np.array([_read_label(cell) for cell in cells], np.int64)}


def _read_label(cell: Any) -> int:
    """Read a label's number or name. True and False cannot say undetermined, and are refused."""
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, str) and cell.lower() in LABELS:
        return LABELS.index(cell.lower())
    if type(cell) in (int, float) and cell in range(len(LABELS)):
        return int(cell)
    raise CausalmintError(f"The predictions hold {cell!r}, which is no label.\n{CONVENTION}")


def _as_cells(output: object) -> NDArray[Any]:
    try:
        return np.asarray(output, object)
    except (TypeError, ValueError, RuntimeError) as error:
        raise CausalmintError(f"The predictions are not an array of labels: {error}.") from None


def _as_table(given: object) -> object:
    """Turn predictions that name their tasks or queries into a DataFrame, which keeps the names."""
    if isinstance(given, Mapping):
        if "graph" in given:
            raise CausalmintError(f"Blicket problems have no graph. {CONVENTION}")
        if "label" in given:
            return _as_table(given["label"])
        rows = [_as_cells(row) for row in given.values()]
        if any(row.shape != (QUERIES,) for row in rows):
            raise CausalmintError(f"Give a mapping from each task's number to {QUERIES} labels.")
        return pd.DataFrame(rows, pd.Index(list(given), name="task"))
    if isinstance(given, xr.DataArray) and given.ndim == len(AXES):
        row_axis, column_axis = given.dims
        array = given.T if row_axis == "query" or column_axis == "task" else given
        tasks, queries = (array.indexes.get(axis) for axis in array.dims)
        return pd.DataFrame(array.values, tasks, queries)
    if isinstance(given, pd.Series | pd.DataFrame) and given.index.nlevels == len(AXES):
        names = [name or axis for name, axis in zip(given.index.names, AXES, strict=True)]
        table = given.to_frame("label") if isinstance(given, pd.Series) else given
        return table.rename_axis(index=names).reset_index()
    return given


def _with_column_per_query(table: pd.DataFrame, all_tasks: list[int]) -> pd.DataFrame:
    """Return a column for each query. Columns numbered alike, as q1 to q4, are put in order."""
    if "task" in table:
        table = table.set_index("task")
    if table.index.name == "task" and "query" in table:
        return _unstack_queries(table, all_tasks)
    matches = [re.fullmatch(r"(?P<stem>.*?)(?P<number>\d+)", as_label(name)) for name in table]
    numbered = [match for match in matches if match]
    stems = {match["stem"] for match in numbered}
    if len(numbered) == len(matches) and len(stems) == 1:
        return table.iloc[:, np.argsort([int(match["number"]) for match in numbered])]
    return table


def _unstack_queries(table: pd.DataFrame, all_tasks: list[int]) -> pd.DataFrame:
    """Turn a row for each task and query into a row for each task."""
    if "label" not in table:
        raise CausalmintError('Beside task and query, name the column of answers "label".')
    labels = table.set_index("query", append=True)["label"]
    repeated = labels.index[labels.index.duplicated()]
    if len(repeated):
        task, query = repeated[0]
        raise CausalmintError(f"The predictions answer query {query} of task {task} twice.")
    label_positions(
        table.index.unique().tolist(), all_tasks, "task"
    )  # This refuses an unknown task.
    table = labels.unstack("query")
    table = table.iloc[:, label_order(list(table), range(QUERIES), range(QUERIES), "query")]
    gaps = np.argwhere(table.isna())
    if len(gaps):
        row, query = gaps[0]
        raise CausalmintError(f"The predictions lack query {query} of task {table.index[row]}.")
    return table
