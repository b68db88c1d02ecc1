"""`causalmint add`: from a person's files to an entry in params.yaml and a datacard.

The options of `causalmint add`, as blocks of params.yaml.
"""

import dataclasses
import re
import shlex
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
    check_learnable,
    prior_graph,
    unhideable,
    variable_index,
)
from causalmint.io.documents import parse
from causalmint.pipeline import catalogue, replacing
from causalmint.pipeline.editing import check_name, write_dataset
from causalmint.pipeline.replacing import GRAPH_FILES, PRIOR_FILES, Draft
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.sources import File, SeriesSource, files_in
from causalmint.tables.doubts import Doubts, Question, combined, spell_options
from causalmint.tables.episodes import crowd_of
from causalmint.tables.files import locate, members, pinned
from causalmint.tables.ingest import as_rows, completed, doubtful, read_rows
from causalmint.tables.screening import changes, require_no_doubt
from causalmint.tables.summary import Examined, Summary, dropped_by_choice, examine

MOST_LISTED = 10
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")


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


MOST_QUESTIONS = 1000
EXAMPLES = ["weather", "weather_direct"]
"""What a new workspace builds until a dataset is added."""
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
    name: str
    summary: Summary
    notes: list[str]
    entry: dict[str, Any]
    written: list[str]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[str]:
        model = CausalTimeParams.model_validate(self.entry).model
        graph, clocks = model.graph.method, ", ".join(model.clocks) or "none"
        return [
            *self.summary.lines(),
            f"Model:     a graph by {graph}, {model.lags} lags; clocks: {clocks}",
            *([""] if self.notes else []),
            *sorted(self.notes, key=lambda note: note.startswith("Warning")),
            "",
            f"Wrote {' and '.join(self.written)}. `dvc repro` builds {self.name}."
            if self.written
            else "This was a dry run, and changed nothing.",
        ]


@dataclass(frozen=True)
class Earlier:
    """The entry that is being replaced, and which parts of it were `add`'s own choices."""

    entry: dict[str, Any]
    source: SeriesSource
    """Without what `add` found or left out by itself, since it decides on those again."""
    draft: dict[str, Any] | None
    """What `add` drafted for that source, if that is known."""
    step_seconds: float | None


def add(
    workspace: Workspace,
    name: str,
    paths: list[Path],
    options: dict[str, Any],
    replace: bool = False,
    dry_run: bool = False,
) -> Added:
    """Examine a source, and write its entry and a datacard.

    `options` are keys of `source`, with paths for the priors, and `within` and `unset`. One doubt
    can hide the next, so each gets its likeliest answer until none is left. All are then raised.
    """
    _check_name(workspace, name, replace)
    questions: list[Question] = []
    while True:
        try:
            added = _add(workspace, name, paths, options, dry_run or bool(questions))
            break
        except Doubts as doubts:
            answered = combined(options, *(question.likeliest for question in doubts.questions))
            questions += [each for each in doubts.questions if each not in questions]
            if answered == options or len(questions) > MOST_QUESTIONS:
                raise Doubts(*questions) from None
            options = answered
        except CausalmintError as error:
            if not questions:
                raise
            remaining = f"With the first answer to each, this remains:\n{error}"
            raise CausalmintError(f"{Doubts(*questions)}\n{remaining}") from None
    if questions:
        command = command_line(name, paths, options | {"replace": replace, "dry_run": dry_run})
        raise Doubts(*questions, command=command)
    return added


def _add(
    workspace: Workspace, name: str, paths: list[Path], options: dict[str, Any], dry_run: bool
) -> Added:
    root, notes = workspace.root, list[str]()
    unset = replacing.keys_to_unset(options.get("unset", []))
    given = source_of(root, paths, options)
    earlier = _earlier(workspace, name)
    if not earlier and not paths:
        raise CausalmintError(f'Give a FILE: params.yaml has no series "{name}" to keep one from.')
    block, kept = given, []
    if earlier:
        old = earlier.source.model_dump(mode="json", exclude_defaults=True)
        block = replacing.merged_source(old, given, unset)
        old_graph = earlier.entry["model"].get("graph", {})
        options = replacing.graph_options(old_graph, block, options, unset)
        kept = replacing.say_kept(old, given, block)
    try:
        source = pinned(parse(SeriesSource, block, "The options"), root)
        examined, draft = _drafted(source, graph_of(options), root, notes, earlier, unset)
    except Doubts:
        raise
    except CausalmintError as error:
        raise CausalmintError("\n".join([str(error), *kept])) from None
    entry = draft
    if earlier:
        notes += [*_say_accepted(earlier.source, source), *kept]
        entry = _with_edits(draft, earlier, examined.real, unset, notes)
        if earlier.entry["source"].get("layouts") not in (None, draft["source"].get("layouts")):
            notes.append("Warning: source.layouts was found afresh, and has changed.")
    notes += _describe_prior(entry, examined.real)
    notes += [change.for_owner for each in examined.screenings for change in changes(each)]
    notes += [f"Warning: {each.for_owner}" for each in doubtful(examined.real, examined.screenings)]
    summary = Summary.of(examined.table, as_rows(examined.source), examined.real)
    released = _released(workspace, name, notes)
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


def _check_name(workspace: Workspace, name: str, replace: bool) -> None:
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


def _drafted(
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
        source = replacing.as_before(table, source, before, unset, notes)
    examined = examine(table, source, _unhideable, notes, earlier.source if earlier else None)
    require_no_doubt(examined.screenings)
    try:
        real = completed(examined.real, examined.table, examined.source, find, notes.append)
        draft = _draft(examined.source, real, graph)
        _check(draft, real)
    except Doubts:
        raise
    except CausalmintError as error:  # what was left out may be the reason
        raise CausalmintError("\n".join([str(error), *notes])) from None
    return dataclasses.replace(examined, real=real), draft


def _unhideable(real: xr.Dataset) -> dict[str, str]:
    """Return the variables that too few subjects have, under the lags that would be drafted."""
    if real.sizes["variable"] < 2 or crowd_of(real) == 1:
        return {}
    return unhideable(real, draft_model(real, None)["lags"])


def _draft(source: SeriesSource, real: xr.Dataset, graph: dict[str, Any] | None) -> dict[str, Any]:
    return {
        "kind": "causaltime",
        "source": source.model_dump(mode="json", exclude_defaults=True),
        "model": draft_model(real, graph),
        "sample": {"count": 480, "length": 40, "seed": 0},
    }


def _check(entry: dict[str, Any], real: xr.Dataset) -> None:
    """Raise what the stages would, if an entry does not suit the series."""
    params = parse(CausalTimeParams, entry, "The options")
    names = real["variable"].values.tolist()
    variable_roles(names, params.model)
    for name in params.model.transforms:
        variable_index(names, name, "model.transforms")
    twins = params.sample.counterfactual
    if twins and twins.target:
        variable_index(names, twins.target, "sample.counterfactual.target")
    check_learnable(real, params.model.lags)


def _describe_prior(entry: dict[str, Any], real: xr.Dataset) -> list[str]:
    graph = parse(CausalTimeParams, entry, "The options").model.graph
    if isinstance(graph, DeepShapGraph | RandomGraphs):
        return []
    names = real["variable"].values.tolist()
    edges = np.argwhere(prior_graph(graph, real) & ~np.eye(len(names), dtype=bool))
    if not len(edges):
        return ["Warning: the prior has no edge between different variables."]
    shown = ", ".join(f'"{names[cause]}" -> "{names[effect]}"' for cause, effect in edges[:3])
    return [f"The prior has {len(edges):,} edge(s) between different variables, such as {shown}."]


def _earlier(workspace: Workspace, name: str) -> Earlier | None:
    """Return the entry of this name, if it is one of series.

    params.yaml does not say who chose a value, so whatever differs from `add`'s draft is taken to
    be a person's choice. If no draft was saved, one is made from the source as it is now.
    """
    params = workspace.params.datasets.get(name)
    if not isinstance(params, CausalTimeParams):
        return None
    root, source = workspace.root, params.source
    entry = catalogue.resolve_entry(workspace.own_entries[name], f"datasets.{name}")
    saved_draft = Draft.read(root, name)
    source = replacing.without_found(source, saved_draft.found if saved_draft else None)
    if saved_draft:
        asked_for = [each for each in source.drop if each not in saved_draft.left_out]
        chosen = source.model_copy(update={"drop": asked_for})
        return Earlier(entry, chosen, saved_draft.model_dump(), saved_draft.step_seconds)
    is_learnt = isinstance(params.model.graph, DeepShapGraph | RandomGraphs)
    try:
        table = read_rows(pinned(source, root), partial(locate, root=root), lambda _: None, True)
        real = examine(table, source, _unhideable, [], source).real
    except CausalmintError:
        return Earlier(entry, source, None, None)
    if real.sizes["variable"] < 2:
        return Earlier(entry, source, None, None)
    draft = _draft(source, real, None if is_learnt else entry["model"]["graph"])
    chosen = source.model_copy(update={"drop": dropped_by_choice(table, source, _unhideable)})
    return Earlier(entry, chosen, draft, real.attrs["step_seconds"])


def _with_edits(
    draft: dict[str, Any], earlier: Earlier, real: xr.Dataset, unset: set[str], notes: list[str]
) -> dict[str, Any]:
    """Return the draft with what a person changed in `model` and `sample`, where it applies."""
    edits = replacing.edits(earlier.entry, earlier.draft or draft)
    edits = {key: value for key, value in edits.items() if key[0] not in unset}
    if draft["model"]["graph"]["method"] in replacing.PRIOR_OF_METHOD:
        edits.pop(("model", "graph"), None)
    clocks, step = edits.get(("model", "clocks")), real.attrs["step_seconds"]
    if isinstance(clocks, dict) and step and earlier.step_seconds:
        scale = earlier.step_seconds / step  # periods are counted in steps
        edits["model", "clocks"] = {name: round(each * scale, 6) for name, each in clocks.items()}
    entry, lost = replacing.with_edits(draft, edits, partial(_check, real=real))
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


def _say_accepted(old: SeriesSource, new: SeriesSource) -> list[str]:
    pins = {file.path: file.sha256 for file in files_in(old) if file.sha256}
    return [
        f"{file.path} has changed, and is now pinned to its new hash."
        for file in files_in(new)
        if pins.get(file.path, file.sha256) != file.sha256
    ]


def _released(workspace: Workspace, name: str, notes: list[str]) -> list[str]:
    """Return `release.datasets` with the new one, which takes the place of the examples.

    They stay if anyone has changed that list, or has sealed a release of them.
    """
    listed = workspace.params.release.datasets
    if name in listed:
        return listed
    sealed = any((workspace.root / "release").glob("*.dvc"))
    files = [file for each in listed for file in files_in(workspace.dataset(each).source)]
    if listed != EXAMPLES or sealed or not all(file.bundled for file in files):
        return [*listed, name]
    notes.append(f"In release.datasets, {name} replaces the examples {' and '.join(EXAMPLES)}.")
    return [name]
