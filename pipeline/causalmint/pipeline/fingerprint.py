"""The quick step before the stages: check the workspace, and write what DVC cannot see.

An installed package has no stable path to depend on, and dvc.yaml cannot expand a list of source
files. So each stage depends on a small file that changes when its code or its local sources do.

DVC deletes a stage's outputs before it runs the stage, so whatever must be refused without loss is
refused here: a source that has changed, and a request beyond the disk or memory.

Checking that a workspace's dvc.yaml keeps the real data out of DVC's cache.

The file is the user's to extend, and upgrading causalmint does not replace it.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_yaml, write_json
from causalmint.pipeline.digests import code_digest
from causalmint.pipeline.resources import check_build
from causalmint.pipeline.workspace import Workspace, move_in, scratch
from causalmint.schema.layout import SOURCE
from causalmint.schema.release import STAGES
from causalmint.tables.files import checked_hashes


def check_definition(root: Path) -> None:
    """Refuse a dvc.yaml under which `dvc commit` would copy real data into the run cache."""
    path = root / "dvc.yaml"
    if not path.is_file():  # the stages also run without DVC
        return
    for output, options in _uncached_outputs(read_yaml(path)):
        if fnmatchcase(output, f"data/*/{SOURCE}") and not options.get("persist"):
            raise CausalmintError(
                f"{path} lets `dvc commit` copy the real data into DVC's run cache.\n"
                f"Under its output {output}, add this line below `cache: false`, "
                "with the same indentation:\n"
                "    persist: true"
            )


def _uncached_outputs(node: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each path that has `cache: false`, with its options, however its stage is written."""
    if isinstance(node, list):
        for item in node:
            yield from _uncached_outputs(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if isinstance(value, dict) and value.get("cache") is False:
                yield str(key), value
            else:
                yield from _uncached_outputs(value)


FOLDER = ".fingerprints"


def run(workspace: Workspace) -> None:
    check_definition(workspace.root)
    prints: dict[str, dict[str, Any]] = {"package": {"code": code_digest("package")}}
    for name in workspace.params.release.datasets:
        workspace.datacard(name)
        for stage in STAGES[:-1]:
            prints[f"{name}.{stage}"] = {"code": code_digest(stage, workspace.kind(name))}
        source = workspace.dataset(name).source
        prints[f"{name}.ingest"]["sources"] = checked_hashes(source, name, workspace.root)
    check_build(workspace)
    with scratch(workspace.root, FOLDER) as folder:
        (built := folder / FOLDER).mkdir()
        for key, content in prints.items():
            write_json(built / f"{key}.json", content)
        move_in(built, workspace.root / FOLDER)
