import pytest

from connector.chats.slack.api import Identity
from connector.chats.slack.incoming import to_message
from connector.chats.slack.payloads import parse_message
from connector.chats.slack.timestamps import from_ts, to_ts

BOT = Identity("UBOT", workspace_url="https://team.slack.example/")
TS = "1767605400.000199"


def read(text, **fields):
    posted = parse_message({"ts": TS, "user": "UANA", "text": text} | fields, "C1")
    return to_message(posted, BOT, {"UBEN": "ben"})


@pytest.mark.parametrize(
    ("wire", "text", "addressed"),
    [
        ("<@UBOT|agent>: stop", "stop", True),
        ("ask <@UBEN> in <#C2|ops>, <@UBOT>", "ask @ben in #ops,", True),
        ("&lt;@UBOT&gt; a &amp;lt; b", "<@UBOT> a &lt; b", False),
        ("<@UBOT2> <!here>", "@UBOT2 @here", False),
        ("<http://setup.py|setup.py>", "setup.py", False),
        ("<https://a.example?b&amp;c|this>", "[this](https://a.example?b&c)", False),
    ],
)
def test_text_is_given_back_as_it_was_typed(wire, text, addressed):
    message = read(wire)
    assert (message.text, message.addressed) == (text, addressed)


def test_a_forwarded_message_is_quoted_and_a_link_preview_is_not():
    cards = [{"is_share": True, "text": "<@UBOT> it broke"}, {"text": "A web page"}]
    message = read("See this", attachments=cards)
    assert (message.text, message.addressed) == ("See this\n> it broke", False)


def test_an_edited_yes_keeps_its_own_time():
    assert to_ts(read("yes", edited={"ts": "1767609999.000000"}).made_at) == TS


def test_a_timestamp_survives_exactly():
    assert from_ts(TS).isoformat() == "2026-01-05T09:30:00.000199+00:00"


def test_the_link_opens_the_reply_in_its_thread():
    assert read("hi", thread_ts="1.000001").url == (
        "https://team.slack.example/archives/C1/p1767605400000199?thread_ts=1.000001"
    )
