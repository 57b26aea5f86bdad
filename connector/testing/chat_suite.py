"""The chat port's behaviour suites: what `connector.ports` promises, checked on any adapter.

Subclass `ChatSuite`, and each other suite that fits the chat, and give the class a `world` fixture.
"""

import tracemalloc
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
import pytest_asyncio

from connector import plugins
from connector.ports import (
    Address,
    CarriesFiles,
    Chat,
    ChatContext,
    Clock,
    Edits,
    File,
    Inspects,
    ListsChannels,
    Reacts,
    Refused,
    Signal,
    TooLarge,
)
from connector.testing.feed import MemoryNotes, address_of
from connector.testing.harness import ChatHarness
from connector.testing.world import World

# Each of these has stalled or broken some parser.
_AWKWARD = [
    "<soup>x</soup> <!-- <![CDATA[ &#99999999999; </p>",
    '<ol start="999999999"><li>' * 100,
    "> " * 500 + "[" * 500 + "*_`" * 200,
    "\u202e\u200b\ufeff\U0010ffff %s {0} \\",
]


@pytest.mark.asyncio
class Suite:
    """The fixtures that every chat suite uses."""

    def open_chat(self, world: World, context: ChatContext) -> Chat:
        """Open the installed plug-in. Override this to test an adapter that is not installed."""
        plugin = plugins.chats.load(world.name)
        return plugin.open(plugin.settings.model_validate(world.settings), context)

    @pytest_asyncio.fixture
    async def harness(self, world: World, tmp_path: Path) -> AsyncIterator[ChatHarness]:
        context = ChatContext(MemoryNotes(), Clock(), tmp_path / "chats" / world.name)
        harness = ChatHarness(world, lambda: self.open_chat(world, context))
        yield harness
        await harness.chat.aclose()


class ChatSuite(Suite):
    """What every chat must do."""

    async def test_a_mention_arrives_whole_and_without_the_bots_name(
        self, harness: ChatHarness
    ) -> None:
        async with harness.listening():
            said = await harness.world.say("Why is the build red?")
            message = await harness.heard(said)

        assert (message.channel, message.thread) == (said.channel, said.thread)
        assert message.message_id == said.message_id
        assert message.text == "Why is the build red?"
        assert message.sender == harness.world.people["ana"]
        assert message.sender_name
        assert message.addressed
        assert not (message.from_bot or message.ours or message.pointer)
        assert abs(message.made_at - Clock().now()) < timedelta(minutes=5)

    async def test_what_was_said_while_we_were_down_is_caught_up(
        self, harness: ChatHarness
    ) -> None:
        await harness.ask()
        await harness.restart()
        said = await harness.world.say("In a new thread")

        async with harness.listening():
            caught = await harness.heard(said)

        assert (caught.text, caught.thread) == ("In a new thread", said.thread)
        assert caught.addressed

    async def test_reading_again_from_an_old_checkpoint_repeats_the_same_message(
        self, harness: ChatHarness
    ) -> None:
        async with harness.listening():
            checkpoint = harness.feed.checkpoint
            said = await harness.world.say("Only once, please")
            first = await harness.heard(said)
        await harness.restart()
        harness.feed.checkpoint = checkpoint
        harness.feed.events.clear()

        async with harness.listening():
            again = await harness.heard(said)

        assert harness.heard_ids() == [said.message_id]
        assert (again.thread, again.text, again.made_at) == (
            first.thread,
            first.text,
            first.made_at,
        )

    async def test_a_post_whose_outcome_was_lost_ends_up_in_its_thread_once(
        self, harness: ChatHarness
    ) -> None:
        asked = await harness.ask()
        post = harness.post(asked, "Done", expects_reply=True)
        assert await harness.chat.find(post) is None
        sent = await harness.chat.send(post)
        await harness.restart()

        revised = replace(post, text="Done at last")  # a draft may get new words meanwhile
        again = await harness.chat.find(revised) or await harness.chat.send(revised)

        assert again.message_id == sent.message_id
        assert sent.made_at is not None
        assert sent.made_at >= asked.made_at
        assert again.made_at == sent.made_at
        assert [(p.thread, p.message_id) for p in await harness.world.posts()] == [
            (asked.thread, sent.message_id)
        ]

        same_words = harness.post(asked, "Done", claimed=frozenset([sent.message_id]))
        assert await harness.chat.find(same_words) is None
        assert (await harness.chat.send(same_words)).message_id != sent.message_id

    async def test_a_long_answer_arrives_whole_and_in_order(self, harness: ChatHarness) -> None:
        asked = await harness.ask()
        lines = [f"line{n:04} {'x' * 60}" for n in range(1000)]
        parts = harness.chat.split("\n".join(["Here it is:", "", "```", *lines, "```"]))

        for part in parts:
            await harness.chat.send(harness.post(asked, part))

        assert all(part.count("```") % 2 == 0 for part in parts)
        words = " ".join(await harness.texts()).split()
        assert [w for w in words if w.startswith("line")] == [line.split()[0] for line in lines]

    async def test_no_words_keep_the_next_mention_from_being_heard(
        self, harness: ChatHarness
    ) -> None:
        async with harness.listening():
            awkward = [await harness.world.say(f"{text} end") for text in _AWKWARD]
            plain = await harness.heard(await harness.world.say("Still there?"))
            heard = [await harness.heard(said) for said in awkward]

        assert plain.text == "Still there?"
        assert all(message.addressed and "end" in message.text for message in heard)

    async def test_each_part_of_a_long_table_has_its_heading(self, harness: ChatHarness) -> None:
        heading = "| Part | Left |\n|---|---|\n"
        rows = [f"| part{n:04} | {'x' * 60} |" for n in range(400)]

        parts = harness.chat.split(heading + "\n".join(rows))

        assert all(part.startswith(heading) for part in parts)
        assert [row for part in parts for row in part.splitlines()[2:]] == rows

    async def test_a_split_takes_room_in_proportion_to_the_text(self, harness: ChatHarness) -> None:
        wide_table = "|a" * 100 + "|\n" + "|-" * 100 + "|\n" + "|b|\n" * 500
        harness.chat.split(wide_table[:500])  # so that what it imports is not counted

        tracemalloc.start()
        try:
            parts = harness.chat.split(wide_table)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

        assert "".join(parts).count("|b|") == 500
        assert sum(map(len, parts)) < 5 * len(wide_table)
        assert peak < 10_000_000  # padding each row to 100 cells takes several times that


class ThreadsSuite(Suite):
    """For a chat where people can reply in a thread. It uses `say(by=…, thread=…)`."""

    async def test_old_threads_are_caught_up_too(self, harness: ChatHarness) -> None:
        earlier = await harness.ask()
        await harness.restart()
        in_old_thread = await harness.world.say("In the old thread", thread=earlier.thread)
        in_new_thread = await harness.world.say("In a new thread")

        async with harness.listening():
            caught = [await harness.heard(in_old_thread), await harness.heard(in_new_thread)]

        assert [(m.text, m.thread, m.addressed) for m in caught] == [
            ("In the old thread", earlier.thread, True),
            ("In a new thread", in_new_thread.thread, True),
        ]

    async def test_history_is_the_thread_before_the_message_with_its_opening_first(
        self, harness: ChatHarness
    ) -> None:
        world = harness.world
        async with harness.listening():
            opening = await harness.heard(await world.say("Opening"))
            await world.say("Elsewhere")
            await world.say("Second", by="ben", thread=opening.thread)
            await harness.chat.send(harness.post(opening, "Third"))
            await world.say("Fourth", thread=opening.thread)
            asked = await harness.heard(await world.say("Sum it up", thread=opening.thread))
            await world.say("Afterwards", thread=opening.thread)

        whole = await harness.chat.history(address_of(asked), 50)
        cut = [m.text for m in await harness.chat.history(address_of(asked), 2)]

        assert [(m.text, m.ours) for m in whole] == [
            ("Opening", False),
            ("Second", False),
            ("Third", True),
            ("Fourth", False),
        ]
        assert whole[1].sender == world.people["ben"]
        assert cut in (["Opening", "Fourth"], ["Opening", "Third", "Fourth"])


class RemoteChatSuite(Suite):
    """For a chat that people also use among themselves. It uses `mention` and `remove_bot`."""

    async def test_unaddressed_words_and_strangers_are_handed_in_but_not_our_own(
        self, harness: ChatHarness
    ) -> None:
        async with harness.listening():
            asked = await harness.heard(await harness.world.say("Deploy it"))
            await harness.chat.send(harness.post(asked, "May I?"))
            plain = await harness.heard(
                await harness.world.say("yes", thread=asked.thread, mention=False)
            )
            other = await harness.heard(
                await harness.world.say("Me too", by="ben", thread=asked.thread)
            )

        assert (plain.text, plain.thread, plain.addressed) == ("yes", asked.thread, False)
        assert (other.sender, other.addressed) == (harness.world.people["ben"], True)
        assert not plain.opens_thread
        assert harness.heard_ids() == [asked.message_id, plain.message_id, other.message_id]

    async def test_the_first_run_starts_at_the_present(self, harness: ChatHarness) -> None:
        await harness.world.say("From before the install")

        new = await harness.ask()

        assert harness.heard_ids() == [new.message_id]

    async def test_only_a_post_that_means_to_pings_anyone(self, harness: ChatHarness) -> None:
        asked = await harness.ask()
        ana = harness.world.people["ana"]
        loud = f"@room @here <!channel> <@{ana}> {ana} <script>alert(1)</script> end"

        await harness.chat.send(harness.post(asked, loud))
        await harness.chat.send(harness.post(asked, "Finished", notify=True))

        quiet, meant = await harness.world.posts()
        assert quiet.pings == ()
        assert "<script>alert(1)</script> end" in quiet.text
        assert set(meant.pings) == {ana}

    async def test_a_scheduled_prompt_is_answered_in_the_channel_itself(
        self, harness: ChatHarness
    ) -> None:
        nobody = Address(harness.world.channel, None, "schedule:daily", "schedule", {})

        await harness.chat.send(harness.post(nobody, "Good morning"))

        assert [(p.thread, p.text.strip()) for p in await harness.world.posts()] == [
            (None, "Good morning")
        ]

    async def test_a_post_to_a_channel_that_the_bot_has_left_is_refused_for_good(
        self, harness: ChatHarness
    ) -> None:
        asked = await harness.ask()
        await harness.world.remove_bot()

        with pytest.raises(Refused):
            await harness.chat.send(harness.post(asked, "Too late"))


class EditsSuite(Suite):
    """For a chat that `Edits`."""

    async def test_an_edit_replaces_the_words_and_adds_no_post(self, harness: ChatHarness) -> None:
        asked = await harness.ask()
        sent = await harness.chat.send(harness.post(asked, "Half an ans"))

        assert isinstance(harness.chat, Edits)
        await harness.chat.edit(harness.post(asked, "A whole answer"), sent.message_id)

        assert await harness.texts() == ["A whole answer"]


class ReactsSuite(Suite):
    """For a chat that `Reacts`. It uses `reactions`."""

    async def test_reacting_twice_leaves_one_mark(self, harness: ChatHarness) -> None:
        async with harness.listening():
            said = await harness.world.say("Take your time")
            asked = await harness.heard(said)

        for _ in range(2):
            assert isinstance(harness.chat, Reacts)
            await harness.chat.react(address_of(asked), Signal.WORKING)
            await harness.restart()

        assert len(await harness.world.reactions(said)) == 1


class FilesSuite(Suite):
    """For a chat that `CarriesFiles`. It uses `say(file=…)`."""

    async def test_a_file_comes_in_within_the_limit_and_one_goes_out_once(
        self, harness: ChatHarness
    ) -> None:
        content = bytes(range(256))
        asked = await harness.ask("Read this", file=("core.bin", content))

        (attachment,) = asked.attachments

        assert isinstance(harness.chat, CarriesFiles)
        assert attachment.name == "core.bin"
        assert await harness.chat.download(attachment, len(content)) == content
        with pytest.raises(TooLarge):
            await harness.chat.download(attachment, len(content) - 1)

        post = harness.post(asked, "fix.patch", file=File("fix.patch", b"+ the fix\n"))
        assert await harness.chat.find(post) is None
        await harness.chat.send(post)
        await harness.restart()

        if await harness.chat.find(post) is None:
            await harness.chat.send(post)

        assert [(p.thread, p.file) for p in await harness.world.posts()] == [
            (asked.thread, b"+ the fix\n")
        ]

    async def test_a_files_name_may_be_in_any_script(self, harness: ChatHarness) -> None:
        asked = await harness.ask("Read this", file=("बिक्री.csv", b"1,2"))

        assert [attachment.name for attachment in asked.attachments] == ["बिक्री.csv"]


class InspectsSuite(Suite):
    """For a chat that `Inspects`."""

    async def test_doctor_and_init_can_ask_who_is_who(self, harness: ChatHarness) -> None:
        chat, people = harness.chat, harness.world.people
        assert isinstance(chat, Inspects)

        ana = await chat.person(people["ana"])

        assert ana is not None
        assert ana.id == people["ana"]
        assert ana.id in [person.id for person in await chat.search_people(ana.name)]
        assert (await chat.whoami()).id not in (people["ana"], people["ben"])
        assert [finding for finding in await chat.check() if not finding.ok] == []
        now = await chat.server_time()
        assert now is None or abs(now - Clock().now()) < timedelta(minutes=5)


class ListsChannelsSuite(Suite):
    async def test_the_bots_channel_is_listed_with_a_name(self, harness: ChatHarness) -> None:
        assert isinstance(harness.chat, ListsChannels)
        message = await harness.ask()

        name = (await harness.chat.list_channels())[message.channel]

        assert name not in ("", message.channel)
