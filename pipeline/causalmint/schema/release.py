"""These documents say what a release holds, and how it was made.

They are its manifest, the records of its stages, the documents that point to it, and
provenance.json, which is an in-toto Statement v1 with a SLSA provenance v1 predicate.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
)
from pydantic.alias_generators import to_camel

from causalmint.schema.base import DatasetName, Document, Sha256, Stored, Text, Version
from causalmint.schema.conditions import Observation

Stage = Literal["ingest", "fit", "generate", "assess", "package"]
STAGES: tuple[Stage, ...] = get_args(Stage)
BLOCKS: dict[Stage, str] = {"ingest": "source", "fit": "model", "generate": "sample"}
"""The block of an entry in params.yaml that each stage reads."""
WITHHELD = ".withheld"
"""This marks the name that a release gives to source files that have no public address."""


def _stays_inside(path: str) -> str:
    has_bad_part = any(part in ("", ".", "..") for part in path.split("/"))
    has_bad_character = any(character in path for character in "\\:\0")
    if has_bad_part or has_bad_character:
        raise ValueError("not a plain path inside the release")
    return path


class FileEntry(Document):
    """This is a file in the manifest, with its size in bytes."""

    size: Annotated[int, Field(ge=0)]
    sha256: Sha256


class PublishedConditions(Document):
    """With a dataset's arrays, these decide the rows of its Parquet files that are not clean."""

    seed: Annotated[int, Field(ge=0)]
    settings: Annotated[list[Observation], Field(min_length=1)]
    """Each condition, in the order of the rows."""


class DatasetEntry(Document):
    """This is a dataset in the manifest."""

    kind: Text
    content_digest: Sha256
    """The digest of the decoded arrays, which does not change with compression or chunking."""
    conditions: PublishedConditions | None = None
    """The conditions under which it is also published, which the digest does not cover."""
    arrays: dict[Text, Sha256] | None = None
    """The digest of each array, which tells one that was added from one that was changed."""

    @model_serializer(mode="wrap")
    def _without_absent_keys(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """Write no key that has no value, since a reader refuses an unknown key."""
        return {key: value for key, value in serialize(self).items() if value is not None}


class Manifest(Stored):
    """manifest.json lists the datasets and files of a release, with their digests."""

    version: Version
    datasets: dict[DatasetName, DatasetEntry]
    files: dict[Annotated[str, AfterValidator(_stays_inside)], FileEntry]
    """Every file but the manifest itself and provenance.json."""


class SourceFile(Document):
    """This is a file of real data that a stage read."""

    name: Text
    """The base name of a public file. Private files share one entry, whose name is made up."""
    sha256: Sha256
    url: str | None

    @property
    def is_withheld(self) -> bool:
        """Say whether this entry stands for private files."""
        return not self.url and WITHHELD in self.name


class Image(Document):
    """This is the container image in which a stage ran."""

    name: Text
    digest: Text
    """The engine's image ID, or the SHA-256 of an Apptainer file."""


class StageRecord(Stored):
    """A record says what one stage read, ran and wrote. Digests link it to the earlier records."""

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
    """The image, if it ran in a container."""

    def environment(self) -> dict[str, Any]:
        """Return what the stage ran with: its code digest, libraries, device and any image."""
        parts = {"code_digest", "libraries", "device", "image"}
        return self.model_dump(mode="json", include=parts, exclude_none=True)


class Seal(Stored):
    """A seal identifies a version without its files. It is the `meta` of release/VERSION.dvc."""

    manifest: Sha256
    provenance: Sha256
    datasets: dict[DatasetName, DatasetEntry]


class VersionChanges(Document):
    """This says how the datasets of one version differ from those of the version before it."""

    version: Version
    since: Version
    breaking: list[Text]
    """What was removed or has other values, so that scores do not carry over."""
    added: list[Text]


class History(Stored):
    """recipe/history.json lists the changes up to this version, the newest first."""

    versions: Annotated[list[VersionChanges], Field(min_length=1)]


class HubCommit(Stored):
    """This is where a version's tag pointed when it was first seen, since tags can be moved."""

    endpoint: Text
    repo: Text
    version: Version
    commit: Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
    """The commit's SHA-1 or SHA-256, as the repository has it."""


class _InTotoPart(BaseModel):
    """Unlike our own documents, a part of a statement ignores unknown keys, as in-toto asks."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        use_attribute_docstrings=True,
    )


class Resource(_InTotoPart):
    """A resource is a file, a dataset or a commit, with its digests by algorithm."""

    name: str
    digest: dict[str, str]
    uri: str | None = None


class Request(_InTotoPart):
    """The request is what the maintainer asked for, which SLSA calls the external parameters."""

    params: dict[str, JsonValue]
    """The parameters, as in recipe/params.yaml."""
    notes: str


class BuildDefinition(_InTotoPart):
    """The build definition holds all the inputs of a release."""

    build_type: Literal["urn:causalmint:release:v1"] = "urn:causalmint:release:v1"
    external_parameters: Request
    internal_parameters: dict[str, JsonValue]
    """The code digest, libraries, device and image of each stage."""
    resolved_dependencies: list[Resource]
    """The workspace's git commit, then the source files."""


class Builder(_InTotoPart):
    """The builder is what ran the build, with its versions."""

    id: str = "urn:causalmint:builder:local"
    version: dict[str, str]


class Times(_InTotoPart):
    """This says when the release was made, which SLSA calls the build's metadata."""

    finished_on: str


class RunDetails(_InTotoPart):
    """The run details say what built the release, and when."""

    builder: Builder
    metadata: Times


class Predicate(_InTotoPart):
    """The predicate is the SLSA provenance of a release."""

    build_definition: BuildDefinition
    run_details: RunDetails


class Statement(_InTotoPart):
    """provenance.json is an in-toto statement, which ties the provenance to what it is about."""

    type: Literal["https://in-toto.io/Statement/v1"] = Field(
        "https://in-toto.io/Statement/v1", alias="_type"
    )
    subject: list[Resource]
    """The manifest, which covers every other file, then each dataset's content digest."""
    predicate_type: Literal["https://slsa.dev/provenance/v1"] = "https://slsa.dev/provenance/v1"
    predicate: Predicate
