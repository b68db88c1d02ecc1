"""What a source's licence means for a dataset made from it."""

import re

from causalmint.metadata.datacard import Datacard

SHARE_ALIKE = re.compile(r"cc-?by(-nc)?-sa|(odc-)?odbl|cdla-sharing|[al]?gpl|gfdl|eupl|osl-", re.I)

# The Hub refuses a card with an identifier that is not on its own list, which is not SPDX's.
HUB_FAMILIES = re.compile(r"odbl|odc-by|pddl|gfdl|lgpl|gpl|cc(?=-)")
HUB_IDENTIFIERS = re.compile(
    r"cc0-1\.0|cc-by(-sa|-nc|-nc-sa|-nc-nd)?-[34]\.0|cc-by-nd-4\.0|mit|apache-2\.0|unlicense"
    r"|bsd-[23]-clause|cdla-(sharing-1|permissive-[12])\.0|etalab-2\.0|mpl-2\.0"
)


def hub_identifier(licence: str | None) -> str:
    if licence is None:
        return "unknown"
    found = HUB_IDENTIFIERS.fullmatch(licence.lower()) or HUB_FAMILIES.match(licence.lower())
    return found[0] if found else "other"


def needs_decision(card: Datacard) -> bool:
    return card.origin.licence is None and card.licence_decision is None


def terms(card: Datacard) -> str:
    licence = card.origin.licence
    sentences = [
        f"The source's licence is {licence}." if licence else "The source states no licence."
    ]
    if licence and SHARE_ALIKE.match(licence):
        sentences.append(
            f"It is share-alike: this dataset is offered under {licence} too, and so must be "
            "anything that you derive from it and share."
        )
    if card.licence_decision:
        sentences.append(f"The maintainer's decision: {card.licence_decision}")
    elif needs_decision(card):
        sentences.append("The maintainer has not decided whether it may be published.")
    return " ".join(sentences)
