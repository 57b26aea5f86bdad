"""Edits, boosts, replies and the Campfire as context."""

import pytest

from connector.chats.basecamp import richtext
from connector.chats.basecamp.watching import POLLED_FOR
from connector.ports import Edit, Reaction, Throttled, Withdrawal
from connector.testing import address_of

pytestmark = pytest.mark.slow


def of_kind(rig, kind):
    return [event for event in rig.feed.events if isinstance(event, kind)]


@pytest.mark.parametrize("where", ["line", "comment", "todo"])
async def test_an_edit_is_heard_once_though_no_event_tells_of_it(pipeline, where):
    r, html = pipeline, f"{pipeline.bot.tag} roll back 24"
    recording = {
        "line": lambda: r.account.line(r.project, r.ana, html),
        "comment": lambda: r.account.comment(r.message().recording, r.ana, html),
        "todo": lambda: r.account.create("Todo", r.project, r.ana, "", html),
    }[where]().recording
    (asked,) = await r.requests()
    await r.catch_up()
    r.account.edit(recording, r.ana, html.replace("back 24", "back 42"))
    r.chat = r.open()

    assert await r.catch_up() == await r.catch_up() == []
    assert [(e.message_id, e.editor, e.text) for e in of_kind(r, Edit)] == [
        (asked.subject, asked.sender, "roll back 42")
    ]


async def test_an_edit_is_not_credited_to_the_asker_while_it_holds_anothers_words(pipeline):
    r, task = pipeline, pipeline.mention().recording
    await r.requests()
    for editors in ([r.ben, r.ana], [r.account.person("Cho")]):
        for person in editors:
            r.account.edit(task, person, f"{task.content} and more")
        await r.catch_up()

    assert [edit.editor for edit in of_kind(r, Edit)] == [str(r.ben.id), None]


async def test_a_request_that_is_put_in_the_trash_is_withdrawn_once(pipeline):
    recording = pipeline.mention().recording
    (asked,) = await pipeline.requests()
    recording.status = "trashed"

    for _ in range(2):
        await pipeline.catch_up()

    assert of_kind(pipeline, Withdrawal) == [Withdrawal(asked.channel, asked.subject)]


async def test_an_old_request_is_read_again_only_when_the_feed_tells_of_an_edit(user):
    recording = user.mention().recording
    await user.requests()
    user.lanes.offers_streams = False
    user.clock.advance(POLLED_FOR.total_seconds())

    async def poll():
        user.feed.caught_up = False
        user.clock.advance(30)
        await user.feed.until(lambda: user.feed.caught_up)

    async with user.feed.listening_to(user.chat):
        user.server.requests.clear()
        await poll()
        assert not [line for line in user.server.requests if "messages" in line]
        user.account.edit(recording, user.ana, f"{user.bot.tag} go slowly")
        await poll()

    assert [edit.text for edit in of_kind(user, Edit)] == ["go slowly"]


async def test_a_request_that_cannot_be_read_again_stops_nothing(pipeline):
    pipeline.mention()
    await pipeline.requests()
    pipeline.server.fail("messages", 500)
    pipeline.mention("next")

    assert [message.text for message in await pipeline.requests()] == ["next"]


async def put_question(rig):
    rig.mention()
    (asked,) = await rig.requests()
    post = rig.post(asked, "May I?")
    sent = await rig.chat.send(post)
    rig.feed.questions.append((post.to, sent.message_id))
    return rig.account.recordings[int(sent.message_id)]


async def test_only_a_boost_on_an_open_question_is_fetched(either):
    r, question = either, await put_question(either)
    r.account.boost(question.parent, r.ben, "👍")
    boosted = r.account.boost(question, r.ana, "👍🏽")
    r.account.boost(question, r.ben, "✅", performer=r.account.person("Other", "Agent"))

    assert await r.catch_up() == []
    assert [(b.sender_name, b.emoji, b.from_bot, b.made_at) for b in of_kind(r, Reaction)] == [
        ("Ana Lima", "👍🏽", False, boosted.at),
        ("Ben Okafor", "✅", True, boosted.at),
    ]
    assert sum("/boosts/" in line for line in r.server.requests) == 2


async def test_a_boost_waits_out_a_rate_limit_but_its_own_error_stops_nothing(pipeline):
    r, question = pipeline, await put_question(pipeline)
    broken = r.account.boost(question, r.ben, "👎")
    r.account.boost(question, r.ana, "👍")
    r.clock.advance(30)
    r.server.fail("boosts", 429, headers={"Retry-After": "5"})
    with pytest.raises(Throttled):
        await r.chat.listen(r.feed)
    r.server.fail("boosts", 500)

    await r.catch_up()

    assert [boost.emoji for boost in of_kind(r, Reaction)] == ["👍"]
    assert [message_id for _, message_id, _ in r.feed.skipped] == [str(broken.id)]


async def test_a_reply_names_the_line_that_it_points_at(pipeline):
    r = pipeline
    line = r.account.line(r.project, r.ben, "The export is broken").recording
    r.account.line(r.project, r.ana, f"{r.bot.tag} fix this", original_id=line.id)
    r.account.line(r.project, r.ana, f"{r.bot.tag} and more")
    reply, plain = await r.requests()

    target = await r.chat.replied_to(address_of(reply), reply.reply_to)

    assert (target.sender_name, target.text) == ("Ben Okafor", "The export is broken")
    assert (target.message_id, plain.reply_to) == (reply.reply_to, None)
    line.status = "trashed"
    assert await r.chat.replied_to(address_of(reply), reply.reply_to) is None
    del r.account.recordings[line.id]
    assert await r.chat.replied_to(address_of(reply), reply.reply_to) is None


@pytest.mark.parametrize(("for_clients", "seen"), [(False, ["second", "third"]), (True, [])])
async def test_a_projects_last_messages_are_its_campfires(pipeline, for_clients, seen):
    r = pipeline
    for words in ("first", "second", "third"):
        r.account.line(r.project, r.ben, words)
    r.clock.advance(1)
    r.mention().recording.extras = {"visible_to_clients": for_clients}
    (asked,) = await r.requests()
    r.account.line(r.project, r.ben, "afterwards")

    assert [m.text for m in await r.chat.channel_history(address_of(asked), 2)] == seen


async def test_a_text_is_addressed_to_whoever_opens_it_after_a_quotation(pipeline):
    ben, bot = pipeline.ben, pipeline.bot

    assert richtext.addressee(f"<blockquote>{bot.tag} hi</blockquote><p>{ben.tag}") == str(ben.id)
    assert richtext.addressee(f"<blockquote>hi</blockquote>Ask {ben.tag}") is None
    assert richtext.addressee(f"Ask <blockquote>hi</blockquote>{ben.tag}") is None
