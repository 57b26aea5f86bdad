from datetime import timedelta
from urllib.request import getproxies

from pydantic import Field, SecretStr, field_validator

from connector.ports import http
from connector.ports.settings import ChatSettings, Interval, Token, WebAddress, is_loopback


class DiscordSettings(ChatSettings):
    token: Token = Field(description="Bot token")
    base_url: WebAddress = "https://discord.com/api/v10"
    sweep: Interval = timedelta(minutes=5)

    reloadable = (*ChatSettings.reloadable, "sweep")

    @field_validator("token")
    @classmethod
    def _without_its_scheme(cls, token: SecretStr) -> SecretStr:
        """Accept a token that was copied from an `Authorization` header."""
        return SecretStr(token.get_secret_value().removeprefix("Bot ").strip())

    @field_validator("base_url")
    @classmethod
    def _is_private(cls, url: str) -> str:
        if not url.lower().startswith("https:") and not is_loopback(url):
            raise ValueError("must start with https://, or the token would travel in the clear")
        return url.rstrip("/")

    def proxy(self) -> str | None:
        """Return the proxy that the environment names for Discord, if any."""
        return None if http.skips_proxy(self.base_url) else getproxies().get("https")

    def may_follow(self, url: str) -> bool:
        """Whether to connect to an address that the API gave. A local API leads nowhere else."""
        if is_loopback(self.base_url):
            return is_loopback(url)
        return url.startswith(("https://", "wss://"))
