import pytest

from connector.chats.slack.api import Identity
from connector.chats.slack.incoming import to_message
from connector.chats.slack.payloads import parse_message
from connector.chats.slack.timestamps import from_ts, to_ts

BOT = Identity("UBOT", "BBOT", workspace_url="https://team.slack.example/")
TS = "1767605400.000199"


def read(text, **fields):
    posted = parse_message({"ts": TS, "user": "UANA", "text": text} | fields, "C1")
    return to_message(posted, BOT, {"UBEN": "ben"})


@pytest.mark.parametrize(
    ("wire", "text", "addressed"),
    [
        ("<@UBOT|agent>: stop", "stop", True),
        ("<@UBOT> :+1::skin-tone-4:", "👍", True),
        ("no :x:, a[:x:2] a:x:b :tada:", "no ❌, a[:x:2] a:x:b :tada:", False),
        ("<@BBOT> deploy", "deploy", True),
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


def cell(*elements):
    return {
        "type": "rich_text",
        "elements": [{"type": "rich_text_section", "elements": [*elements]}],
    }


TABLE = {
    "type": "table",
    "rows": [
        [{"type": "raw_text", "text": "Part"}, {"type": "raw_text", "text": "Left"}],
        [cell({"type": "text", "text": "a|b <c>"}), {"type": "raw_number", "value": 0}],
        [cell({"type": "user", "user_id": "UBEN"})],
    ],
}


@pytest.mark.parametrize(
    "pasted",
    [
        {"blocks": [cell({"type": "text", "text": "which is low?"}), TABLE]},
        {"attachments": [{"fallback": "[no preview available]", "blocks": [TABLE]}]},
    ],
)
def test_pasted_cells_follow_the_question(pasted):
    assert read("<@UBOT> which is low?", **pasted).text.splitlines() == [
        "which is low?",
        "| Part | Left |",
        "| --- | --- |",
        "| a\\|b <c> | 0 |",
        "| @ben |",
    ]


@pytest.mark.parametrize("kind", ["is_msg_unfurl", "is_share"])
def test_another_message_is_quoted_as_its_authors_and_its_mention_is_none(kind):
    card = {kind: True, "author_name": "Cho", "text": "<@UBOT> it broke\nagain"}
    message = read("See this", attachments=[card])

    assert not message.addressed
    assert message.text.splitlines() == [
        "See this",
        "> Cho wrote, in another message:",
        "> @UBOT it broke",
        "> again",
    ]


def test_a_web_pages_preview_is_quoted_under_its_address():
    card = {"from_url": "https://a.example", "title": "A page"}
    assert read("", attachments=[card]).text == "> Preview of https://a.example:\n> A page"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"blocks": [{"type": "hologram"}]}, "a hologram block"),
        ({"blocks": [{"type": "image", "alt_text": "a graph"}]}, "image a graph"),
        ({"attachments": [{"id": 1}]}, "a card"),
        ({"blocks": "?"}, "a broken block"),
    ],
)
def test_what_cannot_be_read_is_named_and_spares_the_words(fields, named):
    assert read("Look", **fields).text == f"Look\n[Not read: {named}]"


@pytest.mark.parametrize(
    ("wire", "mentions", "to_other"),
    [
        ("<@UBEN> ask <@UCHO> and <@UBEN>", ("UBEN", "UCHO"), True),
        ("&gt; drop them\n&gt; all\n\n<!subteam^S1|@ops> tonight?", (), True),
        ("&gt; <@UBEN> drop them\nwhy?", ("UBEN",), False),
        ("<@UBOT> ask <@UBEN>", ("UBEN",), False),
    ],
)
def test_a_line_says_whom_it_mentions_and_opens_with(wire, mentions, to_other):
    message = read(wire)
    assert (message.mentions, message.to_other) == (mentions, to_other)


def test_an_apps_own_card_can_mention_the_bot_but_a_preview_cannot():
    card = {"text": "<@UBOT> the build failed"}

    assert read("", bot_id="BCI", attachments=[card]).addressed
    assert not read("", bot_id="BCI", attachments=[card | {"from_url": "https://a.b"}]).addressed
    assert not read("", attachments=[card]).addressed


def test_an_edited_yes_keeps_its_own_time():
    assert to_ts(read("yes", edited={"ts": "1767609999.000000"}).made_at) == TS


def test_a_timestamp_survives_exactly():
    assert from_ts(TS).isoformat() == "2026-01-05T09:30:00.000199+00:00"


def test_the_link_opens_the_reply_in_its_thread():
    assert read("hi", thread_ts="1.000001").url == (
        "https://team.slack.example/archives/C1/p1767605400000199?thread_ts=1.000001"
    )
