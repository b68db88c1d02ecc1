"""The guard against taking rows in order where time runs backwards in them."""

import numpy as np
import pandas as pd

from causalmint.sources.cells import as_text, describe
from causalmint.sources.doubts import Doubts, Options, Question
from causalmint.sources.numbers import Floats, looks_numeric
from causalmint.sources.spelling import COUNTED_TIME, COUNTER, DATE, PERIOD
from causalmint.sources.time_formats import likely_dates
from causalmint.sources.times import Codes, moves

NUMBERS_IN_LABELS = (r"^(-?\d+\.?\d*)", r"(\d+)\D*$", r"\b([12]\d{3})\b")
"""The number that a label starts with, its last one, and a year."""


def require_oldest_first(column: pd.Series, series: Codes) -> None:
    """Refuse to take rows in order if a column that is not used says that they run backwards.

    Such a column holds dates that often fall, or else numbers that nearly always do. Those may
    stand in labels, as in "t299" or "Winter 2019".
    """
    name, text = str(column.name), as_text(column)
    is_filled = (text != "").to_numpy()
    text, series = text[is_filled], series[is_filled]
    kind, sequences = _sequences(text)
    for values in sequences:
        changes = moves(values, series)
        falls, rises = (changes < 0).sum(), (changes > 0).sum()
        if falls < 3 or falls <= (rises / 4 if kind == "dates" else 9 * rises):
            continue
        is_time = kind == "dates" or (kind == "numbers" and COUNTED_TIME.fullmatch(name))
        orders = [
            ("the newest row is first", {"order": "newest-first"}),
            ("the oldest row is first all the same", {"order": "oldest-first"}),
        ]
        if kind == "numbers" and not is_time and not COUNTER.fullmatch(name):
            orders.reverse()  # such as a battery's charge, or the life that remains
        answers: dict[str, Options] = {}
        if is_time and is_filled.all():
            answers["it is the time"] = {"time": name}
        problem = "is less than the one above, so time may run backwards in these rows"
        raise Doubts(Question(describe(text, changes < 0, problem), answers | dict(orders)))


def _sequences(text: pd.Series) -> tuple[str, list[Floats]]:
    """Return whether a column holds "dates", "numbers" or "labels", and what could order it."""
    sample = text.iloc[:: len(text) // 50 + 1]
    if sample.str.match(f"(?i)({DATE}|{PERIOD})").mean() > 0.9:
        seconds = likely_dates(text)
        if np.isfinite(seconds).mean() > 0.9:
            return "dates", [seconds]
    digits = text.str.replace(",", ".").str.replace(":", "")  # so 12:30 is one number
    numbers = [digits.str.extract(each)[0].to_numpy(float) for each in NUMBERS_IN_LABELS]
    return ("numbers", numbers[:1]) if looks_numeric(sample).mean() > 0.9 else ("labels", numbers)
