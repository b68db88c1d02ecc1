"""Predictions for tasks that differ in their variables are divided by task here, and then read.

They may be a list, a dict by the tasks' numbers or names, a table of edges with a column `task`, or
an array (task, cause, effect) over all of the dataset's variables. One task's prediction may have
any form that `GraphReader` takes.
"""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.evaluation.evaluator import Answer, Answers
from causalmint.evaluation.predictions import as_label, read_predictions
from causalmint.schema.base import nearest
from causalmint.tasks.graph.axes import UNLABELLED_LAGS
from causalmint.tasks.graph.predictions import PARTS, GraphReader, split_by_task
from causalmint.tasks.graph.ragged import ObservedTable


def reader_of(table: ObservedTable) -> GraphReader:
    """Return the reader of predictions for one task's own variables."""
    return GraphReader(table.variables, list(range(len(table.variables))), lags=0)


def read_by_task(
    predictions: object, tables: Mapping[int, ObservedTable], variables: list[str], notes: list[str]
) -> Answers:
    """Return an answer for each of the `tables`, which are given by their tasks' numbers.

    `variables` are those of the whole dataset. A task without a prediction gets None. Lags are not
    scored, so nothing is noted about where they start.
    """
    by_task = _divided(predictions, tables, variables, notes)
    answers: list[Answer | None] = []
    for task, table in tables.items():
        prediction = by_task.get(task)
        if prediction is None:
            answers.append(None)
            continue
        reader = reader_of(table)
        if _is_over_all(prediction, len(variables)):
            own = [variables.index(name) for name in table.variables]
            reader = replace(reader, variables=variables, observed=own)
        own_notes: list[str] = []
        try:
            (answer,) = reader.read_all(prediction, [task], [task], own_notes)
        except CausalmintError as error:
            raise CausalmintError(f"Task {task}, {table.name}: {error}") from None
        notes += [note for note in own_notes if not note.startswith(UNLABELLED_LAGS)]
        answers.append(answer)
    return answers


def _divided(
    given: object, tables: Mapping[int, ObservedTable], variables: list[str], notes: list[str]
) -> Mapping[int, object]:
    """Return the prediction of each task that has one, by its number."""
    tasks = list(tables)
    if isinstance(given, str | PathLike):
        given = read_predictions(Path(given), sorted(variables), (), notes)
    if isinstance(given, Mapping) and given and set(given) <= set(PARTS):
        parts = {
            name: _divided(part, tables, variables, notes)
            for name, part in given.items()
            if part is not None
        }
        return {
            task: {name: part[task] for name, part in parts.items() if task in part} or None
            for task in tasks
        }
    number_of = {table.name: task for task, table in tables.items()}
    if len(tasks) == 1 and not (isinstance(given, Mapping) and set(given) <= set(number_of)):
        return dict.fromkeys(tasks, given)

    if isinstance(given, pd.DataFrame) and "task" in given:
        given = {
            task: rows.drop(columns="task") for task, rows in given.groupby("task", dropna=False)
        }
    elif isinstance(given, xr.DataArray) and "task" in given.dims:
        layers = [layer.reset_coords(drop=True) for layer in given.transpose("task", ...)]
        labels = given["task"].values.tolist()
        if len(set(labels)) < len(labels):
            raise CausalmintError("The predictions have the same task twice.")
        given = dict(zip(labels, layers, strict=True)) if "task" in given.coords else layers
    elif isinstance(given, np.ndarray) and given.ndim > 2:
        given = list(given)
    if isinstance(given, Mapping):
        given = _by_number(given, number_of)
    by_task = split_by_task(given, tasks, tasks, notes)
    if by_task is None:
        raise CausalmintError(
            f"The dataset has {len(tasks)} tasks, each with its own variables.\n"
            "Give a list or a dict with a prediction for each, or edges with a column task."
        )
    return by_task


def _by_number(given: Mapping[object, object], number_of: Mapping[str, int]) -> dict[int, object]:
    """Return a dict by the tasks' names or numbers as one by their numbers."""
    known = {**{str(number): number for number in number_of.values()}, **number_of}
    by_number = {}
    for key, prediction in given.items():
        label = as_label(key)
        if label not in known:
            raise CausalmintError(
                f'The dataset has no task "{label}". The nearest is '
                f'"{nearest(label, list(known))}".'
            )
        if known[label] in by_number:
            raise CausalmintError(f'The predictions have the task "{label}" twice.')
        by_number[known[label]] = prediction
    return by_number


def _is_over_all(prediction: object, variables: int) -> bool:
    """Say whether a prediction, or a part of it, is a matrix over all the dataset's variables."""
    if isinstance(prediction, Mapping):
        return any(_is_over_all(part, variables) for part in prediction.values())
    return getattr(prediction, "shape", ())[-2:] == (variables, variables)
