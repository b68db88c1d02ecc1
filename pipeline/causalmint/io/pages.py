"""Markdown in which people's text stays text.

Pages that need nothing outside themselves, with their figures as SVG.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render_page(
    packages: tuple[str, ...],
    template: str,
    svgs: Mapping[str, bytes],
    values: Mapping[str, object],
) -> str:
    """`template` extends page.html, and shows `svgs` by name with the macros of parts.html."""
    images = {name: base64.b64encode(svg).decode() for name, svg in svgs.items()}
    return _templates(packages, images).get_template(template).render(values)


def render_without_figures(
    packages: tuple[str, ...], template: str, values: Mapping[str, object]
) -> str:
    """As `render_page`, but every figure is empty."""
    return _templates_without_figures(packages).get_template(template).render(values)


@cache
def _templates_without_figures(packages: tuple[str, ...]) -> Environment:
    return _templates(packages, defaultdict(str))


def _templates(packages: tuple[str, ...], images: Mapping[str, str]) -> Environment:
    templates = Environment(
        loader=_loader(packages),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["images"] = images
    return templates


def render_markdown(
    packages: tuple[str, ...],
    template: str,
    values: Mapping[str, object],
    **filters: Callable[..., object],
) -> str:
    return _markdown_templates(packages, **filters).get_template(template).render(values)


@cache
def _markdown_templates(packages: tuple[str, ...], **filters: Callable[..., object]) -> Environment:
    """Kept, since compiling a template takes far longer than filling it in."""
    templates = Environment(
        loader=_loader(packages),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"text": _as_text, "table": _table, **filters}
    return templates


def _loader(packages: tuple[str, ...]) -> ChoiceLoader:
    """Look for templates in each package's folder `templates`, and then among the shared ones."""
    return ChoiceLoader([PackageLoader(package) for package in (*packages, "causalmint.io")])


def _as_text(text: str) -> str:
    """One line of Markdown that shows `text` as it is."""
    line = " ".join(text.split())
    line = re.sub(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|^[-+]", r"\\\g<0>", line)
    line = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _table(cells: list[list[str]]) -> str:
    header, *rows = (f"| {' | '.join(map(_as_text, row))} |" for row in cells)
    return "\n".join([header, "|---" * len(cells[0]) + "|", *rows])
