"""Sending sealed versions, and the outputs that made them, to the DVC remote.

`dvc push` is not used. It would send a damaged object, only warn of a lost one, and take a folder
to be whole on the remote if its list of files is there.

DVC's cache, as far as it holds our own outputs.

The cache also holds whatever the user tracks. With `cache.type` symlink or hardlink, an object
there is the user's file itself, and an edit makes it look damaged. So nothing here deletes an
object, and nothing runs `dvc status` or `dvc commit`, which do.
"""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.output import Output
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


@contextmanager
def opened(root: Path) -> Iterator[Repo]:
    """Open the workspace with DVC, and turn DVC's complaints into messages."""
    try:
        with Repo(str(root)) as repo:
            yield repo
    except DvcException as error:
        raise CausalmintError(f"DVC failed: {error}") from None


def changed_stages(root: Path) -> list[str]:
    """Return the stages of dvc.yaml whose command, inputs or outputs differ from dvc.lock."""
    with opened(root) as repo:
        stages = repo.stage.collect(str(root.absolute() / "dvc.yaml"))
        return [stage.name for stage in stages if any(stage.changed_entries())]


def output_at(repo: Repo, path: Path) -> Output:
    """Return what dvc.lock or a pointer records of this file or folder."""
    (output,) = repo.find_outs_by_path(str(path.absolute()))
    return output


def is_sound(repo: Repo, oid: str) -> bool:
    """Say whether the cache has this object, with the content that its name promises."""
    path = Path(repo.cache.local.oid_to_path(oid))
    return path.is_file() and _md5(path) == oid.removesuffix(".dir")


def objects_of(path: Path) -> list[str]:
    """Return the names that the cache has for this file, or for the files of this folder."""
    files = files_under(path).values() if path.is_dir() else [path]
    return [_md5(file) for file in files]


def set_aside_damaged(repo: Repo, oids: Iterable[str]) -> None:
    """Move any of these objects that is damaged out of the cache, since DVC would trust it."""
    for oid in oids:
        path = Path(repo.cache.local.oid_to_path(oid))
        if path.is_file() and not is_sound(repo, oid):
            folder = tempfile.mkdtemp(prefix="damaged-", dir=repo.cache.local_cache_dir)
            kept = path.rename(Path(folder) / oid)
            say(f"Warning: a damaged file in DVC's cache was moved to {kept}.")


def refill(repo: Repo, path: Path) -> None:
    """Make the cache hold an output whole, from a copy in the workspace that has been checked."""
    output = output_at(repo, path)
    if output.use_cache:
        set_aside_damaged(repo, {output.hash_info.value, *objects_of(path)})
        output.commit(relink=False)


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()


def default_remote(root: Path) -> str | None:
    """Return the name of DVC's default remote, provided that sealed versions can go there."""
    settings = dict(line.partition("=")[::2] for line in dvc(root, "config", "--list").splitlines())
    name = settings.get("core.remote")
    for option in ("version_aware", "worktree"):
        if settings.get(f"remote.{name}.{option}", "").lower() == "true":
            raise CausalmintError(
                f"The DVC remote {name} has {option} set, so a push would rewrite the pointers of "
                "sealed versions.\nUse a remote without it."
            )
    return name


def stage_outputs(workspace: Workspace) -> list[Path]:
    """Return what our own stages made for the candidate, without the real data."""
    names = [f"records/{stage}.json" for stage in CONTRACTS]
    for contract in CONTRACTS.values():
        names += [output for output in contract.outputs if output != SOURCE]
    datasets = workspace.params.release.datasets
    outputs = [workspace.data(dataset) / name for dataset in datasets for name in names]
    return [*outputs, workspace.candidate]


def push(version: Version, sealed_files: list[str], outputs: list[Path]) -> None:
    """Send an audited version and these fresh outputs, then what the remote lacks of others."""
    with opened(version.root) as repo:
        # Any other file in the folder is the user's, and stays out of the cache.
        if files_under(version.folder).keys() == set(sealed_files):
            refill(repo, version.folder)
        if not _send(repo, _lacking(repo, [version.folder])):
            raise CausalmintError(_lost(version))
        for path in outputs:
            refill(repo, path)
        if not _send(repo, _lacking(repo, outputs)):
            say("Warning: some outputs of the stages are damaged, and were not sent.")
        for other in sealed_here(version.root):
            if other != version:
                _complete(repo, other)


def _complete(repo: Repo, version: Version) -> None:
    lacking = _lacking(repo, [version.folder])
    if not lacking:
        return
    objection = _objection_to(version)
    if objection:
        say(f"Warning: {version.number} is not sent to the DVC remote. {objection}")
    elif not _send(repo, lacking):
        say(f"Warning: {_lost(version)}")


def _objection_to(version: Version) -> str | None:
    """A version of format 1 was sealed without today's checks, and may have been withdrawn."""
    seal = version.seal_at("HEAD")
    if seal and seal.format_version > 1:
        return None
    try:
        found = list(objections(version.folder))
    except (CausalmintError, OSError):
        return f"It cannot be checked, since {version.folder} is not whole."
    return found[0].splitlines()[0] if found else None


def _lost(version: Version) -> str:
    return (
        f"The DVC remote lacks files of {version.number}, and so does the cache here. Run "
        "`causalmint release` in a workspace that has them."
    )


def _lacking(repo: Repo, paths: list[Path]) -> set[str]:
    """Return the objects of these outputs that are not on the remote."""
    needed = set()
    with _explaining_failure():
        for output in (output_at(repo, path) for path in paths):
            if not (output.use_cache and output.can_push):
                continue
            if output.is_dir_checksum:  # its list of files, which DVC can fetch again
                set_aside_damaged(repo, [output.hash_info.value])
            needed.add(output.hash_info.value)
            for objects in output.get_used_objs(force=True).values():
                needed.update(each.value for each in objects)
        return needed - set(repo.cloud.get_remote_odb().oids_exist(needed))


def _send(repo: Repo, oids: set[str]) -> bool:
    """Send those objects that the cache holds undamaged, and say whether that was all."""
    local = repo.cache.local
    sound = [oid for oid in sorted(oids) if is_sound(repo, oid)]
    is_all = len(sound) == len(oids)
    files = [oid for oid in sound if not oid.endswith(".dir")]
    lists = [oid for oid in sound if oid.endswith(".dir")] if is_all else []
    with _explaining_failure():
        remote = repo.cloud.get_remote_odb()
        for batch in (files, lists):  # DVC takes a list to mean that its files are there
            paths = [local.oid_to_path(oid) for oid in batch]
            remote.add(paths, local.fs, batch, check_exists=False, jobs=remote.fs.jobs)
    return is_all


@contextmanager
def _explaining_failure() -> Iterator[None]:
    """Each kind of remote has a library of its own, with its own errors."""
    try:
        yield
    except Exception as error:
        raise CausalmintError(
            f"Pushing to the DVC remote failed ({type(error).__name__}: {error}).\n"
            "Check its address and credentials, and run this again."
        ) from None
