"""A version's place in a workspace: its folder, its DVC pointer and its git tag."""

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


@dataclass(frozen=True)
class Version:
    """It counts as sealed from the commit of its pointer."""

    root: Path
    number: str

    @property
    def folder(self) -> Path:
        return self.root / "release" / self.number

    @property
    def pointer(self) -> str:
        return f"release/{self.number}.dvc"

    @property
    def hub_record(self) -> str:
        return f"release/{self.number}.hub.json"

    @property
    def tag(self) -> str:
        return f"v{self.number}"

    def is_tagged(self) -> bool:
        return bool(git(self.root, "tag", "--list", self.tag))

    def pointer_at(self, revision: str) -> dict[str, Any]:
        text = ask_git(self.root, "show", f"{revision}:./{self.pointer}")
        return dict(YAML(typ="safe").load(text or "") or {})

    def seal_at(self, revision: str) -> Seal | None:
        """A pointer without `meta` is left from a run that stopped in `dvc add`."""
        meta = self.pointer_at(revision).get("meta")
        return parse(Seal, meta, self.pointer, ("meta",)) if meta else None

    def require_unchanged(self) -> None:
        """`dvc add` and `dvc commit` rewrite a pointer's hash, and leave its `meta` alone."""
        sealed_at = f"refs/tags/{self.tag}" if self.is_tagged() else "HEAD"
        path, sealed = self.root / self.pointer, self.pointer_at(sealed_at)
        if not path.is_file() or read_yaml(path) != sealed or self.pointer_at("HEAD") != sealed:
            raise CausalmintError(
                f"{self.pointer} is not as it was sealed, and a sealed version never changes.\n"
                f"Restore it with `git checkout {sealed_at} -- {self.pointer}` and "
                f"`dvc checkout --force {self.pointer}`, and commit it."
            )

    def seal(self) -> Seal | None:
        """As this branch has it. Raises if the tag stands for anything else."""
        seal = self.seal_at("HEAD")
        if self.is_tagged() and (seal is None or self.seal_at(f"refs/tags/{self.tag}") != seal):
            raise CausalmintError(
                f"Version {self.number} is already used: the git tag {self.tag} is not a release "
                "of this branch.\nMerge it, or choose a later release.version."
            )
        return seal

    def commit_pointer(self) -> None:
        dvc(self.root, "add", f"release/{self.number}")
        pointer = read_yaml(self.root / self.pointer)
        with replacing(self.root / self.pointer) as partial:
            write_yaml(partial, pointer | {"meta": seal_of(self.folder).model_dump()})
        ignore = [name for name in ["release/.gitignore"] if (self.root / name).exists()]
        self._commit(f"Release {self.number}", self.pointer, *ignore)

    def make_tag(self, notes: str) -> None:
        commit = git(self.root, "log", "-1", "--format=%H", "--", self.pointer)
        message = f"--message=Release {self.number}\n\n{notes}"
        git(self.root, "tag", "--annotate", "--cleanup=whitespace", message, self.tag, commit)

    def record(self, published: HubCommit) -> None:
        """The first record stands: it is what shows that a tag was moved."""
        if not (self.root / self.hub_record).exists():
            replace_json(self.root / self.hub_record, published)
        if git(self.root, "status", "--porcelain", "-uall", "--", self.hub_record):
            self._commit(f"Record the Hub commit of {self.number}", self.hub_record)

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
    """The versions whose pointers this branch holds, oldest first."""
    names = [f"v{Path(name).stem}" for name in git(root, "ls-files", "release/*.dvc").splitlines()]
    found = (Version(root, number) for number in versions_in(names))
    return [version for version in found if version.seal_at("HEAD")]


def seals(root: Path) -> dict[str, Seal]:
    """Every version that this branch or any tag has sealed, oldest first."""
    names = [*git(root, "tag").splitlines(), *(version.tag for version in sealed_here(root))]
    versions = (Version(root, number) for number in versions_in(names))
    found = {v.number: v.seal_at("HEAD") or v.seal_at(f"refs/tags/{v.tag}") for v in versions}
    return {number: seal for number, seal in found.items() if seal}
