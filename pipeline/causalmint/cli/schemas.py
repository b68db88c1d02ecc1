"""`python -m causalmint.cli.schemas FOLDER` exports the JSON Schema of every document."""

import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from causalmint.generators.interface import generator_of, own_kinds, params_document
from causalmint.io.documents import write_json
from causalmint.pipeline import catalogue
from causalmint.schema.datacard import Datacard
from causalmint.schema.release import History, HubCommit, Manifest, Seal, StageRecord, Statement
from causalmint.schema.scores import LeaderboardFile
from causalmint.schema.stores import SourceAttributes, StoreAttributes
from causalmint.tasks.registry import AssessmentFile


def schemas() -> dict[str, dict[str, Any]]:
    """Return the JSON Schema of every document, by the name of its file."""
    documents: dict[str, type[BaseModel]] = {
        "params": params_document(),
        "datacard": Datacard,
        "source": SourceAttributes,
        "store": StoreAttributes,
        "assessment": AssessmentFile,
        "leaderboard": LeaderboardFile,
        "record": StageRecord,
        "manifest": Manifest,
        "history": History,
        "statement": Statement,
        "seal": Seal,
        "hub-commit": HubCommit,
    }
    for kind in own_kinds():
        documents[f"model.{kind}"] = generator_of(kind).model_document
    exported: dict[str, dict[str, Any]] = {
        f"{name}.schema.json": {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **document.model_json_schema(),
            "title": f"causalmint {name}",
        }
        for name, document in documents.items()
    }
    _allow_catalogue(exported["params.schema.json"])
    return exported


def _allow_catalogue(params: dict[str, Any]) -> None:
    """Let entries be left to the catalogue, or override its own. The models see resolved ones."""
    params["required"].remove("datasets")
    override = {
        "type": "object",
        "required": ["from"],
        "properties": {"from": {"enum": list(catalogue.names())}},
    }
    by_name = params["properties"]["datasets"]["patternProperties"]
    for pattern, full_entry in by_name.items():
        by_name[pattern] = {"anyOf": [full_entry, override]}


if __name__ == "__main__":
    for file, schema in schemas().items():
        write_json(Path(sys.argv[1]) / file, schema)
