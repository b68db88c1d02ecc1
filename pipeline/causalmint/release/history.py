"""In a workspace, a sealed version has a folder, a DVC pointer and a git tag."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from causalmint.errors import CausalmintError
from causalmint.io.documents import parse, read_yaml, replace_json, replacing, write_yaml
from causalmint.io.hashing import hash_file
from causalmint.pipeline.tools import ask_git, dvc, git
from causalmint.release.manifest import read_manifest
from causalmint.release.versions import versions_in
from causalmint.schema.layout import MANIFEST, PROVENANCE
from causalmint.schema.release import HubCommit, Seal

GITIGNORE = "release/.gitignore"


@dataclass(frozen=True)
class Version:
    """This is a version in the workspace at `root`. Committing its pointer seals it."""

    root: Path
    number: str

    @property
    def folder(self) -> Path:
        """The folder that holds the sealed files."""
        return self.root / "release" / self.number

    @property
    def pointer(self) -> str:
        """The file with which DVC tracks the folder, as a path from `root`."""
        return f"release/{self.number}.dvc"

    @property
    def hub_record(self) -> str:
        """The file that records the version's commit on the Hub, as a path from `root`."""
        return f"release/{self.number}.hub.json"

    @property
    def tag(self) -> str:
        """The name of the version's tag, in git and on the Hub."""
        return f"v{self.number}"

    @property
    def tag_ref(self) -> str:
        """The tag's full name, which git cannot mistake for a branch."""
        return f"refs/tags/{self.tag}"

    def is_tagged(self) -> bool:
        """Say whether git has the version's tag."""
        return bool(git(self.root, "tag", "--list", self.tag))

    def seal(self) -> Seal | None:
        """Return the seal that this branch has, and raise if the tag stands for anything else."""
        seal = self.seal_at("HEAD")
        if self.is_tagged() and (seal is None or self.seal_at(self.tag_ref) != seal):
            raise CausalmintError(
                f"Version {self.number} is already used: the git tag {self.tag} is not a release "
                "of this branch.\nMerge it, or choose a later release.version."
            )
        return seal

    def seal_at(self, revision: str) -> Seal | None:
        """Return the seal at a git revision. A run that stopped in `dvc add` leaves none."""
        meta = self._pointer_at(revision).get("meta")
        return parse(Seal, meta, self.pointer, ("meta",)) if meta else None

    def require_unchanged(self) -> None:
        """Refuse a pointer whose hash `dvc add` or `dvc commit` has rewritten since sealing."""
        revision = self.tag_ref if self.is_tagged() else "HEAD"
        sealed = self._pointer_at(revision)
        path = self.root / self.pointer
        if not path.is_file() or read_yaml(path) != sealed or self._pointer_at("HEAD") != sealed:
            raise CausalmintError(
                f"{self.pointer} is not as it was sealed, and a sealed version never changes.\n"
                f"Restore it with `git checkout {revision} -- {self.pointer}` and "
                f"`dvc checkout --force {self.pointer}`, and commit it."
            )

    def commit_pointer(self) -> None:
        """Track the folder with DVC, put its seal in the pointer, and commit the pointer."""
        dvc(self.root, "add", f"release/{self.number}")
        pointer = read_yaml(self.root / self.pointer)
        pointer["meta"] = seal_of(self.folder).model_dump()
        with replacing(self.root / self.pointer) as partial:
            write_yaml(partial, pointer)
        paths = [self.pointer]
        if (self.root / GITIGNORE).exists():
            paths.append(GITIGNORE)
        self._commit(f"Release {self.number}", *paths)

    def make_tag(self, notes: str) -> None:
        """Tag the git commit that holds the pointer."""
        commit = git(self.root, "log", "-1", "--format=%H", "--", self.pointer)
        message = f"--message=Release {self.number}\n\n{notes}"
        git(self.root, "tag", "--annotate", "--cleanup=whitespace", message, self.tag, commit)

    def record(self, published: HubCommit) -> None:
        """Commit the version's Hub commit to git. The first record stands, to show a moved tag."""
        if not (self.root / self.hub_record).exists():
            replace_json(self.root / self.hub_record, published)
        if git(self.root, "status", "--porcelain", "-uall", "--", self.hub_record):
            self._commit(f"Record the Hub commit of {self.number}", self.hub_record)

    def _pointer_at(self, revision: str) -> dict[str, Any]:
        text = ask_git(self.root, "show", f"{revision}:./{self.pointer}") or ""
        return dict(YAML(typ="safe").load(text) or {})

    def _commit(self, message: str, *paths: str) -> None:
        git(self.root, "add", "--", *paths)
        git(self.root, "commit", f"--message={message}", "--", *paths)


def seal_of(folder: Path) -> Seal:
    """Return the seal of this folder, in the format in which the folder was written."""
    manifest = read_manifest(folder)
    return Seal(
        format_version=manifest.format_version,
        manifest=hash_file(folder / MANIFEST),
        provenance=hash_file(folder / PROVENANCE),
        datasets=manifest.datasets,
    )


def sealed_here(root: Path) -> list[Version]:
    """Return the versions whose pointers this branch holds, oldest first."""
    pointers = git(root, "ls-files", "release/*.dvc").splitlines()
    numbers = versions_in(f"v{Path(pointer).stem}" for pointer in pointers)
    versions = [Version(root, number) for number in numbers]
    return [version for version in versions if version.seal_at("HEAD")]


def all_seals(root: Path) -> dict[str, Seal]:
    """Return the seal of every version that this branch or any tag has, oldest first."""
    tags = git(root, "tag").splitlines()
    tags += [version.tag for version in sealed_here(root)]
    seals = {}
    for number in versions_in(tags):
        version = Version(root, number)
        seal = version.seal_at("HEAD") or version.seal_at(version.tag_ref)
        if seal:
            seals[number] = seal
    return seals
