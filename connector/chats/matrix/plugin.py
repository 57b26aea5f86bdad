from connector.chats.matrix.settings import MatrixSettings
from connector.ports import Chat, ChatContext, ChatPlugin, IdShape, Setup


def _open(settings: MatrixSettings, context: ChatContext) -> Chat:
    from connector.chats.matrix.chat import MatrixChat
    from connector.chats.matrix.client import Client

    return MatrixChat(Client(settings, context.notes, context.clock, context.folder))


def _set_up(setup: Setup) -> None:
    from connector.chats.matrix.set_up import Questions

    Questions(setup).run()


plugin = ChatPlugin(
    about="the bot needs an account of its own",
    settings=MatrixSettings,
    open=_open,
    person=IdShape(r"@[^\s:]+:\S+", "@ana:example.org"),
    channel=IdShape(r"!\S+", "!abc:example.org"),
    channel_name=IdShape(r"#[^\s:]+:\S+", "#dev:example.org"),
    set_up=_set_up,
)
