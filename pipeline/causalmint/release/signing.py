"""provenance.json: what sealing says about a release, in a DSSE envelope.

Ed25519 keys as PEM files, and the DSSE envelope that carries a signature.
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
    try:
        return CryptoSigner(pem.load_pem_private_key(path.read_bytes(), password=None))
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise CausalmintError(
            f"{path} is not a private key without a password.\n"
            "Give the file that `causalmint keygen` wrote, not its .pub."
        ) from None


def read_public_key(path: Path) -> Key:
    try:
        return SSlibKey.from_crypto(pem.load_pem_public_key(path.read_bytes()))
    except (ValueError, UnsupportedAlgorithm):
        raise CausalmintError(
            f"{path} is not a public key. Give the .pub file that `causalmint keygen` wrote."
        ) from None


def signature_fault(envelope: Envelope, key: Key) -> str | None:
    """Why `key` does not vouch for the envelope, if it does not."""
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


PAYLOAD_TYPE = "application/vnd.in-toto+json"


def make_statement(release: Path, commit: str, notes: str) -> Statement:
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
