import re
from abc import abstractmethod
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, field_validator

from connector.ports import IdShape
from connector.ports.settings import ChatSettings, Interval, Names, Token, WebAddress, is_loopback

NUMBER = r"[1-9][0-9]{0,18}"
FULL_NAME = r"(?!\.+/)[A-Za-z0-9_.-]+/(?!\.+$)[A-Za-z0-9_.-]+"

REPOSITORY_ID = IdShape(NUMBER, "1296269")
REPOSITORY_NAME = IdShape(FULL_NAME, "acme/shop", str.lower)


def _encrypted(url: str) -> str:
    if not url.lower().startswith("https:") and not is_loopback(url):
        raise ValueError("must start with https://, or the token would travel in the clear")
    return url.rstrip("/")


ForgeAddress = Annotated[WebAddress, AfterValidator(_encrypted)]


class ForgeSettings(ChatSettings):
    token: Token
    repositories: Names
    poll: Interval = timedelta(seconds=15)
    edit_interval: Interval = timedelta(seconds=15)
    assignments: bool = False
    forks: bool = False

    reloadable = (
        *ChatSettings.reloadable,
        "repositories",
        "poll",
        "edit_interval",
        "assignments",
        "forks",
    )

    @property
    @abstractmethod
    def api_url(self) -> str: ...

    @property
    @abstractmethod
    def web_url(self) -> str:
        """The website's address, which git uses too."""

    @field_validator("repositories")
    @classmethod
    def _are_names_or_ids(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not names:
            raise ValueError('must list at least one, as in ["acme/shop"]')
        for name in names:
            if not re.fullmatch(f"{FULL_NAME}|{NUMBER}", name):
                raise ValueError('each must be an owner and a name, such as "acme/shop", or an id')
        return tuple(dict.fromkeys(name.lower().removesuffix(".git") for name in names))
