"""The stand-in's API calls, with the refusals that Discord documents."""

from datetime import datetime, timedelta

from tests.support.discord import guild as g
from tests.support.discord.guild import BOT, GUILD

NONCE_MEMORY = timedelta(minutes=3)
MAX_FILE = 10 * 2**20

ROUTES = {
    "GET /users/@me": "me",
    "GET /users/@me/guilds": "guilds",
    "POST /users/@me/channels": "open_direct_chat",
    "GET /users/{user}": "user",
    "GET /applications/@me": "application",
    "GET /oauth2/applications/@me": "application",
    "GET /gateway/bot": "gateway",
    "GET /guilds/{guild}/roles": "roles",
    "GET /guilds/{guild}/channels": "channels",
    "GET /guilds/{guild}/members/search": "search_members",
    "GET /guilds/{guild}/members/{user}": "member",
    "GET /guilds/{guild}/threads/active": "active_threads",
    "GET /channels/{channel}": "channel",
    "GET /channels/{channel}/threads/archived/public": "archived_public",
    "GET /channels/{channel}/users/@me/threads/archived/private": "archived_private",
    "GET /channels/{channel}/messages": "history",
    "POST /channels/{channel}/messages": "create_message",
    "GET /channels/{channel}/messages/{message}": "message",
    "PATCH /channels/{channel}/messages/{message}": "edit_message",
    "POST /channels/{channel}/messages/{message}/threads": "open_thread",
    "PUT /channels/{channel}/messages/{message}/reactions/{emoji}/@me": "react",
    "GET /channels/{channel}/messages/{message}/reactions/{emoji}": "reactors",
    "POST /interactions/{interaction}/{token}/callback": "acknowledge",
}


class Error(Exception):
    def __init__(self, status, code, message):
        self.status, self.body = status, {"code": code, "message": message}


def _require(condition, *error):
    if not condition:
        raise Error(*error)


class Routes:
    """Each takes the query or the body, and the path's parts. It returns None for a 204."""

    def __init__(self, guild, gateway):
        self.has_intent = True
        self._guild = guild
        self._gateway = gateway
        self._nonces = {}

    def check_access(self, channel=None, guild=None, **_):
        _require(not guild or (guild == GUILD and self._guild.has_bot), 404, 10004, "Unknown Guild")
        if channel:
            _require(channel in self._guild.channels, 404, 10003, "Unknown Channel")
            _require(self._guild.may(channel, g.VIEW), 403, 50001, "Missing Access")

    def me(self, _):
        return self._guild.users[BOT] | {"mfa_enabled": False, "locale": "en-US"}

    def guilds(self, _):
        plain = {"icon": None, "banner": None, "owner": False, "features": []}
        facts = {"id": GUILD, "name": "Acme", "permissions": self._guild.roles[1]["permissions"]}
        return [facts | plain] * self._guild.has_bot

    def open_direct_chat(self, body):
        _require(body["recipient_id"] in self._guild.users, 400, 50033, "Invalid Recipient(s)")
        return self._guild.channels[self._guild.direct_chat(body["recipient_id"])]

    def user(self, _, user):
        _require(user in self._guild.users, 404, 10013, "Unknown User")
        return self._guild.users[user]

    def application(self, _):
        flags = self.has_intent << 19
        absent = ["icon", "type", "team", "interactions_endpoint_url"]
        counts = ["guild", "user_install", "user_authorization"]
        return {
            "id": BOT,
            "name": "agent",
            "owner": self._guild.users[g.PEOPLE["ana"]],
            "flags": flags,
            "flags_new": str(flags),
            "explicit_content_filter": 0,
            **dict.fromkeys(["description", "verify_key"], ""),
            **dict.fromkeys(["bot_public", "bot_require_code_grant"], False),
            **dict.fromkeys(["redirect_uris", "eligible_oauth2_scopes"], ()),
            **dict.fromkeys([*absent, "role_connections_verification_url"]),
            **{f"approximate_{each}_count": 0 for each in counts},
        }

    def gateway(self, _):
        limit = {"total": 1000, "reset_after": 1000, "max_concurrency": 1}
        limit["remaining"] = 1000 - self._gateway.sign_ins
        return {"url": self._gateway.url, "shards": 1, "session_start_limit": limit}

    def roles(self, _, guild):
        return self._guild.roles

    def channels(self, _, guild):
        return [each for each in self._guild.channels.values() if "position" in each]

    def search_members(self, query, guild):
        start, users = query["query"].lower(), self._guild.users
        return [self._guild.member(id) for id in users if users[id]["username"].startswith(start)]

    def member(self, _, guild, user):
        return self._guild.member(user)

    def active_threads(self, _, guild):
        return {"threads": self._threads(archived=False), "members": [], "has_more": False}

    def channel(self, _, channel):
        return self._guild.channels[channel]

    def archived_public(self, query, channel):
        def when(thread):
            return datetime.fromisoformat(thread["thread_metadata"]["archive_timestamp"])

        return self._archived(query, channel, g.PUBLIC_THREAD, when, datetime.fromisoformat)

    def archived_private(self, query, channel):
        return self._archived(query, channel, g.PRIVATE_THREAD, lambda each: int(each["id"]), int)

    def history(self, query, channel):
        limit = int(query.get("limit", 50))
        _require(limit <= 100 and len({"before", "after"} & {*query}) < 2, 400, 50035, "Invalid")
        if not self._guild.may(channel, g.HISTORY):
            return []
        after, before = int(query.get("after", 0)), int(query.get("before", 2**64))
        found = [m for id, m in self._guild.messages[channel].items() if after < int(id) < before]
        return (found[:limit] if "after" in query else found[-limit:])[::-1]

    def message(self, _, channel, message):
        _require(self._guild.may(channel, g.HISTORY), 403, 50001, "Missing Access")
        return self._message(channel, message)

    def create_message(self, body, channel):
        place, now = self._guild.channels[channel], self._guild.now()
        _require(place["type"] != g.FORUM, 400, 50008, "Cannot send messages in a non-text channel")
        self._permit(channel, g.SEND_IN_THREADS if "thread_metadata" in place else g.SEND)
        _require(
            not place.get("thread_metadata", {}).get("locked"), 403, 160005, "Thread is locked"
        )
        self._validate(body)
        earlier, when = self._nonces.get(body.get("nonce"), (None, now))
        if earlier and body.get("enforce_nonce") and now - when < NONCE_MEMORY:
            return self._message(earlier["channel_id"], earlier["id"])
        fields = self._fields(body)
        if file := body.get("file"):
            self._permit(channel, g.ATTACH)
            _require(len(file[1]) <= MAX_FILE, 413, 40005, "Request entity too large")
            fields["attachments"] = [self._guild.add_file(*file)]
        if target := body.get("message_reference"):
            reference = {"type": 0, "channel_id": channel, "message_id": target["message_id"]}
            fields |= {"type": 19, "message_reference": reference}
        message = self._guild.post(channel, body["content"], BOT, **fields)
        self._nonces[body.get("nonce")] = message, now
        return message | {"nonce": body.get("nonce")}  # the history does not keep it

    def edit_message(self, body, channel, message):
        stored, thread = self._message(channel, message), self._guild.channels[channel]
        _require(stored["author"]["id"] == BOT, 403, 50005, "Cannot edit another's message")
        archived = thread.get("thread_metadata", {}).get("archived")
        _require(not archived, 400, 50083, "Thread is archived")
        self._validate(body)
        self._guild.edit(stored, body["content"], **self._fields(body))
        return stored

    def open_thread(self, body, channel, message):
        self._message(channel, message)
        self._permit(channel, g.CREATE_THREADS)
        _require(self._guild.channels[channel]["type"] == g.TEXT, 400, 50024, "Wrong channel type")
        _require(1 <= len(body["name"]) <= 100, 400, 50035, "Invalid Form Body")
        _require(message not in self._guild.channels, 400, 160004, "A thread has been created")
        return self._guild.channels[self._guild.add_thread(channel, body["name"], on=message)]

    def react(self, _, channel, message, emoji):
        self._permit(channel, g.REACT | g.HISTORY)
        self._guild.react(self._message(channel, message), emoji, BOT)

    def reactors(self, _, channel, message, emoji):
        return [self._guild.users[id] for id in self._guild.reactions[message].get(emoji, ())]

    def acknowledge(self, body, interaction, token):
        return None

    def _message(self, channel, message):
        _require(message in self._guild.messages[channel], 404, 10008, "Unknown Message")
        return self._guild.messages[channel][message]

    def _permit(self, channel, permission):
        _require(self._guild.may(channel, permission), 403, 50013, "Missing Permissions")

    def _validate(self, body):
        within = len(body["content"]) <= 2000 and len(body.get("nonce", "")) <= 25
        _require(within and len(body.get("components", ())) <= 5, 400, 50035, "Invalid Form Body")
        _require(body["content"].strip() or body.get("file"), 400, 50006, "Empty message")

    def _fields(self, body):
        rows = [
            row | {"id": 0, "components": [each | {"id": 0} for each in row["components"]]}
            for row in body.get("components", ())
        ]
        allowed = body.get("allowed_mentions")
        return {"allowed": allowed, "components": rows, "flags": body.get("flags", 0)}

    def _threads(self, *, archived):
        return [
            each
            for id, each in self._guild.channels.items()
            if each.get("thread_metadata", {}).get("archived") is archived
            and self._guild.may(id, g.VIEW)
        ]

    def _archived(self, query, channel, kind, order, parse):
        self._permit(channel, g.HISTORY)
        holds_them = (g.TEXT, g.FORUM) if kind == g.PUBLIC_THREAD else (g.TEXT,)
        _require(self._guild.channels[channel]["type"] in holds_them, 400, 50024, "Wrong type")
        found = [
            each
            for each in sorted(self._threads(archived=True), key=order, reverse=True)
            if (each["parent_id"], each["type"]) == (channel, kind)
            and ("before" not in query or order(each) < parse(query["before"]))
        ]
        limit = int(query.get("limit", 50))
        return {"threads": found[:limit], "members": [], "has_more": len(found) > limit}
