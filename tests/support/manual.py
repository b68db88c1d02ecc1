"""The manual's code blocks."""

import re

from workspaces import REPOSITORY

PAGES = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    *(f"docs/{p.name}" for p in REPOSITORY.glob("docs/*.md")),
]


def blocks(page, languages="sh|python"):
    """Return the language and the code of each block on a page, in order."""
    return re.findall(
        rf"^```({languages})\n(.*?)^```", (REPOSITORY / page).read_text(), re.S | re.M
    )
