"""`causalmint audit` checks a whole release, in an order in which each check rests on the last.

First come the files against the manifest, then the seal and the recipe, then each dataset, and
last the card. A dataset's lineage is the chain of hashes from its sources to its released files.
"""

import re
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xarray as xr
from securesystemslib.signer import Key

from causalmint.generators.interface import NEEDS_SOURCE, SAID_BY_PEOPLE, Unchecked, generator_of
from causalmint.io.documents import load_json, read_json
from causalmint.io.hashing import hash_path, is_clutter
from causalmint.io.stores import DESCRIPTION, WEIGHTS
from causalmint.progress import say
from causalmint.release import signing
from causalmint.release.audit.contents import (
    Released,
    check_contents,
    check_schemas,
    check_values,
    ran_this_code,
)
from causalmint.release.audit.pages import check_card, check_pages
from causalmint.release.audit.report import Audit, Check
from causalmint.release.cards import DATASHEET
from causalmint.release.hub import client
from causalmint.release.loading import hub_address, version_fault
from causalmint.release.manifest import file_faults, read_manifest
from causalmint.release.recipe import DATASET_STAGES, Recipe
from causalmint.schema.layout import (
    ASSESSMENT,
    CARD,
    CROISSANT,
    HIDDEN,
    HISTORY,
    MANIFEST,
    MODEL,
    PROVENANCE,
    RELEASED_OUTPUTS,
    REPORT,
    SOURCE,
    STORE,
)
from causalmint.schema.params import SPLITS
from causalmint.schema.release import BLOCKS, HubCommit, Manifest, Stage, StageRecord
from causalmint.schema.sources import files_in

SPLIT_FILE = re.compile(rf"({'|'.join(SPLITS)})-[0-9]{{5}}\.parquet")
DATASET_FILES = (ASSESSMENT, REPORT, DATASHEET, f"{MODEL}/{DESCRIPTION}", f"{MODEL}/{WEIGHTS}")
MUST_READ: dict[Stage, set[str]] = {"fit": {SOURCE}, "generate": {MODEL}, "assess": {MODEL, STORE}}
SOURCES_SHOWN = 5
NEEDS_REPLAY = "Add --replay to check these."
NEEDS_EARLIER = "These need the earlier versions, with which `causalmint diff` compares."
OF_THE_BUILD = "Only those who built it can vouch for these."
UNCHECKED_IN_RECIPE = [
    Unchecked("recipe/params.yaml", "", NEEDS_SOURCE, "how the source was read"),
    Unchecked("recipe/stages", "sources", NEEDS_SOURCE),
    Unchecked("recipe/stages", "outputs", NEEDS_SOURCE, "those that are not released"),
    Unchecked("recipe/datacards", "", SAID_BY_PEOPLE, "the licence, credit, purpose and limits"),
    Unchecked("recipe/stages", "code_digest", OF_THE_BUILD),
    Unchecked("recipe/stages", "libraries", OF_THE_BUILD),
    Unchecked("recipe/stages", "device", OF_THE_BUILD),
    Unchecked("recipe/stages", "image", OF_THE_BUILD),
]


def audit(reference: str, key: Key | None = None, replay: bool = False) -> Audit:
    """Audit a folder, or `owner/name@version` on the Hub.

    With a `key`, the release must be signed by it. With `replay`, the data and the figures are
    computed again from the released models.
    """
    result = Audit(reference)
    address = hub_address(reference)
    if address is None:
        _audit_folder(result, Path(reference), key, replay)
        return result
    at = client.look_up(*address)
    # An empty cache makes this an audit of what the Hub serves, and not of an old copy.
    with TemporaryDirectory() as cache:
        folder = client.fetch_manifest(at, Path(cache))
        client.fetch(at, list(client.files_at(at.repo, at.commit)), Path(cache))
        result.run("tag", partial(_check_tag, at=at, folder=folder))
        _audit_folder(result, folder, key, replay)
    if result.passed:
        client.remember(at)
    return result


def _audit_folder(result: Audit, folder: Path, key: Key | None, replay: bool) -> None:
    is_sound = result.run("files", partial(_check_files, folder=folder))
    if (folder / MANIFEST).is_file():
        result.run("seal", partial(_check_seal, result=result, folder=folder, key=key))
    read_recipe = cache(partial(Recipe.read, folder / "recipe"))
    if is_sound:
        is_sound = result.run("recipe", lambda check: _check_recipe(check, folder, read_recipe()))
    if not is_sound:
        result.checks[-1].findings.append("The datasets were not checked.")
        return
    manifest = read_manifest(folder)
    recipe = read_recipe()
    read: dict[str, Released] = {}
    for name in manifest.datasets:
        schemas = partial(check_schemas, folder=folder / name, recipe=recipe, read=read)
        if result.run("schemas", schemas, name):
            _audit_dataset(result, folder / name, read[name], manifest, recipe, replay)
    if read.keys() == manifest.datasets.keys():
        facts = {name: dataset.facts for name, dataset in read.items()}
        stores = {name: dataset.store for name, dataset in read.items()}
        exact = ran_this_code(recipe.package)
        result.run("card", lambda check: check_card(check, folder, facts, stores, recipe, exact))
    result.replayed = replay and result.passed
    for name, entry in manifest.datasets.items():
        is_generated = generator_of(entry.kind).mechanism is not None
        (result.certified if is_generated else result.uncertified).append(name)


def _audit_dataset(
    result: Audit, folder: Path, dataset: Released, manifest: Manifest, recipe: Recipe, replay: bool
) -> None:
    entry = manifest.datasets[dataset.name]
    exact = ran_this_code(recipe.package)
    run = partial(result.run, dataset=dataset.name)
    run("lineage", lambda check: check_lineage(check, folder, recipe, dataset.store))
    run("values", lambda check: check_values(check, folder, dataset, entry))
    run("contents", lambda check: _check_contents(check, dataset, replay))
    run("pages", lambda check: check_pages(check, folder, dataset.facts, recipe.release, exact))
    if replay:
        from causalmint.release.audit.replay import Measurements, check_replay

        work = "replaying" if dataset.task_type.is_certified else "measuring its figures again"
        say(f"{dataset.name}: {work}")
        run("replay", lambda check: check_replay(check, dataset, Measurements(dataset)))


def _check_tag(check: Check, at: HubCommit, folder: Path) -> None:
    """Compare the tag with this machine's record, and with that of a workspace that we are in."""
    check.findings.append(f"v{at.version} is at commit {at.commit}.")
    known = [client.remembered(at.repo, at.version)]
    record = Path("release") / f"{at.version}.hub.json"
    if record.is_file():
        known.append(read_json(HubCommit, record))
    faults = [client.moved_tag_fault(at, earlier) for earlier in known]
    faults.append(version_fault(at, read_manifest(folder)))
    check.faults += [fault for fault in dict.fromkeys(faults) if fault]


def _check_files(check: Check, folder: Path) -> None:
    manifest = read_manifest(folder)
    check.faults += [f"{name} {fault}." for name, fault in file_faults(folder, manifest).items()]
    check.faults += _layout_faults(manifest)
    if not check.faults:
        count = len(manifest.files)
        check.findings.append(f"Version {manifest.version}: all {count} files match {MANIFEST}.")


def _layout_faults(manifest: Manifest) -> list[str]:
    """Name each listed file that no check would read. The files of a store are checked with it."""
    known = {CARD, CROISSANT, "recipe/params.yaml", "recipe/stages/package.json"}
    known.add(f"recipe/{HISTORY}")
    stores = []
    for name in manifest.datasets:
        known |= {f"{name}/{file}" for file in DATASET_FILES}
        known |= {f"recipe/stages/{name}/{stage}.json" for stage in DATASET_STAGES}
        known.add(f"recipe/datacards/{name}.yaml")
        stores += [f"{name}/{STORE}/", f"{name}/{MODEL}/{HIDDEN}/"]
    faults = []
    for path in sorted(manifest.files.keys() - known):
        folder, _, file = path.partition("/")
        is_split = folder in manifest.datasets and SPLIT_FILE.fullmatch(file) is not None
        is_in_store = path.startswith(tuple(stores)) and not is_clutter(path)
        if not (is_split or is_in_store):
            faults.append(f"{path} is not part of a release's layout.")
    return faults


def _check_seal(check: Check, result: Audit, folder: Path, key: Key | None) -> None:
    if not (folder / PROVENANCE).exists():
        result.signature = "unsealed"
        message = f"This is an unsealed candidate: it has no {PROVENANCE}, and so no signature."
        if key:
            check.faults.append(message)
        else:
            check.findings.append(message)
        return
    envelope, statement = signing.read_provenance(folder)
    check.findings += signing.describe_statement(statement)
    aspect = "its notes, commit, time and tools"
    check.unchecked.append(Unchecked(PROVENANCE, "", OF_THE_BUILD, aspect))
    fault = signing.signature_fault(envelope, key) if key else None
    if fault:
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
    check.faults += signing.subject_faults(statement, folder)


def _check_recipe(check: Check, folder: Path, recipe: Recipe) -> None:
    """Check that the recipe agrees with itself, with the manifest and with the statement."""
    manifest = read_manifest(folder)
    kinds = {name: entry.kind for name, entry in manifest.datasets.items()}
    digests = {name: entry.content_digest for name, entry in manifest.datasets.items()}
    if {name: recipe.catalogue[name].kind for name in recipe.records} != kinds:
        check.faults.append(f"The recipe and {MANIFEST} list different datasets.")
    if recipe.params["release"]["version"] != manifest.version:
        check.faults.append(f"The recipe and {MANIFEST} give different versions.")
    if recipe.package.inputs != digests:
        check.faults.append(f"package did not read the datasets in {MANIFEST}.")
    if (folder / PROVENANCE).exists():
        _, statement = signing.read_provenance(folder)
        check.faults += signing.recipe_faults(statement, recipe)
    if list(manifest.datasets) != recipe.release.datasets and kinds.keys() == recipe.records.keys():
        check.faults.append(f"The recipe and {MANIFEST} list the datasets in different orders.")
    if recipe.catalogue.keys() != recipe.records.keys():
        check.faults.append("The recipe has entries for datasets that are not released.")
    if recipe.package.stage != "package" or recipe.package.params != recipe.params["release"]:
        check.faults.append("package did not run with the recipe's params.")
    check.unchecked += UNCHECKED_IN_RECIPE
    if recipe.history:
        check.unchecked.append(Unchecked(f"recipe/{HISTORY}", "", NEEDS_EARLIER))


def check_lineage(check: Check, folder: Path, recipe: Recipe, store: xr.Dataset) -> None:
    """Check that each stage ran with the recipe's params, and read what the one before wrote."""
    name = folder.name
    params = recipe.params["datasets"][name]
    _check_sources(check, recipe, name)
    written: dict[str, str] = {}
    for stage, record in recipe.records[name].items():
        check.findings += _describe_stage(record)
        expected = params[BLOCKS[stage]] if stage in BLOCKS else recipe.datacards[name]
        if record.stage != stage or record.params != expected:
            check.faults.append(f"{stage} did not run with the recipe's params and datacard.")
        inputs = record.inputs.keys() | MUST_READ.get(stage, set())
        check.faults += [
            f"{stage} did not read the {file} that the stage before it wrote."
            for file in sorted(inputs)
            if file not in written or record.inputs.get(file) != written[file]
        ]
        written |= record.outputs
    released = list(RELEASED_OUTPUTS)
    if (folder / MODEL / HIDDEN).exists():
        released.append(f"{MODEL}/{HIDDEN}")
    for file in released:
        # The hidden variables are put inside the model only when it is packaged.
        digest = hash_path(folder / file, without=HIDDEN if file == MODEL else None)
        if digest != written.get(Path(file).name):
            check.faults.append(f"{name}/{file} is not the one that the stages wrote.")
    description = load_json(folder / MODEL / DESCRIPTION)
    check_promises(check, name, recipe, description, store)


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
    for source in read[:SOURCES_SHOWN]:
        origin = f" from {source.url}" if source.url else ""
        check.findings.append(f"source    {source.name} {source.sha256}{origin}")
    if len(read) > SOURCES_SHOWN:
        check.findings.append(f"          and {len(read) - SOURCES_SHOWN} more in recipe/stages")
    digests = {source.sha256 for source in read}
    for file in files_in(recipe.catalogue[name].source):
        if file.sha256 and file.sha256 not in digests:
            check.faults.append(
                f"ingest did not read the {file.name} that the recipe's params pin."
            )


def _describe_stage(record: StageRecord) -> list[str]:
    def listing(files: dict[str, str]) -> str:
        shown = (SOURCE, *RELEASED_OUTPUTS)
        return ", ".join(f"{name} {digest[:8]}" for name, digest in files.items() if name in shown)

    inputs = listing(record.inputs) or "the sources"
    image = f", in the image {record.image.name} {record.image.digest}" if record.image else ""
    return [
        f"{record.stage:9} {inputs} -> {listing(record.outputs)}",
        f"{'':9} code {record.code_digest[:8]}, on {record.device}{image}",
    ]


def _check_contents(check: Check, dataset: Released, replay: bool) -> None:
    """Check a dataset's contents, and without `replay` list what it would have added."""
    check_contents(check, dataset)
    if replay:
        return
    if dataset.task_type.is_certified:
        aspect = "that its arrays and labels follow from the model"
        check.unchecked.append(Unchecked(STORE, "", NEEDS_REPLAY, aspect))
    for name in ("certificate", "difficulty", *dataset.task_type.further_measurements):
        if name in dataset.figures:
            check.unchecked.append(Unchecked(ASSESSMENT, name, NEEDS_REPLAY))
