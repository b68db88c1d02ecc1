"""croissant.json: Croissant 1.1, with the responsible-AI and provenance fields."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from causalmint.io.hashing import hash_file
from causalmint.io.parquet import IMAGES
from causalmint.io.stores import open_store
from causalmint.release.cards import Facts, terms
from causalmint.release.splits import row_schema
from causalmint.schema.datacard import Datacard
from causalmint.schema.layout import STORE
from causalmint.schema.params import ReleaseParams
from causalmint.schema.stores import StoreAttributes

Json = dict[str, Any]

_TERMS = (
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
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
DATA_TYPES = {
    pa.bool_(): "sc:Boolean",
    pa.int64(): "cr:Int64",
    pa.float32(): "cr:Float32",
    pa.float64(): "cr:Float64",
    pa.string(): "sc:Text",
}
# What is said where a datacard is silent: of fitted data, of data that are passed on, and of
# data with no source.
Usual = tuple[str, str, str]
INHERITED_BIAS = (
    "A generator inherits the places, period and gaps of the data that it is fitted to.",
    "It holds what its collectors chose, which is no random sample of causal relations.",
    "It is simulated, and holds only the structures that its design allows.",
)
USUAL_IMPACT = (
    "It is for comparing methods. Its graph is not nature's, so a decision about the real system "
    "that rests on it could do harm.",
    "It is for comparing methods. Its labels are judgements, not findings about real systems.",
    "It is for comparing methods, and describes no real system.",
)


def describe_release(folder: Path, datasets: dict[str, Facts], release: ReleaseParams) -> Json:
    def for_each(
        statements: Callable[[Datacard], list[str]], usual: Usual | None = None
    ) -> list[str]:
        return [
            f"{name}: {text}"
            for name, f in datasets.items()
            for text in statements(f.card)
            or ([usual[f.store.sampling is None if f.sources else 2]] if usual else [])
        ]

    # macOS leaves a `._NAME.parquet` beside each file on some disks.
    files = [path for name in datasets for path in sorted((folder / name).glob("[!.]*.parquet"))]
    # Parquet's own lists do not say how long they are.
    schemas = {
        name: row_schema(open_store(folder / name / STORE, StoreAttributes)) for name in datasets
    }
    licences = sorted({f.card.origin.licence or "" for f in datasets.values()})
    repo = release.hub_repo
    return {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": repo.partition("/")[2] if repo else "causalmint-benchmarks",
        "description": "Benchmarks for causal discovery, each with its true structure.",
        "version": release.version,
        **({"url": f"https://huggingface.co/datasets/{repo}"} if repo else {}),
        "keywords": ["causal discovery", "synthetic data"],
        "license": [f"https://spdx.org/licenses/{x}.html" if x else "unknown" for x in licences],
        "conditionsOfAccess": for_each(lambda card: [terms(card)]),
        "rai:hasSyntheticData": any(f.store.sampling for f in datasets.values()),
        "rai:dataCollection": " ".join(for_each(lambda card: [card.origin.collection])),
        "rai:dataLimitations": for_each(lambda card: card.limits),
        "rai:dataBiases": for_each(lambda card: card.biases, INHERITED_BIAS),
        "rai:personalSensitiveInformation": [f"{n}: {_privacy(f)}" for n, f in datasets.items()],
        "rai:dataUseCases": for_each(lambda card: card.uses),
        "rai:dataSocialImpact": " ".join(
            for_each(lambda c: [c.social_impact] if c.social_impact else [], USUAL_IMPACT)
        ),
        "prov:wasDerivedFrom": _sources(datasets),
        "prov:wasGeneratedBy": [
            {"@type": "prov:Activity", "name": f"causalmint: {name}", "description": f.store.method}
            for name, f in datasets.items()
        ],
        "distribution": [_file_object(path) for path in files],
        "recordSet": [
            _record_set(path, datasets[path.parent.name].card, schemas[path.parent.name])
            for path in files
        ],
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
    sources = {
        file.sha256: {
            "@type": "prov:Entity",
            "name": file.name,
            "identifier": f"sha256:{file.sha256}",
            "creditText": facts.card.origin.credit,
            **({"url": url} if (url := file.url or facts.card.origin.url) else {}),
        }
        for facts in datasets.values()
        for file in facts.sources
    }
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
    """One for each file: a reader checks the hash of a file object, but not of a file set."""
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
            if column.type != IMAGES  # mlcroissant cannot read a list of images
        ],
    }


def _type_of(column: pa.DataType) -> Json:
    shape = []
    while pa.types.is_nested(column):
        shape.append(str(getattr(column, "list_size", -1)))
        column = column.value_type
    array = {"isArray": True, "arrayShape": ",".join(shape)} if shape else {}
    return {"dataType": DATA_TYPES[column], **array}
