"""Any payload gives an event or a refusal, and any Markdown gives posts that Slack takes."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connector.chats.slack import outgoing
from connector.chats.slack.api import Identity
from connector.chats.slack.incoming import to_edit, to_message
from connector.chats.slack.payloads import Posted, parse_event, reactions_on
from connector.ports import Address, Post, markup
from tests.support.payloads import MARKDOWN, json_values, spoiled, texts
from tests.support.slack.methods import pings

NOW = datetime(2026, 1, 5, tzinfo=UTC)
SOUND = {"type": "message", "channel": "C1", "ts": "1.000001", "user": "U1", "text": "hi"}
FIELDS = [
    *("type", "subtype", "ts", "user", "bot_id", "text", "blocks", "attachments", "files"),
    *("edited", "message", "previous_message", "reactions", "item", "bot_profile"),
]
LAYOUT = ["type", "text", "elements", "blocks", "rows", "fields", "value", "url", "is_msg_unfurl"]
KINDS = ["table", "rich_text_quote", "link", "image", "message_changed", "reaction_added", "2.5"]
STRINGS = st.sampled_from(KINDS) | texts("<@UBOT>", "<", ">", "|", "&gt;", "\n", ":x:")
VALUES = json_values(LAYOUT, STRINGS)
CARDS = st.lists(st.dictionaries(st.sampled_from(LAYOUT), VALUES, max_size=4), max_size=2)


def read(event):
    posted = parse_event({"event": event})
    if not isinstance(posted, Posted):
        return None
    message = to_message(posted, Identity("UBOT"), {})
    to_edit(posted, message)
    reactions_on(posted, NOW)
    assert len(message.text) < 20 * len(json.dumps(event))
    return message


def write(markdown):
    parts = markup.split(markdown, outgoing.fits)
    for part in parts:
        to = Address("C1", None, "1.0", "U1", {})
        content = outgoing.content(Post(to=to, key="k", text=part, created_at=NOW))
        assert pings(content) == ()
        assert len(content["text"].encode()) <= 4000
        assert 0 < len(content["blocks"][0]["text"]) <= 12_000
    return parts


@settings(max_examples=50)
@given(spoiled(SOUND, FIELDS, VALUES))
def test_any_event_is_read_or_refused(event):
    message = read(event)

    assert message is None or message.channel == "C1"


@settings(max_examples=40)
@given(CARDS, CARDS)
def test_no_layout_costs_a_mention_its_words(blocks, cards):
    message = read(SOUND | {"text": "<@UBOT> hello", "blocks": blocks, "attachments": cards})

    assert message.addressed
    assert message.text.startswith("hello")


@pytest.mark.parametrize("kind", ["rich_text_quote", "rich_text_list", "table"])
def test_deep_nesting_costs_no_more_than_its_size(kind):
    block = {"type": "text", "text": "a|\n" * 5000}
    for _ in range(200):
        block = (
            {"type": kind, "rows": [[block]]}
            if kind == "table"
            else {"type": kind, "elements": [block]}
        )

    assert "nested too deeply" in read(SOUND | {"blocks": [block]}).text


@settings(max_examples=40)
@given(MARKDOWN, st.sampled_from([1, 200]))
def test_any_markdown_fits_pings_nobody_and_loses_no_word(markdown, times):
    text = " ".join(f"{markdown} w{number}w" for number in range(times))

    written = "".join(write(text))

    assert all(f"w{number}w" in written for number in range(times))
