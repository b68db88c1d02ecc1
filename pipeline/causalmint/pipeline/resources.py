"""A request that cannot be met is refused before any output is touched.

DVC deletes most of a stage's outputs before it runs the stage. So `fingerprint`, which runs first,
checks the whole build against the memory and the free disk, with the copies in DVC's cache.
`generate` checks its own store again, for those who run it alone.

Published conditions need the names of the source's variables, so they are checked after `ingest`:
before `fit` and, since a change to `sample` does not run that again, before `generate`.
"""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from causalmint.errors import CausalmintError
from causalmint.generators.interface import Footprint
from causalmint.pipeline.records import has_run
from causalmint.pipeline.tools import ToolFailed, dvc
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.layout import HIDDEN, SOURCE, STORE
from causalmint.schema.release import BLOCKS
from causalmint.schema.stores import SourceAttributes
from causalmint.tables.limits import VARIABLES

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
DEFAULT_CACHE_TYPES = "reflink,copy"  # These are DVC's.
FEWEST_VARIABLES = 2
STAGE_BYTES = 2e9
"""A stage of the catalogue takes up to so much memory."""
MEMORY_MARGIN = 2
"""A footprint errs low, so builds that share the memory are each allowed this multiple of it."""
UNCHANGED = "Nothing was changed."

Footprints = Mapping[str, Footprint]


@dataclass(frozen=True)
class Demand:
    """A demand is what is to be written to the disk that holds `folder`."""

    what: str
    folder: Path
    stores: int
    """How many copies of each dataset's store are written."""
    parquets: int
    """How many copies of its Parquet files are written."""
    freed: int = 0
    """The bytes there that the work replaces, or has already written."""

    def size(self, footprints: Footprints) -> float:
        """Return the bytes that these datasets would take there."""
        return sum(
            self.stores * each.store + self.parquets * each.parquet for each in footprints.values()
        )


def check_build(workspace: Workspace) -> None:
    """Refuse if the listed datasets that are not yet built do not fit, from store to candidate."""
    names = [
        name
        for name in workspace.params.release.datasets
        if _has_footprint(workspace, name) and not _is_built(workspace, name)
    ]
    if not names:
        return
    root = workspace.root
    # The old candidate frees nothing, since it stays until the new one is whole.
    freed = sum(_freed_by_generate(workspace, name) for name in names)
    cache = _dvc_cache(root)
    shortage = _find_shortage(workspace, names, _demands(root, cache, freed, is_linked=False))
    # DVC is slow to say whether it links, so it is asked only if copies do not fit.
    if shortage and cache and _dvc_links(root):
        shortage = _find_shortage(workspace, names, _demands(root, cache, freed, is_linked=True))
    if shortage:
        raise CausalmintError(f"{shortage} {UNCHANGED}")


def check_generate(workspace: Workspace, name: str) -> None:
    """Refuse if one dataset's new store does not fit in place of its old one, or in memory.

    Conditions that cannot apply are refused too.
    """
    check_published_conditions(workspace, name)
    if not _has_footprint(workspace, name):
        return
    freed = _freed_by_generate(workspace, name)
    demand = Demand("the store", workspace.root, stores=1, parquets=0, freed=freed)
    shortage = _find_shortage(workspace, [name], [demand])
    if not shortage:
        return
    if (workspace.data(name) / STORE).is_dir():
        raise CausalmintError(f"{shortage} {UNCHANGED}")
    raise CausalmintError(shortage)  # With a dvc.yaml that lacks `persist`, DVC has deleted it.


def check_published_conditions(workspace: Workspace, name: str) -> None:
    """Refuse any of `sample.conditions` that cannot apply to the dataset that would be made."""
    entry = workspace.dataset(name)
    if not entry.conditions():
        return
    from causalmint.tasks.graph.conditions import check_conditions  # Importing xarray is slow.

    observed = ingested_variables(workspace, name)
    if not observed:  # The stage itself says what is wrong with its input.
        return
    roles = entry.roles(observed)
    sample = entry.sample.model_dump()
    check_conditions(
        entry.conditions(), list(roles), list(roles.values()), sample["count"], sample["length"]
    )


def builds_that_fit(workspace: Workspace, variables: Mapping[str, int]) -> int:
    """Return how many of these datasets, with so many variables each, fit in memory at once."""
    peaks = [
        _footprint(workspace, name, count).memory
        for name, count in variables.items()
        if _has_footprint(workspace, name)
    ]
    return int(machine_memory() // (STAGE_BYTES + MEMORY_MARGIN * max(peaks, default=0)))


def machine_memory() -> int:
    """Return the bytes that a process can have, under any limit of a container or a batch job.

    This is the total and not what is free, which other programs change from minute to minute.
    """
    return min([int(psutil.virtual_memory().total), *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control group and its parents, on Linux."""
    if not OWN_CGROUPS.is_file():
        return
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            top = CGROUPS
            name = "memory.max"
        elif "memory" in controllers.split(","):  # This is version 1 of cgroups.
            top = CGROUPS / "memory"
            name = "memory.limit_in_bytes"
        else:
            continue
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            file = top / folder / name
            if file.is_file() and file.read_text().strip() != "max":
                yield int(file.read_text())


def free_disk(folder: Path) -> int:
    """Return the bytes that can still be written to the disk that holds `folder`."""
    return shutil.disk_usage(folder).free


def same_disk(one: Path, other: Path) -> bool:
    """Say whether two folders are on one file system."""
    return one.stat().st_dev == other.stat().st_dev


def _dvc_cache(root: Path) -> Path | None:
    """Return the folder of DVC's cache, or None for a workspace that DVC does not manage."""
    if not (root / ".dvc").is_dir():
        return None
    cache = root / dvc(root, "cache", "dir")
    # `dvc doctor` tries links only once the folder of the cache's objects is there.
    (cache / "files" / "md5").mkdir(parents=True, exist_ok=True)
    return cache


def _dvc_links(root: Path) -> bool:
    """Say whether DVC links outputs to its cache, so that they take no room a second time.

    DVC uses the first of its configured types that works, and `dvc doctor` lists those that work.
    """
    try:
        configured = dvc(root, "config", "cache.type")
    except ToolFailed:  # It is not set.
        configured = DEFAULT_CACHE_TYPES
    found = re.search(r"^Cache types: (.*)", dvc(root, "doctor"), re.MULTILINE)
    working = re.findall(r"\w+", found.group(1)) if found else []
    for cache_type in re.findall(r"\w+", configured):
        if cache_type == "copy":
            break
        if cache_type in working:
            return True
    return False


def _demands(root: Path, cache: Path | None, freed: int, is_linked: bool) -> list[Demand]:
    """Return what a build writes to each disk, if DVC links outputs to its `cache` or copies them.

    The candidate holds each store again, and its Parquet files. DVC's cache keeps equal files once.
    """
    outputs = Demand("the stores and the candidate", root, stores=2, parquets=1, freed=freed)
    if cache is None:
        return [outputs]
    if same_disk(cache, root):
        if is_linked:
            return [outputs]
        what = "the stores, the candidate and DVC's cache"
        return [Demand(what, root, stores=3, parquets=2, freed=freed)]
    cached = Demand("DVC's cache", cache, stores=1, parquets=1)
    if is_linked:  # The stores have moved to the cache by the time that `package` runs.
        return [cached, Demand("the candidate", root, stores=1, parquets=1, freed=freed)]
    return [cached, outputs]


def _find_shortage(workspace: Workspace, names: list[str], demands: Sequence[Demand]) -> str | None:
    """Say what does not fit, if anything, and read as few sources as possible to find out.

    Sizes depend on a source's variables, which are slow to count. A request that fits for the
    widest possible source passes, and one that does not even fit for the narrowest is refused.
    Only in between is a source read before `ingest` has run.
    """
    widest = {name: _footprint(workspace, name, VARIABLES) for name in names}
    if not _shortage(widest, demands):
        return None
    footprints = {}
    unread = []
    for name in names:
        variables = ingested_variables(workspace, name)
        footprints[name] = _footprint(workspace, name, len(variables) or FEWEST_VARIABLES)
        if not variables and footprints[name] != widest[name]:
            unread.append(name)
    for name in unread:
        if _shortage(footprints, demands):
            break
        footprints[name] = _footprint(workspace, name, _source_variables(workspace, name))
    return _shortage(footprints, demands)


def _shortage(footprints: Footprints, demands: Sequence[Demand]) -> str | None:
    """Describe the first disk that is too small, or else the memory if that is."""
    for demand in demands:
        free = free_disk(demand.folder) + demand.freed
        if demand.size(footprints) > free:
            return _too_little_disk(footprints, demand, free)
    memory = machine_memory()
    for name, footprint in footprints.items():
        if footprint.memory > memory:
            return _too_little_memory(name, footprint, memory)
    return None


def _too_little_disk(footprints: Footprints, demand: Demand, free: int) -> str:
    name = max(footprints, key=lambda name: footprints[name].store)
    largest = footprints[name]
    others = f" of {len(footprints)} datasets" if len(footprints) > 1 else ""
    needed = _in_units(demand.size(footprints))
    return (
        f"{name} asks for {largest.request}, a store of at least {_in_units(largest.store)}.\n"
        f"The disk of {demand.folder.resolve()} has room for {_in_units(free)}, "
        f"and {demand.what}{others} would take at least {needed}.\n"
        f"Lower {largest.less_disk} in params.yaml, or make room."
    )


def _too_little_memory(name: str, footprint: Footprint, memory: int) -> str:
    return (
        f"{name} asks for {footprint.request}, which would take at least "
        f"{_in_units(footprint.memory)} of memory. This machine allows {_in_units(memory)}.\n"
        f"Lower {footprint.less_memory} in params.yaml, or use a larger machine."
    )


def _in_units(size: float) -> str:
    """Write a number of bytes as people do, such as 1.2 TB."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 1000:
            return f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} PB"


def _has_footprint(workspace: Workspace, name: str) -> bool:
    return workspace.generator(name).footprint is not None


def _footprint(workspace: Workspace, name: str, variables: int) -> Footprint:
    footprint = workspace.generator(name).footprint
    assert footprint, "only generators with a footprint are checked"
    return footprint(workspace.dataset(name), variables)


def _is_built(workspace: Workspace, name: str) -> bool:
    """Say whether the store is there, and was made from the present parameters."""
    has_store = (workspace.data(name) / STORE).is_dir()
    return has_store and all(has_run(workspace, stage, name) for stage in BLOCKS)


def ingested_variables(workspace: Workspace, name: str) -> list[str]:
    """Return the variables that `ingest` found, which are none if it has yet to run."""
    from causalmint.io.stores import open_store  # Importing xarray is slow.

    if not has_run(workspace, "ingest", name):
        return []
    try:
        source = open_store(workspace.data(name) / SOURCE, SourceAttributes)
    except Exception:  # It is absent or damaged, and Zarr's errors have no base class in common.
        return []
    return source["variable"].values.tolist() if "variable" in source.dims else []


def _source_variables(workspace: Workspace, name: str) -> int:
    from causalmint.pipeline.ingest import read_source  # Importing pandas is slow.

    real, _ = read_source(workspace, name)
    return real.sizes["variable"]


def _freed_by_generate(workspace: Workspace, name: str) -> int:
    """Return the bytes that `generate` removes before it starts, or has already written."""
    data = workspace.data(name)
    unfinished = workspace.root / ".scratch" / f"{name}.unfinished"
    return _size(data / STORE) + _size(data / HIDDEN) + _size(unfinished)


def _size(folder: Path) -> int:
    """Count the bytes of the files under a folder. A link into DVC's cache frees none."""
    found = (path.lstat() for path in folder.rglob("*") if path.is_file())
    return sum(file.st_size for file in found if file.st_nlink == 1)
