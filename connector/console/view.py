"""What the home page shows. All of it is in the page's address, so a view can be bookmarked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from connector.console.charts import SPANS
from connector.reports.search import Search
from connector.rules.request import Reason, State

_DEFAULT_SPAN = "24h"


@dataclass(frozen=True, slots=True)
class View:
    search: Search
    span: str

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        """Raises ValueError for an address that no link of ours leads to."""
        span = query.get("span") or _DEFAULT_SPAN
        if span not in SPANS:
            raise ValueError(f"span must be one of {', '.join(SPANS)}")
        before = int(query.get("before") or 0)
        if not 0 <= before < 2**31:
            raise ValueError("before must be a request's id")
        reason = Reason(query["reason"]) if query.get("reason") else None
        state = State(query["state"]) if query.get("state") else None
        search = Search(
            words=query.get("q", ""),
            state=State.CLOSED if reason else state,
            reason=reason,
            chat=query.get("chat", ""),
            before=before or None,
        )
        return cls(search, span)

    def query(self, **changes: object) -> dict[str, object]:
        search = self.search
        values = {
            "q": search.words,
            "state": search.state,
            "reason": search.reason,
            "chat": search.chat,
            "before": search.before,
            "span": self.span != _DEFAULT_SPAN and self.span,
        }
        return {name: value for name, value in (values | changes).items() if value}
