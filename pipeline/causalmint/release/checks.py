"""What must hold before a version is sealed."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from causalmint.errors import CausalmintError
from causalmint.pipeline.digests import PACKAGE, code_digest
from causalmint.pipeline.ingest import changed_sources
from causalmint.pipeline.records import published
from causalmint.pipeline.tools import ask_git, git, has_git_identity
from causalmint.pipeline.workspace import Workspace
from causalmint.release import clearance, versions
from causalmint.release.audit.run import audit
from causalmint.release.history import Version, seals
from causalmint.release.hub.client import published_versions
from causalmint.release.loading import open_release
from causalmint.release.manifest import read_manifest
from causalmint.release.recipe import Recipe
from causalmint.release.remote import changed_stages


def require_git(root: Path) -> None:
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


def require_committed(workspace: Workspace, version: Version) -> None:
    """An untracked file counts only if the build depends on it. Sources are known by hash."""
    ours = [version.pointer, version.hub_record, "release/.gitignore"]
    cards = [f"datacards/{name}.yaml" for name in workspace.params.release.datasets]
    needed = ["params.yaml", "dvc.yaml", "dvc.lock", "pipeline", "vendor", *cards]
    tracked = [".", *(f":(exclude){name}" for name in ours)]
    changes = {
        line[3:]: None
        for mode, paths in (("-uno", tracked), ("-uall", needed))
        for line in git(workspace.root, "status", "--porcelain", mode, "--", *paths).splitlines()
    }
    if changes:
        raise CausalmintError(
            f"There are uncommitted changes, in {', '.join(changes)}.\n"
            "Commit them, so that the release's git commit is what built it."
        )


def require_vendored(root: Path) -> None:
    """The tag promises that the workspace's wheel builds the release again."""
    running = {p.relative_to(PACKAGE.parent).as_posix(): p for p in PACKAGE.rglob("*.py")}
    for wheel in root.glob("vendor/causalmint-*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            kept = {name: archive.read(name) for name in archive.namelist() if name.endswith(".py")}
        if kept != {name: path.read_bytes() for name, path in running.items()}:
            raise CausalmintError(
                f"This causalmint is not the one in {wheel}, so the release's git tag would hold "
                "other code than built it.\nUse that one, through `make repro` and "
                ".venv/bin/causalmint. Or take vendor/ and requirements.lock from a new "
                "`causalmint init`, and commit them."
            )


def require_decisions(workspace: Workspace) -> None:
    """Refuse while a datacard leaves a question open, before asking for a build with it."""
    found: list[str] = []
    for name in workspace.params.release.datasets:
        found += clearance.objections_to_datacard(name, workspace.datacard(name))
    if found:
        raise CausalmintError("\n".join(found))


def require_cleared(folder: Path) -> None:
    """Refuse a candidate or sealed version that would expose a person or break a licence."""
    found = list(clearance.objections(folder))
    if found:
        raise CausalmintError("\n".join(found))


def stale_stages(root: Path) -> list[str]:
    """Return the stages that `dvc repro` would run first, but for the one that always runs."""
    return [stage for stage in changed_stages(root) if stage != "fingerprint"]


def require_fresh(workspace: Workspace) -> None:
    read_manifest(workspace.candidate)
    recipe = Recipe.read(workspace.candidate / "recipe")
    reasons = [*differences(workspace, recipe)] or [*_new_code(workspace, recipe)]
    if not reasons:
        reasons = [f"DVC finds {stage} changed" for stage in stale_stages(workspace.root)]
    if reasons:
        raise CausalmintError(
            f"The candidate is stale: {'; '.join(reasons)}.\nRun `dvc repro`, and commit dvc.lock."
        )


def differences(workspace: Workspace, recipe: Recipe) -> Iterator[str]:
    """How the workspace's params, datacards and local sources differ from a recipe."""
    if published(workspace.params.release) != recipe.params["release"]:
        yield "release has changed in params.yaml"
        return
    for name in recipe.records:
        # Parsed, so that a key which is newer than the recipe has its default on both sides.
        if published(workspace.dataset(name)) != published(recipe.catalogue[name]):
            yield f"datasets.{name} has changed in params.yaml"
        if published(workspace.datacard(name)) != recipe.datacards[name]:
            yield f"datacards/{name}.yaml has changed"
        yield from changed_sources(workspace, name, recipe.sources(name))


def require_audit(folder: Path, replay: bool) -> None:
    result = audit(str(folder), replay=replay)
    if not result.passed:
        raise CausalmintError("\n".join([result.verdict(), *result.lines(failed_only=True)]))


def require_step(workspace: Workspace) -> str:
    """Against the latest earlier version, here and on the Hub. Returns what changed."""
    release, new = workspace.params.release, read_manifest(workspace.candidate).datasets

    def latest_earlier(numbers: list[str]) -> list[str]:
        return [n for n in numbers if versions.step_between(n, release.version)][-1:]

    sealed = seals(workspace.root)
    if later := [n for n in sealed if versions.step_between(release.version, n)]:
        raise CausalmintError(
            f"Version {later[-1]} is already sealed, and {release.version} is before it.\n"
            "Choose a later release.version."
        )
    earlier = [(number, sealed[number].datasets) for number in latest_earlier(list(sealed))]
    if repo := release.hub_repo:
        for number in latest_earlier(published_versions(repo)):
            earlier.append((number, open_release(f"{repo}@{number}").manifest.datasets))
    summary = "The first release."
    for number, old in sorted(earlier, key=lambda pair: versions.numbers(pair[0])):
        needed, reason = versions.needed_step(old, new)
        if (taken := versions.step_between(number, release.version)) < needed:
            raise CausalmintError(
                f"{number} to {release.version} is a {taken.name} step, and the change needs a "
                f"{needed.name} one: {reason}.\n"
                f"Set release.version to {versions.next_version(number, needed)}, and run "
                "`dvc repro`."
            )
        summary = f"Since {number}: {reason}."
    return summary


def _new_code(workspace: Workspace, recipe: Recipe) -> Iterator[str]:
    for title, record in recipe.stages().items():
        name = title.partition("@")[2]
        if record.code_digest != code_digest(record.stage, workspace.kind(name) if name else None):
            yield f"the code of {title} has changed"
