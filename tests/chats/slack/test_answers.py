"""The adapter under the whole pipeline, for what only the two together can show."""

import pytest

from tests.support.process import eventually
from tests.support.slack.workspace import BOT
from tests.support.steps import CHAT, allow


@pytest.fixture
async def connector(chat, pipeline, world, server):
    pipeline.chats = {CHAT: chat}
    await pipeline.start(allow=allow(world.people["ana"]))
    await server.until(lambda: server.sockets.open)
    return pipeline


async def shown(world, count):
    async def texts():
        posts = [post.text for post in await world.posts(world.channel)]
        return posts if len(posts) >= count else None

    return await eventually(texts)


async def test_two_threads_of_a_direct_chat_share_no_words_and_no_transcript(connector, world):
    world.channel = world.workspace.add_channel("im")
    threads = [(await world.say(word, mention=False)).thread for word in ("apple", "pear")]
    await shown(world, 2)
    for count, thread in enumerate(threads, 3):
        await world.say("Which word?", thread=thread, mention=False)
        await shown(world, count)

    calls = connector.agent.calls
    for word, other, later in (("apple", "pear", calls[2]), ("pear", "apple", calls[3])):
        (first,) = [call for call in calls if call.text == word]
        assert first.transcript is None
        assert later.transcript.id == f"transcript-{calls.index(first) + 1}"
        assert other not in first.prompt + later.prompt


async def test_edits_repeats_and_a_restart_bring_no_second_answer(connector, world, server, clock):
    said = await world.say("Look", mention=False)
    clock.advance(2)
    world.workspace.edit(said.channel, said.message_id, text=f"<@{BOT}> Look")
    await shown(world, 1)

    world.workspace.edit(said.channel, said.message_id, text=f"<@{BOT}> Look, please")
    for event in list(server.sockets.events):
        server.sockets.publish(event, first_attempt=2)
    await server.until(lambda: len(server.sockets.acknowledged) == len(server.sockets.events))
    await eventually(lambda: connector.steps.posts()[0].due_at is None)
    await connector.crash()
    await server.until(lambda: not server.sockets.open)
    await world.say("Swept")  # the sweep that finds this reads the first again
    await connector.start()

    assert await shown(world, 2) == ["re: Look", "re: Swept"]
    assert (await world.posts())[0].thread == said.thread
    assert (len(connector.steps.requests()), len(connector.agent.calls)) == (2, 2)
