"""Lengths of time are given here in seconds, and put into words."""

import math

DAY = 86_400
YEAR = 365.2425 * DAY
"""This is the mean length of a year in the Gregorian calendar."""
MONTH = YEAR / 12
WORKING_DAY = 7 * DAY / 5
"""This is a working day's mean length, so that five of them make a week."""
UNITS = {
    "year": YEAR,
    "month": MONTH,
    "week": 7 * DAY,
    "day": DAY,
    "working day": WORKING_DAY,
    "hour": 3600,
    "minute": 60,
}


def describe_duration(seconds: float) -> str:
    """Return a duration in the first of `UNITS` that divides it, such as "6 hours"."""
    for unit, size in UNITS.items():
        count = round(seconds / size)
        if math.isclose(count, seconds / size):
            return f"{count} {unit}s" if count > 1 else f"{count} {unit}"
    return f"{seconds:g} s"
