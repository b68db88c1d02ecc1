"""`causalmint release` checks the candidate, seals it, and sends it to the DVC remote and the Hub.

To seal is to copy the candidate to release/VERSION with its provenance, and to commit and tag its
DVC pointer. A second run finishes whatever the first left undone.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from securesystemslib.signer import Signer

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_json
from causalmint.pipeline.tools import ask_git, git
from causalmint.pipeline.workspace import Workspace, copy_files, move_in, scratch
from causalmint.progress import say
from causalmint.release import checks, remote, signing
from causalmint.release.history import Version, sealed_here
from causalmint.release.hub import client, upload
from causalmint.release.manifest import read_manifest
from causalmint.schema.layout import MANIFEST, PROVENANCE
from causalmint.schema.release import HubCommit, Statement

WHO_CAN_SEE = {
    "private": "only its owner, or the members of its organisation, can see it",
    "gated": "anyone can find it, and whoever is granted access can download it",
    "public": "anyone can see it",
}
NAMES_SHOWN = 10


@dataclass
class Outcome:
    """This is what a run of `release` found, and what it did or would do."""

    version: str
    dry_run: bool
    already_sealed: bool
    statement: Statement
    signed_by: list[str]
    """The IDs of the keys that signed the statement."""
    files: list[str]
    remote: str | None
    """The name of DVC's default remote."""
    hub_repo: str | None
    hub_plan: upload.Plan | None
    hub_visibility: upload.Visibility | None
    asked_for_public: bool
    hub_commit: str | None = None

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        internal = {"hub_plan", "asked_for_public"}
        fields = {key: value for key, value in vars(self).items() if key not in internal}
        plan = self.hub_plan or upload.Plan(parent=None, commits=[])
        return fields | {
            "statement": self.statement.model_dump(mode="json", exclude_none=True),
            "hub_uploads": plan.uploads,
            "hub_deletions": plan.deletions,
            "hub_kept": plan.kept,
            "hub_replaced": plan.replaced,
        }

    def lines(self) -> list[str]:
        """Return what is printed for people."""
        sealed = "Already sealed" if self.already_sealed else self._tense("Would seal", "Sealed")
        lines = [
            f"{sealed}: {len(self.files)} files as release/{self.version}, with "
            f"release/{self.version}.dvc and the git tag v{self.version}."
        ]
        lines += [f"  {line}" for line in self._provenance_lines()]
        if self.remote:
            lines.append(f"{self._tense('Would push', 'Pushed')} to the DVC remote {self.remote}.")
        else:
            lines.append("DVC has no default remote, so nothing goes to one.")
        lines += self._hub_lines()
        if self.dry_run:
            return [*lines, "This was a dry run, and changed nothing."]
        return [*lines, "Share the commits and the tag with `git push --follow-tags`."]

    def _provenance_lines(self) -> list[str]:
        lines = signing.describe_statement(self.statement)
        for source in signing.sources_of(self.statement)[:NAMES_SHOWN]:
            lines.append(f"Source: {source.name} {source.digest['sha256']}")
        for subject in self.statement.subject:
            lines.append(f"Output: {subject.name} {' '.join(subject.digest.values())}")
        signatures = [f"Signed by the key {key_id}." for key_id in self.signed_by]
        return lines + (signatures or ["Unsigned."])

    def _hub_lines(self) -> list[str]:
        plan = self.hub_plan
        if plan is None:
            return ["release.hub_repo is not set, so nothing goes to the Hub."]
        address = f"{self.hub_repo}@{self.version}"
        if plan.published:
            return [f"{address} is already on the Hub, with these files.", *self._who_can_see(plan)]
        place = "on the Hub" if plan.parent else "on the Hub, in a new repository"
        lines = [
            f"{self._tense('Would publish', 'Published')} {address} {place}.",
            *self._who_can_see(plan),
            f"  Files uploaded: {len(plan.uploads)}. Earlier files of ours deleted from main: "
            f"{len(plan.deletions)}. Commits: {len(plan.commits)}.",
        ]
        if plan.kept:
            kept = _first_names(plan.kept)
            lines.append(f"  Added by someone else, so kept on main but not in the tag: {kept}.")
        if plan.replaced:
            replaced = self._tense("would be replaced", "replaced")
            lines.append(
                f"  Written by someone else, and {replaced} on main: "
                f"{_first_names(plan.replaced)}. Commit {plan.parent} keeps what they wrote."
            )
        if self.hub_commit:
            lines.append(f"  The tag v{self.version} is at {self.hub_commit}.")
        return lines

    def _who_can_see(self, plan: upload.Plan) -> list[str]:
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

    def _tense(self, planned: str, done: str) -> str:
        return planned if self.dry_run else done


def release(
    workspace: Workspace, key: Path | None, notes: str, dry_run: bool, public: bool
) -> Outcome:
    """Seal and publish the candidate. Nothing is changed until every check has passed.

    `public` lets anyone see a Hub repository that this creates.
    """
    signer = signing.read_private_key(key) if key else None
    version = Version(workspace.root, workspace.params.release.version)
    checks.require_git(workspace.root)
    if key:
        checks.require_secret(key)
    if dry_run:
        with TemporaryDirectory() as folder:
            outcome = _plan(workspace, version, signer, notes, Path(folder), public, dry_run=True)
        if not outcome.already_sealed:
            checks.require_audit_with_replay(workspace.candidate)
        return outcome
    with scratch(workspace.root, ".release") as staging:
        outcome = _plan(workspace, version, signer, notes, staging, public, dry_run=False)
        copy = staging / "sealed"
        if not outcome.already_sealed:
            # The copy is audited, since a build could change the candidate meanwhile.
            copy_files(_files(workspace.candidate, staging), copy)
            checks.require_audit_with_replay(copy)
        if outcome.hub_repo:  # Its name is sealed too, so a wrong one must show before.
            upload.create_if_absent(outcome.hub_repo, public)
            outcome.hub_visibility = upload.repository_visibility(outcome.hub_repo)
        if not outcome.already_sealed:
            _seal(workspace, version, copy)
        if not version.is_tagged():
            version.make_tag(signing.notes_of(outcome.statement))
        try:
            if outcome.remote:
                _push_to_remote(workspace, version, outcome)
            if outcome.hub_repo:
                outcome.hub_commit = _publish_on_hub(version, outcome.hub_repo)
        except CausalmintError as error:
            raise CausalmintError(
                f"{error}\n{version.number} is sealed here, but was not published in full."
            ) from None
    return outcome


def hide_from_git(key: Path) -> bool:
    """Make git ignore a private key, and say whether it lies in a git repository at all."""
    folder = ask_git(key.parent, "rev-parse", "--show-prefix")
    if folder is None:
        return False
    exclude = key.parent / git(key.parent, "rev-parse", "--git-path", "info/exclude")
    exclude.parent.mkdir(exist_ok=True)
    escaped = re.sub(r"[][*?\\ ]", r"\\\g<0>", folder + key.name)
    with exclude.open("a", encoding="utf-8") as file:
        file.write(f"\n/{escaped}\n")
    return True


def _plan(
    workspace: Workspace,
    version: Version,
    signer: Signer | None,
    notes: str,
    staging: Path,
    public: bool,
    dry_run: bool,
) -> Outcome:
    """Run every check but a candidate's audit, and say what is to be done.

    A new seal's provenance is left in `staging`.
    """
    seal = version.seal()
    earlier = sealed_here(workspace.root)
    for each in earlier:
        each.require_unchanged()
    if seal:
        checks.require_as_sealed(workspace, version, seal, signer, notes)
        files = _files(version.folder, version.folder)
    else:
        checks.require_ready_to_seal(workspace, version)
        if earlier and not signer and _is_signed(earlier[-1]):
            say(f"Warning: {earlier[-1].number} is signed, and without --key this one is not.")
        summary = checks.require_step(workspace)
        commit = git(workspace.root, "rev-parse", "HEAD")
        statement = signing.make_statement(workspace.candidate, commit, notes or summary)
        signing.write_provenance(staging / PROVENANCE, statement, signer)
        files = _files(workspace.candidate, staging)

    repo = workspace.params.release.hub_repo
    plan = None
    visibility: upload.Visibility | None = None
    if repo:
        plan = upload.plan_upload(repo, version.number, files)
        if not plan.published:
            upload.require_acceptable(repo, files, plan)
        if plan.parent:
            visibility = upload.repository_visibility(repo)
        else:
            visibility = "public" if public else "private"
    default_remote = remote.default_remote(workspace.root)
    envelope, statement = signing.read_provenance(files[PROVENANCE].parent)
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


def _seal(workspace: Workspace, version: Version, copy: Path) -> None:
    # `dvc add` would put a damaged object in the sealed folder.
    remote.Cache(workspace.root).set_aside_damaged(remote.object_ids(copy))
    move_in(copy, version.folder)
    version.commit_pointer()


def _push_to_remote(workspace: Workspace, version: Version, outcome: Outcome) -> None:
    say(f"pushing to the DVC remote {outcome.remote}")
    # Since it was sealed, the stages may have made something that was never checked.
    is_fresh = not outcome.already_sealed or not remote.stale_stages(version.root)
    outputs = remote.stage_outputs(workspace) if is_fresh else []
    remote.push(version, outcome.files, outputs)


def _publish_on_hub(version: Version, repo: str) -> str:
    """Upload and tag a sealed version, and record and return the tag's commit."""
    published = upload.publish(repo, version.number, _files(version.folder, version.folder))
    version.record(published)
    first_record = read_json(HubCommit, version.root / version.hub_record)
    fault = client.moved_tag_fault(published, first_record)
    if fault:
        say(f"Warning: {fault} Its files are still the sealed ones.")
    else:
        client.remember(published)
    return published.commit


def _files(folder: Path, provenance_folder: Path) -> upload.Files:
    """Return all the files of a release, whose provenance may still lie elsewhere."""
    names = [*read_manifest(folder).files, MANIFEST]
    files = {name: folder / name for name in names}
    return files | {PROVENANCE: provenance_folder / PROVENANCE}


def _is_signed(version: Version) -> bool:
    if not (version.folder / PROVENANCE).is_file():
        return False
    envelope, _ = signing.read_provenance(version.folder)
    return bool(envelope.signatures)


def _first_names(names: list[str]) -> str:
    shown = ", ".join(names[:NAMES_SHOWN])
    more = len(names) - NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown
