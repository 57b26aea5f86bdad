"""Any event's content can be read, and an ordinary mention is read cheaply. No server is needed."""

import asyncio
import json
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from connector.chats.matrix.client import Client
from connector.chats.matrix.events import ENCRYPTED, MESSAGE, REACTION, REDACTION, parse
from connector.chats.matrix.reader import Reader
from connector.chats.matrix.settings import MatrixSettings
from connector.ports.markup import converter
from connector.testing import FakeClock, MemoryNotes

BOT, ANA = "@bot:example.org", "@ana:example.org"
PILL = f'<a href="https://matrix.to/#/{BOT}">Bot</a>'
HTML = "org.matrix.custom.html"


def event(content, kind=MESSAGE, event_id="$new"):
    envelope = {"event_id": event_id, "type": kind, "sender": ANA, "origin_server_ts": 1}
    return envelope | {"content": content}


def offline_reader():
    async def call(method, path, token=None, **options):
        answers = {
            "/whoami": {"user_id": BOT, "device_id": "A"},
            "/event/": event({"body": "Earlier"}, event_id="$old"),
            "/m.room.member/": {"displayname": "Bot"},
            "/joined_members": {"joined": {ANA: {"display_name": "Ana"}, BOT: {}}},
        }
        return next((answer for part, answer in answers.items() if part in path), {})

    account = MatrixSettings(homeserver="https://example.org", token="t")
    client = Client(account, MemoryNotes(), FakeClock(), Path("unused"))
    client.server.transport.call = call
    client.encryption.unlock = lambda room, event: asyncio.sleep(0, event)
    return Reader(client)


PIECES = [BOT, ANA, PILL, "Bot", "@", ": ", "> ", "\n", "<", "<b>", "</mx-reply>", "%", "\ud83d"]
words = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
junk = st.sampled_from([None, True, -1, 2**64, "", "\ud83d", [], [[]], {}, {"": {}}])


def usually(right):
    return st.integers(0, 3).flatmap(lambda roll: right if roll < 3 else junk)


def some_of(fields):
    return st.fixed_dictionaries({key: usually(value) for key, value in fields.items()})


target = st.sampled_from(["$old", "$new", "$\ud83d"])
WORDS = {
    "msgtype": st.sampled_from(["m.text", "m.notice", "m.file"]),
    **dict.fromkeys(["body", "formatted_body", "filename", "geo_uri", "url"], words),
    "format": st.just(HTML),
    "info": some_of({"size": st.just(1)}),
    "file": some_of({"url": words, "iv": words}),
    "m.mentions": some_of({"user_ids": st.lists(words | junk, max_size=2)}),
}
RELATION = {
    "rel_type": st.sampled_from(["m.thread", "m.replace", "m.annotation"]),
    "event_id": target,
    "key": words,
    "m.in_reply_to": some_of({"event_id": target}),
}
contents = some_of(
    WORDS | {"m.new_content": some_of(WORDS), "m.relates_to": some_of(RELATION), "redacts": target}
)


@settings(max_examples=40)
@given(contents)
@example({"msgtype": "m.file", "body": "a", "file": {"url": "\ud83d", "iv": "\ud83d"}})
def test_any_content_gives_what_can_be_stored(content):
    page = parse([event(content, kind) for kind in (MESSAGE, ENCRYPTED, REACTION, REDACTION)])

    reading = asyncio.run(offline_reader().read("!room", page))

    assert reading.skipped == {}
    for found in reading.found:
        assert json.dumps(asdict(found), ensure_ascii=False, default=str).encode()


@pytest.mark.parametrize("text", ["why is it red?", "why is it red? " * 200 + "Thanks"], ids=len)
@pytest.mark.parametrize("shape", ["{}", "<p>{}</p>"])
async def test_a_pill_and_plain_words_need_no_thread_and_no_converter(shape, text, monkeypatch):
    used = []
    monkeypatch.setattr(asyncio, "to_thread", lambda *_: used.append("a thread"))
    monkeypatch.setattr(converter, "parse", lambda _: used.append("the converter"))
    html = shape.format(f"{PILL}: {text}")
    page = parse([event({"body": f"Bot: {text}", "format": HTML, "formatted_body": html})])

    reading = await offline_reader().read("!room", page)

    assert ([message.text for message in reading.found], used) == ([text], [])
