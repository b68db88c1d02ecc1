"""An `Observation` says how a dataset's series are observed, as `causalmint.observe` takes it."""

import math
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
    sensor_lag: Annotated[float, Field(ge=0, le=100)] = 0.0
    """The mean delay of the sensors, and their mean time constant, in seen steps."""

    @property
    def settings(self) -> dict[str, object]:
        """The keywords of `observe` that change something, with their values."""
        settings = self.model_dump(exclude_defaults=True)
        if not self.gaps:
            settings.pop("gap_pattern", None)
        if not self.hide:
            settings.pop("hide", None)
        return settings

    @property
    def name(self) -> str:
        """This is `clean`, the keyword of the only condition, or `mixed` if there are several.

        Gaps that are not random have their pattern in the name: `gaps_runs` and `gaps_value`.
        """
        if not self._keywords:
            return CLEAN
        keyword, *others = self._keywords
        if others:
            return MIXED
        return f"gaps_{self.gap_pattern}" if "gap_pattern" in self.settings else keyword

    @property
    def level(self) -> float:
        """The value of the only condition, or 0 if there is none and 1 if there are several.

        Of hidden variables that are named, it is their number.
        """
        if len(self._keywords) != 1:
            return 1.0 if self._keywords else 0.0
        (keyword,) = self._keywords
        value = getattr(self, keyword)
        return float(len(value) if isinstance(value, list) else value)

    @property
    def arguments(self) -> str:
        """The settings as they are written in a call of `observe`, such as `noise=0.5, hide=2`."""
        return ", ".join(f"{keyword}={value!r}" for keyword, value in self.settings.items())

    def steps_seen(self, steps: int) -> int:
        """Return how many steps a sample has after `average` and `subsample`."""
        return math.ceil(steps // self.average / self.subsample)

    def shape(self, samples: int, steps: int) -> tuple[int, int]:
        """Return how many samples a task has when it is so observed, and how many steps each has.

        `length` is shared equally between as few samples as can hold it.
        """
        steps = self.steps_seen(steps)
        if self.length is None:
            return samples, steps
        samples = math.ceil(self.length / steps)
        return samples, self.length // samples

    @property
    def _keywords(self) -> list[str]:
        return [keyword for keyword in self.settings if keyword != "gap_pattern"]


class Applied(Document):
    """A dataset from `observe` has this as its attribute `observation`."""

    conditions: Observation
    seed: Annotated[int, Field(ge=0)]
    hidden: list[Text]
    """The variables that were removed."""
    lags: Annotated[int, Field(ge=0)]
    """The system's longest lag, in seen steps. A path through hidden variables can be longer."""
