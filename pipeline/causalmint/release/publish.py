"""`causalmint release`: check, seal, push, publish. A second run finishes what the first left.

What `causalmint release` did or would do, for people and as JSON.

Keeping a private key out of git.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from securesystemslib.signer import Signer

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_json
from causalmint.io.hashing import files_under, hash_file
from causalmint.pipeline.tools import ask_git, git
from causalmint.pipeline.workspace import Workspace, copy_files, move_in, scratch
from causalmint.progress import say
from causalmint.release import remote
from causalmint.release.checks import (
    differences,
    require_audit,
    require_cleared,
    require_committed,
    require_decisions,
    require_fresh,
    require_git,
    require_step,
    require_vendored,
    stale_stages,
)
from causalmint.release.history import Version, seal_of, sealed_here
from causalmint.release.hub import upload
from causalmint.release.hub.client import moved, remember
from causalmint.release.hub.upload import (
    Plan,
    Visibility,
    create_if_absent,
    repository_visibility,
    require_acceptable,
)
from causalmint.release.manifest import read_manifest
from causalmint.release.recipe import Recipe
from causalmint.release.remote import objects_of, opened, set_aside_damaged
from causalmint.release.signing import (
    describe_statement,
    make_statement,
    read_private_key,
    read_provenance,
    signature_fault,
    write_provenance,
)
from causalmint.schema.layout import MANIFEST, PROVENANCE
from causalmint.schema.release import HubCommit, Seal, Statement


def hide_from_git(key: Path) -> bool:
    """Says whether the key lies in a git repository, which then ignores it."""
    if (folder := ask_git(key.parent, "rev-parse", "--show-prefix")) is None:
        return False
    exclude = key.parent / git(key.parent, "rev-parse", "--git-path", "info/exclude")
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a", encoding="utf-8") as file:
        print("\n/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", folder + key.name), file=file)
    return True


def require_secret(key: Path) -> None:
    if ask_git(key.parent, "--literal-pathspecs", "ls-files", "--", key.name):
        raise CausalmintError(
            f"The private key {key} is in git, so whoever can read the repository can sign.\n"
            "Make a new one with `causalmint keygen`, outside the workspace."
        )


WHO_CAN_SEE = {
    "private": "only its owner, or the members of its organisation, can see it",
    "gated": "anyone can find it, and whoever is granted access can download it",
    "public": "anyone can see it",
}
NAMES_SHOWN = 10


@dataclass
class Outcome:
    """What a run of `release` found, and what it did or would do."""

    version: str
    dry_run: bool
    already_sealed: bool
    statement: Statement
    signed_by: list[str]
    files: list[str]
    remote: str | None
    hub_repo: str | None
    hub_plan: Plan | None
    hub_visibility: Visibility | None
    asked_for_public: bool
    hub_commit: str | None = None

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        internal = {"hub_plan", "asked_for_public"}
        plain = {key: value for key, value in vars(self).items() if key not in internal}
        return plain | {
            "statement": self.statement.model_dump(mode="json", exclude_none=True),
            "hub_uploads": self._hub_changes(deleted=False),
            "hub_deletions": self._hub_changes(deleted=True),
            "hub_kept": self.hub_plan.kept if self.hub_plan else [],
            "hub_replaced": self.hub_plan.replaced if self.hub_plan else [],
        }

    def lines(self) -> list[str]:
        """Return what is printed for people."""
        sources = self.statement.predicate.build_definition.resolved_dependencies[1:]
        details = [
            *describe_statement(self.statement),
            *(f"Source: {file.name} {file.digest['sha256']}" for file in sources[:10]),
            *(f"Output: {s.name} {' '.join(s.digest.values())}" for s in self.statement.subject),
            f"Signed by the key {self.signed_by[0]}." if self.signed_by else "Unsigned.",
        ]
        seal = "Already sealed" if self.already_sealed else self._verb("Would seal", "Sealed")
        push = f"{self._verb('Would push', 'Pushed')} to the DVC remote {self.remote}."
        return [
            f"{seal}: {len(self.files)} files as release/{self.version}, with "
            f"release/{self.version}.dvc and the git tag v{self.version}.",
            *(f"  {line}" for line in details),
            push if self.remote else "DVC has no default remote, so nothing goes to one.",
            *self._hub_lines(),
            self._verb(
                "This was a dry run, and changed nothing.",
                "Share the commits and the tag with `git push --follow-tags`.",
            ),
        ]

    def _hub_lines(self) -> list[str]:
        plan = self.hub_plan
        if plan is None:
            return ["release.hub_repo is not set, so nothing goes to the Hub."]
        address = f"{self.hub_repo}@{self.version}"
        if plan.published:
            return [f"{address} is already on the Hub, with these files.", *self._who_can_see(plan)]
        uploads, deletions = (len(self._hub_changes(deleted)) for deleted in (False, True))
        place = "on the Hub" if plan.parent else "on the Hub, in a new repository"
        lines = [
            f"{self._verb('Would publish', 'Published')} {address} {place}.",
            *self._who_can_see(plan),
            f"  Files uploaded: {uploads}. Earlier files of ours deleted from main: {deletions}. "
            f"Commits: {len(plan.commits)}.",
        ]
        if plan.kept:
            lines.append(
                f"  Added by someone else, so kept on main but not in the tag: {_some(plan.kept)}."
            )
        if plan.replaced:
            lines.append(
                f"  Written by someone else, and {self._verb('would be ', '')}replaced on main: "
                f"{_some(plan.replaced)}. Commit {plan.parent} keeps what they wrote."
            )
        if self.hub_commit:
            lines.append(f"  The tag v{self.version} is at {self.hub_commit}.")
        return lines

    def _who_can_see(self, plan: Plan) -> list[str]:
        visibility = str(self.hub_visibility)
        is_planned = self.dry_run and plan.parent is None
        verb = "would be" if is_planned else "is"
        lines = [f"  The repository {verb} {visibility}: {WHO_CAN_SEE[visibility]}."]
        if visibility != "private":
            return lines
        if is_planned:
            return [*lines, "  Give --public to let anyone see it."]
        if self.asked_for_public and plan.parent:
            lines.append("  --public changes nothing for a repository that already exists.")
        command = f"hf repos settings {self.hub_repo} --repo-type dataset --public"
        return [*lines, f"  To let anyone see it, with all its versions, run `{command}`."]

    def _hub_changes(self, deleted: bool) -> list[str]:
        commits = self.hub_plan.commits if self.hub_plan else []
        return [name for c in commits for name, path in c.items() if (path is None) == deleted]

    def _verb(self, planned: str, done: str) -> str:
        return planned if self.dry_run else done


def _some(names: list[str]) -> str:
    shown = ", ".join(names[:NAMES_SHOWN])
    more = len(names) - NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown


def release(
    workspace: Workspace, key: Path | None, notes: str, dry_run: bool, public: bool
) -> Outcome:
    """Seal and publish the candidate. Nothing is changed until every check has passed.

    `public` lets anyone see a Hub repository that this creates.
    """
    signer = read_private_key(key) if key else None
    version = Version(workspace.root, workspace.params.release.version)
    require_git(workspace.root)
    if key:
        require_secret(key)
    if dry_run:
        with TemporaryDirectory() as folder:
            return _check(workspace, version, signer, notes, Path(folder), public, dry_run=True)
    with scratch(workspace.root, ".release") as folder:
        outcome = _check(workspace, version, signer, notes, folder, public, dry_run=False)
        if outcome.hub_repo:  # its name is sealed too, so a wrong one must show before
            create_if_absent(outcome.hub_repo, public)
            outcome.hub_visibility = repository_visibility(outcome.hub_repo)
        if not outcome.already_sealed:
            _seal(workspace, version, folder)
        if not version.is_tagged():
            version.make_tag(outcome.statement.predicate.build_definition.external_parameters.notes)
        try:
            outcome.hub_commit = _push(workspace, version, outcome)
        except CausalmintError as error:
            raise CausalmintError(
                f"{error}\n{version.number} is sealed here, but was not published in full."
            ) from None
    return outcome


def _check(
    workspace: Workspace,
    version: Version,
    signer: Signer | None,
    notes: str,
    aside: Path,
    public: bool,
    dry_run: bool,
) -> Outcome:
    """Refuse, or say what is to be done. A new seal's provenance is left in `aside`."""
    repo = workspace.params.release.hub_repo
    seal, earlier = version.seal(), sealed_here(workspace.root)
    for each in earlier:
        each.require_unchanged()
    if seal:
        _require_same(workspace, version, seal, signer, notes)
        require_committed(workspace, version)
        files = _files(version.folder, version.folder)
    else:
        require_decisions(workspace)
        require_fresh(workspace)
        require_cleared(workspace.candidate)
        require_committed(workspace, version)
        require_vendored(workspace.root)
        if earlier and not signer and _is_signed(earlier[-1]):
            say(f"Warning: {earlier[-1].number} is signed, and without --key this one is not.")
        _require_only_leftovers(workspace, version)
        summary = require_step(workspace)
        commit = git(workspace.root, "rev-parse", "HEAD")
        statement = make_statement(workspace.candidate, commit, notes or summary)
        write_provenance(aside / PROVENANCE, statement, signer)
        files = _files(workspace.candidate, aside)
    plan = upload.plan_upload(repo, version.number, files) if repo else None
    if repo and plan and not plan.published:
        require_acceptable(repo, files, plan)
    visibility: Visibility | None = None
    if repo and plan and plan.parent:
        visibility = repository_visibility(repo)
    elif repo:
        visibility = "public" if public else "private"
    default_remote = remote.default_remote(workspace.root)
    if not seal:
        say("auditing the candidate, with replay")
        require_audit(workspace.candidate, replay=True)
    envelope, statement = read_provenance(files[PROVENANCE].parent)
    return Outcome(
        version=version.number,
        dry_run=dry_run,
        already_sealed=seal is not None,
        statement=statement,
        signed_by=list(envelope.signatures),
        files=list(files),
        remote=default_remote,
        hub_repo=repo,
        hub_plan=plan,
        hub_visibility=visibility,
        asked_for_public=public,
    )


def _is_signed(version: Version) -> bool:
    is_here = (version.folder / PROVENANCE).is_file()
    return is_here and bool(read_provenance(version.folder)[0].signatures)


def _files(release: Path, with_provenance: Path) -> upload.Files:
    names = [*read_manifest(release).files, MANIFEST]
    return {name: release / name for name in names} | {PROVENANCE: with_provenance / PROVENANCE}


def _require_content(workspace: Workspace, version: Version, manifest: str) -> None:
    candidate = workspace.candidate / MANIFEST
    if candidate.is_file() and hash_file(candidate) != manifest:
        raise CausalmintError(
            f"Version {version.number} is already used for other content, in {version.folder}.\n"
            "Choose a later release.version, and run `dvc repro`. "
            f"`causalmint diff {version.folder} {workspace.candidate}` says which step it needs."
        )


def _require_only_leftovers(workspace: Workspace, version: Version) -> None:
    """Sealing replaces the version's folder, which a run that stopped early may have left."""
    if (version.folder / MANIFEST).is_file():
        _require_content(workspace, version, hash_file(version.folder / MANIFEST))
    listed = read_manifest(workspace.candidate).files
    for name, path in files_under(version.folder).items():
        is_copy = name in listed and path.is_file() and hash_file(path) == listed[name].sha256
        if not is_copy and name not in (MANIFEST, PROVENANCE):
            raise CausalmintError(
                f"{path} is not a file of the candidate, and sealing would delete it.\n"
                f"Move it out of {version.folder}."
            )


def _require_same(
    workspace: Workspace, version: Version, seal: Seal, signer: Signer | None, notes: str
) -> None:
    """A sealed version is published as it is, or not at all."""
    _require_content(workspace, version, seal.manifest)
    restore = f"`dvc pull --force {version.pointer}`"
    if not version.folder.is_dir():
        raise CausalmintError(f"{version.folder} is sealed, but not here. Fetch it with {restore}.")
    require_audit(version.folder, replay=False)
    if not (version.folder / PROVENANCE).is_file() or seal_of(version.folder) != seal:
        raise CausalmintError(
            f"{version.folder} is not what was sealed. Restore it with {restore}."
        )
    require_cleared(version.folder)
    envelope, statement = read_provenance(version.folder)
    changes = list(differences(workspace, Recipe.read(version.folder / "recipe")))
    if signer and signature_fault(envelope, signer.public_key):
        changes.append("it was not signed with this key")
    if notes and notes != statement.predicate.build_definition.external_parameters.notes:
        changes.append("it has other notes")
    if changes:
        raise CausalmintError(
            f"Version {version.number} is already sealed and cannot change, but "
            f"{'; '.join(changes)}.\nChoose a later release.version, and run `dvc repro`."
        )


def _seal(workspace: Workspace, version: Version, aside: Path) -> None:
    copy_files(_files(workspace.candidate, aside), aside / "sealed")
    require_audit(aside / "sealed", replay=False)  # a build may have run meanwhile
    with opened(workspace.root) as repo:  # `dvc add` would put them in the sealed folder
        set_aside_damaged(repo, objects_of(aside / "sealed"))
    move_in(aside / "sealed", version.folder)
    version.commit_pointer()


def _push(workspace: Workspace, version: Version, outcome: Outcome) -> str | None:
    root = version.root
    if outcome.remote:
        say(f"pushing to the DVC remote {outcome.remote}")
        # Since it was sealed, the stages may have made something that was never checked.
        is_fresh = not outcome.already_sealed or not stale_stages(root)
        remote.push(version, outcome.files, remote.stage_outputs(workspace) if is_fresh else [])
    if not outcome.hub_repo:
        return None
    published = upload.publish(
        outcome.hub_repo, version.number, _files(version.folder, version.folder)
    )
    version.record(published)
    if fault := moved(published, read_json(HubCommit, root / version.hub_record)):
        say(f"Warning: {fault} Its files are still the sealed ones.")
    else:
        remember(published)
    return published.commit
