"""Form posts to Basecamp's sign-in server. The SDK has no agent grants, and its others block."""

from collections.abc import Mapping
from typing import Any

import httpx
from basecamp.errors import error_from_response

from connector.chats.basecamp.settings import BasecampSettings
from connector.ports import Refused, Throttled, Unavailable, http


class SwitchedOff(Unavailable):
    """HTTP 503. From the approval of agents, it means that Basecamp does not offer them."""


class Declined(Refused):
    """An OAuth error. The message is its code, such as `invalid_client`."""


def user_agent(settings: BasecampSettings) -> str:
    """Basecamp wants a name, and a way to reach whoever is calling."""
    contact = settings.contact or "self-hosted; contact the account's owner"
    return f"{http.USER_AGENT} ({contact})"


async def post_form(url: str, form: Mapping[str, str | None], settings: BasecampSettings) -> Any:
    """Post a form to the sign-in server. No redirect is followed, since it holds a secret."""
    headers = {"User-Agent": user_agent(settings), "Accept": "application/json"}
    try:
        async with httpx.AsyncClient(timeout=30, headers=headers) as client:
            response = await client.post(url, data={k: v for k, v in form.items() if v})
    except httpx.HTTPError as error:
        raise Unavailable(f"cannot reach Basecamp's sign-in ({type(error).__name__})") from None
    try:
        body = response.json()
    except ValueError:
        body = None
    if response.is_success and body is not None:
        return body
    status = response.status_code
    code = body.get("error") if isinstance(body, dict) else None
    if status == 401 or (response.is_client_error and status != 429 and code):
        raise Declined(str(code or "unauthorized")[:100])
    wait = error_from_response(status, None, dict(response.headers)).retry_after
    kind = {429: Throttled, 503: SwitchedOff}.get(status, Unavailable)
    raise kind(f"Basecamp's sign-in gave no usable answer (HTTP {status})", wait)
