"""Connecting an agent: a person approves this machine in a browser, and we get its secret."""

import platform
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from connector.chats.basecamp.issuer import Declined, post_form
from connector.chats.basecamp.payloads import Payload
from connector.ports import Clock, SignInRefused, Unavailable


@dataclass(frozen=True, slots=True)
class AgentLogin:
    client_id: str
    client_secret: str = field(repr=False)
    account: int


class _Offer(Payload):
    device_code: str
    user_code: str
    verification_uri: str
    verification_uri_complete: str | None = None
    token_uri: str
    expires_in: float = 600
    interval: float = 5


class _Approval(Payload):
    client_id: str
    client_secret: str
    account_id: int


async def connect_agent(issuer: str, show: Callable[[str, str], None], clock: Clock) -> AgentLogin:
    """Wait for a person to approve us. `show` gets the link, and the code to expect there."""
    form = {
        "device_name": platform.node()[:100] or "connector",
        "software_name": "connector",
        "scope": "full",
    }
    try:
        offer = _Offer.read(await post_form(f"{issuer.rstrip('/')}/oauth/agent_connections", form))
    except Declined as error:
        raise SignInRefused(f"Basecamp will not connect an agent ({error})") from None
    if urlsplit(offer.token_uri)[:2] != urlsplit(issuer)[:2]:
        raise SignInRefused("Basecamp's sign-in pointed to another server; check the issuer")
    show(offer.verification_uri_complete or offer.verification_uri, offer.user_code)
    approval = await _wait_for_approval(offer, clock)
    return AgentLogin(approval.client_id, approval.client_secret, approval.account_id)


async def _wait_for_approval(offer: _Offer, clock: Clock) -> _Approval:
    deadline = clock.monotonic() + offer.expires_in
    interval = offer.interval
    while clock.monotonic() < deadline:
        await clock.sleep(interval)
        try:
            reply = await post_form(offer.token_uri, {"device_code": offer.device_code})
        except Unavailable as error:
            await clock.sleep(min(error.retry_after or 1, offer.expires_in))
        except Declined as error:
            match str(error):
                case "authorization_pending":
                    pass
                case "slow_down":
                    interval += 5
                case "expired_token":
                    break
                case code:
                    raise SignInRefused(f"the agent was not approved ({code})") from None
        else:
            return _Approval.read(reply)
    raise SignInRefused("the code expired before anyone approved it; start again")
