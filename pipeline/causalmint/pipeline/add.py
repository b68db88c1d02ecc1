"""`causalmint add` turns a person's files into an entry of params.yaml and a datacard.

The options become the entry's block `source`. The files are then read and examined, which completes
that block, and a `model` that suits the series is drafted. `replacing` says what `--replace` keeps.
"""

import dataclasses
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.draft import draft_model
from causalmint.generators.causaltime.model import variable_roles
from causalmint.generators.causaltime.params import CausalTimeParams, DeepShapGraph, RandomGraphs
from causalmint.generators.causaltime.source import (
    learnable_part,
    prior_graph,
    too_rare_variables,
    variable_index,
)
from causalmint.io.documents import parse
from causalmint.pipeline import catalogue, replacing
from causalmint.pipeline.editing import check_name, write_dataset
from causalmint.pipeline.replacing import GRAPH_FILES, PRIOR_FILES, Draft
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.sources import File, SeriesSource, files_in
from causalmint.tables.episodes import minimum_group_size
from causalmint.tables.files import locate, members, pinned
from causalmint.tables.ingest import all_concerns, check_and_add_priors, read_rows, source_of_rows
from causalmint.tables.questions import AmbiguousInput, Question, merge_options, spell_options
from causalmint.tables.screening import describe_changes, require_unambiguous
from causalmint.tables.summary import Examined, Summary, dropped_by_choice, examine

MOST_LISTED = 10
"""More files than this are written as a pattern, if they are all that it matches."""
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
MOST_QUESTIONS = 1000
EXAMPLES = ["weather", "weather_direct"]
"""A new workspace builds these until a dataset is added."""
DATACARD = """\
# A draft. Say here what only you know: it goes into the datasheet.
# `causalmint release` refuses until each line that says "needed" is settled.
title: "{name}"
purpose: To test causal discovery on series that look like these real ones.
maintainer: null
origin:
  description: Real series of {variables} variables.
  collection: Not stated.
  credit: Not stated.  # needed, unless the licence waives credit as CC0-1.0 does
  url: null
  licence: null  # an SPDX identifier, such as CC-BY-4.0
  people: null   # needed: true if the data describe people, such as patients, or else false
uses:
  - Comparing causal-discovery methods under correlated noise.
limits:
  - It is no evidence about what causes what in the real system.
  - Values are continuous and complete, even where the real ones are rounded or have gaps.
licence_decision: null  # needed if no licence is stated, or it forbids adaptations: why you publish
show_real_traces: false
"""


@dataclass(frozen=True)
class Added:
    """This is what `add` understood of a source, and the entry and the files that it made."""

    name: str
    summary: Summary
    notes: list[str]
    entry: dict[str, Any]
    written: list[str]

    def as_json(self) -> dict[str, Any]:
        """Return it all as plain data."""
        return asdict(self)

    def lines(self) -> list[str]:
        """Return the summary, then the notes with warnings last, and then what was written."""
        model = CausalTimeParams.model_validate(self.entry).model
        clocks = ", ".join(model.clocks) or "none"
        lines = [
            *self.summary.lines(),
            f"Model:     a graph by {model.graph.method}, {model.lags} lags; clocks: {clocks}",
        ]
        if self.notes:
            lines += ["", *sorted(self.notes, key=lambda note: note.startswith("Warning"))]
        if not self.written:
            return [*lines, "", "This was a dry run, and changed nothing."]
        return [*lines, "", f"Wrote {' and '.join(self.written)}. `dvc repro` builds {self.name}."]


@dataclass(frozen=True)
class Earlier:
    """This is the entry that is being replaced, with what `add` itself chose in it."""

    entry: dict[str, Any]
    source: SeriesSource
    """The source without what `add` found or left out, since it decides on those again."""
    draft: dict[str, Any] | None
    """What `add` drafted for that source, if that is known."""
    step_seconds: float | None


def add_dataset(
    workspace: Workspace,
    name: str,
    paths: list[Path],
    options: dict[str, Any],
    replace: bool = False,
    dry_run: bool = False,
) -> Added:
    """Examine a source, and write its entry and a datacard.

    `options` are keys of `source`, with paths for the priors, and `within` and `unset`. One open
    question can hide the next, so each gets its likeliest answer until none is left. All are then
    raised together.
    """
    _check_name(workspace, name, replace)
    questions: list[Question] = []
    while True:
        try:
            added = _attempt(workspace, name, paths, options, dry_run or bool(questions))
            break
        except AmbiguousInput as ambiguous:
            answered = merge_options(
                options, *(question.likeliest for question in ambiguous.questions)
            )
            questions += [each for each in ambiguous.questions if each not in questions]
            if answered == options or len(questions) > MOST_QUESTIONS:
                raise AmbiguousInput(*questions) from None
            options = answered
        except CausalmintError as error:
            if not questions:
                raise
            remaining = f"With the first answer to each, this remains:\n{error}"
            raise CausalmintError(f"{AmbiguousInput(*questions)}\n{remaining}") from None
    if questions:
        command = _command_line(name, paths, options | {"replace": replace, "dry_run": dry_run})
        raise AmbiguousInput(*questions, command=command)
    return added


def _attempt(
    workspace: Workspace, name: str, paths: list[Path], options: dict[str, Any], dry_run: bool
) -> Added:
    """Add a dataset with exactly these options, and stop at the first thing that is ambiguous."""
    root = workspace.root
    unset = replacing.keys_to_unset(options.get("unset", []))
    block = _source_from_options(root, paths, options)
    earlier = _earlier_entry(workspace, name)
    if not earlier and not paths:
        raise CausalmintError(f'Give a FILE: params.yaml has no series "{name}" to keep one from.')
    kept = []
    if earlier:
        given = block
        old = earlier.source.model_dump(mode="json", exclude_defaults=True)
        block = replacing.merged_source(old, given, unset)
        old_graph = earlier.entry["model"].get("graph", {})
        options = replacing.graph_options(old_graph, block, options, unset)
        kept = replacing.describe_kept(old, given, block)

    notes: list[str] = []
    with _explained_by(kept):
        source = pinned(parse(SeriesSource, block, "The options"), root)
        graph = _graph_from_options(options)
        examined, draft = _examine_and_draft(source, graph, root, notes, earlier, unset)
    entry = draft
    if earlier:
        notes += [*_describe_new_hashes(earlier.source, source), *kept]
        entry = _with_edits(draft, earlier, examined.real, unset, notes)
        if earlier.entry["source"].get("layouts") not in (None, draft["source"].get("layouts")):
            notes.append("Warning: source.layouts was found afresh, and has changed.")
    notes += _describe_prior(entry, examined.real)
    for screening in examined.screenings:
        notes += [change.for_owner for change in describe_changes(screening)]
    for warning in all_concerns(examined.real, examined.screenings):
        notes.append(f"Warning: {warning.for_owner}")
    summary = Summary.of(examined.table, source_of_rows(examined.source), examined.real)
    released = _datasets_to_release(workspace, name, notes)

    written = []
    if not dry_run:
        datacard = DATACARD.format(name=name, variables=len(summary.variables))
        written = write_dataset(workspace, name, datacard.encode(), entry, released)
        Draft(
            left_out=[each for each in examined.source.drop if each not in source.drop],
            found=replacing.found_keys(source, examined.source),
            model=draft["model"],
            sample=draft["sample"],
            step_seconds=examined.real.attrs["step_seconds"],
        ).write(root, name)
    return Added(name, summary, list(dict.fromkeys(notes)), entry, written)


@contextmanager
def _explained_by(notes: list[str]) -> Iterator[None]:
    """Add these notes to an error in this block, since they may be its reason."""
    try:
        yield
    except AmbiguousInput:
        raise
    except CausalmintError as error:
        raise CausalmintError("\n".join([str(error), *notes])) from None


def _check_name(workspace: Workspace, name: str, replace: bool) -> None:
    """Refuse a name that is taken, so that other data never take its datacard by accident."""
    check_name(name)
    if name in workspace.own_entries:
        if not replace:
            raise CausalmintError(
                f'params.yaml already has a dataset "{name}". Choose another name, or use '
                "--replace."
            )
    elif name in catalogue.names():
        raise CausalmintError(
            f'The catalogue already has a dataset "{name}". Choose another name.\n'
            f"To start from its entry, run `causalmint copy {name} NEW_NAME`, and use --replace."
        )


def _examine_and_draft(
    source: SeriesSource,
    graph: dict[str, Any] | None,
    root: Path,
    notes: list[str],
    earlier: Earlier | None,
    unset: set[str],
) -> tuple[Examined, dict[str, Any]]:
    """Return what a source holds, with its priors, and the entry that suits it."""
    find = partial(locate, root=root)
    table = read_rows(source, find, notes.append, keep_text=True)
    if earlier:
        before = parse(SeriesSource, earlier.entry["source"], "params.yaml")
        source = replacing.read_as_before(table, source, before, unset, notes)
    earlier_source = earlier.source if earlier else None
    examined = examine(table, source, _unhideable, notes, earlier_source)
    require_unambiguous(examined.screenings)
    with _explained_by(notes):
        real = check_and_add_priors(
            examined.real, examined.table, examined.source, find, notes.append
        )
        draft = _draft_entry(examined.source, real, graph)
        _check_entry(draft, real)
    return dataclasses.replace(examined, real=real), draft


def _unhideable(real: xr.Dataset) -> dict[str, str]:
    """Return the variables that too few subjects have, under the lags that would be drafted."""
    if real.sizes["variable"] < 2 or minimum_group_size(real) == 1:
        return {}
    return too_rare_variables(real, draft_model(real, None)["lags"])


def _draft_entry(
    source: SeriesSource, real: xr.Dataset, graph: dict[str, Any] | None
) -> dict[str, Any]:
    """Return the entry that suits these series, with a prior `graph` if there is one."""
    return {
        "kind": "causaltime",
        "source": source.model_dump(mode="json", exclude_defaults=True),
        "model": draft_model(real, graph),
        "sample": {"count": 480, "length": 40, "seed": 0},
    }


def _check_entry(entry: dict[str, Any], real: xr.Dataset) -> None:
    """Raise what the stages would, if an entry does not suit the series."""
    params = parse(CausalTimeParams, entry, "The options")
    names = real["variable"].values.tolist()
    variable_roles(names, params.model)
    for name in params.model.transforms:
        variable_index(names, name, "model.transforms")
    counterfactual = params.sample.counterfactual
    if counterfactual and counterfactual.target:
        variable_index(names, counterfactual.target, "sample.counterfactual.target")
    learnable_part(real, params.model.lags)


def _describe_prior(entry: dict[str, Any], real: xr.Dataset) -> list[str]:
    """Return a note on the edges of an entry's prior graph, by which a person can check it."""
    graph = parse(CausalTimeParams, entry, "The options").model.graph
    if isinstance(graph, DeepShapGraph | RandomGraphs):
        return []
    names = real["variable"].values.tolist()
    off_diagonal = ~np.eye(len(names), dtype=bool)
    edges = np.argwhere(prior_graph(graph, real) & off_diagonal)
    if not len(edges):
        return ["Warning: the prior has no edge between different variables."]
    examples = [f'"{names[cause]}" -> "{names[effect]}"' for cause, effect in edges[:3]]
    shown = ", ".join(examples)
    return [f"The prior has {len(edges):,} edge(s) between different variables, such as {shown}."]


def _earlier_entry(workspace: Workspace, name: str) -> Earlier | None:
    """Return the entry of this name, if it is one of series.

    params.yaml does not say who chose a value, so whatever differs from `add`'s draft is taken to
    be a person's choice. If no draft was saved, one is made from the source as it is now.
    """
    params = workspace.params.datasets.get(name)
    if not isinstance(params, CausalTimeParams):
        return None
    root = workspace.root
    entry = catalogue.resolve_entry(workspace.own_entries[name], f"datasets.{name}")
    saved_draft = Draft.read(root, name)
    found = saved_draft.found if saved_draft else None
    source = replacing.without_found(params.source, found)
    if saved_draft:
        asked_for = [each for each in source.drop if each not in saved_draft.left_out]
        chosen = source.model_copy(update={"drop": asked_for})
        return Earlier(entry, chosen, saved_draft.model_dump(), saved_draft.step_seconds)
    try:
        find = partial(locate, root=root)
        table = read_rows(pinned(source, root), find, lambda _: None, keep_text=True)
        real = examine(table, source, _unhideable, [], source).real
    except CausalmintError:
        return Earlier(entry, source, None, None)
    if real.sizes["variable"] < 2:
        return Earlier(entry, source, None, None)
    is_learnt = isinstance(params.model.graph, DeepShapGraph | RandomGraphs)
    prior = None if is_learnt else entry["model"]["graph"]
    draft = _draft_entry(source, real, prior)
    chosen = source.model_copy(update={"drop": dropped_by_choice(table, source, _unhideable)})
    return Earlier(entry, chosen, draft, real.attrs["step_seconds"])


def _with_edits(
    draft: dict[str, Any], earlier: Earlier, real: xr.Dataset, unset: set[str], notes: list[str]
) -> dict[str, Any]:
    """Return the draft with what a person changed in `model` and `sample`, where it applies."""
    edits = replacing.find_edits(earlier.entry, earlier.draft or draft)
    edits = {(block, *keys): value for (block, *keys), value in edits.items() if block not in unset}
    if draft["model"]["graph"]["method"] in replacing.PRIOR_OF_METHOD:
        edits.pop(("model", "graph"), None)
    clocks = edits.get(("model", "clocks"))
    step = real.attrs["step_seconds"]
    if isinstance(clocks, dict) and step and earlier.step_seconds:
        scale = earlier.step_seconds / step  # Periods are counted in steps.
        periods = {name: round(period * scale, 6) for name, period in clocks.items()}
        edits["model", "clocks"] = periods
    entry, lost = replacing.apply_edits(draft, edits, partial(_check_entry, real=real))
    kept = [".".join(key) for key in edits if key not in lost]
    if kept:
        notes.append(
            f"Kept what differs from a draft: {', '.join(kept)}. To draft it again, use --unset "
            "model or --unset sample."
        )
    if lost:
        listed = ", ".join(".".join(key) for key in lost)
        notes.append(f"Warning: these no longer apply, and were drafted again: {listed}.")
    return entry


def _describe_new_hashes(old: SeriesSource, new: SeriesSource) -> list[str]:
    """Return a note for each file that was pinned to another hash."""
    pins = {file.path: file.sha256 for file in files_in(old) if file.sha256}
    return [
        f"{file.path} has changed, and is now pinned to its new hash."
        for file in files_in(new)
        if pins.get(file.path, file.sha256) != file.sha256
    ]


def _datasets_to_release(workspace: Workspace, name: str, notes: list[str]) -> list[str]:
    """Return `release.datasets` with the new one, which takes the place of the examples.

    They stay if anyone has changed that list, or has sealed a release of them.
    """
    listed = workspace.params.release.datasets
    if name in listed:
        return listed
    sealed = any((workspace.root / "release").glob("*.dvc"))
    files = files_in([workspace.dataset(each).source for each in listed])
    if listed != EXAMPLES or sealed or not all(file.bundled for file in files):
        return [*listed, name]
    notes.append(f"In release.datasets, {name} replaces the examples {' and '.join(EXAMPLES)}.")
    return [name]


def _graph_from_options(options: dict[str, Any]) -> dict[str, Any] | None:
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


def _source_from_options(root: Path, paths: list[Path], options: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of `source` that the files and the options set."""

    def as_file(path: Path) -> dict[str, Any]:
        if path.absolute().is_relative_to(root.absolute()):
            path = path.absolute().relative_to(root.absolute())
        return {"path": path.as_posix()}

    source = {key: value for key, value in options.items() if value not in (None, [], {})}
    source.pop("within", None)
    source.pop("unset", None)
    source |= _keys_from_missing(source.pop("missing", []))
    source |= _keys_from_real(source.pop("real", []))
    source |= {key: as_file(source[key]) for key in PRIOR_FILES if key in source}
    if "coordinates" in source:
        source["coordinates"] = {"file": source["coordinates"]}
    pattern = _as_pattern(paths)
    if pattern:
        source["files"] = [as_file(pattern.parent) | {"glob": pattern.name}]
    elif paths:
        source["files"] = [as_file(path) for path in paths]
    return source


def _command_line(name: str, paths: list[Path], options: dict[str, Any]) -> str:
    """Return the command that gives `add` these arguments."""
    pattern = _as_pattern(paths)
    if pattern:  # The star is left for the shell to expand.
        suffix = pattern.name.removeprefix("*")
        files = [f"{_as_argument(pattern.parent)}/*{shlex.quote(suffix)}"]
    else:
        files = [_as_argument(path) for path in paths]
    return " ".join(["causalmint add", name, *files, spell_options(options)]).rstrip()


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
