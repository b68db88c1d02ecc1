"""Each stage records what it read, ran and wrote, and is finished only when it has that record."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from causalmint.errors import CausalmintError
from causalmint.generators.interface import generator_of, package_of
from causalmint.io.documents import read_json, write_json
from causalmint.io.hashing import hash_json, hash_path
from causalmint.pipeline.digests import code_digest
from causalmint.pipeline.workspace import Workspace, move_in, scratch
from causalmint.schema import layout
from causalmint.schema.base import Document
from causalmint.schema.release import BLOCKS, SourceFile, Stage, StageRecord
from causalmint.tables.files import anonymous


@dataclass(frozen=True)
class Contract:
    """This is what a stage reads and writes under data/NAME. A test holds dvc.yaml to it."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    libraries: tuple[str, ...]
    """The packages whose versions it records."""


CONTRACTS: dict[Stage, Contract] = {
    "ingest": Contract((), (layout.SOURCE,), ("pandas", "zarr")),
    "fit": Contract(
        (layout.SOURCE,),
        (layout.MODEL,),
        ("nflows", "safetensors", "scikit-learn", "shap", "torch"),
    ),
    "generate": Contract(
        (layout.SOURCE, layout.MODEL), (layout.STORE, layout.HIDDEN), ("torch", "zarr")
    ),
    "assess": Contract(
        (layout.SOURCE, layout.MODEL, layout.STORE, layout.HIDDEN),
        (layout.PLOTS, layout.METRICS, layout.REPORT, layout.ASSESSMENT),
        ("matplotlib", "pandas", "scikit-learn", "scipy", "torch"),
    ),
}


@dataclass
class Work:
    """A stage at work gets its folders from this, and notes here its device and its sources."""

    inputs: Path
    outputs: Path
    digest: str
    """The digest of the parameters, inputs, code and libraries."""
    device: str = "cpu"
    sources: list[SourceFile] = field(default_factory=list)


@contextmanager
def running(workspace: Workspace, stage: Stage, name: str) -> Iterator[Work]:
    """Give the stage a scratch folder. If it succeeds, move its outputs in, then its record.

    The old outputs go first, as under DVC, so that no verdict outlives a check that fails.
    """
    contract = CONTRACTS[stage]
    data = workspace.data(name)
    params = as_published(stage_params(workspace, stage, name))
    inputs = _hashes(data, contract.inputs)
    kind = workspace.kind(name)
    code = code_digest(stage, kind)
    package = package_of(kind)
    libraries = _libraries(stage, kind)
    with scratch(workspace.root, name) as folder:
        old_outputs = [data / output for output in contract.outputs]
        _discard([_record_path(data, stage), *old_outputs], folder)
        work = Work(data, folder, hash_json([params, inputs, code, libraries]))
        with _blaming_damage(data, inputs):
            yield work
        record = StageRecord(
            stage=stage,
            params=params,
            sources=work.sources,
            inputs=inputs,
            outputs=_hashes(folder, contract.outputs),
            code_digest=code,
            libraries=libraries,
            plug_in=None if package == "causalmint" else package,
            device=work.device,
            image=workspace.image,
        )
        write_json(folder / "record.json", record)
        for output in contract.outputs:
            move_in(folder / output, data / output)
        move_in(folder / "record.json", _record_path(data, stage))


def checked_records(workspace: Workspace, name: str) -> dict[Stage, StageRecord]:
    """Return a dataset's records, provided that they and its files still belong together."""
    data = workspace.data(name)
    records = {}
    written: dict[str, str] = {}
    for stage, contract in CONTRACTS.items():
        if not _record_path(data, stage).is_file():
            raise _out_of_date(stage, name, "has not finished")
        record = read_json(StageRecord, _record_path(data, stage))
        if record.params != as_published(stage_params(workspace, stage, name)):
            raise _out_of_date(stage, name, "ran with other parameters, or another datacard")
        if record.inputs != {key: written[key] for key in contract.inputs}:
            raise _out_of_date(stage, name, "ran before its inputs last changed")
        for output, digest in _hashes(data, contract.outputs).items():
            if record.outputs.get(output) != digest:
                raise _not_written(stage, name, output)
        written |= record.outputs
        records[stage] = record
    return records


def has_run(workspace: Workspace, stage: Stage, name: str) -> bool:
    """Say whether a stage has finished with the parameters, or the datacard, that it has now."""
    try:
        record = read_json(StageRecord, _record_path(workspace.data(name), stage))
        return record.params == as_published(stage_params(workspace, stage, name))
    except (CausalmintError, OSError):  # A stage without a sound record runs again.
        return False


def has_run_this_code(workspace: Workspace, stage: Stage, name: str) -> bool:
    """Say whether a stage has finished with the parameters and the code that it has now."""
    if not has_run(workspace, stage, name):
        return False
    record = read_json(StageRecord, _record_path(workspace.data(name), stage))
    return record.code_digest == code_digest(stage, workspace.kind(name))


def intact_record(workspace: Workspace, stage: Stage, name: str) -> StageRecord | None:
    """Return a stage's last record, if nothing but the stage's parameters can have changed since.

    Its code, libraries and image must be the present ones, and its inputs and outputs as they were.
    """
    contract = CONTRACTS[stage]
    data = workspace.data(name)
    kind = workspace.kind(name)
    try:
        record = read_json(StageRecord, _record_path(data, stage))
        is_intact = (
            record.code_digest == code_digest(stage, kind)
            and record.libraries == _libraries(stage, kind)
            and record.image == workspace.image
            and record.outputs == _hashes(data, contract.outputs)
            and record.inputs == _hashes(data, contract.inputs)
        )
    except (CausalmintError, OSError):
        return None
    return record if is_intact else None


def library_versions(*libraries: str) -> dict[str, str]:
    """Return the versions of causalmint, numpy, xarray and these, as far as they are installed."""
    found = {}
    for name in sorted({"causalmint", "numpy", "xarray", *libraries}):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def as_published(params: BaseModel) -> dict[str, Any]:
    """Return parameters as a release shows them: with defaults, without paths or private names."""
    return anonymous(params).model_dump(mode="json", context={"base_names": True})


def stage_params(workspace: Workspace, stage: Stage, name: str) -> Document:
    """Return the block of parameters that a stage reads or, for `assess`, the datacard."""
    if stage not in BLOCKS:
        return workspace.datacard(name)
    block: Document = getattr(workspace.dataset(name), BLOCKS[stage])
    return block


def _libraries(stage: Stage, kind: str) -> dict[str, str]:
    own = (package_of(kind), *generator_of(kind).libraries)
    return library_versions(*own, *CONTRACTS[stage].libraries)


def _discard(paths: list[Path], folder: Path) -> None:
    """Delete these paths. Each is first moved to the scratch `folder`, so none is left in part."""
    old = folder / "old"
    old.mkdir()
    for path in paths:
        if path.exists():
            path.rename(old / path.name)
    shutil.rmtree(old)


@contextmanager
def _blaming_damage(data: Path, inputs: dict[str, str]) -> Iterator[None]:
    """Report a library's failure as damage, if an input has changed since its stage wrote it."""
    try:
        yield
    except CausalmintError:
        raise
    except Exception:
        for stage, contract in CONTRACTS.items():
            if not _record_path(data, stage).is_file():
                continue
            written = read_json(StageRecord, _record_path(data, stage)).outputs
            for file in sorted(inputs.keys() & contract.outputs):
                if inputs[file] != written.get(file):
                    raise _not_written(stage, data.name, file) from None
        raise


def _record_path(data: Path, stage: Stage) -> Path:
    return data / "records" / f"{stage}.json"


def _hashes(folder: Path, files: tuple[str, ...]) -> dict[str, str]:
    """Return the hash of each of these files or folders, all of which must be there."""
    for file in files:
        if not (folder / file).exists():
            raise CausalmintError(f"{folder / file} is missing. Run `dvc repro` to build it.")
    return {file: hash_path(folder / file) for file in files}


def _not_written(stage: Stage, name: str, output: str) -> CausalmintError:
    return _out_of_date(stage, name, f"did not write the {output} that is there now")


def _out_of_date(stage: Stage, name: str, problem: str) -> CausalmintError:
    return CausalmintError(
        f"The stage {stage} of {name} {problem}.\n"
        f"Run `dvc repro`, or if that skips it, `dvc repro --force --single-item {stage}@{name}`."
    )
