"""These rules say what `causalmint add --replace` keeps of the entry that it replaces.

A person's choices are kept, and `add` makes its own choices again. params.yaml does not say who
chose a value, so `add` saves a `Draft` of its own choices, and whatever differs is a person's edit.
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
from causalmint.tables.questions import OVERRULED
from causalmint.tables.reading import Table
from causalmint.tables.series import unnamed_columns

GRAPH_FILES = ("distances", "edges", "matrix")
PRIOR_FILES = ("coordinates", *GRAPH_FILES)


Block = dict[str, Any]
"""This is a part of params.yaml, or the options that stand for one, as plain data."""
Key = tuple[str, ...]
"""These keys lead from an entry to one choice in it."""

DETECTED_KEYS = ("separator", "header", "first_row", "footer", "decimal", "time_format")
"""These keys of `source` say how a file is written, which `add` can find out by itself."""
PRIOR_OF_METHOD = {
    "distance": "coordinates",
    "distance_table": "distances",
    "edges": "edges",
    "matrix": "matrix",
}
TUNED_BLOCKS = ("model", "sample")
NESTED_CHOICES = {"network", "training", "refinement", "transforms"}
"""The keys of these parts of `model` are separate choices. Any other is kept or drafted whole."""
DELETED = object()


class Draft(Document):
    """drafts/NAME.json holds this. No stage reads it, and no release holds it."""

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
        path = _draft_path(root, name)
        return read_json(cls, path) if path.is_file() else None

    def write(self, root: Path, name: str) -> None:
        """Save this as the draft of a dataset."""
        path = _draft_path(root, name)
        path.parent.mkdir(exist_ok=True)
        replace_json(path, self)


def _draft_path(root: Path, name: str) -> Path:
    return root / "drafts" / f"{name}.json"


def keys_to_unset(options: Collection[str]) -> set[str]:
    """Return the keys that `--unset` names, which it may spell as the options are."""
    known = [*SeriesSource.model_fields, "within", "suite", "open_pairs", *TUNED_BLOCKS]
    known.remove("files")
    keys = {option.lstrip("-").replace("-", "_") for option in options}
    unknown = keys - set(known)
    if unknown:
        key = min(unknown)
        raise CausalmintError(
            f'--unset: there is no option "{key}". Did you mean "{nearest(key, known)}"?'
        )
    if "missing" in keys:
        keys.add("codes")
    return keys


def merged_source(earlier: Block, given: Block, unset: set[str]) -> Block:
    """Return the earlier `source` with what is `given`. Repeatable options add to their lists."""
    gone = set(unset)
    for key in given:
        gone.update(OVERRULED.get(key, ()))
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
            for name, numbers in value.items():
                old[name] = _union(old.get(name, []), numbers)
        elif key in ("valid", "trend"):
            source[key] = old | value
        elif key == "files":
            by_path = {file["path"]: file for file in old if "url" not in file}
            source[key] = [by_path.get(file["path"], {}) | file for file in value]
        elif key == "coordinates" and old["file"]["path"] == value["file"]["path"]:
            continue  # The earlier block may name that file's columns.
        else:
            source[key] = value
    return source


def found_keys(given: SeriesSource, examined: SeriesSource) -> Block:
    """Return the keys on how a file is written that `add` found, rather than was given."""
    return {key: getattr(examined, key) for key in DETECTED_KEYS if getattr(given, key) is None}


def without_found(source: SeriesSource, found: Block | None) -> SeriesSource:
    """Return a source without the keys that `add` found, unless they have been edited since.

    Where it is not known which those are, they are the two that move as a file grows. `layouts`
    always goes, since a new file changes the numbers of the others.
    """
    is_drafted = source.other_columns == "refuse"
    if found is None:
        found = {"first_row": source.first_row, "footer": source.footer} if is_drafted else {}
    blank: Block = {key: None for key, value in found.items() if getattr(source, key) == value}
    blank["layouts"] = None
    if is_drafted:
        blank |= {"columns": None, "other_columns": "leave_out"}
    return source.model_copy(update=blank)


def read_as_before(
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
    kept = {key: getattr(before, key) for key in keys if not (key in unset or getattr(source, key))}
    return source.model_copy(update=kept)


def describe_kept(earlier: Block, given: Block, merged: Block) -> list[str]:
    """Say which options of the `merged` source hold something from the `earlier` one."""
    kept = []
    for key, value in merged.items():
        if key in earlier and key != "files" and value not in (given.get(key), {}, []):
            kept.append(f"{key} {json.dumps(value, ensure_ascii=False)}")
    if not kept:
        return []
    return [f"Kept from the earlier source: {'; '.join(kept)}. --unset KEY removes one."]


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


def find_edits(entry: Block, draft: Block) -> dict[Key, Any]:
    """Return the keys of `model` and `sample` in which an entry differs from its draft."""
    found = _choices(entry)
    drafted = _choices(draft)
    return {
        key: found.get(key, DELETED)
        for key in found | drafted
        if found.get(key, DELETED) != drafted.get(key, DELETED)
    }


def apply_edits(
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


def _union(old: Any, new: Any) -> Any:
    """Join two lists without repeats. The word "all" in place of either covers both."""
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
            if values == "all" or set(old) <= set(values):
                del source[key][name]
            else:
                source[key][name] = [value for value in old if value not in values]


def _choices(entry: Block) -> dict[Key, Any]:
    """Return each separate choice in an entry's `model` and `sample`."""
    choices: dict[Key, Any] = {}
    for block in TUNED_BLOCKS:
        for key, value in entry[block].items():
            if key in NESTED_CHOICES:
                choices |= {(block, key, name): part for name, part in value.items()}
            else:
                choices[block, key] = value
    return choices


def _edited(draft: Block, changes: dict[Key, Any]) -> Block:
    """Return a copy of a draft with all of these changes."""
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
