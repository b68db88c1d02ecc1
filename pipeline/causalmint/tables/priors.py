"""Prior knowledge about the graph, matched to the variables by name."""

import re
from collections.abc import Collection
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.schema.sources import Coordinates, SeriesSource
from causalmint.tables.cells import Note, as_numbers, listed, looks_numeric, refuse
from causalmint.tables.graphs import GraphTable, as_square, is_labelled
from causalmint.tables.reading import Locate

SQUARE = ("cause", "effect")
AXES = {
    "latitude": (r"lat(itude)?(?![a-z])", 90),
    "longitude": (r"l(ongitude|ong?|ng)(?![a-z])", 360),
}


def with_priors(
    real: xr.Dataset,
    source: SeriesSource,
    locate: Locate,
    note: Note,
    private_names: dict[str, str],
) -> xr.Dataset:
    """Add `latitude` and `longitude`, `distance`, `edges` and `matrix`, where each is given.

    A prior knows the entity of a private file by that file's name, which `private_names` gives.
    """
    real = real.copy()
    labels = real["entity"].values.tolist()
    entities = [private_names.get(label, label) for label in labels]
    variables = [
        variable.removesuffix(label) + entity
        for variable, label, entity in zip(real["variable"].values, labels, entities, strict=True)
    ]
    dropped = [*source.drop, *(private_names.get(name, name) for name in source.drop)]
    known = variables, entities, dropped, note
    if source.coordinates:
        places = Prior(locate(source.coordinates.file), *known).places(source.coordinates)
        real.coords.update({axis: ("variable", degrees) for axis, degrees in places.items()})
    if source.distances:
        prior = Prior(locate(source.distances), *known)
        distance = prior.listed("distance") if prior.is_list() else prior.square()
        # One that is given one way holds both ways. The other may be empty, or padded with 0.
        real["distance"] = SQUARE, np.where(distance > 0, distance, np.fmax(distance, distance.T))
    if source.edges:
        real["edges"] = SQUARE, Prior(locate(source.edges), *known).listed("weight") > 0
    if source.matrix:
        matrix = Prior(locate(source.matrix), *known).square()
        if np.isnan(matrix).any():
            note(f"{source.matrix.name}: {np.isnan(matrix).sum():,} gap(s) are not edges.")
        real["matrix"] = SQUARE, abs(matrix) > 0
    return real


class Prior(GraphTable):
    """A table that knows each variable by its own name, or else by its entity's."""

    def __init__(
        self, path: Path, variables: list[str], entities: list[str], dropped: list[str], note: Note
    ) -> None:
        super().__init__(path, {*variables, *entities, *dropped} - {""}, note, any_case=True)
        self.variables, self.entities = variables, entities

    def places(self, given: Coordinates) -> dict[str, NDArray[np.float64]]:
        """Return each variable's degrees of latitude and longitude."""
        has_header = not looks_numeric(self.top).any()
        if has_header:
            cells = self.grid.iloc[1:].set_axis(self.top.tolist(), axis=1)
        else:
            titles = ["name", *AXES, *(f"column {number + 1}" for number in self.grid.columns[3:])]
            cells = self.grid.set_axis(titles[: len(self.top)], axis=1)
            self.note(f"{self.file} has no header, so it is read as name, latitude, longitude.")
        likeliest = cells.columns[cells.isin(self.spellings).sum().argmax()]
        title = given.name if has_header else None
        name = self._column(cells, title, re.escape(likeliest), "names")
        cells = cells.iloc[self._positions(cells[name], "row")]
        places, used = {}, [name]
        for axis, (pattern, limit) in AXES.items():
            used.append(self._column(cells, getattr(given, axis), pattern, axis))
            column = cells[used[-1]]
            places[axis] = _numbers(column)
            refuse(column, abs(places[axis]) > limit, f"is not a {axis}", "Give decimal degrees.")
        self.leave_out("column", cells.columns.drop(used))
        return places

    def listed(self, value: str) -> NDArray[np.float64]:
        """Return each pair's "weight" or "distance", without its sign, or NaN if it has none."""
        cells = self.edges(value)
        labels = {*cells["cause"], *cells["effect"]}
        if value == "distance":
            labels = self._without_namesakes(labels)
        corrections = self._case_corrections(labels)
        ends = [cells[end].replace(corrections) for end in SQUARE]
        if value == "distance":  # the table may cover more places
            if value not in cells:
                raise CausalmintError(f'{self.file} needs a column "distance".')
            self._positions(pd.concat(ends).drop_duplicates(), "row")
            values = pd.Series(abs(as_numbers(cells[[value]])[:, 0]), ends)
            by_pair = values.groupby(level=SQUARE).min()
        else:
            for column in ends:
                for name in column[~column.isin(self.spellings)]:
                    hint = f'The nearest is "{nearest(name, self.names)}".'
                    refuse(column, column == name, "is not a variable", hint)
            values = pd.Series(abs(_numbers(cells[value])) if value in cells else 1.0, ends)
            if not values.all():
                self.note(f"{self.file}: {(values == 0).sum():,} row(s) of weight 0 are not edges.")
            by_pair = values.groupby(level=SQUARE).max()
        square = np.full((len(self.variables),) * 2, np.nan)
        for keys in product([self.variables, self.entities], repeat=2):
            found = by_pair.reindex(pd.MultiIndex.from_product(keys)).to_numpy()
            square = np.where(np.isnan(square), found.reshape(square.shape), square)
        if value == "distance":
            places = np.array([e or v for v, e in zip(self.variables, self.entities, strict=True)])
            square[places[:, None] == places] = 0
        return square

    def square(self) -> NDArray[np.float64]:
        """Return the matrix in the variables' order, with NaN in gaps."""
        table = as_square(self.matrix(), self.file)
        if not is_labelled(table.columns):
            if len(table) != len(self.variables):
                raise CausalmintError(
                    f"{self.file} has no names, and {len(table)} rows for {len(self.variables)} "
                    "variables.\nAdd a header of names."
                )
            few = ", ".join(self.variables[:3])
            self.note(f"{self.file} has no names, so it is read in the variables' order: {few}...")
            return np.asarray(table)
        columns = self._positions(table.columns, "column")
        return np.asarray(table.iloc[self._positions(table.index, "row"), columns])

    def _column(self, cells: pd.DataFrame, given: str | None, pattern: str, what: str) -> str:
        """Return the title that was given, or else the shortest that starts with `pattern`."""
        found = [given] if given else [c for c in cells if re.match(pattern, c, re.IGNORECASE)]
        title: str = min(found, key=len, default=what)
        if list(cells).count(title) != 1:
            raise CausalmintError(
                f'{self.file} has no column of {what}, or several, called "{title}".\n'
                "Name one in the header, or under source.coordinates."
            )
        return title

    def _names_like(self, label: str) -> list[str]:
        """Return the names that equal a label if case is ignored."""
        return [name for name in self.names if name.casefold() == label.casefold()]

    def _in_another_case(self, labels: Collection[str]) -> list[str]:
        """Return the labels that are a name only if case is ignored."""
        return sorted(self.spellings.intersection(labels).difference(self.names))

    def _without_namesakes(self, labels: Collection[str]) -> set[str]:
        """Leave out a label such as "A" where "a" is there too, since it is some other place's."""
        present = set(labels)
        others = self._in_another_case(present)
        return present - {label for label in others if present.issuperset(self._names_like(label))}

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

    def _positions(self, labels: pd.Series | pd.Index, what: str) -> list[int]:
        """Return where each variable is among `labels`, and note the labels that are not used."""
        corrections = self._case_corrections(self._without_namesakes(labels))
        labels = pd.Index([corrections.get(label, label) for label in labels])
        for label in labels[labels.duplicated() & labels.isin(self.spellings)]:
            raise CausalmintError(f'{self.file} has two {what}s for "{label}".')
        where = {label: i for i, label in enumerate(labels) if label}
        found = []
        for variable, entity in zip(self.variables, self.entities, strict=True):
            if variable not in where and entity not in where:
                raise CausalmintError(
                    f'{self.file} has no {what} for the variable "{variable}".\n'
                    "Names must match in all but case, leading zeros included. "
                    f'Its nearest is "{nearest(variable, [*where] or [""])}".'
                )
            found.append(where[variable if variable in where else entity])
        self.leave_out(what, labels.delete(found))
        return found


def _numbers(column: pd.Series) -> NDArray[np.float64]:
    """Return a column that may have no gaps."""
    values = as_numbers(column.to_frame())[:, 0]
    refuse(column, np.isnan(values), "is not a number", "Correct it.")
    return values
