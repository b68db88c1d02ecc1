"""Cells as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import SeriesSource
from causalmint.sources.cells import MOST_LISTED, describe, is_text, place, refuse, setting
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.spelling import BOOLEANS, GAPS, GROUPING, SYMBOL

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
