"""The statement in provenance.json: in-toto Statement v1, with a SLSA provenance v1 predicate.

The manifest of a release, the records in its recipe, and those that point to it.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel

from causalmint.schema.base import DatasetName, Document, Sha256, Stored, Text, Version

Stage = Literal["ingest", "fit", "generate", "assess", "package"]
STAGES: tuple[Stage, ...] = get_args(Stage)
BLOCKS: dict[Stage, str] = {"ingest": "source", "fit": "model", "generate": "sample"}
WITHHELD = ".withheld"
"""Marks the name that a release gives to source files that have no public address."""


def _stays_inside(path: str) -> str:
    if {"", ".", ".."} & set(path.split("/")) or {"\\", ":", "\0"} & set(path):
        raise ValueError("not a plain path inside the release")
    return path


class FileEntry(Document):
    size: Annotated[int, Field(ge=0)]
    sha256: Sha256


class DatasetEntry(Document):
    kind: Text
    content_digest: Sha256
    """Of the decoded arrays, so it does not change with compression or chunking."""


class Manifest(Stored):
    version: Version
    datasets: dict[DatasetName, DatasetEntry]
    files: dict[Annotated[str, AfterValidator(_stays_inside)], FileEntry]
    """Every file but the manifest itself and provenance.json."""


class SourceFile(Document):
    name: Text
    """The base name of a public file. Private files share one entry, whose name is made up."""
    sha256: Sha256
    url: str | None

    @property
    def is_withheld(self) -> bool:
        """Whether this entry stands for private files."""
        return not self.url and WITHHELD in self.name


class Image(Document):
    name: Text
    digest: Text
    """The engine's image ID, or the SHA-256 of an Apptainer file."""


class StageRecord(Stored):
    """What one stage read, ran and wrote. Digests link each record to those before it."""

    stage: Stage
    params: dict[str, JsonValue]
    """The stage's own block, with defaults filled in; for assess, the datacard."""
    sources: list[SourceFile]
    inputs: dict[str, Sha256]
    outputs: dict[str, Sha256]
    code_digest: Sha256
    libraries: dict[str, str]
    plug_in: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")] | None = None
    """The package that holds the generator, unless causalmint does. `libraries` has its version."""
    device: Text
    """The device that it really used."""
    image: Image | None = None
    """Where it ran in a container."""

    def environment(self) -> dict[str, Any]:
        parts = {"code_digest", "libraries", "device", "image"}
        return self.model_dump(mode="json", include=parts, exclude_none=True)


class Seal(Stored):
    """The `meta` of release/VERSION.dvc: enough to know a sealed version without its files."""

    manifest: Sha256
    provenance: Sha256
    datasets: dict[DatasetName, DatasetEntry]


class HubCommit(Stored):
    """Where a version's tag pointed when it was published or first seen. Tags can be moved."""

    endpoint: Text
    repo: Text
    version: Version
    commit: Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
    """SHA-1 or SHA-256, as the repository has it."""


class _Part(BaseModel):
    """Unlike our own documents, these ignore unknown keys, as in-toto asks."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        use_attribute_docstrings=True,
    )


class Resource(_Part):
    name: str
    digest: dict[str, str]
    uri: str | None = None


class Request(_Part):
    params: dict[str, JsonValue]
    """As in recipe/params.yaml."""
    notes: str


class BuildDefinition(_Part):
    build_type: Literal["urn:causalmint:release:v1"] = "urn:causalmint:release:v1"
    external_parameters: Request
    internal_parameters: dict[str, JsonValue]
    """By stage: its code digest, libraries, device and image."""
    resolved_dependencies: list[Resource]
    """The workspace's git commit, then the source files."""


class Builder(_Part):
    id: str = "urn:causalmint:builder:local"
    version: dict[str, str]


class Times(_Part):
    finished_on: str


class RunDetails(_Part):
    builder: Builder
    metadata: Times


class Predicate(_Part):
    build_definition: BuildDefinition
    run_details: RunDetails


class Statement(_Part):
    type: Literal["https://in-toto.io/Statement/v1"] = Field(
        "https://in-toto.io/Statement/v1", alias="_type"
    )
    subject: list[Resource]
    """The manifest, which covers every other file, then each dataset's content digest."""
    predicate_type: Literal["https://slsa.dev/provenance/v1"] = "https://slsa.dev/provenance/v1"
    predicate: Predicate
