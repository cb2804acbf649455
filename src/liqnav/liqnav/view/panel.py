"""Text for the side panel."""

from collections.abc import Mapping
from html import escape


def table(rows: Mapping[str, str]) -> str:
    """As escaped HTML, since viser's Markdown would run what is in a file's name."""
    cells = "".join(
        f'<span style="opacity: 0.6">{escape(name)}</span><span id="{escape(name.lower().replace(" ", "-"))}">'
        f"{escape(value.encode(errors='replace').decode())}</span>"  # a file's name need not be valid UTF-8
        for name, value in rows.items()
        if value
    )
    style = "display: grid; grid-template-columns: 6.5em 1fr; gap: 0.15em; padding: 0 0.75em 0.6em; font-size: 0.8em"
    return f'<div style="{style}; overflow-wrap: anywhere; font-variant-numeric: tabular-nums">{cells}</div>'
