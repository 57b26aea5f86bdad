from pydantic import field_validator

from connector.chats.forge.settings import ForgeAddress, ForgeSettings

_ENTERPRISE = "/api/v3"


class GitHubSettings(ForgeSettings):
    base_url: ForgeAddress = "https://api.github.com"

    @field_validator("base_url")
    @classmethod
    def _is_the_api(cls, url: str) -> str:
        if not (url.endswith(_ENTERPRISE) or "://api." in url.lower()):
            raise ValueError(
                f"must be https://api.github.com, or a server's https://HOST{_ENTERPRISE}"
            )
        return url

    @property
    def api_url(self) -> str:
        return self.base_url

    @property
    def graphql_url(self) -> str:
        return f"{self.base_url.removesuffix('/v3')}/graphql"

    @property
    def web_url(self) -> str:
        if self.base_url.endswith(_ENTERPRISE):
            return self.base_url.removesuffix(_ENTERPRISE)
        return self.base_url.lower().replace("://api.", "://", 1)
