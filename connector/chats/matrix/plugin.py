import asyncio

from connector.chats.matrix.settings import MatrixSettings
from connector.ports import Chat, ChatContext, ChatPlugin, IdShape, Setup


def _open(settings: MatrixSettings, context: ChatContext) -> Chat:
    from connector.chats.matrix.chat import MatrixChat
    from connector.chats.matrix.client import Client

    return MatrixChat(Client(settings, context.notes, context.clock, context.folder))


def _set_up(setup: Setup) -> None:
    from connector.chats.matrix.homeserver import password_login

    homeserver = user = None  # a second try offers the first one's answers

    def sign_in() -> None:
        nonlocal homeserver, user
        homeserver = setup.ask("homeserver", "Homeserver", homeserver)
        homeserver = homeserver if "://" in homeserver else f"https://{homeserver}"
        setup.propose(homeserver=homeserver, token="unknown")  # before a password goes there
        if "token" not in setup.given:
            user = setup.ask("user", 'The bot\'s user, or "token" to paste one', user)
        if "token" in setup.given or user == "token":
            token = setup.ask("token", "Access token", secret=True).strip()
        else:
            password = setup.ask("password", "Its password", secret=True)
            token = asyncio.run(password_login(homeserver, str(user), password))
        for replaced_by_the_token in ("user", "password"):
            setup.given.pop(replaced_by_the_token, None)
        setup.propose(homeserver=homeserver, token=token)
        setup.sign_in()

    setup.retrying(sign_in)


plugin = ChatPlugin(
    about="the bot needs an account of its own",
    settings=MatrixSettings,
    open=_open,
    person=IdShape(r"@[^\s:]+:\S+", "@ana:example.org"),
    channel=IdShape(r"!\S+", "!abc:example.org"),
    set_up=_set_up,
)
