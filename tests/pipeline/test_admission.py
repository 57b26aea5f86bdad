from dataclasses import replace

import pytest

from connector.errors import ConnectorError
from connector.ledger.tables import feeds, runs
from connector.pipeline import admin
from connector.pipeline.intake import feed
from connector.rules import wording
from connector.rules.message import UNKNOWN_EDITOR, Attachment, Withdrawal
from connector.rules.post import Kind
from tests.support.steps import CHAT, allow


def test_a_stranger_with_an_allowed_name_is_refused_in_silence(steps):
    request = steps.mention(by="eve", sender_name="Ana")
    assert (steps.fate(request), steps.posts()) == ("not_allowed", [])
    assert steps.events[-1].detail == "not_allowed: team:eve"


def test_a_bot_is_refused_in_silence_even_if_allowed(steps):
    assert (steps.fate(steps.mention(from_bot=True)), steps.posts()) == ("from_bot", [])


def test_every_author_must_be_allowed_as_well_as_the_sender(steps):
    assert steps.fate(steps.mention(authors=("ben", "eve"))) == "not_allowed"
    assert steps.fate(steps.mention(authors=("ben",))) == "queued"


def test_a_message_that_a_stranger_edited_is_refused_and_only_an_allowed_sender_is_told(steps):
    assert steps.fate(steps.mention(editors=("ben",))) == "queued"
    assert steps.fate(steps.mention(by="eve", editors=("mallory",))) == "not_allowed"
    assert steps.posts() == []

    for editors in (("ben", "eve"), (UNKNOWN_EDITOR,)):
        assert steps.fate(steps.mention(editors=editors)) == "declined"

    assert [post.text for post in steps.posts()] == [wording.EDITED_BY_ANOTHER] * 2


def test_only_listed_channels_are_served(steps):
    steps.start(served={CHAT: ["ops"]})
    assert steps.fate(steps.mention()) == "channel_not_served"
    assert steps.fate(steps.mention(channel="ops")) == "queued"


def test_a_channels_list_narrows_and_never_widens(steps):
    steps.start(channel_allow={"team:general": ["team:ben", "team:eve"]})
    fates = [steps.fate(steps.mention(by=name)) for name in ("ana", "ben", "eve")]
    assert fates == ["not_allowed", "queued", "not_allowed"]


def test_a_repeat_is_one_request_whatever_became_of_the_first(steps):
    message = steps.message()
    steps.hear(message, message)
    steps.finish(steps.begin(steps.requests()[0]))
    steps.start()
    steps.hear(message)
    assert len(steps.requests()) == len(steps.posts()) == 1


def test_two_events_about_one_piece_of_writing_are_one_request(steps):
    steps.hear(steps.message(subject="card"), steps.message(subject="card"))
    assert len(steps.requests()) == 1


def test_mentions_and_their_checkpoint_commit_together_or_not_at_all(steps):
    with pytest.raises(ZeroDivisionError), steps.ledger.write() as tx:
        feed.record(tx, CHAT, [steps.message()], {"at": 1})
        raise ZeroDivisionError
    assert (steps.requests(), steps.do(feeds.get, CHAT).checkpoint, steps.events) == ([], None, [])


def test_a_pushed_event_leaves_the_checkpoint(steps):
    steps.hear(checkpoint={"at": 1})
    steps.hear(steps.message())
    assert steps.do(feeds.get, CHAT).checkpoint == {"at": 1}


def test_text_that_no_database_takes_does_not_stop_the_batch(steps):
    steps.hear(steps.message("a\0b\ud800c", sender_name="\0", ref={"x": "\0"}), steps.message())
    assert [request.text for request in steps.requests()] == ["a\ufffdb?c", "hello"]


@pytest.mark.parametrize("state", ["admitted", "queued", "running"])
def test_someone_removed_while_down_is_never_served(steps, state):
    if state == "admitted":
        steps.do(admin.hold)
    request = steps.mention(by="ben")
    if state == "running":
        steps.begin(request)
    assert steps.fate(request) == state
    steps.start(allow=allow("ana"))
    assert (steps.fate(request), steps.begin(request)) == ("not_allowed", None)
    assert [post.kind for post in steps.posts()] == [Kind.NOTICE]
    with pytest.raises(ConnectorError, match="team:ben"):
        steps.do(admin.retry, steps.get(request))


def test_the_gate_asks_the_stored_allowlist_once_more(steps):
    request = steps.mention(by="ben")
    steps.do(runs.set_policy, replace(steps.policy, allow=allow("ana")))
    assert (steps.begin(request), steps.fate(request)) == (None, "not_allowed")


def test_retry_serves_a_stranger_who_is_allowed_now(steps):
    request = steps.mention(by="eve")
    steps.start(allow=allow("eve"), after=86400)
    steps.do(admin.retry, steps.get(request))
    assert steps.begin(request)


def test_a_deleted_message_gets_no_notice_and_frees_its_thread(steps):
    first, second = steps.mention(thread="t"), steps.mention(thread="t")
    steps.hear(Withdrawal("general", first.message_id), Withdrawal("general", "unknown"))
    assert (steps.fate(first), steps.posts()) == ("withdrawn", [])
    assert steps.begin(second)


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
def test_past_a_limit_the_notice_states_it_and_the_history_names_its_setting(
    steps, within, past, key
):
    assert steps.fate(steps.mention(**within)) == "queued"
    refused, [notice] = steps.mention(**past), steps.posts(Kind.NOTICE)
    assert (refused.reason, f"limits.{key}" in refused.detail) == ("over_limit", True)
    assert " may " in notice.text and "limits." not in notice.text


def test_one_persons_flood_is_cut_off_and_nobody_elses_request_is(steps):
    steps.start(max_waiting=2)
    fates = [steps.fate(steps.mention(by=name)) for name in ("ana", "ana", "ana", "ben")]
    assert fates == ["queued", "queued", "over_limit", "queued"]


def test_two_bots_cannot_keep_each_other_talking(steps):
    steps.start(max_rally=3)
    for _ in range(20):  # an allowed account that answers each of our posts
        posted = len(steps.posts())
        if attempt := steps.begin(steps.mention(thread="t")):
            steps.finish(attempt)
        if len(steps.posts()) == posted:
            break
    assert [post.kind for post in steps.posts()] == [Kind.ANSWER] * 4 + [Kind.NOTICE]
    steps.clock.advance(600)
    assert steps.fate(steps.mention(thread="t")) == "queued"


def test_a_catch_up_in_one_thread_is_no_rally(steps):
    steps.start(max_rally=3)
    steps.hear(*(steps.message(thread="t") for _ in range(10)))
    assert {request.state for request in steps.requests()} == {"queued"}
