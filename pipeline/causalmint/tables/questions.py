"""Where a file can be read in several ways, its owner is asked which is right.

Each answer to such a question is a set of options of `causalmint add`. An error can therefore
print the command to run next, and `add` can try the likeliest answer to find further questions.
"""

import shlex
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from causalmint.errors import CausalmintError

Options = Mapping[str, Any]
"""These are options of `causalmint add` by key, such as {"time_format": "%Y", "skip": [2, 3]}."""

OVERRULED = {
    "order": ("time", "time_format", "timezone"),
    "time": ("order",),
    "header": ("first_row",),
}
"""For each option, this gives the earlier options that it replaces."""
SEPARATOR_NAMES = {"\t": "tab", " ": "space"}
MOST_QUESTIONS = 1000

Result = TypeVar("Result")


class Question(NamedTuple):
    """This is one thing that a file leaves open, with the possible answers."""

    finding: str
    """What was found and where, in a whole sentence."""
    answers: Mapping[str, Options]
    """The options for each answer, with the likeliest first. A key completes "If ..."."""

    @property
    def likeliest(self) -> Options:
        """These are the options of the first answer."""
        return next(iter(self.answers.values()))


class AmbiguousInput(CausalmintError):
    """A file can be read in more than one way, or not without an option."""

    def __init__(self, *questions: Question, command: str | None = None) -> None:
        """Word the `questions`, and end with any `command` that gives each its first answer."""
        self.questions = questions
        lines = []
        for finding, answers in questions:
            lines.append(finding)
            for case, options in answers.items():
                lines.append(f"  If {case}: {spell_options(options)}")
        if command:
            lines += ["This gives the first answer to each. Check them, then run:", f"  {command}"]
        super().__init__("\n".join(lines))

    @property
    def first_question(self) -> Question:
        """This is the question that came up first. A reader raises only one at a time."""
        return self.questions[0]


def asking_all_at_once(
    attempt: Callable[[dict[str, Any], bool], Result],
    options: dict[str, Any],
    command: Callable[[dict[str, Any]], str],
) -> Result:
    """Return what `attempt` makes of the options, or raise all of its questions together.

    One open question can hide the next, so each gets its likeliest answer until none is left.
    `attempt` is told whether it is only such a trial. `command` spells the line to run next.
    """
    questions: list[Question] = []
    while True:
        try:
            result = attempt(options, bool(questions))
            break
        except AmbiguousInput as ambiguous:
            answered = merge_options(
                options, *(question.likeliest for question in ambiguous.questions)
            )
            questions += [each for each in ambiguous.questions if each not in questions]
            if answered == options or len(questions) > MOST_QUESTIONS:
                raise AmbiguousInput(*questions) from None
            options = answered
        except CausalmintError as error:
            if not questions:
                raise
            remaining = f"With the first answer to each, this remains:\n{error}"
            raise CausalmintError(f"{AmbiguousInput(*questions)}\n{remaining}") from None
    if questions:
        raise AmbiguousInput(*questions, command=command(options))
    return result


def merge_options(*all_options: Options) -> dict[str, Any]:
    """Merge sets of options that were given one after another.

    Lists and mappings add up, except for the lists that make up one time or one header. For any
    other option the last value holds.
    """
    merged: dict[str, Any] = {}
    for options in all_options:
        for key, value in options.items():
            if value:
                for overruled in OVERRULED.get(key, ()):
                    merged.pop(overruled, None)
            if isinstance(value, dict):
                value = (merged.get(key) or {}) | value
            elif isinstance(value, list) and key not in ("time", "header"):
                earlier = merged.get(key) or []
                value = list(dict.fromkeys([*earlier, *value]))
            merged[key] = value
    return merged


def spell_options(options: Options) -> str:
    """Return options as they are typed in a shell, such as "--skip 2 --skip 3"."""
    words = []
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            for argument in _arguments(key, value):
                words += [flag, argument]
    return shlex.join(words)


def _arguments(key: str, value: Any) -> list[str]:
    """Return the argument of each use of one option."""
    if key == "valid":
        return [
            f"{name}={ends.get('min', '')}:{ends.get('max', '')}" for name, ends in value.items()
        ]
    if key == "trend":
        return [f"{name}={treatment}" for name, treatment in value.items()]
    if key == "separator":
        return [SEPARATOR_NAMES.get(value, value)]
    if isinstance(value, list):
        return [str(item) for item in value]
    return [str(value)]
