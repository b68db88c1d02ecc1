"""A release's provenance.json says where it came from, and can be signed.

It is a DSSE envelope around an in-toto statement with a SLSA provenance predicate. The keys are
Ed25519, in PEM files.
"""

import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, Key, Signer, SSlibKey

from causalmint.errors import CausalmintError
from causalmint.io.documents import load_json, parse, parse_json, write_json
from causalmint.io.hashing import hash_file
from causalmint.release.manifest import read_manifest
from causalmint.release.recipe import Recipe
from causalmint.schema.layout import MANIFEST, PROVENANCE
from causalmint.schema.release import (
    BuildDefinition,
    Builder,
    Predicate,
    Request,
    Resource,
    RunDetails,
    Statement,
    Times,
)

PAYLOAD_TYPE = "application/vnd.in-toto+json"


def write_keys(private: Path) -> Key:
    """Write a new private key that only its owner can read, and `private`.pub."""
    public = Path(f"{private}.pub")
    for path in (private, public):
        if os.path.lexists(path):
            raise CausalmintError(f"{path} exists, and a key is never replaced. Give another path.")
    key = Ed25519PrivateKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    private.touch(mode=0o600, exist_ok=False)
    private.write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    public.write_bytes(
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    )
    return SSlibKey.from_crypto(key.public_key())


def read_private_key(path: Path) -> Signer:
    """Read a private key that `write_keys` wrote."""
    try:
        return CryptoSigner(pem.load_pem_private_key(path.read_bytes(), password=None))
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise CausalmintError(
            f"{path} is not a private key without a password.\n"
            "Give the file that `causalmint keygen` wrote, not its .pub."
        ) from None


def read_public_key(path: Path) -> Key:
    """Read a public key that `write_keys` wrote."""
    try:
        return SSlibKey.from_crypto(pem.load_pem_public_key(path.read_bytes()))
    except (ValueError, UnsupportedAlgorithm):
        raise CausalmintError(
            f"{path} is not a public key. Give the .pub file that `causalmint keygen` wrote."
        ) from None


def signature_fault(envelope: Envelope, key: Key) -> str | None:
    """Say why the envelope has no valid signature by `key`, or return None if it has one."""
    if not envelope.signatures:
        return "The release is unsigned, or its signature was removed."
    if key.keyid not in envelope.signatures:
        return (
            f"The release is signed by another key, {', '.join(envelope.signatures)}. "
            f"The one given is {key.keyid}."
        )
    try:
        envelope.verify([key], threshold=1)
    except VerificationError:
        return "The signature is not valid: the statement has changed since it was signed."
    return None


def make_statement(release: Path, commit: str, notes: str) -> Statement:
    """Describe the release in this folder, which was built at the git `commit`."""
    recipe = Recipe.read(release / "recipe")
    definition = BuildDefinition(
        external_parameters=Request(params=recipe.params, notes=notes),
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
    run = RunDetails(
        builder=Builder(version=tools),
        metadata=Times(finished_on=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"),
    )
    predicate = Predicate(build_definition=definition, run_details=run)
    return Statement(subject=_subjects(release), predicate=predicate)


def write_provenance(path: Path, statement: Statement, signer: Signer | None) -> None:
    """Write a statement in its envelope, which is signed if there is a `signer`."""
    payload = statement.model_dump_json(exclude_none=True).encode()
    envelope = Envelope(payload, PAYLOAD_TYPE, signatures={})
    if signer:
        envelope.sign(signer)
    write_json(path, envelope.to_dict())


def read_provenance(release: Path) -> tuple[Envelope, Statement]:
    """Read a release's envelope and the statement in it. No signature is checked."""
    try:
        envelope = Envelope.from_dict(load_json(release / PROVENANCE))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise CausalmintError(f"{PROVENANCE} is not a DSSE envelope.") from None
    if envelope.payload_type != PAYLOAD_TYPE:
        raise CausalmintError(f"{PROVENANCE} holds no in-toto statement.")
    origin = f"The statement in {PROVENANCE}"
    return envelope, parse(Statement, parse_json(envelope.payload, origin), origin)


def notes_of(statement: Statement) -> str:
    """Return the release notes."""
    return statement.predicate.build_definition.external_parameters.notes


def sources_of(statement: Statement) -> list[Resource]:
    """Return the source files, which follow the workspace among the statement's dependencies."""
    return statement.predicate.build_definition.resolved_dependencies[1:]


def subject_faults(statement: Statement, release: Path) -> list[str]:
    """Compare the statement's digests with those of the manifest and of the datasets in it."""
    stated = {subject.name: subject.digest for subject in statement.subject}
    return [
        f"{subject.name} is not the one that was sealed: its digest is {_show(subject.digest)}, "
        f"and {PROVENANCE} has {_show(stated.get(subject.name, {}))}."
        for subject in _subjects(release)
        if stated.get(subject.name) != subject.digest
    ]


def recipe_faults(statement: Statement, recipe: Recipe) -> list[str]:
    """Compare what the statement says of the build with the recipe."""
    definition = statement.predicate.build_definition
    agreements = {
        "params": definition.external_parameters.params == recipe.params,
        "sources": sources_of(statement) == _sources(recipe),
        "environments": definition.internal_parameters == _environments(recipe),
    }
    return [
        f"The {part} in {PROVENANCE} are not those in recipe/."
        for part, agrees in agreements.items()
        if not agrees
    ]


def describe_statement(statement: Statement) -> list[str]:
    """Return lines that say when, from which commit, with what and why a release was sealed."""
    run = statement.predicate.run_details
    tools = ", ".join(f"{name} {number}" for name, number in run.builder.version.items())
    workspace = next(iter(statement.predicate.build_definition.resolved_dependencies), None)
    commit = _show(workspace.digest if workspace else {})
    return [
        f"Sealed at {run.metadata.finished_on}, from git commit {commit}.",
        f"Builder: {tools}.",
        *f"Notes: {notes_of(statement)}".splitlines(),
    ]


def _subjects(release: Path) -> list[Resource]:
    subjects = [Resource(name=MANIFEST, digest={"sha256": hash_file(release / MANIFEST)})]
    for name, entry in read_manifest(release).datasets.items():
        subjects.append(Resource(name=name, digest={"causalmintContent": entry.content_digest}))
    return subjects


def _environments(recipe: Recipe) -> dict[str, Any]:
    return {stage: record.environment() for stage, record in recipe.stages().items()}


def _sources(recipe: Recipe) -> list[Resource]:
    files = dict.fromkeys(file for name in recipe.records for file in recipe.sources(name))
    return [
        Resource(name=file.name, digest={"sha256": file.sha256}, uri=file.url) for file in files
    ]


def _show(digest: dict[str, str]) -> str:
    return ", ".join(digest.values()) or "none"
