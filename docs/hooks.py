"""MkDocs calls these functions, so that the site holds the pages and files outside docs/ too.

Links are written for the repository, where the README lies above docs/. On the site, all pages lie
side by side.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
TOP_PAGES = {
    "index.md": "README.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
}
LINKED_FILES = ("CITATION.cff", "LICENSE", "params.yaml", "schemas/*.json")


def on_files(files: Files, config: Any) -> Files:
    """Add the top-level pages, and the files that pages link to."""
    sources = {name: ROOT / source for name, source in TOP_PAGES.items()}
    for pattern in LINKED_FILES:
        sources |= {path.relative_to(ROOT).as_posix(): path for path in ROOT.glob(pattern)}
    for name, path in sources.items():
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Point the links that go into docs/ or out of it to their places on the site."""
    side_by_side = re.sub(r"\]\((docs|\.\.)/", "](", markdown)
    return side_by_side.replace("](README.md", "](index.md")
