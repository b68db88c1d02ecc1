"""An `Observation` says how a dataset's series are observed, as `causalmint.observe` takes it."""

from typing import Annotated, Literal

from pydantic import Field

from causalmint.schema.base import Document, Text

CLEAN = "clean"
MIXED = "mixed"

GapPattern = Literal["random", "runs", "value"]


class Observation(Document):
    """These are the conditions under which series are observed. The defaults change nothing."""

    noise: Annotated[float, Field(ge=0, le=100)] = 0.0
    """Measurement noise, as a multiple of the spread of a variable's one-step changes."""
    gaps: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of the values that are missing."""
    gap_pattern: GapPattern = "random"
    """Whether values go missing at random, in runs, or by their value."""
    levels: Annotated[int, Field(ge=2)] | None = None
    """The number of levels that each variable is cut to."""
    length: Annotated[int, Field(ge=2)] | None = None
    """The number of steps in all."""
    hide: Annotated[int, Field(ge=0)] | list[Text] = 0
    """How many observed variables are removed, or their names."""
    subsample: Annotated[int, Field(ge=1)] = 1
    """Only every so many steps, one is seen."""
    average: Annotated[int, Field(ge=1)] = 1
    """Each value that is seen is the mean of so many steps."""
