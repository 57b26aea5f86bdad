"""One event, one fetch, one channel or one wrong clock holds nothing else up."""

import asyncio
import shutil
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from connector.ledger import schema
from connector.ledger.tables import chunks, requests
from connector.pipeline.intake import admission
from connector.pipeline.turns import files
from connector.ports import Failure, Held, HoldCause, Unavailable
from connector.reports.status import status_of
from connector.rules.message import Attachment
from tests.support.steps import CHAT


@pytest.fixture
def pipeline(pipeline_on_both):
    return pipeline_on_both


def status(pipeline):
    return pipeline.steps.do(status_of, running=True)


async def test_an_event_that_admission_fails_on_is_skipped_and_shown(pipeline, monkeypatch):
    consider = admission.consider

    def choking(tx, chat, message, *args, **more):
        consider(tx, chat, message, *args, **more)
        assert message.text != "poison"

    monkeypatch.setattr(admission, "consider", choking)
    batch = [pipeline.steps.message(text) for text in ("before", "poison", "after")]
    pipeline.chat.add(*batch)
    await pipeline.start()
    assert sorted(pipeline.chat.texts()) == ["re: after", "re: before"]
    (skipped,) = status(pipeline).to_json()["chats"][CHAT]["skipped"]
    assert (skipped["channel"], skipped["message_id"]) == ("general", batch[1].message_id)


@pytest.mark.parametrize(
    "odd", [{"made_at": None}, {"thread": "\0\ud800"}, {"ref": {"x": object()}}], ids=range(3)
)
async def test_an_event_that_the_ledger_cannot_hold_stops_no_other(pipeline, odd):
    await pipeline.start()
    pipeline.chat.add(pipeline.steps.message("odd", **odd))
    await pipeline.say()
    assert "re: hello" in pipeline.chat.texts()


async def test_a_channels_error_is_shown_for_as_long_as_it_lasts(pipeline):
    listen, feeds = pipeline.chat.listen, []
    pipeline.chat.listen = lambda feed: feeds.append(feed) or listen(feed)
    await pipeline.start()
    await feeds[0].report_channel("ops", "no permission")
    assert status(pipeline).unread(CHAT) == ["cannot read the channel ops: no permission"]
    await feeds[0].report_channel("ops", None)
    assert status(pipeline).unread(CHAT) == []


async def test_a_stop_at_the_far_end_of_a_backlog_comes_in_time(pipeline):
    say = pipeline.steps.message
    chatter = (say("chat", by="eve", addressed=False) for _ in range(400))
    pipeline.chat.add(say("deploy", thread="t", ago=9), *chatter, say("stop", thread="t", ago=1))
    await pipeline.start()
    assert (pipeline.chat.texts(), pipeline.agent.calls) == (["Stopped."], [])


def test_a_stop_covers_a_request_that_is_read_after_it(steps):
    steps.mention("stop", thread="t")
    assert steps.fate(steps.mention("deploy", thread="t", ago=5)) == "stopped"
    assert steps.fate(steps.mention("afresh", thread="t")) == "queued"


async def test_fetches_that_hang_have_a_deadline_and_their_retries_hold_no_slot(pipeline):
    await pipeline.start()
    pipeline.chat.faults["history"] += [asyncio.Event()] * 8
    pipeline.chat.add(*(pipeline.steps.message("hung", opens_thread=False) for _ in range(8)))
    await pipeline.settle()
    pipeline.chat.add(pipeline.steps.message("behind them", opens_thread=False))
    await pipeline.wait(30)
    assert pipeline.chat.texts() == ["re: behind them"]
    await pipeline.wait(1)
    assert len(pipeline.chat.shown) == 9


async def test_after_six_failed_fetches_the_turn_goes_on_without(pipeline):
    await pipeline.start()
    pipeline.chat.faults["history"] += [Unavailable("502")] * 9
    pipeline.chat.add(pipeline.steps.message(opens_thread=False))
    await pipeline.wait(90, steps=6)
    assert pipeline.chat.calls.count("history") == 6
    assert "could not be read" in pipeline.agent.calls[0].prompt


async def test_a_fetch_that_brings_the_run_down_is_blamed_on_its_own_request(pipeline):
    await pipeline.start()
    innocent = await pipeline.say("slow")
    pipeline.chat.faults["history"] += [asyncio.Event()] * 9
    pipeline.chat.add(pipeline.steps.message("fatal", opens_thread=False))
    await pipeline.settle()
    for _ in range(2):
        await pipeline.crash()
        await pipeline.start()
    await pipeline.end("Done.")
    assert [pipeline.fate(r) for r in pipeline.steps.requests()] == [
        "answered",
        "too_many_attempts",
    ]
    assert pipeline.steps.get(innocent).deaths == 2


@pytest.fixture
def disk(monkeypatch):
    usage = SimpleNamespace(free=12_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    return usage


async def test_an_attachment_that_the_disk_has_no_room_for_gets_a_notice(pipeline, disk):
    pipeline.chat.files = {"big": bytes(20_000_000)}
    await pipeline.start()
    await pipeline.say(attachments=(Attachment("big", None, {}),))
    await pipeline.say()
    notice, answer = pipeline.chat.texts()
    assert ("no room" in notice, answer) == (True, "re: hello")


async def test_a_full_disk_starts_no_agent_and_gives_nothing_up(pipeline, disk):
    await pipeline.start()
    cut_short = await pipeline.say("slow")
    disk.free = 0
    await pipeline.end(Failure("No space left on device"))
    waiting = await pipeline.say()
    await pipeline.wait(30, steps=6)
    assert len(pipeline.agent.calls) == 1
    assert "disk" in status(pipeline).holding[0]

    disk.free = 10**9
    await pipeline.wait(60)
    assert (pipeline.fate(cut_short), pipeline.fate(waiting)) == ("running", "answered")


async def test_large_files_cross_the_ledger_in_chunks_with_no_transaction_open(
    pipeline, monkeypatch
):
    def outside_a_transaction(touch_files):
        def checked(*args, **more):
            pipeline.steps.do(requests.find, 1)  # it would wait for ever behind an open one
            return touch_files(*args, **more)

        return checked

    monkeypatch.setattr(chunks, "SIZE", 10)
    for name in ("lay_out", "collect"):
        monkeypatch.setattr(files, name, outside_a_transaction(getattr(files, name)))
    content = bytes(range(95))
    pipeline.chat.files = {"in.bin": content}
    await pipeline.start()
    await pipeline.say("slow", attachments=(Attachment("in.bin", None, {}),))
    await pipeline.wait(60)
    folder = pipeline.agent.calls[0].turn.folder
    (folder / "in" / "in.bin").rename(folder / "out" / "out.bin")
    await pipeline.end("Here.")

    def stored():
        return pipeline.steps.do(lambda tx: tx.execute(sa.select(schema.chunks)).all())

    assert (pipeline.chat.shown[-1].post.file.content, len(stored())) == (content, 20)
    await pipeline.wait(60)
    assert stored() == []


async def test_queued_work_runs_though_the_clock_goes_back(pipeline):
    pipeline.concurrency = 1
    await pipeline.start()
    await pipeline.say("slow")
    await pipeline.say("queued")
    pipeline.clock.suspend(-3600)
    await pipeline.end("Done.")
    assert pipeline.chat.texts() == ["Done.", "re: queued"]


async def test_a_wait_grows_no_longer_when_the_clock_goes_back(pipeline):
    await pipeline.start()
    pipeline.chat.faults["send"].append(Unavailable("502"))
    await pipeline.say("unposted")
    pipeline.agent.outcomes.append(Held(HoldCause.OUTAGE))
    await pipeline.say("held")
    pipeline.clock.suspend(-3600)
    await pipeline.wait(8, steps=4)
    assert {"re: unposted", "re: held"} <= {*pipeline.chat.texts()}
