"""These are the options of `add` that `advise` takes too, and their form in Python."""

from typing import Any

from causalmint.errors import CausalmintError
from causalmint.schema.base import nearest

READING_OPTIONS = (
    *("time", "time_format", "timezone", "step", "order"),
    *("entity", "episode", "each_file", "name_after_files"),
    *("missing", "real", "suffix", "drop", "valid", "trend"),
    *("separator", "decimal", "encoding", "sheet", "array", "transpose"),
    *("header", "first_row", "footer", "skip"),
)
"""They say how a table is read. The others draft a benchmark."""
LISTS_OF_TEXT = ("missing", "real", "suffix", "drop")


def checked_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return options as the command line gives them. One value may stand for a list of one."""
    checked = {}
    for key, value in options.items():
        if key not in READING_OPTIONS:
            raise CausalmintError(
                f'advise has no option "{key}". '
                f'Did you mean "{nearest(key, [*READING_OPTIONS, "seed", "out"])}"?'
            )
        if value is None:
            continue
        if key in (*LISTS_OF_TEXT, "skip") and isinstance(value, str | int | float):
            value = [value]
        if key in LISTS_OF_TEXT and not isinstance(value, dict):
            value = [str(each) for each in value]
        elif key in LISTS_OF_TEXT:
            raise CausalmintError(f'{key} takes a list, such as ["a", "b"], and not a dict.')
        checked[key] = list(value) if isinstance(value, tuple) else value
    return checked
