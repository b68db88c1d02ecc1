"""These checks must pass before a version is sealed or published. None of them changes anything."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from securesystemslib.signer import Signer

from causalmint.errors import CausalmintError
from causalmint.io.hashing import files_under, hash_file
from causalmint.pipeline.digests import code_digest
from causalmint.pipeline.ingest import changed_sources
from causalmint.pipeline.init import package_files
from causalmint.pipeline.records import as_published
from causalmint.pipeline.tools import ask_git, git, has_git_identity
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say
from causalmint.release import clearance, versions
from causalmint.release.audit.report import Audit
from causalmint.release.audit.run import audit
from causalmint.release.history import GITIGNORE, Version, all_seals, seal_of
from causalmint.release.hub.client import published_versions
from causalmint.release.loading import open_release
from causalmint.release.manifest import read_manifest
from causalmint.release.package import history_up_to
from causalmint.release.recipe import Recipe
from causalmint.release.remote import stale_stages
from causalmint.release.signing import notes_of, read_provenance, signature_fault
from causalmint.schema.base import version_key
from causalmint.schema.layout import MANIFEST, PROVENANCE
from causalmint.schema.release import Seal


def require_ready_to_seal(workspace: Workspace, version: Version) -> None:
    """Refuse a candidate that is stale, may not be published, or is not what git has."""
    # The datacards come first, so that nobody is asked to build with a question still open.
    for_datacards: list[str] = []
    for name in workspace.params.release.datasets:
        is_own = workspace.own_datacard_path(name).is_file()
        for_datacards += clearance.objections_to_datacard(name, workspace.datacard(name), is_own)
    _refuse(for_datacards)
    _require_fresh(workspace)
    _refuse(list(clearance.objections(workspace.candidate)))
    _require_committed(workspace, version)
    _require_vendored(workspace.root)
    _require_only_leftovers(workspace, version)


def require_as_sealed(
    workspace: Workspace, version: Version, seal: Seal, signer: Signer | None, notes: str
) -> None:
    """Refuse to publish a sealed version in any other form than it was sealed in."""
    _require_candidate_manifest(workspace, version, seal.manifest)
    folder = version.folder
    restore = f"`dvc pull --force {version.pointer}`"
    if not folder.is_dir():
        raise CausalmintError(f"{folder} is sealed, but not here. Fetch it with {restore}.")
    _require_passed(audit(str(folder)))
    if not (folder / PROVENANCE).is_file() or seal_of(folder) != seal:
        raise CausalmintError(f"{folder} is not what was sealed. Restore it with {restore}.")
    _refuse(list(clearance.objections(folder)))
    envelope, statement = read_provenance(folder)
    changes = list(_changed_inputs(workspace, Recipe.read(folder / "recipe")))
    if signer and signature_fault(envelope, signer.public_key):
        changes.append("it was not signed with this key")
    if notes and notes != notes_of(statement):
        changes.append("it has other notes")
    if changes:
        raise CausalmintError(
            f"Version {version.number} is already sealed and cannot change, but "
            f"{'; '.join(changes)}.\nChoose a later release.version, and run `dvc repro`."
        )
    _require_committed(workspace, version)


def require_git(root: Path) -> None:
    """Refuse a workspace that has no git commit, or in which git could not make one."""
    if not ask_git(root, "rev-parse", "--verify", "HEAD"):
        raise CausalmintError(
            "A release records its git commit, and this workspace has none.\n"
            "Put it in git, commit its files, and run this again."
        )
    if not has_git_identity(root):
        raise CausalmintError(
            "Sealing makes a git commit, and git does not know who you are.\n"
            "Set user.name and user.email with `git config`."
        )


def require_secret(key: Path) -> None:
    """Refuse a private key that git tracks."""
    if ask_git(key.parent, "--literal-pathspecs", "ls-files", "--", key.name):
        raise CausalmintError(
            f"The private key {key} is in git, so whoever can read the repository can sign.\n"
            "Make a new one with `causalmint keygen`, outside the workspace."
        )


def require_audit_with_replay(candidate: Path) -> None:
    """Refuse a candidate that fails its audit. The folder may be a copy of it."""
    say("auditing the candidate, with replay")
    result = audit(str(candidate), replay=True)
    result.release = "The candidate"
    _require_passed(result)


def _require_passed(result: Audit) -> None:
    if not result.passed:
        _refuse([result.verdict(), *result.lines(failed_only=True)])


def require_step(workspace: Workspace) -> str:
    """Refuse a version number that hides a change, and return a summary of what changed.

    The candidate is compared with the latest earlier version here, and with that on the Hub.
    """
    release = workspace.params.release
    seals = all_seals(workspace.root)
    later = [number for number in seals if versions.step_between(release.version, number)]
    if later:
        raise CausalmintError(
            f"Version {later[-1]} is already sealed, and {release.version} is before it.\n"
            "Choose a later release.version."
        )
    earlier = []
    number = _latest_before(release.version, list(seals))
    if number:
        earlier.append((number, seals[number].datasets))
    if release.hub_repo:
        number = _latest_before(release.version, published_versions(release.hub_repo))
        if number:
            earlier.append((number, open_release(f"{release.hub_repo}@{number}").manifest.datasets))
    earlier.sort(key=lambda pair: version_key(pair[0]))

    new = read_manifest(workspace.candidate).datasets
    summary = "The first release."
    for number, old in earlier:
        changes = versions.changes_between(number, old, release.version, new)
        needed, reason = versions.needed_step(changes)
        taken = versions.step_between(number, release.version)
        if taken < needed:
            raise CausalmintError(
                f"{number} to {release.version} is a {taken.name} step, and the change needs a "
                f"{needed.name} one: {reason}.\n"
                f"Set release.version to {versions.next_version(number, needed)}, and run "
                "`dvc repro`."
            )
        summary = f"Since {number}: {reason}."
        if number not in workspace.earlier_seals():
            say(f"Warning: this branch lacks {number}, so the card's changes leave it out.")
    return summary


def _latest_before(version: str, numbers: list[str]) -> str | None:
    earlier = [number for number in numbers if versions.step_between(number, version)]
    return max(earlier, key=version_key, default=None)


def _refuse(reasons: list[str]) -> None:
    if reasons:
        raise CausalmintError("\n".join(reasons))


def _require_fresh(workspace: Workspace) -> None:
    manifest = read_manifest(workspace.candidate)  # This says what to do if there is no candidate.
    recipe = Recipe.read(workspace.candidate / "recipe")
    reasons = list(_changed_inputs(workspace, recipe))
    if not reasons and recipe.history != history_up_to(workspace, manifest.datasets):
        reasons = ["its card lists other earlier versions than are sealed here"]
    if not reasons:
        reasons = list(_changed_code(workspace, recipe))
    if not reasons:
        reasons = [f"DVC finds {stage} changed" for stage in stale_stages(workspace.root)]
    if reasons:
        raise CausalmintError(
            f"The candidate is stale: {'; '.join(reasons)}.\nRun `dvc repro`, and commit dvc.lock."
        )


def _changed_inputs(workspace: Workspace, recipe: Recipe) -> Iterator[str]:
    """Yield how the workspace's params, datacards and local sources differ from a recipe."""
    if as_published(workspace.params.release) != recipe.params["release"]:
        yield "release has changed in params.yaml"
        return
    for name in recipe.records:
        # Both are parsed, so that a key which is newer than the recipe has its default in both.
        if as_published(workspace.dataset(name)) != as_published(recipe.catalogue[name]):
            yield f"datasets.{name} has changed in params.yaml"
        if as_published(workspace.datacard(name)) != recipe.datacards[name]:
            yield f"datacards/{name}.yaml has changed"
        yield from changed_sources(workspace, name, recipe.sources(name))


def _changed_code(workspace: Workspace, recipe: Recipe) -> Iterator[str]:
    for title, record in recipe.stages().items():
        _, _, dataset = title.partition("@")
        kind = workspace.kind(dataset) if dataset else None
        if record.code_digest != code_digest(record.stage, kind):
            yield f"the code of {title} has changed"


def _require_committed(workspace: Workspace, version: Version) -> None:
    """Refuse changes to tracked files, and untracked files on which the build depends.

    Source files need not be in git, since the recipe has their hashes.
    """
    ours = [version.pointer, version.hub_record, GITIGNORE]
    excluded = [f":(exclude){name}" for name in ours]
    cards = [f"datacards/{name}.yaml" for name in workspace.params.release.datasets]
    needed = ["params.yaml", "dvc.yaml", "dvc.lock", "pipeline", "vendor", *cards]
    lines = git(workspace.root, "status", "--porcelain", "-uno", "--", ".", *excluded).splitlines()
    lines += git(workspace.root, "status", "--porcelain", "-uall", "--", *needed).splitlines()
    paths = dict.fromkeys(line[len("XY ") :] for line in lines)
    if paths:
        raise CausalmintError(
            f"There are uncommitted changes, in {', '.join(paths)}.\n"
            "Commit them, so that the release's git commit is what built it."
        )


def _require_vendored(root: Path) -> None:
    """Refuse other code, catalogue or templates than in the wheel that the git tag will hold."""
    running = {name: path.read_bytes() for name, path in package_files().items()}
    for wheel in root.glob("vendor/causalmint-*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if name.startswith("causalmint/")]
            vendored = {name: archive.read(name) for name in names}
        if vendored != running:
            raise CausalmintError(
                f"This causalmint is not the one in {wheel}, so the release's git tag would hold "
                "other code than built it.\nUse that one, through `make repro` and "
                ".venv/bin/causalmint. Or take vendor/ and requirements.lock from a new "
                "`causalmint init`, and commit them."
            )


def _require_only_leftovers(workspace: Workspace, version: Version) -> None:
    """Refuse to replace the version's folder, unless a run that stopped early left all of it."""
    if (version.folder / MANIFEST).is_file():
        _require_candidate_manifest(workspace, version, hash_file(version.folder / MANIFEST))
    listed = read_manifest(workspace.candidate).files
    for name, path in files_under(version.folder).items():
        is_copy = name in listed and path.is_file() and hash_file(path) == listed[name].sha256
        if not is_copy and name not in (MANIFEST, PROVENANCE):
            raise CausalmintError(
                f"{path} is not a file of the candidate, and sealing would delete it.\n"
                f"Move it out of {version.folder}."
            )


def _require_candidate_manifest(workspace: Workspace, version: Version, sha256: str) -> None:
    """Refuse a candidate whose manifest is not the one that the version already has."""
    manifest = workspace.candidate / MANIFEST
    if manifest.is_file() and hash_file(manifest) != sha256:
        raise CausalmintError(
            f"Version {version.number} is already used for other content, in {version.folder}.\n"
            "Choose a later release.version, and run `dvc repro`. "
            f"`causalmint diff {version.folder} {workspace.candidate}` says which step it needs."
        )
