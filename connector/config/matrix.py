from typing import Self

from pydantic import SecretStr, model_validator

from connector.config.values import ChatSection, Token, WebAddress


class MatrixSettings(ChatSection):
    homeserver: WebAddress
    token: Token | None = None
    user: str | None = None
    password: SecretStr | None = None

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if not self.token and not (self.user and self.password):
            raise ValueError("needs `token`, or `user` and `password`")
        return self
