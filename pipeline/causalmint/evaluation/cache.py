"""Finished runs are kept on disk, so that an interrupted benchmark resumes.

A run is found by digests of all that it depends on: the method's code and settings, and its data.
"""

import ast
import hashlib
import inspect
import io
import json
import re
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from causalmint.evaluation.evaluator import Answer, MethodInput, Run
from causalmint.evaluation.method import Function
from causalmint.io.documents import replacing
from causalmint.io.hashing import hash_file, hash_json

INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
"""These hold the libraries that are installed elsewhere, as by `pip install --user`."""
CLASS_ID = re.compile("[0-9a-f]{32}")
"""cloudpickle gives each class of a notebook or a script such an id, at random in every session."""


def cache_run(path: Path, run: Run) -> None:
    """Write a run to the cache, unless it crashed: the cause may lie outside the method."""
    if run.outcome == "crashed":
        return
    arrays = {name: np.array(array, order="C") for name, array in (run.answer or {}).items()}
    fields = json.dumps({name: value for name, value in vars(run).items() if name != "answer"})
    with replacing(path) as partial:
        partial.write_bytes(save(arrays, {"run": fields, "sha256": _run_digest(arrays, fields)}))


def cached_run(path: Path, limit: float) -> Run | None:
    """Read a run from the cache, if it is undamaged and would end the same way under `limit`."""
    try:
        with safe_open(path, "numpy") as file:
            answer = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            fields = file.metadata()["run"]
            digest = file.metadata()["sha256"]
    except (FileNotFoundError, KeyError, SafetensorError):
        return None
    if digest != _run_digest(answer, fields):
        return None
    run = Run(answer=answer or None, **json.loads(fields))
    assert run.seconds is not None
    would_repeat = run.seconds >= limit if run.outcome == "timed out" else run.seconds <= limit
    return run if would_repeat else None


def input_digest(given: MethodInput) -> str:
    """Return the SHA-256 of all that a method is given for a task."""
    digest = hashlib.sha256()
    for name, value in {"x": given.x, **given.offered}.items():
        array = np.ascontiguousarray(value)
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def code_digest(function: Function) -> str:
    """Return a digest of a function's code, its bound settings, and the code that it refers to.

    What a notebook or a script defines counts with the values of the globals that it uses. A module
    counts by its file, and the user's own modules count with those that they import.
    """
    pickled = io.BytesIO()
    pickler = _CodePickler(pickled)
    pickler.dump(function)
    files = sorted(hash_file(path) for path in _source_files(pickler.modules))
    return hash_json([hashlib.sha256(pickled.getvalue()).hexdigest(), files])


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """This pickles code to the same bytes in every session, and notes the modules that it meets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: list[ModuleType] = []

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):
            # A notebook's cell has another file name in every session.
            names = (value.co_names, value.co_varnames, value.co_freevars)
            return tuple, ([value.co_code, value.co_consts, value.co_exceptiontable, names],)
        module = _module_of(value)
        if module:
            self.modules.append(module)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            make, arguments, *rest = reduced
            return make, tuple(each for each in arguments if not _is_class_id(each)), *rest
        return reduced

    def persistent_id(self, value: object) -> object:
        """Stand in for a set of strings, whose order differs between processes."""
        if isinstance(value, set | frozenset) and all(isinstance(each, str) for each in value):
            return type(value).__name__, sorted(value)
        return None


def _is_class_id(value: object) -> bool:
    return isinstance(value, str) and bool(CLASS_ID.fullmatch(value))


def _module_of(value: object) -> ModuleType | None:
    """Return a module itself, or the one that defines a function or a class."""
    if isinstance(value, ModuleType):
        return value
    if isinstance(value, FunctionType | type) or inspect.isroutine(value):
        return sys.modules.get(getattr(value, "__module__", ""))
    return None


def _source_files(modules: list[ModuleType]) -> set[Path]:
    """Return the files of these modules, and of those that they import and that may be edited."""
    files: set[Path] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        path = Path(getattr(module, "__file__", None) or "")
        if path in files or not path.is_file() or module.__name__ == "__main__":
            continue
        files.add(path)
        if _is_ours(module):  # A baseline keeps what it has learnt beside its code.
            files.update(filter(Path.is_file, [path.with_suffix(".json")]))
        if _may_be_edited(module):
            waiting += filter(_may_be_edited, _imported_by(module, path))
    return files


def _imported_by(module: ModuleType, path: Path) -> list[ModuleType]:
    """Return the modules that a module's values come from, and those that its source imports.

    The values alone would miss `from config import RATE`, since a number belongs to no module.
    For the baselines, causalmint's version covers that.
    """
    found = [_module_of(value) for value in list(vars(module).values())]
    if path.suffix == ".py" and not _is_ours(module):
        found += map(sys.modules.get, _imported_names(path.read_bytes(), module.__package__))
    return [each for each in found if each is not None]


@cache
def _imported_names(source: bytes, package: str | None) -> list[str]:
    """Return each full name that the import lines of a file could stand for."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # A relative import has no meaning outside a package.
                origin = resolve_name("." * node.level + (node.module or ""), package)
                names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return names


def _may_be_edited(module: ModuleType) -> bool:
    """Say whether a module is a baseline's or the user's own, and not an installed library's."""
    if _is_ours(module):
        return module.__name__.startswith("causalmint.methods.")
    path = Path(getattr(module, "__file__", None) or "")
    is_library = any(map(path.is_relative_to, INSTALLED)) or LIBRARY_FOLDERS & set(path.parts)
    return path.is_file() and not is_library


def _is_ours(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] == "causalmint"


def _run_digest(arrays: Answer, fields: str) -> str:
    return hashlib.sha256(save(dict(arrays), {"run": fields})).hexdigest()
