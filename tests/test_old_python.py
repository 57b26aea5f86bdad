"""What keeps the connector working on Debian 12's Python, which is 3.11.2."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "connector"


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, `(…)*+` keeps what a failed repeat read, so "@bot." would mention `bot.`.

    `(?>(…)*)` means the same, and works.
    """
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert [file for file in SOURCE.rglob("*.py") if possessive.search(file.read_text())] == []
