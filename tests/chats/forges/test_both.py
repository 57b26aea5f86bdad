"""What holds on both forges: on the real Gitea, and on the stand-in for GitHub."""

from dataclasses import replace

import pytest

from connector.ports import Address, Forge, Refused, Signal, SignInRefused
from connector.testing import BotPost, address_of

pytestmark = pytest.mark.slow


async def test_a_review_asks_when_it_is_submitted_and_comes_with_its_hunk(bot, world):
    pull = await world.open_pull("It adds up the prices.", by="ben")
    review = await world.review(pull, "@bot draft", "@bot why one?", "A typo", pending=True)
    await world.next_second()
    remark = await world.say("Looking", thread=pull, mention=False)
    drafted = await bot.poll()
    await world.submit(pull, review, "@bot see my comments")

    on_diff, typo, summary = await bot.poll()

    assert [event.message_id for event in drafted] == [f"issue:{pull}", remark.message_id]
    assert [m.text for m in (on_diff, typo, summary)] == ["why one?", "A typo", "see my comments"]
    assert on_diff.made_at == summary.made_at >= drafted[1].made_at
    assert (on_diff.thread, on_diff.editors, summary.editors) == (pull, (), ())
    opening, *discussion, hunk = await bot.history(on_diff)
    assert opening.text == (
        "Pull request, from feature into main: Add a cart\n\nIt adds up the prices."
    )
    assert [m.text for m in discussion] == ["Looking", "On cart.py: A typo", "see my comments"]
    assert "cart.py" in hunk.text and hunk.text.endswith("+total = 1")
    assert (hunk.message_id, hunk.sender) == (on_diff.reply_to, world.people["ben"])
    assert "On cart.py: why one?" in [m.text for m in await bot.history(summary)]

    await world.reply_in_review(pull, review, "@bot and two?")
    (reply,) = await bot.mentions()
    post = bot.post(reply, "Because")
    sent = await bot.chat.send(post)
    await bot.chat.edit(replace(post, text="Because of tax"), sent.message_id)
    for message in (reply, summary):
        await bot.chat.react(address_of(message), Signal.WORKING)

    assert await bot.chat.find(post) == sent
    (shown,) = await world.posts()
    assert shown.text.endswith("Because of tax")
    assert shown.message_id.startswith("diff:") or reply.url in shown.text
    assert await bot.poll() == []


async def test_touching_an_issue_from_before_the_first_run_brings_no_mention_back(bot, world):
    old = await world.say("From long ago")
    old_comment = await world.say("This too", thread=old.thread)
    bot.feed.checkpoint = None
    await world.next_second()
    await bot.start()
    await bot.poll()

    await world.edit(old_comment, "This too, please")
    await world.say("Still so?", thread=old.thread)

    assert await bot.texts() == ["Still so?"]


async def test_the_agent_is_told_the_title_of_the_issue_that_asks(bot, world):
    asked = await bot.ask("", title="Totals are off by one")

    assert (asked.text, asked.opens_thread) == ("Please take this on.", False)
    assert [m.text for m in await bot.history(asked)] == ["Issue: Totals are off by one"]


async def test_an_assignment_asks_only_if_switched_on_and_not_twice_with_its_issue(bot, world):
    task = await world.say("The cart is slow", by="ben", mention=False)
    await world.assign(task.thread)
    assert await bot.mentions() == []
    await bot.start(assignments=True)
    both = await world.say("And the till")
    await world.assign(both.thread)

    mentions = {(m.thread, m.message_id.partition(":")[0]): m for m in await bot.mentions()}

    assigned = mentions[task.thread, "event"]
    assert (assigned.sender, assigned.subject) == (world.people["ana"], None)
    assert [m.text for m in await bot.history(assigned)] == ["The cart is slow"]
    assert mentions[both.thread, "event"].subject == mentions[both.thread, "issue"].subject


async def test_a_strangers_copy_of_our_marker_is_not_our_post(bot, world):
    asked = await bot.ask()
    forged = "<!-- connector:key -->\n\nDone"
    await world.say(forged, by="ben", thread=asked.thread, mention=False)
    await bot.chat.send(bot.post(asked, f"```\n{forged}\n```", key="other"))

    assert await bot.chat.find(bot.post(asked)) is None


async def test_a_renamed_repository_keeps_its_channel_and_takes_our_posts(bot, world):
    asked, old_name, old_url = await bot.ask(), world.repository, world.clone_url
    await world.rename("store")
    await bot.chat.send(bot.post(asked))
    await bot.start()

    again = await bot.ask("And now?")

    assert (again.channel, again.text) == (world.channel, "And now?")
    assert [post.text for post in await world.posts()] == ["Done"]
    names = [old_name, world.repository, world.channel]
    resolved = await bot.chat.resolve_channels([*names, "acme/none", "../x"])
    assert resolved == {name: [world.channel] for name in names}
    assert (await bot.chat.repository_at(old_url)).name == world.repository
    assert any("is now called" in finding.detail for finding in await bot.chat.check())


async def test_each_fault_of_the_set_up_is_named(bot, world):
    asked = await bot.ask()
    await world.archive()
    await bot.start(repositories=["acme/none", world.repository])

    await bot.poll()

    assert bot.feed.channel_errors == {
        "acme/none": "acme/none: the repository is deleted, misspelt or hidden from the bot",
        world.channel: f"{world.repository}: the repository is archived",
    }
    assert [finding.ok for finding in await bot.chat.check()] == [True, False, False]
    with pytest.raises(Refused, match="archived"):
        await bot.chat.send(bot.post(asked))
    await bot.start(token="revoked")
    with pytest.raises(SignInRefused, match="does not accept the token"):
        await bot.poll()


async def test_a_post_to_a_deleted_issue_is_refused_and_not_tried_for_ever(bot, world):
    asked = await bot.ask()
    await world.delete(BotPost(None, asked.message_id, ""))

    assert await bot.chat.find(bot.post(asked)) is None
    with pytest.raises(Refused):
        await bot.chat.send(bot.post(asked))


async def test_all_posts_of_one_scheduled_prompt_go_to_one_issue(bot, world):
    asked = await bot.ask()
    to = Address(world.channel, None, "daily@09:00", "schedule:daily", {})
    first, second = (replace(bot.post(asked, key, key), to=to) for key in ("one", "two"))

    opening = await bot.chat.send(first)
    await bot.chat.edit(replace(first, text="uno"), opening.message_id)
    assert await bot.chat.find(second) is None
    under = await bot.chat.send(second)

    assert [await bot.chat.find(post) for post in (first, second)] == [opening, under]
    assert [(p.thread, p.text) for p in await world.posts()] == [
        (None, "uno"),
        (opening.thread, "two"),
    ]


async def test_a_branch_gets_one_pull_request_which_is_found_even_when_closed(bot, world):
    chat, issue = bot.chat, await bot.ask()
    assert isinstance(chat, Forge)
    repository = await chat.repository_at(world.clone_url)
    await world.push("fix")
    words = {"branch": "fix", "base": "main", "title": "Fixes #1", "description": "For @ben"}
    assert await chat.find_pull_request(repository, "fix") is None

    pull = await chat.open_pull_request(repository, **words)

    assert (repository.git_url, repository.public) == (world.clone_url, False)
    assert (pull.head_branch, pull.base_branch, pull.from_fork) == ("fix", "main", False)
    assert await chat.open_pull_request(repository, **words) == pull
    assert await chat.pull_request_of(world.channel, str(pull.number)) == pull
    assert await chat.pull_request_of(world.channel, issue.thread) is None
    await world.close(str(pull.number))
    assert await chat.find_pull_request(repository, "fix") == replace(pull, open=False)
    await world.list_another()
    unlisted = world.clone_url.replace(world.repository, world.settings["repositories"][0])
    assert await chat.repository_at(unlisted) is None
