import asyncio

from connector.chats.basecamp.settings import BasecampSettings
from connector.ports import Chat, ChatContext, ChatPlugin, IdShape, Setup

_CREDENTIALS = ("token", "client_id", "client_secret", "refresh_token")


def _open(settings: BasecampSettings, context: ChatContext) -> Chat:
    from connector.chats.basecamp.chat import BasecampChat
    from connector.chats.basecamp.signin import sign_in

    login = sign_in(settings, context.notes, context.clock, context.folder)
    return BasecampChat(settings, login, context.clock)


def _set_up(setup: Setup) -> None:
    from connector.chats.basecamp.approval import connect_agent

    def show(link: str, code: str) -> None:
        setup.say(f"\nOpen {link} and approve the code {code}.\nWaiting for that…")

    def sign_in() -> None:
        if given := {key: setup.given.pop(key) for key in _CREDENTIALS if key in setup.given}:
            account = setup.ask("account", "Account (the first number in any Basecamp address)")
            setup.propose(account=int(account) if account.isdecimal() else account, **given)
        else:
            issuer = setup.propose(account=1, token="unknown").issuer
            login = asyncio.run(connect_agent(issuer, show, setup.clock))
            setup.propose(
                account=login.account, client_id=login.client_id, client_secret=login.client_secret
            )
        setup.sign_in()

    setup.retrying(sign_in)


plugin = ChatPlugin(
    about="you approve an agent in the browser",
    settings=BasecampSettings,
    open=_open,
    person=IdShape(r"\d+", "1049715915"),
    channel=IdShape(r"\d+", "2085958499"),
    set_up=_set_up,
)
