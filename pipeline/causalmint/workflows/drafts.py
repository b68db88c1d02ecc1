"""What `causalmint add` chose by itself, so that `--replace` can tell it from a person's edits."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field

from causalmint.metadata.base import Document
from causalmint.metadata.documents import read_json, replace_json


class Draft(Document):
    """The contents of drafts/NAME.json. No stage reads it, and no release holds it."""

    left_out: list[str]
    """The names under `source.drop` that nobody asked for."""
    found: dict[str, Any] = Field(default_factory=dict)
    """The keys of `source` that say how a file is written, where nobody gave them."""
    model: dict[str, Any]
    sample: dict[str, Any]
    step_seconds: float | None
    """The step in which the periods of the entry's clocks are counted."""

    @classmethod
    def read(cls, root: Path, name: str) -> Self | None:
        """Return the draft of a dataset, or None if `add` left none."""
        path = _path(root, name)
        return read_json(cls, path) if path.is_file() else None

    def write(self, root: Path, name: str) -> None:
        """Save this as the draft of a dataset."""
        path = _path(root, name)
        path.parent.mkdir(exist_ok=True)
        replace_json(path, self)


def _path(root: Path, name: str) -> Path:
    return root / "drafts" / f"{name}.json"
