"""Every array and field of every kind is altered in turn. The audit fails, or lists it.

They are found by walking the pinned releases, so a new one is tested as soon as it is pinned.
"""

import contextlib
import copy
import dataclasses
import re
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from huggingface_hub import metadata_load, metadata_save
from safetensors.numpy import save_file

import forging
import systems
from causalmint.errors import CausalmintError
from causalmint.generators.interface import own_kinds
from causalmint.io.documents import load_json, parse, write_json
from causalmint.io.stores import Model, content_digest
from causalmint.release.audit.contents import Released, check_contents
from causalmint.release.audit.pages import check_croissant, check_header
from causalmint.release.audit.replay import Measurements, check_replay
from causalmint.release.audit.report import Audit
from causalmint.release.audit.run import audit, check_promises
from causalmint.release.recipe import Recipe
from causalmint.schema.base import Stored
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.registry import AssessmentFile
from pinned import RELEASES

STORE, HIDDEN, ASSESSMENT = "store.zarr", "model/hidden.zarr", "assessment.json"
MODEL, WEIGHTS = "model/model.json", "model/weights.safetensors"
CARD, CROISSANT = "README.md", "croissant.json"

# All that may pass once altered, and only where the audit lists it. docs/auditing.md says why.
CANNOT_BE_CHECKED = {
    "causaltime": {
        STORE: "warmup|step_seconds",
        MODEL: "held_out_error|importance|explainer|refinement_scores",
        ASSESSMENT: "source|fidelity|long_windows|disclosure",
    },
    "dynamics": {MODEL: "formulas"},
    "acre": {STORE: "image|mask"},
    "observed": {
        STORE: "x|length|start|step|step_seconds|variable|graph|known",
        ASSESSMENT: "source",
    },
    "pairs": {STORE: "x|length|weight|direction|task"},
}
# These are held exactly only where this very version wrote them, as in test_audit.py.
WORDING = {
    STORE: "method",
    CARD: "pretty_name|tags",
    CROISSANT: "description|keywords|rai:dataBiases|rai:dataSocialImpact",
}

PINNED = sorted(manifest.parent for manifest in RELEASES.glob("*/*/manifest.json"))
NEWEST = max(int(release.parent.name) for release in PINNED)


@dataclass(frozen=True)
class Alteration:
    file: str
    path: tuple
    """An array's name, or the keys that lead to a field."""
    how: str
    altered: object
    """The whole content of the file afterwards."""

    @property
    def field(self):
        return ".".join(map(str, self.path))


def other_value(value):
    """One of the same type where there is a type, so that no schema refuses it."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + 1
    if isinstance(value, float):
        return value + 0.25 if value < 0.5 else value / 2
    if isinstance(value, str):
        return f"{value}x"
    return 1.0


def changes_of(value, path=()):
    """Yield a path, a name for the change, and the new value. In a list, the first item alone."""
    if isinstance(value, dict):
        yield (*path, "extra"), "added", copy.deepcopy(next(iter(value.values()), 1))
        for key, each in value.items():
            yield from changes_of(each, (*path, key))
    elif isinstance(value, list):
        yield path, "lengthened", [*value, value[-1] if value else "x"]
        if value:
            yield path, "shortened", value[:-1]
            yield from changes_of(value[0], (*path, 0))
    else:
        yield path, "changed", other_value(value)


def with_value(document, path, value):
    """Return a document that has this value at `path`, and shares all its other parts."""
    key, *deeper = path
    changed = copy.copy(document)
    changed[key] = with_value(document[key], deeper, value) if deeper else value
    return changed


def alterations_of_document(file, document):
    for path, how, value in changes_of(document):
        yield Alteration(file, path, how, with_value(document, path, value))


def with_other_first_value(values):
    values = values.astype(object) if values.dtype.kind in "TU" else values.copy()
    flat = values.reshape(-1)
    if values.dtype == object:
        flat[0] = next((text for text in flat if text != flat[0]), f"{flat[0]}x")
    elif values.dtype.kind == "f":
        flat[np.isfinite(flat).argmax()] += 0.1 + np.nanstd(flat)
    else:
        flat[0] ^= True
    return values


def alterations_of_store(file, data):
    for name, array in data.variables.items():
        assign = data.assign_coords if name in data.coords else data.assign
        changed = with_other_first_value(array.values)
        yield Alteration(
            file, (name,), f"changed {array.dims}", assign({name: (array.dims, changed)})
        )
        yield Alteration(file, (name,), "removed", data.drop_vars(name))
        if array.dtype.kind in "biuf":
            other = np.float32 if array.dtype == np.float64 else np.float64
            retyped = assign({name: (array.dims, array.values.astype(other))})
            yield Alteration(file, (name,), "retyped", retyped)
    extra = {"extra": ("task", np.zeros(data.sizes["task"]))}
    yield Alteration(file, ("extra",), "added as an array", data.assign(extra))
    yield Alteration(file, ("extra",), "added as a coordinate", data.assign_coords(extra))
    for each in alterations_of_document(file, data.attrs):
        altered = data.copy()
        altered.attrs = each.altered
        yield dataclasses.replace(each, altered=altered)


def alterations_of(release, dataset):
    model = dataset.model
    yield from alterations_of_store(STORE, dataset.store.load())
    if model.hidden is not None:
        yield from alterations_of_store(HIDDEN, model.hidden.load())
    yield from alterations_of_document(MODEL, model.description)
    for name in {"extra", *(f"{name.partition('.')[0]}.extra" for name in model.weights)}:
        yield Alteration(WEIGHTS, (name,), "added", model.weights | {name: np.zeros(1)})
    yield from alterations_of_document(ASSESSMENT, dataset.figures)
    yield from alterations_of_document(CARD, metadata_load(release / CARD))
    yield from alterations_of_document(CROISSANT, load_json(release / CROISSANT))


class InMemory:
    """The audit's checks that look at no hash. They are all that a forger has to get past."""

    def __init__(self, release, name, tmp_path):
        self.release, self.recipe = release, Recipe.read(release / "recipe")
        self.dataset = Released.read(release / name, self.recipe)
        self.measured = Measurements(self.dataset)
        self.pages = {
            CARD: (check_header, metadata_load(release / CARD)),
            CROISSANT: (check_croissant, load_json(release / CROISSANT)),
        }

    @staticmethod
    def identity(alteration):
        return alteration.file, alteration.path, alteration.how

    def audit(self, alteration):
        result, name = Audit("forged"), self.dataset.name
        if alteration and alteration.file in self.pages:
            compare, honest = self.pages[alteration.file]
            result.run("card", lambda check: compare(check, alteration.altered, honest, False))
        else:
            result.run("all", lambda check: self._check(check, alteration), name)
        return result

    def _check(self, check, alteration):
        honest = self.dataset
        parts = {
            STORE: honest.store,
            HIDDEN: honest.model.hidden,
            MODEL: honest.model.description,
            WEIGHTS: honest.model.weights,
            ASSESSMENT: honest.figures,
        }
        if alteration:
            parts[alteration.file] = alteration.altered
        store, measured = parts[STORE], self.measured
        if store is not honest.store and alteration.how.startswith("changed ("):
            parts[ASSESSMENT] |= forging.figures_of(store)
        parse(StoreAttributes, store.attrs, STORE)
        parse(honest.generator.model_document, parts[MODEL], MODEL)
        if parts[HIDDEN] is not None:
            parse(Stored, parts[HIDDEN].attrs, HIDDEN)
        dataset = dataclasses.replace(
            honest,
            store=store,
            model=Model(parts[MODEL], parts[WEIGHTS], parts[HIDDEN]),
            assessment=parse(AssessmentFile, parts[ASSESSMENT], ASSESSMENT).root,
        )
        if not alteration or alteration.file != ASSESSMENT:
            measured = Measurements(dataset)
        elif dataset.assessment.content_digest != content_digest(store):
            raise CausalmintError("The check of values compares the digests.")
        check_promises(check, dataset.name, self.recipe, parts[MODEL], store)
        if not check.faults:
            check_contents(check, dataset)
        if not check.faults:
            check_replay(check, dataset, measured)


class OnDisk:
    """The whole audit of a release in which every derived file and hash was made again."""

    def __init__(self, release, name, tmp_path):
        self.release = forging.one_dataset(release, name, tmp_path / name).parent
        self.dataset = Released.read(self.release / name, Recipe.read(self.release / "recipe"))
        self.forged = tmp_path / "forged"

    @staticmethod
    def identity(alteration):
        """It is slow, so one alteration stands for each array and each outermost field."""
        return alteration.file, alteration.path[0]

    def audit(self, alteration):
        shutil.rmtree(self.forged, ignore_errors=True)
        shutil.copytree(self.release, self.forged)
        if alteration:
            self._write(alteration)
            forging.redo_hashes(self.forged)
        return audit(str(self.forged), replay=True)

    def _write(self, alteration):
        folder, file, altered = self.forged / self.dataset.name, alteration.file, alteration.altered
        if file == CARD:
            metadata_save(self.forged / file, altered)
            return
        if file == CROISSANT:
            write_json(self.forged / file, altered)
            return
        if file in (STORE, HIDDEN):
            forging.save_store(folder / file, altered)
        elif file == WEIGHTS:
            save_file(altered, folder / file)
        else:
            write_json(folder / file, altered)
        with contextlib.suppress(Exception):  # nothing can be derived from an invalid document
            if file == STORE:
                forging.redo_figures(folder)
            forging.redo_pages(self.forged)


OF_THE_FIRST_PROTOCOL = (
    r"difficulty\.(.*\.(low|high|p|adjusted_p|significant)|.*\.lagged_\w+\..*"
    r"|protocol\.(resampled|test|summary))"
)


def is_admitted(alteration, result, kind):
    """Whether the audit lists the altered thing as unchecked, and has good reason to."""
    if alteration.how in ("removed", "retyped"):
        return False
    if re.fullmatch(OF_THE_FIRST_PROTOCOL, alteration.field):
        return any("earlier protocol" in each["reason"] for each in result.as_json()["unchecked"])
    reasons = [CANNOT_BE_CHECKED[kind].get(alteration.file), WORDING.get(alteration.file)]
    if not any(reason and re.fullmatch(reason, alteration.path[0]) for reason in reasons):
        return False
    printed = "\n".join(result.lines()).partition("Not checked")[2]
    return any(
        each["file"].endswith(alteration.file)
        and each["field"] == alteration.path[0]
        and not each["aspect"]
        and each["field"] in printed
        for each in result.as_json()["unchecked"]
    )


def cases():
    for release in PINNED:
        version, kind = int(release.parent.name), release.name
        slow_kinds = ["acre_small", "dynamics", "dynamics_rings", "dynamics_tuned", "pairs_flat"]
        slow_kinds += ["causaltime_chosen", "causaltime_later", "causaltime_suite"]
        is_quick = version == NEWEST and kind not in slow_kinds
        marks = [] if is_quick else [pytest.mark.slow]
        yield pytest.param(release, InMemory, id=f"{version}-{kind}", marks=marks)
        if version == NEWEST:
            yield pytest.param(
                release, OnDisk, id=f"{version}-{kind}-whole", marks=pytest.mark.slowest
            )


@pytest.mark.parametrize(("release", "auditor"), list(cases()))
def test_whatever_is_altered_fails_the_audit_or_is_listed_as_unchecked(release, auditor, tmp_path):
    walk(release, auditor, tmp_path)


@pytest.mark.slow
def test_so_does_whatever_is_altered_in_a_system_given_as_formulas(tmp_path):
    """It is built afresh, so its store also has `time_steps`."""
    walk(systems.build_example(tmp_path / "workspace").candidate, InMemory, tmp_path)


def walk(release, auditor, tmp_path):
    """Alter each array and field of a release in turn, and fail if the audit misses any."""
    seen, unnoticed = set(), []
    for name, entry in load_json(release / "manifest.json")["datasets"].items():
        audited = auditor(release, name, tmp_path)
        honest = audited.audit(None)
        assert honest.passed, honest.lines(failed_only=True)
        for alteration in alterations_of(audited.release, audited.dataset):
            if auditor.identity(alteration) in seen:
                continue
            seen.add(auditor.identity(alteration))
            if is_admitted(alteration, honest, entry["kind"]):
                continue
            result = audited.audit(alteration)
            if result.passed and not is_admitted(alteration, result, entry["kind"]):
                unnoticed.append(f"{name}/{alteration.file}: {alteration.field} {alteration.how}")
    assert unnoticed == []
    assert {identity[0] for identity in seen} >= {
        STORE,
        MODEL,
        WEIGHTS,
        ASSESSMENT,
        CARD,
        CROISSANT,
    }


def test_every_kind_is_walked():
    walked = {
        entry["kind"]
        for release in PINNED
        for entry in load_json(release / "manifest.json")["datasets"].values()
    }
    assert walked == set(own_kinds()) == CANNOT_BE_CHECKED.keys()
