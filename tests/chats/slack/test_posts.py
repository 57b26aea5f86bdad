"""Posts, files, and the threads that they go to."""

from dataclasses import replace
from datetime import timedelta

import pytest
from aiohttp import web

from connector.chats.slack.files import SHARING, on_slack
from connector.chats.slack.outgoing import defuse
from connector.ports import (
    Address,
    File,
    Post,
    Refused,
    Signal,
    SignInRefused,
    Throttled,
    TooLarge,
    Unavailable,
)
from connector.rules.message import Attachment
from connector.testing import address_of
from tests.support.slack import slack_world
from tests.support.slack.server import LOST, error, html_page, throttle


@pytest.fixture
async def post(world, clock):
    said = await world.say("Hello")
    to = Address(said.channel, said.thread, said.message_id, world.people["ana"], {})
    return Post(to=to, key="1:answer:0", text="Done", created_at=clock.now())


@pytest.fixture
def attach(chat, feed, world):
    async def attach(*file, **fields):
        async with feed.listening_to(chat):
            message = await feed.heard(await world.say("Read this", file=file, **fields))
        return message.attachments[0]

    return attach


@pytest.mark.parametrize("skew", [-3600, 3600])
async def test_a_lost_response_is_one_post_found_by_its_marker(
    chat, world, server, clock, post, skew
):
    world.workspace.skew = skew
    server.methods.page_size = 1
    server.fail("chat.postMessage", LOST)
    with pytest.raises(Unavailable):
        await chat.send(post)
    clock.advance(7200)

    found = await chat.find(post)

    assert [p.message_id for p in await world.posts()] == [found.message_id]


async def test_our_post_is_found_though_our_clock_was_set_back_since(chat, clock, post):
    post = replace(post, asked_at=clock.now(), created_at=clock.now() + timedelta(hours=3))
    sent = await chat.send(post)
    clock.advance(3600)

    assert await chat.find(post) == sent


async def test_someone_elses_copy_of_the_marker_is_not_our_post(chat, world, post):
    marker = {"event_type": "connector_post", "event_payload": {"key": post.key}}
    await world.say("Done", by="ben", thread=post.to.thread, metadata=marker)

    assert await chat.find(post) is None


async def test_an_upload_that_is_shared_late_and_unheard_is_waited_for(chat, server, clock, post):
    post = replace(post, file=File("बिक्री.csv", b"abc"))
    server.methods.held_uploads = []
    server.fail("files.completeUploadExternal", LOST)
    with pytest.raises(Unavailable):
        await chat.send(post)

    clock.advance(5)
    with pytest.raises(Unavailable, match="still be posting"):
        await chat.find(post)
    (file,) = server.methods.held_uploads.pop()()["files"]

    assert ((await chat.find(post)).message_id, file["name"]) == (file["id"], "बिक्री.csv")
    assert await chat.find(replace(post, key="another", claimed=frozenset([file["id"]]))) is None
    assert "Authorization" not in server.called("upload")[0]


async def test_an_upload_that_never_appears_may_be_sent_again(chat, server, clock, post):
    post = replace(post, file=File("a.txt", b"abc"))
    server.fail("files.completeUploadExternal", html_page(502))
    with pytest.raises(Unavailable):
        await chat.send(post)
    clock.advance(SHARING.total_seconds())

    assert await chat.find(post) is None


async def test_an_empty_file_becomes_one_remark(chat, world, post):
    post = replace(post, file=File("empty.log", b""))

    assert await chat.send(post) == await chat.find(post)
    assert [p.text for p in await world.posts()] == [
        "`empty.log` is empty, so there is no file to attach."
    ]


@pytest.mark.parametrize(
    "code",
    [
        "message_limit_exceeded",
        "update_failed",
        "external_channel_migrating",
        "file_update_failed",
        "never_seen_before",
    ],
)
async def test_a_passing_or_unknown_error_is_worth_another_try(chat, server, post, code):
    server.fail("chat.postMessage", error(code))

    with pytest.raises(Unavailable):
        await chat.send(post)


async def test_a_rate_limit_holds_back_that_method_alone(chat, server, clock, post):
    server.fail("reactions.add", throttle(20))
    for _ in range(2):
        with pytest.raises(Throttled):
            await chat.react(post.to, Signal.WORKING)
    await chat.send(post)
    assert len(server.called("reactions.add")) == 1

    clock.advance(20)
    await chat.react(post.to, Signal.WORKING)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (lambda: throttle(7), Throttled),
        (lambda: html_page(500), Unavailable),
        (lambda: error("internal_error"), Unavailable),
        (lambda: error("token_revoked"), SignInRefused),
        (lambda: error("missing_scope"), SignInRefused),
        (lambda: error("is_archived"), Refused),
    ],
)
async def test_a_send_makes_one_try_and_says_how_it_failed(chat, server, post, fault, kind):
    server.fail("chat.postMessage", fault())

    with pytest.raises(kind) as failure:
        await chat.send(post)

    assert getattr(failure.value, "retry_after", None) == (7 if kind is Throttled else None)
    assert len(server.called("chat.postMessage")) == 1


async def test_a_missing_optional_scope_refuses_only_that_call(chat, server, post):
    server.scopes.remove("reactions:write")

    with pytest.raises(Refused, match="reactions:write"):
        await chat.react(post.to, Signal.WORKING)


async def test_markdown_that_slack_cannot_lay_out_is_sent_plain(chat, world, server, post):
    server.fail("chat.postMessage", error("invalid_blocks"))

    await chat.send(replace(post, text="x" * 5000))

    (shown,) = await world.posts()
    assert shown.text.count("x") == 5000


@pytest.mark.parametrize("unit", ["🙂", "&", "<@", "# x\n"])
async def test_every_part_can_be_sent_and_edited_as_markdown(chat, world, server, post, unit):
    text = unit * (400 if "#" in unit else 13_000)
    parts = chat.split(text)

    for part in parts:
        sent = await chat.send(replace(post, text=part, notify=True))
        await chat.edit(replace(post, text=part), sent.message_id)

    assert "".join(p.text for p in await world.posts()).replace("\n", "") == text.replace("\n", "")
    assert len(server.called("chat.postMessage")) == len(parts)


@pytest.mark.parametrize(
    "ping",
    [
        *["<!channel>", "<!subteam^S1>", "<@U012AB3CD>", "@here", "_@everyone_"],
        *["&lt;!here&gt;", "<\\!here>", "<&#33;here>", "[all](!here)"],
    ],
)
def test_each_spelling_of_a_ping_is_broken_and_still_readable(ping):
    assert "\u200b" in defuse(ping)
    assert defuse(ping).replace("\u200b", "") == ping


def test_ordinary_code_is_left_fit_to_copy():
    code = "<!DOCTYPE html><!-- a --> if a < b: @heredoc @channels.route me@example.org"
    assert defuse(code) == code


async def test_an_alert_made_of_blocks_and_cards_is_readable(chat, feed, world):
    alert = world.workspace.post(
        world.channel,
        "",
        subtype="bot_message",
        bot_id="B0CI",
        username="ci",
        blocks=[{"type": "header", "text": {"type": "plain_text", "text": "Build failed"}}],
        attachments=[{"fields": [{"title": "Branch", "value": "main"}]}, {"fallback": "exit 2"}],
    )
    async with feed.listening_to(chat):
        asked = await feed.heard(await world.say("Why?", thread=alert["ts"]))

    (opener,) = await chat.history(address_of(asked), 50)

    assert (opener.sender_name, opener.text) == ("ci", "Build failed\nBranch\nmain\nexit 2")


async def test_a_sign_in_page_is_not_the_file_but_a_real_page_is(chat, server, attach):
    attachment = await attach("page.html", b"<p>mine</p>")
    assert await chat.download(attachment, 1000) == b"<p>mine</p>"
    server.scopes.remove("files:read")

    with pytest.raises(Refused, match="files:read"):
        await chat.download(attachment, 1000)


async def test_a_file_from_a_shared_channel_is_looked_up_first(chat, world, attach):
    file_id = world.workspace.add_file("a.txt", b"abc")["id"]
    attachment = await attach(files=[{"id": file_id, "file_access": "check_file_info"}])

    assert await chat.download(attachment, 1000) == b"abc"


async def test_a_file_that_understates_its_size_is_cut_off(chat, attach):
    attachment = await attach("a.txt", b"x" * 2000)

    with pytest.raises(TooLarge):
        await chat.download(replace(attachment, size=10), 1000)


async def test_the_token_goes_to_no_other_origin(chat, server, attach):
    attachment = await attach("a.txt", b"abc")
    async with slack_world() as other:
        elsewhere = other.workspace.add_file("a.txt", b"abc")["url_private_download"]
        server.fail("download", web.Response(status=302, headers={"Location": elsewhere}))

        for lure in (attachment, Attachment("a.txt", 3, {"id": "F1", "url": elsewhere})):
            with pytest.raises(Refused, match="not kept on Slack"):
                await chat.download(lure, 1000)

        assert other.server.calls == []


@pytest.mark.parametrize("domain", ["slack.com", "slack-gov.com"])
def test_files_are_on_two_hosts_beside_the_apis_own(domain):
    api = f"https://{domain}/api/"
    for host in (f"files.{domain}", f"files-origin.{domain}"):
        assert on_slack(f"https://{host}/f", api).host == host
    for origin in (
        f"https://x.{domain}",
        f"http://files.{domain}",
        f"https://files.{domain}.example",
    ):
        with pytest.raises(Refused):
            on_slack(f"{origin}/f", api)


async def test_a_redirect_within_slack_is_followed_with_the_token(chat, server, attach):
    attachment = await attach("a.txt", b"abc")
    server.fail("download", web.Response(status=302, headers={"Location": "?origin=1"}))

    assert await chat.download(attachment, 1000) == b"abc"
