from datetime import timedelta
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from connector.ports.settings import ChatSettings, Interval, Token, WebAddress


class MatrixSettings(ChatSettings):
    homeserver: WebAddress
    token: Token | None = None
    user: str | None = None
    password: SecretStr | None = None
    device: str | None = Field(None, min_length=1)  # the one that a password signs in on
    recovery_key: Token | None = None  # opens an encryption identity that a chat client made
    # Synapse lets an account send once in five seconds. Progress leaves half of that to answers.
    edit_interval: Interval = timedelta(seconds=10)

    reloadable = (*ChatSettings.reloadable, "edit_interval")

    @field_validator("channels")
    @classmethod
    def _are_rooms(cls, channels: tuple[str, ...]) -> tuple[str, ...]:
        for channel in channels:
            if not (channel.startswith("!") or (channel.startswith("#") and ":" in channel)):
                raise ValueError(
                    f"{channel!r} is not a room; copy its address, such as #dev:example.org, or its"
                    " id, which starts with !, from the room's settings"
                )
        return channels

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if not self.token and not (self.user and self.password):
            raise ValueError("needs `token`, or `user` and `password`")
        return self
