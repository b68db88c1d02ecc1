"""Cells as numbers, with a decimal point or a decimal comma.

Tables whose rows remember their file and line, and messages that name a file or a cell.

What a cell of text looks like, and what a column's name suggests.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.schema.sources import SeriesSource
from causalmint.tables.doubts import Doubts, Options, Question
from causalmint.tables.files import BINARY, EXCEL, kind_of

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


Note = Callable[[str], None]
"""Told of whatever was left out or changed."""

MOST_LISTED = 10
MOST_SKIPPED = 50


def setting(key: str) -> str:
    """Name an option of `causalmint add`, and the same as a key of params.yaml."""
    return f"--{key.replace('_', '-')} (source.{key})"


def listed(names: Iterable[str]) -> str:
    """Return names in quotes, with commas between them."""
    return ", ".join(f'"{name}"' for name in names)


def is_text(column: pd.Series) -> bool:
    """Say whether a column holds text, rather than numbers or times."""
    return isinstance(column.dtype, pd.StringDtype)


def as_text(column: pd.Series) -> pd.Series:
    """Return a column as text, in which whole numbers have no .0 and gaps are empty."""
    if is_text(column):
        return column
    if column.dtype.kind == "f" and (column.dropna().astype(float) % 1 == 0).all():
        column = column.astype("Int64")
    return column.astype("str").fillna("")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report any failure inside the block as a file that cannot be read as `kind`."""
    try:
        yield
    except CausalmintError:
        raise
    except Exception as error:  # these libraries have no base class in common
        reason = (str(error).splitlines() or [type(error).__name__])[0]
        raise CausalmintError(f"{path.name} cannot be read as {kind}: {reason}") from None


def require_columns(cells: pd.DataFrame, names: Iterable[str], file: str) -> None:
    """Refuse the first of `names` that is no column."""
    for name in names:
        if name not in cells:
            raise CausalmintError(
                f'{file} has no column "{name}". The nearest is "{nearest(name, list(cells))}".'
            )


def place(cells: pd.Series | pd.DataFrame, row: int) -> str:
    """Return the file and line of a row."""
    file, line = cells.index[row]
    return f"{file}, {'row' if kind_of(Path(file)) in BINARY else 'line'} {line}"


def describe(column: pd.Series, wrong: pd.Series, problem: str) -> str:
    """Return a sentence on the first cell of `column` that is `wrong`."""
    row = int(np.argmax(wrong))
    return f'{place(column, row)}: "{column.iloc[row]}" in column "{column.name}" {problem}.'


def refuse(column: pd.Series, wrong: pd.Series, problem: str, advice: str) -> None:
    """Raise for the first cell of `column` that is `wrong`."""
    if np.any(wrong):
        raise CausalmintError(f"{describe(column, wrong, problem)}\n{advice}")


def refuse_rows(column: pd.Series, wrong: pd.Series, problem: str, advice: str) -> None:
    """Raise as `refuse` does, and offer to skip the lines where that can be done."""
    if np.any(wrong):
        file, *others = column.index.levels[0]
        has_lines = not others and kind_of(Path(file)) not in BINARY - EXCEL
        lines = column.index.codes[1][np.asarray(wrong)].tolist() if has_lines else []
        finding = f"{describe(column, wrong, problem)}\n{advice}"
        if MOST_LISTED < len(lines) < len(column) and np.all(wrong[: len(lines)]):
            first_row = int(column.index.codes[1][len(lines)])
            raise Doubts(Question(finding, {"the table starts below": {"first_row": first_row}}))
        raise skipping(finding, lines)


def skipping(finding: str, lines: list[int]) -> CausalmintError:
    """Return the error for some bad lines, which offers to skip them if they are few."""
    lines = list(dict.fromkeys(lines))
    if not 0 < len(lines) <= MOST_SKIPPED:
        return CausalmintError(finding)
    return Doubts(Question(finding, {f"{len(lines)} such line(s) can go": {"skip": lines}}))


Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

CELLS_FOR_PROOF = 2000
OTHER = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}
SUFFIXED = r"^[-+]?[\d.,]*\d ?(?![kKMB]$)([^-\d\s.,:/)][^\d]{0,7})$"
"""A number with a flag or unit. One such as the M of 1.5M would change its value."""
NO_GAP = re.compile(r"\(?[\d.,\uff0e]+[)-]?|.*=.*")
"""A number in another style, such as (1.5), or what `--missing` would take for NAME=CODE."""
SWITCHES = ({"yes": "1", "no": "0"}, {"on": "1", "off": "0"})
"""These are numbers only in a column that holds nothing else."""


def _form(decimal: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}(?:[{OTHER[decimal]}{GROUPING}][0-9]{{3}})+|[0-9]+"
    return f"[-+\u2212]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


FORMS = {decimal: _form(decimal) for decimal in OTHER}


def to_numbers(
    column: pd.Series, source: SeriesSource, entities: pd.Series | None = None
) -> Floats:
    """Return a column as finite numbers, with NaN in gaps.

    In long form, `entities` says whose each value is, so that one of words can be left out.
    """
    decimal = source.decimal or "."
    if column.dtype.kind in "Mm":
        raise _not_numbers(column, np.ones(len(column), dtype=bool), None)
    if is_text(column):
        text = bare(column, source)
        values = parse_numbers(text, decimal)
        wrong = np.isnan(values) & text.notna().to_numpy()
        if wrong.any():
            problem = f"has a decimal {MARK_NAMES[OTHER[decimal]]}"
            advice = f'Write all numbers one way. {setting("decimal")} is "{decimal}".'
            refuse(column, wrong & looks_numeric(text), problem, advice)
            raise _not_numbers(column, wrong, entities)
    else:
        values = column.to_numpy(np.float64, na_value=np.nan)
    if source.missing:  # so that -999 also covers -999.0
        codes = pd.to_numeric([str(c).replace(",", ".") for c in source.missing], errors="coerce")
        is_single = str(column.dtype).lower() == "float32"  # there, -999.9 is another number
        is_code = np.isin(values, codes.astype("f4" if is_single else "f8"))
        values = np.where(is_code, np.nan, values)
    if np.isinf(values).any():
        raise _not_numbers(column, np.isinf(values), None)
    return values


def as_numbers(cells: pd.DataFrame) -> Floats:
    """Return a part of a table from `read_grid` as numbers, with NaN in gaps."""
    columns = [column for _, column in cells.items()]
    source = SeriesSource.model_construct(files=[])
    try:
        decimal = find_decimal(columns, source, cells.attrs.get("separator", ","))
        source = source.model_copy(update={"decimal": decimal})
        return np.stack([to_numbers(column, source) for column in columns], axis=1)
    except Doubts as doubts:  # the options of `add` are for the series
        raise CausalmintError(f"{doubts.questions[0].finding}\nCorrect it.") from None


def parse_numbers(text: pd.Series, decimal: str) -> Floats:
    """Return the number in each cell, or NaN where there is none."""
    if decimal == ".":
        try:
            return _plain(text)
        except ValueError:
            pass
    text = text.where(text.str.fullmatch(FORMS[decimal]))
    digits = text.str.replace(f"[{OTHER[decimal]}{GROUPING}]", "", regex=True)
    return _plain(digits.str.replace(",", ".").str.replace("\u2212", "-"))


def without_gaps(column: pd.Series, source: SeriesSource) -> pd.Series:
    """Return a column of text with NaN in its gaps."""
    return column.mask(column.str.lower().isin(GAPS) | column.isin([*map(str, source.missing)]))


def bare(column: pd.Series, source: SeriesSource) -> pd.Series:
    """Return text with NaN in gaps, 1 and 0 for truth values, and no flags or common % or $."""
    if source.suffix:
        suffixes = "|".join(map(re.escape, source.suffix))
        column = column.str.replace(rf"(\d) ?({suffixes})$", r"\1", regex=True)
    text = without_gaps(column, source)
    lower = text.str.lower()
    words = BOOLEANS
    for switch in SWITCHES:
        if lower.dropna().iloc[:1].isin(switch).any() and lower.dropna().isin(switch).all():
            words = switch
    if lower.isin(words).any():
        text = text.mask(lower.isin(words), lower.map(words))
    filled = text.dropna()
    if filled.iloc[:1].str.contains(SYMBOL).any() and filled.str.contains(SYMBOL).all():
        text = text.str.replace(SYMBOL, "", regex=True)
    return text


def looks_numeric(column: pd.Series) -> pd.Series:
    """Say which cells are numbers, with either decimal mark."""
    return column.str.fullmatch("|".join(FORMS.values()))


def find_decimal(columns: Iterable[pd.Series], source: SeriesSource, separator: str) -> str:
    """Return a table's decimal mark, from cells that only one explains. Both explain 1,234."""
    proof: dict[str, str] = {}
    doubt: dict[str, str] = {}
    has_whole_numbers = False  # beside 1.234, they suggest that it is whole too
    for column in filter(is_text, columns):
        marked = column[column.str.contains(".", regex=False) | column.str.contains(",")]
        marked = bare(marked.iloc[:: len(marked) // CELLS_FOR_PROOF + 1], source)
        if len(marked):
            has_whole_numbers |= column.iloc[:CELLS_FOR_PROOF].str.fullmatch(r"-?\d{1,3}").any()
        fits = {mark: marked.str.fullmatch(form).to_numpy() for mark, form in FORMS.items()}
        for mark in FORMS:
            has_mark = fits[mark] & marked.str.contains(mark, regex=False).to_numpy()
            for found, rows in ((proof, has_mark & ~fits[OTHER[mark]]), (doubt, has_mark)):
                if rows.any():
                    row = int(rows.argmax())
                    found.setdefault(mark, f'{place(marked, row)}: "{marked.iloc[row]}"')
        if proof:  # a later cell with the other mark is refused when it is read
            break
    if len(proof) == 2:
        raise CausalmintError(
            f"{proof['.']} has a decimal point, and {proof[',']} a decimal comma.\n"
            "Write all numbers one way."
        )
    if proof or not doubt:
        return next(iter(proof), ".")
    # Semicolons are what a spreadsheet uses where the comma is taken.
    if list(doubt) == [","] and separator == ";" and not has_whole_numbers:
        return ","
    if list(doubt) == ["."] and (separator == "," or not has_whole_numbers):
        return "."
    marks = ",." if separator == ";" else ".,"
    answers = {f"the decimal mark is a {MARK_NAMES[mark]}": {"decimal": mark} for mark in marks}
    finding = f"{next(iter(doubt.values()))} could have a decimal mark or a mark of thousands."
    raise Doubts(Question(finding, answers))


def _plain(text: pd.Series) -> Floats:
    """Parse with Arrow, which is quick, and keeps every digit where pandas loses the last."""
    return np.asarray(text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))


def _not_numbers(column: pd.Series, wrong: Mask, entities: pd.Series | None) -> Doubts:
    """Return the question about a column's cells that are no numbers."""
    words = column[wrong].astype("str").drop_duplicates()
    suffixes = words.str.extract(SUFFIXED)[0]
    flags = suffixes.dropna().unique().tolist()
    plain = words[suffixes.isna()].tolist()
    answers: dict[str, Options] = {}
    if entities is not None and wrong[entities.isin(entities[wrong])].mean() > 0.5:
        answers["such variables are not needed"] = {"drop": entities[wrong].unique().tolist()}
    if flags:  # the other words are asked about next
        wrong = column.isin(words[suffixes.notna()]).to_numpy()
        answers["what follows such numbers is a flag"] = {"suffix": flags}
    elif len(plain) <= MOST_LISTED and not wrong.all() and not any(map(NO_GAP.fullmatch, plain)):
        answers["such cells are gaps"] = {"missing": plain}
    if entities is None or not answers:
        answers["the column is not needed"] = {"drop": [str(column.name)]}
    return Doubts(Question(describe(column, wrong, "is not a number"), answers))
