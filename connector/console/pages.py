"""The two pages, from the ledger to HTML. Jinja escapes everything that is not marked as markup."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from connector.console import charts, health
from connector.console.health import Reading
from connector.console.view import View
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import notes, requests
from connector.ports import markup
from connector.reports import history, search
from connector.reports.status import status_of
from connector.rules.request import Reason, Request, State
from connector.rules.units import duration, iso

_MOST_SHOWN = markup.MAX_PART  # characters of a request or an answer
_MOST_STEPS = 200


def home(tx: Tx, chats: Mapping[str, Reading], view: View) -> str:
    number = re.fullmatch(r"#?(\d{1,9})", view.search.words.strip())
    return _templates.get_template("home.html").render(
        now=tx.now,
        on_hold=notes.on_hold(tx),
        grace=duration(tx.policy.grace),
        state=status_of(tx, running=True),
        health=health.judge(tx, chats),
        charts=charts.draw(tx, view.span),
        found=search.find(tx, view.search),
        numbered=number and requests.find(tx, int(number[1])),
        view=view,
        link=lambda **changes: "/?" + urlencode(view.query(**changes)),
    )


def request(tx: Tx, found: Request) -> str:
    return _templates.get_template("request.html").render(
        now=tx.now, on_hold=notes.on_hold(tx), request=found, story=history.of(tx, found)
    )


def _ago(moment: datetime, now: datetime) -> str:
    if now - moment < timedelta(seconds=5):
        return "just now"
    count, unit, *_ = duration(now - moment).split()
    return f"{count} {unit} ago"


def _with_code(sentence: str) -> Markup:
    """Our own sentences put commands in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("connector.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {
    "State": State,
    "Reason": Reason,
    "SPANS": charts.SPANS,
    "PAGE": search.PAGE,
    "MOST_SHOWN": _MOST_SHOWN,
    "MOST_STEPS": _MOST_STEPS,
}
_templates.filters |= {
    "ago": _ago,
    "iso": iso,
    "duration": duration,
    "number": "{:,}".format,
    "words": lambda name: name.replace("_", " "),
    "with_code": _with_code,
    "markdown": lambda text: Markup(markup.to_html(text)),
}
