import asyncio

import pytest
from structlog.testing import capture_logs

from connector.errors import LedgerError, UsageError
from connector.ledger import feeds, overview
from connector.pipeline import intake
from connector.ports import Refused, SignInRefused, Unavailable
from connector.testing import FakeChat
from tests.support.desk import CHAT


def error_of(rig):
    return rig.desk.do(feeds.get, CHAT).error


async def test_a_failing_feed_is_tried_again_with_back_off(rig):
    rig.chat.faults["listen"] += [Unavailable("502"), KeyError("a bug"), Unavailable("502")]
    await rig.start()
    await rig.say("meanwhile")
    assert (rig.chat.calls, error_of(rig)) == (["listen"], "502")
    await rig.wait(4, steps=8)
    assert (rig.chat.texts(), error_of(rig)) == (["re: meanwhile"], None)


async def test_a_token_revoked_mid_run_is_named_and_not_hammered(rig):
    await rig.start()
    rig.chat.faults["listen"] += [SignInRefused("the token was revoked")] * 9
    with capture_logs() as logged:
        await rig.say("meanwhile")
        await rig.wait(290, steps=10)
    assert [(line["chat"], line["error"]) for line in logged] == [(CHAT, "the token was revoked")]
    status = rig.desk.do(overview.overview, running=True).to_json()
    assert status["chats"][CHAT]["error"] == "the token was revoked"
    assert len(rig.chat.faults["listen"]) == 8
    await rig.crash()
    rig.chat.faults.clear()
    await rig.start()
    assert rig.chat.texts() == ["re: meanwhile"]


async def test_a_run_whose_only_chat_refuses_it_ends_with_the_cause(rig):
    rig.chat.faults["listen"].append(SignInRefused("wrong token"))
    with pytest.raises(ExceptionGroup) as raised:
        await rig.start()
    assert raised.group_contains(UsageError, match="chat.team: wrong token")


@pytest.mark.parametrize("fault", [SignInRefused("no"), Unavailable("down"), asyncio.Event()])
async def test_one_chats_trouble_does_not_disturb_another(rig, fault):
    other = FakeChat(rig.clock)
    other.faults["listen"].append(fault)
    rig.chats = {"other": other, **rig.chats}
    await rig.start()
    await rig.say()
    assert rig.chat.texts() == ["re: hello"]


async def test_a_loop_that_hangs_is_stalled_and_one_that_fails_is_not(rig):
    rig.chats["hung"] = FakeChat(rig.clock)
    rig.chats["hung"].faults["listen"].append(asyncio.Event())
    rig.chat.faults["listen"] += [Unavailable("down")] * 99
    await rig.start()
    await rig.wait(200, steps=10)
    assert (rig.pulses[0], rig.pulses[-1]) == ([], ["hung"])


async def test_after_sleep_a_dead_connection_is_replaced_and_the_feed_caught_up(rig):
    await rig.start()
    rig.chat.faults["listen"].append(asyncio.Event())
    await rig.say("as the lid closed")
    rig.clock.suspend(9 * 3600)
    await rig.wait(2)
    assert (rig.chat.texts(), rig.pulses[-1]) == (["re: as the lid closed"], [])


async def test_a_long_catch_up_moves_the_checkpoint_only_with_its_last_mention(rig):
    checkpoints = []
    rig.chat.add(*(rig.desk.message(by="eve") for _ in range(600)))
    rig.desk.ledger.on_event = lambda event: (
        event.request.id % 250 == 0 and checkpoints.append(rig.desk.do(feeds.get, CHAT).checkpoint)
    )
    await rig.start()
    assert checkpoints == [None, None]
    assert (len(rig.desk.requests()), rig.desk.do(feeds.get, CHAT).checkpoint) == (
        600,
        {"read": 600},
    )


async def test_a_long_catch_up_shows_its_progress(rig):
    rig.chat.add(*(rig.desk.message(by="eve") for _ in range(250)))
    with capture_logs() as logged:
        await rig.start()
    progress = [(line["read"], line["of"]) for line in logged if line["event"] == "catching up"]
    assert progress == [(100, 250), (200, 250), (250, 250)]


async def test_a_failed_look_up_stays_seen_and_blocks_no_other(rig):
    await rig.start()
    rig.chat.faults["look_up"].append(Unavailable("not readable yet"))
    first = await rig.say("first", pointer=True)
    await rig.say("second", pointer=True)
    assert (rig.fate(first), rig.chat.texts()) == ("seen", ["re: second"])
    await rig.wait(1)
    assert rig.chat.texts() == ["re: second", "re: first"]


async def test_a_pointer_that_grew_old_during_an_outage_survives_a_failed_look_up(rig):
    rig.chat.add(rig.desk.message(pointer=True))
    rig.desk.hear(*rig.chat.events)
    rig.clock.advance(13 * 3600)
    rig.chat.faults["look_up"].append(Unavailable("502"))
    await rig.start()
    await rig.wait(1)
    assert "before my restart" in rig.chat.texts()[0]


async def test_a_ledger_that_fails_during_intake_is_the_only_error(rig, monkeypatch):
    def disk_full(*_):
        raise LedgerError("the disk is full")

    monkeypatch.setattr(intake, "record", disk_full)
    with pytest.raises(ExceptionGroup) as raised:
        await rig.start()
    assert raised.value.split(LedgerError)[1] is None


async def test_pointers_to_nothing_leave_no_request_and_no_post(rig):
    await rig.start()
    assert not await rig.say("draft", pointer=True)
    assert not await rig.say("chatter", pointer=True, addressed=False)
    rig.chat.faults["look_up"].append(Refused("not for agents"))
    assert rig.fate(await rig.say(pointer=True)) == "unreadable"
    assert rig.chat.texts() == []
