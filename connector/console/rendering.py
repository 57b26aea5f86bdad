"""Fills in a template. Jinja escapes everything that is not marked as markup."""

from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING

from connector.console import assets, charts, errors
from connector.ports import markup
from connector.reports import search
from connector.rules.request import Reason, State
from connector.rules.units import counted, duration, iso

if TYPE_CHECKING:
    import jinja2

# Where the ledger's own word would mean little to an operator.
_LABELS = {
    "seen": "unread",
    "admitted": "held",
    "before_this_run": "from before a restart",
    "over_limit": "over a limit",
    "over_resume_limit": "not resumed",
    "thread_locked": "in a 1on1 thread",
    "from_bot": "from a bot",
    "undeliverable": "not posted",
}


def render(template: str, **facts: object) -> str:
    return _environment().get_template(template).render(**facts)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2  # it costs memory, and many runs never show a page
    from markupsafe import Markup

    environment = jinja2.Environment(
        loader=jinja2.DictLoader(assets.TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "State": State,
        "Reason": Reason,
        "SPANS": charts.SPANS,
        "PAGE": search.PAGE,
        "REACH": search.REACH,
        "MOST_SHOWN": markup.MAX_PART,  # characters of a request or an answer
        "MOST_STEPS": 200,
    }
    environment.filters |= {
        "ago": _ago,
        "iso": iso,
        "duration": duration,
        "counted": counted,
        "number": "{:,}".format,
        "dollars": _dollars,
        "label": lambda name: _LABELS.get(name, name.replace("_", " ")),
        "with_code": lambda sentence: Markup(errors.with_code(sentence)),
        "markdown": lambda text: Markup(markup.to_html(text)),
    }
    return environment


def _ago(moment: datetime, now: datetime) -> str:
    if now - moment < timedelta(seconds=5):
        return "just now"
    count, unit, *_ = duration(now - moment).split()
    return f"{count} {unit} ago"


def _dollars(cost: float) -> str:
    return "under $0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"
