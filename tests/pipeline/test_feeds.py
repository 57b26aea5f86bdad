import asyncio

import pytest
from structlog.testing import capture_logs

from connector.errors import LedgerError, UsageError
from connector.ledger.tables import feeds
from connector.pipeline.intake import feed
from connector.ports import Refused, SignInRefused, Unavailable
from connector.reports.status import status_of
from connector.testing import FakeChat
from tests.support.steps import CHAT


def error_of(pipeline):
    return pipeline.steps.do(feeds.get, CHAT).error


async def test_a_failing_feed_is_tried_again_with_back_off(pipeline):
    pipeline.chat.faults["listen"] += [Unavailable("502"), KeyError("a bug"), Unavailable("502")]
    await pipeline.start()
    await pipeline.say("meanwhile")
    assert (pipeline.chat.calls, error_of(pipeline)) == (["listen"], "502")
    await pipeline.wait(4, steps=8)
    assert (pipeline.chat.texts(), error_of(pipeline)) == (["re: meanwhile"], None)


async def test_a_token_revoked_mid_run_is_named_and_not_hammered(pipeline):
    await pipeline.start()
    pipeline.chat.faults["listen"] += [SignInRefused("the token was revoked")] * 9
    with capture_logs() as logged:
        await pipeline.say("meanwhile")
        await pipeline.wait(290, steps=10)
    assert [(line["chat"], line["error"]) for line in logged] == [(CHAT, "the token was revoked")]
    status = pipeline.steps.do(status_of, running=True).to_json()
    assert status["chats"][CHAT]["error"] == "the token was revoked"
    assert len(pipeline.chat.faults["listen"]) == 8
    await pipeline.crash()
    pipeline.chat.faults.clear()
    await pipeline.start()
    assert pipeline.chat.texts() == ["re: meanwhile"]


async def test_a_run_whose_only_chat_refuses_it_ends_with_the_cause(pipeline):
    pipeline.chat.faults["listen"].append(SignInRefused("wrong token"))
    with pytest.raises(ExceptionGroup) as raised:
        await pipeline.start()
    assert raised.group_contains(UsageError, match="chat.team: wrong token")


@pytest.mark.parametrize("fault", [SignInRefused("no"), Unavailable("down"), asyncio.Event()])
async def test_one_chats_trouble_does_not_disturb_another(pipeline, fault):
    other = FakeChat(pipeline.clock)
    other.faults["listen"].append(fault)
    pipeline.chats = {"other": other, **pipeline.chats}
    await pipeline.start()
    await pipeline.say()
    assert pipeline.chat.texts() == ["re: hello"]


async def test_a_loop_that_hangs_is_stalled_and_one_that_fails_is_not(pipeline):
    pipeline.chats["hung"] = FakeChat(pipeline.clock)
    pipeline.chats["hung"].faults["listen"].append(asyncio.Event())
    pipeline.chat.faults["listen"] += [Unavailable("down")] * 99
    await pipeline.start()
    await pipeline.wait(200, steps=10)
    assert (pipeline.pulses[0], pipeline.pulses[-1]) == ([], ["hung"])


async def test_after_sleep_a_dead_connection_is_replaced_and_the_feed_caught_up(pipeline):
    await pipeline.start()
    pipeline.chat.faults["listen"].append(asyncio.Event())
    await pipeline.say("as the lid closed")
    pipeline.clock.suspend(9 * 3600)
    await pipeline.wait(2)
    assert (pipeline.chat.texts(), pipeline.pulses[-1]) == (["re: as the lid closed"], [])


async def test_a_long_catch_up_moves_the_checkpoint_only_with_its_last_mention(pipeline):
    checkpoints = []
    pipeline.chat.add(*(pipeline.steps.message(by="eve") for _ in range(600)))
    pipeline.steps.ledger.on_event = lambda event: (
        event.request.id % 250 == 0
        and checkpoints.append(pipeline.steps.do(feeds.get, CHAT).checkpoint)
    )
    await pipeline.start()
    assert checkpoints == [None, None]
    assert (len(pipeline.steps.requests()), pipeline.steps.do(feeds.get, CHAT).checkpoint) == (
        600,
        {"read": 600},
    )


async def test_a_long_catch_up_shows_its_progress(pipeline):
    pipeline.chat.add(*(pipeline.steps.message(by="eve") for _ in range(250)))
    with capture_logs() as logged:
        await pipeline.start()
    progress = [(line["read"], line["of"]) for line in logged if line["event"] == "catching up"]
    assert progress == [(100, 250), (200, 250), (250, 250)]


async def test_a_failed_look_up_stays_seen_and_blocks_no_other(pipeline):
    await pipeline.start()
    pipeline.chat.faults["look_up"].append(Unavailable("not readable yet"))
    first = await pipeline.say("first", pointer=True)
    await pipeline.say("second", pointer=True)
    assert (pipeline.fate(first), pipeline.chat.texts()) == ("seen", ["re: second"])
    await pipeline.wait(1)
    assert pipeline.chat.texts() == ["re: second", "re: first"]


async def test_a_pointer_that_grew_old_during_an_outage_survives_a_failed_look_up(pipeline):
    pipeline.chat.add(pipeline.steps.message(pointer=True))
    pipeline.steps.hear(*pipeline.chat.events)
    pipeline.clock.advance(13 * 3600)
    pipeline.chat.faults["look_up"].append(Unavailable("502"))
    await pipeline.start()
    await pipeline.wait(1)
    assert "before my restart" in pipeline.chat.texts()[0]


async def test_a_ledger_that_fails_during_intake_is_the_only_error(pipeline, monkeypatch):
    def disk_full(*_):
        raise LedgerError("the disk is full")

    monkeypatch.setattr(feed, "record", disk_full)
    with pytest.raises(ExceptionGroup) as raised:
        await pipeline.start()
    assert raised.value.split(LedgerError)[1] is None


async def test_pointers_to_nothing_leave_no_request_and_no_post(pipeline):
    await pipeline.start()
    assert not await pipeline.say("draft", pointer=True)
    assert not await pipeline.say("chatter", pointer=True, addressed=False)
    pipeline.chat.faults["look_up"].append(Refused("not for agents"))
    assert pipeline.fate(await pipeline.say(pointer=True)) == "unreadable"
    assert pipeline.chat.texts() == []
