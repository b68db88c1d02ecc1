"""`causalmint add --replace`: what an entry keeps of the one that it replaces.

What `causalmint add` chose by itself, so that `--replace` can tell it from a person's edits.
"""

import json
from collections.abc import Callable, Collection
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from causalmint.errors import CausalmintError
from causalmint.io.documents import read_json, replace_json
from causalmint.schema.base import Document, nearest
from causalmint.schema.sources import SeriesSource
from causalmint.tables.cells import listed
from causalmint.tables.doubts import OVERRULED
from causalmint.tables.reading import Table
from causalmint.tables.series import unnamed_columns


class Draft(Document):
    """The contents of drafts/NAME.json. No stage reads it, and no release holds it."""

    left_out: list[str]
    """The names under `source.drop` that nobody asked for."""
    found: dict[str, Any] = Field(default_factory=dict)
    """The keys of `source` that say how a file is written, where nobody gave them."""
    model: dict[str, Any]
    sample: dict[str, Any]
    step_seconds: float | None
    """The step in which the periods of the entry's clocks are counted."""

    @classmethod
    def read(cls, root: Path, name: str) -> Self | None:
        """Return the draft of a dataset, or None if `add` left none."""
        path = _path(root, name)
        return read_json(cls, path) if path.is_file() else None

    def write(self, root: Path, name: str) -> None:
        """Save this as the draft of a dataset."""
        path = _path(root, name)
        path.parent.mkdir(exist_ok=True)
        replace_json(path, self)


def _path(root: Path, name: str) -> Path:
    return root / "drafts" / f"{name}.json"


GRAPH_FILES = ("distances", "edges", "matrix")
PRIOR_FILES = ("coordinates", *GRAPH_FILES)


Block = dict[str, Any]
Key = tuple[str, ...]

FOUND = ("separator", "header", "first_row", "footer", "decimal", "time_format")
PRIOR_OF_METHOD = {
    "distance": "coordinates",
    "distance_table": "distances",
    "edges": "edges",
    "matrix": "matrix",
}
TUNED_BLOCKS = ("model", "sample")
BY_KEY = {"network", "training", "refinement", "transforms"}
"""The parts of `model` whose keys are separate choices. Any other is kept or drafted whole."""
DELETED = object()


def keys_to_unset(options: Collection[str]) -> set[str]:
    """Return the keys that `--unset` names, which it may spell as the options are."""
    known = [*(key for key in SeriesSource.model_fields if key != "files"), "within", *TUNED_BLOCKS]
    keys = {option.lstrip("-").replace("-", "_") for option in options}
    for key in sorted(keys - set(known)):
        raise CausalmintError(
            f'--unset: there is no option "{key}". Did you mean "{nearest(key, known)}"?'
        )
    if "missing" in keys:
        keys.add("codes")
    return keys


def merged_source(earlier: Block, given: Block, unset: set[str]) -> Block:
    """Return the earlier `source` with what is `given`. Repeatable options add to their lists."""
    gone = unset | {overruled for key in given for overruled in OVERRULED.get(key, ())}
    if any(key in given for key in GRAPH_FILES):
        gone.update(GRAPH_FILES)
    source = {key: deepcopy(value) for key, value in earlier.items() if key not in gone}
    _forget_contradictions(source, given)
    for key, value in given.items():
        old = source.get(key)
        if old is None:
            source[key] = value
        elif key in ("missing", "suffix", "drop", "skip"):
            source[key] = _union(old, value)
        elif key in ("codes", "real"):
            source[key] = old | {name: _union(old.get(name, []), value[name]) for name in value}
        elif key == "valid":
            source[key] = old | value
        elif key == "files":
            by_path = {file["path"]: file for file in old if "url" not in file}
            source[key] = [by_path.get(file["path"], {}) | file for file in value]
        elif key != "coordinates" or old["file"]["path"] != value["file"]["path"]:
            source[key] = value
    return source


def found_keys(given: SeriesSource, examined: SeriesSource) -> Block:
    """Return the keys on how a file is written that `add` found, rather than was given."""
    return {key: getattr(examined, key) for key in FOUND if getattr(given, key) is None}


def without_found(source: SeriesSource, found: Block | None) -> SeriesSource:
    """Return a source without the keys that `add` found, unless they have been edited since.

    Where it is not known which those are, they are the two that move as a file grows. `layouts`
    always goes, since a new file changes the numbers of the others.
    """
    if found is None:
        is_drafted = source.other_columns == "refuse"
        found = {"first_row": source.first_row, "footer": source.footer} if is_drafted else {}
    blank: Block = {key: None for key, value in found.items() if getattr(source, key) == value}
    blank["layouts"] = None
    if source.other_columns == "refuse":
        blank |= {"columns": None, "other_columns": "leave_out"}
    return source.model_copy(update=blank)


def as_before(
    table: Table, source: SeriesSource, before: SeriesSource, unset: set[str], notes: list[str]
) -> SeriesSource:
    """Return a source that reads numbers and times as `before` did, and refuse any new column.

    A table that lacks some of the earlier columns is another one, and is examined afresh.
    """
    if before.other_columns != "refuse":
        return source
    absent = [name for name in before.columns or [] if name not in table.cells]
    if absent:
        notes.append(f"Warning: the table no longer has {listed(absent)}, so it was read afresh.")
        return source
    if "columns" not in unset:
        named = [*before.drop, *source.drop, *source.key_columns]
        unnamed_columns(table, before.model_copy(update={"drop": named}))
    keys = ["decimal", "time_format"] if source.time == before.time else ["decimal"]
    kept = {key: getattr(source, key) or getattr(before, key) for key in keys if key not in unset}
    return source.model_copy(update=kept)


def say_kept(earlier: Block, given: Block, merged: Block) -> list[str]:
    """Say which options of the `merged` source hold something from the `earlier` one."""
    kept = "; ".join(
        f"{key} {json.dumps(value, ensure_ascii=False)}"
        for key, value in merged.items()
        if key in earlier and key != "files" and value not in (given.get(key), {}, [])
    )
    return [f"Kept from the earlier source: {kept}. --unset KEY removes one."] if kept else []


def _union(old: Any, new: Any) -> Any:
    if "all" in (old, new):
        return "all"
    return list(dict.fromkeys([*old, *new]))


def _forget_contradictions(source: Block, given: Block) -> None:
    """Remove from an earlier `source` the names and values that the new options contradict."""
    times = given.get("time", [])
    times = [times] if isinstance(times, str) else times
    roles = {*times, given.get("episode"), given.get("entity")}
    if "drop" in source:
        source["drop"] = [name for name in source["drop"] if name not in roles]
    for key, opposite in (("codes", "real"), ("real", "codes")):
        for name, values in given.get(opposite, {}).items():
            old = source.get(key, {}).get(name, "all")
            if old == "all":
                continue
            source[key][name] = [] if values == "all" else [v for v in old if v not in values]
            if not source[key][name]:
                del source[key][name]


def graph_options(graph: Block, source: Block, options: Block, unset: set[str]) -> Block:
    """Return the options for a prior graph, with those of the earlier `graph` that still hold."""
    merged = {key: options[key] for key in (*PRIOR_FILES, "within") if options.get(key) is not None}
    chosen = [key for key in GRAPH_FILES if key in merged]
    if not chosen and {"coordinates", "within"} <= set(merged):
        chosen = ["coordinates"]
    prior = PRIOR_OF_METHOD.get(graph.get("method", ""))
    if prior in source and chosen in ([], [prior]):
        merged[prior] = source[prior]
        if "within" not in unset:
            merged.setdefault("within", graph.get("within", graph.get("within_km")))
    if "coordinates" in source:
        merged["coordinates"] = source["coordinates"]
    return merged


def edits(entry: Block, draft: Block) -> dict[Key, Any]:
    """Return the keys of `model` and `sample` in which an entry differs from its draft."""
    found, drafted = _choices(entry), _choices(draft)
    return {
        key: found.get(key, DELETED)
        for key in found | drafted
        if found.get(key, DELETED) != drafted.get(key, DELETED)
    }


def with_edits(
    draft: Block, changes: dict[Key, Any], check: Callable[[Block], None]
) -> tuple[Block, list[Key]]:
    """Return a draft with as many of the changes as pass `check`, and the keys of the others."""

    def passes(keys: list[Key]) -> bool:
        try:
            check(_edited(draft, {key: changes[key] for key in keys}))
        except CausalmintError:
            return False
        return True

    kept = list(changes)
    if changes and not passes(kept):
        kept = []
        # Twice, since one change can need a later one, as a short burn-in needs few lags.
        for key in [*changes, *changes]:
            if key not in kept and passes([*kept, key]):
                kept.append(key)
    lost = [key for key in changes if key not in kept]
    return _edited(draft, {key: changes[key] for key in kept}), lost


def _choices(entry: Block) -> dict[Key, Any]:
    choices: dict[Key, Any] = {}
    for block in TUNED_BLOCKS:
        for key, value in entry[block].items():
            if key in BY_KEY:
                choices |= {(block, key, name): part for name, part in value.items()}
            else:
                choices[block, key] = value
    return choices


def _edited(draft: Block, changes: dict[Key, Any]) -> Block:
    entry = deepcopy(draft)
    for (*parents, last), value in changes.items():
        block = entry
        for parent in parents:
            block = block.setdefault(parent, {})
        if value is DELETED:
            block.pop(last, None)
        else:
            block[last] = value
    return entry
