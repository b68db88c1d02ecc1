"""Sealed versions, and the outputs that made them, are sent to the DVC remote.

DVC's command line is used wherever it serves, and its documented Python API can only read. Three
jobs need its internal `Repo`, since the commands for them are not safe:

- `dvc push` would send a damaged object, only warn of a lost one, and take a folder to be whole on
  the remote if its list of files is there.
- `dvc status` and `dvc commit` delete each object that looks damaged. With `cache.type` symlink or
  hardlink, an object is the user's file itself, and an edit makes it look damaged.

Nothing here deletes an object. An object's ID is the MD5 of its content, followed by ".dir" if it
is the list of a folder's files.
"""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo

from causalmint.errors import CausalmintError
from causalmint.io.hashing import files_under
from causalmint.pipeline.records import CONTRACTS
from causalmint.pipeline.tools import dvc
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say
from causalmint.release.clearance import objections
from causalmint.release.history import Version, sealed_here
from causalmint.schema.layout import SOURCE


def push(version: Version, sealed_files: list[str], outputs: list[Path]) -> None:
    """Send an audited version and these fresh outputs, then what the remote lacks of others."""
    with _open_repo(version.root) as repo:
        remote = _Remote(repo, Cache(version.root))
        # Any other file in the folder is the user's, and stays out of the cache.
        if files_under(version.folder).keys() == set(sealed_files):
            remote.refill_cache(version.folder)
        if not remote.send(remote.lacking([version.folder])):
            raise CausalmintError(_lost_files_message(version))
        for path in outputs:
            remote.refill_cache(path)
        if not remote.send(remote.lacking(outputs)):
            say("Warning: some outputs of the stages are damaged, and were not sent.")
        for other in sealed_here(version.root):
            if other != version:
                _send_lost_files(remote, other)


def default_remote(root: Path) -> str | None:
    """Return the name of DVC's default remote, provided that sealed versions can go there."""
    settings = {}
    for line in dvc(root, "config", "--list").splitlines():
        key, _, value = line.partition("=")
        settings[key] = value
    name = settings.get("core.remote")
    for option in ("version_aware", "worktree"):
        if settings.get(f"remote.{name}.{option}", "").lower() == "true":
            raise CausalmintError(
                f"The DVC remote {name} has {option} set, so a push would rewrite the pointers of "
                "sealed versions.\nUse a remote without it."
            )
    return name


def stale_stages(root: Path) -> list[str]:
    """Return the stages whose command, inputs or outputs differ from dvc.lock.

    The stage `fingerprint` always runs, and is left out. This asks DVC's internal `Stage`, since
    `dvc status` can delete from the cache.
    """
    with _open_repo(root) as repo:
        stages = repo.stage.collect(str(root.absolute() / "dvc.yaml"))
        changed = [stage.name for stage in stages if any(stage.changed_entries())]
    return [name for name in changed if name != "fingerprint"]


def stage_outputs(workspace: Workspace) -> list[Path]:
    """Return what our own stages made for the candidate, without the real data."""
    names = [f"records/{stage}.json" for stage in CONTRACTS]
    for contract in CONTRACTS.values():
        names += [output for output in contract.outputs if output != SOURCE]
    outputs = []
    for dataset in workspace.params.release.datasets:
        outputs += [workspace.data(dataset) / name for name in names]
    return [*outputs, workspace.candidate]


def object_ids(path: Path) -> list[str]:
    """Return the ID of this file, or those of the files in this folder."""
    files = files_under(path).values() if path.is_dir() else [path]
    return [_md5(file) for file in files]


class Cache:
    """This is the DVC cache of a workspace, which is read by its documented layout."""

    def __init__(self, root: Path) -> None:
        self.folder = root / dvc(root, "cache", "dir")

    def path_of(self, object_id: str) -> Path:
        """Return where the cache keeps an object."""
        return self.folder / "files" / "md5" / object_id[:2] / object_id[2:]

    def is_intact(self, object_id: str) -> bool:
        """Say whether the cache has this object, with the content that its ID promises."""
        path = self.path_of(object_id)
        return path.is_file() and _md5(path) == object_id.removesuffix(".dir")

    def set_aside_damaged(self, ids: Iterable[str]) -> None:
        """Move any of these objects that is damaged out of the way, since DVC would trust it."""
        for object_id in ids:
            path = self.path_of(object_id)
            if path.is_file() and not self.is_intact(object_id):
                folder = Path(tempfile.mkdtemp(prefix="damaged-", dir=self.folder))
                moved = path.rename(folder / object_id)
                say(f"Warning: a damaged file in DVC's cache was moved to {moved}.")


class _Remote:
    """This stands in for `dvc commit` and `dvc push`, through DVC's internal object stores."""

    def __init__(self, repo: Repo, cache: Cache) -> None:
        self.repo = repo
        self.cache = cache

    def refill_cache(self, path: Path) -> None:
        """Make the cache hold an output whole, from a checked copy in the workspace."""
        (output,) = self.repo.find_outs_by_path(str(path.absolute()))
        if output.use_cache:
            self.cache.set_aside_damaged({output.hash_info.value, *object_ids(path)})
            output.commit(relink=False)

    def lacking(self, paths: list[Path]) -> set[str]:
        """Return the IDs of these outputs' objects that are not on the remote."""
        needed = set()
        with _remote_errors():
            for path in paths:
                (output,) = self.repo.find_outs_by_path(str(path.absolute()))
                if not (output.use_cache and output.can_push):
                    continue
                if output.is_dir_checksum:  # DVC can fetch a list of files again.
                    self.cache.set_aside_damaged([output.hash_info.value])
                needed.add(output.hash_info.value)
                for objects in output.get_used_objs(force=True).values():
                    needed.update(each.value for each in objects)
            return needed - set(self.repo.cloud.get_remote_odb().oids_exist(needed))

    def send(self, ids: set[str]) -> bool:
        """Send those objects that the cache holds intact, and say whether that was all."""
        intact = set(filter(self.cache.is_intact, ids))
        listings = {each for each in intact if each.endswith(".dir")}
        self._upload(sorted(intact - listings))
        if intact != ids:
            return False
        self._upload(sorted(listings))  # DVC takes a list to mean that its files are there.
        return True

    def _upload(self, ids: list[str]) -> None:
        paths = [str(self.cache.path_of(each)) for each in ids]
        with _remote_errors():
            store = self.repo.cloud.get_remote_odb()
            store.add(paths, self.repo.fs, ids, check_exists=False, jobs=store.fs.jobs)


def _send_lost_files(remote: _Remote, version: Version) -> None:
    lacking = remote.lacking([version.folder])
    if not lacking:
        return
    objection = _objection_to(version)
    if objection:
        say(f"Warning: {version.number} is not sent to the DVC remote. {objection}")
    elif not remote.send(lacking):
        say(f"Warning: {_lost_files_message(version)}")


def _objection_to(version: Version) -> str | None:
    """Say why not to send a version of format 1, which was sealed without today's checks."""
    seal = version.seal_at("HEAD")
    if seal and seal.format_version > 1:
        return None
    try:
        found = "\n".join(objections(version.folder))
    except (CausalmintError, OSError):
        return f"It cannot be checked, since {version.folder} is not whole."
    first_line, _, _ = found.partition("\n")
    return first_line or None


def _lost_files_message(version: Version) -> str:
    return (
        f"The DVC remote lacks files of {version.number}, and so does the cache here. Run "
        "`causalmint release` in a workspace that has them."
    )


@contextmanager
def _open_repo(root: Path) -> Iterator[Repo]:
    """Open the workspace with DVC, and turn DVC's errors into messages."""
    try:
        with Repo(str(root)) as repo:
            yield repo
    except DvcException as error:
        raise CausalmintError(f"DVC failed: {error}") from None


@contextmanager
def _remote_errors() -> Iterator[None]:
    """Turn any error into a message, since each kind of remote has a library with its own."""
    try:
        yield
    except Exception as error:
        raise CausalmintError(
            f"Pushing to the DVC remote failed ({type(error).__name__}: {error}).\n"
            "Check its address and credentials, and run this again."
        ) from None


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()
