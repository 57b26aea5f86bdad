from datetime import timedelta

from connector.config.values import ChatSection, Interval, Token, WebAddress


class SlackSettings(ChatSection):
    bot_token: Token
    app_token: Token
    base_url: WebAddress = "https://slack.com/api/"
    sweep: Interval = timedelta(minutes=5)
