"""Where real data come from, and how a table holds a series."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, SerializationInfo, field_serializer, model_validator

from causalmint.metadata.base import Document, Sha256, Text


class File(Document):
    """A local file, a download, or a file that ships in the package."""

    path: Text
    """Relative to the workspace or, with `url`, to the folder that CAUSALMINT_MIRROR names."""
    url: Annotated[str, Field(pattern=r"^https?://[^\s/@]+/\S*$")] | None = None
    """Where to download it. It is published with the recipe, so it cannot hold a login."""
    sha256: Sha256 | None = None
    """Checked wherever it is given, and required with `url`."""
    bundled: bool = False
    """Whether `path` names a file inside the package."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.url and self.bundled:
            raise ValueError("give url or bundled, not both")
        if self.url and not self.sha256:
            raise ValueError("a file with a url needs its sha256")
        return self

    @field_serializer("path")
    def _hide_folders(self, path: str, info: SerializationInfo) -> str:
        """A release names a local file by its base name. A download's path names no machine."""
        public = self.url and not PurePath(path).is_absolute()
        return self.name if info.context and info.context["base_names"] and not public else path

    @property
    def name(self) -> str:
        return PurePath(self.path).name


def files_in(value: Any) -> Iterator[File]:
    """Every file that a block of parameters names, at any depth."""
    if isinstance(value, File):
        yield value
    elif isinstance(value, BaseModel | list):
        for part in value if isinstance(value, list) else dict(value).values():
            yield from files_in(part)


class Range(Document):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min, {self.min:g}, is above max, {self.max:g}")
        return self


class Coordinates(Document):
    """A CSV file with a row for each variable's place, in degrees."""

    file: File
    name: Text = "name"
    """The column of variable names."""
    latitude: Text = "latitude"
    longitude: Text = "longitude"


class SeriesSource(Document):
    """Real series in CSV files with a header row."""

    files: Annotated[list[File], Field(min_length=1)]
    """Tables with the same columns, whose rows are taken together."""
    time: Text | None = None
    """The column of times. Without one, rows are steps, in order."""
    time_format: Text | None = None
    """A strptime format. Without one, times are ISO 8601."""
    episode: Text | None = None
    """A column that tells separate series apart, such as patients."""
    entity: Text | None = None
    """In long form, a column such as the station. Each gets its own variables, COLUMN_ENTITY."""
    columns: Annotated[list[Text], Field(min_length=1)] | None = None
    """The columns of values. Without it, all the others."""
    valid: dict[str, Range] = Field(default_factory=dict)
    """By column, the range outside which a value is an error and becomes a gap."""
    coordinates: Coordinates | None = None
    """For a graph by distance."""
    matrix: File | None = None
    """A given graph as CSV: effects in the header, causes in the first column, 1 for an edge."""

    @model_validator(mode="after")
    def _columns_have_one_role(self) -> Self:
        for key in ("entity", "time_format"):
            if getattr(self, key) and not self.time:
                raise ValueError(f"{key} needs a time column")
        named = [name for name in (self.time, self.episode, self.entity) if name]
        named += self.columns or []
        for name in named:
            if named.count(name) > 1:
                raise ValueError(f'the column "{name}" is named twice')
        return self
