"""Reading Discord's messages and writing ours, with no server."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from connector.chats.discord import outgoing
from connector.chats.discord.incoming import Place, to_message
from connector.chats.discord.payloads import Channel, Posted, Role
from connector.ports import Address, Choice, Post, markup

quick = settings(max_examples=40)

GENERAL = Channel(id=5, type=0, name="general", guild_id=4)
ROLES = [Role(id=2, name="agent", tags={"bot_id": "1"}), Role(id=3, name="ops")]
PLACE = Place(GENERAL, bot=1, roles=ROLES, known_channels={5: GENERAL})
US, BEN = {"id": "1", "username": "agent"}, {"id": "7", "username": "ben", "global_name": "Ben"}
PLAIN = {"id": "9", "channel_id": "5", "type": 0, "author": {"id": "6"}, "content": ""}


def read(content="", **fields):
    return to_message(Posted.model_validate(PLAIN | {"content": content} | fields), PLACE)


def reply_to(author):
    target = {"message_reference": {"message_id": "8"}, "referenced_message": {"author": author}}
    return {"type": 19, "mentions": [author]} | target


def post(text, **more):
    to = Address("5", "9", "9", "80351110224678912", {})
    return Post(to=to, key="k", text=text, created_at=datetime.now(UTC), **more)


@pytest.mark.parametrize(
    ("content", "fields", "text", "addressed", "to_other"),
    [
        ("<@1>, agent please", {"mentions": [US]}, "agent please", True, False),
        ("<@&2> by its role", {}, "by its role", True, False),
        ("<@&3> by another role", {"mention_roles": ["3"]}, "@ops by another role", False, True),
        ("@everyone hello", {}, "@everyone hello", False, True),
        ("type `<@1>` to ask", {}, "type `<@1>` to ask", False, False),
        ("> so\n<@!7> ask <@1>", {"mentions": [US, BEN]}, "> so\n@Ben ask", True, True),
        ("thanks", reply_to(US), "thanks", True, False),
        ("thanks", reply_to(BEN), "thanks", False, True),
        ("<#5> <a:ok:3> <t:60:R>", {}, "#general :ok: 1970-01-01 00:01 UTC", False, False),
    ],
)
def test_who_a_message_is_for(content, fields, text, addressed, to_other):
    message = read(content, **fields)

    assert (message.text, message.addressed, message.to_other) == (text, addressed, to_other)


def test_all_that_a_reader_sees_is_quoted_after_the_senders_words():
    file = {"id": "11", "filename": "log.txt", "size": 1, "url": ""}
    message = read(
        "Look",
        embeds=[{"title": "Build 42", "fields": [{"name": "State", "value": "red"}]}],
        components=[{"type": 17, "components": [{"type": 10, "content": "Step 3"}]}],
        poll={"question": {"text": "Ship?"}, "answers": [{"poll_media": {"text": "No"}}]},
        sticker_items=[{"name": "wave"}],
        message_snapshots=[{"message": {"content": "<@1> drop it\nall", "attachments": [file]}}],
    )

    assert message.text.split("\n\n") == [
        "Look",
        "> Embedded: Build 42\n> State\n> red",
        "> Shown: Step 3",
        "> Poll: Ship?\n> No",
        "> Sticker: wave",
        "> Forwarded:\n> drop it\n> all",
    ]
    assert ([each.name for each in message.attachments], message.addressed) == (["log.txt"], False)


def test_a_webhook_is_a_bot_whatever_name_it_takes():
    message = read(author={"id": "44", "username": "ana"}, webhook_id="44")

    assert (message.sender, message.from_bot) == ("44", True)


TAGS = ["<@1>", "<@&2>", "<#5>", f"<t:{'9' * 20}>", "<a:x:1>", "<@", "`", "```", "> ", "\n", "a"]
WORDS = st.lists(st.sampled_from(TAGS), max_size=8).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "text", "message", "author"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@quick
@given(WORDS, st.sampled_from(sorted(Posted.model_fields)), JSON)
def test_any_payload_is_read_or_refused(content, field, value):
    with suppress(ValidationError):
        assert read(**{"content": content, field: value}).channel == "5"


@quick
@given(WORDS, JSON)
def test_no_rich_part_loses_the_words(content, part):
    message = read(f"<@1> kept {content}", embeds=part, components=part, poll=part)

    assert message.addressed and message.text.startswith("kept")


@quick
@given(st.lists(st.sampled_from([tag for tag in TAGS if "`" not in tag]), max_size=8).map("".join))
def test_a_mention_in_a_code_block_or_a_forward_asks_nothing(words):
    in_code = f"```\n{words}<@1>\n```"
    forwarded = read(message_snapshots=[{"message": {"content": f"{words}<@1>"}}])

    assert (read(in_code).text, read(in_code).addressed) == (in_code, False)
    assert not forwarded.addressed
    assert all(line.startswith(">") for line in forwarded.text.splitlines())


@quick
@given(st.text(), st.booleans())
def test_our_own_post_reads_back_without_its_pings_and_small_print(text, notify):
    content = outgoing.fields(post(f"# {text}", notify=notify), ping=True)["content"]

    assert outgoing.words_of(content) == outgoing.render(f"# {text}")


def test_endless_nesting_is_named_as_unread():
    nested = []
    for _ in range(5_000):
        nested = [{"components": nested}]

    assert read(components=nested).text == "> Shown: [more, which was not read]"


def test_a_narrow_table_is_a_grid_and_a_wide_one_a_list():
    table = "| File | Lines |\n|---|--:|\n| `a.py` | 7 |\n| {} | 1200 |"

    assert outgoing.render(table.format("setup.py")).split("\n") == [
        "```",
        "File      Lines",
        "--------  -----",
        "a.py      7",
        "setup.py  1200",
        "```",
    ]
    assert outgoing.render(table.format("[b](https://b.example)")).split("\n") == [
        "- **File:** `a.py` · **Lines:** 7",
        "- **File:** [b](https://b.example) · **Lines:** 1200",
    ]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Run:\n~~~sh\nls\n~~~\nDone", "Run:\n```sh\nls\n```\nDone"),
        ("````\nls ``` ||; rm x||\n````", "```\nls ``\u200b` ||; rm x||\n```"),
        ("- ```py\n  x\n  ```\n- Type ``` first", "- ```py\n  x\n  ```\n- Type ``` first"),
    ],
)
def test_code_stays_code_whatever_its_fence(written, shown):
    assert outgoing.render(written) == shown


def test_each_part_of_a_long_table_has_its_heading():
    rows = "".join(f"| row{n} | {n} |\n" for n in range(400))

    parts = markup.split(f"| Name | Count |\n|---|---|\n{rows}", outgoing.fits)

    shown = [outgoing.render(part) for part in parts]
    assert len(shown) > 2
    assert all(re.fullmatch(r"```\nName +Count\n[^`]+\n```", each) for each in shown)


UNITS = ["{} ", "{}\n", "😀" * 9 + "{} ", "| {} | b |\n", "{}|\n", "- {}\n", "> {}\n"]
BREAKS = ["\n\n", "\n```py\n", "\n```\n", "\n\n| a | b |\n|-|-|\n", f"\n\n|{'a' * 70}|b|\n|-|-|\n"]


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from(BREAKS), st.sampled_from(UNITS), st.integers(0, 300)), max_size=4
    )
)
def test_a_split_loses_no_word_and_each_part_fits_with_its_pings(stretches):
    words = map(chr, range(0x4E00, 0x9FFF))  # each is one character, which no cut can divide
    text = "".join(
        gap + "".join(unit.format(next(words)) for _ in range(count))
        for gap, unit, count in stretches
    )
    approvers = tuple(str(10**18 + n) for n in range(3))

    parts = markup.split(text, outgoing.fits)

    sent = [outgoing.fields(post(p, notify=True, mentions=approvers), ping=True) for p in parts]
    assert all(len(each["content"].encode("utf-16-le")) <= 2 * outgoing.LIMIT for each in sent)
    assert all(len(each["allowed_mentions"]["users"]) == 4 for each in sent)
    assert re.findall("[\u4e00-\u9fff]", " ".join(each["content"] for each in sent)) == re.findall(
        "[\u4e00-\u9fff]", text
    )


@settings(max_examples=15)
@given(st.lists(st.integers(1, 900), min_size=1, max_size=30), st.booleans())
def test_each_part_of_a_code_block_is_a_whole_block_above_the_small_print(widths, closed):
    code = "".join("x" * width + "\n" for width in widths)

    parts = markup.split(f"```py\n{code}" + "```" * closed, outgoing.fits)

    for part in parts:
        content = outgoing.fields(post(part), ping=True)["content"]
        assert re.fullmatch(r"```py\n[x\n]+\n```\n-# \w+", content)


def test_more_pings_and_choices_than_discord_takes_are_left_out():
    people, choices = (str(10**18 + n) for n in range(200)), (Choice("x" * 99, "x"),) * 30

    fields = outgoing.fields(post("# Hi", mentions=("name", *people), choices=choices), ping=True)

    assert len(fields["content"]) <= outgoing.LIMIT
    assert re.fullmatch(r"(<@\d+> )+<@\d+>\n# Hi\n-# \w+", fields["content"])
    assert [[len(b["label"]) for b in row["components"]] for row in fields["components"]] == [
        [80] * 5
    ] * 5
