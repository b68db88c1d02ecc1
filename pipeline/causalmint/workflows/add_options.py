"""The options of `causalmint add`, as blocks of params.yaml."""

import re
import shlex
from pathlib import Path
from typing import Any

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import File
from causalmint.sources.doubts import spell_options
from causalmint.sources.files import members

MOST_LISTED = 10
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
GRAPH_FILES = ("distances", "edges", "matrix")
PRIOR_FILES = ("coordinates", *GRAPH_FILES)


def graph_of(options: dict[str, Any]) -> dict[str, Any] | None:
    """Coordinates without a distance only put the graph on a map."""
    given = [key for key in GRAPH_FILES if options.get(key)]
    within = options.get("within")
    if len(given) > 1:
        raise CausalmintError(f"Give one prior graph, not --{given[0]} and --{given[1]}.")
    if given == ["distances"]:
        if within is None:
            raise CausalmintError("--distances needs --within, the longest distance of an edge.")
        return {"method": "distance_table", "within": within}
    if within is None:
        return {"method": given[0]} if given else None
    if given or not options.get("coordinates"):
        raise CausalmintError("--within is for a graph from --coordinates or --distances.")
    return {"method": "distance", "within_km": within}


def source_of(root: Path, paths: list[Path], options: dict[str, Any]) -> dict[str, Any]:
    def entry(path: Path) -> dict[str, Any]:
        if path.absolute().is_relative_to(root.absolute()):
            path = path.absolute().relative_to(root.absolute())
        return {"path": path.as_posix()}

    source = {key: value for key, value in options.items() if value not in (None, [], {})}
    source.pop("within", None)
    source.pop("unset", None)
    source |= _codes_of(source.pop("missing", [])) | _real_of(source.pop("real", []))
    source |= {key: entry(source[key]) for key in PRIOR_FILES if key in source}
    if "coordinates" in source:
        source["coordinates"] = {"file": source["coordinates"]}
    if _is_whole_folder(paths):
        return source | {"files": [entry(paths[0].parent) | {"glob": f"*{paths[0].suffix}"}]}
    return source | {"files": [entry(path) for path in paths]} if paths else source


def command_line(name: str, paths: list[Path], options: dict[str, Any]) -> str:
    """Return the command that gives `add` these arguments."""
    places = [path.as_posix() if path.as_posix()[0] != "-" else f"./{path}" for path in paths]
    files = shlex.join(places)
    if _is_whole_folder(paths):
        files = f"{shlex.quote(str(Path(places[0]).parent))}/*{shlex.quote(paths[0].suffix)}"
    return " ".join(filter(None, ["causalmint add", name, files, spell_options(options)]))


def _is_whole_folder(paths: list[Path]) -> bool:
    """Say whether there are many paths, which a shell made of a pattern such as folder/*.csv."""
    if len(paths) <= MOST_LISTED:
        return False
    folder = File(path=paths[0].parent.as_posix(), glob=f"*{paths[0].suffix}")
    return sorted(members(folder, paths[0].parent)) == sorted(paths)


def _codes_of(options: list[str]) -> dict[str, Any]:
    """Return the keys that `--missing` sets. NAME=NUMBER is a code of one column."""
    keys: dict[str, Any] = {}
    for option in options:
        name, code = _name_and_number(option)
        if code is None:
            keys.setdefault("missing", []).append(option)
        else:
            keys.setdefault("codes", {}).setdefault(name, []).append(code)
    return keys


def _real_of(options: list[str]) -> dict[str, Any]:
    """Return the key that `--real` sets. A name without a number stands for all its values."""
    real: dict[str, Any] = {}
    for name, value in map(_name_and_number, options):
        if value is None:
            real[name] = "all"
        elif real.get(name) != "all":
            real.setdefault(name, []).append(value)
    return {"real": real} if real else {}


def _name_and_number(option: str) -> tuple[str, float | None]:
    name, _, number = option.rpartition("=")
    if not (name and NUMBER.fullmatch(number)):
        return option, None
    return name, float(number.replace(",", "."))
