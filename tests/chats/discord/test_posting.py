import pytest

from connector.ports import Address, File, Post, Refused, Throttled, TooLarge, Unavailable
from connector.testing import address_of
from tests.support.discord.guild import CREATE_THREADS, FORUM, PRIVATE_THREAD, SEND_IN_THREADS
from tests.support.discord.routes import MAX_FILE
from tests.support.discord.server import LOST, error, html_page, throttle

pytestmark = pytest.mark.slow


@pytest.fixture
async def asked(harness):
    return await harness.ask("Why is the build red? It was green when I left on Friday evening")


def in_channel(channel):
    return Address(channel, None, "schedule:daily", "schedule", {})


async def test_the_answer_opens_a_thread_named_after_the_request(
    world, guild, harness, asked, server
):
    server.fail("open_thread", LOST)
    post = harness.post(asked, "A flaky test")
    with pytest.raises(Unavailable):
        await harness.chat.send(post)

    await harness.chat.send(post)

    assert guild.channels[asked.thread]["name"] == "Why is the build red? It was green when I left…"
    assert [p.thread for p in await world.posts()] == [asked.message_id]


@pytest.mark.parametrize("denied", [CREATE_THREADS, SEND_IN_THREADS])
async def test_without_a_thread_the_answer_is_a_reply_in_the_channel(
    world, guild, harness, asked, denied
):
    guild.deny(world.channel, denied)
    post = harness.post(asked, "Half")

    sent = await harness.chat.send(post)

    assert await harness.chat.find(post) == sent
    await harness.chat.edit(harness.post(asked, "Whole"), sent.message_id)
    assert [(p.thread, p.text, p.pings) for p in await world.posts()] == [(None, "Whole", ())]
    assert guild.find(sent.message_id)["message_reference"]["message_id"] == asked.message_id


async def test_an_answer_never_leaves_a_private_thread(world, guild, harness):
    asked = await harness.ask(thread=guild.add_thread(world.channel, kind=PRIVATE_THREAD))
    guild.deny(world.channel, SEND_IN_THREADS)

    with pytest.raises(Refused):
        await harness.chat.send(harness.post(asked, "For this thread's eyes"))

    assert await world.posts() == []


async def test_the_nonce_keeps_a_repeated_post_single(world, guild, harness, asked):
    post = harness.post(asked, "Once")
    sent = await harness.chat.send(post)
    assert await harness.chat.send(post) == sent

    guild.delete(guild.find(sent.message_id))
    again = await harness.chat.send(post)

    assert [p.message_id for p in await world.posts()] == [again.message_id]


@pytest.mark.parametrize("scheduled", [False, True])
async def test_after_a_long_outage_our_post_is_found_and_no_copy_of_it(
    world, guild, harness, asked, clock, scheduled
):
    to = in_channel(world.channel) if scheduled else address_of(asked)
    post = Post(to=to, key="answer-0", text="Done", created_at=clock.now())
    for _ in range(120):
        await world.say("Chatter", thread=to.thread, mention=False)
    sent = await harness.chat.send(post)
    clock.advance(86_400)
    await harness.restart()
    assert await harness.chat.find(post) == sent

    ours = guild.find(sent.message_id)
    await world.say(ours["content"], thread=to.thread, mention=False)
    guild.delete(ours)

    assert await harness.chat.find(post) is None


async def test_an_edit_that_nobody_would_see_is_refused(guild, harness, asked):
    post = harness.post(asked, "Draft")
    sent = await harness.chat.send(post)
    guild.archive(asked.thread)
    with pytest.raises(Refused, match="archived"):
        await harness.chat.edit(post, sent.message_id)
    guild.delete(guild.find(sent.message_id))
    with pytest.raises(Refused, match="deleted"):
        await harness.chat.edit(post, sent.message_id)


async def test_no_role_is_pinged_and_no_edit_pings(world, harness, asked):
    loud = f"@everyone <@&123> <@{world.people['ben']}>"
    sent = await harness.chat.send(harness.post(asked, loud, notify=True))
    assert (await world.posts())[0].pings == (asked.sender,)

    await harness.chat.edit(harness.post(asked, loud, notify=True), sent.message_id)

    assert (await world.posts())[0].pings == ()


async def test_a_files_real_size_counts_and_the_token_stays_with_the_api(harness, server):
    asked = await harness.ask("Look", file=("a.csv", b"a,b"))
    (attachment,) = asked.attachments

    assert await harness.chat.download(attachment, 3) == b"a,b"
    assert "Authorization" not in server.called("download")[0].arguments

    server.guild.files[attachment.ref["id"]] = b"larger than was said"
    with pytest.raises(TooLarge):
        await harness.chat.download(attachment, 3)
    with pytest.raises(TooLarge):
        await harness.chat.send(harness.post(asked, "big", file=File("big", bytes(MAX_FILE + 1))))


async def test_a_file_is_sent_whatever_its_name(world, harness, asked):
    await harness.chat.send(harness.post(asked, "odd", file=File('naïve "a"\r\nb.txt', b"kept")))

    assert [post.file for post in await world.posts()] == [b"kept"]


async def test_a_forum_posts_history_starts_with_its_title(world, guild, harness, feed):
    forum = guild.add_channel("help", FORUM)
    thread = guild.add_thread(forum, "Export is broken")
    async with harness.listening():
        guild.post(thread, "Since Monday", world.people["ben"], id=thread)
        for number in range(150):
            guild.post(thread, f"Me too, {number}", world.people["ben"])
        await world.say("Fix it", channel=forum, thread=thread)
        await feed.until(lambda: feed.texts)

    history = await harness.chat.history(address_of(feed.messages[-1]), 120)

    assert history[0].text == "Since Monday\n\n> Title: Export is broken"
    assert [m.text for m in history[1:]] == [f"Me too, {number}" for number in range(31, 150)]


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (lambda: html_page(403), Unavailable),
        (lambda: html_page(200), Unavailable),
        (lambda: error(502), Unavailable),
        (lambda: error(403, 40333), Unavailable),
        (lambda: error(400, 200000), Refused),
        (lambda: html_page(429), Throttled),
    ],
)
async def test_each_call_is_one_try_and_says_whether_to_try_again(
    world, harness, server, response, kind
):
    server.fail("create_message", response())

    with pytest.raises(kind):
        await harness.chat.send(harness.post(in_channel(world.channel), "Hello"))

    assert len(server.calls) == 1


async def test_a_routes_limit_is_waited_out_and_never_hit(world, harness, server, clock):
    server.limits["create_message"] = 5, 5.0

    for _ in range(12):
        await harness.chat.send(harness.post(in_channel(world.channel), "Part"))

    assert ({call.status for call in server.calls}, clock.monotonic()) == ({200}, 10)


async def test_all_routes_together_stay_under_fifty_calls_a_second(harness, clock):
    for _ in range(51):
        await harness.chat.server_time()

    assert clock.monotonic() == 1


@pytest.mark.parametrize("everything", [False, True])
async def test_a_long_limit_holds_back_its_own_channel_or_all(
    world, guild, harness, server, clock, everything
):
    async def posts_to(channel):
        try:
            return bool(await harness.chat.send(harness.post(in_channel(channel), "Hello")))
        except Unavailable as limit:
            assert (isinstance(limit, Throttled), limit.retry_after) == (everything, 60)
            return False

    server.fail("create_message", throttle(60, everything=everything))
    channels = [world.channel, world.channel, guild.add_channel("other")]

    assert [await posts_to(each) for each in channels] == [False, False, not everything]
    assert len(server.calls) == 2 - everything
    clock.advance(60)
    assert await posts_to(world.channel)
