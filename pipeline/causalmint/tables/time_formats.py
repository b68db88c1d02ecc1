"""Times are parsed here in any of the ways in which they are written.

`parse_times` reads a column in a given format, and `find_format` finds which format it has. A
format is one of strptime's, `ISO`, "year.month", or a name in `NUMERIC`, `SEXAGESIMAL` or
`PERIODS`. It is what params.yaml records as `time_format`.
"""

import re
import warnings
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from causalmint.durations import DAY, YEAR
from causalmint.errors import CausalmintError
from causalmint.tables.cells import (
    BEFORE_PRESENT,
    Floats,
    as_text,
    describe_cell,
    looks_numeric,
    parse_numbers,
    setting_name,
    spread_sample,
)
from causalmint.tables.questions import AmbiguousInput, Question

ISO = "ISO8601"
UNITS = {"milliseconds": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600, "days": DAY}
"""These are the formats of plain numbers that count elapsed time, with their units in seconds."""
NUMERIC = {"number", "age", "unix", "spreadsheet", "decimal_year", *UNITS}
"""These are all the formats of plain numbers, which have the table's decimal mark."""
SEXAGESIMAL = {"elapsed": 3600, "minutes:seconds": 60, "hhmm": 3600}
"""These are the formats of elapsed time such as 12:30, with the seconds of their first unit."""

MONTH_NAMES = [
    *("j[aä]n|ene|gen", "feb|f[eé]v", "m[aä]r|mr[zt]|maa", "a[pvb]r", "ma[yig]|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[ckt]t|out", "nov"),
    "d[eé][czs]|dic",
]
"""Each matches how a month's name starts, such as "okt" for October.

The languages are English, Dutch, French, German, Italian, Portuguese and Spanish.
"""
INITIALS = "djfmamjjasondj"
"""Climate indices call the three months around January "DJF"."""
PERIODS = {
    "month": [
        rf"({name})[^\W\d]*|m?m?0?{number}|{INITIALS[number - 1 : number + 2]}"
        for number, name in enumerate(MONTH_NAMES, 1)
    ],
    "quarter": [
        rf"([qkt]|qtr ?)?0?({number}|{roman})(\.? ?(q|t|quart[a-z]+|trim[a-z]*))?"
        for number, roman in enumerate(["i", "ii", "iii", "iv"], 1)
    ],
}
"""By format, this has a pattern for each period of the year, as statistics offices label it.

The last month is "dezember", "m12" or "ndj", and the last quarter "q4", "iv" or "4. quartal".
"""

DAY_FORMATS = [
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d.%m.%Y", "%m.%d.%Y", "%d.%m.%y", "%m.%d.%y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%y-%m-%d", "%y/%m/%d", "%Y年%m月%d日"),
    *("%d-%b-%y", "%d %b %y", "%d%b%Y", "%b-%d-%Y", "%Y-%b-%d", "%Y %b %d", "%Y %B %d", "%Y %m %d"),
]
"""These are tried in order, each with each of `CLOCK_FORMATS`.

pandas' own guess misses short years, and takes one order of day and month without saying.
"""
CLOCK_FORMATS = [
    *("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I %p", " %I:%M %p", " %I:%M:%S %p"),
    *(" %H", " %H%M", " %H %M", " %H.%M.%S", " %H:%M %z", " %H:%M:%S %z"),
]
OTHER_FORMATS = ["%G-W%V", "%GW%V", "%Y%m%d:%H%M"]

ZONES = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2},
    **{"EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
"""This gives the hours by which each zone is ahead of UTC."""
LATEST_UNIX_SECOND = 1e11
"""A larger Unix time is taken to count milliseconds, or a finer unit."""
SPREADSHEET_EPOCH = 25_569
"""This is the number that spreadsheets give to 1 January 1970."""

ELAPSED = r"^(\d{1,9}):([0-5]\d(?:[.,]\d+)?)(?::(?P<third>[0-5]\d(?:[.,]\d+)?))?$"
"""This captures the two or three parts of an elapsed time, such as "12:30" or "100:30:05.5"."""
HHMM = r"([01]?\d|2[0-4])?[0-5]\d|\d"
"""This matches a time of day without its colon or any leading zeros, such as "1330" or "5"."""
COMPACT_DATE = r"(?:1[6-9]|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?)?"
"""This matches a time that is only digits, from "202401" to "20240131130005"."""
YEAR_DOT_MONTH = r"[12]\d{3}[.,](0[1-9]|1[0-2]?)$"
"""This matches a month such as "1990.01". A spreadsheet writes October as "1990.1"."""
YEAR_DOT_QUARTER = r"[12]\d{3}\.[1-4]"
"""This matches a quarter such as "1990.4"."""
LONG_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
"""This finds a year of four digits, as in "2019M12"."""
SHORT_YEAR = re.compile(r"(?<=\D)\d\d$")
"""This finds a year of two digits at the end of a label, as in "Dec-19"."""
BRACKETED = re.compile(r"[\[(].*[\])]")
"""This finds a remark in brackets, as in "Dec [p]"."""
DATE_PART = r"^(\d+ \w+ \d+|\S*)"
"""This captures the date before any time of day, as in "31 Jan 2024 13:00" or "1/31/24 13:00"."""
SPAN_END = r" - \d.*\d[-./:]\d.*"
"""This finds the end of a span, as in "1.1.2024 - 7.1.2024"."""
ISO_SPAN_END = r"/\d{4}-\d\d-.*"
"""This finds the end of an interval of ISO 8601, as in "2024-01-01/2024-01-07"."""
END_OF_DAY = r"([ T])24(:00(?::00(?:\.0+)?)?)"
"""This captures what surrounds the hour 24, as in "2024-01-31 24:00"."""


# Reading a format


def parse_times(text: pd.Series, form: str, decimal: str = ".") -> Floats:
    """Read a column of text in the format `form`, with NaN for any cell that does not fit it.

    Dates become seconds since 1970, and elapsed times become seconds. The format "number" keeps
    its values, and "age" negates them, so that later is always greater.
    """
    if form == ISO:
        with suppress(pa.ArrowInvalid):  # Arrow is far quicker, where it can read every cell.
            microseconds = pa.array(text).cast(pa.timestamp("us")).cast(pa.int64())
            return np.asarray(np.divide(microseconds, 1e6))
    if form in NUMERIC:
        return _from_numbers(parse_numbers(text.mask(text == ""), decimal), form)
    codes, distinct = pd.factorize(text)
    return np.asarray(_from_text(pd.Series(distinct), form)[codes])


def seconds_of(dates: pd.Series) -> Floats:
    """Return the seconds since 1970 of each date, or NaN where there is none."""
    return np.where(dates.isna(), np.nan, dates.dt.as_unit("us").array.asi8 / 1e6)


def with_offsets(text: pd.Series) -> pd.Series:
    """Return times with an offset from UTC in place of a zone's name, such as +02:00 for CEST."""
    final_capitals = text.str.replace(r"^.*[^A-Z]", "", regex=True)
    for zone in ZONES.keys() & set(final_capitals.unique()):
        offset = f"{ZONES[zone]:+03}:00"
        text = text.mask(final_capitals == zone, text.str.removesuffix(zone) + offset)
    return text


def period_number(label: str, form: str) -> int | None:
    """Return which "month" or "quarter" of the year a label names, counted from 0, or None."""
    label = BRACKETED.sub("", label).strip(" -/.:,'*").lower()
    for number, pattern in enumerate(PERIODS[form]):
        if re.fullmatch(pattern, label):
            return number
    return None


def _period_start(label: str, form: str) -> np.datetime64:
    """Return the start of a period that is labelled with its year, as "IV/2019" is, or NaT."""
    found = LONG_YEAR.search(label) or SHORT_YEAR.search(label)
    if not found:
        return np.datetime64("NaT", "M")
    period = period_number(label[: found.start()] + label[found.end() :], form)
    if period is None:
        return np.datetime64("NaT", "M")
    year = int(found.group())
    if year < 100:
        year += 1900 if year >= 69 else 2000  # This is the rule of strptime.
    months_per_period = 12 // len(PERIODS[form])
    return np.datetime64(str(year), "M") + period * months_per_period


def _from_numbers(values: Floats, form: str) -> Floats:
    """Convert numbers in one of the formats of `NUMERIC`."""
    if form == "unix":
        while np.nanmedian(np.abs(values)) > LATEST_UNIX_SECOND:
            values = values / 1000
    elif form == "spreadsheet":
        values = np.round((values - SPREADSHEET_EPOCH) * DAY)
    elif form == "decimal_year":
        values = (values - 1970) * YEAR
    else:
        factor = -1 if form == "age" else UNITS.get(form, 1)
        return np.where(np.isfinite(values), values * factor, np.nan)
    return np.where(np.abs(values) <= LATEST_UNIX_SECOND, values, np.nan)


def _from_text(text: pd.Series, form: str) -> Floats:
    """Parse text in any format that is not in `NUMERIC`."""
    if form in SEXAGESIMAL:
        if form == "hhmm":
            text = text.str.zfill(4).str.replace(r"(\d\d)$", r":\1", regex=True)  # 930 is 09:30.
        parts = text.str.replace(",", ".").str.extract(ELAPSED).astype(float)
        units = [SEXAGESIMAL[form] / 60**power for power in range(3)]
        return np.asarray(parts.fillna({"third": 0}) @ units)
    if form in PERIODS:
        starts = [_period_start(label, form) for label in text]
        dates = pd.Series(np.array(starts, "datetime64[s]"))
        return seconds_of(dates if _has_long_years(text) else _in_one_century(dates))
    if form == "year.month":
        return _from_dates(text.str.replace(",", ".").str.ljust(len("1990.10"), "0"), "%Y.%m")
    day_form, _, clock_form = form.rpartition(" ")
    if not day_form or clock_form not in ("%H", "%H%M"):
        return _from_dates(text, form)

    # Loggers write 0.5 or 30 for half past midnight, and 24 for the end of a day.
    parts = text.str.extract(r"^(?P<day>.*) (?P<clock>\S+)$").fillna("")
    if clock_form == "%H":
        hours = pd.to_numeric(parts["clock"].str.replace(",", "."), errors="coerce")
        seconds = np.round(hours.to_numpy(float) * 3600)
    else:
        seconds = _from_text(parts["clock"], "hhmm")
    is_within_day = (seconds >= 0) & (seconds <= DAY)
    return _from_text(parts["day"], day_form) + np.where(is_within_day, seconds, np.nan)


def _from_dates(text: pd.Series, form: str) -> Floats:
    """Parse dates as strptime does, after rewriting what it would not take."""
    if "%V" in form and "%u" not in form:  # A week stands for its Monday.
        text = text + " 1"
        form += " %u"
    if " - " not in form:  # A span stands for its start.
        text = text.str.replace(SPAN_END, "", regex=True)
    if form == ISO:
        text = text.str.replace(ISO_SPAN_END, "", regex=True)
    if form.endswith(" %p"):  # "1:00p" becomes "1:00 pm".
        text = text.str.replace(r"(?i) ?([ap])m?$", r" \1m", regex=True)
    if form == ISO or "%z" in form:
        text = with_offsets(text)
    within_day = text.str.replace(END_OF_DAY, r"\g<1>00\2", regex=True)
    dates = _strptime(within_day, form)
    day_form, has_clock, _ = form.partition(" %H:")
    if has_clock and dates.notna().any():  # A spreadsheet leaves out a midnight's 0:00.
        dates = dates.fillna(_strptime(text, day_form))
    if "%y" in form:
        dates = _in_one_century(dates)
    is_end_of_day = within_day != text
    return seconds_of(dates) + np.where(is_end_of_day, DAY, 0)


def _strptime(text: pd.Series, form: str) -> pd.Series:
    try:
        dates = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise CausalmintError(f"{setting_name('time_format')} cannot be used: {error}.") from None
    return dates.mask(text.isin(["now", "today"]))  # For these, pandas would read the clock.


def _in_one_century(dates: pd.Series) -> pd.Series:
    """Mend years of two digits that run through 68 and 69, where strptime begins its century."""
    years = np.unique(dates.dt.year.dropna())
    if not {1969, 2068} <= set(years):
        return dates
    last_year = years[np.diff(years).argmax()]  # The longest run of absent years follows it.
    return dates.mask(dates.dt.year > last_year, dates - pd.DateOffset(years=100))


def _has_long_years(text: pd.Series) -> bool:
    return bool(text.str.contains(r"\d{4}").any())


# Finding the format


def find_format(text: pd.Series) -> str:
    """Return the format that reads the most cells. Plain numbers are "number", if they can be.

    Raises:
        AmbiguousInput: If nothing shows which part of a date is the day.
    """
    sample = pd.Series(spread_sample(text, 50).tolist(), dtype="str")
    if sample.str.match(ELAPSED).mean() > 0.5:
        has_fractions = sample.str.fullmatch(r"\d+:\d\d[.,]\d+").any()  # Such as 12:30.5.
        return "minutes:seconds" if has_fractions else "elapsed"
    if looks_numeric(sample).mean() > 0.5:
        if BEFORE_PRESENT.fullmatch(str(text.name)):
            return "age"
        return _format_of_digits(text.drop_duplicates())
    if not np.isnan(parse_times(sample, ISO)).any():
        return ISO
    period = period_format(text)
    if period:
        return period
    counts = {}
    for form in _candidate_formats(sample):
        counts[form] = np.isfinite(parse_times(sample, form)).sum()
    most = max(counts.values())
    if most == 0:
        return ISO
    best = [form for form, count in counts.items() if count == most]
    return _most_regular(text.drop_duplicates(), best)


def likely_dates(column: pd.Series) -> Floats:
    """Return a column's times in their likeliest format, and NaN for any other cell."""
    if column.dtype.kind in "Mm":
        return seconds_of(column)
    text = as_text(column)
    try:
        form = find_format(text)
    except AmbiguousInput as error:
        form = error.first_question.likeliest["time_format"]
    return parse_times(text, form)


def period_format(text: pd.Series) -> str | None:
    """Return "month" or "quarter" if most cells are such labels, as "2019 Dez" is, or else None."""
    labels = text.drop_duplicates().head(1000)
    quarters = parse_times(labels, "quarter")
    months = parse_times(labels, "month")
    # "2019 4" is a quarter if the labels hold no later month.
    are_quarters = np.isfinite(quarters).sum() >= np.isfinite(months).sum()
    seconds = quarters if are_quarters else months
    seconds = seconds[np.isfinite(seconds)]
    # "Jan 04" is a day, unless all the labels run one way as months.
    directions = set(np.sign(np.diff(seconds)))
    if len(seconds) > len(labels) / 2 and (_has_long_years(labels) or len(directions) == 1):
        return "quarter" if are_quarters else "month"
    return None


def _format_of_digits(text: pd.Series) -> str:
    """Tell dates and clock times that are written as numbers by the values that they pass over."""
    if text.str.fullmatch(COMPACT_DATE).all():
        # Each code has as many characters as its digits, but for %Y.
        digits = len(next(iter(text)))
        return "%Y%m%d%H%M%S"[: digits - 2]
    has_years = text.str[:4].nunique() > 1
    if has_years and text.str.match(YEAR_DOT_MONTH).all() and text.str.contains(r"[.,]0").any():
        return "year.month"
    if has_years and text.str.fullmatch(YEAR_DOT_QUARTER).all():
        return "quarter"
    if text.str.fullmatch(HHMM).all():
        hours, minutes = map(set, np.divmod(text.astype(int), 100))
        is_padded = text.str.fullmatch(r"0\d{3}").any()
        if len(hours) > 1 and (len(minutes) > 2 or is_padded):
            return "hhmm"
    return "number"


def _candidate_formats(sample: pd.Series) -> list[str]:
    """Return the formats of dates that are worth trying on a sample, in order of preference."""
    dates = sample.str.extract(DATE_PART, expand=False)
    days = [day for day in DAY_FORMATS if _strptime(dates, day).notna().any()]
    forms = [ISO, *map("".join, product(days, CLOCK_FORMATS)), *OTHER_FORMATS]
    with warnings.catch_warnings(action="ignore"):
        for cell in with_offsets(sample.iloc[::5]):
            for day_first in (True, False):
                guess = guess_datetime_format(cell, dayfirst=day_first)
                # Nobody writes the day between the year and the month.
                if guess and guess not in forms and not re.match("%Y.?%d", guess):
                    forms.append(guess)
    return forms


class _Parsed(NamedTuple):
    """This is a column as one format reads it."""

    form: str
    seconds: Floats

    @property
    def failures(self) -> int:
        """This is the number of cells that the format cannot read."""
        return int(np.isnan(self.seconds).sum())

    @property
    def density(self) -> float:
        """This is the share of the steps, from the first time to the last, that have a time."""
        times = np.unique(self.seconds[np.isfinite(self.seconds)])
        intervals = np.diff(times)
        return float(np.median(intervals) / intervals.mean()) if len(intervals) else 0.0


def _most_regular(text: pd.Series, forms: list[str]) -> str:
    """Choose among formats that differ in the order of day and month, or ask where none is best."""
    by_order: dict[str, _Parsed] = {}
    for form in forms:
        parsed = _Parsed(form, parse_times(text, form))
        order = "".join(letter for letter in form.lower() if letter in "ymd")[:3]
        if order not in by_order or parsed.failures < by_order[order].failures:
            by_order[order] = parsed
    best, *others = sorted(
        by_order.values(), key=lambda parsed: (parsed.failures, -round(parsed.density, 1))
    )
    rivals = []
    for other in others:
        if other.failures == 0 and (other.seconds != best.seconds).any():
            is_far_sparser = best.density > 0.5 and other.density < best.density / 4
            if not is_far_sparser:
                rivals.append(other)
    if not rivals:
        return best.form
    runner_up, *_ = rivals
    differs = runner_up.seconds != best.seconds
    answers = {}
    for parsed in [best, *rivals]:
        date = pd.Timestamp(parsed.seconds[differs.argmax()], unit="s")
        answers[f"it is {date:%d %B %Y}"] = {"time_format": parsed.form}
    finding = describe_cell(text, differs, "is ambiguous: no date shows which part is the day")
    raise AmbiguousInput(Question(finding, answers))
