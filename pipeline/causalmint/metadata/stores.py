"""The attributes of Zarr stores."""

from typing import Annotated, Literal

from pydantic import Field

from causalmint.metadata.base import DatasetName, Document, Stored, Text

Role = Literal["observed", "residual", "clock"]


class SourceAttributes(Stored):
    """Of data/NAME/source.zarr, the real data."""

    step_seconds: Annotated[float, Field(gt=0)] | None
    """The time between steps, where the source has times."""


class Sampling(Document):
    """What replay needs besides the model."""

    seed: Annotated[int, Field(ge=0)]
    burn_in: Annotated[int, Field(ge=0)]
    """Steps generated before step 0. The last of them are `warmup`."""


class StoreAttributes(Stored):
    """Of NAME/store.zarr, a generated dataset."""

    name: DatasetName
    kind: Text
    method: Text
    """How the data were made, in a few sentences."""
    assumptions: list[Text]
    """What a discovery method may and may not assume."""
    step_seconds: Annotated[float, Field(gt=0)] | None
    sampling: Sampling
