from datetime import timedelta

from connector.config.values import ChatSection, Interval, Token, WebAddress


class BasecampSettings(ChatSection):
    account: int
    token: Token | None = None
    client_id: str | None = None
    client_secret: Token | None = None
    refresh_token: Token | None = None
    base_url: WebAddress = "https://3.basecampapi.com"
    issuer: WebAddress = "https://app.basecamp.com"
    poll: Interval = timedelta(seconds=30)
