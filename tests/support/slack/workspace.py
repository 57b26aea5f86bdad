"""What Slack stores, and the events that each change raises."""

import copy
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import count, cycle

BOT, BOT_ID, TEAM = "U0BOT", "B0BOT", "T0TEAM"
PEOPLE = {"ana": "U0ANA", "ben": "U0BEN"}


@dataclass
class Channel:
    id: str
    kind: str
    name: str = ""
    has_bot: bool = True
    error: str | None = None  # the code that every read of it gets
    messages: dict = field(default_factory=dict)  # by ts, oldest first

    def replies(self, ts):
        return [m for m in self.messages.values() if m.get("thread_ts") == ts != m["ts"]]


class Workspace:
    def __init__(self, clock, publish):
        self.skew = 0  # seconds that Slack's clock is ahead of the test's
        self.origin = ""
        self.users = {BOT: "agent"} | {user: name for name, user in PEOPLE.items()}
        self.channels = {}
        self.files = {}  # id to (description, content)
        self._clock = clock
        self._publish = publish
        self._ids = count(1)
        self._issued = set()
        self._order = cycle([1, -1])

    def now(self):
        return self._clock.now() + timedelta(seconds=self.skew)

    def new_ts(self, ago=0):
        ts = Decimal(f"{self.now().timestamp() - ago:.6f}") + Decimal("0.000001")
        while ts in self._issued:
            ts += Decimal("0.000001")
        self._issued.add(ts)
        return str(ts)

    def add_channel(self, kind="public_channel", **fields):
        channel = Channel(f"{'D' if kind == 'im' else 'C'}{next(self._ids):08}", kind, **fields)
        self.channels[channel.id] = channel
        return channel.id

    def add_file(self, name, content):
        file_id = f"F{next(self._ids):08}"
        url = f"{self.origin}/files-pri/{file_id}"
        description = {"id": file_id, "name": name, "size": len(content or b"")}
        self.files[file_id] = description | {"url_private_download": url}, content
        return self.files[file_id][0]

    def post(self, channel, text, *, ago=0, **fields):
        """A message from `ago` seconds in the past raises no event."""
        channel = self.channels[channel]
        message = {"type": "message", "ts": self.new_ts(ago), "text": text, "team": TEAM}
        message |= {key: value for key, value in fields.items() if value is not None}
        channel.messages[message["ts"]] = message
        if not ago:
            self._raise(channel, message, message)
        return message

    def edit(self, channel, ts, **fields):
        channel = self.channels[channel]
        message = channel.messages[ts]
        previous = copy.deepcopy(message)
        message |= fields | {"edited": {"user": message.get("user"), "ts": self.new_ts()}}
        change = self._hidden("message_changed", message=message, previous_message=previous)
        self._raise(channel, change, message)

    def delete(self, channel, ts):
        channel = self.channels[channel]
        previous = channel.messages.pop(ts)
        change = self._hidden("message_deleted", deleted_ts=ts)
        if channel.replies(ts):
            stone = {"type": "message", "subtype": "tombstone", "user": "USLACKBOT", "ts": ts}
            channel.messages[ts] = stone | {"text": "This message was deleted."}
            change = self._hidden("message_changed", message=channel.messages[ts])
        self._raise(channel, change | {"previous_message": previous})

    def unfurl(self, channel, ts, card):
        """Add a link's preview, as Slack does a moment after the message. It is no edit."""
        channel = self.channels[channel]
        previous = copy.deepcopy(message := channel.messages[ts])
        message.setdefault("attachments", []).append(card)
        change = self._hidden("message_changed", message=message, previous_message=previous)
        self._raise(channel, change)

    def react(self, channel, ts, user, name):
        tally = {"name": name, "users": [user], "count": 1}
        self.channels[channel].messages[ts].setdefault("reactions", []).append(tally)
        item = {"type": "message", "channel": channel, "ts": ts}
        event = {"type": "reaction_added", "user": user, "reaction": name, "item": item}
        self._publish(event | {"event_ts": self.new_ts()})

    def press(self, channel, ts, user, button):
        container = {"type": "message", "channel_id": channel, "message_ts": ts}
        event = {"type": "block_actions", "user": {"id": user}, "container": container}
        self._publish(event | {"actions": [button | {"action_ts": self.new_ts()}]})

    def _hidden(self, subtype, **fields):
        return {"type": "message", "subtype": subtype, "hidden": True, "ts": self.new_ts()} | fields

    def _raise(self, channel, event, written=None):
        if not channel.has_bot:
            return
        place = {"channel": channel.id, "event_ts": event["ts"]}
        kind = {"public_channel": "channel", "private_channel": "group"}.get(channel.kind)
        events = [event | place | {"channel_type": kind or channel.kind}]
        if written and f"<@{BOT}>" in written["text"] and channel.kind != "im":
            events.append(written | place | {"type": "app_mention"})
            events = events[:: next(self._order)]
        for each in events:
            self._publish(copy.deepcopy(each))
