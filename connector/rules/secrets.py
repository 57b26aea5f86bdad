"""Keeping secrets out of what people read."""

from collections.abc import Iterable, Iterator, Mapping

_SECRET_NAMES = ("KEY", "TOKEN", "SECRET", "PASSWORD", "HEADERS")
_SHORTEST = 6  # blanking anything shorter would garble the text and hide nothing


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values: list[str] = []
        self.add(values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def add(self, values: Iterable[str]) -> None:
        known = {*self._values, *(each for each in values if len(each) >= _SHORTEST)}
        self._values = sorted(known, key=len, reverse=True)  # one may hold a shorter one

    def blank(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, "[secret]")
        return text


def among(variables: Mapping[str, str]) -> Iterator[str]:
    """The values whose names say that they are secret."""
    return (value for name, value in variables.items() if name.upper().endswith(_SECRET_NAMES))
