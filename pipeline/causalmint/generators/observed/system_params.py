"""The kind `observed` is defined here: its entry in params.yaml, its model.json and its stages.

Its source is either a person's table, which is read as `causalmint add` reads one, or recordings
in a publisher's own layout, each of which names its reader.
"""

from collections import Counter
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from causalmint.generators.interface import Deferred, Generator
from causalmint.schema.base import Document, Stored, Text
from causalmint.schema.datacard import Datacard
from causalmint.schema.params import DatasetParams, Empty, Seed
from causalmint.schema.sources import File, SeriesSource, files_in


def _is_a_date(text: str) -> str:
    date.fromisoformat(text)
    return text


Day = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$"), AfterValidator(_is_a_date)]
Seconds = Annotated[float, Field(ge=0.001)]
Pair = Annotated[list[Text], Field(min_length=2, max_length=2)]
Variables = Annotated[list[Text], Field(min_length=2)]


class TableSource(SeriesSource):
    """This source is a person's own table, with its graph under `edges` or `matrix`."""

    system: Text
    """What was measured. It is also the name of the task that holds the whole table."""
    open_pairs: File | None = None
    """A table with rows of two variables, between which any edge that is not listed is open."""

    def without_graph(self) -> Self:
        """Return the source of the series alone, whose graph is then not read as a prior."""
        return self.model_copy(update={"edges": None, "matrix": None})

    @model_validator(mode="after")
    def _has_one_graph(self) -> Self:
        if bool(self.edges) == bool(self.matrix):
            raise ValueError("give the known graph under one of edges and matrix")
        if self.coordinates or self.distances:
            raise ValueError("coordinates and distances only suggest a graph, so leave them out")
        if self.events:
            raise ValueError("events are those of subjects, whose rows are never released")
        return self


class Recording(Document):
    """A recording is one table in a publisher's files. All its variables make a named set."""

    name: Text
    parts: dict[Text, Variables] = Field(default_factory=dict)
    """Further named sets, each with some of the variables and the edges between those."""
    open_pairs: list[Pair] = Field(default_factory=list)
    """The pairs between which any edge that is not listed is open, in both directions."""


class Columns(Recording):
    """This is a CSV file with evenly spaced times in its first column."""

    reader: Literal["columns"]
    file: File
    time_format: Text
    columns: Annotated[dict[Text, Text], Field(min_length=2)]
    """The title of each variable's column."""
    edges: list[Pair]
    """Each is a cause and its effect."""


class DailyMeans(Recording):
    """These are CSV files of a time and a value, which may differ in their spans and steps."""

    reader: Literal["daily_means"]
    files: Annotated[list[File], Field(min_length=2)]
    """The `label` of each is the name of its variable."""
    first_day: Day
    last_day: Day
    edges: list[Pair]


class Runs(Recording):
    """These are CSV files, one for each run, with seconds in the first column."""

    reader: Literal["runs"]
    files: Annotated[list[File], Field(min_length=1)]
    variables: Variables
    """The names of the columns after the first. Any further columns are left out."""
    step: Seconds
    """A run that was logged several times as often is thinned to this."""
    decimals: Annotated[int, Field(ge=0)]
    """Values are rounded to this many."""
    edges: list[Pair]


class Danube(Recording):
    """This is the R file `danube.rda` of the package graphicalExtremes, with its river network."""

    reader: Literal["danube"]
    file: File
    starts: dict[Text, Day]
    """The day of each gauge's first row. The file's own dates hold for only some gauges."""
    first_day: Day
    last_day: Day


class PetShop(Recording):
    """These are the metrics of PetShop's services, with the graph of their calls."""

    reader: Literal["petshop"]
    file: File
    calls: File
    """A matrix in which each row calls its columns."""
    metric: Literal["latency", "requests"]
    most_gaps: Annotated[float, Field(ge=0, le=1)]
    """A service is left out if it has no latency in more than this share of the steps."""


class ChangeLogs(Recording):
    """These are causRCA's logs of changes, one for each run, with its list of edges."""

    reader: Literal["change_logs"]
    folder: File
    edge_list: File
    variables: Variables
    step: Seconds
    fewest_changes: Annotated[int, Field(ge=0)]
    """A run is left out if it logs fewer changes of these variables."""


AnyRecording = Annotated[
    Columns | DailyMeans | Runs | Danube | PetShop | ChangeLogs, Field(discriminator="reader")
]


class PublishedSource(Document):
    """This source is recordings of one system, in files that have a public address."""

    system: Text
    """What was measured."""
    recordings: Annotated[list[AnyRecording], Field(min_length=1)]

    @property
    def set_names(self) -> list[str]:
        """The names of the named sets, in the order of their tasks."""
        return [name for each in self.recordings for name in (each.name, *each.parts)]

    @property
    def has_r_files(self) -> bool:
        """Whether reading it needs the extra `rdata`."""
        return any(isinstance(each, Danube) for each in self.recordings)

    @model_validator(mode="after")
    def _is_public_and_distinct(self) -> Self:
        for file in files_in(self.recordings):
            if file.is_private:
                raise ValueError(
                    f"{file.name} needs a url. Add your own table with `causalmint add --observed`"
                )
        [(name, count)] = Counter(self.set_names).most_common(1)
        if count > 1:
            raise ValueError(f'two sets are named "{name}"')
        return self


def _form_of(source: Any) -> str:
    is_published = "recordings" in source if isinstance(source, dict) else False
    return "published" if is_published or isinstance(source, PublishedSource) else "table"


class Subgraphs(Document):
    """The block `sample` asks for connected subgraphs of each recording, as further tasks."""

    sizes: list[Annotated[int, Field(ge=3)]] = Field(default_factory=list)
    """How many variables they have. Without a size there are none."""
    count: Annotated[int, Field(ge=1, le=100)] = 8
    """How many are drawn of each size. A graph that has fewer gives fewer."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _sizes_differ(self) -> Self:
        if len(set(self.sizes)) < len(self.sizes):
            raise ValueError("sizes lists a size twice")
        return self


class ObservedParams(DatasetParams):
    """This is an entry of the kind `observed` in params.yaml. It releases its source's rows."""

    kind: Literal["observed"]
    source: Annotated[
        Annotated[TableSource, Tag("table")] | Annotated[PublishedSource, Tag("published")],
        Discriminator(_form_of),
    ]
    model: Empty
    sample: Subgraphs

    def objection_to(self, name: str, card: Datacard) -> str | None:
        """Refuse a source about people, however many they are and even if it is public."""
        if not card.origin.people:
            return None
        return (
            f"The source of {name} describes people, and the kind observed releases every row.\n"
            "Take it out of release.datasets. Without --observed, `add` drafts a generator instead."
        )


class ObservedModel(Stored):
    """This is model.json for the kind `observed`. There are no weights."""

    kind: Literal["observed"]
    params: Empty


GENERATOR = Generator(
    task_type="observed",
    params=ObservedParams,
    model_document=ObservedModel,
    ingest=Deferred("causalmint.generators.observed.system_source:ingest"),
    generate=Deferred("causalmint.generators.observed.systems:generate"),
    claims=Deferred("causalmint.generators.observed.systems:claims"),
    uses_torch=False,
)
