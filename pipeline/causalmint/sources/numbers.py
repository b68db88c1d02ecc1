"""Cells as numbers, with a decimal point or a decimal comma."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.metadata.sources import File, SeriesSource
from causalmint.sources.cells import is_text, place, refuse, setting
from causalmint.sources.spelling import GAPS, GROUPING

CELLS_FOR_PROOF = 5000
OTHER = {".": ",", ",": "."}


def _form(decimal: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}(?:[{OTHER[decimal]}{GROUPING}][0-9]{{3}})+|[0-9]+"
    return f"[-+\u2212]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


FORMS = {decimal: _form(decimal) for decimal in OTHER}


def to_numbers(
    cells: pd.DataFrame, source: SeriesSource, separator: str | None = None
) -> dict[str, NDArray[np.float64]]:
    """By column: finite numbers, and NaN in gaps. One decimal mark holds for the whole table."""
    texts = {
        name: without_gaps(column, source) for name, column in cells.items() if is_text(column)
    }
    plain = {name: _plain(column) for name, column in texts.items()}
    decimal: str = source.decimal or "."
    if not source.decimal and any(values is None for values in plain.values()):
        decimal = _decimal_mark(list(texts.values()), separator)
    elif not source.decimal and separator != ",":  # 1.234 may still be a thousand and more
        decimal = _decimal_mark([c.iloc[:CELLS_FOR_PROOF] for c in texts.values()], separator)
    numbers = {}
    for name, column in cells.items():
        advice = (
            f"Correct it, name it as a gap with {setting('missing')}, or leave the column out with "
            f"{setting('drop', name)}."
        )
        if name not in texts:
            refuse(column, np.array([column.dtype.kind in "Mm"]), "is not a number", advice)
            values = column.to_numpy(np.float64, na_value=np.nan)
        elif decimal != "." or (values := plain[name]) is None:
            wrong = texts[name].notna() & ~texts[name].str.fullmatch(FORMS[decimal])
            refuse(column, wrong, "is not a number", advice)
            bare = texts[name].str.replace(f"[{OTHER[decimal]}{GROUPING}]", "", regex=True)
            values = _plain(bare.str.replace(",", ".").str.replace("\u2212", "-"))
        gaps = np.isin(values, np.array(_codes(source), "f4" if _is_single(column) else "f8"))
        refuse(column, np.isinf(values) & ~gaps, "is not a number", advice)
        numbers[name] = np.where(gaps, np.nan, values)
    return numbers


def as_numbers(cells: pd.DataFrame) -> NDArray[np.float64]:
    """Return a part of a table from `read_grid` as numbers, with NaN in gaps."""
    source = SeriesSource(files=[File(path="-")])
    booleans = {"true": "1", "false": "0"}
    cells = cells.map(lambda cell: booleans.get(cell.lower(), cell)).astype("str")
    for _, column in cells.items():
        wrong = without_gaps(column, source).notna() & ~looks_numeric(column)
        refuse(column, wrong, "is not a number", "Correct it.")
    numbers = to_numbers(
        cells.set_axis(range(cells.shape[1]), axis=1), source, cells.attrs.get("separator", ",")
    )
    return np.stack(list(numbers.values()), axis=1)


def without_gaps(column: pd.Series, source: SeriesSource) -> pd.Series:
    return column.mask(column.str.lower().isin(GAPS) | column.isin([*map(str, source.missing)]))


def looks_numeric(column: pd.Series) -> pd.Series:
    return column.str.fullmatch("|".join(FORMS.values()))


def _plain(column: pd.Series) -> NDArray[np.float64] | None:
    """Arrow's parser is quick, and keeps every digit where pandas' own loses the last."""
    try:
        return np.asarray(column.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))
    except ValueError:
        return None


def _is_single(column: pd.Series) -> bool:
    """In float32, a code such as -999.9 is another number."""
    return str(column.dtype).lower() == "float32"


def _codes(source: SeriesSource) -> list[float]:
    """So that -999 also covers -999.0."""
    codes = pd.Series([str(code).replace(",", ".") for code in source.missing], dtype="str")
    return list(pd.to_numeric(codes, errors="coerce").dropna())


def _decimal_mark(columns: list[pd.Series], separator: str | None) -> str:
    """From cells that only one mark explains. Both explain 1,234 and 1.234."""
    proof: dict[str, str] = {}
    doubt: dict[str, str] = {}
    has_whole_numbers = False  # beside 1.234, they suggest that it is whole too
    for column in columns:
        fits = {mark: column.str.fullmatch(form).to_numpy() for mark, form in FORMS.items()}
        whole = column.str.fullmatch(r"-?[0-9]{1,3}")
        has_whole_numbers |= bool(whole.any() and not whole[column.notna()].all())
        for mark in FORMS:
            marked = fits[mark] & column.str.contains(mark, regex=False).to_numpy()
            for found, rows in ((proof, marked & ~fits[OTHER[mark]]), (doubt, marked)):
                if rows.any():
                    row = int(rows.argmax())
                    found.setdefault(mark, f'{place(column, row)}: "{column.iloc[row]}"')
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
    raise CausalmintError(
        f"{next(iter(doubt.values()))} could have a decimal mark or a mark of thousands.\n"
        f"Give the decimal mark with {setting('decimal')}."
    )
