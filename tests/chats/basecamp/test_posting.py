"""Comments, lines, boosts and files."""

import re
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest
import respx

from connector.chats.basecamp.posting import IN_FLIGHT
from connector.chats.basecamp.rendering import to_html
from connector.ports import File, Refused, Signal, SignInRefused, Throttled, Unavailable
from connector.testing import FakeClock, address_of

pytestmark = pytest.mark.slow


async def ask(pipeline, where="comment"):
    if where == "comment":
        pipeline.mention()
    else:
        pipeline.account.line(pipeline.project, pipeline.ana, pipeline.bot.tag)
    (asked,) = await pipeline.requests()
    return asked


@pytest.mark.parametrize("where", ["comment", "campfire"])
@pytest.mark.parametrize("file", [None, File("a.txt", b"abc")], ids=["words", "file"])
async def test_a_post_that_landed_unheard_appears_once_even_days_later(user, where, file):
    user.account.keeps_empty_links = False
    post = user.post(await ask(user, where), "**Done** & `a < b`\n\n- one\n- two", file=file)
    user.server.lose_response("POST .*(comments|lines|uploads)")
    with pytest.raises(Unavailable):
        await user.chat.send(post)

    for pause in (0, 2 * 86400):
        user.clock.advance(pause)
        sent = await user.chat.find(post) or await user.chat.send(post)
        assert [p.message_id for p in await user.world.posts()] == [sent.message_id]


@pytest.mark.parametrize("where", ["comment", "campfire"])
async def test_a_post_is_found_by_its_key_even_if_it_has_new_words_by_now(user, where):
    asked = await ask(user, where)
    draft = user.post(asked, "Half an ans")
    sent = await user.chat.send(draft)

    assert await user.chat.find(replace(draft, text="A whole answer")) == sent
    assert await user.chat.find(user.post(asked, "Half an ans")) is None


async def test_a_line_that_is_sent_again_unlooked_for_is_still_one_line(user):
    post = user.post(await ask(user, "campfire"), "Done")

    assert await user.chat.send(post) == await user.chat.send(post)


async def test_an_older_claimed_different_or_foreign_comment_is_not_our_post(user):
    user.account.keeps_empty_links = False
    asked = await ask(user)
    await user.chat.send(user.post(asked, "Done"))
    user.clock.advance(600)
    claimed = await user.chat.send(user.post(asked, "Done"))
    post = user.post(asked, "Done", claimed=frozenset([claimed.message_id]))
    await user.chat.send(user.post(asked, "Not done"))
    await user.world.say("Done", thread=asked.thread, mention=False)

    assert await user.chat.find(post) is None


async def test_our_comment_is_found_in_a_long_thread_though_our_clock_is_ahead(user):
    asked = await ask(user)
    for _ in range(20):
        await user.world.say("chatter", thread=asked.thread, mention=False)
    post = user.post(asked, "Done", notify=True)
    sent = await user.chat.send(post)
    ahead = FakeClock(user.clock.now() + timedelta(hours=1))

    assert await user.open(clock=ahead).find(replace(post, created_at=ahead.now())) == sent


async def test_our_comment_is_found_though_our_clock_was_set_back_since(user):
    asked = await ask(user)
    post = user.post(asked, "Done", asked_at=asked.made_at)
    sent = await user.chat.send(post)
    user.clock.advance(3600)

    assert (
        await user.chat.find(replace(post, created_at=user.clock.now() + timedelta(hours=2)))
        == sent
    )


async def test_a_campfire_answer_quotes_the_question_unless_that_is_gone(pipeline):
    asked = await ask(pipeline, "campfire")
    (question,) = pipeline.account.replies_to(pipeline.project.campfire)
    await pipeline.chat.send(pipeline.post(asked, "First"))
    question.status = "trashed"
    second = await pipeline.chat.send(pipeline.post(asked, "Second"))
    await pipeline.chat.edit(pipeline.post(asked, "Second, edited"), second.message_id)

    lines = pipeline.account.replies_to(pipeline.project.campfire)
    assert [line.original_id for line in lines] == [question.id, None]
    assert [p.text for p in await pipeline.world.posts()] == ["First", "Second, edited"]


async def test_a_refused_line_may_be_in_flight_at_first_and_is_then_refused_for_good(pipeline):
    post = pipeline.post(await ask(pipeline, "campfire"), "Done")
    pipeline.server.fail("POST .*lines", 422, times=4)

    with pytest.raises(Unavailable):
        await pipeline.chat.send(post)
    pipeline.clock.advance(IN_FLIGHT)
    with pytest.raises(Refused):
        await pipeline.chat.send(post)


@pytest.mark.parametrize("where", ["comment", "campfire"])
async def test_where_an_agent_may_not_mention_the_words_go_without(pipeline, where):
    pipeline.server.resources.agents_may_mention = False

    await pipeline.chat.send(pipeline.post(await ask(pipeline, where), "Finished", notify=True))

    assert [(p.text, p.pings) for p in await pipeline.world.posts()] == [("Finished", ())]


async def test_markup_in_an_answer_is_only_text(user):
    text = f"{user.ben.tag} <script>x()</script> [a](javascript:x()) ![b](https://example.org/b)"

    sent = await user.chat.send(user.post(await ask(user), text))

    stored = user.account.recordings[int(sent.message_id)]
    assert stored.mentioned == set()
    assert "&lt;script&gt;x()" in stored.content
    assert 'href="javascript' not in stored.content
    assert "<img" not in stored.content


async def test_each_failure_of_a_send_is_one_try_and_names_its_kind(user):
    post = user.post(await ask(user), "Done")
    faults = [
        (httpx.Response(429, headers={"Retry-After": "9"}), Throttled),
        (httpx.Response(503), Unavailable),
        (httpx.ReadTimeout("slow"), Unavailable),
        (httpx.Response(201, text="<html>"), Unavailable),
        (httpx.Response(403), Refused),
        (httpx.Response(507), Refused),
    ]
    with respx.mock() as http:
        route = http.post(path__regex="comments").mock(side_effect=[fault for fault, _ in faults])
        for tries, (_, kind) in enumerate(faults, 1):
            with pytest.raises(kind) as raised:
                await user.chat.send(post)
            assert (type(raised.value) is Throttled, route.call_count) == (kind is Throttled, tries)
            user.clock.advance(9)


async def test_a_read_only_agent_is_told_so_and_its_answer_is_not_given_up(pipeline):
    post = pipeline.post(await ask(pipeline), "Done")
    pipeline.server.logins.scope = "read"
    chat = pipeline.open()

    with pytest.raises(SignInRefused, match="may only read"):
        await chat.listen(pipeline.feed)
    with pytest.raises(SignInRefused, match="may only read"):
        await chat.send(post)
    assert [f.check for f in await chat.check() if not f.ok] == ["scope"]


async def test_one_rate_limit_holds_back_every_call(user):
    post = user.post(await ask(user), "Done")
    user.mention()
    (pointer,) = await user.catch_up()
    user.server.fail("messages", 429, headers={"Retry-After": "20"})
    with pytest.raises(Throttled):
        await user.chat.look_up(pointer)
    user.clock.advance(15)
    user.server.requests.clear()

    for call in (user.chat.look_up(pointer), user.chat.send(post), user.chat.listen(user.feed)):
        with pytest.raises(Throttled) as raised:
            await call
        assert raised.value.retry_after == 5

    assert user.server.requests == []
    user.clock.advance(5)
    assert await user.chat.look_up(pointer)


@pytest.mark.parametrize("where", ["comment", "campfire"])
async def test_an_edit_of_a_post_in_the_trash_is_refused(user, where):
    post = user.post(await ask(user, where), "Working…")
    sent = await user.chat.send(post)
    user.account.recordings[int(sent.message_id)].status = "trashed"

    with pytest.raises(Refused, match="trash"):
        await user.chat.edit(post, sent.message_id)


async def test_a_comment_that_lands_in_the_trash_is_no_answer(user):
    asked = await ask(user)
    user.account.recordings[int(asked.thread)].status = "trashed"

    with pytest.raises(Refused, match="trash"):
        await user.chat.send(user.post(asked, "Done"))


@pytest.mark.parametrize("where", ["comment", "campfire"])
async def test_a_files_name_may_be_in_any_script(user, where):
    await user.chat.send(user.post(await ask(user, where), "", file=File("बिक्री & co.csv", b"1")))

    assert [blob.name for blob in user.account.blobs.values()] == ["बिक्री & co.csv"]


async def test_paragraphs_are_set_apart_and_an_address_is_a_link(user):
    sent = await user.chat.send(user.post(await ask(user), "One.\n\nSee https://example.org/a."))

    stored = user.account.recordings[int(sent.message_id)].content
    assert "<p>One.</p>\n<p><br/></p><p>See " in stored
    assert '<a href="https://example.org/a">https://example.org/a</a>.</p>' in stored


@pytest.mark.parametrize(
    ("markdown", "links"),
    [
        (
            "(https://a.example/x_(y)), https://b.example?c&d!",
            ["a.example/x_(y)", "b.example?c&amp;d"],
        ),
        ("`https://a.example` [https://b.example](https://c.example)", ["c.example"]),
        ('"https://a.example"onclick="x"', ["a.example"]),
    ],
)
def test_a_link_ends_with_its_address_and_code_has_none(markdown, links):
    assert re.findall('<a href="https://([^"]*)">', to_html(markdown)) == links


async def test_one_boost_shows_waiting_and_then_working(pipeline):
    event = pipeline.mention()
    (asked,) = await pipeline.requests()
    event.recording.boosts.append({"id": 1, "content": "👀", "booster": pipeline.ben})

    await pipeline.chat.react(address_of(asked), Signal.WAITING)
    assert [boost["content"] for boost in event.recording.boosts] == ["👀", "⏳"]
    await pipeline.chat.react(address_of(asked), Signal.WORKING)
    assert [boost["content"] for boost in event.recording.boosts] == ["👀", "👀"]


async def test_a_page_in_place_of_a_file_is_not_passed_off_as_it(pipeline):
    await pipeline.world.say("Read this", file=("notes.txt", b"notes"))
    (asked,) = await pipeline.requests()
    pipeline.server.fail("/storage/", 200, text="<html>Sign in</html>")

    with pytest.raises(Refused):
        await pipeline.chat.download(asked.attachments[0], 1000)
