"""`causalmint add` turns a person's files into an entry of params.yaml and a datacard.

The options become the entry's block `source`. The files are then read and examined, which completes
that block, and a `model` that suits the series is drafted. `replacing` says what `--replace` keeps.
With `--observed` no model is drafted, and the entry releases the table itself.
"""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.draft import draft_lags, draft_model
from causalmint.generators.causaltime.draft_edits import carried_over
from causalmint.generators.causaltime.draft_suite import as_suite, describe_suite
from causalmint.generators.causaltime.harmonics import check_harmonics
from causalmint.generators.causaltime.params import (
    BY_LAG,
    CausalTimeParams,
    DeepShapGraph,
    RandomGraphs,
    variable_roles,
)
from causalmint.generators.causaltime.source import (
    learnable_part,
    prior_graph,
    too_rare_variables,
    variable_index,
)
from causalmint.generators.observed.system_params import ObservedParams, TableSource
from causalmint.generators.observed.system_source import truth_of_table
from causalmint.io.documents import parse
from causalmint.pipeline import catalogue, replacing
from causalmint.pipeline.add_options import command_line, graph_from_options, source_from_options
from causalmint.pipeline.add_people import refuse_people
from causalmint.pipeline.draft_card import draft_datacard, draft_observed_datacard
from causalmint.pipeline.editing import check_name, write_dataset
from causalmint.pipeline.replacing import Draft
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.sources import SeriesSource, files_in
from causalmint.tables.cells import Mask
from causalmint.tables.episodes import minimum_group_size
from causalmint.tables.files import locate, pinned
from causalmint.tables.ingest import all_concerns, check_and_add_priors, read_rows, source_of_rows
from causalmint.tables.questions import AmbiguousInput, asking_all_at_once
from causalmint.tables.screening import describe_changes, require_unambiguous
from causalmint.tables.summary import Examined, Summary, Unlearnable, dropped_by_choice, examine

EXAMPLES = ["weather", "weather_direct"]
"""A new workspace builds these until a dataset is added."""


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
        lines = [*self.summary.lines(), f"Model:     {self._describe_model()}"]
        if self.notes:
            lines += ["", *sorted(self.notes, key=lambda note: note.startswith("Warning"))]
        if not self.written:
            return [*lines, "", "This was a dry run, and changed nothing."]
        return [*lines, "", f"Wrote {' and '.join(self.written)}. `dvc repro` builds {self.name}."]

    def _describe_model(self) -> str:
        if self.entry["kind"] == "observed":
            return "none, since the real rows are released with their known graph"
        model = CausalTimeParams.model_validate(self.entry).model
        clocks = ", ".join(f"{name} ({period:g} steps)" for name, period in model.clocks.items())
        graphs = f"a graph by {model.graph.method}"
        if model.tasks > 1:
            graphs = f"{model.tasks} random graphs"
        if model.same_step:
            graphs += f", {model.same_step:.0%} of the edges within a step"
        return f"{graphs}, {model.lags} lags; clocks: {clocks or 'none'}"


@dataclass(frozen=True)
class Earlier:
    """This is the entry that is being replaced, with what `add` itself chose in it."""

    entry: dict[str, Any]
    source: SeriesSource
    """The source without what `add` found or left out, since it decides on those again."""
    draft: dict[str, Any] | None
    """What `add` drafted for that source, if that is known."""
    step_seconds: float | None

    @property
    def is_suite(self) -> bool:
        """Whether `add` drafted it as a suite. Random graphs that a person chose are an edit."""
        return self.draft is not None and self.draft["model"]["graph"]["method"] == "random"


def add_dataset(
    workspace: Workspace,
    name: str,
    paths: list[Path],
    options: dict[str, Any],
    replace: bool = False,
    dry_run: bool = False,
) -> Added:
    """Examine a source, and write its entry and a datacard.

    `options` are keys of `source`, with paths for the graphs, and `within`, `suite`, `observed` and
    `unset`. All open questions are raised together.
    """
    _check_name(workspace, name, replace)
    _check_kind(workspace, name, options)
    attempt = _attempt_observed if options.get("observed") else _attempt
    flags = {"replace": replace, "dry_run": dry_run}
    return asking_all_at_once(
        lambda tried, is_trial: attempt(workspace, name, paths, tried, dry_run or is_trial),
        options,
        lambda answered: command_line(f"add {name}", paths, answered | flags),
    )


def _attempt(
    workspace: Workspace, name: str, paths: list[Path], options: dict[str, Any], dry_run: bool
) -> Added:
    """Add a dataset with exactly these options, and stop at the first thing that is ambiguous."""
    root = workspace.root
    unset = replacing.keys_to_unset(options.get("unset", []))
    given = source_from_options(root, paths, options)
    earlier = _earlier_entry(workspace, name)
    if not earlier and not paths:
        raise CausalmintError(f'Give a FILE: params.yaml has no series "{name}" to keep one from.')
    is_suite = bool(options.get("suite"))
    block, kept = _with_earlier_source(given, earlier, unset)
    if earlier:
        old_graph = earlier.entry["model"].get("graph", {})
        options = replacing.graph_options(old_graph, block, options, unset)
        if earlier.is_suite and not is_suite and "suite" not in unset:
            is_suite = True
            kept.append("Kept --suite. `--unset suite` drafts one graph instead.")

    notes: list[str] = []
    with _explained_by(kept):
        source = pinned(parse(SeriesSource, block, "The options"), root)
        graph = graph_from_options(options)
        if is_suite and graph:
            raise CausalmintError(
                "--suite draws many graphs, and a prior gives just one. Leave out one of the two.\n"
                "To have both, add the table again under another name."
            )
        examined, draft = _examine_and_draft(source, graph, root, notes, earlier, unset)
    if is_suite:
        draft = as_suite(draft, examined.real)
    entry = draft
    if earlier:
        notes += [*_describe_new_hashes(earlier.source, source), *kept]
        entry = _with_edits(draft, earlier, examined.real, unset, notes)
        if earlier.entry["source"].get("layouts") not in (None, draft["source"].get("layouts")):
            notes.append("Warning: source.layouts was found afresh, and has changed.")
        if is_suite != earlier.is_suite and workspace.own_datacard_path(name).exists():
            notes.append(
                f"Warning: datacards/{name}.yaml was kept, and the number of graphs has changed. "
                "Check what it says, or remove it and run this again."
            )
    notes += _describe_prior(entry, examined.real)
    if is_suite:
        params = parse(CausalTimeParams, entry, "The options")
        notes += describe_suite(params, examined.real.sizes["variable"])
    for screening in examined.screenings:
        notes += [change.for_owner for change in describe_changes(screening)]
    for warning in all_concerns(examined.real, examined.screenings):
        notes.append(f"Warning: {warning.for_owner}")
    summary = Summary.of(examined.table, source_of_rows(examined.source), examined.real)
    released = _datasets_to_release(workspace, name, notes)

    written = []
    if not dry_run:
        datacard = draft_datacard(name, len(summary.variables), entry, is_suite)
        written = write_dataset(workspace, name, datacard.encode(), entry, released)
        _record_of_draft(source, examined, draft).write(root, name)
    return Added(name, summary, list(dict.fromkeys(notes)), entry, written)


def _attempt_observed(
    workspace: Workspace, name: str, paths: list[Path], options: dict[str, Any], dry_run: bool
) -> Added:
    """Do what `_attempt` does, for a table that is released as it is with its known graph."""
    root = workspace.root
    unset = replacing.keys_to_unset(options.get("unset", []))
    given = source_from_options(root, paths, options)
    earlier = _earlier_entry(workspace, name)
    if not earlier and not paths:
        raise CausalmintError(f'Give a FILE: params.yaml has no table "{name}" to keep one from.')
    block, notes = _with_earlier_source(given, earlier, unset)
    if bool(block.get("edges")) == bool(block.get("matrix")):
        raise CausalmintError(
            "--observed needs the table's known graph. Give it with one of --edges and --matrix."
        )

    find = partial(locate, root=root)
    with _explained_by(list(notes)):
        source = pinned(parse(TableSource, {"system": name} | block, "The options"), root)
        examined = _examine(source, root, notes, earlier, unset, unlearnable=lambda _: {})
        table = examined.table
        names = examined.real["variable"].values.tolist()
        assert isinstance(examined.source, TableSource)
        refuse_people(workspace, name, examined.source, table.labels, names)
        without_graph = examined.source.without_graph()
        real = check_and_add_priors(examined.real, table, without_graph, find, notes.append)
        graph, known = truth_of_table(examined.source, table, real, find, notes.append)
    draft = {
        "kind": "observed",
        "source": examined.source.model_dump(mode="json", exclude_defaults=True),
        "model": {},
        "sample": {},
    }
    entry = draft
    if earlier:
        notes += _describe_new_hashes(earlier.source, source)
        if "sample" not in unset:
            entry = draft | {"sample": earlier.entry["sample"]}
    notes.append(
        f"The graph has {_describe_edges(graph, names)}. "
        f"{int((~known).sum()) - len(names):,} ordered pair(s) are open, and are not scored."
    )
    for screening in examined.screenings:
        notes += [change.for_owner for change in describe_changes(screening)]
    notes.append("Warning: a release of this dataset publishes the table's real values.")
    summary = Summary.of(table, examined.source, real)
    released = _datasets_to_release(workspace, name, notes)

    written = []
    if not dry_run:
        datacard = draft_observed_datacard(name, len(names))
        written = write_dataset(workspace, name, datacard.encode(), entry, released)
        _record_of_draft(source, examined, draft).write(root, name)
    return Added(name, summary, list(dict.fromkeys(notes)), entry, written)


def _with_earlier_source(
    given: dict[str, Any], earlier: Earlier | None, unset: set[str]
) -> tuple[dict[str, Any], list[str]]:
    """Complete a block `source` from the entry that it replaces, and say what was kept."""
    if not earlier:
        return given, []
    old = earlier.source.model_dump(mode="json", exclude_defaults=True)
    block = replacing.merged_source(old, given, unset)
    return block, replacing.describe_kept(old, given, block)


def _record_of_draft(source: SeriesSource, examined: Examined, draft: dict[str, Any]) -> Draft:
    """Return what `add` chose by itself, given the `source` that the options made."""
    return Draft(
        left_out=[each for each in examined.source.drop if each not in source.drop],
        found=replacing.found_keys(source, examined.source),
        model=draft["model"],
        sample=draft["sample"],
        step_seconds=examined.real.attrs["step_seconds"],
    )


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


def _check_kind(workspace: Workspace, name: str, options: dict[str, Any]) -> None:
    """Refuse what does not go with `--observed`, which must be typed each time that it is meant.

    A datacard that was written for generated data must not pass to the real rows, or the reverse.
    """
    earlier = workspace.params.datasets[name].kind if name in workspace.own_entries else None
    if not options.get("observed"):
        if options.get("open_pairs"):
            raise CausalmintError("--open-pairs is for --observed. A generator's graph has none.")
        if earlier == "observed":
            raise CausalmintError(
                f"{name} releases real rows. To replace it, give --observed again.\n"
                "For generated data, choose another name."
            )
        return
    if earlier not in (None, "observed"):
        raise CausalmintError(
            f"{name} is of the kind {earlier}, and its datacard was not written for a release of "
            "the real rows.\nChoose another name."
        )
    for key in ("suite", "coordinates", "distances", "within"):
        if options.get(key) is not None:
            raise CausalmintError(
                f"--{key} is for generated data, and --observed releases the real rows with their "
                "known graph. Leave out one of the two."
            )


def _examine(
    source: SeriesSource,
    root: Path,
    notes: list[str],
    earlier: Earlier | None,
    unset: set[str],
    unlearnable: Unlearnable,
) -> Examined:
    """Return what a source holds, read as any `earlier` entry read it."""
    table = read_rows(source, partial(locate, root=root), notes.append, keep_text=True)
    if earlier:
        before = parse(type(source), earlier.entry["source"], "params.yaml")
        source = replacing.read_as_before(table, source, before, unset, notes)
    earlier_source = earlier.source if earlier else None
    examined = examine(table, source, unlearnable, notes, earlier_source)
    require_unambiguous(examined.screenings)
    return examined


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
    examined = _examine(source, root, notes, earlier, unset, _unhideable)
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
    return too_rare_variables(real, draft_lags(real))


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
    check_harmonics(params.model, real)


def _describe_prior(entry: dict[str, Any], real: xr.Dataset) -> list[str]:
    """Return a note on the edges of an entry's prior graph, by which a person can check it."""
    graph = parse(CausalTimeParams, entry, "The options").model.graph
    if isinstance(graph, DeepShapGraph | RandomGraphs):
        return []
    names = real["variable"].values.tolist()
    off_diagonal = ~np.eye(len(names), dtype=bool)
    edges = prior_graph(graph, real) & off_diagonal
    if not edges.any():
        return ["Warning: the prior has no edge between different variables."]
    return [f"The prior has {_describe_edges(edges, names)}."]


def _describe_edges(graph: Mask, names: list[str]) -> str:
    """Count the edges of (cause, effect), which has no self-edges, and name the first few."""
    edges = np.argwhere(graph)
    examples = [f'"{names[cause]}" -> "{names[effect]}"' for cause, effect in edges[:3]]
    return f"{len(edges):,} edge(s) between different variables, such as {', '.join(examples)}"


def _earlier_entry(workspace: Workspace, name: str) -> Earlier | None:
    """Return the entry of this name, if it is one of series.

    params.yaml does not say who chose a value, so whatever differs from `add`'s draft is taken to
    be a person's choice. If no draft was saved, one is made from the source as it is now.
    """
    params = workspace.params.datasets.get(name)
    if not isinstance(params, CausalTimeParams | ObservedParams):
        return None
    if not isinstance(params.source, SeriesSource):  # It names a publisher's files.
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
    if isinstance(params, ObservedParams):
        return Earlier(entry, source, None, None)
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
    if (draft["model"]["graph"]["method"] == "random") != earlier.is_suite:
        # The graphs and the samples' shape are what was asked to change.
        for key in (("model", "graph"), ("sample", "count"), ("sample", "length")):
            edits.pop(key, None)
    edits = _making_way(draft, edits) | edits
    step = real.attrs["step_seconds"]
    scale = earlier.step_seconds / step if step and earlier.step_seconds else 1
    drafted_before = earlier.draft["model"] if earlier.draft else None
    edits = carried_over(edits, draft["model"], drafted_before, scale)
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


def _making_way(draft: dict[str, Any], edits: dict[replacing.Key, Any]) -> dict[replacing.Key, Any]:
    """Return the deletion of each drafted key that a person's mode or network cannot have."""
    is_plain = (
        edits.get(("model", "mode")) not in ("residual", "masked")
        and edits.get(("model", "network", "backbone")) not in ("lstm", "transformer")
        and edits.get(("model", "network", "sharing")) != "encoder"
    )
    if is_plain:
        return {}
    return {("model", key): replacing.DELETED for key in BY_LAG if key in draft["model"]}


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
