"""The ruler for blicket problems, whose answers are a label for each query.

Reading a method's answers to blicket problems.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.stats import t

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import SEEDS, Answer, Evaluation, Function, MethodInput
from causalmint.evaluation.method import Method
from causalmint.evaluation.predictions import as_label, is_labelled, order, positions
from causalmint.evaluation.statistics import RESAMPLES, resampled, summarise
from causalmint.methods.blickets.baselines import (
    Labels,
    Learner,
    covariation,
    cross_validated,
    lookup,
    majority,
)
from causalmint.methods.blickets.problems import LABELS, QUERIES, QUERY_TYPES
from causalmint.schema.scores import Level, Protocol
from causalmint.tasks.blickets.arrays import PROBLEM_ARRAYS, PROBLEM_AXES

MEANING = "A label is 0 for inactivated, 1 for undetermined and 2 for activated."
AXES = ("task", "query")


def read_one(output: object, notes: list[str]) -> Answer | None:
    if output is None:
        return None
    if (cells := _cells(output)).shape != (QUERIES,):
        raise CausalmintError(f"The answer to a problem should be {QUERIES} labels. {MEANING}")
    return {"label": _labels(cells)}


def read_many(predictions: object, scored: list[int], known: list[int]) -> NDArray[np.int64]:
    """(task, query) for `scored`, from predictions for those or for all that are `known`."""
    if isinstance(predictions := _as_table(predictions), pd.DataFrame):
        predictions = table = _wide(predictions, known)
        if table.index.name == "task" or is_labelled(table.index):
            predictions = table.iloc[order(table.index.tolist(), scored, known, "task")]
    cells = np.atleast_2d(_cells(predictions))
    if cells.shape == (len(known), QUERIES):
        cells = cells[np.isin(known, scored)]
    if cells.shape != (len(scored), QUERIES):
        raise CausalmintError(
            f"The predictions have the shape {_cells(predictions).shape}, and should have "
            f"{len(scored), QUERIES}.\nGive a row of {QUERIES} labels for each problem, with its "
            f"number in any column named task. Or give the columns task, query and label. {MEANING}"
        )
    return _labels(cells)


def _as_table(given: object) -> object:
    """Whatever has labels as a DataFrame, which keeps them."""
    if isinstance(given, Mapping):
        if "graph" in given:
            raise CausalmintError(f"Blicket problems have no graph. {MEANING}")
        if "label" in given:
            return _as_table(given["label"])
        if any(_cells(row).shape != (QUERIES,) for row in given.values()):
            raise CausalmintError(f"Give a mapping from each task's number to {QUERIES} labels.")
        return pd.DataFrame([*map(_cells, given.values())], pd.Index(list(given), name="task"))
    if isinstance(given, xr.DataArray) and given.ndim == len(AXES):
        array = given.T if given.dims[0] == "query" or given.dims[1] == "task" else given
        tasks, queries = (array.indexes.get(dim) for dim in array.dims)
        return pd.DataFrame(array.values, tasks, queries)
    if isinstance(given, pd.Series | pd.DataFrame) and given.index.nlevels == len(AXES):
        names = [name or axis for name, axis in zip(given.index.names, AXES, strict=True)]
        table = given.to_frame("label") if isinstance(given, pd.Series) else given
        return table.rename_axis(index=names).reset_index()
    return given


def _wide(table: pd.DataFrame, known: list[int]) -> pd.DataFrame:
    """With a column for each query. Columns that are numbered alike are put in order."""
    table = table.set_index("task") if "task" in table else table
    if table.index.name == "task" and "query" in table:
        if "label" not in table:
            raise CausalmintError('Beside task and query, name the column of answers "label".')
        long = table.set_index("query", append=True)["label"]
        for task, query in long.index[long.index.duplicated()]:
            raise CausalmintError(f"The predictions answer query {query} of task {task} twice.")
        positions(table.index.unique().tolist(), known, "task")
        table = long.unstack("query")
        table = table.iloc[:, order(list(table), range(QUERIES), range(QUERIES), "query")]
        for row, query in np.argwhere(table.isna()):
            raise CausalmintError(f"The predictions lack query {query} of task {table.index[row]}.")
    names = [found for name in table if (found := re.fullmatch(r"(.*?)(\d+)", as_label(name)))]
    if len(names) == table.shape[1] and len({name[1] for name in names}) == 1:
        return table.iloc[:, np.argsort([int(name[2]) for name in names])]
    return table


def _cells(output: object) -> NDArray[Any]:
    try:
        return np.asarray(output, object)
    except (TypeError, ValueError, RuntimeError) as error:
        raise CausalmintError(f"The predictions are not an array of labels: {error}.") from None


def _labels(cells: NDArray[Any]) -> NDArray[np.int64]:
    """From numbers or names. True and False cannot say undetermined, and so are refused."""

    def label(cell: Any) -> int:
        cell = cell.tolist() if hasattr(cell, "tolist") else cell
        if isinstance(cell, str) and cell.lower() in LABELS:
            return LABELS.index(cell.lower())
        if type(cell) in (int, float) and cell in range(len(LABELS)):
            return int(cell)
        raise CausalmintError(f"The predictions hold {cell!r}, which is no label.\n{MEANING}")

    return np.array([*map(label, cells.flat)], np.int64).reshape(cells.shape)


READ = ("present", "lit", "label", "query_type")
FAR_BETTER = 0.15
OTHER_ORDERS = [(2, 1, 0), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1)]


class BlicketEvaluator:
    methods: ClassVar[Mapping[str, Method]] = {
        "covariation": Method("causalmint.methods.blickets.baselines:covariation"),
        "pc": Method("causalmint.methods.blickets.baselines:pc"),
        "ns_opt": Method("causalmint.methods.blickets.ns_opt:ns_opt"),
        "oracle": Method("causalmint.methods.blickets.enumeration:oracle"),
    }
    answer_words: ClassVar[Sequence[str]] = LABELS
    reference = staticmethod(covariation)

    def __init__(self, data: xr.Dataset, diagonal: bool, by: Level) -> None:
        """Only the test problems are scored, if `data` has any."""
        if diagonal:
            raise CausalmintError("Blicket problems have no diagonal to score.")
        whole = all(data[axis].values.tolist() == each for axis, each in PROBLEM_AXES.items())
        if not whole or any(data[name].dims != PROBLEM_ARRAYS[name] for name in READ):
            raise CausalmintError(
                "The dataset lacks some panels, queries or objects, or has its axes in another "
                "order. Give it whole."
            )
        splits = np.atleast_1d(data["split"].values)
        tested = splits == "test" if "test" in splits else np.ones(len(splits), bool)
        self.data = data.isel(task=tested)
        self.training = data.isel(task=~tested & (splits == "train"))
        self.present, self.lit, self.labels, self.types = (self.data[name].values for name in READ)
        self.all_tasks = data["task"].values.tolist()

    @cached_property
    def protocol(self) -> Protocol:
        learnt = self.training.sizes["task"]
        source = f"{learnt:,} training problems" if learnt else "the others, by cross-validation"
        return Protocol(
            metric="query_accuracy",
            tasks=self.data["task"].values.tolist(),
            tasks_left_out=0,
            diagonal=False,
            seeds=SEEDS,
            resamples=RESAMPLES,
            resampled="problems",
            test="a paired t-test over problems",
            summary=f"Problems scored: {len(self.labels):,}. An unanswered query is wrong. "
            f"The controls never see the lights, and learn from {source}.",
        )

    @cached_property
    def controls(self) -> Mapping[str, Function]:
        return {learn.__name__: self._learnt(learn) for learn in (majority, lookup)}

    def method_input(self, position: int) -> MethodInput:
        offered: dict[str, object] = {"lit": self.lit[position].copy()}
        if "image" in self.data:
            offered["images"] = self.data["image"].variable[position].values
        return MethodInput(self.present[position].copy(), offered, read_one)

    def read_all(self, predictions: object, notes: list[str]) -> Sequence[Answer | None]:
        labels = read_many(predictions, self.protocol.tasks, self.all_tasks)
        return [{"label": row} for row in labels]

    def measure(self, by_seed: Sequence[Sequence[Answer | None]]) -> Evaluation:
        right = np.array([_answered_labels(answers) == self.labels for answers in by_seed])
        counted = {"query_accuracy": np.ones(self.labels.shape, bool)}
        counted |= {f"{name}_accuracy": self.types == name for name in QUERY_TYPES}
        draws = resampled(len(self.labels)).T
        with np.errstate(invalid="ignore"):
            shares = {
                metric: (right & these).sum(axis=2) @ draws / (these.sum(axis=1) @ draws)
                for metric, these in counted.items()
                if these.any()
            }
        shares["problem_accuracy"] = right.all(axis=2) @ draws / len(self.labels)
        return Evaluation({m: summarise(s) for m, s in shares.items()}, right.mean(axis=(0, 2)))

    def suspicions(self, answers: Sequence[Answer | None]) -> list[str]:
        given = _answered_labels(answers)
        own = (given == self.labels).mean()
        best = max((np.take([*order, -1], given) == self.labels).mean() for order in OTHER_ORDERS)
        return [
            f"With their labels renumbered, the predictions would have an accuracy of {best:.2f}, "
            f"not {own:.2f}. {MEANING} They were scored as given."
        ] * bool(best >= max(own + FAR_BETTER, 0.5))

    def p_value(self, one: Evaluation, other: Evaluation) -> float:
        differences, freedom = one.evidence - other.evidence, len(one.evidence) - 1
        if not freedom:
            return 1.0
        error = max(differences.std() / freedom**0.5, 1e-9)
        return float(2 * t.sf(abs(differences.mean()) / error, freedom))

    def _learnt(self, learner: Learner) -> Function:
        known = self.training["present"].values, self.training["label"].values
        if self.training.sizes["task"]:
            guesses = learner(*known, self.present)
        else:
            guesses = cross_validated(learner, self.present, self.labels)
        by_problem = dict(zip(map(np.ndarray.tobytes, self.present), guesses, strict=True))
        return lambda x: by_problem[x.tobytes()]


def _answered_labels(answers: Sequence[Answer | None]) -> Labels:
    return np.array([answer["label"] if answer else [-1] * QUERIES for answer in answers])
