"""How large a source may be. Each limit is checked before the memory that it guards is taken.

What only a file's owner can settle, and the options of `causalmint add` that settle it.
"""

import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from causalmint.errors import CausalmintError

Options = Mapping[str, Any]
"""Options of `causalmint add` by their keys, such as {"time_format": "%Y", "skip": [2, 3]}."""
OVERRULED = {
    "order": ("time", "time_format", "timezone"),
    "time": ("order",),
    "header": ("first_row",),
}
"""By option, the earlier ones that it replaces."""


class Question(NamedTuple):
    """One thing that a file leaves open."""

    finding: str
    """What was found and where, in a whole sentence."""
    answers: Mapping[str, Options]
    """The options for each answer, with the likeliest first. A key completes "If ..."."""

    @property
    def likeliest(self) -> Options:
        """The options of the first answer."""
        return next(iter(self.answers.values()))


class Doubts(CausalmintError):
    """A file can be read in more than one way, or not without an option."""

    def __init__(self, *questions: Question, command: str | None = None) -> None:
        """Word the `questions`, and end with any `command` that gives each its first answer."""
        self.questions = questions
        lines = []
        for finding, answers in questions:
            lines.append(finding)
            lines += [f"  If {case}: {spell_options(options)}" for case, options in answers.items()]
        if command:
            lines += ["This gives the first answer to each. Check them, then run:", f"  {command}"]
        super().__init__("\n".join(lines))


def combined(*all_options: Options) -> dict[str, Any]:
    """Return options given one after another. Lists and tables add up, and else the last holds."""
    options: dict[str, Any] = {}
    for key, value in (item for each in all_options for item in each.items()):
        if value:
            for overruled in OVERRULED.get(key, ()):
                options.pop(overruled, None)
        if isinstance(value, dict):
            value = (options.get(key) or {}) | value
        elif isinstance(value, list) and key not in ("time", "header"):
            value = list(dict.fromkeys([*(options.get(key) or []), *value]))
        options[key] = value
    return options


def spell_options(options: Options) -> str:
    """Return options as they are typed in a shell."""
    words = []
    for key, value in options.items():
        flag = f"--{key.replace('_', '-')}"
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [word for each in _arguments(key, value) for word in (flag, each)]
    return shlex.join(words)


def _arguments(key: str, value: Any) -> list[str]:
    """Return the argument of each use of one option."""
    if key == "valid":
        return [
            f"{name}={ends.get('min', '')}:{ends.get('max', '')}" for name, ends in value.items()
        ]
    if key == "separator":
        return [{"\t": "tab", " ": "space"}.get(value, value)]
    return [str(each) for each in value] if isinstance(value, list) else [str(value)]
