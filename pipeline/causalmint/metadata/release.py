"""The manifest of a release, and the records in its recipe."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, JsonValue

from causalmint.metadata.base import DatasetName, Document, Sha256, Stored, Text, Version

Stage = Literal["ingest", "fit", "generate", "assess", "package"]
STAGES: tuple[Stage, ...] = get_args(Stage)


def _stays_inside(path: str) -> str:
    if {"", ".", ".."} & set(path.split("/")) or {"\\", ":"} & set(path):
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
    """Every file but the manifest itself."""


class SourceFile(Document):
    name: Text
    """The base name."""
    sha256: Sha256
    url: str | None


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
    device: Text
    """The device that it really used."""
