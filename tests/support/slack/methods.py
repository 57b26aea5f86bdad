"""The Web API's methods. Each takes the call's arguments and returns its answer."""

import json
import re
from decimal import Decimal
from functools import partial

from tests.support.slack.workspace import BOT, BOT_ID, TEAM

PING = re.compile(r"<[!@]([^>|]+)")
BARE_PING = re.compile(r"@(here|channel|everyone)\b")


class Error(Exception):
    """Becomes `{"ok": false, "error": ...}`."""


def flag(arguments, name):
    return arguments.get(name) in (True, "1", "true")


def pings(message):
    """Assumes the worst of Markdown blocks, where Slack does not document what pings."""
    found = PING.findall(message["text"])
    for block in message.get("blocks", []):
        if block["type"] == "markdown":
            found += PING.findall(block["text"]) + BARE_PING.findall(block["text"])
        elif (text := block.get("text", {})).get("type") == "mrkdwn":
            found += PING.findall(text["text"])
            found += [] if text.get("verbatim") else BARE_PING.findall(text["text"])
    return tuple(dict.fromkeys(found))


def buttons(blocks):
    return [each for block in blocks if block["type"] == "actions" for each in block["elements"]]


class Methods:
    def __init__(self, workspace):
        self.workspace = workspace
        self.page_size = 1000  # lower it for short pages
        self.held_uploads = None  # make it a list, and they wait there for a test to share them

    def auth_test(self, arguments):
        bot = {"user": "agent", "user_id": BOT, "bot_id": BOT_ID}
        return bot | {"team_id": TEAM, "url": "https://team.slack.example/"}

    def users_info(self, arguments):
        if arguments["user"] not in self.workspace.users:
            raise Error("user_not_found")
        return {"user": self._user(arguments["user"])}

    def users_list(self, arguments):
        return self._page("members", [self._user(user) for user in self.workspace.users], arguments)

    def users_conversations(self, arguments):
        kinds = arguments.get("types", "public_channel").split(",")
        joined = [c for c in self.workspace.channels.values() if c.has_bot and c.kind in kinds]
        listed = [
            {"id": c.id, "is_im": c.kind == "im"} | ({"name": c.name} if c.name else {})
            for c in joined
        ]
        return self._page("channels", listed, arguments)

    def conversations_history(self, arguments):
        channel = self._channel(arguments)
        top = [
            message
            for message in channel.messages.values()
            if "thread_ts" not in message or message.get("subtype") == "thread_broadcast"
        ]
        return self._messages(channel, self._within(top, arguments)[::-1], arguments)

    def conversations_replies(self, arguments):
        channel = self._channel(arguments)
        if (parent := channel.messages.get(arguments["ts"])) is None:
            raise Error("thread_not_found")
        replies = self._within(channel.replies(parent["ts"]), arguments)
        return self._messages(channel, [parent, *replies], arguments)

    def chat_postMessage(self, arguments):
        channel = self._channel(arguments)
        metadata = arguments.get("metadata")
        if metadata and not re.fullmatch(r"[\w-]+", metadata["event_type"]):
            metadata = None
        message = self.workspace.post(
            channel.id,
            arguments.get("text", "")[:40_000],
            user=BOT,
            bot_id=BOT_ID,
            blocks=self._blocks(arguments),
            thread_ts=arguments.get("thread_ts"),
            metadata=metadata,
        )
        return {"channel": channel.id, "ts": message["ts"], "message": message}

    def chat_update(self, arguments):
        channel = self._channel(arguments)
        if self._message(channel, arguments["ts"]).get("user") != BOT:
            raise Error("cant_update_message")
        text = arguments.get("text", "")
        if len(text.encode()) > 4000:
            raise Error("msg_too_long")
        self.workspace.edit(channel.id, arguments["ts"], text=text, blocks=self._blocks(arguments))
        return {"channel": channel.id, "ts": arguments["ts"]}

    def reactions_add(self, arguments):
        message = self._message(self._channel(arguments), arguments["timestamp"])
        reaction = {"name": arguments["name"], "users": [BOT], "count": 1}
        if reaction in message.setdefault("reactions", []):
            raise Error("already_reacted")
        message["reactions"].append(reaction)
        return {}

    def files_info(self, arguments):
        if arguments["file"] not in self.workspace.files:
            raise Error("file_not_found")
        return {"file": self.workspace.files[arguments["file"]][0]}

    def files_getUploadURLExternal(self, arguments):
        if not int(arguments["length"]):
            raise Error("missing_argument")
        file_id = self.workspace.add_file(arguments["filename"], None)["id"]
        return {"file_id": file_id, "upload_url": f"{self.workspace.origin}/upload/{file_id}"}

    def files_completeUploadExternal(self, arguments):
        channel = self._channel({"channel": arguments["channel_id"]})
        stored = [self.workspace.files[file["id"]] for file in json.loads(arguments["files"])]
        if any(content is None for _, content in stored):
            raise Error("file_not_found")
        files = [description | {"size": len(content)} for description, content in stored]
        thread = arguments.get("thread_ts")
        fields = {"user": BOT, "subtype": "file_share", "files": files, "thread_ts": thread}
        share = partial(self.workspace.post, channel.id, "", **fields)
        if self.held_uploads is None:
            share()
        else:
            self.held_uploads.append(share)
        return {"files": [{"id": file["id"]} for file in files]}

    def _user(self, user):
        name = self.workspace.users[user]
        return {"id": user, "name": name, "is_bot": user == BOT, "profile": {"display_name": name}}

    def _channel(self, arguments):
        channel = self.workspace.channels.get(arguments["channel"])
        if channel is None or not channel.has_bot:
            raise Error("not_in_channel" if channel else "channel_not_found")
        return channel

    def _message(self, channel, ts):
        if ts not in channel.messages:
            raise Error("message_not_found")
        return channel.messages[ts]

    def _blocks(self, arguments):
        blocks = arguments.get("blocks") or []
        markdown = [block["text"] for block in blocks if block["type"] == "markdown"]
        sections = [block["text"]["text"] for block in blocks if block["type"] == "section"]
        if not blocks and not arguments.get("text"):
            raise Error("no_text")
        if sum(map(len, markdown)) > 12_000:
            raise Error("msg_blocks_too_long")
        headings = re.findall(r"^#+ ", "\n".join(markdown), re.MULTILINE)
        too_many = len(blocks) + 2 * len(headings) > 50
        if too_many or "" in markdown or any(not 0 < len(text) <= 3000 for text in sections):
            raise Error("invalid_blocks")
        labels = [button["text"]["text"] for button in buttons(blocks)]
        if len(labels) > 25 or any(not 0 < len(label) <= 75 for label in labels):
            raise Error("invalid_blocks")
        return blocks

    def _within(self, messages, arguments):
        oldest = Decimal(arguments.get("oldest", 0))
        latest = Decimal(arguments.get("latest", "Infinity"))
        edges = (oldest, latest) if flag(arguments, "inclusive") else ()
        timed = sorted((Decimal(m["ts"]), m) for m in messages)
        return [message for ts, message in timed if oldest < ts < latest or ts in edges]

    def _messages(self, channel, messages, arguments):
        if channel.error:
            raise Error(channel.error)
        page = self._page("messages", messages, arguments)
        page["messages"] = [self._as_read(channel, m, arguments) for m in page["messages"]]
        return page

    def _as_read(self, channel, message, arguments):
        message = dict(message)
        if replies := channel.replies(message["ts"]):
            message["thread_ts"] = message["ts"]
            message["reply_count"] = len(replies)
            message["latest_reply"] = max((reply["ts"] for reply in replies), key=Decimal)
            authors = dict.fromkeys(reply.get("user") or reply["bot_id"] for reply in replies)
            message["reply_users"] = list(authors)[:5]
        if "metadata" in message and not flag(arguments, "include_all_metadata"):
            message["metadata"] = {"event_type": message["metadata"]["event_type"]}
        return message

    def _page(self, key, items, arguments):
        """A cursor names the next item, so new messages do not shift a page."""
        cursors = [f"next:{item.get('ts') or item['id']}" for item in items]
        if (cursor := arguments.get("cursor")) and cursor not in cursors:
            raise Error("invalid_cursor")
        start = cursors.index(cursor) if cursor else 0
        end = start + min(int(arguments.get("limit", 100)), self.page_size)
        more = end < len(items)
        following = {"next_cursor": cursors[end] if more else ""}
        return {key: items[start:end], "has_more": more, "response_metadata": following}
