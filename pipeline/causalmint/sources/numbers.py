"""Cells as numbers, with a decimal point or a decimal comma."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.sources.cells import MOST_LISTED, describe, is_text, place, refuse, setting
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.spelling import BOOLEANS, GAPS, GROUPING, SYMBOL

Floats = NDArray[np.float64]
Missing = Sequence[str | int | float]

CELLS_FOR_PROOF = 2000
OTHER = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}
SWITCHES = ({"yes": "1", "no": "0"}, {"on": "1", "off": "0"})
"""These are numbers only in a column that holds nothing else."""


def _form(decimal: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}(?:[{OTHER[decimal]}{GROUPING}][0-9]{{3}})+|[0-9]+"
    return f"[-+\u2212]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


FORMS = {decimal: _form(decimal) for decimal in OTHER}


def to_numbers(column: pd.Series, decimal: str, missing: Missing) -> Floats:
    """Return a column as finite numbers, with NaN in gaps."""
    if column.dtype.kind in "Mm":
        raise _not_numbers(column, np.ones(len(column), dtype=bool))
    if is_text(column):
        text = bare(column, missing)
        values = parse_numbers(text, decimal)
        wrong = np.isnan(values) & text.notna().to_numpy()
        if wrong.any():
            problem = f"has a decimal {MARK_NAMES[OTHER[decimal]]}"
            advice = f'Write all numbers one way. {setting("decimal")} is "{decimal}".'
            refuse(column, wrong & looks_numeric(text), problem, advice)
            raise _not_numbers(column, wrong)
    else:
        values = column.to_numpy(np.float64, na_value=np.nan)
    if missing:  # so that -999 also covers -999.0
        codes = pd.to_numeric([str(code).replace(",", ".") for code in missing], errors="coerce")
        is_single = str(column.dtype).lower() == "float32"  # there, -999.9 is another number
        values = np.where(
            np.isin(values, codes.astype("f4" if is_single else "f8")), np.nan, values
        )
    if np.isinf(values).any():
        raise _not_numbers(column, np.isinf(values))
    return values


def as_numbers(cells: pd.DataFrame) -> Floats:
    """Return a part of a table from `read_grid` as numbers, with NaN in gaps."""
    columns = [column for _, column in cells.items()]
    try:
        decimal = find_decimal(columns, cells.attrs.get("separator", ","))
        return np.stack([to_numbers(column, decimal, []) for column in columns], axis=1)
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


def without_gaps(column: pd.Series, missing: Missing) -> pd.Series:
    """Return a column of text with NaN in its gaps."""
    return column.mask(column.str.lower().isin(GAPS) | column.isin([*map(str, missing)]))


def bare(column: pd.Series, missing: Missing) -> pd.Series:
    """Return text with NaN in gaps, 1 and 0 for truth values, and no % or $ that all cells have."""
    text = without_gaps(column, missing)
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


def find_decimal(columns: Iterable[pd.Series], separator: str) -> str:
    """Return a table's decimal mark, from cells that only one explains. Both explain 1,234."""
    proof: dict[str, str] = {}
    doubt: dict[str, str] = {}
    has_whole_numbers = False  # beside 1.234, they suggest that it is whole too
    for column in filter(is_text, columns):
        marked = column[column.str.contains(".", regex=False) | column.str.contains(",")]
        marked = bare(marked.iloc[:: len(marked) // CELLS_FOR_PROOF + 1], [])
        if len(marked):
            has_whole_numbers |= column.iloc[:CELLS_FOR_PROOF].str.fullmatch(r"-?\d{1,3}").any()
        fits = {mark: marked.str.fullmatch(form).to_numpy() for mark, form in FORMS.items()}
        for mark in FORMS:
            has_mark = fits[mark] & marked.str.contains(mark, regex=False).to_numpy()
            for found, rows in ((proof, has_mark & ~fits[OTHER[mark]]), (doubt, has_mark)):
                if rows.any():
                    row = int(rows.argmax())
                    found.setdefault(mark, f'{place(marked, row)}: "{marked.iloc[row]}"')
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
    raise Doubts(Question(finding, dict(answers)))


def _plain(text: pd.Series) -> Floats:
    """Parse with Arrow, which is quick, and keeps every digit where pandas loses the last."""
    return np.asarray(text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))


def _not_numbers(column: pd.Series, wrong: NDArray[np.bool_]) -> Doubts:
    words = [str(word) for word in column[wrong].unique()]
    answers: dict[str, Options] = {}
    if len(words) <= MOST_LISTED and not wrong.all():
        answers["such cells are gaps"] = {"missing": words}
    answers["the column is not needed"] = {"drop": [str(column.name)]}
    return Doubts(Question(describe(column, wrong, "is not a number"), answers))
