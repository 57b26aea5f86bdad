from collections.abc import Callable
from typing import NoReturn

from connector.chats.local.overtaking import Overtaking
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import local
from connector.ledger.tables.local import LocalMessage
from connector.ports import Address, Feed, Message, Post, Sent

_PAGE = 100
_HEARTBEAT = 45.0  # seconds


class LocalChat:
    follow_ups = False  # every line here is a mention
    edit_interval = 0.2

    def __init__(self, ledger: AsyncLedger) -> None:
        self._ledger = ledger

    async def listen(self, feed: Feed) -> NoReturn:
        position = feed.checkpoint["after"] if feed.checkpoint else 0
        overtaking = Overtaking()
        with self._ledger.wakeup(Topic.LOCAL_MENTIONS) as wakeup:
            while True:
                page = await self._ledger.read(_read, _page, position)
                more = len(page) == _PAGE
                if more and (ahead := await self._ledger.read(_read, overtaking.find, position)):
                    await feed.deliver(ahead)
                position = int(page[-1].message_id) if page else position
                mentions = [message for message in page if not message.ours]
                await feed.deliver(mentions, {"after": position}, more=more)
                if not more:
                    await wakeup.wait(_HEARTBEAT)

    async def history(self, before: Address, limit: int) -> list[Message]:
        thread, message_id = before.thread or "", int(before.message_id)
        said = await self._ledger.read(local.history, thread, message_id, limit)
        return [_message(each) for each in said]

    def split(self, markdown: str) -> list[str]:
        return [markdown]

    async def send(self, post: Post) -> Sent:
        to = post.to
        thread, reply_to = (to.thread, int(to.message_id)) if to.thread else (to.sender, None)
        text = " ".join([*(f"@{name}" for name in post.mentions), post.text])
        sent = await self._ledger.write(local.post, thread, post.key, reply_to, text)
        return _sent(sent)

    async def find(self, post: Post) -> Sent | None:
        found = await self._ledger.read(local.by_key, post.key)
        return _sent(found) if found else None

    async def edit(self, post: Post, message_id: str) -> None:
        await self._ledger.write(local.edit, int(message_id), post.text)

    async def aclose(self) -> None:
        pass


def _sent(post: LocalMessage) -> Sent:
    """A scheduled prompt's answer replies to nothing, and goes to a thread named after it."""
    return Sent(str(post.id), post.made_at, None if post.reply_to else post.thread)


def _page(tx: Tx, position: int) -> list[LocalMessage]:
    return local.after(tx, position, _PAGE)


def _read(tx: Tx, choose: Callable[[Tx, int], list[LocalMessage]], position: int) -> list[Message]:
    return [
        _message(said, opens_thread=not said.key and not local.opener(tx, said.thread, said.id))
        for said in choose(tx, position)
    ]


def _message(said: LocalMessage, opens_thread: bool = False) -> Message:
    return Message(
        channel=local.CHANNEL,
        thread=said.thread,
        message_id=str(said.id),
        sender=said.sender,
        sender_name=said.sender,
        text=said.text,
        made_at=said.made_at,
        ours=said.key is not None,
        opens_thread=opens_thread,
        own_turn=not said.steers,
    )
