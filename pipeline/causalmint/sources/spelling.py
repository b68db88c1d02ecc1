"""What a cell of text looks like, and what a column's name suggests."""

import re
from collections.abc import Collection

GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
GAP_MARK = re.compile(r"[.:?*_/…]+|-{2,}|#[A-Z/0]+[!?]|n\.a\.|missing", re.IGNORECASE)
"""More ways to write a gap, which `add` records. One dash is not among them: it can mean 0."""
BOOLEANS = {"true": "1", "false": "0"}
GROUPING = "' \u00a0\u202f\u2019"
SYMBOL = r"^[$€£¥] ?| ?[%$€£¥]$"
NUMBER = re.compile(
    rf"[-+\u2212]?(\d+([.,{GROUPING}]\d{{3}})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII
)
"""It fits more than can be read, so that a row with 1.013.05 is refused, not taken for a note."""
MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}[-/]\d\d?|\d\d?/\d{4}|\d{4}年\d\d?月\d\d?日"
    rf"|([a-z]{{3,9}},? )?(\d\d?[ -]?)?{MONTH_NAME}[ -]?(\d\d?,? )?\d{{2,4}}"
    rf"|\d{{4}}[- ]{MONTH_NAME}([- ]\d\d?)?|{MONTH_NAME}-\d\d?-\d{{4}}"
)
PERIOD = r"\d{4}[- :]?[qktmw]\d\d?|(q[1-4]|[1-4]q)[- /]?\d{4}"
CLOCK = r"(\d+:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m?)?|\d\d? ?[ap]m)( ?(z|[a-z]{3,4}|[-+]\d\d(:?\d\d)?))?"
_SPAN_END = r" - .*|/\d{4}-.*"
TIME = re.compile(
    rf"({DATE})([t ,]+({CLOCK}|\d\d?))?({_SPAN_END})?|{PERIOD}|{CLOCK}|\d{{8}}[t:]\d{{4,6}}z?",
    re.IGNORECASE,
)
TIME_NAME = re.compile(r"(time|date|datetime|timestamp)([ _(\[].*)?", re.IGNORECASE)
"""A column with such a name is the time if it moves one way."""
UNIT_NAMES = {
    "milliseconds": "ms|msec|millis(econds?)?",
    "seconds": "s|secs?|seconds?",
    "minutes": "mins?|minutes?",
    "hours": "h|hrs?|hours?",
    "days": "d|days?",
}
_UNIT = "|".join(UNIT_NAMES.values())
COUNTED_TIME = re.compile(
    r".*(time|date|zeit|datum|fecha|epoch|elapsed|step|period|year).*"
    rf"|(t|x_value|tick|frame|week|month|{_UNIT})([ _(\[/]+({_UNIT}|no|nr|number)[)\]]?)?",
    re.IGNORECASE,
)
"""A column of numbers with such a name is the time if it counts in even steps."""
AGE = re.compile(r"(.*[^a-z])?age([^a-z].*)?", re.IGNORECASE)
BEFORE_PRESENT = re.compile(
    r"(?=.*(age|time|year|yr)).*(?<![a-z])(bp|b2k|ka|kyr|ma|myr|ago|before)(?![a-z]).*",
    re.IGNORECASE,
)
"""The name of an age that counts back from the present, as in an ice core."""
SUBJECT = re.compile(
    r"(subj(ect)?|patient|participant|person|animal|trial|run|session|episode|experiment|batch"
    r"|stay|case|unit)([ _.]?(id|no|nr|num(ber)?))?|id|(?!row|record).*[ _.]id",
    re.IGNORECASE,
)
COUNTER = re.compile(
    r"column_1|unnamed: 0|#|x|n[or]?\.?|id|(record|index|row|line|scan|sample|obs|seq|count).*",
    re.IGNORECASE,
)


def kind_of_cell(cell: str, missing: Collection[str] = ()) -> str:
    """Return "gap", "number", "time" or "word". The cells in `missing` are gaps too."""
    if cell.lower() in GAPS or cell in missing or GAP_MARK.fullmatch(cell):
        return "gap"
    if NUMBER.fullmatch(re.sub(SYMBOL, "", cell)) or cell.lower() in BOOLEANS:
        return "number"
    if TIME.fullmatch(cell):
        return "time"
    return "number" if NUMBER.fullmatch(re.sub(r"([*#]+| [a-z])$", "", cell)) else "word"  # a flag
