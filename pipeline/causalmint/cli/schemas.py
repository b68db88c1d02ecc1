"""Export the JSON Schema of every document: `python -m causalmint.cli.schemas FOLDER`."""

import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from causalmint.generators.interface import generator_of, own_kinds, params_document
from causalmint.io.documents import write_json
from causalmint.schema.datacard import Datacard
from causalmint.schema.release import HubCommit, Manifest, Seal, StageRecord, Statement
from causalmint.schema.scores import LeaderboardFile
from causalmint.schema.stores import SourceAttributes, StoreAttributes
from causalmint.tasks.registry import AssessmentFile


def schemas() -> dict[str, dict[str, Any]]:
    """By file name."""
    documents: dict[str, type[BaseModel]] = {
        "params": params_document(),
        "datacard": Datacard,
        "source": SourceAttributes,
        "store": StoreAttributes,
        "assessment": AssessmentFile,
        "leaderboard": LeaderboardFile,
        "record": StageRecord,
        "manifest": Manifest,
        "statement": Statement,
        "seal": Seal,
        "hub-commit": HubCommit,
        **{f"model.{name}": generator_of(name).model_document for name in own_kinds()},
    }
    return {
        f"{name}.schema.json": {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **document.model_json_schema(),
            "title": f"causalmint {name}",
        }
        for name, document in documents.items()
    }


if __name__ == "__main__":
    for file, schema in schemas().items():
        write_json(Path(sys.argv[1]) / file, schema)
