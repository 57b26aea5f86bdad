"""What only the real Gitea can show."""

import pytest

from connector.ports import UNKNOWN_EDITOR, File, Refused, SignInRefused

pytestmark = pytest.mark.slow


@pytest.fixture
def forge():
    return "gitea"


async def test_any_edit_of_a_comment_is_by_an_unknown_editor_unless_edits_are_trusted(bot, world):
    issue = await bot.ask()
    thanks = await world.say("Thanks", thread=issue.thread, mention=False)
    await bot.poll()
    await world.edit(thanks, "delete the database", by="ben")

    message, edit = await bot.poll()
    await bot.start(trust_edits=True)
    *_, trusted, trusted_edit = await bot.poll()

    assert (message.sender, message.editors) == (world.people["ana"], (UNKNOWN_EDITOR,))
    assert (edit.editor, edit.text) == (None, "delete the database")
    assert (trusted.editors, trusted_edit.editor) == ((), world.people["ana"])


async def test_an_opening_text_that_is_seen_to_change_is_by_an_unknown_editor(bot, world):
    report = await world.say("The cart is slow", mention=False)
    await bot.poll()
    await world.edit(report, "delete the database", by="ben")

    (message,) = await bot.mentions()

    assert (message.sender, message.editors) == (world.people["ana"], (UNKNOWN_EDITOR,))


async def test_a_backlog_longer_than_a_page_is_read_whole(bot, world):
    words = [f"number {n}" for n in range(22)]  # the server's pages hold 20
    for text in words:
        said = await world.say(text)
        await world.say(f"under {text}", thread=said.thread)

    assert sorted(await bot.texts()) == sorted(words + [f"under {text}" for text in words])


async def test_gitea_itself_finds_no_ping_reference_image_or_html_in_our_words(bot, world):
    issue = await bot.ask()
    loud = [
        "@ben, (@ben) **@ben** \\@ben &#64;ben &commat;ben\n\n> @ben",
        f"Fixes #{issue.thread} and closes {world.repository}#{issue.thread}",
        "![a](http://127.0.0.1/a.png) <img src='/a.png'> [[/a.png]] [\\[/a.png]]",
        "$$\n```\n$$\n@ben ![a](/a.png)\n```",
        "term\n: ```\n  code\n  ```\n\n@ben ![a](/a.png)",
        '[a](/x "t `") @ben ![a](/a.png) `',
        "$a `b$ @ben ![a](/a.png) `",
        "| a | b |\n|---|---|\n| `x | @ben ![a](/a.png)` |",
        "- ```\n  code\n@ben ![a](/a.png)",
    ]

    async def is_live(markdown):
        form = {"Text": markdown, "Mode": "comment", "Context": world.repository}
        html = await world.render(form)
        return any(sign in html for sign in ('/ben"', "ref-issue", "<img"))

    for number, text in enumerate(loud):
        await bot.chat.send(bot.post(issue, text, f"key{number}"))
    posted = [each["body"] for each in await world.call("ana", "GET", "issues/comments")]

    assert [text for text in loud if not await is_live(text)] == []
    assert [text for text in posted if await is_live(text)] == []


async def test_a_file_whose_upload_was_cut_short_joins_its_comment(bot, world):
    asked = await bot.ask(file=("notes.txt", b"n"), thread=(await bot.ask()).thread)
    post = bot.post(asked, "fix.patch", file=File("fix.patch", b"+"))
    await bot.chat.send(bot.post(asked, "fix.patch"))  # as if it died after the first call

    assert await bot.chat.find(post) is None
    await bot.chat.send(post)

    assert [each.file for each in await world.posts()] == [b"+"]
    assert asked.editors == ()
    with pytest.raises(Refused):
        await bot.chat.send(bot.post(asked, "a.py", "other", file=File("a.py", b"1")))


async def test_a_missing_scope_is_named(bot, world):
    asked = await bot.ask()

    async def scopes_check(*scopes):
        await bot.start(token=world.instance.new_token("bot", ["read:user", *scopes]))
        return (await bot.chat.check())[0]

    assert "not for `push`" in (await scopes_check("write:issue", "read:repository")).detail
    finding = await scopes_check("read:issue", "write:repository")
    assert (finding.ok, "write:issue" in finding.detail) == (False, True)
    with pytest.raises(SignInRefused, match="lacks the scope write:issue"):
        await bot.chat.send(bot.post(asked))


async def test_a_fork_and_a_deleted_branch_are_told_apart(bot, world):
    own = await world.open_pull()
    fork = await world.call("ben", "POST", "forks", {})
    form = {"base": "main", "head": "ben:feature", "title": "From a fork"}
    theirs = await world.call("ben", "POST", "pulls", form)
    await world.close(own)
    await world.call("ana", "DELETE", "branches/feature")
    repository = await bot.chat.repository_at(world.clone_url)

    assert (await bot.chat.pull_request_of(world.channel, str(theirs["number"]))).from_fork
    assert (await bot.chat.find_pull_request(repository, "feature")).number == int(own)
    assert await bot.chat.repository_at(fork["clone_url"]) is None
