"""Reading and writing the content of events, with no server."""

import json

import pytest
from pydantic import ValidationError

from connector.chats.matrix import content
from connector.chats.matrix.events import MALFORMED, parse
from connector.chats.matrix.mentions import attachments_of, mentions, text_of
from connector.chats.matrix.settings import MatrixSettings
from connector.ports import markup

BOT = "@bot:example.org"
PILL = f'<a href="https://matrix.to/#/{BOT}">Bot</a>'
LISTED = {"m.mentions": {"user_ids": [BOT]}}
UNLISTED = {"m.mentions": {}}


def rich(html, body="whatever"):
    return {"body": body, "format": "org.matrix.custom.html", "formatted_body": html}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"body": "hi"} | LISTED, True),
        (rich(f"{PILL}: hi"), True),
        (rich("<a href='https://matrix.to/#/%40bot%3Aexample.org?via=x'>Bot</a> hi"), True),
        ({"body": f"{BOT}: hi"} | UNLISTED, True),
        ({"body": f"ask {BOT.upper()}."}, True),
        ({"body": "bot: hi"} | UNLISTED, False),
        (rich(f"{PILL}: forwarded") | UNLISTED, False),
        ({"body": "hi", "m.mentions": {"user_ids": BOT}}, False),
        ({"body": "@room", "m.mentions": {"room": True}}, False),
        ({"body": f"{BOT}.uk hi"}, False),
        ({"body": f"{BOT}:8448 hi"}, False),
        ({"body": f"she wrote:\n> {BOT} deploy"}, False),
        (rich(f"<mx-reply>{PILL}</mx-reply>yes", f"> <{BOT}> Shall I?\n\nyes"), False),
        ({"msgtype": "m.file", "body": f"{BOT} notes.txt"}, False),
        ({"body": 7, "m.mentions": [], "formatted_body": {}}, False),
    ],
)
def test_what_counts_as_a_mention(message, expected):
    assert mentions(message, BOT) is expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (rich(f"{PILL}: is 1 &lt; 2?"), "is 1 < 2?"),
        (rich(f"please {PILL} run <code>a_b</code>"), "please run `a_b`"),
        (rich(f"{PILL}<pre><code>if x:\n    y\n</code></pre>"), "```\nif x:\n    y\n```"),
        (rich("<mx-reply>earlier</mx-reply>yes"), "yes"),
        (rich("what readers see", body="what they do not"), "what readers see"),
        ({"body": f"{BOT}: stop"}, "stop"),
        ({"body": "> <@ben:example.org> one\n> two\n\nyes"}, "yes"),
        ({"body": "> an error\n\nwhy?"}, "> an error\n\nwhy?"),
        ({"body": "half \ud83d a pair"}, "half ? a pair"),
        ({"msgtype": "m.image", "body": "shot.png"}, ""),
        ({"msgtype": "m.image", "body": "what is this?", "filename": "a.png"}, "what is this?"),
    ],
)
def test_the_text_is_what_readers_see_without_the_mention(message, expected):
    assert text_of(message, BOT) == expected


def test_an_attachment_of_any_shape_is_reported():
    (attachment,) = attachments_of({"msgtype": "m.file", "body": "a", "info": 1, "url": []})

    assert (attachment.name, attachment.size, attachment.ref) == ("a", None, {"url": ""})


def test_a_malformed_event_is_marked_and_the_rest_are_read():
    good = {"event_id": "$a", "type": "m.room.message", "sender": BOT, "origin_server_ts": 1}
    bad = [None, [], good | {"sender": 1}, *(good | {"origin_server_ts": t} for t in ("1", 2**53))]

    assert [event.type for event in parse([*bad, good])] == [MALFORMED] * 5 + ["m.room.message"]


def test_html_and_script_links_in_an_answer_are_not_live():
    html = content.text("<script>x</script> [a](javascript:x) **end**")["formatted_body"]

    assert html == "<p>&lt;script&gt;x&lt;/script&gt; [a](javascript:x) <strong>end</strong></p>"


@pytest.mark.parametrize("unit", ["word ", "語", "<&>", "😀"])
def test_every_part_fits_an_event_even_when_encrypted(unit):
    parts = markup.split(unit * 30_000, content.fits)

    assert max(len(json.dumps(content.text(part))) for part in parts) * 4 / 3 < 60_000
    assert "".join("".join(parts).split()) == unit.strip() * 30_000


@pytest.mark.parametrize("unit", ["| a | b |\n|:-:|:-:|\n| 1 | 2 |\n\n", '- **a** "b" `c`\n'])
def test_a_split_renders_nothing_and_its_parts_keep_their_formatting(unit, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(markup, "to_html", None)
        parts = markup.split(unit * 1000, content.fits)

    assert "formatted_body" in content.text(max(parts, key=len))


def test_a_part_whose_html_is_larger_than_estimated_goes_as_plain_text():
    links = f"<https://example.org/{'a' * 1000}> " * 18

    assert content.fits(links)
    assert content.text(links) == {"msgtype": "m.notice", "body": links}


@pytest.mark.parametrize("name", ["dev", "#dev"])
def test_a_channel_that_is_neither_an_id_nor_an_alias_is_an_error_rather_than_silence(name):
    with pytest.raises(ValidationError, match="dev' is not a room"):
        MatrixSettings(homeserver="https://example.org", token="t", channels=[name])
