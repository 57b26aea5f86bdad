"""Checks the host, origin and token: any local user, or page in a browser, can reach loopback."""

import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_OPEN = ("/healthz", "/metrics", "/static/base.css", "/static/icon.svg")  # an error page needs two
# Any port, since a tunnel may change it. No other name, which would allow DNS rebinding.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d+))?", re.IGNORECASE)
_LOCKED = "Open the link that `connector console` prints. It holds the token that lets you in."
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def only_with(token: str) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = _LOOPBACK.fullmatch(request.headers.get("Host", ""))
        if not host:
            raise web.HTTPForbidden(text="The console answers only as 127.0.0.1 or localhost.")
        origin = request.headers.get("Origin")
        if origin != f"http://{host[0]}" and (origin or request.method not in ("GET", "HEAD")):
            raise web.HTTPForbidden(text="The console takes requests only from its own pages.")
        if request.path in _OPEN:
            return await handler(request)
        cookie = f"connector-{host[1] or 80}"  # browsers share cookies between ports
        given = request.query.get("token") or request.cookies.get(cookie, "")
        if not (given.isascii() and secrets.compare_digest(given, token)):
            raise web.HTTPUnauthorized(text=_LOCKED)
        response = await handler(request)
        if "token" in request.query:
            response.set_cookie(cookie, token, httponly=True, samesite="Strict")
        return response

    return guard


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
