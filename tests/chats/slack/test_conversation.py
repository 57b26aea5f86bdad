"""Edits, reactions and buttons, where Slack differs from what the shared suites cover."""

from dataclasses import replace

import pytest

from connector.ports import Address, Choice, Edit, Message, Post, Reaction

YES_OR_NO = (Choice("Yes", "yes"), Choice("No", "no"))


def of_kind(feed, kind):
    return [event for event in feed.events if isinstance(event, kind)]


@pytest.fixture
async def question(world, clock):
    said = await world.say("Deploy", ago=60)
    to = Address(said.channel, said.thread, said.message_id, world.people["ana"], {})
    return Post(to=to, key="q", text="May I?", created_at=clock.now(), choices=YES_OR_NO)


async def test_a_linked_messages_late_preview_is_an_edit_and_a_web_pages_is_none(
    chat, feed, world, clock
):
    async with feed.listening_to(chat):
        said = await world.say("Fix this")
        clock.advance(1)
        for card in ({"from_url": "https://a.example"}, {"is_msg_unfurl": True, "text": "Broken"}):
            world.workspace.unfurl(said.channel, said.message_id, card)
        await feed.heard(await world.say("That is all"))

    (edit,) = of_kind(feed, Edit)
    assert (edit.message_id, edit.editor) == (said.message_id, world.people["ana"])
    assert edit.text.endswith("> Broken")
    assert edit.made_at > feed.messages[0].made_at


@pytest.mark.usefixtures("installed")
async def test_a_waiting_reply_that_was_edited_while_we_were_down_is_read_again(
    chat, feed, world, server, clock
):
    said = await world.say("Roll back 24", thread=(await world.say("Hi", mention=False)).thread)
    clock.advance(3600)
    async with feed.listening_to(chat):
        pass
    await world.edit(said, "Roll back 42")
    await server.sockets.aclose()
    feed.events.clear()
    feed.waiting = [(said.channel, said.thread)]

    async with feed.listening_to(chat):
        assert [(type(event), event.text) for event in feed.events] == [
            (Message, "Roll back 42"),
            (Edit, "Roll back 42"),
        ]


async def test_an_app_from_the_first_manifest_works_without_buttons(
    chat, feed, world, server, question
):
    server.scopes.remove("reactions:read")
    sent = await chat.send(question)
    feed.questions.append((question.to, sent.message_id))
    (shown,) = await world.posts()
    world.workspace.react(world.channel, sent.message_id, world.people["ben"], "tada")
    await world.react(shown, "❌")

    async with feed.listening_to(chat):
        findings = {finding.check: finding for finding in await chat.check()}

    assert shown.buttons == ()
    assert [(r.message_id, r.sender_name, r.emoji) for r in of_kind(feed, Reaction)] == [
        (sent.message_id, "ana", "❌")
    ]
    assert all(finding.ok for finding in findings.values())
    for addition in ("Interactivity", "reactions:read", "reaction_added"):
        assert addition in findings["buttons"].fix


async def test_buttons_are_cut_to_slacks_limits(chat, world, question):
    choices = tuple(Choice("x" * 100, str(number)) for number in range(30))

    await chat.send(replace(question, choices=choices))

    assert [post.buttons for post in await world.posts()] == [("x" * 74 + "…",) * 25]


async def test_only_people_are_pinged_and_each_once(chat, world, server, question):
    from_bot = replace(question.to, sender="B0CI")
    ben = world.people["ben"]

    await chat.send(replace(question, to=from_bot, notify=True, mentions=(ben, "!here", ben)))

    assert server.called("chat.postMessage")[0]["text"] == f"<@{ben}> May I?"
