"""A release describes itself in a dataset card, a Croissant file and a datasheet for each dataset.

All are written from the same `Facts`, so an audit can write them again and compare.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import xarray as xr

from causalmint.durations import describe_duration
from causalmint.io.hashing import hash_file
from causalmint.io.pages import render_markdown
from causalmint.io.parquet import IMAGES
from causalmint.release.splits import row_schema, split_files
from causalmint.schema.datacard import Datacard
from causalmint.schema.params import ReleaseParams
from causalmint.schema.release import History, SourceFile
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.base import Assessment, TaskType
from causalmint.tasks.registry import TASK_TYPES

DATASHEET = "DATASHEET.md"

SHARE_ALIKE = re.compile(r"cc-?by(-nc)?-sa|(odc-)?odbl|cdla-sharing|[al]?gpl|gfdl|eupl|osl-", re.I)

# The Hub refuses a card with an identifier that is not on its own list, which is not SPDX's.
HUB_FAMILIES = re.compile(r"odbl|odc-by|pddl|gfdl|lgpl|gpl|cc(?=-)")
HUB_IDENTIFIERS = re.compile(
    r"cc0-1\.0|cc-by(-sa|-nc|-nc-sa|-nc-nd)?-[34]\.0|cc-by-nd-4\.0|mit|apache-2\.0|unlicense"
    r"|bsd-[23]-clause|cdla-(sharing-1|permissive-[12])\.0|etalab-2\.0|mpl-2\.0"
)

Json = dict[str, Any]

CROISSANT_TERMS = (
    "arrayShape citeAs column containedIn equivalentProperty extract field fileObject fileProperty "
    "fileSet format includes isArray isLiveDataset jsonPath key md5 parentField path recordSet "
    "references regex repeated replace samplingRate separator source subField transform"
)
CONTEXT: Json = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "dct": "http://purl.org/dc/terms/",
    "prov": "http://www.w3.org/ns/prov#",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "sc": "https://schema.org/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "description": {"@container": "@language"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "name": {"@container": "@language"},
    **{term: f"cr:{term}" for term in CROISSANT_TERMS.split()},
}
DATA_TYPES = {
    pa.bool_(): "sc:Boolean",
    pa.int64(): "cr:Int64",
    pa.float32(): "cr:Float32",
    pa.float64(): "cr:Float64",
    pa.string(): "sc:Text",
}
# These stand in where a datacard is silent, by `Facts.basis`.
DEFAULT_BIAS = {
    "fitted": "A generator inherits the places, period and gaps of the data that it is fitted to.",
    "observed": (
        "It holds what its collectors chose, which is no random sample of causal relations."
    ),
    "simulated": "It is simulated, and holds only the structures that its design allows.",
}
DEFAULT_IMPACT = {
    "fitted": (
        "It is for comparing methods. Its graph is not nature's, so a decision about the real "
        "system that rests on it could do harm."
    ),
    "observed": (
        "It is for comparing methods. Its labels are judgements, not findings about real systems."
    ),
    "simulated": "It is for comparing methods, and describes no real system.",
}


@dataclass(frozen=True)
class Facts:
    """These are what a person said about a dataset, and what was measured."""

    card: Datacard
    store: StoreAttributes
    assessment: Assessment
    sources: list[SourceFile]

    @property
    def task_type(self) -> TaskType:
        """The type of task that the assessment names."""
        return TASK_TYPES[self.assessment.form]

    @property
    def basis(self) -> str:
        """Whether the data are "simulated", "fitted" to a source, or "observed" and passed on."""
        if not self.sources:
            return "simulated"
        return "observed" if self.store.sampling is None else "fitted"


def render_datasheet(facts: Facts, release: ReleaseParams) -> str:
    """Return a dataset's datasheet, after Gebru et al., "Datasheets for Datasets" (2021)."""
    values = facts.task_type.template_values(facts.assessment, facts.store, facts.card)
    template = f"datasheet.{facts.assessment.form}.md"
    return _render(template, vars(facts) | values | {"release": release})


def render_card(datasets: dict[str, Facts], release: ReleaseParams, history: History | None) -> str:
    """Return a release's README.md, which has a section for each type of task in it."""
    by_task_type = {}
    tags = ["causal-discovery"]
    for name, task_type in TASK_TYPES.items():
        members = [facts for facts in datasets.values() if facts.assessment.form == name]
        if members:
            by_task_type[name] = members
            tags += task_type.tags
    licences = {hub_identifier(facts.card.origin.licence) for facts in datasets.values()}
    samplings = [facts.store.sampling for facts in datasets.values()]
    values = {
        "datasets": datasets,
        "by_task_type": by_task_type,
        "has_conditions": any(each and each.conditions for each in samplings),
        "release": release,
        "history": history,
        "licences": sorted(licences),
        "tags": [*dict.fromkeys(tags), "causalmint"],
    }
    return _render("README.md", values)


def describe_release(
    folder: Path, datasets: dict[str, Facts], stores: dict[str, xr.Dataset], release: ReleaseParams
) -> Json:
    """Return croissant.json: Croissant 1.1, with the responsible-AI and provenance fields."""
    document: Json = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": "causalmint-benchmarks",
        "description": "Benchmarks for causal discovery, each with its true structure.",
        "version": release.version,
    }
    if release.hub_repo:
        _, _, document["name"] = release.hub_repo.partition("/")
        document["url"] = f"https://huggingface.co/datasets/{release.hub_repo}"

    statements: dict[str, list[str]] = defaultdict(list)
    activities = []
    files = []
    record_sets = []
    for name, facts in datasets.items():
        for topic, texts in _statements(facts).items():
            statements[topic] += [f"{name}: {text}" for text in texts]
        activity = {"@type": "prov:Activity", "name": f"causalmint: {name}"}
        activities.append(activity | {"description": facts.store.method})
        # Parquet's own lists do not say how long they are.
        schema = row_schema(stores[name])
        for path in split_files(folder / name):
            files.append(_file_object(path))
            record_sets.append(_record_set(path, facts.card, schema))

    licences = sorted({facts.card.origin.licence or "" for facts in datasets.values()})
    return document | {
        "keywords": ["causal discovery", "synthetic data"],
        "license": [
            f"https://spdx.org/licenses/{licence}.html" if licence else "unknown"
            for licence in licences
        ],
        "conditionsOfAccess": statements["terms"],
        "rai:hasSyntheticData": any(facts.store.sampling for facts in datasets.values()),
        "rai:dataCollection": " ".join(statements["collection"]),
        "rai:dataLimitations": statements["limits"],
        "rai:dataBiases": statements["biases"],
        "rai:personalSensitiveInformation": statements["privacy"],
        "rai:dataUseCases": statements["uses"],
        "rai:dataSocialImpact": " ".join(statements["impact"]),
        "prov:wasDerivedFrom": _sources(datasets),
        "prov:wasGeneratedBy": activities,
        "distribution": files,
        "recordSet": record_sets,
    }


def terms(card: Datacard) -> str:
    """Return the terms of use, as the card, the datasheet and the Croissant file give them.

    An audit compares them whole, so their wording is part of the format.
    """
    licence = card.origin.licence
    sentences = [
        f"The source's licence is {licence}." if licence else "The source states no licence."
    ]
    if licence and SHARE_ALIKE.match(licence):
        sentences.append(
            f"It is share-alike: this dataset is offered under {licence} too, and so must be "
            "anything that you derive from it and share."
        )
    if card.licence_decision:
        sentences.append(f"The maintainer's decision: {card.licence_decision}")
    elif licence is None:
        sentences.append("The maintainer has not decided whether it may be published.")
    return " ".join(sentences)


def hub_identifier(licence: str | None) -> str:
    """Return the name that the Hub has for an SPDX identifier."""
    if licence is None:
        return "unknown"
    found = HUB_IDENTIFIERS.fullmatch(licence.lower()) or HUB_FAMILIES.match(licence.lower())
    return found.group() if found else "other"


def _render(template: str, values: dict[str, object]) -> str:
    packages = [__package__]
    for task_type in TASK_TYPES.values():
        packages += task_type.template_packages
    return render_markdown(
        tuple(packages), template, values, duration=describe_duration, terms=terms
    )


def _statements(facts: Facts) -> dict[str, list[str]]:
    """Return what the Croissant file says of one dataset, by topic."""
    card = facts.card
    return {
        "terms": [terms(card)],
        "collection": [card.origin.collection],
        "limits": card.limits,
        "biases": card.biases or [DEFAULT_BIAS[facts.basis]],
        "privacy": [_privacy(facts)],
        "uses": card.uses,
        "impact": [card.social_impact or DEFAULT_IMPACT[facts.basis]],
    }


def _privacy(facts: Facts) -> str:
    card = facts.card
    if card.origin.people is None:
        return "The datacard does not say whether the source describes people."
    if not card.origin.people:
        return "The source does not describe people."
    if facts.store.sampling is None:
        return "The source describes people, and its rows are released as they were published."
    return (
        "The source describes people. None of its rows is released, but the generator was fitted "
        "with no formal guarantee of privacy."
    )


def _sources(datasets: dict[str, Facts]) -> list[Json]:
    """Describe each source file once, although several datasets may share it."""
    sources = {}
    for facts in datasets.values():
        for file in facts.sources:
            sources[file.sha256] = {
                "@type": "prov:Entity",
                "name": file.name,
                "identifier": f"sha256:{file.sha256}",
                "creditText": facts.card.origin.credit,
            }
            url = file.url or facts.card.origin.url
            if url:
                sources[file.sha256]["url"] = url
    return list(sources.values())


def _relative(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def _file_object(path: Path) -> Json:
    return {
        "@type": "cr:FileObject",
        "@id": _relative(path),
        "name": _relative(path),
        "contentUrl": _relative(path),
        "contentSize": f"{path.stat().st_size} B",
        "encodingFormat": "application/x-parquet",
        "sha256": hash_file(path),
    }


def _record_set(path: Path, card: Datacard, schema: pa.Schema) -> Json:
    """Describe one file's rows. A reader checks the hash of a file, but not of a file set."""
    name = f"{path.parent.name}-{path.stem}"
    return {
        "@type": "cr:RecordSet",
        "@id": name,
        "name": name,
        "description": card.title,
        "field": [
            {
                "@type": "cr:Field",
                "@id": f"{name}/{column.name}",
                "name": column.name,
                **_type_of(column.type),
                "source": {
                    "fileObject": {"@id": _relative(path)},
                    "extract": {"column": column.name},
                },
            }
            for column in schema
            if column.type != IMAGES  # mlcroissant cannot read a list of images.
        ],
    }


def _type_of(column: pa.DataType) -> Json:
    """Return a column's Croissant type, with its shape if it holds arrays."""
    shape = []
    while pa.types.is_nested(column):
        shape.append(str(getattr(column, "list_size", -1)))
        column = column.value_type
    array = {"isArray": True, "arrayShape": ",".join(shape)} if shape else {}
    return {"dataType": DATA_TYPES[column], **array}
