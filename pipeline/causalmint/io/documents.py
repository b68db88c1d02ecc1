"""Documents are read, validated, written, compared and edited, as YAML and JSON.

An error names the file and the place in it. An edit keeps what people wrote around it.
"""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from os.path import commonprefix
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from causalmint.errors import CausalmintError

ABSENT = object()
"""In a `Difference`, this stands for a key that one of the documents lacks."""
LONGEST_SHOWN = 160
LONGEST_ON_ONE_LINE = 90

Parsed = TypeVar("Parsed", bound=BaseModel)


def parse(model: type[Parsed], data: Any, origin: object, place: tuple[str, ...] = ()) -> Parsed:
    """Validate `data`, which stands at `place` in the file `origin`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = (f"{origin}: {_error_line(detail, data, place)}" for detail in error.errors())
        raise CausalmintError("\n".join(lines)) from None


def read_yaml(path: Path) -> Any:
    """Read YAML 1.2, as DVC does, so that both see the same values."""
    try:
        return deepcopy(_parse_yaml(path.read_bytes()))
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        first_line, *_ = str(error).splitlines()
        problem = getattr(error, "problem", None) or first_line
        raise CausalmintError(f"{path}{line}: not valid YAML in UTF-8: {problem}.") from None


@lru_cache(maxsize=256)
def _parse_yaml(content: bytes) -> Any:
    """Parse YAML. That is slow, and a command reads some files often, so the result is cached."""
    return YAML(typ="safe", pure=True).load(content)


def write_yaml(path: Path, data: Any) -> None:
    """Write plain data as YAML, with the keys in their order."""
    yaml = YAML()
    yaml.width = 100
    yaml.dump(data, path)


def read_json(model: type[Parsed], path: Path) -> Parsed:
    """Read a JSON file, and validate it as `model`."""
    return parse(model, load_json(path), path)


def load_json(path: Path) -> Any:
    """Read a JSON file as plain data."""
    return parse_json(path.read_bytes(), path)


def parse_json(content: bytes, origin: object) -> Any:
    """Parse JSON as plain data. An error names `origin` as where it came from."""
    try:
        return json.loads(content)
    except ValueError as error:
        raise CausalmintError(f"{origin} is not valid JSON: {error}.") from None


def write_json(path: Path, content: BaseModel | dict[str, Any]) -> None:
    """Write indented JSON in UTF-8, with the same bytes on every system."""
    data = content.model_dump(mode="json") if isinstance(content, BaseModel) else content
    text = json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_bytes(f"{text}\n".encode())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path to write to, and move that file to `path` once it is whole."""
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        partial = Path(folder) / path.name
        yield partial
        partial.replace(path)


def replace_json(path: Path, content: BaseModel) -> None:
    """Write JSON so that no reader ever sees the file in part."""
    with replacing(path) as partial:
        write_json(partial, content)


def _error_line(detail: ErrorDetails, data: Any, place: tuple[str, ...]) -> str:
    """Reword one of pydantic's errors, after the dotted keys at which it lies."""
    keys = [*place, *_keys_in(data, detail["loc"])]
    message = detail["msg"].removeprefix("Value error, ")
    found = detail["input"]
    context = detail.get("ctx", {})
    match detail["type"]:
        case "unknown_key":
            keys.append(context["key"])
        case "missing":
            keys.append(str(detail["loc"][-1]))
            message = "this key is required."
        case "model_type" | "dict_type" | "model_attributes_type":
            message = f"expected keys with values, found {found!r}."
        case "union_tag_invalid" | "union_tag_not_found":
            keys.append(context["discriminator"].strip("'"))
            message = "this key is required."
            if "tag" in context:
                message = f"should be one of {context['expected_tags']}, found {context['tag']!r}."
        case "value_error":
            message += "."
        case kind:
            message = f"{message.removeprefix('Input ').removeprefix('String ')}, found {found!r}."
            if kind == "string_type" and found is not None:
                message += " To give it as text, put it in quotes."
    return f"{'.'.join(keys)}: {message}" if keys else message


def _keys_in(data: Any, location: tuple[Any, ...]) -> list[str]:
    """Return the parts of pydantic's location that are in the file. Others name union members."""
    keys = []
    for part in location:
        is_key = isinstance(data, dict) and part in data
        is_index = isinstance(data, list) and isinstance(part, int)
        if is_key or is_index:
            keys.append(str(part))
            data = data[part]
    return keys


@dataclass(frozen=True)
class Difference:
    """This is one place at which a stated document is not the expected one."""

    path: tuple[str, ...]
    stated: Any
    expected: Any

    @property
    def field(self) -> str:
        """The field is the keys that lead to the place, joined by dots."""
        return ".".join(self.path)

    def is_within(self, tolerance: float) -> bool:
        """Say whether both values are numbers, and no further apart than `tolerance`."""
        if not all(type(value) in (int, float) for value in (self.stated, self.expected)):
            return False
        return bool(abs(self.stated - self.expected) <= tolerance)

    def __str__(self) -> str:
        stated, expected = excerpts(_as_text(self.stated), _as_text(self.expected))
        return f"{self.field} is {stated}, and should be {expected}"


def differences(stated: Any, expected: Any, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    """Yield the innermost places that differ. Lists of unequal length differ as a whole."""
    if isinstance(stated, dict) and isinstance(expected, dict):
        for key in expected | stated:
            pair = stated.get(key, ABSENT), expected.get(key, ABSENT)
            yield from differences(*pair, (*path, str(key)))
    elif isinstance(stated, list) and isinstance(expected, list) and len(stated) == len(expected):
        for index, pair in enumerate(zip(stated, expected, strict=True)):
            yield from differences(*pair, (*path, str(index)))
    elif stated != expected or isinstance(stated, bool) != isinstance(expected, bool):
        yield Difference(path, stated, expected)


def excerpts(one: str, other: str) -> tuple[str, str]:
    """Shorten two long texts to the part around the first place at which they differ."""
    first = len(commonprefix([one, other]))  # noqa: RUF071 (These are texts, not paths.)
    start = max(first - LONGEST_SHOWN // 2, 0)
    end = start + LONGEST_SHOWN

    def shortened(text: str) -> str:
        before = "..." if start else ""
        after = "..." if len(text) > end else ""
        return before + text[start:end] + after

    return shortened(one), shortened(other)


def _as_text(value: Any) -> str:
    return "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False, default=str)


@dataclass(frozen=True)
class Editable:
    """This is a YAML file that people write. It keeps its comments, order and line ends."""

    data: Any
    """The document, to be changed in place."""
    original: bytes = b""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file for editing."""
        original = path.read_bytes()
        return cls(_round_trip_yaml().load(original.replace(b"\r\n", b"\n")), original)

    def content(self) -> bytes:
        """Return the edited file, with the original's line ends and any byte order mark."""
        stream = io.BytesIO()
        _round_trip_yaml().dump(self.data, stream)
        mark = codecs.BOM_UTF8 if self.original.startswith(codecs.BOM_UTF8) else b""
        line_end = b"\r\n" if b"\r\n" in self.original else b"\n"
        return mark + stream.getvalue().replace(b"\n", line_end)


def compact(value: Any) -> Any:
    """Style plain data for YAML, so that each short list or mapping of scalars takes one line."""
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        styled = CommentedMap({key: compact(part) for key, part in value.items()})
    elif isinstance(value, list):
        styled = CommentedSeq(map(compact, value))
    elif isinstance(value, str) and value.startswith(("?", ":")):
        return DoubleQuotedScalarString(value)  # ruamel would leave it bare, and read it as a key.
    elif isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    else:
        return value
    parts = value.values() if isinstance(value, dict) else value
    is_flat = not any(isinstance(part, dict | list) for part in parts)
    if is_flat and len(str(value)) <= LONGEST_ON_ONE_LINE:
        styled.fa.set_flow_style()
    return styled


def update_key(block: CommentedMap, key: str, value: Any) -> None:
    """Set a key of a mapping to plain data, and keep the comments of what does not change."""
    old = block.get(key)
    if key in block and old == value:
        return
    # A mapping with an anchor, or one that merges another, is shared with other entries.
    is_own = isinstance(old, CommentedMap) and not old.anchor.value and not old.merge
    if not (is_own and isinstance(value, dict)):
        block[key] = compact(value)
        return
    for gone in [name for name in block[key] if name not in value]:
        del block[key][gone]
    for name, part in value.items():
        update_key(block[key], name, part)


class _Representer(RoundTripRepresenter):
    """This writes None as `null`, where ruamel would write nothing."""

    def represent_none(self, data: None) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:null", "null")


_Representer.add_representer(type(None), _Representer.represent_none)


def _round_trip_yaml() -> YAML:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
