from dataclasses import replace

import pytest

from connector.errors import ConnectorError
from connector.ledger import feeds, runs
from connector.pipeline import intake, operator
from connector.rules.message import Attachment, Withdrawal
from connector.rules.post import Kind
from tests.support.desk import CHAT, allow


def test_a_stranger_with_an_allowed_name_is_refused_in_silence(desk):
    request = desk.mention(by="eve", sender_name="Ana")
    assert (desk.fate(request), desk.posts()) == ("not_allowed", [])
    assert desk.events[-1].detail == "not_allowed: team:eve"


def test_a_bot_is_refused_in_silence_even_if_allowed(desk):
    assert (desk.fate(desk.mention(from_bot=True)), desk.posts()) == ("from_bot", [])


def test_every_author_must_be_allowed_as_well_as_the_sender(desk):
    assert desk.fate(desk.mention(authors=("ben", "eve"))) == "not_allowed"
    assert desk.fate(desk.mention(authors=("ben",))) == "queued"


def test_only_listed_channels_are_served(desk):
    desk.start(served={CHAT: ["ops"]})
    assert desk.fate(desk.mention()) == "channel_not_served"
    assert desk.fate(desk.mention(channel="ops")) == "queued"


def test_a_channels_list_narrows_and_never_widens(desk):
    desk.start(channel_allow={"team:general": ["team:ben", "team:eve"]})
    fates = [desk.fate(desk.mention(by=name)) for name in ("ana", "ben", "eve")]
    assert fates == ["not_allowed", "queued", "not_allowed"]


def test_a_repeat_is_one_request_whatever_became_of_the_first(desk):
    message = desk.message()
    desk.hear(message, message)
    desk.finish(desk.begin(desk.requests()[0]))
    desk.start()
    desk.hear(message)
    assert len(desk.requests()) == len(desk.posts()) == 1


def test_two_events_about_one_piece_of_writing_are_one_request(desk):
    desk.hear(desk.message(subject="card"), desk.message(subject="card"))
    assert len(desk.requests()) == 1


def test_mentions_and_their_checkpoint_commit_together_or_not_at_all(desk):
    with pytest.raises(ZeroDivisionError), desk.ledger.write() as tx:
        intake.record(tx, CHAT, [desk.message()], {"at": 1})
        raise ZeroDivisionError
    assert (desk.requests(), desk.do(feeds.get, CHAT).checkpoint, desk.events) == ([], None, [])


def test_a_pushed_event_leaves_the_checkpoint(desk):
    desk.hear(checkpoint={"at": 1})
    desk.hear(desk.message())
    assert desk.do(feeds.get, CHAT).checkpoint == {"at": 1}


def test_text_that_no_database_takes_does_not_stop_the_batch(desk):
    desk.hear(desk.message("a\0b\ud800c", sender_name="\0", ref={"x": "\0"}), desk.message())
    assert [request.text for request in desk.requests()] == ["a\ufffdb?c", "hello"]


@pytest.mark.parametrize("state", ["admitted", "queued", "running"])
def test_someone_removed_while_down_is_never_served(desk, state):
    if state == "admitted":
        desk.do(operator.hold)
    request = desk.mention(by="ben")
    if state == "running":
        desk.begin(request)
    assert desk.fate(request) == state
    desk.start(allow=allow("ana"))
    assert (desk.fate(request), desk.begin(request)) == ("not_allowed", None)
    assert [post.kind for post in desk.posts()] == [Kind.NOTICE]
    with pytest.raises(ConnectorError, match="team:ben"):
        desk.do(operator.retry, desk.get(request))


def test_the_gate_asks_the_stored_allowlist_once_more(desk):
    request = desk.mention(by="ben")
    desk.do(runs.set_policy, replace(desk.policy, allow=allow("ana")))
    assert (desk.begin(request), desk.fate(request)) == (None, "not_allowed")


def test_retry_serves_a_stranger_who_is_allowed_now(desk):
    request = desk.mention(by="eve")
    desk.start(allow=allow("eve"), after=86400)
    desk.do(operator.retry, desk.get(request))
    assert desk.begin(request)


def test_a_deleted_message_gets_no_notice_and_frees_its_thread(desk):
    first, second = desk.mention(thread="t"), desk.mention(thread="t")
    desk.hear(Withdrawal("general", first.message_id), Withdrawal("general", "unknown"))
    assert (desk.fate(first), desk.posts()) == ("withdrawn", [])
    assert desk.begin(second)


@pytest.mark.parametrize(
    ("within", "past", "key"),
    [
        ({"text": "é" * 50_000}, {"text": "é" * 50_000 + "x"}, "request_text"),
        (
            {"attachments": (Attachment("a", 25_000_000, {}),)},
            {"attachments": (Attachment("a", 25_000_001, {}),)},
            "attachment",
        ),
        (
            {"attachments": (Attachment("a", 1, {}),) * 10},
            {"attachments": (Attachment("a", 1, {}),) * 11},
            "files",
        ),
    ],
    ids=["text", "attachment", "files"],
)
def test_past_a_limit_the_notice_names_it(desk, within, past, key):
    assert desk.fate(desk.mention(**within)) == "queued"
    assert desk.fate(desk.mention(**past)) == "over_limit"
    assert f"limits.{key}" in desk.posts(Kind.NOTICE)[0].text


def test_one_persons_flood_is_cut_off_and_nobody_elses_request_is(desk):
    desk.start(max_waiting=2)
    fates = [desk.fate(desk.mention(by=name)) for name in ("ana", "ana", "ana", "ben")]
    assert fates == ["queued", "queued", "over_limit", "queued"]


def test_two_bots_cannot_keep_each_other_talking(desk):
    desk.start(max_rally=3)
    for _ in range(20):  # an allowed account that answers each of our posts
        posted = len(desk.posts())
        if attempt := desk.begin(desk.mention(thread="t")):
            desk.finish(attempt)
        if len(desk.posts()) == posted:
            break
    assert [post.kind for post in desk.posts()] == [Kind.ANSWER] * 4 + [Kind.NOTICE]
    desk.clock.advance(600)
    assert desk.fate(desk.mention(thread="t")) == "queued"


def test_a_catch_up_in_one_thread_is_no_rally(desk):
    desk.start(max_rally=3)
    desk.hear(*(desk.message(thread="t") for _ in range(10)))
    assert {request.state for request in desk.requests()} == {"queued"}
