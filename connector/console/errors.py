"""Turns any failure into a sentence that says what to do: a page for a browser, or plain text."""

import html
import re
from string import Template

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from connector.console.assets import TEMPLATES
from connector.errors import ConnectorError, LedgerError

log = structlog.get_logger()

_PAGE = Template(TEMPLATES["error.html"])  # not Jinja's, since that may be what has failed
_HEADINGS = {
    400: "This address is mistyped",
    401: "The console is locked",
    403: "Not from here",
    404: "Nothing is here",
    405: "Nothing is here",
    409: "That was not done",
}
_RESTART = "If the connector was upgraded while it ran, run `connector restart`."


@web.middleware
async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        status, sentence = error.status, error.text or ""
        if error is request.match_info.http_exception:  # no route has that address
            sentence = "The console has no page at this address."
    except web.HTTPException:
        raise
    except LedgerError as error:
        log.warning("the console cannot use the ledger", error=str(error))
        status, sentence = 503, "The ledger cannot be used; see the log."
    except ConnectorError as error:
        status, sentence = 409, str(error)
    except ImportError as error:
        log.warning("the console cannot load a library", error=str(error))
        status, sentence = 503, f"The console cannot load a library that it needs. {_RESTART}"
    except Exception:
        log.exception("the console failed", path=request.path)
        status, sentence = 500, f"The console failed; see the log. {_RESTART}"
    if "text/html" not in request.headers.get("Accept", ""):
        return web.Response(status=status, text=sentence)
    page = _PAGE.substitute(
        heading=_HEADINGS.get(status, "The console is in trouble"),
        sentence=with_code(sentence),
        way_out="" if status in (401, 403) else '<a href="/">Go to the requests</a>',
    )
    return web.Response(status=status, text=page, content_type="text/html")


def with_code(sentence: str) -> str:
    """Make HTML of a sentence of ours, in which commands stand in backticks."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(sentence))
