"""A release may leave this machine only if it exposes no person and breaks no licence.

An objection is a message that says what was found, and on a second line what to do.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from causalmint.release.recipe import Recipe
from causalmint.schema.datacard import Datacard
from causalmint.schema.layout import ASSESSMENT
from causalmint.schema.release import WITHHELD
from causalmint.schema.sources import files_in
from causalmint.tables.episodes import FEWEST_PEOPLE
from causalmint.tasks.graph.documents import SeriesAssessment
from causalmint.tasks.registry import read_assessment

REBUILD = "Build it again under a later release.version, and withdraw any copy that is published."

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


def objections(release: Path) -> Iterator[str]:
    """Yield every reason not to publish the candidate or sealed version in this folder."""
    recipe = Recipe.read(release / "recipe")
    for name, written in recipe.datacards.items():
        card = Datacard.model_validate(written)
        yield from objections_to_datacard(name, card)
        source_files = files_in(recipe.catalogue[name].source)
        private = [file for file in source_files if file.is_private]
        of_the_kind = recipe.catalogue[name].objection_to(name, card)
        if of_the_kind:
            yield of_the_kind
        elif card.origin.people:
            yield from _objections_for_people(release / name, is_public=not private)
        if any(WITHHELD not in file.name for file in private):
            yield f"{name} gives the names of source files that have no public address.\n{REBUILD}"


def objections_to_datacard(name: str, card: Datacard, is_own: bool = True) -> Iterator[str]:
    """Yield what the maintainer must still answer or decide in a datacard.

    `is_own` says whether the datacard is in the workspace, and not only in the catalogue.
    """
    licence = card.origin.licence
    file = f"datacards/{name}.yaml"
    if not is_own:
        file += f", which `causalmint copy {name} --datacard` writes"
    where = f"in {file}, and run `dvc repro`"
    decide = f"If you decide to publish, say why under licence_decision {where}."
    if card.origin.people is None:
        yield (
            f"The datacard of {name} does not say whether its source describes people.\n"
            f"Set origin.people to true or false {where}."
        )
    if is_placeholder(card.licence_decision):
        if licence is None:
            yield (
                f"The source of {name} states no licence, and the maintainer has recorded no "
                f"decision.\n{decide}"
            )
        elif forbids_adaptations(licence):
            yield (
                f"The licence of {name}, {licence}, forbids sharing adaptations, and the "
                f"maintainer has recorded no decision.\n{decide}"
            )
    if licence and needs_credit(licence) and is_placeholder(card.origin.credit):
        yield (
            f"The licence of {name}, {licence}, needs credit, and the datacard gives none.\n"
            f"Say who made the source under origin.credit {where}."
        )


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


def _objections_for_people(dataset: Path, is_public: bool) -> Iterator[str]:
    name = dataset.name
    assessment = read_assessment(dataset / ASSESSMENT)
    if not isinstance(assessment, SeriesAssessment):
        if not is_public:
            yield (
                f"The source of {name} describes people and has no public address, and a dataset "
                f"of {assessment.form} does not hide them.\nTake it out of release.datasets."
            )
        return
    if assessment.format_version == 1:
        yield (
            f"{name} was made from people's data by an earlier causalmint, whose samples and "
            f"models can give a person away.\n{REBUILD}"
        )
        return
    if assessment.source.episodes < FEWEST_PEOPLE:
        found = f"it has {assessment.source.episodes}"
    elif assessment.disclosure is None:
        found = "too few are long enough to learn from, so disclosure was not measured"
    elif assessment.disclosure.episodes < FEWEST_PEOPLE:
        found = f"only {assessment.disclosure.episodes} have one that is long enough to learn from"
    else:
        return
    yield (
        f"The source of {name} describes too few people to hide one. A release needs episodes of "
        f"at least {FEWEST_PEOPLE} people, and {found}.\n"
        "Add more people, or take it out of release.datasets. If one table holds several people, "
        "name the column that tells them apart with `add --episode`."
    )
