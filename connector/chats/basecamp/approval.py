"""`init`'s two ways in. A person approves a code in a browser, and we get the bot's secret."""

import asyncio
import platform
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from basecamp import BasecampError, oauth

from connector.chats.basecamp.issuer import Declined, SwitchedOff, post_form
from connector.chats.basecamp.payloads import Payload
from connector.chats.basecamp.settings import BasecampSettings
from connector.chats.basecamp.signin import PUBLIC_CLIENT
from connector.ports import Clock, SignInRefused, Unavailable

Show = Callable[[str, str], None]  # gets the link, and the code to expect there


class NoAgents(SignInRefused):
    """Basecamp does not offer agents, so the bot must be a user."""


@dataclass(frozen=True, slots=True)
class UserLogin:
    refresh_token: str = field(repr=False)
    account: str  # empty if Basecamp did not say


@dataclass(frozen=True, slots=True)
class AgentLogin:
    client_id: str
    client_secret: str = field(repr=False)
    account: int


class _Offer(Payload):
    device_code: str
    user_code: str
    verification_uri: str | None = None  # either of the two may come alone
    verification_uri_complete: str | None = None
    token_uri: str
    expires_in: float = 600
    interval: float = 5


class _Approval(Payload):
    client_id: str
    client_secret: str
    account_id: int


def sign_in_user(settings: BasecampSettings, show: Show, clock: Clock) -> UserLogin:
    """Wait for someone who is signed in as the bot user to approve us. It blocks."""
    try:
        token = oauth.perform_device_login(
            oauth.discover(settings.issuer),
            PUBLIC_CLIENT,
            "full",
            display=lambda d: show(d.verification_uri_complete or d.verification_uri, d.user_code),
            clock=clock.monotonic,
            sleep=lambda seconds: asyncio.run(clock.sleep(seconds)),
        )
    except BasecampError as error:
        raise SignInRefused(f"the bot user was not signed in ({error})") from None
    if not token.refresh_token:
        raise SignInRefused("Basecamp gave a sign-in that cannot be renewed; start again")
    return UserLogin(token.refresh_token, (token.resource or "").partition(":account:")[2])


async def connect_agent(settings: BasecampSettings, show: Show, clock: Clock) -> AgentLogin:
    """Wait for a person to approve us as an agent."""
    issuer = settings.issuer
    form = {
        "device_name": platform.node()[:100] or "connector",
        "software_name": "connector",
        "scope": "full",
    }
    try:
        offer = _Offer.read(await post_form(f"{issuer}/oauth/agent_connections", form, settings))
    except SwitchedOff:
        raise NoAgents("Basecamp has agents switched off") from None
    except Declined as error:
        raise SignInRefused(f"Basecamp will not connect an agent ({error})") from None
    if urlsplit(offer.token_uri)[:2] != urlsplit(issuer)[:2]:
        raise SignInRefused("Basecamp's sign-in pointed to another server; check the issuer")
    if not (link := offer.verification_uri_complete or offer.verification_uri):
        raise SignInRefused("Basecamp gave no link to approve the agent at; start again")
    show(link, offer.user_code)
    approval = await _wait_for_approval(offer, settings, clock)
    return AgentLogin(approval.client_id, approval.client_secret, approval.account_id)


async def _wait_for_approval(offer: _Offer, settings: BasecampSettings, clock: Clock) -> _Approval:
    deadline = clock.monotonic() + offer.expires_in
    interval = offer.interval
    while clock.monotonic() < deadline:
        await clock.sleep(interval)
        try:
            reply = await post_form(offer.token_uri, {"device_code": offer.device_code}, settings)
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
