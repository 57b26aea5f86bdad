from datetime import timedelta
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from connector.ports.settings import ChatSettings, Interval, Token, WebAddress

DEVICE = "CONNECTOR"


class MatrixSettings(ChatSettings):
    homeserver: WebAddress
    token: Token | None = None
    user: str | None = None
    password: SecretStr | None = None
    device: str = Field(DEVICE, min_length=1)  # the one that a password signs in on
    # Synapse lets an account send once in five seconds. Progress leaves half of that to answers.
    edit_interval: Interval = timedelta(seconds=10)

    reloadable = (*ChatSettings.reloadable, "edit_interval")

    @field_validator("channels")
    @classmethod
    def _are_room_ids(cls, channels: tuple[str, ...]) -> tuple[str, ...]:
        for channel in channels:
            if not channel.startswith("!"):
                raise ValueError(
                    f"{channel!r} is not a room id; copy the one that starts with ! from the"
                    " room's advanced settings"
                )
        return channels

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if not self.token and not (self.user and self.password):
            raise ValueError("needs `token`, or `user` and `password`")
        return self
