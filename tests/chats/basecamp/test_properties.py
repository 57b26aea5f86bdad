"""Any payload gives a message or a refusal, and any Markdown gives HTML with the same words."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime

from hypothesis import example, given, settings
from hypothesis import strategies as st

from connector.chats.basecamp import asking, rendering, richtext
from connector.chats.basecamp.payloads import Garbled, Recording
from connector.chats.basecamp.polling import OUT_OF_ORDER
from connector.chats.basecamp.reading import as_message
from connector.chats.basecamp.sources import Source, place_of
from connector.ports import markup
from tests.support.basecamp.account import Person
from tests.support.payloads import MARKDOWN, json_values, spoiled, texts

NOW = datetime(2026, 1, 5, tzinfo=UTC)
BOT = Person(4, "Bot")
ROW = {
    "id": 1,
    "event_type": "comment.created",
    "created_at": NOW.isoformat(),
    "bucket_id": 2,
    "recording_id": 3,
    "creator_id": 5,
}
COMMENT = {
    "id": 3,
    "type": "Comment",
    "created_at": NOW.isoformat(),
    "creator": {"id": 5},
    "bucket": {"id": 2},
    "parent": {"id": 6},
}
HTML = texts(
    *(BOT.tag, "<bc-attachment ", "</bc-attachment>", 'filename="', 'content="'),
    *('"', "'", "<", ">"),
    *("<blockquote>", "</blockquote>", "<ol><li>", "<table><td>", "&#99999999999;", "<!--", "<q>"),
)
STRINGS = st.sampled_from(["Todo", "Chat::Lines::Text", "0001-01-01T00:00:00+01:00"]) | HTML
VALUES = json_values(["id", "type", "name", "title", "filename", "boost_id"], STRINGS)
EXTRAS = ["content", "title", "steps", "attachments", "original_id", "filename", "updated_at"]


def read(payload):
    recording = Recording.read(payload)
    message = as_message(recording, str(BOT.id))
    assert len(message.text) < 50 * len(json.dumps(payload))
    return message, asking.mentions(recording, None, str(BOT.id))


def write(markdown):
    html = rendering.to_html(markdown)
    assert richtext.letters(html) == richtext.letters(markup.to_html(markdown))
    assert richtext.mentioned(html) == []
    for link in re.findall(r"<a [^>]*>", html):
        assert re.fullmatch(r'<a href="((?i:https?://|mailto:)[^"]*)?"( title="[^"]*")?>', link)


@settings(max_examples=40)
@given(spoiled(ROW, [*ROW, "details"], VALUES) | VALUES, st.booleans())
@example(ROW | {"created_at": "0001-01-01T00:00:00+01:00"}, False)
def test_any_row_is_a_pointer_or_is_refused_with_its_place(row, inbox):
    data = {"addressing_id": 1, "reason": "mentioned", "event": row} if inbox else row
    try:
        pointer = Source(inbox, str(BOT.id)).read(data).as_pointer(NOW)
    except Garbled:
        assert all(len(each) <= 50 for each in place_of(data))
    else:
        assert json.loads(json.dumps(pointer.ref))["event"]["id"] == int(pointer.message_id)
        assert pointer.made_at - OUT_OF_ORDER < pointer.made_at  # as the poller will work out


@settings(max_examples=40)
@given(spoiled(COMMENT, [*COMMENT, *EXTRAS], VALUES))
def test_any_recording_is_read_or_refused(payload):
    with suppress(Garbled):
        message, _ = read(payload)
        assert json.dumps(message.ref)


@settings(max_examples=40)
@given(HTML)
def test_no_markup_after_it_hides_a_mention_or_its_words(html):
    message, mentioned = read(COMMENT | {"content": f"<p>{BOT.tag} hello</p>{html}"})

    assert mentioned
    assert message.text.startswith("hello")


@settings(max_examples=50)
@given(MARKDOWN)
@example("<b> https://a.example/b <b>")
def test_any_markdown_keeps_its_words_and_gains_only_plain_links(markdown):
    write(f"{markdown} {BOT.tag}")
