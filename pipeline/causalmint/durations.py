"""Lengths of time, in seconds and in words."""

import math

DAY = 86_400
YEAR = 365.2425 * DAY
MONTH = YEAR / 12
WORKING_DAY = 7 * DAY / 5
"""Its mean length, so that five of them make a week."""
UNITS = {"year": YEAR, "month": MONTH, "week": 7 * DAY, "day": DAY, "working day": WORKING_DAY}
UNITS |= {"hour": 3600, "minute": 60}


def describe_duration(seconds: float) -> str:
    for unit, size in UNITS.items():
        if math.isclose(count := round(seconds / size), seconds / size):
            return f"{count} {unit}{'s' if count > 1 else ''}"
    return f"{seconds:g} s"
