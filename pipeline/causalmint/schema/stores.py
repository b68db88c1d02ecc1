"""The attributes of Zarr stores."""

from typing import Annotated, Literal

from pydantic import Field

from causalmint.schema.base import DatasetName, Document, Stored, Text

Role = Literal["observed", "residual", "clock"]
TimeSteps = list[float | list[float]]
"""This has an item for each task: one number, or one for each variable where they differ."""
COUNTERFACTUAL_ARRAYS = {
    "counterfactual": ("sample", "time", "variable"),
    **{f"counterfactual_{part}": ("sample",) for part in ("target", "value", "step")},
}


class SourceAttributes(Stored):
    """Of data/NAME/source.zarr, the real data."""

    step_seconds: Annotated[float, Field(gt=0)] | None
    """The time between steps, where the source has times."""
    warnings: list[Text] = Field(default_factory=list)
    """What is doubtful about the source. They are released, so they quote no real value."""


class Observation(Document):
    """What an instrument does to the observed variables, in this order."""

    noise: Annotated[float, Field(ge=0, le=100)] = 0.0
    """The standard deviation of Gaussian noise, as a share of each real variable's."""
    rounding: bool = True
    """To the source's resolution."""
    gaps: bool = True
    """Drawn from a model of the source's gaps."""


class Sampling(Document):
    """What replay needs besides the model."""

    seed: Annotated[int, Field(ge=0)]
    burn_in: Annotated[int, Field(ge=0)] = 0
    """Steps generated before step 0. The last of them are `warmup`."""
    measured: Observation | None = None
    """What made the array `measured`, if there is one."""
    twins: bool = False
    """Whether there is an array `counterfactual`."""


class StoreAttributes(Stored):
    """Of NAME/store.zarr."""

    name: DatasetName
    kind: Text
    method: Text
    """How the data were made, in a few sentences."""
    assumptions: list[Text]
    """What a discovery method may and may not assume."""
    step_seconds: Annotated[float, Field(gt=0)] | None
    sampling: Sampling | None
    """Null where nothing was generated."""
    time_steps: TimeSteps | None = None
    """For a dynamical system, the time between stored steps in the units of its equations."""
