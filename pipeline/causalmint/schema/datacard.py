"""A datacard, datacards/NAME.yaml, holds what only a person can say about a dataset."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from causalmint.schema.base import Document, Text

NO_LICENCE = re.compile(
    r"no(ne|assertion|t?-?(stated|specified|licen[cs]e))?|un(known|stated|specified|licen[cs]ed)"
    r"|null|nil|n-?a|todo|tb[cd]|-+",
    re.IGNORECASE,
)

SpdxIdentifier = Annotated[str, Field(pattern=r"^[A-Za-z0-9.+-]+$")]


def _none_unless_stated(licence: str | None) -> str | None:
    """Read words such as "unknown" or "TODO" as no licence."""
    return None if licence and NO_LICENCE.fullmatch(licence) else licence


class Origin(Document):
    """The origin describes the real data that a dataset was made from."""

    description: Text
    collection: Text
    """How, when and by whom they were recorded."""
    credit: Text
    """Who made them. A release needs it unless the licence, such as CC0, asks for none."""
    url: Annotated[str, Field(pattern=r"^https?://[^\s<>]+$")] | None = None
    licence: Annotated[SpdxIdentifier | None, AfterValidator(_none_unless_stated)]
    """An SPDX identifier, or null where the owner states none."""
    people: bool | None
    """Whether they describe people, such as patients. A release needs an answer."""


class Datacard(Document):
    """A datacard gives a dataset's purpose, origin, uses and limits, for its datasheet."""

    title: Text
    purpose: Text
    """Why the dataset was made."""
    maintainer: Text | None = None
    """Who answers for it, and how to reach them."""
    origin: Origin
    uses: Annotated[list[Text], Field(min_length=1)]
    limits: Annotated[list[Text], Field(min_length=1)]
    biases: list[Text] = Field(default_factory=list)
    """Whom or what the real data favour or leave out."""
    social_impact: Text | None = None
    licence_decision: Annotated[str, Field(pattern=r"\S")] | None = None
    """Why it is published although the source states no licence, or forbids adaptations."""
    show_real_traces: bool = False
    """Whether the released report may draw stretches of the real series."""

    @model_validator(mode="after")
    def _people_stay_private(self) -> Self:
        if self.show_real_traces and self.origin.people is not False:
            raise ValueError("show_real_traces cannot be true unless origin.people is false")
        return self
