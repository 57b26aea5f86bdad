import re
from urllib.parse import unquote

from connector.chats.matrix.settings import MatrixSettings
from connector.ports import Chat, ChatContext, ChatPlugin, IdShape, Link, Setup


def _open(settings: MatrixSettings, context: ChatContext) -> Chat:
    from connector.chats.matrix.chat import MatrixChat
    from connector.chats.matrix.client import Client

    return MatrixChat(Client(settings, context.notes, context.clock, context.folder))


def _set_up(setup: Setup) -> None:
    from connector.chats.matrix.set_up import Questions

    Questions(setup).run()


def _read_link(text: str) -> Link | None:
    """Read a link to matrix.to or a web client, or a `matrix:` URI, which leaves out the $."""
    found = re.search(r"#/.*/(?:\$|%24)([^/?]+)|^matrix:(?:r|roomid)/[^/]+/e/([^/?]+)", text)
    return Link(f"${unquote(found[1] or found[2])}") if found else None


plugin = ChatPlugin(
    about="the bot needs an account of its own",
    settings=MatrixSettings,
    open=_open,
    person=IdShape(r"@[^\s:]+:\S+", "@ana:example.org"),
    channel=IdShape(r"!\S+", "!abc:example.org"),
    channel_name=IdShape(r"#[^\s:]+:\S+", "#dev:example.org"),
    set_up=_set_up,
    first_step="As an allowed person, invite {id} to a room, and write there: @{name} help",
    read_link=_read_link,
)
