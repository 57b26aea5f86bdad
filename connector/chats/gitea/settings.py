from connector.chats.forge.settings import ForgeAddress, ForgeSettings

SCOPES = ("read:user", "write:issue", "write:repository")


class GiteaSettings(ForgeSettings):
    url: ForgeAddress
    trust_edits: bool = False  # take an edited comment for its author's words

    reloadable = (*ForgeSettings.reloadable, "trust_edits")

    @property
    def api_url(self) -> str:
        return f"{self.web_url}/api/v1"

    @property
    def web_url(self) -> str:
        return self.url.removesuffix("/api/v1")
