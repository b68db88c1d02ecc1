"""The disk and memory that a dataset of blicket problems takes.

The documents of the `acre` kind: its blocks in params.yaml, and model.json.
"""

from typing import Annotated, Literal

from pydantic import Field

from causalmint.generators.interface import Deferred, Footprint, Generator
from causalmint.methods.blickets.problems import Regime
from causalmint.schema.base import Document, Stored
from causalmint.schema.params import DatasetParams, Empty, Seed, SplitShares
from causalmint.tasks.blickets.arrays import PICTURE_AXES


class AcreModelParams(Document):
    regime: Regime
    """The paper's `iid`, `comp` and `sys`, or `hard`, which has no shortcut."""


class AcreSampleParams(Document):
    count: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    """Problems."""
    seed: Seed = 0
    split: SplitShares = SplitShares()
    render: bool = False
    """Whether each panel gets an image. It needs the extra `render`."""
    samples_per_pixel: Literal[4, 8, 16, 64] = 8
    """More give smoother edges, and take longer."""


class AcreParams(DatasetParams):
    kind: Literal["acre"]
    source: Empty
    model: AcreModelParams
    sample: AcreSampleParams

    def promises(self) -> dict[str, object]:
        return {
            "split": self.sample.split.labels(self.sample.count),
            "seed": self.sample.seed,
            "channel": PICTURE_AXES["channel"] if self.sample.render else None,
        }


class AcreModel(Stored):
    """model.json. There are no weights."""

    kind: Literal["acre"]
    params: AcreModelParams


# Bytes for each problem, once compressed: its arrays, and the images and masks of its ten panels.
STORED, STORED_IMAGES = 50, 120_000
IN_MEMORY = 600  # bytes for each problem; images are read a few at a time


def footprint(params: AcreParams, variables: int) -> Footprint:
    """Estimate the sizes. There is no source, so `variables` is not read."""
    sample = params.sample
    request, each = f"{sample.count:,} problems", STORED
    if sample.render:
        request, each = f"{request} with images", STORED + STORED_IMAGES
    return Footprint(
        request=request,
        store=sample.count * each,
        parquet=sample.count * each,
        memory=sample.count * IN_MEMORY,
        less_disk="sample.count",
        less_memory="sample.count",
    )


GENERATOR = Generator(
    task_type="blickets",
    params=AcreParams,
    model_document=AcreModel,
    generate=Deferred("causalmint.generators.acre.generate:generate"),
    mechanism=Deferred("causalmint.generators.acre.generate:mechanism"),
    claims=Deferred("causalmint.generators.acre.generate:claims"),
    redraw=Deferred("causalmint.generators.acre.generate:redraw"),
    footprint=footprint,
    libraries=("mitsuba", "scipy"),
)
