"""A table is read for `advise` as `add` reads it, from files or from memory, with no workspace."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Floats
from causalmint.io.documents import parse
from causalmint.pipeline.add_options import command_line, source_from_options
from causalmint.schema.sources import SeriesSource
from causalmint.tables import limits
from causalmint.tables.arrays import EPISODE
from causalmint.tables.cells import listed
from causalmint.tables.episodes import episode_lengths
from causalmint.tables.files import locate
from causalmint.tables.guessing import guess_source
from causalmint.tables.ingest import all_concerns, check_and_add_priors, read_rows, source_of_rows
from causalmint.tables.questions import asking_all_at_once
from causalmint.tables.reading import table_of_frame
from causalmint.tables.screening import describe_changes, require_unambiguous
from causalmint.tables.summary import Summary, examine
from causalmint.tables.trends import describe_treatments, names_in_source
from causalmint.tasks.graph.ragged import equal_samples

MOST_VARIABLES = 60
FEWEST_STEPS = 50
FRAME = "frame"
"""Messages call a table in memory by this name."""

PathLike = str | os.PathLike[str]
Given: TypeAlias = pd.DataFrame | np.ndarray | PathLike | Sequence[PathLike]


@dataclass(frozen=True, eq=False)
class Series:
    """This is a table as the methods get it, with what was done to it on the way."""

    x: Floats
    """The values (sample, time, variable), with NaN in gaps."""
    variables: list[str]
    """Their names in the table, even where their increments or changes are used."""
    unusable: list[str]
    """The variables that are not in `x`, since they are constant or seldom measured."""
    summary: Summary
    notes: list[str]
    """All that was guessed, changed or found odd. A note may quote values and files."""
    remarks: list[str]
    """What the page says of that. A remark quotes no reading of the table."""


def read_series(table: Given, options: dict[str, Any], others: dict[str, Any]) -> Series:
    """Read a table under the `options` of `add`, or raise all that is ambiguous in it.

    `others` are the remaining arguments of `advise`, which the suggested command repeats.
    """
    if isinstance(table, np.ndarray):
        if table.ndim == 3:
            options = {"episode": EPISODE} | options
        table = _frame_of_array(table)
    given = table if isinstance(table, pd.DataFrame) else _paths(table)

    def command(answered: dict[str, Any]) -> str:
        if isinstance(given, list):
            return command_line("advise", given, answered | others)
        arguments = answered | {key: value for key, value in others.items() if value}
        keywords = [f"{key}={value!r}" for key, value in arguments.items()]
        return f"causalmint.advise({', '.join([FRAME, *keywords])})"

    return asking_all_at_once(lambda tried, _: _attempt(given, tried), options, command)


def _paths(given: Any) -> list[Path]:
    """Return one path or several as a list, and refuse anything else."""
    paths = given if isinstance(given, list | tuple) else [given]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise CausalmintError(
            "advise takes a pandas DataFrame, a NumPy array, a path or a list of paths, "
            f"and not this {type(given).__name__}."
        )
    found = [Path(path).expanduser() for path in paths]
    for path in found:
        if not path.exists():
            raise CausalmintError(f"There is no file or folder {path}.")
    return found


def _frame_of_array(array: np.ndarray) -> pd.DataFrame:
    """Return (time, variable) or (episode, time, variable) as a frame, with the names x0, x1..."""
    if array.ndim not in (2, 3) or not array.size:
        raise CausalmintError(
            "An array should have the axes (time, variable) or (episode, time, variable), none of "
            f"them empty, but its shape is {array.shape}."
        )
    *_, steps, variables = array.shape
    frame = pd.DataFrame(array.reshape(-1, variables)).add_prefix("x")
    if array.ndim == 3:
        frame[EPISODE] = frame.index // steps
    return frame


def _attempt(given: pd.DataFrame | list[Path], options: dict[str, Any]) -> Series:
    """Read a table with exactly these options, and stop at the first thing that is ambiguous."""
    root = Path()
    find = partial(locate, root=root)
    notes: list[str] = []
    paths = given if isinstance(given, list) else [Path(FRAME)]
    source = parse(SeriesSource, source_from_options(root, paths, options), "The options")
    if isinstance(given, list):
        table = read_rows(source, find, notes.append, keep_text=True)
    else:
        table = table_of_frame(given, FRAME, source, notes.append)

    # Guessing comes first, to tell columns that are no variables from variables that are unusable.
    table, source = guess_source(table, source, notes.append)
    examined = examine(table, source, lambda _: {}, notes)
    unusable = [name for name in examined.source.drop if name not in source.drop]
    _require_few_variables(examined.real.sizes["variable"])
    require_unambiguous(examined.screenings)
    real = check_and_add_priors(examined.real, examined.table, examined.source, find, notes.append)
    summary = Summary.of(examined.table, source_of_rows(examined.source), real)
    x = _as_samples(real["x"].values)

    remarks = describe_treatments(real)
    if unusable:
        remarks.append(f"Constant or seldom measured, and so without edges: {listed(unusable)}.")
    for screening in examined.screenings:
        for change in describe_changes(screening):
            notes.append(change.for_owner)
            remarks.append(change.for_datasheet)
    for concern in all_concerns(real, examined.screenings):
        notes.append(f"Warning: {concern.for_owner}")
        remarks.append(concern.for_datasheet)
    return Series(
        x=x,
        variables=list(names_in_source(real).values()),
        unusable=unusable,
        summary=summary,
        notes=list(dict.fromkeys(notes)),
        remarks=list(dict.fromkeys(remarks)),
    )


def _require_few_variables(count: int) -> None:
    advice = "Leave some out with --drop, or ask about one group of variables at a time."
    limits.require(count, MOST_VARIABLES, "variables to advise on", advice)


def _as_samples(x: Floats) -> Floats:
    """Cut padded episodes (episode, time, variable) into equal samples, if there is enough."""
    lengths = episode_lengths(x)
    samples = equal_samples([episode[:length] for episode, length in zip(x, lengths, strict=True)])
    measured = int(np.isfinite(samples).any(axis=2).sum())
    if measured < FEWEST_STEPS:
        raise CausalmintError(
            f"The table has {measured} usable steps, and advice needs at least {FEWEST_STEPS}.\n"
            "Give more data or, if the rows were averaged, a shorter --step."
        )
    return samples
