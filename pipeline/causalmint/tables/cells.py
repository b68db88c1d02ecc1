"""The cells of a table are classified here, read as numbers, and named in messages.

A column is a pandas Series whose index gives the (file, line) of each row, so that a message can
say where a bad cell is. A gap is a missing value. The patterns tell what a cell holds, and what a
column's name suggests.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest
from causalmint.schema.sources import SeriesSource
from causalmint.tables.files import BINARY, EXCEL, format_of
from causalmint.tables.questions import AmbiguousInput, Options, Question

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Note = Callable[[str], None]
"""This is called with a sentence about whatever was left out or changed."""

MOST_LISTED = 10
"""A message lists at most this many names or cells."""
MOST_SKIPPED = 50
"""An error offers to skip at most this many lines."""
DECIMAL_SAMPLE = 2000
"""About this many cells of a column are searched for its decimal mark."""

GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
"""These always stand for a gap, in upper or lower case."""
GAP_MARK = re.compile(r"[.:?*_/…]+|-{2,}|#[A-Z/0]+[!?]|n\.a\.|missing", re.IGNORECASE)
"""This matches more ways to write a gap, such as ".." or "#DIV/0!", which `add` records.

One dash is not among them, since it can mean 0.
"""
BOOLEANS = {"true": "1", "false": "0"}
SWITCHES = ({"yes": "1", "no": "0"}, {"on": "1", "off": "0"})
"""Each pair of words is read as numbers only in a column that holds nothing else."""

MARK_NAMES = {".": "point", ",": "comma"}
OTHER_MARK = {".": ",", ",": "."}
GROUPING = "' \u00a0\u202f\u2019"
"""Besides the point and the comma, these apostrophes and spaces can separate thousands."""
NUMBER_BY_MARK = {
    mark: (
        "[-+\u2212]?"
        f"(?:(?:[1-9][0-9]{{0,2}}(?:[{other}{GROUPING}][0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]*)?"
        f"|[{mark}][0-9]+)"
        "(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in OTHER_MARK.items()
}
"""By decimal mark, this matches a number that can be read, such as "-1,234.5e3" for the point.

Its lines are the sign, a whole part with any fraction, a fraction alone, and the exponent.
"""
LOOSE_NUMBER = re.compile(
    rf"[-+\u2212]?(\d+([.,{GROUPING}]\d{{3}})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII
)
"""This matches whatever is meant as a number, even if it cannot be read, such as "1.013.05".

A row with such a cell is then refused, and not taken for a note.
"""
SYMBOL = r"^[$€£¥] ?| ?[%$€£¥]$"
"""This finds a currency or percent sign beside a number, as in "$5" or "12 %"."""
FLAG = r"([*#]+| [a-z])$"
"""This finds a footnote's mark after a number, as in "12.5*" or "12.5 p"."""
NUMBER_WITH_SUFFIX = r"^[-+]?[\d.,]*\d ?(?![kKMB]$)([^-\d\s.,:/)][^\d]{0,7})$"
"""This captures the flag or unit after a number, as in "30 mg".

It does not match 1.5M, whose suffix changes the value.
"""
NOT_A_GAP = re.compile(r"\(?[\d.,\uff0e]+[)-]?|.*=.*")
"""This matches a number in another style, such as "(1.5)", or a cell such as "error=5".

`--missing` would take the latter for NAME=CODE.
"""

MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
"""This matches a month in English, such as "jan." or "january"."""
DATE = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}[-/]\d\d?|\d\d?/\d{4}|\d{4}年\d\d?月\d\d?日"
    rf"|([a-z]{{3,9}},? )?(\d\d?[ -]?)?{MONTH_NAME}[ -]?(\d\d?,? )?\d{{2,4}}"
    rf"|\d{{4}}[- ]{MONTH_NAME}([- ]\d\d?)?|{MONTH_NAME}-\d\d?-\d{{4}}"
)
"""This matches a day or a month, such as "31.1.2024", "wed, 31 jan 2024" or "2024-jan"."""
PERIOD = r"\d{4}[- :]?[qktmw]\d\d?|(q[1-4]|[1-4]q)[- /]?\d{4}"
"""This matches a numbered quarter, month or week, such as "q1 2024", "2024m01" or "2024-w05"."""
CLOCK = r"(\d+:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m?)?|\d\d? ?[ap]m)( ?(z|[a-z]{3,4}|[-+]\d\d(:?\d\d)?))?"
"""This matches a time of day with any zone, such as "13:00:05.2+01:00" or "1 pm est"."""
TIME = re.compile(
    rf"({DATE})([t ,]+({CLOCK}|\d\d?))?( - .*|/\d{{4}}-.*)?"
    rf"|{PERIOD}|{CLOCK}|\d{{8}}[t:]\d{{4,6}}z?",
    re.IGNORECASE,
)
"""This matches a time in any of these forms, such as "2024-01-31 13:00" or "20240131T1300".

A date may be followed by the end of a span, as in "1.1.2024 - 7.1.2024".
"""

TIME_NAME = re.compile(r"(time|date|datetime|timestamp)([ _(\[].*)?", re.IGNORECASE)
"""A column with a name such as "Date" or "time (s)" is the time if it moves one way."""
UNIT_NAMES = {
    "milliseconds": "ms|msec|millis(econds?)?",
    "seconds": "s|secs?|seconds?",
    "minutes": "mins?|minutes?",
    "hours": "h|hrs?|hours?",
    "days": "d|days?",
}
"""By time format, this matches the names of its unit, such as "hrs" for hours."""
ANY_UNIT = "|".join(UNIT_NAMES.values())
COUNTED_TIME = re.compile(
    r".*(time|date|zeit|datum|fecha|epoch|elapsed|step|period|year).*"
    rf"|(t|x_value|tick|frame|week|month|{ANY_UNIT})([ _(\[/]+({ANY_UNIT}|no|nr|number)[)\]]?)?",
    re.IGNORECASE,
)
"""Numbers under a name such as "t [ms]" or "sim_step" are the time if they count evenly."""
AGE = re.compile(r"(.*[^a-z])?age([^a-z].*)?", re.IGNORECASE)
"""This matches a name that has age as a word, such as "gas_age", and so not voltage."""
BEFORE_PRESENT = re.compile(
    r"(?=.*(age|time|year|yr)).*(?<![a-z])(bp|b2k|ka|kyr|ma|myr|ago|before)(?![a-z]).*",
    re.IGNORECASE,
)
"""This matches an age that counts back from the present, such as an ice core's "Age [ka BP]"."""
SUBJECT = re.compile(
    r"(subj(ect)?|patient|participant|person|animal|trial|run|session|episode|experiment|batch"
    r"|stay|case|unit)([ _.]?(id|no|nr|num(ber)?))?|id|(?!row|record).*[ _.]id",
    re.IGNORECASE,
)
"""This matches the name of a column that may tell episodes apart, such as "patient_id"."""
COUNTER = re.compile(
    r"column_1|unnamed: 0|#|x|n[or]?\.?|id|(record|index|row|line|scan|sample|obs|seq|count).*",
    re.IGNORECASE,
)
"""This matches the name of a column that may only number the rows, such as "No." or "index"."""


# What a cell or a column holds


def kind_of_cell(cell: str, missing: Collection[str] = ()) -> str:
    """Return "gap", "number", "time" or "word". The cells in `missing` are gaps too."""
    if cell.lower() in GAPS or cell in missing or GAP_MARK.fullmatch(cell):
        return "gap"
    if LOOSE_NUMBER.fullmatch(re.sub(SYMBOL, "", cell)) or cell.lower() in BOOLEANS:
        return "number"
    if TIME.fullmatch(cell):
        return "time"
    if LOOSE_NUMBER.fullmatch(re.sub(FLAG, "", cell)):
        return "number"
    return "word"


def looks_numeric(column: pd.Series) -> pd.Series:
    """Say which cells of a column of text are numbers, with either decimal mark."""
    return column.str.fullmatch("|".join(NUMBER_BY_MARK.values()))


def is_text(column: pd.Series) -> bool:
    """Say whether a column holds text, rather than numbers or times."""
    return isinstance(column.dtype, pd.StringDtype)


def as_text(column: pd.Series) -> pd.Series:
    """Return a column as text, in which whole numbers have no .0 and gaps are empty."""
    if is_text(column):
        return column
    if column.dtype.kind == "f":
        values = column.dropna().astype(float)
        if ((values % 1 == 0) & (values.abs() < 2**63)).all():
            column = column.astype("Int64")
    return column.astype("str").fillna("")


def spread_sample(column: pd.Series, size: int) -> pd.Series:
    """Return at most `size` cells, taken at even intervals from the whole column."""
    return column.iloc[:: len(column) // size + 1]


# Cells as numbers


def to_numbers(
    column: pd.Series, source: SeriesSource, entities: pd.Series | None = None
) -> Floats:
    """Return a column as finite numbers, with NaN in gaps, and refuse any other cell.

    In long form, `entities` says whose each value is. The error can then offer to leave out an
    entity whose values are words.
    """
    if column.dtype.kind in "Mm":
        raise _ask_about_non_numbers(column, np.ones(len(column), dtype=bool))
    if is_text(column):
        decimal = source.decimal or "."
        text = clean_for_parsing(column, source)
        values = parse_numbers(text, decimal)
        wrong = np.isnan(values) & text.notna().to_numpy()
        if wrong.any():
            problem = f"has a decimal {MARK_NAMES[OTHER_MARK[decimal]]}"
            advice = f'Write all numbers one way. {setting_name("decimal")} is "{decimal}".'
            refuse(column, wrong & looks_numeric(text), problem, advice)
            raise _ask_about_non_numbers(column, wrong, entities)
    else:
        values = column.to_numpy(np.float64, na_value=np.nan)
    if source.missing:  # Codes are compared as numbers too, so that -999 also covers -999.0.
        written = [str(code).replace(",", ".") for code in source.missing]
        # A code such as -999.9 is another number in float32 than in float64.
        precision = "f4" if str(column.dtype).lower() == "float32" else "f8"
        codes = pd.to_numeric(written, errors="coerce").astype(precision)
        values = np.where(np.isin(values, codes), np.nan, values)
    if np.isinf(values).any():
        raise _ask_about_non_numbers(column, np.isinf(values))
    return values


def as_numbers(cells: pd.DataFrame) -> Floats:
    """Return part of a table from `graphs.read_grid` as a (row, column) array, with NaN in gaps."""
    columns = [column for _, column in cells.items()]
    source = SeriesSource.model_construct(files=[])
    try:
        decimal = find_decimal(columns, source, cells.attrs.get("separator", ","))
        source = source.model_copy(update={"decimal": decimal})
        return np.stack([to_numbers(column, source) for column in columns], axis=1)
    except AmbiguousInput as error:  # The options that it offers apply only to series.
        raise CausalmintError(f"{error.first_question.finding}\nCorrect it.") from None


def parse_numbers(text: pd.Series, decimal: str) -> Floats:
    """Return the number in each cell, given the decimal mark, or NaN where there is none."""
    if decimal == ".":
        with suppress(ValueError):  # Most columns need no rewriting.
            return _parse_with_arrow(text)
    text = text.where(text.str.fullmatch(NUMBER_BY_MARK[decimal]))
    ungrouped = text.str.replace(f"[{OTHER_MARK[decimal]}{GROUPING}]", "", regex=True)
    return _parse_with_arrow(ungrouped.str.replace(",", ".").str.replace("\u2212", "-"))


def _parse_with_arrow(text: pd.Series) -> Floats:
    """Parse plain numbers. Arrow is quick, and keeps every digit where pandas loses the last."""
    return np.asarray(text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))


def without_gaps(column: pd.Series, source: SeriesSource) -> pd.Series:
    """Return a column of text with NaN in its gaps, which include those of `source.missing`."""
    codes = [str(code) for code in source.missing]
    is_gap = column.str.lower().isin(GAPS)
    if codes:
        is_gap |= column.isin(codes)
    return column.mask(is_gap) if is_gap.any() else column


def clean_for_parsing(column: pd.Series, source: SeriesSource) -> pd.Series:
    """Prepare a column of text for `parse_numbers`.

    Gaps become NaN, and truth values become 1 and 0. The flags in `source.suffix` are removed,
    and so are currency and percent signs if every cell has one.
    """
    if source.suffix:
        suffixes = "|".join(map(re.escape, source.suffix))
        column = column.str.replace(rf"(\d) ?({suffixes})$", r"\1", regex=True)
    text = without_gaps(column, source)
    is_filled = text.notna().to_numpy()
    if not is_filled.any():
        return text
    first = text.iloc[is_filled.argmax()]  # It is tried alone before all cells are, for speed.
    lower = text.str.lower()
    truth_values = BOOLEANS
    for switch in SWITCHES:
        if first.lower() in switch and lower.dropna().isin(switch).all():
            truth_values = switch
    is_truth_value = lower.isin(truth_values)
    if is_truth_value.any():
        text = text.mask(is_truth_value, lower.map(truth_values))
    if re.search(SYMBOL, first) and text.dropna().str.contains(SYMBOL).all():
        text = text.str.replace(SYMBOL, "", regex=True)
    return text


def find_decimal(columns: Iterable[pd.Series], source: SeriesSource, separator: str) -> str:
    """Return a table's decimal mark, which is "." or ",".

    A cell such as 1,5 proves the mark, while 1,234 can be read with either. Without a proof, the
    `separator` between cells decides, or else the file's owner is asked.
    """
    proofs: dict[str, str] = {}  # These two hold the first such cell for each mark.
    examples: dict[str, str] = {}
    has_whole_numbers = False  # Beside 1.234, a cell such as 999 suggests that both are whole.
    for column in filter(is_text, columns):
        marked = column[column.str.contains(".", regex=False) | column.str.contains(",")]
        marked = clean_for_parsing(spread_sample(marked, DECIMAL_SAMPLE), source)
        if len(marked):
            has_whole_numbers |= column.head(DECIMAL_SAMPLE).str.fullmatch(r"-?\d{1,3}").any()
        fits = {mark: marked.str.fullmatch(NUMBER_BY_MARK[mark]).to_numpy() for mark in MARK_NAMES}
        for mark, other in OTHER_MARK.items():
            is_example = fits[mark] & marked.str.contains(mark, regex=False).to_numpy()
            is_proof = is_example & ~fits[other]
            if is_example.any():
                examples.setdefault(mark, _quote_first(marked, is_example))
            if is_proof.any():
                proofs.setdefault(mark, _quote_first(marked, is_proof))
        if proofs:  # A later cell with the other mark is refused when it is read.
            break
    if len(proofs) == 2:
        raise CausalmintError(
            f"{proofs['.']} has a decimal point, and {proofs[',']} a decimal comma.\n"
            "Write all numbers one way."
        )
    if proofs:
        return next(iter(proofs))
    if not examples:
        return "."
    # Semicolons are what a spreadsheet uses where the comma is taken.
    if list(examples) == [","] and separator == ";" and not has_whole_numbers:
        return ","
    if list(examples) == ["."] and (separator == "," or not has_whole_numbers):
        return "."
    marks = ",." if separator == ";" else ".,"
    answers = {f"the decimal mark is a {MARK_NAMES[mark]}": {"decimal": mark} for mark in marks}
    example, *_ = examples.values()
    raise AmbiguousInput(
        Question(f"{example} could have a decimal mark or a mark of thousands.", answers)
    )


def _ask_about_non_numbers(
    column: pd.Series, wrong: Mask, entities: pd.Series | None = None
) -> AmbiguousInput:
    """Return the question whether the `wrong` cells are flagged numbers, gaps or not needed."""
    words = column[wrong].astype("str").drop_duplicates()
    suffixes = words.str.extract(NUMBER_WITH_SUFFIX, expand=False)
    flags = suffixes.dropna().unique().tolist()
    unflagged = words[suffixes.isna()].tolist()
    answers: dict[str, Options] = {}
    if entities is not None:
        suspects = entities[wrong]
        if wrong[entities.isin(suspects)].mean() > 0.5:
            answers["such variables are not needed"] = {"drop": suspects.unique().tolist()}
    could_be_gaps = len(unflagged) <= MOST_LISTED and not any(map(NOT_A_GAP.fullmatch, unflagged))
    if flags:  # The other words are asked about once this is answered.
        wrong = column.isin(words[suffixes.notna()]).to_numpy()
        answers["what follows such numbers is a flag"] = {"suffix": flags}
    elif could_be_gaps and not wrong.all():
        answers["such cells are gaps"] = {"missing": unflagged}
    if entities is None or not answers:
        answers["the column is not needed"] = {"drop": [str(column.name)]}
    return AmbiguousInput(Question(describe_cell(column, wrong, "is not a number"), answers))


# Messages that name a file or a cell


def setting_name(key: str) -> str:
    """Name a setting as both an option and a key of params.yaml, as in "--step (source.step)"."""
    return f"--{key.replace('_', '-')} (source.{key})"


def listed(names: Iterable[str]) -> str:
    """Return names in quotes, with commas between them."""
    return ", ".join(f'"{name}"' for name in names)


def row_location(cells: pd.Series | pd.DataFrame, row: int) -> str:
    """Say where the row at this position came from, as in "a.csv, line 7"."""
    file, line = cells.index[row]
    unit = "row" if format_of(Path(file)) in BINARY else "line"
    return f"{file}, {unit} {line}"


def _quote_first(column: pd.Series, chosen: pd.Series | Mask) -> str:
    row = int(np.argmax(chosen))
    return f'{row_location(column, row)}: "{column.iloc[row]}"'


def describe_cell(column: pd.Series, wrong: pd.Series, problem: str) -> str:
    """Return a sentence on the first `wrong` cell. A `problem` is such as "is not a time"."""
    return f'{_quote_first(column, wrong)} in column "{column.name}" {problem}.'


def refuse(column: pd.Series, wrong: pd.Series, problem: str, advice: str) -> None:
    """Raise an error about the first cell of `column` that is `wrong`, if there is one."""
    if np.any(wrong):
        raise CausalmintError(f"{describe_cell(column, wrong, problem)}\n{advice}")


def refuse_rows(column: pd.Series, wrong: pd.Series, problem: str, advice: str) -> None:
    """Raise as `refuse` does, and offer to skip the lines if they are of one text file or sheet."""
    if not np.any(wrong):
        return
    finding = f"{describe_cell(column, wrong, problem)}\n{advice}"
    (file, *other_files), _ = column.index.levels
    if other_files or format_of(Path(file)) in BINARY - EXCEL:
        raise CausalmintError(finding)
    _, lines = column.index.codes
    wrong_lines = lines[np.asarray(wrong)].tolist()
    count = len(wrong_lines)
    are_at_the_top = np.all(wrong[:count])
    if are_at_the_top and MOST_LISTED < count < len(column):
        answers = {"the table starts below": {"first_row": int(lines[count])}}
        raise AmbiguousInput(Question(finding, answers))
    raise bad_lines_error(finding, wrong_lines)


def bad_lines_error(finding: str, lines: list[int]) -> CausalmintError:
    """Return the error for some bad lines, which offers to skip them if they are few."""
    lines = list(dict.fromkeys(lines))
    if len(lines) > MOST_SKIPPED:
        return CausalmintError(finding)
    return AmbiguousInput(Question(finding, {f"{len(lines)} such line(s) can go": {"skip": lines}}))


def require_columns(cells: pd.DataFrame, names: Iterable[str], file: str) -> None:
    """Refuse the first of `names` that is not a column, and suggest the nearest that is."""
    for name in names:
        if name not in cells:
            raise CausalmintError(
                f'{file} has no column "{name}". The nearest is "{nearest(name, list(cells))}".'
            )


@contextmanager
def reading_as(path: Path, kind: str) -> Iterator[None]:
    """Report any failure inside the block as a file that cannot be read as `kind`."""
    try:
        yield
    except CausalmintError:
        raise
    except Exception as error:  # The formats' libraries have no base class in common.
        reason, *_ = str(error).splitlines() or [type(error).__name__]
        raise CausalmintError(f"{path.name} cannot be read as {kind}: {reason}") from None
