"""A stage's code digest covers the files that it can run, which are found by following imports.

DVC reruns a stage when this digest changes, and a release records it. Within causalmint it covers
only the modules that the stage imports, so that a change to a card does not fit a model again.
A plug-in's package is covered whole, with its data files. Other installed libraries are not
covered: a stage records their versions.
"""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path

from causalmint.generators.interface import Deferred, entry_point_of, generator_of, package_of
from causalmint.io.hashing import files_under, hash_file, hash_json
from causalmint.schema.release import Stage

PACKAGE = Path(__file__).parents[1]

STAGE_MODULES = {
    "fingerprint": "causalmint.pipeline.fingerprint",
    "ingest": "causalmint.pipeline.ingest",
    "fit": "causalmint.pipeline.fit",
    "generate": "causalmint.pipeline.generate",
    "assess": "causalmint.pipeline.assess",
    "package": "causalmint.release.package",
}
"""The module whose function `run` does each stage."""
GENERATOR_FUNCTIONS = {
    "ingest": "ingest",
    "fit": "fit",
    "generate": "generate",
    "assess": "mechanism",
}
"""The function of a generator that each stage calls."""
TEMPLATES = {"assess": "*.html", "package": "*.md"}
"""The templates that each stage fills in."""


def code_digest(stage: Stage, kind: str | None = None) -> str:
    """Return the SHA-256 of the code that a stage runs for a kind of dataset."""
    return hash_json({name: hash_file(path) for name, path in code_files(stage, kind).items()})


def code_files(stage: Stage, kind: str | None = None) -> dict[str, Path]:
    """Return the files that a stage can run, by their paths from the top of their package."""
    pending = [STAGE_MODULES[stage]]
    if kind:
        function = getattr(generator_of(kind), GENERATOR_FUNCTIONS[stage])
        pending.append(entry_point_of(kind).module)
        if isinstance(function, Deferred):
            module, _, _ = function.address.partition(":")
            pending.append(module)
    distribution = package_of(kind) if kind else "causalmint"

    files: dict[str, Path] = {}
    seen = set()
    while pending:
        module = pending.pop()
        top_level, _, _ = module.partition(".")
        is_own = _is_own(module)
        # Another package is taken whole, so its modules need no visit of their own.
        unit = module if is_own else top_level
        if unit in seen:
            continue
        seen.add(unit)
        found = _own_files(module) if is_own else _plug_in_files(top_level, distribution)
        for name, path in found.items():
            if name in files:
                continue
            files[name] = path
            if path.suffix == ".py":
                imports = _imports(path.read_bytes())
                # Of what causalmint's modules import, only causalmint itself can be covered.
                pending += filter(_is_own, imports) if is_own else imports
    return files | _templates(stage, files)


def _is_own(module: str) -> bool:
    return module.split(".")[0] == "causalmint"


@cache
def _own_files(module: str) -> dict[str, Path]:
    """Return a module of causalmint, and each `__init__.py` that runs when it is imported."""
    parts = module.split(".")
    names = ["/".join(parts) + ".py"]
    for depth in range(1, len(parts) + 1):
        names.append("/".join([*parts[:depth], "__init__.py"]))
    return {name: PACKAGE.parent / name for name in names if (PACKAGE.parent / name).is_file()}


def _plug_in_files(top_level: str, distribution: str) -> dict[str, Path]:
    """Return all files of a top-level package or module, unless it is another library's.

    A module that no distribution lists counts as the plug-in's, as in an editable install.
    """
    owners = _distributions().get(top_level, [distribution])
    if top_level in sys.stdlib_module_names or distribution not in owners:
        return {}
    spec = find_spec(top_level)
    if spec is None:  # The import is optional.
        return {}
    if spec.submodule_search_locations is None:
        path = Path(str(spec.origin))
        return {path.name: path}
    files = {}
    for folder in spec.submodule_search_locations:
        for name, path in files_under(Path(folder)).items():
            if "__pycache__" not in name:
                files[f"{top_level}/{name}"] = path
    return files


_distributions = cache(packages_distributions)


def _templates(stage: Stage, modules: dict[str, Path]) -> dict[str, Path]:
    """Return the stage's templates, which lie in a folder beside some of its modules."""
    if stage not in TEMPLATES:
        return {}
    folders = {path.parent for name, path in modules.items() if name.startswith("causalmint/")}
    return {
        path.relative_to(PACKAGE.parent).as_posix(): path
        for folder in folders
        for path in (folder / "templates").glob(TEMPLATES[stage])
    }


@cache
def _imports(source: bytes) -> list[str]:
    """Return every absolute name in a file's imports that might be a module."""
    try:
        return list(_names_imported(ast.parse(source)))
    except SyntaxError:  # A plug-in may ship a file that never runs.
        return []


def _names_imported(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        if node.module and node.level == 0:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
            yield node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):  # No expression holds an import.
                yield from _names_imported(child)
