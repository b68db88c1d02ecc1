"""The card, the Croissant file, the datasheets and the reports against the release's records.

Each is written again from the recipe, the stores and the assessments. If this version packaged
the release, the result must be the same. Another version can have used other words, but never
other terms, other assumptions or other files.

Comparing a release's prose with what this version would write from the same records.

The terms, the credit and the statement about people, which are never mere wording.

Every version has written these passages alike. A new wording needs a new format version.
"""

import html
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any

from huggingface_hub import metadata_load
from ruamel.yaml import YAML

from causalmint.generators.interface import Unchecked
from causalmint.io.documents import ABSENT, Difference, differences, excerpts, load_json
from causalmint.release.audit.report import Check
from causalmint.release.cards import Facts, render_card, render_datasheet
from causalmint.release.croissant import describe_release
from causalmint.schema.layout import CARD, CROISSANT, REPORT
from causalmint.schema.params import ReleaseParams

DATASHEET = "DATASHEET.md"
# By page, what each passage gives and where it lies.
PASSAGES = {
    CARD: {"licence and credit": r"\| Dataset \| Credit \| Terms \|.*"},
    DATASHEET: {
        "licence and credit": r"\*\*Under what terms\?\*\*.*?\n## ",
        "statement about people": r"\*\*Does it hold real or personal data\?\*\*[^\n]*? people\.",
    },
    REPORT: {"licence and credit": r" Credit: .*?</p>"},
}
# What offers a licence or speaks of people, wherever it stands.
STATEMENT = re.compile(
    r"(?:(?:offered|licen[cs]ed) under|licen[cs]e is) [\w.+-]*\w|(?:not )?describes? people",
    re.IGNORECASE,
)


def terms_faults(page: str, stated: str, expected: str) -> list[str]:
    """Compare a page's passages, whole, with those of the page that the recipe gives."""
    faults = []
    for subject, pattern in PASSAGES[page].items():
        found = "\n".join(re.findall(pattern, stated, re.DOTALL))
        wanted = "\n".join(re.findall(pattern, expected, re.DOTALL))
        if found.split() != wanted.split():
            found, wanted = excerpts(" ".join(found.split()), " ".join(wanted.split()))
            faults.append(
                f'{page} does not give the recipe\'s {subject}: it has "{found}", '
                f'and should have "{wanted}".'
            )
    return faults or further_statements(page, stated, expected)


def further_statements(place: str, stated: str, expected: str) -> list[str]:
    """Find what a text says of a licence or of people, and the expected text does not."""
    further = set(STATEMENT.findall(stated)) - set(STATEMENT.findall(expected))
    return [f'{place} says "{each}", which the recipe does not.' for each in sorted(further)]


REWORDED = "Another version wrote these. Their figures agree wherever it used this one's words."
# What a sentence quotes from the records: a digest, a licence or a number.
QUOTED = re.compile(
    r"[0-9a-f]{64}|(?<=licence is )\S+|(?<=offered under )\S+|-?[0-9][0-9,.]*(e[-+][0-9]+)?"
)


def check_wording(
    check: Check, file: str, field: str, stated: str, expected: str, exact: bool
) -> None:
    """Compare two texts. Unless `exact`, other words are not a fault, but are listed."""
    if stated == expected:
        return
    place = f"{field} in {file}" if field else file
    if exact:
        pairs = zip_longest(_sentences(stated), _sentences(expected), fillvalue="")
        found, wanted = next((p for p in pairs if p[0] != p[1]), ("other spacing", "none"))
        check.faults.append(_misquotation(place, found, wanted))
        return
    check.faults += misquotations(place, stated, expected)
    check.unchecked.append(Unchecked(file, field, REWORDED))


def misquotations(place: str, stated: str, expected: str) -> list[str]:
    """Find the sentences that have the expected words, but other figures or another licence."""
    found, wanted = _sentences(stated), _sentences(expected)
    lacking = {QUOTED.sub("#", each): each for each in set(wanted) - set(found)}
    return [
        _misquotation(place, sentence, lacking[QUOTED.sub("#", sentence)])
        for sentence in sorted(set(found) - set(wanted))
        if QUOTED.sub("#", sentence) in lacking
    ]


def _sentences(text: str) -> list[str]:
    """A line of a table counts as one."""
    return [each.strip() for each in re.split(r"\n|(?<=\.) ", text) if each.strip()]


def _misquotation(place: str, found: str, wanted: str) -> str:
    found, wanted = excerpts(found, wanted)
    return f'{place} has "{found}", where the release\'s records give "{wanted}".'


NOT_DRAWN = "A report is not drawn again. Its assumptions, licence and figures are checked."

# The keys that mean the same in every version. The others hold wording.
FIXED_IN_CARD = {"license", "configs"}
FIXED_IN_CROISSANT = {
    *("@context", "@type", "conformsTo", "name", "version", "url", "license"),
    *("conditionsOfAccess", "rai:personalSensitiveInformation"),
    *("distribution", "recordSet", "prov:wasDerivedFrom", "prov:wasGeneratedBy"),
    *("rai:hasSyntheticData", "rai:dataCollection", "rai:dataLimitations", "rai:dataUseCases"),
}
# Where every version has put the assumptions, and how it parts them.
ASSUMPTIONS = {
    DATASHEET: (r"\n## Causal assumptions\n(.*?)\n## ", r"\n- "),
    REPORT: (r"<h3>What a method may assume</h3>\s*<ul>(.*?)</ul>", r"</?li>"),
}


def check_card(
    check: Check, folder: Path, datasets: dict[str, Facts], release: ReleaseParams, exact: bool
) -> None:
    """Check the card and the Croissant file. `exact` says that this version wrote them."""
    _, header, body = re.split(r"(?m)^---\n", render_card(datasets, release), maxsplit=2)
    # The header is read as the Hub's own client reads it.
    check_header(check, metadata_load(folder / CARD) or {}, YAML(typ="safe").load(header), exact)
    stated = re.split(r"(?m)^---\n", _text(folder / CARD), maxsplit=2)[-1]
    check_wording(check, CARD, "body", stated, body, exact)
    check.faults += terms_faults(CARD, stated, body)
    described = load_json(folder / CROISSANT)
    check_croissant(check, described, describe_release(folder, datasets, release), exact)
    if not check.faults:
        check.findings.append(f"{CARD} and {CROISSANT} give the recipe's licences and files.")


def check_header(check: Check, stated: Any, expected: Any, exact: bool) -> None:
    """Compare the card's header. A further key could make `datasets` read other files."""
    for difference in differences(stated, expected):
        if difference.expected is ABSENT:
            check.faults.append(f"{CARD} sets {difference.path[-1]}, which a release does not.")
        elif difference.path[0] == "configs":
            check.faults.append(
                f"The configs in {CARD} do not point to each dataset's own splits: {difference}."
            )
        else:
            _judge(check, CARD, difference, exact or difference.path[0] in FIXED_IN_CARD)


def check_croissant(check: Check, stated: Any, expected: Any, exact: bool) -> None:
    """Compare the Croissant file."""
    for difference in differences(stated, expected):
        key = difference.path[0]
        if key == "distribution":
            check.faults.append(
                f"The files in {CROISSANT} are not the Parquet files of the release: {difference}."
            )
        else:
            fixed = key in FIXED_IN_CROISSANT or key not in expected
            _judge(check, CROISSANT, difference, exact or fixed)


def check_pages(
    check: Check, folder: Path, facts: Facts, release: ReleaseParams, exact: bool
) -> None:
    """Check one dataset's datasheet and report."""
    pages = {name: _text(folder / name) for name in (DATASHEET, REPORT)}
    expected = {
        DATASHEET: render_datasheet(facts, release),
        REPORT: facts.task_type.render_report_text(facts.assessment, facts.store, facts.card),
    }
    check_wording(check, DATASHEET, "", pages[DATASHEET], expected[DATASHEET], exact)
    check.faults += misquotations(REPORT, pages[REPORT], expected[REPORT])
    check.unchecked.append(Unchecked(REPORT, "", NOT_DRAWN, "its plots and its other words"))
    for name, text in pages.items():
        check.faults += terms_faults(name, text, expected[name])
        if _assumptions_in(text, *ASSUMPTIONS[name]) != [*map(_words, facts.store.assumptions)]:
            check.faults.append(f"The assumptions in {name} are not those of the store.")
        if facts.assessment.content_digest not in text:
            check.faults.append(f"{name} is about arrays with another digest.")


def _judge(check: Check, file: str, difference: Difference, exact: bool) -> None:
    if exact:
        check.faults.append(f"In {file}, {difference}.")
        return
    key = difference.path[0]
    place, stated, expected = f"{key} in {file}", str(difference.stated), str(difference.expected)
    check.faults += misquotations(place, stated, expected)
    check.faults += further_statements(place, stated, expected)
    check.unchecked.append(Unchecked(file, key, REWORDED))


def _assumptions_in(text: str, section: str, separator: str) -> list[list[str]]:
    found = re.search(section, text, re.DOTALL)
    items = re.split(separator, found[1]) if found else []
    return [_words(html.unescape(item)) for item in items if item.strip()]


def _words(text: str) -> list[str]:
    """Markdown escapes marks with backslashes, and joins lines."""
    return text.replace("\\", "").split()


def _text(path: Path) -> str:
    return path.read_bytes().decode()
