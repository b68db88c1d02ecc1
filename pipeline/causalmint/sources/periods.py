"""Months and quarters as offices label them, such as "2019 Dez", "2019M12" or "IV/2019"."""

import re

import numpy as np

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
