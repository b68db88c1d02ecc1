"""These checks compare the card, the Croissant file, datasheets and reports with the records.

Each page is written again from the recipe, the stores and the assessments. If the installed code
packaged the release, the comparison is `exact`, and the result must be the same. Another version
can have used other words, but never other figures, terms, assumptions or files.
"""

import html
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any

import xarray as xr
from huggingface_hub import metadata_load
from ruamel.yaml import YAML

from causalmint.generators.interface import Unchecked
from causalmint.io.documents import ABSENT, Difference, differences, excerpts, load_json
from causalmint.release.audit.report import Check
from causalmint.release.cards import (
    DATASHEET,
    Facts,
    describe_release,
    render_card,
    render_datasheet,
)
from causalmint.release.recipe import Recipe
from causalmint.schema.layout import CARD, CROISSANT, REPORT
from causalmint.schema.params import ReleaseParams

# By page, the subject and the pattern of each passage that every version has written alike.
# A new wording of one of these needs a new format version.
PASSAGES = {
    CARD: {"licence and credit": r"\| Dataset \| Credit \| Terms \|.*"},
    DATASHEET: {
        "licence and credit": r"\*\*Under what terms\?\*\*.*?\n## ",
        "statement about people": r"\*\*Does it hold real or personal data\?\*\*[^\n]*? people\.",
    },
    REPORT: {"licence and credit": r" Credit: .*?</p>"},
}
# This finds what offers a licence or speaks of people, wherever it stands.
STATEMENT = re.compile(
    r"(?:(?:offered|licen[cs]ed) under|licen[cs]e is) [\w.+-]*\w|(?:not )?describes? people",
    re.IGNORECASE,
)
REWORDED = "Another version wrote these. Their figures agree wherever it used this one's words."
# What a sentence quotes from the records: a digest, a licence or a number.
QUOTED = re.compile(
    r"[0-9a-f]{64}|(?<=licence is )\S+|(?<=offered under )\S+|-?[0-9][0-9,.]*(e[-+][0-9]+)?"
)
NOT_DRAWN = "A report is not drawn again. Its assumptions, licence and figures are checked."

# The keys that mean the same in every version. The others hold wording.
FIXED_IN_CARD = {"license", "configs"}
FIXED_IN_CROISSANT = {
    *("@context", "@type", "conformsTo", "name", "version", "url", "license"),
    *("conditionsOfAccess", "rai:personalSensitiveInformation"),
    *("distribution", "recordSet", "prov:wasDerivedFrom", "prov:wasGeneratedBy"),
    *("rai:hasSyntheticData", "rai:dataCollection", "rai:dataLimitations", "rai:dataUseCases"),
}
# By page, the section in which every version has put the assumptions, and what separates them.
ASSUMPTIONS = {
    DATASHEET: (r"\n## Causal assumptions\n(.*?)\n## ", r"\n- "),
    REPORT: (r"<h3>What a method may assume</h3>\s*<ul>(.*?)</ul>", r"</?li>"),
}
# Plots are nearly all of a report's bytes. In base64 they have no space, and so hold no sentence.
EMBEDDED_PLOT = re.compile(r';base64,[A-Za-z0-9+/=]*"')
HEADER_FENCE = re.compile(r"^---\n", re.MULTILINE)


def check_card(
    check: Check,
    folder: Path,
    datasets: dict[str, Facts],
    stores: dict[str, xr.Dataset],
    recipe: Recipe,
    exact: bool,
) -> None:
    """Check the card and the Croissant file. `exact` says that this version wrote them."""
    release = recipe.release
    card = render_card(datasets, release, recipe.history)
    _, header, body = HEADER_FENCE.split(card, maxsplit=2)
    # The header is read as the Hub's own client reads it.
    stated_header = metadata_load(folder / CARD) or {}
    check_header(check, stated_header, YAML(typ="safe").load(header), exact)
    *_, stated = HEADER_FENCE.split(_text(folder / CARD), maxsplit=2)
    check_wording(check, CARD, "body", stated, body, exact)
    check.faults += _terms_faults(CARD, stated, body)
    described = load_json(folder / CROISSANT)
    check_croissant(check, described, describe_release(folder, datasets, stores, release), exact)
    if not check.faults:
        check.findings.append(f"{CARD} and {CROISSANT} give the recipe's licences and files.")


def check_header(check: Check, stated: Any, expected: Any, exact: bool) -> None:
    """Compare the card's header. A further key could make `datasets` read other files."""
    for difference in differences(stated, expected):
        key, *_ = difference.path
        if difference.expected is ABSENT:
            check.faults.append(f"{CARD} sets {difference.path[-1]}, which a release does not.")
        elif key == "configs":
            check.faults.append(
                f"The configs in {CARD} do not point to each dataset's own splits: {difference}."
            )
        else:
            _record_difference(check, CARD, difference, exact or key in FIXED_IN_CARD)


def check_croissant(check: Check, stated: Any, expected: Any, exact: bool) -> None:
    """Compare the Croissant file with the one that the records give."""
    for difference in differences(stated, expected):
        key, *_ = difference.path
        if key == "distribution":
            check.faults.append(
                f"The files in {CROISSANT} are not the Parquet files of the release: {difference}."
            )
        else:
            fixed = key in FIXED_IN_CROISSANT or key not in expected
            _record_difference(check, CROISSANT, difference, exact or fixed)


def check_pages(
    check: Check, folder: Path, facts: Facts, release: ReleaseParams, exact: bool
) -> None:
    """Check one dataset's datasheet and report."""
    pages = {
        DATASHEET: _text(folder / DATASHEET),
        REPORT: EMBEDDED_PLOT.sub(';base64,"', _text(folder / REPORT)),
    }
    expected = {
        DATASHEET: render_datasheet(facts, release),
        REPORT: facts.task_type.render_report_text(facts.assessment, facts.store, facts.card),
    }
    check_wording(check, DATASHEET, "", pages[DATASHEET], expected[DATASHEET], exact)
    check.faults += _misquotations(REPORT, pages[REPORT], expected[REPORT])
    check.unchecked.append(Unchecked(REPORT, "", NOT_DRAWN, "its plots and its other words"))
    assumptions = [_words(assumption) for assumption in facts.store.assumptions]
    for name, text in pages.items():
        check.faults += _terms_faults(name, text, expected[name])
        if _assumptions_in(text, *ASSUMPTIONS[name]) != assumptions:
            check.faults.append(f"The assumptions in {name} are not those of the store.")
        if facts.assessment.content_digest not in text:
            check.faults.append(f"{name} is about arrays with another digest.")


def check_wording(
    check: Check, file: str, field: str, stated: str, expected: str, exact: bool
) -> None:
    """Compare two texts. Unless `exact`, other words are not a fault, but are listed."""
    if stated == expected:
        return
    place = f"{field} in {file}" if field else file
    if not exact:
        check.faults += _misquotations(place, stated, expected)
        check.unchecked.append(Unchecked(file, field, REWORDED))
        return
    for found, wanted in zip_longest(_sentences(stated), _sentences(expected), fillvalue=""):
        if found != wanted:
            check.faults.append(_misquotation(place, found, wanted))
            return
    check.faults.append(_misquotation(place, "other spacing", "none"))


def _record_difference(check: Check, file: str, difference: Difference, exact: bool) -> None:
    """Record a difference as a fault or, if it may be mere wording, as unchecked."""
    if exact:
        check.faults.append(f"In {file}, {difference}.")
        return
    key, *_ = difference.path
    place = f"{key} in {file}"
    stated, expected = str(difference.stated), str(difference.expected)
    check.faults += _misquotations(place, stated, expected)
    check.faults += _further_statements(place, stated, expected)
    check.unchecked.append(Unchecked(file, key, REWORDED))


def _terms_faults(page: str, stated: str, expected: str) -> list[str]:
    """Compare a page's `PASSAGES`, whole, with those of the page that the recipe gives."""
    faults = []
    for subject, pattern in PASSAGES[page].items():
        found = _passage(pattern, stated)
        wanted = _passage(pattern, expected)
        if found != wanted:
            found, wanted = excerpts(found, wanted)
            faults.append(
                f'{page} does not give the recipe\'s {subject}: it has "{found}", '
                f'and should have "{wanted}".'
            )
    return faults or _further_statements(page, stated, expected)


def _passage(pattern: str, text: str) -> str:
    """Return all that matches a pattern, with single spaces between its words."""
    matches = " ".join(re.findall(pattern, text, re.DOTALL))
    return " ".join(matches.split())


def _further_statements(place: str, stated: str, expected: str) -> list[str]:
    """Find what a text says of a licence or of people, and the expected text does not."""
    further = set(STATEMENT.findall(stated)) - set(STATEMENT.findall(expected))
    return [f'{place} says "{each}", which the recipe does not.' for each in sorted(further)]


def _misquotations(place: str, stated: str, expected: str) -> list[str]:
    """Find the sentences that have the expected words, but other figures or another licence."""
    found = set(_sentences(stated))
    wanted = set(_sentences(expected))
    missing_by_wording = {QUOTED.sub("#", sentence): sentence for sentence in wanted - found}
    faults = []
    for sentence in sorted(found - wanted):
        wording = QUOTED.sub("#", sentence)
        if wording in missing_by_wording:
            faults.append(_misquotation(place, sentence, missing_by_wording[wording]))
    return faults


def _misquotation(place: str, found: str, wanted: str) -> str:
    found, wanted = excerpts(found, wanted)
    return f'{place} has "{found}", where the release\'s records give "{wanted}".'


def _sentences(text: str) -> list[str]:
    """Split a text into sentences. A row of a table counts as one."""
    return [each.strip() for each in re.split(r"\n|(?<=\.) ", text) if each.strip()]


def _assumptions_in(text: str, section: str, separator: str) -> list[list[str]]:
    """Return the words of each assumption that a page lists."""
    found = re.search(section, text, re.DOTALL)
    items = re.split(separator, found.group(1)) if found else []
    return [_words(html.unescape(item)) for item in items if item.strip()]


def _words(text: str) -> list[str]:
    """Split a text into words, without the backslashes with which Markdown escapes signs."""
    return text.replace("\\", "").split()


def _text(path: Path) -> str:
    """Read a page without translating its line endings."""
    return path.read_bytes().decode()
