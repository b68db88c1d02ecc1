"""The ways in which times are written: reading each one, and finding which a column has.

Months and quarters as offices label them, such as "2019 Dez", "2019M12" or "IV/2019".
"""

import re
import warnings
from contextlib import suppress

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
    describe,
    looks_numeric,
    parse_numbers,
    setting,
)
from causalmint.tables.doubts import Doubts, Question

MONTH_NAMES = [
    *("j[aä]n|ene|gen", "feb|f[eé]v", "m[aä]r|mr[zt]|maa", "a[pvb]r", "ma[yig]|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[ckt]t|out", "nov"),
    "d[eé][czs]|dic",
]
"""How they start in English, Dutch, French, German, Italian, Portuguese and Spanish."""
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
"""By format, a pattern for each period of the year."""


def period_number(label: str, form: str) -> int | None:
    """Return which "month" or "quarter" of the year a label names, counted from 0."""
    label = re.sub(r"[\[(].*[\])]", "", label).strip(" -/.:,'*").lower()  # such as [p]
    return next((i for i, each in enumerate(PERIODS[form]) if re.fullmatch(each, label)), None)


def period_start(label: str, form: str) -> np.datetime64:
    """Return the start of a period that is labelled with its year, or else NaT."""
    year = re.search(r"(?<!\d)[12]\d{3}(?!\d)", label) or re.search(r"(?<=\D)\d\d$", label)
    period = period_number(label[: year.start()] + label[year.end() :], form) if year else None
    if not year or period is None:
        return np.datetime64("NaT", "M")
    century = 0 if len(year[0]) == 4 else 1900 if year[0] >= "69" else 2000
    return np.datetime64(str(century + int(year[0])), "M") + period * 12 // len(PERIODS[form])


ISO = "ISO8601"
UNITS = {"milliseconds": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600, "days": DAY}
"""The formats of plain numbers that count elapsed time, with their units in seconds."""
SEXAGESIMAL = {"elapsed": 3600, "minutes:seconds": 60, "hhmm": 3600}
"""The formats of elapsed time such as 12:30, with the unit of their first part."""
NUMERIC = {"number", "age", "unix", "spreadsheet", "decimal_year", *UNITS}
"""The formats of plain numbers, which have the table's decimal mark."""

ELAPSED = r"^(\d{1,9}):([0-5]\d(?:[.,]\d+)?)(?::([0-5]\d(?:[.,]\d+)?))?$"
COMPACT_DATE = r"(?:1[6-9]|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?)?"
YEAR_DOT_MONTH = r"[12]\d{3}[.,](0[1-9]|1[0-2]?)$"  # a spreadsheet writes October as .1
END_OF_DAY = r"([ T])24(:00(?::00(?:\.0+)?)?)"
LATEST_UNIX_SECOND = 1e11
SPREADSHEET_EPOCH = 25_569  # the number of 1 January 1970
ZONES = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2},
    **{"EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
"""Hours ahead of UTC."""

# pandas' own guess misses short years, and takes one order of day and month without saying.
DAYS = [s.join(o) for s in "/.-" for y in ("%Y", "%y") for o in (("%d", "%m", y), ("%m", "%d", y))]
DAYS += ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%y-%m-%d", "%y/%m/%d", "%Y年%m月%d日"]
DAYS += ["%d-%b-%y", "%d %b %y", "%d%b%Y", "%b-%d-%Y", "%Y-%b-%d"]
DAYS += ["%Y %b %d", "%Y %B %d", "%Y %m %d"]
CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I %p", " %I:%M %p", " %I:%M:%S %p"]
CLOCKS += [" %H", " %H%M", " %H %M", " %H.%M.%S", " %H:%M %z", " %H:%M:%S %z"]
OTHERS = ["%G-W%V", "%GW%V", "%Y%m%d:%H%M"]


def parse_times(text: pd.Series, form: str, decimal: str = ".") -> Floats:
    """Return seconds since 1970, elapsed seconds or plain numbers, and NaN for what is no time."""
    if form == ISO:
        with suppress(pa.ArrowInvalid):  # far quicker, where it can read every cell
            microseconds = pa.array(text).cast(pa.timestamp("us")).cast(pa.int64())
            return np.asarray(np.divide(microseconds, 1e6))
    if form in NUMERIC:
        return _from_numbers(parse_numbers(text.mask(text == ""), decimal), form)
    codes, distinct = pd.factorize(text)
    return np.asarray(_from_text(pd.Series(distinct), form)[codes])


def find_format(text: pd.Series) -> str:
    """Return the format that reads the most cells. Plain numbers are "number", if they can be."""
    sample = pd.Series(
        [text.iloc[i] for i in range(0, len(text), len(text) // 50 + 1)], dtype="str"
    )
    if sample.str.match(ELAPSED).mean() > 0.5:
        has_tenths = sample.str.fullmatch(r"\d+:\d\d[.,]\d+").any()
        return "minutes:seconds" if has_tenths else "elapsed"
    if looks_numeric(sample).mean() > 0.5:
        if BEFORE_PRESENT.fullmatch(str(text.name)):
            return "age"
        return _format_of_digits(text.drop_duplicates())
    if not np.isnan(parse_times(sample, ISO)).any():
        return ISO
    period = period_format(text)
    if period:
        return period

    with warnings.catch_warnings(action="ignore"):
        zoned = with_offsets(sample.iloc[::5])
        guesses = [guess_datetime_format(cell, first) for cell in zoned for first in (True, False)]
    dates = sample.str.extract(r"^(\d+ \w+ \d+|\S*)")[0]
    days = [day for day in DAYS if _strptime(dates, day).notna().any()]
    forms = [ISO, *(day + clock for day in days for clock in CLOCKS), *OTHERS, *guesses]
    forms = [form for form in dict.fromkeys(forms) if form and not re.match("%Y.?%d", form)]
    counts = {form: np.isfinite(parse_times(sample, form)).sum() for form in forms}
    likely = [form for form in forms if counts[form] == max(counts.values())]
    return _most_regular(text.drop_duplicates(), likely) if counts[likely[0]] else ISO


def likely_dates(column: pd.Series) -> Floats:
    """Return a column's times in their likeliest format, and NaN for any other cell."""
    if column.dtype.kind in "Mm":
        return seconds_of(column)
    text = as_text(column)
    try:
        return parse_times(text, find_format(text))
    except Doubts as doubts:
        return parse_times(text, doubts.questions[0].likeliest["time_format"])


def period_format(text: pd.Series) -> str | None:
    """Return "month" or "quarter" if most cells are such labels."""
    labels = text.drop_duplicates().iloc[:1000]
    has_whole_years = labels.str.contains(r"\d{4}").any()
    by_form = {form: parse_times(labels, form) for form in ("quarter", "month")}
    # "2019 4" is a quarter if the labels hold no later month.
    form = max(by_form, key=lambda form: np.isfinite(by_form[form]).sum())
    seconds = by_form[form][np.isfinite(by_form[form])]
    # "Jan 04" is a day, unless all the labels run one way as months.
    is_one_way = len(set(np.sign(np.diff(seconds)))) == 1
    return form if len(seconds) > len(labels) / 2 and (has_whole_years or is_one_way) else None


def _format_of_digits(text: pd.Series) -> str:
    """Tell dates and clock times that are written as numbers by the values that they pass over."""
    if text.str.fullmatch(COMPACT_DATE).all():
        return "%Y%m%d%H%M%S"[: len(text.iloc[0]) - 2]
    has_years = text.str[:4].nunique() > 1
    if has_years and text.str.match(YEAR_DOT_MONTH).all() and text.str.contains(r"[.,]0").any():
        return "year.month"
    if has_years and text.str.fullmatch(r"[12]\d{3}\.[1-4]").all():
        return "quarter"
    if text.str.fullmatch(r"([01]?\d|2[0-4])?[0-5]\d|\d").all():
        hours, minutes = (set(part) for part in np.divmod(text.astype(int), 100))
        if len(hours) > 1 and (len(minutes) > 2 or text.str.fullmatch(r"0\d{3}").any()):
            return "hhmm"
    return "number"


def _most_regular(text: pd.Series, forms: list[str]) -> str:
    """Choose among formats that differ in the order of day and month, or ask where none is best."""
    by_order: dict[str, tuple[str, Floats]] = {}
    for form in forms:
        seconds = parse_times(text, form)
        order = "".join(re.findall("[Ymd]", form.lower().replace("y", "Y")))[:3]
        best = by_order.setdefault(order, (form, seconds))[1]
        if np.isnan(seconds).sum() < np.isnan(best).sum():
            by_order[order] = form, seconds
    ranked = sorted(
        by_order.values(),
        key=lambda each: (np.isnan(each[1]).sum(), -round(_share_filled(each[1]), 1)),
    )
    (form, seconds), *others = ranked
    is_regular = _share_filled(seconds) > 0.5
    rivals = [
        (other, times)
        for other, times in others
        if not np.isnan(times).any() and (times != seconds).any()
        if not (is_regular and _share_filled(times) < _share_filled(seconds) / 4)
    ]
    if not rivals:
        return form
    differs = rivals[0][1] != seconds
    answers = {
        f"it is {pd.Timestamp(times[differs][0], unit='s'):%d %B %Y}": {"time_format": each}
        for each, times in [(form, seconds), *rivals]
    }
    finding = describe(text, differs, "is ambiguous: no date shows which part is the day")
    raise Doubts(Question(finding, answers))


def _share_filled(seconds: Floats) -> float:
    """Return the share of the steps, from the first time to the last, that have a time."""
    intervals = np.diff(np.unique(seconds[np.isfinite(seconds)]))
    return float(np.median(intervals) / intervals.mean()) if len(intervals) else 0.0


def _from_numbers(values: Floats, form: str) -> Floats:
    if form == "unix":
        while np.nanmedian(np.abs(values)) > LATEST_UNIX_SECOND:
            values = values / 1000  # from milliseconds, or finer
    elif form == "spreadsheet":
        values = np.round((values - SPREADSHEET_EPOCH) * DAY)
    elif form == "decimal_year":
        values = (values - 1970) * YEAR
    else:
        return np.where(np.isfinite(values), values * (UNITS | {"age": -1}).get(form, 1), np.nan)
    return np.where(np.abs(values) <= LATEST_UNIX_SECOND, values, np.nan)


def _from_text(text: pd.Series, form: str) -> Floats:
    if form in SEXAGESIMAL:
        if form == "hhmm":
            text = text.str.zfill(4).str.replace(r"(\d\d)$", r":\1", regex=True)
        parts = text.str.replace(",", ".").str.extract(ELAPSED).astype(float).fillna({2: 0})
        return np.asarray(parts @ [SEXAGESIMAL[form] / 60**place for place in range(3)])
    if form in PERIODS:
        dates = pd.Series(np.array([period_start(label, form) for label in text], "datetime64[s]"))
        return seconds_of(dates if text.str.contains(r"\d{4}").any() else _in_one_century(dates))
    if form == "year.month":
        return _from_dates(text.str.replace(",", ".").str.ljust(len("1990.10"), "0"), "%Y.%m")
    day, _, clock = form.rpartition(" ")
    if day and clock in ("%H", "%H%M"):  # loggers write 0.5 or 30 for half past midnight, and 24
        parts = text.str.extract(r"^(.*) (\S+)$").fillna("")
        hours = pd.to_numeric(parts[1].str.replace(",", "."), errors="coerce").to_numpy(float)
        seconds = np.round(hours * 3600) if clock == "%H" else _from_text(parts[1], "hhmm")
        is_within_day = (seconds >= 0) & (seconds <= DAY)
        return _from_text(parts[0], day) + np.where(is_within_day, seconds, np.nan)
    return _from_dates(text, form)


def _from_dates(text: pd.Series, form: str) -> Floats:
    """Parse dates as strptime does, after rewriting what it would not take."""
    if "%V" in form and "%u" not in form:  # a week stands for its Monday
        text, form = text + " 1", form + " %u"
    if " - " not in form:  # a span stands for its start
        text = text.str.replace(r" - \d.*\d[-./:]\d.*", "", regex=True)
    if form == ISO:
        text = text.str.replace(r"/\d{4}-\d\d-.*", "", regex=True)
    if form.endswith(" %p"):
        text = text.str.replace(r"(?i) ?([ap])m?$", r" \1m", regex=True)
    if form == ISO or "%z" in form:
        text = with_offsets(text)
    within_day = text.str.replace(END_OF_DAY, r"\g<1>00\2", regex=True)
    dates = _strptime(within_day, form)
    if " %H:" in form and dates.notna().any():  # a spreadsheet leaves out a midnight's 0:00
        dates = dates.fillna(_strptime(text, form.partition(" %H:")[0]))
    if "%y" in form:
        dates = _in_one_century(dates)
    return seconds_of(dates) + np.where(within_day != text, DAY, 0)


def _in_one_century(dates: pd.Series) -> pd.Series:
    """Mend years of two digits that run through 68 and 69, where strptime begins its century."""
    years = np.unique(dates.dt.year.dropna())
    if not {1969, 2068} <= set(years):
        return dates
    is_early = dates.dt.year > years[np.diff(years).argmax()]
    return dates.mask(is_early, dates - pd.DateOffset(years=100))


def seconds_of(dates: pd.Series) -> Floats:
    """Return the seconds since 1970 of each date, or NaN where there is none."""
    return np.where(dates.isna(), np.nan, dates.dt.as_unit("us").array.asi8 / 1e6)


def with_offsets(text: pd.Series) -> pd.Series:
    """Return times with an offset from UTC in place of a zone's name, such as CEST."""
    names = text.str.replace(r"^.*[^A-Z]", "", regex=True)
    for name in ZONES.keys() & set(names.unique()):
        text = text.mask(names == name, text.str.removesuffix(name) + f"{ZONES[name]:+03}:00")
    return text


def _strptime(text: pd.Series, form: str) -> pd.Series:
    try:
        dates = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise CausalmintError(f"{setting('time_format')} cannot be used: {error}.") from None
    return dates.mask(text.isin(["now", "today"]))  # pandas would read the clock
