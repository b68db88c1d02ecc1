"""A prior is a table of what is known about the graph, and is matched to the variables by name.

It gives the variables' coordinates, their distances, a list of edges, or an adjacency matrix.
`with_priors` adds them to a series. The section "Prior graphs" of docs/adding.md gives the formats.
"""

import re
from collections.abc import Collection
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.schema.sources import Coordinates, File, SeriesSource
from causalmint.tables.cells import Floats, Note, listed, looks_numeric, refuse
from causalmint.tables.graphs import GraphTable, as_square, column_as_numbers, is_labelled
from causalmint.tables.reading import Locate
from causalmint.tables.trends import names_in_source

PAIR_AXES = ("cause", "effect")
COORDINATES = {
    "latitude": (r"lat(itude)?(?![a-z])", 90),
    "longitude": (r"l(ongitude|ong?|ng)(?![a-z])", 360),
}
"""Each coordinate has a pattern with which its column's title starts, and a limit in degrees."""


def with_priors(
    real: xr.Dataset,
    source: SeriesSource,
    locate: Locate,
    note: Note,
    private_names: dict[str, str],
) -> xr.Dataset:
    """Return a series with each prior that its source gives.

    `latitude` and `longitude` lie along `variable`. `distance`, `edges` and `matrix` have the axes
    (cause, effect). A prior knows the entity of a private file by that file's name, which
    `private_names` gives for each label.
    """
    real = real.copy()
    variables, entities, dropped = names_for_priors(real, source, private_names)

    def read(file: File) -> Prior:
        return Prior(locate(file), variables, entities, dropped, note)

    if source.coordinates:
        coordinates = read(source.coordinates.file).coordinates(source.coordinates)
        real.coords.update({axis: ("variable", degrees) for axis, degrees in coordinates.items()})
    if source.distances:
        prior = read(source.distances)
        distance = prior.listed_distances() if prior.is_list() else prior.square()
        # One that is given one way holds both ways. The other may be empty, or padded with 0.
        either_way = np.fmax(distance, distance.T)
        real["distance"] = PAIR_AXES, np.where(distance > 0, distance, either_way)
    if source.edges:
        real["edges"] = PAIR_AXES, read(source.edges).listed_weights() > 0
    if source.matrix:
        matrix = read(source.matrix).square()
        if np.isnan(matrix).any():
            note(f"{source.matrix.name}: {np.isnan(matrix).sum():,} gap(s) are not edges.")
        real["matrix"] = PAIR_AXES, abs(matrix) > 0
    return real


def names_for_priors(
    real: xr.Dataset, source: SeriesSource, private_names: dict[str, str]
) -> tuple[list[str], list[str], list[str]]:
    """Return the names by which a prior knows the variables, their entities and what is dropped."""
    names = names_in_source(real).values()
    labels = real["entity"].values.tolist()
    entities = [private_names.get(label, label) for label in labels]
    variables = [
        variable.removesuffix(label) + entity
        for variable, label, entity in zip(names, labels, entities, strict=True)
    ]
    dropped = [*source.drop, *(private_names.get(name, name) for name in source.drop)]
    return variables, entities, dropped


class Prior(GraphTable):
    """This table knows each variable by its own name, or else by its entity's, in any case.

    `entities` holds the entity of each of the `variables`, which is empty in a wide table. The
    table may also name what is `dropped`.
    """

    def __init__(
        self, path: Path, variables: list[str], entities: list[str], dropped: list[str], note: Note
    ) -> None:
        super().__init__(path, {*variables, *entities, *dropped} - {""}, note, any_case=True)
        self.variables = variables
        self.entities = entities

    def coordinates(self, given: Coordinates) -> dict[str, Floats]:
        """Return the variables' "latitude" and "longitude", in degrees."""
        has_header = not looks_numeric(self.first_row).any()
        if has_header:
            cells = self.grid.iloc[1:].set_axis(self.first_row.tolist(), axis=1)
        else:
            further_titles = [f"column {number + 1}" for number in self.grid.columns[3:]]
            titles = ["name", *COORDINATES, *further_titles]
            cells = self.grid.set_axis(titles[: len(self.first_row)], axis=1)
            self.note(f"{self.file} has no header, so it is read as name, latitude, longitude.")
        with_most_names = cells.columns[cells.isin(self.spellings).sum().argmax()]
        given_title = given.name if has_header else None
        name_title = self._find_title(cells, given_title, re.escape(with_most_names), "names")
        cells = cells.iloc[self._positions(cells[name_title], "row")]
        degrees = {}
        used = [name_title]
        for axis, (pattern, limit) in COORDINATES.items():
            title = self._find_title(cells, getattr(given, axis), pattern, axis)
            used.append(title)
            degrees[axis] = _numbers_without_gaps(cells[title])
            is_too_large = abs(degrees[axis]) > limit
            refuse(cells[title], is_too_large, f"is not a {axis}", "Give decimal degrees.")
        self.note_unused("column", cells.columns.drop(used))
        return degrees

    def listed_weights(self) -> Floats:
        """Return the largest absolute weight of each (cause, effect), or NaN if it is not listed.

        In a list without weights, each row has the weight 1.
        """
        cells = self.edges("weight")
        corrections = self._case_corrections({*cells["cause"], *cells["effect"]})
        ends = [cells[end].replace(corrections) for end in PAIR_AXES]
        for column in ends:
            unknown = column[~column.isin(self.spellings)]
            if len(unknown):
                name, *_ = unknown
                hint = f'The nearest is "{nearest(name, self.names)}".'
                refuse(column, column == name, "is not a variable", hint)
        weights = pd.Series(1.0, index=ends)
        if "weight" in cells:
            weights = pd.Series(abs(_numbers_without_gaps(cells["weight"])), index=ends)
        if not weights.all():
            self.note(f"{self.file}: {(weights == 0).sum():,} row(s) of weight 0 are not edges.")
        return self._pairs_to_square(weights.groupby(level=PAIR_AXES).max())

    def listed_distances(self) -> Floats:
        """Return the least absolute distance of each (cause, effect), or NaN if it is not listed.

        The list may cover more places than the variables have. Variables of one entity are 0 apart.
        """
        cells = self.edges("distance")
        labels = self._without_case_duplicates({*cells["cause"], *cells["effect"]})
        corrections = self._case_corrections(labels)
        ends = [cells[end].replace(corrections) for end in PAIR_AXES]
        if "distance" not in cells:
            raise CausalmintError(f'{self.file} needs a column "distance".')
        self._positions(pd.concat(ends).drop_duplicates(), "row")  # Every variable must be there.
        distances = pd.Series(abs(column_as_numbers(cells["distance"])), index=ends)
        square = self._pairs_to_square(distances.groupby(level=PAIR_AXES).min())
        places = np.where(np.array(self.entities) == "", self.variables, self.entities)
        square[places[:, None] == places] = 0
        return square

    def square(self) -> Floats:
        """Return the matrix as (cause, effect) in the variables' order, with NaN in gaps."""
        table = as_square(self.matrix(), self.file)
        if is_labelled(table.columns):
            columns = self._positions(table.columns, "column")
            rows = self._positions(table.index, "row")
            return np.asarray(table.iloc[rows, columns])
        if len(table) != len(self.variables):
            raise CausalmintError(
                f"{self.file} has no names, and {len(table)} rows for {len(self.variables)} "
                "variables.\nAdd a header of names."
            )
        first = ", ".join(self.variables[:3])
        self.note(f"{self.file} has no names, so it is read in the variables' order: {first}...")
        return np.asarray(table)

    def _pairs_to_square(self, by_pair: pd.Series) -> Floats:
        """Look up each (cause, effect), by the variables' names before those of their entities."""
        count = len(self.variables)
        square = np.full((count, count), np.nan)
        for names in product([self.variables, self.entities], repeat=2):
            found = by_pair.reindex(pd.MultiIndex.from_product(names)).to_numpy()
            square = np.where(np.isnan(square), found.reshape(square.shape), square)
        return square

    def _find_title(self, cells: pd.DataFrame, given: str | None, pattern: str, what: str) -> str:
        """Return the title that was given, or else the shortest that starts with `pattern`."""
        matching = [title for title in cells if re.match(pattern, title, re.IGNORECASE)]
        title: str = given or min(matching, key=len, default=what)
        if list(cells).count(title) != 1:
            raise CausalmintError(
                f'{self.file} has no column of {what}, or several, called "{title}".\n'
                "Name one in the header, or under source.coordinates."
            )
        return title

    def _positions(self, labels: pd.Series | pd.Index, what: str) -> list[int]:
        """Return where each variable is among the `labels` of rows or columns, and note the rest.

        `what` is "row" or "column". A variable that is missing or there twice is an error.
        """
        corrections = self._case_corrections(self._without_case_duplicates(labels))
        labels = pd.Index([corrections.get(label, label) for label in labels])
        repeated = labels[labels.duplicated() & labels.isin(self.spellings)]
        if len(repeated):
            raise CausalmintError(f'{self.file} has two {what}s for "{repeated[0]}".')
        position_of = {label: position for position, label in enumerate(labels) if label}
        positions = []
        for variable, entity in zip(self.variables, self.entities, strict=True):
            label = variable if variable in position_of else entity
            if label not in position_of:
                raise CausalmintError(
                    f'{self.file} has no {what} for the variable "{variable}".\n'
                    "Names must match in all but case, leading zeros included. "
                    f'Its nearest is "{nearest(variable, list(position_of) or [""])}".'
                )
            positions.append(position_of[label])
        self.note_unused(what, labels.delete(positions))
        return positions

    def _case_corrections(self, labels: Collection[str]) -> dict[str, str]:
        """Return the name for each label that differs from it only in case."""
        corrections = {}
        for label in self._in_another_case(labels):
            alike = self._names_like(label)
            if len(alike) > 1:
                raise CausalmintError(
                    f'{self.file}: "{label}" could be any of {listed(alike)}, which differ only '
                    "in case.\nWrite it exactly as one of them."
                )
            (corrections[label],) = alike
        return corrections

    def _without_case_duplicates(self, labels: Collection[str]) -> set[str]:
        """Leave out a label such as "A" where "a" is there too, since it is some other place's."""
        present = set(labels)
        inexact = self._in_another_case(present)
        return present - {label for label in inexact if present.issuperset(self._names_like(label))}

    def _in_another_case(self, labels: Collection[str]) -> list[str]:
        """Return the labels that are a name only if case is ignored."""
        return sorted(self.spellings.intersection(labels).difference(self.names))

    def _names_like(self, label: str) -> list[str]:
        """Return the names that equal a label if case is ignored."""
        return [name for name in self.names if name.casefold() == label.casefold()]


def _numbers_without_gaps(column: pd.Series) -> Floats:
    values = column_as_numbers(column)
    refuse(column, np.isnan(values), "is not a number", "Correct it.")
    return values
