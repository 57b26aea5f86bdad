"""The reader's place in the list of requests. Every link carries it, so no page loses it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from aiohttp import web

from connector.console.charts import SPANS
from connector.reports.search import Search
from connector.rules.request import Reason, State

_DEFAULT_SPAN = "24h"
_HIGHEST_ID = 2**31 - 1


@dataclass(frozen=True, slots=True)
class View:
    search: Search
    span: str

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        reason, state = choice(query, "reason", [*Reason]), choice(query, "state", [*State])
        search = Search(
            words=query.get("q", ""),
            state=State.CLOSED if reason else State(state) if state else None,
            reason=Reason(reason) if reason else None,
            chat=query.get("chat", ""),
            before=number(query, "before"),
        )
        return cls(search, choice(query, "span", SPANS) or _DEFAULT_SPAN)

    def link(self, path: str = "/", **changes: object) -> str:
        search = self.search
        values = {
            "q": search.words,
            "state": search.state,
            "reason": search.reason,
            "chat": search.chat,
            "before": search.before,
            "span": self.span != _DEFAULT_SPAN and self.span,
        }
        query = urlencode({name: value for name, value in (values | changes).items() if value})
        return f"{path}?{query}" if query else path


def choice(query: Mapping[str, str], name: str, choices: Collection[str]) -> str | None:
    if (value := query.get(name)) and value not in choices:
        raise _mistyped(f"`{name}` must be one of {', '.join(choices)}")
    return value or None


def number(query: Mapping[str, str], name: str, highest: int = _HIGHEST_ID) -> int | None:
    value = query.get(name) or "0"
    if not (value.isdecimal() and len(value) <= 10 and int(value) <= highest):
        raise _mistyped(f"`{name}` must be a whole number up to {highest:,}")
    return int(value) or None


def _mistyped(rule: str) -> web.HTTPBadRequest:
    return web.HTTPBadRequest(text=f"This address is not the console's: {rule}.")
