"""The one set of templates, behind the explorer, saved pages and notebooks. They escape all that they are given."""

import base64
import hashlib
from functools import cache
from typing import Any


@cache
def _templates() -> Any:
    import jinja2

    loader = jinja2.PackageLoader(__package__, "templates")
    return jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


@cache
def _source(*names: str) -> str:
    return "".join(_templates().loader.get_source(_templates(), name)[0] for name in names)


def part(name: str, **given: object) -> str:
    """One of the macros in parts.html. The result is marked as safe to put in a page."""
    html: str = getattr(_templates().get_template("parts.html").module, name)(**given)
    return html


def page(title: str, *, live: object = None, at_belief: bool = False, **parts: object) -> str:
    """A page that is not `live` asks nothing of any server."""
    style, script = _source("parts.css", "page.css"), _source("page.js", *["explorer.js"] * bool(live))
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)]
    template = _templates().get_template("page.html")
    return str(
        template.render(
            title=title, live=live, at_belief=at_belief, parts=parts, style=style, script=script, hashes=hashes
        )
    )


def for_a_notebook(html: str) -> str:
    return f'<style>{_source("parts.css")}</style><div class="fmse">{html}</div>'


def plain(text: str) -> str:
    return for_a_notebook(part("plain", text=text))
