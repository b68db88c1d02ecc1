"""provenance.json: what sealing says about a release, in a DSSE envelope."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from securesystemslib.dsse import Envelope
from securesystemslib.signer import Signer

from causalmint.errors import CausalmintError
from causalmint.hashing import hash_file
from causalmint.metadata import provenance as slsa
from causalmint.metadata.documents import load_json, parse, parse_json, write_json
from causalmint.metadata.layout import MANIFEST, PROVENANCE
from causalmint.metadata.provenance import Resource, Statement
from causalmint.publishing.manifest import read_manifest
from causalmint.publishing.recipe import Recipe

PAYLOAD_TYPE = "application/vnd.in-toto+json"


def make_statement(release: Path, commit: str, notes: str) -> Statement:
    recipe = Recipe.read(release / "recipe")
    definition = slsa.BuildDefinition(
        external_parameters=slsa.Request(params=recipe.params, notes=notes),
        internal_parameters=_environments(recipe),
        resolved_dependencies=[
            Resource(name="workspace", digest={"gitCommit": commit}),
            *_sources(recipe),
        ],
    )
    tools = {
        "causalmint": version("causalmint"),
        "dvc": version("dvc"),
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }
    run = slsa.RunDetails(
        builder=slsa.Builder(version=tools),
        metadata=slsa.Times(finished_on=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"),
    )
    predicate = slsa.Predicate(build_definition=definition, run_details=run)
    return Statement(subject=_subjects(release), predicate=predicate)


def write_provenance(path: Path, statement: Statement, signer: Signer | None) -> None:
    envelope = Envelope(statement.model_dump_json(exclude_none=True).encode(), PAYLOAD_TYPE, {})
    if signer:
        envelope.sign(signer)
    write_json(path, envelope.to_dict())


def read_provenance(release: Path) -> tuple[Envelope, Statement]:
    try:
        envelope = Envelope.from_dict(load_json(release / PROVENANCE))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise CausalmintError(f"{PROVENANCE} is not a DSSE envelope.") from None
    if envelope.payload_type != PAYLOAD_TYPE:
        raise CausalmintError(f"{PROVENANCE} holds no in-toto statement.")
    origin = f"The statement in {PROVENANCE}"
    return envelope, parse(Statement, parse_json(envelope.payload, origin), origin)


def subject_faults(statement: Statement, release: Path) -> list[str]:
    stated = {subject.name: subject.digest for subject in statement.subject}
    return [
        f"{subject.name} is not the one that was sealed: its digest is {_show(subject.digest)}, "
        f"and {PROVENANCE} has {_show(stated.get(subject.name, {}))}."
        for subject in _subjects(release)
        if stated.get(subject.name) != subject.digest
    ]


def recipe_faults(statement: Statement, recipe: Recipe) -> list[str]:
    definition = statement.predicate.build_definition
    agreements = {
        "params": definition.external_parameters.params == recipe.params,
        "sources": definition.resolved_dependencies[1:] == _sources(recipe),
        "environments": definition.internal_parameters == _environments(recipe),
    }
    return [
        f"The {part} in {PROVENANCE} are not those in recipe/."
        for part, agrees in agreements.items()
        if not agrees
    ]


def describe_statement(statement: Statement) -> list[str]:
    definition, run = statement.predicate.build_definition, statement.predicate.run_details
    tools = ", ".join(f"{name} {value}" for name, value in run.builder.version.items())
    commits = [_show(workspace.digest) for workspace in definition.resolved_dependencies[:1]]
    return [
        f"Sealed at {run.metadata.finished_on}, from git commit {''.join(commits)}.",
        f"Builder: {tools}.",
        *f"Notes: {definition.external_parameters.notes}".splitlines(),
    ]


def _subjects(release: Path) -> list[Resource]:
    datasets = read_manifest(release).datasets
    return [
        Resource(name=MANIFEST, digest={"sha256": hash_file(release / MANIFEST)}),
        *(
            Resource(name=name, digest={"causalmintContent": entry.content_digest})
            for name, entry in datasets.items()
        ),
    ]


def _environments(recipe: Recipe) -> dict[str, Any]:
    return {stage: record.environment() for stage, record in recipe.stages().items()}


def _sources(recipe: Recipe) -> list[Resource]:
    files = dict.fromkeys(file for name in recipe.records for file in recipe.sources(name))
    return [Resource(name=f.name, digest={"sha256": f.sha256}, uri=f.url) for f in files]


def _show(digest: dict[str, str]) -> str:
    return ", ".join(digest.values()) or "none"
