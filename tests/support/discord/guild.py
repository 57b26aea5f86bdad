"""What the stand-in stores: one server, direct chats and messages, in the shapes of the API."""

import re
from collections import defaultdict

BOT, GUILD, BOT_ROLE = "900000000000000001", "900000000000000002", "900000000000000003"
OTHER_BOT = "900000000000000004"
PEOPLE = {"ana": "800000000000000001", "ben": "800000000000000002"}

TEXT, DIRECT, VOICE, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 2, 11, 12, 15
REACT, VIEW, SEND, ATTACH, HISTORY = 1 << 6, 1 << 10, 1 << 11, 1 << 15, 1 << 16
CONNECT, CREATE_THREADS, SEND_IN_THREADS = 1 << 20, 1 << 35, 1 << 38
INVITED_WITH = REACT | VIEW | SEND | ATTACH | HISTORY | CREATE_THREADS | SEND_IN_THREADS

_EPOCH = 1_420_070_400_000


def user(user_id, name, **more):
    plain = {"avatar": None, "discriminator": "0", "public_flags": 0, "flags": 0}
    names = {"username": name, "global_name": name.title(), "primary_guild": None}
    return {"id": user_id} | names | plain | more


def role(role_id, name, permissions, **more):
    colors = {"primary_color": 0, "secondary_color": None, "tertiary_color": None}
    look = {"color": 0, "colors": colors, "hoist": False, "icon": None, "unicode_emoji": None}
    plain = {"position": 0, "managed": False, "mentionable": False, "flags": 0}
    return {"id": role_id, "name": name, "permissions": str(permissions)} | look | plain | more


class Guild:
    def __init__(self, clock, publish):
        self.now = clock.now
        self.origin = ""
        self.has_bot = True
        self.users = {id: user(id, name) for name, id in PEOPLE.items()}
        self.users |= {id: user(id, n, bot=True) for id, n in ((BOT, "agent"), (OTHER_BOT, "ci"))}
        self.roles = [
            role(GUILD, "@everyone", CONNECT),
            role(BOT_ROLE, "agent", INVITED_WITH, managed=True, tags={"bot_id": BOT}),
        ]
        self.channels = {}  # threads and direct chats too
        self.messages = defaultdict(dict)  # by channel, and then by id
        self.reactions = defaultdict(dict)  # by message: each emoji's people
        self.files = {}
        self._publish = publish
        self._last_id = 0

    def new_id(self):
        lowest = int(self.now().timestamp() * 1000 - _EPOCH) << 22
        self._last_id = max(lowest, self._last_id) + 1
        return str(self._last_id)

    def member(self, user_id):
        absent = dict.fromkeys(
            ["avatar", "banner", "communication_disabled_until", "nick", "premium_since"]
        )
        plain = {"flags": 0, "joined_at": self.now().isoformat()}
        off = dict.fromkeys(["pending", "mute", "deaf"], False)
        roles = [BOT_ROLE] * (user_id == BOT)
        return {"user": self.users[user_id], "roles": roles} | absent | plain | off

    def add_channel(self, name, kind=TEXT):
        return self._add(kind, guild_id=GUILD, name=name, position=0, permission_overwrites=[])

    def add_thread(self, parent, name="A thread", *, on=None, kind=PUBLIC_THREAD):
        """`on` is the id of the message in `parent` that it is opened on."""
        metadata = {"auto_archive_duration": 1440, "locked": False}
        counts = dict.fromkeys(["message_count", "member_count", "total_message_sent"], 0)
        facts = {"guild_id": GUILD, "parent_id": parent, "name": name, "owner_id": BOT}
        thread = self._add(kind, on, thread_metadata=metadata, **facts, **counts)
        self.archive(thread, archived=False)
        if on:
            starter = {"type": 0, "channel_id": parent, "message_id": on}
            self.post(thread, "", PEOPLE["ana"], type=21, message_reference=starter)
        return thread

    def direct_chat(self, person):
        wanted = [self.users[person]]
        found = (id for id, each in self.channels.items() if each.get("recipients") == wanted)
        return next(found, None) or self._add(DIRECT, recipients=wanted)

    def archive(self, thread, *, archived=True):
        change = {"archived": archived, "archive_timestamp": self.now().isoformat()}
        self.channels[thread]["thread_metadata"] |= change

    def deny(self, channel, permissions):
        """Take these from the bot's role in one channel, and give back all others."""
        overwrite = {"id": BOT_ROLE, "type": 0, "allow": "0", "deny": str(permissions)}
        self.channels[channel]["permission_overwrites"] = [overwrite]

    def may(self, channel_id, permission):
        channel = self.channels[channel_id]
        if channel["type"] == DIRECT:
            return True
        if "thread_metadata" in channel:
            channel = self.channels[channel["parent_id"]]
        denied = sum(int(each["deny"]) for each in channel["permission_overwrites"])
        granted = int(self.roles[1]["permissions"]) & ~denied
        return self.has_bot and granted & (permission | VIEW) == permission | VIEW

    def add_file(self, name, content):
        file_id = self.new_id()
        self.files[file_id] = content
        safe = re.sub(r"[^A-Za-z0-9._-]", "", name)
        title = {"title": name.rpartition(".")[0]} if safe != name else {}
        url = f"{self.origin}/attachments/{file_id}"
        facts = {"id": file_id, "filename": safe, "size": len(content)}
        return facts | title | {"url": url, "proxy_url": url}

    def post(self, channel, content, by, *, allowed=None, **fields):
        """`allowed` is the message's `allowed_mentions`."""
        message = {
            "id": self.new_id(),
            "channel_id": channel,
            "type": 0,
            "author": self.users[by],
            "timestamp": self.now().isoformat(),
            "edited_timestamp": None,
            "flags": 0,
            **{key: [] for key in ("attachments", "embeds", "components")},
            **dict.fromkeys(["pinned", "tts"], False),
            **self._worded(content, allowed),
            **fields,
        }
        self.messages[channel][message["id"]] = message
        self.channels[channel]["last_message_id"] = message["id"]
        if self.channels[channel].get("thread_metadata", {}).get("archived"):
            self.archive(channel, archived=False)
        self.announce("MESSAGE_CREATE", message)
        return message

    def edit(self, message, content, *, allowed=None, **fields):
        message |= self._worded(content, allowed) | fields
        message["edited_timestamp"] = self.now().isoformat()
        self.announce("MESSAGE_UPDATE", message)

    def delete(self, message):
        del self.messages[message["channel_id"]][message["id"]]
        self.announce("MESSAGE_DELETE", {key: message[key] for key in ("id", "channel_id")})

    def react(self, message, emoji, by):
        reactions = self.reactions[message["id"]]
        reactions[emoji] = sorted({*reactions.get(emoji, ()), by})
        message["reactions"] = [
            {
                "emoji": {"id": None, "name": name},
                "count": len(people),
                "count_details": {"burst": 0, "normal": len(people)},
                "burst_colors": [],
                "me_burst": False,
                "me": BOT in people,
            }
            for name, people in reactions.items()
        ]
        event = {"channel_id": message["channel_id"], "message_id": message["id"], "user_id": by}
        event |= {"message_author_id": message["author"]["id"], "emoji": {"name": emoji}}
        if self.channels[message["channel_id"]]["type"] != DIRECT:
            event["member"] = self.member(by)
        self.announce("MESSAGE_REACTION_ADD", event)

    def announce(self, name, event):
        channel = self.channels[event["channel_id"]]
        if self.may(channel["id"], VIEW):
            self._publish(name, event | ({} if channel["type"] == DIRECT else {"guild_id": GUILD}))

    def find(self, message_id):
        return next(each[message_id] for each in self.messages.values() if message_id in each)

    def _add(self, kind, channel_id=None, **fields):
        channel_id = channel_id or self.new_id()
        plain = {"id": channel_id, "type": kind, "flags": 0, "last_message_id": None}
        self.channels[channel_id] = plain | fields
        return channel_id

    def _worded(self, content, allowed):
        """Without `allowed_mentions`, everything that looks like a mention is one."""
        kinds = ["users", "roles", "everyone"] if allowed is None else allowed.get("parse", [])
        named = dict.fromkeys(re.findall(r"<@!?(\d+)>", content))
        pinged = [id for id in named if "users" in kinds or id in allowed.get("users", [])]
        return {
            "content": content.strip(),
            "mentions": [self.users[id] for id in pinged if id in self.users],
            "mention_roles": re.findall(r"<@&(\d+)>", content) * ("roles" in kinds),
            "mention_everyone": "everyone" in kinds and bool(re.search("@everyone|@here", content)),
        }
