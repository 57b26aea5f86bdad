from datetime import timedelta

from pydantic import SecretStr, field_validator

from connector.ports.settings import ChatSettings, Interval, Token, WebAddress, is_loopback


class SlackSettings(ChatSettings):
    bot_token: Token
    app_token: Token
    base_url: WebAddress = "https://slack.com/api/"
    sweep: Interval = timedelta(minutes=5)
    horizon: Interval = timedelta(days=14)  # a sweep finds new replies in threads up to this old

    reloadable = (*ChatSettings.reloadable, "sweep", "horizon")

    @field_validator("bot_token")
    @classmethod
    def _is_for_the_bot(cls, token: SecretStr) -> SecretStr:
        if token.get_secret_value().startswith(("xapp-", "xoxp-")):
            raise ValueError("must be the xoxb- token, from the app's OAuth & Permissions page")
        return token

    @field_validator("app_token")
    @classmethod
    def _is_for_the_app(cls, token: SecretStr) -> SecretStr:
        if token.get_secret_value().startswith("xox"):
            raise ValueError("must be the xapp- token, from the app's Basic Information page")
        return token

    @field_validator("base_url")
    @classmethod
    def _is_private(cls, url: str) -> str:
        if not url.lower().startswith("https:") and not is_loopback(url):
            raise ValueError("must start with https://, or the tokens would travel in the clear")
        return url
