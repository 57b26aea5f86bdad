"""Keeping secrets out of what people read."""

from collections.abc import Iterable, Iterator, Mapping

_SECRET_NAMES = ("KEY", "TOKEN", "SECRET", "PASSWORD", "HEADERS")
_SHORTEST = 6  # blanking anything shorter would garble the text and hide nothing


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        # Longest first, in case one holds another.
        self._values = sorted({v for v in values if len(v) >= _SHORTEST}, key=len, reverse=True)

    def blank(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, "[secret]")
        return text


def among(variables: Mapping[str, str]) -> Iterator[str]:
    """The values whose names say that they are secret."""
    return (value for name, value in variables.items() if name.upper().endswith(_SECRET_NAMES))
