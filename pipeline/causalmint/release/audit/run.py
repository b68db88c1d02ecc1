"""The audit of a whole release, in the order in which trust is built.

The chain of hashes from a dataset's source files to what is released.

The files that a release may hold.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xarray as xr
from securesystemslib.signer import Key

from causalmint.generators.interface import (
    NEEDS_SOURCE,
    SAID_BY_PEOPLE,
    Unchecked,
    generator_of,
)
from causalmint.io.documents import load_json, read_json
from causalmint.io.hashing import hash_path, is_clutter
from causalmint.io.stores import DESCRIPTION, WEIGHTS, open_store
from causalmint.progress import say
from causalmint.release.audit.contents import (
    Released,
    check_contents,
    check_schemas,
    check_values,
    ran_this_code,
)
from causalmint.release.audit.pages import DATASHEET, check_card, check_pages
from causalmint.release.audit.report import Audit, Check
from causalmint.release.hub.client import (
    fetch,
    fetch_manifest,
    files_at,
    look_up,
    moved,
    remember,
    remembered,
)
from causalmint.release.loading import hub_address, version_fault
from causalmint.release.manifest import file_faults, read_manifest
from causalmint.release.recipe import Recipe
from causalmint.release.signing import (
    describe_statement,
    read_provenance,
    recipe_faults,
    signature_fault,
    subject_faults,
)
from causalmint.schema.layout import (
    ASSESSMENT,
    CARD,
    CROISSANT,
    HIDDEN,
    MANIFEST,
    MODEL,
    PROVENANCE,
    RELEASED_OUTPUTS,
    REPORT,
    SOURCE,
    STORE,
)
from causalmint.schema.params import SPLITS
from causalmint.schema.release import (
    BLOCKS,
    STAGES,
    DatasetEntry,
    HubCommit,
    Manifest,
    Stage,
    StageRecord,
)
from causalmint.schema.sources import files_in
from causalmint.schema.stores import StoreAttributes

TABLE = re.compile(rf"({'|'.join(SPLITS)})-[0-9]{{5}}\.parquet")


def layout_faults(manifest: Manifest) -> list[str]:
    """Name each listed file that no check would read. The files of a store are checked with it."""
    known = {CARD, CROISSANT, "recipe/params.yaml", "recipe/stages/package.json"}
    stores = []
    for name in manifest.datasets:
        own = (ASSESSMENT, REPORT, DATASHEET, f"{MODEL}/{DESCRIPTION}", f"{MODEL}/{WEIGHTS}")
        known |= {f"{name}/{file}" for file in own}
        known |= {f"recipe/stages/{name}/{stage}.json" for stage in STAGES[:-1]}
        known.add(f"recipe/datacards/{name}.yaml")
        stores += [f"{name}/{STORE}/", f"{name}/{MODEL}/{HIDDEN}/"]
    faults = []
    for path in sorted(manifest.files.keys() - known):
        folder, _, file = path.partition("/")
        is_table = folder in manifest.datasets and TABLE.fullmatch(file)
        in_store = path.startswith(tuple(stores)) and not is_clutter(path)
        if not (is_table or in_store):
            faults.append(f"{path} is not part of a release's layout.")
    return faults


MUST_READ: dict[Stage, set[str]] = {"fit": {SOURCE}, "generate": {MODEL}, "assess": {MODEL, STORE}}
SOURCES_SHOWN = 5


def check_lineage(check: Check, folder: Path, recipe: Recipe) -> None:
    name, written = folder.name, dict[str, str]()
    params = recipe.params["datasets"][name]
    _check_sources(check, recipe, name)
    for stage, record in recipe.records[name].items():
        check.findings += _describe(record)
        expected = params[BLOCKS[stage]] if stage in BLOCKS else recipe.datacards[name]
        if record.stage != stage or record.params != expected:
            check.faults.append(f"{stage} did not run with the recipe's params and datacard.")
        check.faults += [
            f"{stage} did not read the {file} that the stage before it wrote."
            for file in sorted(record.inputs.keys() | MUST_READ.get(stage, set()))
            if file not in written or record.inputs.get(file) != written[file]
        ]
        written |= record.outputs
    hidden = [f"{MODEL}/{HIDDEN}"] * (folder / MODEL / HIDDEN).exists()
    check.faults += [
        f"{name}/{file} is not the one that the stages wrote."
        for file in (*RELEASED_OUTPUTS, *hidden)
        if hash_path(folder / file, HIDDEN if file == MODEL else None)
        != written.get(Path(file).name)
    ]
    description = load_json(folder / MODEL / DESCRIPTION)
    check_promises(check, name, recipe, description, open_store(folder / STORE, StoreAttributes))


def check_promises(
    check: Check, name: str, recipe: Recipe, description: dict[str, Any], store: xr.Dataset
) -> None:
    """Check that a model's description and its store have what the recipe's params fix."""
    if description["params"] != recipe.params["datasets"][name]["model"]:
        check.faults.append(f"The params in {name}/{MODEL}/{DESCRIPTION} are not the recipe's.")
    sampling = store.attrs["sampling"] or {}
    for key, expected in recipe.catalogue[name].promises().items():
        found = store[key].values.tolist() if key in store.coords else sampling.get(key)
        if found != expected:
            check.faults.append(f'"{key}" in {name}/{STORE} is not what the recipe asks for.')


def _check_sources(check: Check, recipe: Recipe, name: str) -> None:
    read = recipe.sources(name)
    check.findings += [
        f"source    {file.name} {file.sha256}{f' from {file.url}' if file.url else ''}"
        for file in read[:SOURCES_SHOWN]
    ]
    if len(read) > SOURCES_SHOWN:
        check.findings.append(f"          and {len(read) - SOURCES_SHOWN} more in recipe/stages")
    check.faults += [
        f"ingest did not read the {file.name} that the recipe's params pin."
        for file in files_in(recipe.catalogue[name].source)
        if file.sha256 and file.sha256 not in {source.sha256 for source in read}
    ]


def _describe(record: StageRecord) -> list[str]:
    def listing(files: dict[str, str]) -> str:
        shown = (SOURCE, *RELEASED_OUTPUTS)
        return ", ".join(f"{name} {digest[:8]}" for name, digest in files.items() if name in shown)

    image = f", in the image {record.image.name} {record.image.digest}" if record.image else ""
    return [
        f"{record.stage:9} {listing(record.inputs) or 'the sources'} -> {listing(record.outputs)}",
        f"{'':9} code {record.code_digest[:8]}, on {record.device}{image}",
    ]


NEEDS_REPLAY = "Add --replay to check these."
OF_THE_BUILD = "Only those who built it can vouch for these."


def audit(reference: str, key: Key | None = None, replay: bool = False) -> Audit:
    result = Audit(reference)
    if not (address := hub_address(reference)):
        _audit_folder(result, Path(reference), key, replay)
        return result
    at = look_up(*address)
    # Afresh, so that this is about what the Hub serves and not about an old copy.
    with TemporaryDirectory() as cache:
        folder = fetch_manifest(at, Path(cache))
        fetch(at, list(files_at(at.repo, at.commit)), Path(cache))
        result.run("tag", partial(_check_tag, at=at, folder=folder))
        _audit_folder(result, folder, key, replay)
    if result.passed:
        remember(at)
    return result


def _audit_folder(result: Audit, folder: Path, key: Key | None, replay: bool) -> None:
    intact = result.run("files", partial(_check_files, folder=folder))
    if (folder / MANIFEST).is_file():
        result.run("seal", partial(_check_seal, result=result, folder=folder, key=key))
    read_recipe = cache(partial(Recipe.read, folder / "recipe"))
    if not intact or not result.run("recipe", lambda c: _check_recipe(c, folder, read_recipe())):
        result.checks[-1].findings.append("The datasets were not checked.")
        return
    manifest, recipe = read_manifest(folder), read_recipe()
    read: dict[str, Released] = {}
    for name, entry in manifest.datasets.items():
        schemas = partial(check_schemas, folder=folder / name, recipe=recipe, read=read)
        if result.run("schemas", schemas, name):
            _audit_dataset(result, folder / name, read[name], entry, recipe, replay)
    if read.keys() == manifest.datasets.keys():
        facts = {name: dataset.facts for name, dataset in read.items()}
        exact = ran_this_code(recipe.package)
        result.run("card", lambda check: check_card(check, folder, facts, recipe.release, exact))
    result.replayed = replay and result.passed
    result.uncertified = [
        name for name, entry in manifest.datasets.items() if not generator_of(entry.kind).mechanism
    ]


def _audit_dataset(
    result: Audit,
    folder: Path,
    dataset: Released,
    entry: DatasetEntry,
    recipe: Recipe,
    replay: bool,
) -> None:
    name, exact = dataset.name, ran_this_code(recipe.package)
    checks: dict[str, Callable[[Check], None]] = {
        "lineage": lambda check: check_lineage(check, folder, recipe),
        "values": lambda check: check_values(check, folder, dataset, entry),
        "contents": lambda check: _check_contents(check, dataset, replay),
        "pages": lambda check: check_pages(check, folder, dataset.facts, recipe.release, exact),
    }
    for title, work in checks.items():
        result.run(title, work, name)
    if replay:
        from causalmint.release.audit.replay import Measurements, check_replay

        say(f"{name}: replaying")
        measured = Measurements(dataset)
        result.run("replay", lambda check: check_replay(check, dataset, measured), name)


def _check_contents(check: Check, dataset: Released, replay: bool) -> None:
    check_contents(check, dataset)
    if replay:
        return
    if dataset.task_type.is_certified:
        aspect = "that its arrays and labels follow from the model"
        check.unchecked.append(Unchecked(STORE, "", NEEDS_REPLAY, aspect))
    measured = ["certificate", "difficulty", *dataset.task_type.further_measurements]
    measured = [name for name in measured if name in dataset.figures]
    check.unchecked += [Unchecked(ASSESSMENT, name, NEEDS_REPLAY) for name in measured]


def _check_tag(check: Check, at: HubCommit, folder: Path) -> None:
    """Against this machine's memory, and the record of a workspace that this is run in."""
    check.findings.append(f"v{at.version} is at commit {at.commit}.")
    record = Path("release") / f"{at.version}.hub.json"
    known = [
        remembered(at.repo, at.version),
        read_json(HubCommit, record) if record.is_file() else None,
    ]
    faults = [moved(at, earlier) for earlier in known]
    check.faults += dict.fromkeys(filter(None, faults))
    check.faults += filter(None, [version_fault(at, read_manifest(folder))])


def _check_files(check: Check, folder: Path) -> None:
    manifest = read_manifest(folder)
    check.faults += [f"{name} {fault}." for name, fault in file_faults(folder, manifest).items()]
    check.faults += layout_faults(manifest)
    if not check.faults:
        count = len(manifest.files)
        check.findings.append(f"Version {manifest.version}: all {count} files match {MANIFEST}.")


def _check_seal(check: Check, result: Audit, folder: Path, key: Key | None) -> None:
    if not (folder / PROVENANCE).exists():
        result.signature = "unsealed"
        (check.faults if key else check.findings).append(
            f"This is an unsealed candidate: it has no {PROVENANCE}, and so no signature."
        )
        return
    envelope, statement = read_provenance(folder)
    check.findings += describe_statement(statement)
    aspect = "its notes, commit, time and tools"
    check.unchecked.append(Unchecked(PROVENANCE, "", OF_THE_BUILD, aspect))
    if key and (fault := signature_fault(envelope, key)):
        result.signature = "refused"
        check.faults.append(fault)
    elif key:
        result.signature = "verified"
        check.findings.append(f"The statement is signed by the key {key.keyid}.")
    elif envelope.signatures:
        check.findings.append(f"Its signature, unchecked, names {', '.join(envelope.signatures)}.")
    else:
        result.signature = "unsigned"
        check.findings.append("The release is unsigned.")
    check.faults += subject_faults(statement, folder)


def _check_recipe(check: Check, folder: Path, recipe: Recipe) -> None:
    manifest = read_manifest(folder)
    kinds = {name: entry.kind for name, entry in manifest.datasets.items()}
    if {name: recipe.catalogue[name].kind for name in recipe.records} != kinds:
        check.faults.append(f"The recipe and {MANIFEST} list different datasets.")
    if recipe.params["release"]["version"] != manifest.version:
        check.faults.append(f"The recipe and {MANIFEST} give different versions.")
    if recipe.package.inputs != {name: e.content_digest for name, e in manifest.datasets.items()}:
        check.faults.append(f"package did not read the datasets in {MANIFEST}.")
    if (folder / PROVENANCE).exists():
        check.faults += recipe_faults(read_provenance(folder)[1], recipe)
    if list(manifest.datasets) != recipe.release.datasets and kinds.keys() == recipe.records.keys():
        check.faults.append(f"The recipe and {MANIFEST} list the datasets in different orders.")
    if recipe.catalogue.keys() != recipe.records.keys():
        check.faults.append("The recipe has entries for datasets that are not released.")
    if (recipe.package.stage, recipe.package.params) != ("package", recipe.params["release"]):
        check.faults.append("package did not run with the recipe's params.")
    check.unchecked += [
        Unchecked("recipe/params.yaml", "", NEEDS_SOURCE, "how the source was read"),
        Unchecked("recipe/stages", "sources", NEEDS_SOURCE),
        Unchecked("recipe/stages", "outputs", NEEDS_SOURCE, "those that are not released"),
        Unchecked(
            "recipe/datacards", "", SAID_BY_PEOPLE, "the licence, credit, purpose and limits"
        ),
        *(
            Unchecked("recipe/stages", name, OF_THE_BUILD)
            for name in ("code_digest", "libraries", "device", "image")
        ),
    ]
