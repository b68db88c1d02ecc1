"""The kind `pairs` is defined here: its entry in params.yaml, its model.json and its stages."""

from typing import Literal

from causalmint.generators.interface import Deferred, Generator
from causalmint.schema.base import Document, Stored
from causalmint.schema.params import DatasetParams, Empty
from causalmint.schema.sources import File


class PairsSource(Document):
    """The block `source` names a collection of cause-effect pairs."""

    folder: File
    """It holds pairmeta.txt and each pairNNNN.txt, as Mooij et al. (2016) lay them out."""


class PairsParams(DatasetParams):
    """This is an entry of the kind `pairs` in params.yaml. Nothing is fitted or sampled."""

    kind: Literal["pairs"]
    source: PairsSource
    model: Empty
    sample: Empty


class PairsModel(Stored):
    """This is model.json for the kind `pairs`. There are no weights."""

    kind: Literal["pairs"]
    params: Empty


GENERATOR = Generator(
    task_type="pairs",
    params=PairsParams,
    model_document=PairsModel,
    ingest=Deferred("causalmint.generators.observed.pairs:ingest"),
    generate=Deferred("causalmint.generators.observed.pairs:generate"),
    claims=Deferred("causalmint.generators.observed.pairs:claims"),
    uses_torch=False,
)
