"""What a cell of text looks like: a gap, a number, a time, or a word."""

import re
from collections.abc import Collection

GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
GROUPING = "' \u00a0\u202f\u2019"
NUMBER = re.compile(
    rf"[-+\u2212]?(\d+([.,{GROUPING}]\d{{3}})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}[-/]\d\d?|\d\d?/\d{4}|\d{4}年\d\d?月\d\d?日"
    rf"|([a-z]{{3,9}},? )?(\d\d?[ -])?{_MONTH}[ -](\d\d?,? )?\d{{2,4}}"
)
CLOCK = r"\d+:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[a-z]{1,3}t|[-+]\d\d(:?\d\d)?))?"
TIME = re.compile(rf"({DATE})([t ,]+({CLOCK}))?|{CLOCK}|\d{{8}}t\d{{4,6}}z?", re.IGNORECASE)


def kind_of_cell(cell: str, missing: Collection[str] = ()) -> str:
    if cell.lower() in GAPS or cell in missing:
        return "gap"
    return "number" if NUMBER.fullmatch(cell) else "time" if TIME.fullmatch(cell) else "word"
