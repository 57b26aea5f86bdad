"""The chat port's behaviour suite: what `connector.ports` promises, checked on every adapter."""

from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from itertools import count

import pytest

from connector import plugins
from connector.ports import (
    Address,
    ChatContext,
    Clock,
    File,
    Inspects,
    Post,
    Refused,
    Signal,
    TooLarge,
)
from tests.support.basecamp import trust_no_authority
from tests.support.feed import MemoryFeed, MemoryNotes, address_of

REMOTE = ["basecamp", "matrix", "slack"]
every_chat = pytest.mark.parametrize("bench", [*REMOTE, "local"], indirect=True)
remote_chats = pytest.mark.parametrize("bench", REMOTE, indirect=True)


class Bench:
    """A world, an adapter on it, and all that would outlast a restart."""

    def __init__(self, world, folder):
        self.world = world
        self.feed = MemoryFeed(allowed=[world.people["ana"]])
        self._notes = MemoryNotes()
        self._folder = folder
        self._keys = count()
        self.chat = self._open()

    def _open(self):
        name = self.world.name
        if name == "local":
            return self.world.open_chat()
        plugin = plugins.chats.load(name)
        return plugin.open(
            plugin.settings(**self.world.settings), ChatContext(self._notes, Clock(), self._folder)
        )

    async def restart(self):
        await self.chat.aclose()
        self.chat = self._open()

    def listening(self):
        return self.feed.listening_to(self.chat)

    def heard_ids(self):
        """In order of first arrival. The bot may be in other channels too."""
        here = (m for m in self.feed.messages if m.channel == self.world.channel)
        return list(dict.fromkeys(m.message_id for m in here))

    async def heard(self, said):
        """The whole message, once the feed has brought it."""
        await self.feed.until(lambda: said.message_id in self.heard_ids())
        message = next(m for m in self.feed.messages if m.message_id == said.message_id)
        return await self.chat.look_up(message) if message.pointer else message

    async def ask(self, text="What changed?", **how):
        async with self.listening():
            return await self.heard(await self.world.say(text, **how))

    def post(self, to, text, **more):
        to = to if isinstance(to, Address) else address_of(to)
        key = f"{self._folder.name}-{next(self._keys)}"
        return Post(to=to, key=key, text=text, created_at=Clock().now(), **more)

    async def texts(self):
        return [post.text.strip() for post in await self.world.posts()]


@pytest.fixture
async def bench(request, tmp_path, monkeypatch):
    trust_no_authority(monkeypatch, tmp_path)
    name = request.param
    needs = [request.getfixturevalue("synapse")] if name == "matrix" else []
    open_world = getattr(import_module(f"tests.support.{name}"), f"{name}_world")
    async with AsyncExitStack() as stack:
        bench = Bench(await stack.enter_async_context(open_world(*needs)), tmp_path)
        stack.push_async_callback(lambda: bench.chat.aclose())
        yield bench


# Reading


@every_chat
async def test_a_mention_arrives_whole_and_without_the_bots_name(bench):
    async with bench.listening():
        said = await bench.world.say("Why is the build red?")
        message = await bench.heard(said)

    assert (message.channel, message.thread) == (said.channel, said.thread)
    assert message.message_id == said.message_id
    assert message.text == "Why is the build red?"
    assert message.sender == bench.world.people["ana"]
    assert message.sender_name
    assert message.addressed
    assert not (message.from_bot or message.ours or message.pointer)
    assert abs(message.made_at - Clock().now()) < timedelta(minutes=5)


@remote_chats
async def test_unaddressed_words_and_strangers_are_handed_in_but_not_our_own(bench):
    async with bench.listening():
        asked = await bench.heard(await bench.world.say("Deploy it"))
        await bench.chat.send(bench.post(asked, "May I?"))
        plain = await bench.heard(await bench.world.say("yes", thread=asked.thread, mention=False))
        other = await bench.heard(await bench.world.say("Me too", by="ben", thread=asked.thread))

    assert (plain.text, plain.thread, plain.addressed) == ("yes", asked.thread, False)
    assert (other.sender, other.addressed) == (bench.world.people["ben"], True)
    assert not plain.opens_thread
    assert bench.heard_ids() == [asked.message_id, plain.message_id, other.message_id]


@remote_chats
async def test_the_first_run_starts_at_the_present(bench):
    await bench.world.say("From before the install")

    new = await bench.ask()

    assert bench.heard_ids() == [new.message_id]


@every_chat
async def test_what_was_said_while_we_were_down_is_caught_up(bench):
    earlier = await bench.ask()
    await bench.restart()
    in_old_thread = await bench.world.say("In the old thread", thread=earlier.thread)
    in_new_thread = await bench.world.say("In a new thread")

    async with bench.listening():
        caught = [await bench.heard(in_old_thread), await bench.heard(in_new_thread)]

    assert [(m.text, m.thread, m.addressed) for m in caught] == [
        ("In the old thread", earlier.thread, True),
        ("In a new thread", in_new_thread.thread, True),
    ]


@every_chat
async def test_reading_again_from_an_old_checkpoint_repeats_the_same_message(bench):
    async with bench.listening():
        checkpoint = bench.feed.checkpoint
        said = await bench.world.say("Only once, please")
        first = await bench.heard(said)
    await bench.restart()
    bench.feed.checkpoint = checkpoint
    bench.feed.events.clear()

    async with bench.listening():
        again = await bench.heard(said)

    assert bench.heard_ids() == [said.message_id]
    assert (again.thread, again.text, again.made_at) == (first.thread, first.text, first.made_at)


@every_chat
async def test_history_is_the_thread_before_the_message_with_its_opening_first(bench):
    world = bench.world
    async with bench.listening():
        opening = await bench.heard(await world.say("Opening"))
        await world.say("Elsewhere")
        await world.say("Second", by="ben", thread=opening.thread)
        await bench.chat.send(bench.post(opening, "Third"))
        await world.say("Fourth", thread=opening.thread)
        asked = await bench.heard(await world.say("Sum it up", thread=opening.thread))
        await world.say("Afterwards", thread=opening.thread)

    whole = await bench.chat.history(address_of(asked), 50)
    cut = [m.text for m in await bench.chat.history(address_of(asked), 2)]

    assert [(m.text, m.ours) for m in whole] == [
        ("Opening", False),
        ("Second", False),
        ("Third", True),
        ("Fourth", False),
    ]
    assert whole[1].sender == world.people["ben"]
    assert cut in (["Opening", "Fourth"], ["Opening", "Third", "Fourth"])


# Writing


@every_chat
async def test_a_post_whose_outcome_was_lost_ends_up_in_its_thread_once(bench):
    asked = await bench.ask()
    post = bench.post(asked, "Done", expects_reply=True)
    assert await bench.chat.find(post) is None
    sent = await bench.chat.send(post)
    await bench.restart()

    revised = replace(post, text="Done at last")  # a draft may get new words meanwhile
    again = await bench.chat.find(revised) or await bench.chat.send(revised)

    assert again.message_id == sent.message_id
    assert sent.made_at >= asked.made_at
    assert again.made_at == sent.made_at
    assert [(p.thread, p.message_id) for p in await bench.world.posts()] == [
        (asked.thread, sent.message_id)
    ]

    same_words = bench.post(asked, "Done", claimed=frozenset([sent.message_id]))
    assert await bench.chat.find(same_words) is None
    assert (await bench.chat.send(same_words)).message_id != sent.message_id


@every_chat
async def test_a_long_answer_arrives_whole_and_in_order(bench):
    asked = await bench.ask()
    lines = [f"line{n:04} {'x' * 60}" for n in range(1000)]
    parts = bench.chat.split("\n".join(["Here it is:", "", "```", *lines, "```"]))

    for part in parts:
        await bench.chat.send(bench.post(asked, part))

    assert all(part.count("```") % 2 == 0 for part in parts)
    words = " ".join(await bench.texts()).split()
    assert [w for w in words if w.startswith("line")] == [line.split()[0] for line in lines]


@remote_chats
async def test_only_a_post_that_means_to_pings_anyone(bench):
    asked = await bench.ask()
    ana = bench.world.people["ana"]
    loud = f"@room @here <!channel> <@{ana}> {ana} <script>alert(1)</script> end"

    await bench.chat.send(bench.post(asked, loud))
    await bench.chat.send(bench.post(asked, "Finished", notify=True))

    quiet, meant = await bench.world.posts()
    assert quiet.pings == ()
    assert "<script>alert(1)</script> end" in quiet.text
    assert set(meant.pings) == {ana}


@every_chat
async def test_an_edit_replaces_the_words_and_adds_no_post(bench):
    asked = await bench.ask()
    sent = await bench.chat.send(bench.post(asked, "Half an ans"))

    await bench.chat.edit(bench.post(asked, "A whole answer"), sent.message_id)

    assert await bench.texts() == ["A whole answer"]


@remote_chats
async def test_reacting_twice_leaves_one_mark(bench):
    async with bench.listening():
        said = await bench.world.say("Take your time")
        asked = await bench.heard(said)

    await bench.chat.react(address_of(asked), Signal.WORKING)
    await bench.restart()
    await bench.chat.react(address_of(asked), Signal.WORKING)

    assert len(await bench.world.reactions(said)) == 1


@remote_chats
async def test_a_scheduled_prompt_is_answered_in_the_channel_itself(bench):
    nobody = Address(bench.world.channel, None, "schedule:daily", "schedule", {})

    await bench.chat.send(bench.post(nobody, "Good morning"))

    assert [(p.thread, p.text.strip()) for p in await bench.world.posts()] == [
        (None, "Good morning")
    ]


@remote_chats
async def test_a_post_to_a_channel_that_the_bot_has_left_is_refused_for_good(bench):
    asked = await bench.ask()
    await bench.world.remove_bot()

    with pytest.raises(Refused):
        await bench.chat.send(bench.post(asked, "Too late"))


# Files


@remote_chats
async def test_a_file_comes_in_within_the_limit_and_one_goes_out_once(bench):
    content = bytes(range(256))
    asked = await bench.ask("Read this", file=("core.bin", content))

    (attachment,) = asked.attachments

    assert attachment.name == "core.bin"
    assert await bench.chat.download(attachment, len(content)) == content
    with pytest.raises(TooLarge):
        await bench.chat.download(attachment, len(content) - 1)

    post = bench.post(asked, "fix.patch", file=File("fix.patch", b"+ the fix\n"))
    assert await bench.chat.find(post) is None
    await bench.chat.send(post)
    await bench.restart()

    if await bench.chat.find(post) is None:
        await bench.chat.send(post)

    assert [(p.thread, p.file) for p in await bench.world.posts()] == [
        (asked.thread, b"+ the fix\n")
    ]


# Set-up


@remote_chats
async def test_doctor_and_init_can_ask_who_is_who(bench):
    chat, people = bench.chat, bench.world.people
    assert isinstance(chat, Inspects)

    ana = await chat.person(people["ana"])

    assert ana.id == people["ana"]
    assert ana.id in [person.id for person in await chat.search_people(ana.name)]
    assert (await chat.whoami()).id not in (people["ana"], people["ben"])
    assert [finding for finding in await chat.check() if not finding.ok] == []
    assert abs(await chat.server_time() - Clock().now()) < timedelta(minutes=5)
