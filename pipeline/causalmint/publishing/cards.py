"""The dataset card of a release, and the datasheet of each dataset in it."""

import re
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from causalmint.durations import describe_duration
from causalmint.metadata.assessment import MEASURES, Assessment
from causalmint.metadata.datacard import Datacard
from causalmint.metadata.params import ReleaseParams
from causalmint.metadata.release import SourceFile
from causalmint.metadata.stores import StoreAttributes
from causalmint.publishing.licences import hub_identifier, terms


@dataclass(frozen=True)
class Facts:
    """What a person said about a dataset, and what was measured."""

    card: Datacard
    store: StoreAttributes
    assessment: Assessment
    sources: list[SourceFile]


def render_datasheet(facts: Facts, release: ReleaseParams) -> str:
    """After Gebru et al., "Datasheets for Datasets" (2021)."""
    template = _templates().get_template("DATASHEET.md")
    return template.render(
        release=release, measures=MEASURES, **vars(facts), **dict(facts.assessment)
    )


def render_card(datasets: dict[str, Facts], release: ReleaseParams) -> str:
    licences = sorted({hub_identifier(f.card.origin.licence) for f in datasets.values()})
    template = _templates().get_template("README.md")
    return template.render(datasets=datasets, release=release, licences=licences)


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"text": _as_text, "duration": describe_duration, "terms": terms}
    return templates


def _as_text(text: str) -> str:
    """One line of Markdown that shows `text` as it is."""
    line = " ".join(text.split())
    line = re.sub(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|^[-+]", r"\\\g<0>", line)
    line = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
