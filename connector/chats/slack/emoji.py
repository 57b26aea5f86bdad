"""Slack sends emoji by name. These are the ones that can answer a question."""

import re

_CHARACTERS = {
    "+1": "👍",
    "thumbsup": "👍",
    "-1": "👎",
    "thumbsdown": "👎",
    "white_check_mark": "✅",
    "x": "❌",
}
_IN_TEXT = re.compile(
    rf"(?<![\w:\[]):({'|'.join(map(re.escape, _CHARACTERS))}):(?::skin-tone-\d:)?(?![\w:\]])"
)


def named(name: str) -> str:
    """Return the character for a reaction's name, in any skin tone. Empty for any other emoji."""
    return _CHARACTERS.get(name.partition("::")[0], "")


def as_typed(text: str) -> str:
    """Put the characters back into a text, but not into code such as `a[:x:2]`."""
    return _IN_TEXT.sub(lambda found: _CHARACTERS[found[1]], text)
