"""Changing a YAML file that people write, with its comments, order and line ends kept.

Where two JSON documents differ.

Documents to and from YAML and JSON, with errors that name the place.
"""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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

D = TypeVar("D", bound=BaseModel)


def parse(model: type[D], data: Any, origin: object, place: tuple[str, ...] = ()) -> D:
    """Validate `data`, which stands at `place` in the file `origin`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = (f"{origin}: {_describe(detail, data, place)}" for detail in error.errors())
        raise CausalmintError("\n".join(lines)) from None


def read_yaml(path: Path) -> Any:
    """Read YAML 1.2, as DVC does, so that both see the same values."""
    try:
        with path.open("rb") as file:
            return YAML(typ="safe", pure=True).load(file)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise CausalmintError(f"{path}{line}: not valid YAML in UTF-8: {problem}.") from None


def write_yaml(path: Path, data: Any) -> None:
    yaml = YAML()
    yaml.width = 100
    yaml.dump(data, path)


def read_json(model: type[D], path: Path) -> D:
    return parse(model, load_json(path), path)


def load_json(path: Path) -> Any:
    return parse_json(path.read_bytes(), path)


def parse_json(content: bytes, origin: object) -> Any:
    try:
        return json.loads(content)
    except ValueError as error:
        raise CausalmintError(f"{origin} is not valid JSON: {error}.") from None


def write_json(path: Path, content: BaseModel | dict[str, Any]) -> None:
    data = content.model_dump(mode="json") if isinstance(content, BaseModel) else content
    text = json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_bytes(f"{text}\n".encode())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write a file that must never be seen in part."""
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        yield (partial := Path(folder) / path.name)
        partial.replace(path)


def replace_json(path: Path, content: BaseModel) -> None:
    with replacing(path) as partial:
        write_json(partial, content)


def _describe(detail: ErrorDetails, data: Any, place: tuple[str, ...]) -> str:
    keys = [*place, *_keys_in(data, detail["loc"])]
    message, found = detail["msg"].removeprefix("Value error, "), detail["input"]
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
    """The parts of pydantic's location that are in the file; the rest name members of unions."""
    keys = []
    for part in location:
        if (isinstance(data, dict) and part in data) or (
            isinstance(data, list) and isinstance(part, int)
        ):
            keys.append(str(part))
            data = data[part]
    return keys


ABSENT = object()
LONGEST_SHOWN = 160


@dataclass(frozen=True)
class Difference:
    """One place at which a stated document is not the expected one."""

    path: tuple[str, ...]
    stated: Any
    expected: Any

    @property
    def field(self) -> str:
        """The keys that lead to the place, joined by dots."""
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
    pairs = enumerate(zip(one, other, strict=False))
    first = next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))
    start = max(first - LONGEST_SHOWN // 2, 0)
    end = start + LONGEST_SHOWN

    def shortened(text: str) -> str:
        return ("..." if start else "") + text[start:end] + ("..." if len(text) > end else "")

    return shortened(one), shortened(other)


def _as_text(value: Any) -> str:
    return "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False, default=str)


LONGEST_ON_ONE_LINE = 90


class _Representer(RoundTripRepresenter):
    pass


_Representer.add_representer(
    type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
)


@dataclass(frozen=True)
class Editable:
    data: Any
    original: bytes = b""

    @classmethod
    def read(cls, path: Path) -> Self:
        original = path.read_bytes()
        return cls(_yaml().load(original.replace(b"\r\n", b"\n")), original)

    def content(self) -> bytes:
        _yaml().dump(self.data, stream := io.BytesIO())
        mark = codecs.BOM_UTF8 if self.original.startswith(codecs.BOM_UTF8) else b""
        end = b"\r\n" if b"\r\n" in self.original else b"\n"
        return mark + stream.getvalue().replace(b"\n", end)


def compact(value: Any) -> Any:
    """Plain data, styled so that each short list or mapping of scalars takes one line."""
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        styled = CommentedMap({key: compact(part) for key, part in value.items()})
    elif isinstance(value, list):
        styled = CommentedSeq(map(compact, value))
    elif isinstance(value, str) and value.startswith(("?", ":")):
        return DoubleQuotedScalarString(value)  # ruamel would leave it bare, and read it as a key
    elif isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    else:
        return value
    parts = value.values() if isinstance(value, dict) else value
    is_flat = not any(isinstance(part, dict | list) for part in parts)
    if is_flat and len(str(value)) <= LONGEST_ON_ONE_LINE:
        styled.fa.set_flow_style()
    return styled


def update(block: CommentedMap, key: str, value: Any) -> None:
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
        update(block[key], name, part)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Representer, yaml.preserve_quotes, yaml.width = _Representer, True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
