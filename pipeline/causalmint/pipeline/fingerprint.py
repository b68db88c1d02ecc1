"""The stage `fingerprint` checks the workspace, and writes down what DVC cannot watch by itself.

An installed package has no stable path to depend on, dvc.yaml cannot expand a list of source files,
and the catalogue's parameters are not in params.yaml. So each stage also depends on a small file,
its fingerprint, which holds its resolved parameters and the digests of its code and local sources.

DVC deletes a stage's outputs before it runs the stage, so whatever must be refused without loss is
refused here: a source that has changed, and a request beyond the disk or memory.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_yaml, write_json
from causalmint.pipeline.digests import code_digest
from causalmint.pipeline.editing import add_missing_blocks
from causalmint.pipeline.records import CONTRACTS, stage_params
from causalmint.pipeline.resources import check_build
from causalmint.pipeline.workspace import Workspace, move_in, scratch
from causalmint.progress import say
from causalmint.schema.layout import SOURCE
from causalmint.tables.files import checked_hashes

FOLDER = ".fingerprints"


def run(workspace: Workspace) -> None:
    """Check the workspace, and write a fingerprint for each stage of each listed dataset."""
    earlier = {number: seal.manifest for number, seal in workspace.earlier_seals().items()}
    fingerprints: dict[str, dict[str, Any]] = {
        "package": {"code": code_digest("package"), "earlier_versions": earlier}
    }
    digest_of = cache(code_digest)  # Datasets of one kind run the same code.
    for name in workspace.params.release.datasets:
        for stage in CONTRACTS:
            fingerprints[f"{name}.{stage}"] = {
                "code": digest_of(stage, workspace.kind(name)),
                "params": stage_params(workspace, stage, name).model_dump(mode="json"),
            }
        workspace.cleared_datacard(name)  # So people's rows reach no store, which DVC would cache.
        source = workspace.dataset(name).source
        fingerprints[f"{name}.ingest"]["sources"] = checked_hashes(source, name, workspace.root)
    check_build(workspace)
    if (workspace.root / "dvc.yaml").is_file():  # The stages also run without DVC.
        _check_dvc_yaml(workspace)
        completed = ", ".join(add_missing_blocks(workspace))
        if completed:
            say(f"Added to params.yaml the empty blocks that DVC needs for {completed}.")
    with scratch(workspace.root, FOLDER) as folder:
        built = folder / FOLDER
        built.mkdir()
        for title, fingerprint in fingerprints.items():
            write_json(built / f"{title}.json", fingerprint)
        move_in(built, workspace.root / FOLDER)


def _check_dvc_yaml(workspace: Workspace) -> None:
    """Refuse a dvc.yaml that would leak real data, or that depends on a datacard which is absent.

    The file is the user's to extend, and upgrading causalmint does not replace it.
    """
    path = workspace.root / "dvc.yaml"
    items = list(_items_in(read_yaml(path)))
    for output, options in items:
        is_real_data = fnmatchcase(output, f"data/*/{SOURCE}") and isinstance(options, dict)
        if is_real_data and options.get("cache") is False and not options.get("persist"):
            raise CausalmintError(
                f"{path} lets `dvc commit` copy the real data into DVC's run cache.\n"
                f"Under its output {output}, add this line below `cache: false`, "
                "with the same indentation:\n"
                "    persist: true"
            )
    if "datacards/${item}.yaml" not in dict(items):
        return
    for name in workspace.params.release.datasets:
        if not workspace.own_datacard_path(name).is_file():
            raise CausalmintError(
                f"{path} depends on datacards/{name}.yaml, which is missing.\n"
                f"Run `causalmint copy {name} --datacard`."
            )


def _items_in(node: Any) -> Iterator[tuple[str, Any]]:
    """Yield each key with its value, and each text with None, at any depth of a document."""
    if isinstance(node, str):
        yield node, None
    elif isinstance(node, list):
        for item in node:
            yield from _items_in(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            yield str(key), value
            yield from _items_in(value)
