"""A room's new events, as the feed takes them. Each is read by itself, so none can stop another."""

from dataclasses import dataclass, field, replace

from connector.chats.matrix import mentions
from connector.chats.matrix.client import Client
from connector.chats.matrix.events import MALFORMED, REDACTION, Event, Json
from connector.chats.matrix.messages import Messages
from connector.ports import Edit, FeedEvent, Reaction, SignInRefused, Unavailable, Withdrawal


@dataclass(slots=True)
class Reading:
    found: list[FeedEvent] = field(default_factory=list)
    locked: list[Event] = field(default_factory=list)  # we cannot decrypt these
    skipped: dict[str, str] = field(default_factory=dict)  # why, by the event's id
    failure: Unavailable | None = None  # a look-up failed, so the page is worth reading again


class Reader:
    def __init__(self, client: Client) -> None:
        self._server = client.server
        self._rooms = client.rooms
        self._encryption = client.encryption
        self._messages = Messages(client)

    async def read(self, room: str, page: list[Event]) -> Reading:
        me, reading = await self._server.me(), Reading()
        earlier: dict[str, Event] = {}
        latest_edits = {(event.target("m.replace"), event.sender): event.id for event in page}
        for event in page:
            if event.type == MALFORMED:
                reading.skipped[event.id] = "its id, sender, type or time is not valid"
            elif event.sender != me:
                try:
                    event = earlier[event.id] = await self._encryption.unlock(room, event)
                    target = event.target("m.replace")
                    if event.is_locked:
                        reading.locked.append(event)
                    elif not target:
                        reading.found += await self._read(room, event)
                    elif latest_edits.get((target, event.sender), event.id) == event.id:
                        original = earlier.get(target) or await self._messages.fetch(room, target)
                        reading.found += await self._read_edit(room, event, original)
                except SignInRefused:
                    raise
                except Unavailable as error:
                    reading.failure = error
                except Exception as error:
                    reading.skipped[event.id] = f"reading it raised {type(error).__name__}"
        return reading

    async def _read(self, room: str, event: Event) -> list[FeedEvent]:
        if event.type == REDACTION and event.deletes:
            return [Withdrawal(room, event.deletes)]
        if (target := event.target("m.annotation")) and event.emoji:
            reaction = Reaction(
                channel=room,
                message_id=target,
                sender=event.sender,
                sender_name=await self._rooms.name(room, event.sender),
                made_at=event.made_at,
                emoji=event.emoji,
            )
            return [reaction]
        if not event.is_message:
            return []
        addressed = await self._messages.addresses_us(room, event.content)
        # Outside a thread, people's talk among themselves can become no request.
        is_aside = not (addressed or event.relation or event.replies_to)
        content = _without_html(event.content) if is_aside else event.content
        return [await self._messages.build(room, event, content, addressed=addressed)]

    async def _read_edit(self, room: str, edit: Event, original: Event | None) -> list[FeedEvent]:
        # The edits of a deleted message keep their text.
        if not (original and original.is_message and edit.edits(original)):
            return []
        change = Edit(
            channel=room,
            message_id=original.id,
            editor=edit.sender,
            text=await self._messages.text(room, edit.new_content),
            made_at=edit.made_at,
        )
        has_mention = mentions.mentions(edit.new_content, await self._server.me())
        if not has_mention or await self._messages.addresses_us(room, original.content):
            return [change]
        asked = await self._messages.build(room, original, edit.new_content, addressed=True)
        return [replace(asked, made_at=edit.made_at), change]


def _without_html(content: Json) -> Json:
    return {key: value for key, value in content.items() if key != "format"}
