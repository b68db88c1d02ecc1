"""Taking codes and lone wild readings out of a variable, and saying what was done."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from causalmint.errors import CausalmintError
from causalmint.sources.advice import Concern
from causalmint.sources.codes import (
    Verdict,
    find_codes,
    is_conventional,
    is_patterned,
    is_usual,
    matches,
    spell,
)
from causalmint.sources.doubts import Doubts, Question, spell_options
from causalmint.sources.outliers import far_readings, lone_wild_readings
from causalmint.sources.readings import Readings

FEWEST_READINGS = 20
"""Fewer do not show what is usual for a variable."""
ROUNDS = 3


@dataclass(frozen=True)
class Screening:
    """What was found among the readings of one variable. Each dictionary counts readings."""

    variable: str
    readings: int
    declared: dict[float, int]
    """The codes that the source's entry gives."""
    found: dict[float, int]
    """The codes that it does not."""
    doubts: dict[float, int]
    states: dict[float, int]
    """Values that stand apart, and were kept because the series rests on them."""
    wild: list[float]
    far: list[float]
    """Readings far beyond the usual range that were kept."""
    valid: dict[str, float]
    """The "min" and "max" of a range without them. These are round, and nobody's reading."""
    rare: set[float]
    """Those of these codes that less than a crowd has. No release may name or count them."""
    are_wild_rare: bool
    """Whether less than a crowd has a wild reading."""


def screen(
    variable: str,
    readings: Readings,
    declared: list[float],
    real: list[float] | Literal["all"],
) -> tuple[NDArray[np.bool_], Screening]:
    """Return which readings are gaps, and why.

    `declared` are known to be codes, and `real` to be none.
    """
    values = readings.values
    _require_common(variable, readings, declared, [] if real == "all" else real)
    gaps = matches(values, declared)
    wild = np.zeros(len(values), dtype=bool)
    verdicts: dict[float, Verdict] = {}

    def judged(*kinds: Verdict) -> list[float]:
        return [value for value, verdict in verdicts.items() if verdict in kinds]

    # A code or a wild reading can hide a smaller one, so what is left is searched again.
    left = readings.where(~gaps)
    for _ in range(ROUNDS):
        earlier = len(left.values)
        if real == "all" or earlier < FEWEST_READINGS:
            break
        verdicts |= find_codes(left, real)
        gaps |= matches(values, judged("gap", "doubt"))
        left = left.where(~matches(left.values, judged("gap", "doubt")))
        if len(left.values) < FEWEST_READINGS:
            break
        lone = lone_wild_readings(left) & ~matches(left.values, real)
        wild[~gaps] = lone
        gaps |= wild
        left = left.where(~lone)
        if len(left.values) == earlier:
            break

    def counted(codes: list[float]) -> dict[float, int]:
        counts = {code: int(matches(values, [code]).sum()) for code in codes}
        return {code: count for code, count in counts.items() if count}

    codes = [*declared, *judged("gap")]
    kept = left.where(~matches(left.values, [] if real == "all" else real))
    is_searched = real != "all" and len(kept.values) >= FEWEST_READINGS
    far, valid = far_readings(kept) if is_searched else ([], {})
    return gaps, Screening(
        variable=variable,
        readings=len(values),
        declared=counted(declared),
        found=counted(judged("gap")),
        doubts=counted(judged("doubt")),
        states=counted(judged("state")),
        wild=values[wild].tolist(),
        far=far,
        valid=valid,
        rare={code for code in codes if readings.are_rare(matches(values, [code]))},
        are_wild_rare=readings.are_rare(wild),
    )


def _require_common(
    variable: str, readings: Readings, declared: list[float], real: list[float]
) -> None:
    """Refuse an entry that names a value of a few subjects, since the entry is released."""
    for value in declared:
        if not is_conventional(value) and readings.are_rare(matches(readings.values, [value])):
            raise too_rare(variable, value, readings.crowd, "codes")
    for value in real:
        if readings.are_rare(matches(readings.values, [value])):
            raise too_rare(variable, value, readings.crowd, "real")


def too_rare(
    variable: str, value: float, crowd: int, key: Literal["missing", "codes", "real"]
) -> CausalmintError:
    """Return the error for a value under a `key` of the source that less than a crowd has."""
    return CausalmintError(
        f'"{variable}" is {spell(value)} in fewer than {crowd} subjects, and source.{key} would '
        "publish that value with the recipe.\nLeave it out: the generator passes over the most "
        "extreme few subjects. Or name no value: give the variable a valid range if this is an "
        f"error, or use {_option('real', variable)} if all are real. When you replace an entry, "
        f"{spell_options({'unset': key})} removes an earlier one."
    )


def require_no_doubt(screenings: list[Screening]) -> None:
    """Raise one error for all the values that look like codes, but could be real."""
    questions = []
    for each in screenings:
        for value, count in each.doubts.items():
            finding = (
                f'"{each.variable}" is {spell(value)} in {count:,} of {each.readings:,} readings, '
                "which looks like a missing-value code."
            )
            named = [f"{each.variable}={spell(value)}"]
            answers = [("it is a gap", {"missing": named}), ("it is real", {"real": named})]
            if value > 0 and not is_usual(value) and not is_patterned(value):
                answers.reverse()
            questions.append(Question(finding, dict(answers)))
    if questions:
        raise Doubts(*questions)


def changes(each: Screening) -> Iterator[Concern]:
    """Say which readings of a variable became gaps."""
    name = f'"{each.variable}"'
    uncounted = f"In {name}, a few readings that looked like codes or errors became gaps."
    for code, count in (each.declared | each.found).items():
        fact = f"In {name}, the missing-value code {spell(code)} was read as a gap {_times(count)}."
        for_datasheet = uncounted if code in each.rare else fact
        if code in each.declared:
            yield Concern(fact, for_datasheet)
            continue
        remedy = _option("real", each.variable, None if code in each.rare else code)
        advice = f"It stands apart from the rest. If it is real, use {remedy}."
        yield Concern(f"{fact} {advice}", for_datasheet)
    if each.wild:
        fact = f"In {name}, {len(each.wild):,} lone wild reading(s) became gaps"
        example = spell(max(each.wild, key=abs))
        remedy = _option("real", each.variable)
        for_datasheet = f"{fact}."
        if each.are_wild_rare:
            for_datasheet = f"In {name}, one or more lone wild readings became gaps."
        yield Concern(f"{fact}, such as {example}. If they are real, use {remedy}.", for_datasheet)


def suspicions(each: Screening) -> Iterator[Concern]:
    """Say which odd readings of a variable were kept."""
    name = f'"{each.variable}"'
    for value, count in each.states.items():
        yield Concern(
            f"{name} rests on {spell(value)} for {count:,} readings, apart from its other values. "
            f"If that is a missing-value code, use {_option('missing', each.variable, value)}.",
            f"{name} often rests on one value apart from its others, which was taken to be real.",
        )
    if each.far:
        ends = {end: spell(bound) for end, bound in each.valid.items()}
        remedy = spell_options({"valid": {each.variable: ends}})
        yield Concern(
            f"{name} has {len(each.far):,} reading(s) far beyond its usual range, such as "
            f"{max(each.far, key=abs):g}. They are kept, since they could be a real heavy tail. If "
            f"they are errors, such as of units, use {remedy}.",
            f"{name} has readings far beyond its usual range, which were kept. They may be a real "
            "heavy tail, or errors such as a change of units.",
        )


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _option(flag: str, variable: str, value: float | None = None) -> str:
    argument = variable if value is None else f"{variable}={spell(value)}"
    return spell_options({flag: argument})
