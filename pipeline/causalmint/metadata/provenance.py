"""The statement in provenance.json: in-toto Statement v1, with a SLSA provenance v1 predicate."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel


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
