"""The suites for what a chat may tell of a conversation, beyond who said which words."""

from typing import TypeVar

from connector.ports import (
    Address,
    CarriesFiles,
    Choice,
    Edit,
    Edits,
    Reaction,
    ReadsChannel,
    ReadsReplies,
)
from connector.testing.chat_suite import Suite
from connector.testing.feed import address_of
from connector.testing.harness import ChatHarness
from connector.testing.world import BotPost

E = TypeVar("E", Edit, Reaction)

_CHOICES = (Choice("Yes", "yes"), Choice("No", "no"))


async def _first(harness: ChatHarness, kind: type[E]) -> E:
    def arrived() -> list[E]:
        events = (event for event in harness.feed.events if isinstance(event, kind))
        return [event for event in events if event.channel == harness.world.channel]

    return (await harness.feed.until(arrived))[0]


async def _put_question(harness: ChatHarness) -> BotPost:
    asked = await harness.heard(await harness.world.say("Deploy it"))
    question = harness.post(asked, "May I?", expects_reply=True, choices=_CHOICES)
    sent = await harness.chat.send(question)
    harness.feed.questions.append((question.to, sent.message_id))
    (shown,) = await harness.world.posts()
    return shown


class HearsEditsSuite(Suite):
    """For a chat that hands in an `Edit`. It uses `edit`."""

    async def test_an_edit_arrives_with_its_editor_and_its_words(
        self, harness: ChatHarness
    ) -> None:
        async with harness.listening():
            said = await harness.world.say("Roll back build 24")
            message = await harness.heard(said)
            await harness.world.edit(said, "Roll back build 42")
            edit = await _first(harness, Edit)

        assert edit.message_id in (message.message_id, message.subject)
        assert (edit.editor, edit.text) == (message.sender, "Roll back build 42")
        assert edit.made_at >= message.made_at


class HearsReactionsSuite(Suite):
    """For a chat that hands in a `Reaction` with an emoji. It uses `react`."""

    async def test_a_reaction_to_a_question_arrives(self, harness: ChatHarness) -> None:
        async with harness.listening():
            question = await _put_question(harness)
            await harness.world.react(question, "👍")
            reaction = await _first(harness, Reaction)

        assert reaction.message_id == question.message_id
        assert (reaction.sender, reaction.emoji[:1]) == (harness.world.people["ana"], "👍")
        assert reaction.sender_name
        assert not reaction.from_bot


class ButtonsSuite(Suite):
    """For a chat that shows `Post.choices`. It uses `press` and `BotPost.buttons`."""

    async def test_a_press_arrives_and_an_edit_takes_the_buttons_away(
        self, harness: ChatHarness
    ) -> None:
        async with harness.listening():
            question = await _put_question(harness)
            await harness.world.press(question, "No")
            press = await _first(harness, Reaction)
        ((to, message_id),) = harness.feed.questions
        assert isinstance(harness.chat, Edits)
        await harness.chat.edit(harness.post(to, "Refused by Ana"), message_id)

        assert question.buttons == ("Yes", "No")
        assert (press.message_id, press.choice) == (message_id, "no")
        assert press.sender == harness.world.people["ana"]
        assert [post.buttons for post in await harness.world.posts()] == [()]


class MentionsSuite(Suite):
    """For a chat where people mention each other. It uses `say_to` and `BotPost.pings`."""

    async def test_a_line_to_someone_else_says_so(self, harness: ChatHarness) -> None:
        async with harness.listening():
            asked = await harness.heard(await harness.world.say("Deploy it"))
            said = await harness.world.say_to("ben", "could you look?", thread=asked.thread)
            aside = await harness.heard(said)

        assert (asked.mentions, asked.to_other) == ((), False)
        assert (aside.mentions, aside.to_other) == ((harness.world.people["ben"],), True)
        assert not aside.addressed

    async def test_a_post_pings_the_people_that_it_names(self, harness: ChatHarness) -> None:
        asked, ben = await harness.ask(), harness.world.people["ben"]

        await harness.chat.send(harness.post(asked, "May I?", mentions=(ben,)))

        assert [set(post.pings) for post in await harness.world.posts()] == [{ben}]


class RepliesSuite(Suite):
    """For a chat that `ReadsReplies`. It uses `reply`."""

    async def test_a_reply_names_its_target_which_can_be_read(self, harness: ChatHarness) -> None:
        async with harness.listening():
            said = await harness.world.say("The export is broken", by="ben")
            plain = await harness.heard(await harness.world.say("And", thread=said.thread))
            reply = await harness.heard(await harness.world.reply(said, "Fix this"))

        assert (plain.reply_to, reply.reply_to) == (None, said.message_id)
        assert isinstance(harness.chat, ReadsReplies)
        target = await harness.chat.replied_to(address_of(reply), said.message_id)
        assert target is not None
        assert (target.sender, target.text) == (harness.world.people["ben"], "The export is broken")


class ChannelSuite(Suite):
    """For a chat that `ReadsChannel`."""

    async def test_the_channels_last_messages_leave_out_replies_in_threads(
        self, harness: ChatHarness
    ) -> None:
        world = harness.world
        async with harness.listening():
            await world.say("First")
            second = await world.say("Second", by="ben")
            await world.say("Third")
            await world.say("In a thread", thread=second.thread)
            asked = await harness.heard(await world.say("Sum it up"))
            await world.say("Afterwards")

        assert isinstance(harness.chat, ReadsChannel)
        latest = await harness.chat.channel_history(address_of(asked), 2)
        assert [message.text for message in latest] == ["Second", "Third"]


class EarlierFilesSuite(Suite):
    """For a chat that `CarriesFiles` and has threads. It uses `say(file=…, thread=…)`."""

    async def test_a_file_in_the_history_can_be_downloaded(self, harness: ChatHarness) -> None:
        opening = await harness.ask("Look", file=("red.png", b"pixels"))
        asked = await harness.ask("Why is this red?", thread=opening.thread)

        history = await harness.chat.history(address_of(asked), 50)

        (attachment,) = [each for message in history for each in message.attachments]
        assert isinstance(harness.chat, CarriesFiles)
        assert attachment.name == "red.png"
        assert await harness.chat.download(attachment, 100) == b"pixels"


class BotsSuite(Suite):
    """For a chat where other bots speak. It uses `say_as_bot`."""

    async def test_a_bots_mention_bears_the_id_for_allow_bots(self, harness: ChatHarness) -> None:
        async with harness.listening():
            said, bot = await harness.world.say_as_bot("The build failed")
            message = await harness.heard(said)

        assert (message.sender, message.from_bot, message.addressed) == (bot, True, True)


class ScheduledSuite(Suite):
    """For a chat where people can reply under a post in the channel. It uses `say_under`."""

    async def test_a_reply_under_a_scheduled_answer_leads_back_to_it(
        self, harness: ChatHarness
    ) -> None:
        nobody = Address(harness.world.channel, None, "schedule:daily", "schedule", {})
        async with harness.listening():
            sent = await harness.chat.send(harness.post(nobody, "Good morning"))
            (post,) = await harness.world.posts()
            reply = await harness.heard(await harness.world.say_under(post, "Tell me more"))

        assert reply.reply_to == sent.message_id or reply.thread == (sent.thread or sent.message_id)
