"""These documents say where real data come from, and how a table holds a series."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    SerializationInfo,
    field_serializer,
    model_validator,
)

from causalmint.schema.base import Document, Sha256, Text

LAST_LINE = 1000
"""A table must start within this many lines of the top of its file."""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[Text, AfterValidator(_compiles)]
Line = Annotated[int, Field(ge=1, le=LAST_LINE)]
Lines = Annotated[list[Line], Field(min_length=2)]
Separator = Annotated[str, Field(min_length=1, max_length=1)]
Header = Annotated[int, Field(ge=0, le=LAST_LINE)] | Lines
FirstRow = Annotated[int, Field(ge=1, le=10**9)]
Footer = Annotated[int, Field(ge=0, le=10**9)]
TrendTreatment = Literal["increments", "differences", "detrend", "keep"]


class File(Document):
    """This names a local file or folder, a download, or a file that ships in the package."""

    path: Text
    """It is relative to the workspace or, with `url`, to the folder in CAUSALMINT_MIRROR."""
    url: Annotated[str, Field(pattern=r"^https?://[^\s/@]+/\S*$")] | None = None
    """Where to download it. It is published with the recipe, so it cannot hold a login."""
    sha256: Sha256 | None = None
    """It is checked wherever it is given, and is required with `url`."""
    bundled: bool = False
    """Whether `path` names a file inside the package."""
    glob: Annotated[str, Field(pattern=r"^[^/]")] | None = None
    """Which of a folder's files to read. By default, they are the tables directly in it."""
    listing: "File | None" = None
    """The hashes and names of the files in a folder with a `url`, as sha256sum writes them."""
    label: Text | None = None
    """The entity that the file is about, under `each_file: entity`. It is released.

    By default it is the name of a public file, and a number for a private one.
    """

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.url and self.bundled:
            raise ValueError("give url or bundled, not both")
        if self.url and not self.sha256:
            raise ValueError("a file with a url needs its sha256")
        if self.listing and not self.url:
            raise ValueError("a listing is for a folder with a url")
        return self

    @field_serializer("path")
    def _hide_folders(self, path: str, info: SerializationInfo) -> str:
        """Give a release only the base name, unless it is a download's relative path."""
        if self.url and not PurePath(path).is_absolute():
            return path
        return self.name if info.context and info.context["base_names"] else path

    @property
    def name(self) -> str:
        """The name is the last part of the path."""
        return PurePath(self.path).name

    @property
    def is_private(self) -> bool:
        """A file is private if it has no public address. No release may name such a file."""
        return not (self.url or self.bundled)


def files_in(value: Any) -> Iterator[File]:
    """Yield every file that a block of parameters names, at any depth."""
    if isinstance(value, File):
        yield value
    elif isinstance(value, BaseModel):
        yield from files_in(list(dict(value).values()))
    elif isinstance(value, list):
        for part in value:
            yield from files_in(part)


class Range(Document):
    """A range holds the valid values of a variable. Either end may be left open."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min, {self.min:g}, is above max, {self.max:g}")
        return self


class Coordinates(Document):
    """This table has a row for each place, in degrees. Columns that are not named are found."""

    file: File
    name: Text | None = None
    """The column of variable or entity names."""
    latitude: Text | None = None
    longitude: Text | None = None


class Labels(Document):
    """This table gives names to the items of coded events."""

    file: File
    item: Text
    """The column of item IDs."""
    label: Text


class Events(Document):
    """This says which events in a table of coded ones, as in MEDS, make episodes and variables.

    Each pattern is a regular expression that must match the start of a code.
    """

    start: Pattern
    """Each such event starts an episode of its subject."""
    end: Pattern
    """Each such event ends an episode."""
    item: Pattern
    """Each such event is a value of an item, whose ID is the pattern's first group."""
    labels: Labels | None = None
    """Only the items listed here are kept, under their labels."""
    most_frequent: Annotated[int, Field(ge=2)] | None = None
    """How many items to keep, by their number of values within episodes."""


class FileLayout(Document):
    """This locates the table in some of a source's files. Each key overrules the source's own."""

    files: Annotated[str, Field(pattern=r"^\d{1,6}(-\d{1,6})?( \d{1,6}(-\d{1,6})?)*$")]
    """Their numbers in the order of reading, such as "1-40 42". A name could be a person's."""
    separator: Separator | None = None
    header: Header | None = None
    first_row: FirstRow | None = None
    footer: Footer | None = None

    @property
    def numbers(self) -> list[int]:
        """These are the numbers under `files`, with each range spelt out."""
        numbers: list[int] = []
        for part in self.files.split():
            first, _, last = part.partition("-")
            numbers += range(int(first), int(last or first) + 1)
        return numbers

    def applied_to(self, source: "SeriesSource") -> "SeriesSource":
        """Return `source` as it holds for these files."""
        return source.model_copy(update=self.model_dump(exclude={"files"}, exclude_none=True))


class SeriesSource(Document):
    """This source holds real series: in text tables, workbooks, Parquet, NetCDF or arrays."""

    files: Annotated[list[File], Field(min_length=1)]
    each_file: Literal["episode", "part", "entity"] = "episode"
    """What each of several files is. With an `episode` column, they are parts of one table."""
    name_after_files: bool = False
    """Whether private files lend their names to their entities, and so to released variables."""

    separator: Separator | None = None
    """What separates cells of text. A space means aligned columns. By default it is found."""
    decimal: Literal[".", ","] | None = None
    encoding: Text = "utf-8"
    sheet: Text | None = None
    array: Text | None = None
    """Which array to read from an .npz, .mat or HDF5 file. By default it is the only one."""
    header: Header | None = None
    """The line of the column names, several to join, or 0 for none. By default it is found."""
    first_row: FirstRow | None = None
    """The line on which the data start, below any units. By default it is found."""
    footer: Footer | None = None
    """How many lines of notes or totals end a file, without empty ones. By default it is found."""
    layouts: Annotated[list[FileLayout], Field(min_length=1)] | None = None
    """The separator, header, first row and footer, where files differ. It lists each file once."""
    transpose: bool = False
    """Whether the steps run along the rows, as years do in many offices' tables."""
    skip: list[Annotated[int, Field(ge=1)]] = Field(default_factory=list)
    """More lines that are not data."""
    missing: list[str | int | float] = Field(default_factory=list)
    """More ways in which a gap is written."""
    suffix: list[Text] = Field(default_factory=list)
    """Flags or units that may follow a number, such as the * of 12.5*, and are passed over."""
    codes: dict[str, list[float]] = Field(default_factory=dict)
    """By column or variable, the numbers that stand for a gap in it alone."""
    real: dict[str, list[float] | Literal["all"]] = Field(default_factory=dict)
    """By column or variable, the values that are real though they look like codes or outliers."""

    time: Text | Annotated[list[Text], Field(min_length=1)] | None = None
    """The column of times, or several to join with a space. Without one, rows are steps."""
    time_format: Text | None = None
    """A strptime format, or the name of one such as `unix` or `quarter`. By default it is found."""
    timezone: Text | None = None
    """A zone such as Europe/Paris, for local times that pass through a change of the clocks."""
    step: Text | Annotated[float, Field(gt=0)] | None = None
    """The length of the bins that are averaged, such as 2h. Without it, times must be regular."""
    order: Literal["oldest-first", "newest-first"] | None = None
    """Which way rows without a time run. Without it, no column may suggest the newest first."""

    episode: Text | None = None
    """A column that tells separate series apart, such as patients."""
    entity: Text | None = None
    """In long form, the column that says what a row is about, such as a station."""
    columns: Annotated[list[Text], Field(min_length=1)] | None = None
    """The columns of values. By default they are all that have no other role."""
    other_columns: Literal["leave_out", "refuse"] = "leave_out"
    """What becomes of a column that is not under `columns`, and that no other key names."""
    drop: list[Text] = Field(default_factory=list)
    """Columns, entities or variables to leave out."""
    valid: dict[str, Range] = Field(default_factory=dict)
    """By column or variable, the range outside which a value is an error and becomes a gap."""
    trend: dict[str, TrendTreatment] = Field(default_factory=dict)
    """By column or variable, what is modelled in place of a running total or a trend.

    The variable becomes NAME_increment, NAME_change or NAME_detrended. With `keep` it stays.
    """
    events: Events | None = None

    coordinates: Coordinates | None = None
    distances: File | None = None
    """A table with rows of from, to and distance, or a square table of distances."""
    edges: File | None = None
    """A table with rows of cause and effect."""
    matrix: File | None = None
    """A square table with causes in rows. Anything but 0 is an edge."""

    @property
    def time_columns(self) -> list[str]:
        """The time columns are listed here, whether `time` names none, one or several."""
        return [self.time] if isinstance(self.time, str) else self.time or []

    @property
    def header_lines(self) -> list[int] | None:
        """These are the lines of the column names, or None if they are to be found."""
        if isinstance(self.header, int):
            return [self.header] if self.header else []
        return self.header

    def value_columns(self, names: Iterable[str]) -> list[str]:
        """Return the columns of values, in a table whose columns have these `names`."""
        unwanted = {*self.key_columns, *self.drop}
        return [name for name in self.columns or names if name not in unwanted]

    @property
    def key_columns(self) -> list[str]:
        """The key columns say where a row belongs: at which time, episode and entity."""
        return [*self.time_columns, *filter(None, [self.episode, self.entity])]

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.events and not (self.time and self.episode and self.entity and self.step):
            raise ValueError("events needs time, episode (the subject), entity (the code) and step")
        by_layout = [layout.applied_to(self) for layout in self.layouts or []]
        for source in by_layout or [self]:
            if source.first_row and source.first_row <= max(source.header_lines or [0]):
                raise ValueError("first_row must be below the header")
        if self.order and self.time:
            raise ValueError("order is for rows without a time, so give only one of the two")
        if self.entity and self.each_file == "entity":
            raise ValueError("entities come from a column or from files, not both")
        named = [*self.key_columns, *(self.columns or [])]
        if len(set(named)) < len(named):
            raise ValueError(f'the column "{max(named, key=named.count)}" is named twice')
        return self
