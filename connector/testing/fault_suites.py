"""The suites for when things go wrong. They hold an adapter to five rules:

1. Nothing that one person sends, and no one channel's error, stops a chat.
2. Nothing waits for ever: a call ends, and its error says whether to try again.
3. A post that is reported as made can be seen by a reader.
4. What a reader sees in a message reaches the agent, or is named as unread.
5. Cost follows size.

What can be checked with no more than a person's words is in `ChatSuite`, for every chat. The suites
here need a `World` that can also cause the fault.
"""

import asyncio
from contextlib import suppress

import pytest

from connector.ports import Edits, Refused, Unavailable
from connector.testing.chat_suite import Suite
from connector.testing.feed import address_of
from connector.testing.harness import ChatHarness


class NonsenseSuite(Suite):
    """For a chat whose feed can hold an event that makes no sense. It uses `say_nonsense`."""

    async def test_nonsense_is_reported_and_what_follows_it_is_heard(
        self, harness: ChatHarness
    ) -> None:
        await harness.ask()
        await harness.world.say_nonsense()
        missed = await harness.world.say("Said while it was down")

        async with harness.listening():
            await harness.heard(missed)
            await harness.feed.until(lambda: harness.feed.skipped)
            await harness.world.say_nonsense()
            live = await harness.heard(await harness.world.say("Said while it listens"))

        assert live.text == "Said while it listens"
        assert harness.feed.skipped[0][0] == harness.world.channel


class BrokenChannelSuite(Suite):
    """For a chat that reads each channel by itself. It uses `add_broken_channel`."""

    async def test_a_channel_that_cannot_be_read_is_reported_and_stops_no_other(
        self, harness: ChatHarness
    ) -> None:
        await harness.ask()
        broken = await harness.world.add_broken_channel()
        missed = await harness.world.say("Said while it was down")

        async with harness.listening():
            await harness.heard(missed)
            await harness.feed.until(lambda: harness.feed.channel_errors)
            await harness.heard(await harness.world.say("Said while it listens"))

        assert harness.feed.channel_errors.keys() == {broken}


class OutageSuite(Suite):
    """For a chat that is reached over a network. It uses `go_away`, `come_back`, `remove_bot`."""

    async def test_in_an_outage_each_call_ends_and_may_be_tried_again(
        self, harness: ChatHarness
    ) -> None:
        chat, opening = harness.chat, await harness.ask()
        asked = await harness.ask(thread=opening.thread)
        post = harness.post(asked, "Done")

        await harness.world.go_away()
        try:
            async with asyncio.timeout(60):
                with pytest.raises(Unavailable):
                    await chat.send(post)
                with pytest.raises(Unavailable):
                    await chat.history(address_of(asked), 50)
        finally:
            await harness.world.come_back()

        if await chat.find(post) is None:
            await chat.send(post)
        assert await harness.texts() == ["Done"]

    async def test_a_search_that_is_forbidden_does_not_refuse_the_post(
        self, harness: ChatHarness
    ) -> None:
        post = harness.post(await harness.ask(), "Done")
        sent = await harness.chat.send(post)
        await harness.restart()
        await harness.world.remove_bot()

        found = None
        with suppress(Unavailable):  # `Refused` would say that the answer is not there
            found = await harness.chat.find(post)

        assert found is None or found.message_id == sent.message_id


class DeletedPostsSuite(Suite):
    """For a chat that `Edits`, and where people can delete our posts. It uses `delete`."""

    async def test_an_edit_of_a_deleted_post_is_refused(self, harness: ChatHarness) -> None:
        asked = await harness.ask()
        sent = await harness.chat.send(harness.post(asked, "Working…"))
        (draft,) = await harness.world.posts()
        await harness.world.delete(draft)

        assert isinstance(harness.chat, Edits)
        with pytest.raises(Refused):
            await harness.chat.edit(harness.post(asked, "The answer"), sent.message_id)


class RichMessagesSuite(Suite):
    """For a chat whose messages show more than their text. It uses `say_richly`."""

    async def test_words_outside_the_text_reach_the_agent(self, harness: ChatHarness) -> None:
        async with harness.listening():
            message = await harness.heard(await harness.world.say_richly("Which is low?", "bolts"))

        assert message.addressed
        assert "Which is low?" in message.text
        assert "bolts" in message.text
