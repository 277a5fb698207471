"""Used by mkdocs.yml."""

import re


def on_page_markdown(markdown: str, **_: object) -> str:
    """A fence may name its file after the language, which then becomes the block's title."""
    return re.sub(r"^(```\w+) (\S+)$", r'\1 title="\2"', markdown, flags=re.MULTILINE)
