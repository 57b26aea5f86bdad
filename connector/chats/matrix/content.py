"""The content of the events that we send."""

import hashlib
import json
from collections.abc import Mapping
from html import escape
from urllib.parse import quote

from connector.chats.matrix.events import MARKER, Json, storable
from connector.ports import Address, Post, markup

# An event may have 65,536 bytes. Encryption adds a third, and the envelope takes some.
_MAX_CONTENT = 44_000
_MAX_ESTIMATE = 40_000  # less, since an estimate may fall short
_FALLBACK = 500  # characters of an edit for clients that cannot show edits
_LONGEST_NAME = 50
# Characters. A text this short is converted sooner than a thread would start.
SHORT = 400


def digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def id_of(post: Post) -> str:
    """Derive the id that serves as a post's transaction id and as its marker.

    A server silently drops a send whose id it has seen. Taking in the message that we answer keeps
    that from happening when a new ledger counts from 1 again.
    """
    return digest(post.to.message_id, post.key)


def thread_root(to: Address) -> str | None:
    """Return the event that the thread starts at, or None for the room's main timeline."""
    return None if to.thread == to.channel else to.thread


def pinged(post: Post) -> list[str]:
    people = [post.to.sender] if post.notify else []
    return [user for user in dict.fromkeys([*people, *post.mentions]) if user.startswith("@")]


def text(markdown: str, names: Mapping[str, str] | None = None, *, notify: bool = False) -> Json:
    """Make a message's body. It opens by naming the people in `names`, which is by their ids."""
    body = storable(markdown)
    html = markup.to_html(body)
    if names:
        short = {user: name[:_LONGEST_NAME] for user, name in names.items()}
        pills = ", ".join(_pill(user, name) for user, name in short.items())
        html = f"<p>{pills}: {html[3:]}" if html.startswith("<p>") else f"<p>{pills}:</p>{html}"
        body = f"{', '.join(short.values())}: {body}"
    # Other bots leave a notice alone, but default push rules silence even a mention in one.
    plain = {"msgtype": "m.text" if notify else "m.notice", "body": body}
    if _size(body, html) > _MAX_CONTENT:  # the words matter more than their formatting
        return plain
    return plain | {"format": "org.matrix.custom.html", "formatted_body": html}


def message(post: Post, body: Json) -> Json:
    content = body | _labels(post)
    if root := thread_root(post.to):
        content["m.relates_to"] = {
            "rel_type": "m.thread",
            "event_id": root,
            "is_falling_back": True,
            "m.in_reply_to": {"event_id": post.to.message_id},
        }
    return content


def edit(post: Post, message_id: str, body: Json) -> Json:
    return _replacing(message_id, body | _labels(post))


def reaction(message_id: str, emoji: str) -> Json:
    return {"m.relates_to": {"rel_type": "m.annotation", "event_id": message_id, "key": emoji}}


def fits(markdown: str) -> bool:
    """Whether the text fits one event. Its HTML is estimated, since rendering it is slow."""
    return _size(markdown, markdown) + markup.estimate_tags(markdown) <= _MAX_ESTIMATE


def _size(body: str, html: str) -> int:
    """Count the bytes of a text as an edit, which is its larger form."""
    return len(json.dumps([body[:_FALLBACK], body, html]))


def _labels(post: Post) -> Json:
    # Without `m.mentions`, even an empty one, the server pings whoever the text names.
    users = pinged(post)
    return {"m.mentions": {"user_ids": users} if users else {}, MARKER: id_of(post)}


def _pill(user: str, name: str) -> str:
    return f'<a href="https://matrix.to/#/{quote(user, safe="@:")}">{escape(name)}</a>'


def _replacing(message_id: str, new: Json) -> Json:
    return {
        "msgtype": "m.notice",
        "body": f"* {new['body'][:_FALLBACK]}",
        "m.mentions": {},
        "m.new_content": new,
        "m.relates_to": {"rel_type": "m.replace", "event_id": message_id},
    }
