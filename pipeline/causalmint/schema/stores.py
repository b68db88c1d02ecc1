"""These documents are the attributes of Zarr stores."""

from typing import Annotated, Literal

from pydantic import Field

from causalmint.schema.base import DatasetName, Document, Stored, Text
from causalmint.schema.conditions import Observation

Role = Literal["observed", "residual", "clock"]
TimeSteps = list[float | list[float]]
"""This has an item for each task: one number, or one for each variable where they differ."""
COUNTERFACTUAL_ARRAYS = {
    "counterfactual": ("sample", "time", "variable"),
    **{f"counterfactual_{part}": ("sample",) for part in ("target", "value", "step")},
}
"""The axes of the arrays that hold the counterfactuals and their interventions."""
REGIME_ARRAYS = {
    "active_regime": ("time",),
    "regime_graph": ("regime", "cause", "effect"),
    "regime_lagged_graph": ("regime", "lag", "cause", "effect"),
}
"""The axes of the arrays that say when each regime of a task holds, and what its graph is."""


class SourceAttributes(Stored):
    """These are the attributes of data/NAME/source.zarr, which holds the real data."""

    step_seconds: Annotated[float, Field(gt=0)] | None
    """The time between steps, where the source has times."""
    warnings: list[Text] = Field(default_factory=list)
    """Warnings about the source. They are released, so they quote no real value."""


class MeasurementModel(Document):
    """The measurement model adds noise to the observed variables, rounds them, and makes gaps."""

    noise: Annotated[float, Field(ge=0, le=100)] = 0.0
    """The standard deviation of Gaussian noise, as a share of each real variable's."""
    rounding: bool = True
    """Whether values are rounded to the source's resolution."""
    gaps: bool = True
    """Whether gaps are drawn from a model of the source's gaps."""


class Sampling(Document):
    """These are the settings that replay needs besides the model."""

    seed: Annotated[int, Field(ge=0)]
    burn_in: Annotated[int, Field(ge=0)] = 0
    """How many steps were generated before step 0. The last of them are `warmup`."""
    measured: MeasurementModel | None = None
    """The measurement model that made the array `measured`, if there is one."""
    twins: bool = False
    """Whether there is an array `counterfactual`."""
    conditions: list[Observation] = Field(default_factory=list)
    """The conditions under which each task is published, besides the clean one."""


class StoreAttributes(Stored):
    """These are the attributes of NAME/store.zarr, which holds a dataset."""

    name: DatasetName
    kind: Text
    method: Text
    """How the data were made, in a few sentences."""
    assumptions: list[Text]
    """What a discovery method may and may not assume."""
    step_seconds: Annotated[float, Field(gt=0)] | None
    sampling: Sampling | None
    """How the data were sampled. It is null where nothing was generated."""
    time_steps: TimeSteps | None = None
    """For a dynamical system, the time between stored steps in the units of its equations."""
