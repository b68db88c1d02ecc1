"""The dataset card of a release, and the datasheet of each dataset in it.

What a source's licence means for a dataset made from it.
"""

import re
from dataclasses import dataclass

from causalmint.durations import describe_duration
from causalmint.io.pages import render_markdown
from causalmint.schema.datacard import Datacard
from causalmint.schema.params import ReleaseParams
from causalmint.schema.release import SourceFile
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.base import Assessment, TaskType
from causalmint.tasks.registry import TASK_TYPES

SHARE_ALIKE = re.compile(r"cc-?by(-nc)?-sa|(odc-)?odbl|cdla-sharing|[al]?gpl|gfdl|eupl|osl-", re.I)
NO_CREDIT_NEEDED = re.compile(
    r"cc-?(0|zero|pddc|pdm)|(odc-)?pddl|(licenseref-)?(us-?)?(public-?domain|pd$)|unlicense|0bsd"
    r"|mit-0|wtfpl|dl-de-zero|cdla-permissive-2",
    re.IGNORECASE,
)
NO_ADAPTATIONS = re.compile(
    r"(cc|by|nc)-?nd|(^|-)nda?($|[-.0-9])|no-?deriv|proprietary|all-?rights-?reserved"
    r"|confidential|private|internal|(?<!un)(?<!non-)restricted",
    re.IGNORECASE,
)
# What stands in a datacard until someone fills it in, with only its letters kept.
PLACEHOLDER = re.compile(
    r"|no(ne|credit|decision)?|(not|none|un)(yet)?(stated|specified|known|given|decided|available)"
    r"|notapplicable|null|nil|na|todo|tb[acd]|fixme|x+"
)
# A note that the text is still to be written. "Todo Noticias" is a name, and is no such note.
REMINDER = re.compile(
    r"\b(TODO|FIXME|TBD)\b|^\W*(todo|fixme|tbd)\b|(?i:^\W*(to[ -]?do|fix ?me|tb[acd])\s*[:(-])"
)

# The Hub refuses a card with an identifier that is not on its own list, which is not SPDX's.
HUB_FAMILIES = re.compile(r"odbl|odc-by|pddl|gfdl|lgpl|gpl|cc(?=-)")
HUB_IDENTIFIERS = re.compile(
    r"cc0-1\.0|cc-by(-sa|-nc|-nc-sa|-nc-nd)?-[34]\.0|cc-by-nd-4\.0|mit|apache-2\.0|unlicense"
    r"|bsd-[23]-clause|cdla-(sharing-1|permissive-[12])\.0|etalab-2\.0|mpl-2\.0"
)


def hub_identifier(licence: str | None) -> str:
    """Return the name that the Hub has for an SPDX identifier."""
    if licence is None:
        return "unknown"
    found = HUB_IDENTIFIERS.fullmatch(licence.lower()) or HUB_FAMILIES.match(licence.lower())
    return found[0] if found else "other"


def needs_credit(licence: str) -> bool:
    """Say whether the source's makers must be named. A licence that we do not know may ask it."""
    return not NO_CREDIT_NEEDED.match(licence)


def forbids_adaptations(licence: str) -> bool:
    """Say whether the licence is known to forbid sharing what is made from the source."""
    return bool(NO_ADAPTATIONS.search(licence))


def is_placeholder(text: str | None) -> bool:
    """Say whether a credit or a decision says nothing, as "Not stated." and "TODO: ask" do."""
    letters = re.sub(r"[\W_]", "", text or "").lower()
    return bool(PLACEHOLDER.fullmatch(letters) or REMINDER.search(text or ""))


def terms(card: Datacard) -> str:
    """Return the terms of use, as the card, the datasheet and the Croissant file give them.

    An audit compares them whole, so their wording is part of the format.
    """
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
    elif licence is None:
        sentences.append("The maintainer has not decided whether it may be published.")
    return " ".join(sentences)


@dataclass(frozen=True)
class Facts:
    """What a person said about a dataset, and what was measured."""

    card: Datacard
    store: StoreAttributes
    assessment: Assessment
    sources: list[SourceFile]

    @property
    def task_type(self) -> TaskType:
        """The type of task that the assessment names."""
        return TASK_TYPES[self.assessment.form]


def render_datasheet(facts: Facts, release: ReleaseParams) -> str:
    """After Gebru et al., "Datasheets for Datasets" (2021)."""
    values = vars(facts) | facts.task_type.template_values(
        facts.assessment, facts.store, facts.card
    )
    return _render(f"datasheet.{facts.assessment.form}.md", values | {"release": release})


def render_card(datasets: dict[str, Facts], release: ReleaseParams) -> str:
    """Return a release's README.md, which has a section for each type of task in it."""
    by_task_type = {}
    tags = ["causal-discovery"]
    for name, task_type in TASK_TYPES.items():
        members = [facts for facts in datasets.values() if facts.assessment.form == name]
        if members:
            by_task_type[name] = members
            tags += task_type.tags
    values = {
        "datasets": datasets,
        "by_task_type": by_task_type,
        "release": release,
        "licences": sorted({hub_identifier(f.card.origin.licence) for f in datasets.values()}),
        "tags": [*dict.fromkeys(tags), "causalmint"],
    }
    return _render("README.md", values)


def _render(template: str, values: dict[str, object]) -> str:
    packages = [__package__]
    for task_type in TASK_TYPES.values():
        packages += task_type.template_packages
    return render_markdown(
        tuple(packages), template, values, duration=describe_duration, terms=terms
    )
