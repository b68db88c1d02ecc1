"""`causalmint.score` scores predictions for a dataset of any type of task."""

import warnings
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import Evaluator
from causalmint.evaluation.leaderboard import notebook_html
from causalmint.evaluation.predictions import read_predictions
from causalmint.evaluation.results import Entry, make_leaderboard, runs_of
from causalmint.evaluation.tables import leaderboard_lines
from causalmint.schema.scores import Leaderboard, Level, Score
from causalmint.tasks.registry import task_type_of


class Scores(Mapping[str, Score]):
    """This maps the name of each metric to its score, and prints as a table beside the controls.

    A score has a `value`, and the `low` and `high` ends of its 95% confidence interval, as in
    `scores["auroc"].value`. The ends are None where the data are too few for an interval.

    Attributes:
        controls: The scores of each control, by its name and then by metric. A control is a guess
            with no causal reasoning, such as the correlation.
        breakdown: The AUROC by a setting of the tasks, such as `noise`, and then by that setting's
            value. It is empty where the tasks do not differ in their settings.
        warnings: Notes on how the predictions were read, and any signs that they follow another
            convention.
    """

    def __init__(self, leaderboard: Leaderboard) -> None:
        results = leaderboard.standings
        (own,) = (result for result in results if not result.control)
        self._leaderboard = leaderboard
        self._scores = own.scores
        self.controls = {result.method: result.scores for result in results if result.control}
        self.breakdown = own.breakdown or {}
        self.warnings = own.warnings

    def __getitem__(self, metric: str) -> Score:
        return self._scores[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        return "\n".join(leaderboard_lines(self._leaderboard))

    def _repr_html_(self) -> str:
        return notebook_html([self._leaderboard])


def score(
    dataset: xr.Dataset, predictions: object, *, diagonal: bool = False, by: Level = "variable"
) -> Scores:
    """Score a method's predictions against a dataset's truth, beside the controls.

    Where a dataset is split by task and holds test tasks, only those are scored. The chaotic
    systems are all scored, unless the predictions are for their test tasks alone.

    Args:
        dataset: A dataset from `causalmint.load`, or a selection from one.
        predictions: An array, a labelled pandas or xarray object, or the path of a .npy or CSV
            file. For a graph its axes are (cause, effect), and a higher score means a likelier
            edge. Before those come an axis of tasks, where there are many, and one of lags from 0,
            if the method gives lags. For cause-effect pairs it has a number for each pair, which
            is positive where the first column causes the second. For ACRE's problems its axes are
            (task, query), with 0 for inactivated, 1 for undetermined and 2 for activated.
        diagonal: Whether to score self-edges too, as some papers do.
        by: `variable` or, for dynamical systems, `node`. An edge between nodes has the highest
            score of those between their variables, and the predictions may be for either.

    Returns:
        The score on each metric that applies, with its interval.

    Raises:
        CausalmintError: If the predictions have a wrong shape, a NaN or an unknown name.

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
    """Return a leaderboard of the predictions and the controls. The arguments are `score`'s."""
    evaluator = evaluator_for(dataset, diagonal, by)
    notes: list[str] = []

    def read_if_path(part: object) -> object:
        if not isinstance(part, str | PathLike):
            return part
        axes = {"variable", by} & dataset.coords.keys()
        names = {name for axis in axes for name in dataset[axis].values.tolist()}
        return read_predictions(Path(part), sorted(names), evaluator.answer_words, notes)

    if isinstance(predictions, Mapping):
        predictions = {key: read_if_path(part) for key, part in predictions.items()}
    predictions = read_if_path(predictions)
    evaluator = evaluator.narrowed_to(predictions)
    answers = evaluator.read_all(predictions, notes)
    messages = [*dict.fromkeys(notes), *evaluator.convention_warnings(answers)]
    entry = Entry("predictions", [runs_of(answers)], warnings=messages)
    return make_leaderboard(dataset.attrs["name"], evaluator, [entry])


def evaluator_for(data: xr.Dataset, diagonal: bool = False, by: Level = "variable") -> Evaluator:
    """Return the evaluator of a dataset from `causalmint.load`, or of a selection from one."""
    if not isinstance(data, xr.Dataset) or "kind" not in data.attrs:
        raise CausalmintError("The dataset should be one that causalmint.load returned.")
    levels = ("variable", "node") if "node" in data.coords else ("variable",)
    if by not in levels:
        raise CausalmintError(
            f"{data.attrs['name']} cannot be scored by {by}. Score it by variable."
        )
    if "task" not in data.dims:
        data = data.expand_dims("task")
    if any(data.sizes.get(axis) == 0 for axis in ("task", "sample", "time", "variable")):
        raise CausalmintError("The dataset is empty. Load another split.")
    try:
        evaluator = task_type_of(data).evaluator.of(data, diagonal, by)
        evaluator.method_input(position=0)  # Arrays are read lazily, so try them now.
    except KeyError as error:
        raise CausalmintError(f"The dataset lacks an array. Give it whole: {error}") from None
    return evaluator
