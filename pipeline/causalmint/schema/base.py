"""All documents have strict types and no unknown keys, and stored ones have a format version."""

from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

FORMAT_VERSION = 2
DATASET_NAME = r"[a-z][a-z0-9_]*"
VERSION_PATTERN = r"(?:0|[1-9][0-9]*)(?:\.(?:0|[1-9][0-9]*)){2}"


def _not_reserved(name: str) -> str:
    if name == "recipe":
        raise ValueError('"recipe" is a folder of every release, so no dataset can take that name')
    return name


Text = Annotated[str, Field(min_length=1)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
DatasetName = Annotated[str, Field(pattern=f"^{DATASET_NAME}$"), AfterValidator(_not_reserved)]
Version = Annotated[str, Field(pattern=f"^{VERSION_PATTERN}$")]


def version_key(version: str) -> list[int]:
    """Return the major, minor and patch numbers, by which versions are ordered."""
    return [int(part) for part in version.split(".")]


def nearest(word: str, choices: list[str]) -> str:
    """Return the choice that is spelt most like `word`, whatever the case of its letters."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    (closest,) = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0)
    return by_lower_case[closest]


class Document(BaseModel):
    """A document is immutable, converts no types, and refuses keys that it does not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, data: Any) -> Any:
        """Check the keys first, so that a misspelt one is not also reported as a missing one."""
        if not isinstance(data, dict):
            return data
        known = list(cls.model_fields)
        version = data.get("format_version")
        if "format_version" in known and isinstance(version, int) and version > FORMAT_VERSION:
            raise ValueError(
                f"it has format version {version}, and this causalmint reads up to "
                f"{FORMAT_VERSION}. Upgrade causalmint"
            )
        for key in data:
            if key not in known:
                hint = f'Did you mean "{nearest(str(key), known)}"?' if known else "It takes none."
                raise PydanticCustomError(
                    "unknown_key", "unknown key. {hint}", {"key": str(key), "hint": hint}
                )
        return data


class Stored(Document):
    """A stored document outlives the version of causalmint that wrote it."""

    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
