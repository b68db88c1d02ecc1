"""Pages and Markdown are rendered from templates, so that people's text stays text.

A page needs nothing outside itself, since its figures are embedded as SVG. A template is looked for
in the folder `templates` of each of `packages`, and then among the shared ones beside this module.
"""

import base64
import html
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

MARKUP = r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|^[-+]"
"""This matches a special character, an underscore at the edge of a word, or a list's bullet."""
LIST_NUMBER = r"^(\d+)([.)])(?= |$)"


def render_page(
    packages: tuple[str, ...],
    template: str,
    svgs: Mapping[str, bytes],
    values: Mapping[str, object],
) -> str:
    """Render a page. Its template extends page.html, and shows `svgs` through parts.html."""
    images = {name: base64.b64encode(svg).decode() for name, svg in svgs.items()}
    return _page_templates(packages, images).get_template(template).render(values)


def render_without_figures(
    packages: tuple[str, ...], template: str, values: Mapping[str, object]
) -> str:
    """Render a page as `render_page` does, but with every figure empty."""
    return _page_templates_without_figures(packages).get_template(template).render(values)


def render_markdown(
    packages: tuple[str, ...],
    template: str,
    values: Mapping[str, object],
    **filters: Callable[..., object],
) -> str:
    """Render Markdown. Besides `filters`, a template has `text` for escaping, and `table`."""
    return _markdown_templates(packages, **filters).get_template(template).render(values)


def aligned(rows: list[list[str]]) -> list[str]:
    """Lay out a table for a terminal: a line for each row, with the cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


@cache
def _page_templates_without_figures(packages: tuple[str, ...]) -> Environment:
    return _page_templates(packages, defaultdict(str))


def _page_templates(packages: tuple[str, ...], images: Mapping[str, str]) -> Environment:
    templates = Environment(
        loader=_loader(packages),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["images"] = images
    return templates


@cache
def _markdown_templates(packages: tuple[str, ...], **filters: Callable[..., object]) -> Environment:
    """Cache the templates, since compiling one takes far longer than filling it in."""
    templates = Environment(
        loader=_loader(packages),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"text": _escape, "table": _table, **filters}
    return templates


def _loader(packages: tuple[str, ...]) -> ChoiceLoader:
    return ChoiceLoader([PackageLoader(package) for package in (*packages, "causalmint.io")])


def _escape(text: str) -> str:
    """Return one line of Markdown that shows `text` as it is."""
    line = " ".join(text.split())
    line = re.sub(MARKUP, r"\\\g<0>", line)
    line = re.sub(LIST_NUMBER, r"\1\\\2", line)
    return html.escape(line, quote=False)


def _table(cells: list[list[str]]) -> str:
    header, *rows = (f"| {' | '.join(map(_escape, row))} |" for row in cells)
    columns = len(cells[0])
    return "\n".join([header, "|---" * columns + "|", *rows])
