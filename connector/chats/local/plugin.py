from dataclasses import dataclass
from typing import TYPE_CHECKING

from connector.ports import Chat, ChatContext, ChatPlugin, IdShape
from connector.ports.settings import ChatSettings

if TYPE_CHECKING:
    from connector.ledger.engine.async_ledger import AsyncLedger


@dataclass(frozen=True)
class LedgerContext(ChatContext):
    """The context that a run gives its chats. The ledger is private: only this chat uses it."""

    ledger: "AsyncLedger"


def _open(settings: ChatSettings, context: ChatContext) -> Chat:
    from connector.chats.local.chat import LocalChat

    assert isinstance(context, LedgerContext)
    return LocalChat(context.ledger)


plugin = ChatPlugin(
    about="only this machine, with `connector say`",
    settings=ChatSettings,
    open=_open,
    person=IdShape(r".+", "ana"),
    channel=IdShape(r"local|", "local"),
    first_step="Type a line there, or in another terminal run: connector say help",
)
