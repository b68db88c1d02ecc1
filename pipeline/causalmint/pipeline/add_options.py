"""The options of `causalmint add` become keys of an entry here, and a command again."""

import re
import shlex
from pathlib import Path
from typing import Any

from causalmint.errors import CausalmintError
from causalmint.pipeline.replacing import GRAPH_FILES, PRIOR_FILES
from causalmint.schema.sources import File
from causalmint.tables.files import members
from causalmint.tables.questions import spell_options

MOST_LISTED = 10
"""More files than this are written as a pattern, if they are all that it matches."""
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")


def graph_from_options(options: dict[str, Any]) -> dict[str, Any] | None:
    """Return the `model.graph` of the prior that the options give, if they give one.

    Coordinates without a distance give none, and only put the graph on a map.
    """
    given = [key for key in GRAPH_FILES if options.get(key)]
    if len(given) > 1:
        first, second, *_ = given
        raise CausalmintError(f"Give one prior graph, not --{first} and --{second}.")
    prior = next(iter(given), None)
    within = options.get("within")
    if prior == "distances":
        if within is None:
            raise CausalmintError("--distances needs --within, the longest distance of an edge.")
        return {"method": "distance_table", "within": within}
    if within is None:
        return {"method": prior} if prior else None
    if prior or not options.get("coordinates"):
        raise CausalmintError("--within is for a graph from --coordinates or --distances.")
    return {"method": "distance", "within_km": within}


def source_from_options(root: Path, paths: list[Path], options: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of `source` that the files and the options set."""

    def as_file(path: Path) -> dict[str, Any]:
        if path.absolute().is_relative_to(root.absolute()):
            path = path.absolute().relative_to(root.absolute())
        return {"path": path.as_posix()}

    source = {key: value for key, value in options.items() if value not in (None, [], {})}
    for key in ("within", "suite", "observed", "unset"):
        source.pop(key, None)
    source |= _keys_from_missing(source.pop("missing", []))
    source |= _keys_from_real(source.pop("real", []))
    source |= {key: as_file(source[key]) for key in (*PRIOR_FILES, "open_pairs") if key in source}
    if "coordinates" in source:
        source["coordinates"] = {"file": source["coordinates"]}
    pattern = _as_pattern(paths)
    if pattern:
        source["files"] = [as_file(pattern.parent) | {"glob": pattern.name}]
    elif paths:
        source["files"] = [as_file(path) for path in paths]
    return source


def command_line(command: str, paths: list[Path], options: dict[str, Any]) -> str:
    """Return the line that gives these arguments to a `command` such as "add plant"."""
    pattern = _as_pattern(paths)
    if pattern:  # The star is left for the shell to expand.
        suffix = pattern.name.removeprefix("*")
        files = [f"{_as_argument(pattern.parent)}/*{shlex.quote(suffix)}"]
    else:
        files = [_as_argument(path) for path in paths]
    return " ".join(["causalmint", command, *files, spell_options(options)]).rstrip()


def _as_argument(path: Path) -> str:
    """Return a path as it is typed in a shell, where it must not look like an option."""
    text = path.as_posix()
    return shlex.quote(f"./{text}" if text.startswith("-") else text)


def _as_pattern(paths: list[Path]) -> Path | None:
    """Return a pattern such as folder/*.csv, if there are many paths and it matches just them."""
    if len(paths) <= MOST_LISTED:
        return None
    first, *_ = paths
    pattern = first.with_name(f"*{first.suffix}")
    folder = File(path=pattern.parent.as_posix(), glob=pattern.name)
    return pattern if sorted(members(folder, pattern.parent)) == sorted(paths) else None


def _keys_from_missing(options: list[str]) -> dict[str, Any]:
    """Return the keys that `--missing` sets. NAME=NUMBER is a code of one column."""
    keys: dict[str, Any] = {}
    for option in options:
        name, code = _name_and_number(option)
        if code is None:
            keys.setdefault("missing", []).append(option)
        else:
            keys.setdefault("codes", {}).setdefault(name, []).append(code)
    return keys


def _keys_from_real(options: list[str]) -> dict[str, Any]:
    """Return the key that `--real` sets. A name without a number stands for all its values."""
    real: dict[str, Any] = {}
    for name, value in map(_name_and_number, options):
        if value is None:
            real[name] = "all"
        elif real.get(name) != "all":
            real.setdefault(name, []).append(value)
    return {"real": real} if real else {}


def _name_and_number(option: str) -> tuple[str, float | None]:
    """Split NAME=NUMBER. Any other option is returned whole, without a number."""
    name, _, number = option.rpartition("=")
    if not (name and NUMBER.fullmatch(number)):
        return option, None
    return name, float(number.replace(",", "."))
