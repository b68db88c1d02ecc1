"""The rows of a table that are used, and the episode and entity that each belongs to."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.cells import as_text, refuse_rows, require_columns, setting
from causalmint.sources.doubts import Doubts, Question
from causalmint.sources.files import natural_order
from causalmint.sources.tables import Table
from causalmint.sources.times import Codes


@dataclass(frozen=True)
class Rows:
    """The rows that are used, and the episode and entity of each."""

    cells: pd.DataFrame
    columns: list[str]
    """The columns of values."""
    episode: Codes
    entity: Codes
    entities: list[str]
    subjects: Codes
    """The subject of each episode."""

    @classmethod
    def of(cls, table: Table, source: SeriesSource) -> Self:
        """Sort a table's rows into episodes and entities, as a source says."""
        cells, first = table.cells, next(iter(table.labels))
        # Only dated parts of one series can fill in each other's columns.
        if table.columns_differ and not (source.time and source.each_file == "part"):
            finding = f"{table.columns_differ} Give the files the same columns."
            answer = {"they are to be joined by their times": {"each_file": "part"}}
            raise Doubts(Question(finding, answer)) if source.time else CausalmintError(finding)
        require_columns(cells, [*source.key_columns, *(source.columns or [])], first)
        columns = source.value_columns(cells)
        if not columns:
            raise CausalmintError(f"{first} has no column of values left.")
        if source.entity and source.drop:
            cells = cells[~as_text(cells[source.entity]).isin(source.drop).to_numpy()]
        if cells.empty:
            raise CausalmintError(f"{setting('drop')} leaves no rows.")
        if source.order == "newest-first":
            cells = cells.iloc[::-1]
        file = cells.index.codes[0]
        episode = entity = np.zeros(len(cells), dtype=np.int64)
        entities = [""]
        if source.episode:
            episode = _groups(cells[source.episode])[0]
        elif source.each_file == "episode" and len(table.labels) > 1:
            episode = pd.factorize(file, sort=True)[0]
        if source.entity:
            entity, entities = _groups(cells[source.entity])
        elif source.each_file == "entity":
            codes, entities = _groups(pd.Series(list(table.labels.values()), dtype="str"))
            entity = codes[file]
        subjects = np.arange(episode.max() + 1)
        if table.subjects:
            numbers_used = np.unique(cells[source.episode])
            subjects = pd.factorize(np.array(table.subjects)[numbers_used])[0]
        return cls(cells, columns, episode, entity, entities, subjects)

    @property
    def series(self) -> Codes:
        """For each row, the number of its entity's episode, counted entity by entity."""
        if not self.episode.any():
            return self.entity
        return self.entity * (int(self.episode.max()) + 1) + self.episode

    @property
    def names(self) -> list[str]:
        """The variables, with those that `drop` leaves out by their own name."""
        return [self.name(column, entity) for column in self.columns for entity in self.entities]

    def name(self, column: str, entity: str) -> str:
        """Return the name of one column's variable for one entity."""
        if not entity:
            return column
        return entity if len(self.columns) == 1 else f"{column}_{entity}"


def _groups(column: pd.Series) -> tuple[Codes, list[str]]:
    """Return each row's number among the column's labels in order, and those labels."""
    column = as_text(column)
    codes, labels = pd.factorize(column)
    if "" in labels:
        refuse_rows(column, column == "", "is empty", "Fill it in.")
    ordered = sorted(labels, key=natural_order)
    return pd.Index(ordered).get_indexer(labels)[codes], ordered
