"""The guard against taking rows in order where time runs backwards in them."""

import re

import numpy as np
import pandas as pd

from causalmint.sources.cells import as_text, describe
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.numbers import Floats, looks_numeric
from causalmint.sources.spelling import BEFORE_PRESENT, COUNTED_TIME, DATE, PERIOD
from causalmint.sources.time_columns import YEARS, are_between, even_change
from causalmint.sources.time_formats import likely_dates
from causalmint.sources.times import Codes, moves

NUMBERS_IN_LABELS = (r"^(-?\d+\.?\d*)", r"(\d+)\D*$", r"\b([12]\d{3})\b")
"""The number that a label starts with, its last one, and a year."""
COUNTDOWN = re.compile(r"rul\b|remain|left|life|count.?down|until|_to_|ttf", re.IGNORECASE)


def require_oldest_first(column: pd.Series, series: Codes, order: str | None = None) -> None:
    """Refuse to take rows in order if a column that is not used says that they run backwards.

    Such a column holds dates that often fall, or else numbers that nearly always do. Those may
    stand in labels, as in "t299" or "Winter 2019". Once the rows have been put in an `order` that
    their owner gave, only dates that nearly always fall overrule it.
    """
    text = as_text(column)
    is_filled = (text != "").to_numpy()
    text, series = text[is_filled], series[is_filled]
    kind, sequences = _sequences(text)
    if order and kind != "dates":
        return
    for values in sequences:
        changes = moves(values, series)
        falls, rises = (changes < 0).sum(), (changes > 0).sum()
        is_steady = falls > 9 * rises
        if falls < 3 or not (is_steady or (kind == "dates" and not order and falls > rises / 4)):
            continue
        answers = _answers(str(column.name), kind, values, is_steady, order)
        if not is_filled.all():
            answers.pop("it is the time", None)
        problem = "goes back from the row before, so time may run backwards in these rows"
        raise Doubts(Question(describe(text, changes < 0, problem), answers))


def _answers(
    name: str, kind: str, values: Floats, is_steady: bool, order: str | None
) -> dict[str, Options]:
    """Return what a falling column could mean, with the likeliest first."""
    as_time: dict[str, Options] = {"it is the time": {"time": name}}
    newest: dict[str, Options] = {"the newest row is first": {"order": "newest-first"}}
    oldest: dict[str, Options] = {"the oldest row is first": {"order": "oldest-first"}}
    if kind == "dates":
        return as_time | (newest if is_steady and order != "newest-first" else oldest)
    if kind == "labels":
        return newest | oldest
    if COUNTDOWN.search(name):
        return oldest | newest
    is_named_as_time = COUNTED_TIME.fullmatch(name) or BEFORE_PRESENT.fullmatch(name)
    if is_named_as_time or are_between(values, *YEARS):
        return as_time | newest | oldest
    is_count = not (values % 1).any() and even_change(values)
    return newest | oldest if is_count else oldest | newest  # such as a battery's charge


def _sequences(text: pd.Series) -> tuple[str, list[Floats]]:
    """Return whether a column holds "dates", "numbers" or "labels", and what could order it."""
    sample = text.iloc[:: len(text) // 50 + 1]
    if sample.str.match(f"(?i)({DATE}|{PERIOD})").mean() > 0.9:
        seconds = likely_dates(text)
        if np.isfinite(seconds).mean() > 0.9:
            return "dates", [seconds]
    digits = text.str.replace(",", ".").str.replace(":", "")  # so 12:30 is one number
    numbers = [digits.str.extract(each)[0].to_numpy(float) for each in NUMBERS_IN_LABELS]
    if looks_numeric(sample).mean() <= 0.9:
        return "labels", numbers
    return "numbers", [-numbers[0] if BEFORE_PRESENT.fullmatch(str(text.name)) else numbers[0]]
