"""The quick step before the stages: check the workspace, and write what DVC cannot see.

An installed package has no stable path to depend on, and dvc.yaml cannot expand a list of source
files. So each stage depends on a small file that changes when its code or its local sources do.
"""

from pathlib import Path
from typing import Any

from causalmint.metadata.documents import write_json
from causalmint.metadata.release import STAGES
from causalmint.metadata.sources import File, files_in
from causalmint.sources.files import local_path, source_hash
from causalmint.stages.code import code_digest
from causalmint.stages.scratch import move_in, scratch
from causalmint.stages.workspace import Workspace

FOLDER = ".fingerprints"


def run(workspace: Workspace) -> None:
    prints: dict[str, dict[str, Any]] = {"package": {"code": code_digest("package")}}
    for name in workspace.params.release.datasets:
        workspace.datacard(name)
        for stage in STAGES[:-1]:
            prints[f"{name}.{stage}"] = {"code": code_digest(stage, workspace.kind(name))}
        local = [file for file in files_in(workspace.dataset(name).source) if not file.url]
        prints[f"{name}.ingest"]["sources"] = [
            _hash_if_there(file, local_path(file, workspace.root)) for file in local
        ]
    with scratch(workspace.root, FOLDER) as folder:
        (built := folder / FOLDER).mkdir()
        for key, content in prints.items():
            write_json(built / f"{key}.json", content)
        move_in(built, workspace.root / FOLDER)


def _hash_if_there(file: File, path: Path) -> str | None:
    """A missing file is for ingest to report."""
    return source_hash(file, path) if path.exists() else None
