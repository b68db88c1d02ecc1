"""The kind `acre` is defined here: its entry in params.yaml, its model.json and its stages."""

from typing import Annotated, Literal

from pydantic import Field

from causalmint.generators.interface import Deferred, Footprint, Generator
from causalmint.methods.blickets.problems import Regime
from causalmint.schema.base import Document, Stored
from causalmint.schema.params import DatasetParams, Empty, Seed, SplitShares
from causalmint.tasks.blickets.arrays import IMAGE_AXES

# These are bytes for each problem. They are compressed on disk. Images are read a few at a time.
ARRAYS_ON_DISK = 50
IMAGES_ON_DISK = 120_000
SMALL_IMAGES_ON_DISK = 15_000
IN_MEMORY = 600

Render = bool | Literal["small"]


class AcreModelParams(Document):
    """The block `model` says how problems are designed."""

    regime: Regime
    """One of the paper's `iid`, `comp` and `sys`, or `hard`, which has no shortcut."""


class AcreSampleParams(Document):
    """The block `sample` says how many problems are drawn, and whether they are rendered."""

    count: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    """The number of problems."""
    seed: Seed = 0
    split: SplitShares = SplitShares()
    render: Render = False
    """Whether each panel gets an image.

    With `true` it has 320 by 240 pixels, and needs the extra `render`. With `small` it has 80 by
    60, needs no extra, and is some hundred times as quick.
    """
    samples_per_pixel: Literal[4, 8, 16, 64] = 8
    """More samples give smoother edges, and take longer."""


class AcreParams(DatasetParams):
    """This is an entry of the kind `acre` in params.yaml. It has no source."""

    kind: Literal["acre"]
    source: Empty
    model: AcreModelParams
    sample: AcreSampleParams

    def promises(self) -> dict[str, object]:
        """Return what this entry fixes in the store: the splits, the seed and any channels."""
        return {
            "split": self.sample.split.labels(self.sample.count),
            "seed": self.sample.seed,
            "channel": IMAGE_AXES["channel"] if self.sample.render else None,
        }


class AcreModel(Stored):
    """This is model.json for the kind `acre`. There are no weights."""

    kind: Literal["acre"]
    params: AcreModelParams


def footprint(params: AcreParams, variables: int) -> Footprint:
    """Estimate the disk and memory needed. There is no source, so `variables` is not read."""
    sample = params.sample
    request = f"{sample.count:,} problems"
    on_disk = ARRAYS_ON_DISK
    if sample.render:
        request += " with images"
        on_disk += SMALL_IMAGES_ON_DISK if sample.render == "small" else IMAGES_ON_DISK
    return Footprint(
        request=request,
        store=sample.count * on_disk,
        parquet=sample.count * on_disk,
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
    libraries=("mitsuba", "numba", "scipy"),
    uses_torch=False,
)
