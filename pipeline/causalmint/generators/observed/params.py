"""The kind `pairs` is defined here: its entry in params.yaml, its model.json and its stages."""

from typing import Literal

from causalmint.generators.interface import Deferred, Generator
from causalmint.schema.base import Document, Stored
from causalmint.schema.params import DatasetParams, Empty
from causalmint.schema.sources import File


class PairsSource(Document):
    folder: File
    """With pairmeta.txt and a pairNNNN.txt for each pair, as Mooij et al. (2016) lay them out."""


class PairsParams(DatasetParams):
    kind: Literal["pairs"]
    source: PairsSource
    model: Empty
    sample: Empty


class PairsModel(Stored):
    """model.json. There are no weights."""

    kind: Literal["pairs"]
    params: Empty


GENERATOR = Generator(
    task_type="pairs",
    params=PairsParams,
    model_document=PairsModel,
    ingest=Deferred("causalmint.generators.observed.pairs:ingest"),
    generate=Deferred("causalmint.generators.observed.pairs:generate"),
    claims=Deferred("causalmint.generators.observed.pairs:claims"),
)
