"""The catalogue holds the datasets that ship with causalmint, and params.yaml can build on them.

Each dataset has an entry in `catalogue/entries` and a datacard in `catalogue/datacards`. An entry,
there or in params.yaml, can name one of the catalogue under `from`, and override parts of it.
Resolving such an entry gives a full one, which is all that the stages and a release ever see.
"""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from causalmint.errors import CausalmintError
from causalmint.generators.interface import generator_of
from causalmint.io.documents import parse, read_yaml
from causalmint.schema.base import nearest
from causalmint.schema.params import DatasetParams, ReleaseParams
from causalmint.schema.release import BLOCKS

FOLDER = Path(__file__).parents[1] / "catalogue"

IDENTIFYING_KEYS = ("family", "method", "path")
"""These say what their mapping is, so its other keys do not carry over to another value."""


@cache
def names() -> tuple[str, ...]:
    """Return the names of the catalogue's datasets, in alphabetical order."""
    return tuple(sorted(path.stem for path in FOLDER.glob("entries/[a-z]*.yaml")))


def entry(name: str) -> dict[str, Any]:
    """Return the full entry of one of the catalogue's datasets, as plain data."""
    path = FOLDER / "entries" / f"{name}.yaml"
    resolved: dict[str, Any] = resolve_entry(read_yaml(path), str(path))
    return resolved


@cache
def dataset(name: str) -> DatasetParams:
    """Return the validated parameters of one of the catalogue's datasets."""
    resolved = entry(name)
    return parse(generator_of(resolved["kind"]).params, resolved, f"The catalogue's {name}")


def reference(name: str) -> dict[str, Any]:
    """Return the entry that takes one of the catalogue's datasets as it is.

    Its blocks are empty, and are there because DVC fails on a parameter that is missing.
    """
    return {"from": name} | {block: {} for block in BLOCKS.values()}


def datacard_path(name: str) -> Path:
    """Return the file that holds the datacard of one of the catalogue's datasets."""
    return FOLDER / "datacards" / f"{name}.yaml"


def describes(name: str, params: DatasetParams) -> bool:
    """Say whether the catalogue's datacard `name` is about the same source as these parameters.

    A datacard gives the source's credit and licence, and says whether it is about people, so it
    must not pass to other data. For simulated data, the family of equations is the source.
    """

    def origin(params: DatasetParams) -> tuple[object, ...]:
        return params.kind, params.source, getattr(params.model, "family", None)

    return origin(dataset(name)) == origin(params)


def resolve_params(params: Any, origin: object) -> Any:
    """Return the contents of a params.yaml with a full entry for each dataset that it names.

    Contents of the wrong shape are passed on as they are, for validation to describe.
    """
    if not isinstance(params, dict) or not isinstance(params.get("datasets"), dict | None):
        return params
    entries = {
        name: resolve_entry(written, f"{origin}: datasets.{name}")
        for name, written in (params.get("datasets") or {}).items()
    }
    for name in _listed_names(params):
        if name in entries:
            continue
        if name not in names():
            known = [*map(str, entries), *names()]
            raise CausalmintError(
                f'{origin}: release.datasets: "{name}" is not under datasets, nor in the '
                f'catalogue. The nearest is "{nearest(name, known)}".'
            )
        entries[name] = entry(name)
    return params | {"datasets": entries}


def resolve_entry(written: Any, place: str) -> Any:
    """Return an entry merged into the one that it names under `from`, if it names any.

    An empty block changes nothing. `place` says where the entry stands, for errors.
    """
    if not isinstance(written, dict) or "from" not in written:
        return written
    overrides = dict(written)
    base_name = overrides.pop("from")
    if base_name not in names():
        raise CausalmintError(
            f'{place}.from: the catalogue has no dataset "{base_name}". The nearest is '
            f'"{nearest(str(base_name), list(names()))}", and `causalmint list` shows all.'
        )
    base = entry(base_name)
    if overrides.get("kind", base["kind"]) != base["kind"]:
        raise CausalmintError(
            f"{place}.kind: {base_name} is of the kind {base['kind']}, which cannot be changed.\n"
            "Leave out kind, or write a full entry without from."
        )
    for block in BLOCKS.values():
        if overrides.get(block) == {}:
            del overrides[block]
    return _merge(base, overrides, place)


def _merge(base: Any, overrides: Any, place: str) -> Any:
    """Return `base` with its overrides. Mappings merge, and lists and scalars replace.

    Null removes a key, which then has its default. A mapping that changes one of the
    `IDENTIFYING_KEYS` replaces the one in `base`.
    """
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    for key in IDENTIFYING_KEYS:
        if key in base and overrides.get(key, base[key]) != base[key]:
            return overrides
    merged = dict(base)
    for key, value in overrides.items():
        if key not in base:
            merged[key] = value
        elif value is None:
            del merged[key]
        elif value == {} and base[key]:
            raise CausalmintError(
                f"{place}.{key}: an empty mapping would change nothing, since mappings merge.\n"
                "Leave it out to keep the catalogue's, or write null to remove that."
            )
        else:
            merged[key] = _merge(base[key], value, f"{place}.{key}")
    return merged


def _listed_names(params: dict[str, Any]) -> list[str]:
    """Return the names under `release.datasets` of params.yaml, or none if `release` is invalid."""
    try:
        return ReleaseParams.model_validate(params.get("release")).datasets
    except ValidationError:
        return []
