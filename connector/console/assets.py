"""The templates and static files, read when the run starts.

An upgrade may replace them on disk, and a new template would not fit this process's old code.
"""

from pathlib import Path

CONTENT_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def _read(folder: str, *suffixes: str) -> dict[str, str]:
    files = Path(__file__).with_name(folder).iterdir()
    return {each.name: each.read_text("utf-8") for each in files if each.suffix in suffixes}


TEMPLATES = _read("templates", ".html")
STATIC = _read("static", *CONTENT_TYPES)
