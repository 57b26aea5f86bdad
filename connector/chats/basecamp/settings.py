from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, PositiveInt, model_validator

from connector.ports.settings import AnyCase, ChatSettings, Interval, Token, WebAddress, is_loopback

LAUNCHPAD = "launchpad.37signals.com"


def _origin(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not is_loopback(url):
        raise ValueError("must start with https://, because secrets are sent there")
    if parts.path.strip("/") or parts.query:
        raise ValueError(f"must end after the host's name: {parts.scheme}://{parts.netloc}")
    return f"{parts.scheme}://{parts.netloc.lower()}"


Origin = Annotated[WebAddress, AfterValidator(_origin)]


def _fits_a_header(text: str) -> str:
    if not text.isascii() or not text.isprintable():
        raise ValueError("must be an e-mail or web address in plain ASCII")
    return text


class BasecampSettings(ChatSettings):
    account: PositiveInt
    token: Token | None = None
    client_id: str | None = None
    client_secret: Token | None = None
    refresh_token: Token | None = None
    base_url: Origin = "https://3.basecampapi.com"
    issuer: Origin = "https://app.basecamp.com"
    contact: Annotated[str, AfterValidator(_fits_a_header)] = ""  # where Basecamp can reach you
    poll: Interval = timedelta(seconds=30)
    # "auto" reads an agent's inbox and a bot user's event feed; "events" always reads the feed.
    feed: Annotated[Literal["auto", "events"], AnyCase] = "auto"

    reloadable = (*ChatSettings.reloadable, "poll", "contact")

    @property
    def uses_launchpad(self) -> bool:
        return urlsplit(self.issuer).hostname == LAUNCHPAD

    @property
    def spends_login(self) -> bool:
        return self.refresh_token is not None

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        has_client = self.client_id and self.client_secret
        if self.token:
            if self.refresh_token or self.client_id or self.client_secret:
                raise ValueError("has `token` beside another way to sign in; keep only one")
        elif self.uses_launchpad:
            if not (self.refresh_token and has_client):
                raise ValueError(
                    "needs `refresh_token`, `client_id` and `client_secret` for Launchpad; "
                    "for an agent, remove `issuer`"
                )
        elif not (self.refresh_token or has_client):
            raise ValueError(
                "needs `client_id` and `client_secret` for an agent, `refresh_token` for a bot "
                "user, or `token`; `connector init` signs either in"
            )
        return self
