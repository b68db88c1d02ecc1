"""`causalmint.score` scores predictions for a dataset of any type of task."""

import warnings
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import Evaluator, Run
from causalmint.evaluation.predictions import read_predictions
from causalmint.evaluation.results import Entry, leaderboard_lines, make_leaderboard
from causalmint.schema.scores import Leaderboard, Level, Score
from causalmint.tasks.registry import task_type_of


def evaluator_for(data: xr.Dataset, diagonal: bool = False, by: Level = "variable") -> Evaluator:
    """Return the evaluator of a dataset from `causalmint.load`, or of a selection from one."""
    if not isinstance(data, xr.Dataset) or "kind" not in data.attrs:
        raise CausalmintError("The dataset should be one that causalmint.load returned.")
    if by != "variable" and (by != "node" or "node" not in data.coords):
        raise CausalmintError(
            f"{data.attrs['name']} cannot be scored by {by}. Score it by variable."
        )
    if "task" not in data.dims:
        data = data.expand_dims("task")
    if 0 in [data.sizes.get(axis) for axis in ("task", "sample", "time", "variable")]:
        raise CausalmintError("The dataset is empty. Load another split.")
    try:
        return task_type_of(data).evaluator(data, diagonal, by)
    except KeyError as error:
        raise CausalmintError(f"The dataset lacks an array. Give it whole: {error}") from None


OWN = "predictions"


class Scores(Mapping[str, Score]):
    """By metric, a `value` with the `low` and `high` ends of its interval. It prints as a table."""

    def __init__(self, board: Leaderboard) -> None:
        (own,) = (standing for standing in board.standings if not standing.control)
        self._board, self._scores = board, own.scores
        self.controls = {s.method: s.scores for s in board.standings if s.control}
        """By control, its scores."""
        self.breakdown = own.breakdown or {}
        """By a setting of the tasks, such as `noise`, and then by its value, the AUROC."""
        self.warnings = own.warnings

    def __getitem__(self, metric: str) -> Score:
        return self._scores[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        return "\n".join(leaderboard_lines(self._board))


def score(
    dataset: xr.Dataset, predictions: object, *, diagonal: bool = False, by: Level = "variable"
) -> Scores:
    """Score a method's output under the protocol, beside the controls.

    Args:
        dataset: From `causalmint.load`.
        predictions: An array, a labelled pandas or xarray object, or the path of a .npy or CSV
            file. For series it is (cause, effect), after an axis of tasks where there are many,
            and one of lags from 0 if it has them. A higher score is a likelier edge. For pairs it
            is a number for each, positive where the first column causes the second. For ACRE's
            problems it is (task, query), with 0 for inactivated, 1 undetermined and 2 activated.
        diagonal: Whether to score self-edges too, as some papers do.
        by: `variable` or, for dynamical systems, `node`. An edge between nodes has the highest
            score of those between their variables, and the predictions may be for either.

    Raises:
        CausalmintError: For a wrong shape, NaN or an unknown name.

    Warns:
        UserWarning: If the predictions would score far better transposed, or otherwise seem to
            follow another convention. They are always scored as given.
    """
    scores = Scores(score_predictions(dataset, predictions, diagonal, by))
    for warning in scores.warnings:
        warnings.warn(warning, stacklevel=2)
    return scores


def score_predictions(
    dataset: xr.Dataset, predictions: object, diagonal: bool, by: Level
) -> Leaderboard:
    ruler, notes = evaluator_for(dataset, diagonal, by), list[str]()

    def opened(part: object) -> object:
        if not isinstance(part, str | PathLike):
            return part
        axes = {"variable", by} & dataset.coords.keys()
        names = {name for axis in axes for name in dataset[axis].values.tolist()}
        return read_predictions(Path(part), sorted(names), ruler.answer_words, notes)

    if isinstance(predictions, Mapping):
        predictions = {key: opened(part) for key, part in predictions.items()}
    answers = ruler.read_all(opened(predictions), notes)
    runs = [Run("answered" if answer else "abstained", answer) for answer in answers]
    entry = Entry(OWN, [runs], warnings=[*dict.fromkeys(notes), *ruler.suspicions(answers)])
    return make_leaderboard(dataset.attrs["name"], ruler, [entry])
