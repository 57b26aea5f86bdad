import asyncio
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import sqlalchemy as sa

from connector.cluster import roster
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import requests, runs, threads
from connector.pipeline import admin
from connector.pipeline.intake import feed
from connector.pipeline.turns import recovery
from connector.reports.status import status_of
from connector.rules.message import Attachment
from connector.rules.outcome import Held, HoldCause
from connector.rules.question import Question
from connector.rules.wording import MOVED
from connector.testing import FakeClock
from tests.releases.test_v1 import V1
from tests.support.process import eventually
from tests.support.steps import CHAT


def waiting_jobs(tx):
    return tx.execute(sa.text("SELECT args FROM procrastinate_jobs WHERE status = 'todo'")).all()


def test_a_job_commits_with_its_request_and_holds_only_the_id(cluster):
    steps = cluster.steps
    steps.do(recovery.start_run, steps.clock.now(), runs.Process("hub", 1), cluster.policy)
    with steps.ledger.write() as tx, tx.connection.begin_nested() as undone:
        feed.record(tx, CHAT, [steps.message("never committed")])
        assert len(waiting_jobs(tx)) == 1
        undone.rollback()
        tx.events.clear()
    request = steps.mention("a secret plan")
    assert steps.do(waiting_jobs) == [({"request_id": request.id},)]


async def test_each_worker_runs_up_to_its_own_concurrency(cluster):
    await cluster.run()
    for number in range(6):
        cluster.say(f"slow {number}")
    await eventually(lambda: len(cluster.steps.do(waiting_jobs)) == 6)
    assert "6 for want of a worker" in cluster.steps.do(status_of, running=True).holding[0]

    small, big = (
        await cluster.worker("small", concurrency=1),
        await cluster.worker("big", concurrency=3),
    )
    await big.call(3)
    (await small.call()).end("first")
    await small.call(2)
    assert cluster.loads() == {"small": 1, "big": 3}
    assert [request.phase for request in cluster.steps.requests()].count("ready") == 1


async def test_one_persons_flood_does_not_hold_up_another(cluster):
    await cluster.run()
    for text, by in [("a1", "ana"), ("a2", "ana"), ("a3", "ana"), ("b1", "ben")]:
        cluster.say(text, by=by)
    await eventually(lambda: len(cluster.steps.do(waiting_jobs)) == 4)
    hand = await cluster.worker("a", concurrency=1)
    await hand.call(4)
    assert [call.text for call in hand.agent.calls] == ["a1", "b1", "a2", "a3"]


async def test_drafts_questions_and_files_cross_hosts(cluster):
    await cluster.run()
    hand = await cluster.worker("a")
    cluster.chat.files["notes.txt"] = b"from the chat"
    cluster.say("slow job", "t", attachments=(Attachment("notes.txt", None, {}),))
    call = await hand.call()
    assert (call.turn.folder / "in/notes.txt").read_bytes() == b"from the chat"
    call.turn.show("halfway")
    await cluster.shows("halfway")

    asking = asyncio.create_task(call.turn.ask(Question("Run the tests?")))
    await cluster.shows("Run the tests?")
    await eventually(lambda: not any(post.due_at for post in cluster.steps.posts()))
    cluster.say("yes", "t")
    assert (await asking).granted

    (call.turn.folder / "out/report.txt").write_bytes(b"from the worker")
    call.end("done")
    await cluster.shows("report.txt")
    assert cluster.chat.shown[-1].post.file.content == b"from the worker"


async def test_a_thread_waits_for_its_host_while_others_are_idle(cluster):
    await cluster.run()
    home = await cluster.worker("home", concurrency=1)
    cluster.say("one", "t")
    cluster.say("slow, elsewhere")
    blocker = await home.call(2)
    await cluster.shows("re: one")
    other = await cluster.worker("other")
    cluster.say("two", "t")
    await eventually(lambda: cluster.steps.do(waiting_jobs))
    cluster.say("for anyone")
    await cluster.shows("re: for anyone")

    blocker.end("done")
    assert await cluster.shows("re: two") == "re: two"
    assert [call.text for call in other.agent.calls] == ["for anyone"]
    assert home.agent.calls[-1].transcript is not None


async def test_a_thread_whose_host_is_gone_moves_and_says_so_once(cluster):
    await cluster.run()
    home = await cluster.worker("home")
    cluster.say("the word is plum", "t")
    await cluster.shows("re: the word")
    home.stop.set()
    await home.task
    other = await cluster.worker("other")
    cluster.say("which word?", "t")
    await eventually(lambda: cluster.steps.do(waiting_jobs))
    assert cluster.loads() == {"other": 0}

    cluster.lose(home)
    assert await cluster.shows("re: which") == f"{MOVED}\n\nre: which word?"
    assert other.agent.calls[0].transcript is None
    assert "plum" in other.agent.calls[0].prompt
    cluster.say("again", "t")
    assert await cluster.shows("re: again") == "re: again"


async def test_a_restarted_worker_keeps_its_hosts_threads(cluster):
    await cluster.run()
    before = await cluster.worker("before", host="home")
    cluster.say("one", "t")
    await cluster.shows("re: one")
    before.stop.set()
    await before.task
    other = await cluster.worker("other")
    cluster.say("two", "t")
    cluster.say("for anyone")
    await cluster.shows("re: for anyone")

    await cluster.worker("after", host="home")
    assert await cluster.shows("re: two") == "re: two"
    assert len(other.agent.calls) == 1


async def test_after_a_stop_the_next_turn_waits_until_the_agent_is_gone(cluster):
    await cluster.run()
    first = await cluster.worker("first", host="home", concurrency=1)
    begun, dying, gone = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def slow_to_die(turn):
        del first.agent.take_turn
        begun.set()
        try:
            await asyncio.Future()
        finally:
            dying.set()
            await gone.wait()

    first.agent.take_turn = slow_to_die
    cluster.say("long job", "t")
    await begun.wait()
    second = await cluster.worker("second", host="home")
    cluster.say("stop", "t")
    await dying.wait()
    cluster.say("next", "t")
    await eventually(lambda: cluster.steps.requests()[-1].phase in ("ready", "working"))
    cluster.say("for anyone")
    await cluster.shows("re: for anyone")
    try:
        assert [call.text for call in second.agent.calls] == ["for anyone"]
    finally:
        gone.set()
    await cluster.shows("re: next")
    assert cluster.steps.requests()[0].reason == "stopped"


async def test_a_worker_given_up_for_lost_ends_its_agent_and_works_on(cluster):
    await cluster.run()
    hand = await cluster.worker("a")
    cluster.say("slow job")
    outdated = await hand.call()
    await eventually(
        lambda: cluster.steps.do(threads.as_seen_by, cluster.steps.requests()[0]).transcript_id
    )
    cluster.lose(hand)
    (await hand.call(2)).end("from the second attempt")
    await cluster.shows("from the second attempt")
    assert outdated.cancelled
    [request] = cluster.steps.requests()
    assert (request.attempt, request.deaths) == (2, 1)


async def test_a_request_that_kills_each_worker_closes_with_one_notice(cluster):
    await cluster.run()
    cluster.say("slow poison")
    for name in "abc":
        hand = await cluster.worker(name)
        await hand.call()
        await hand.kill()
        cluster.lose(hand)
    await eventually(cluster.chat.texts)
    assert cluster.steps.requests()[0].reason == "too_many_attempts"
    assert len(cluster.steps.posts()) == 1


async def test_a_second_stop_hands_turns_back_at_no_cost(cluster):
    await cluster.run()
    hand = await cluster.worker("a")
    cluster.say("slow job")
    await hand.call()
    hand.stop.set()
    hand.hurry.set()
    await hand.task
    [request] = cluster.steps.requests()
    assert (request.state, request.deaths) == ("queued", 0)


async def test_a_job_that_was_fetched_and_never_started_is_replaced(cluster):
    await cluster.run(lost_after=2)
    cluster.say("hello")
    await eventually(lambda: cluster.steps.do(waiting_jobs))
    cluster.steps.do(
        lambda tx: tx.execute(sa.text("UPDATE procrastinate_jobs SET status = 'doing'"))
    )
    await cluster.worker("a")
    assert await cluster.shows("re: hello")


async def test_a_spare_job_starts_no_second_turn(cluster):
    await cluster.run()
    busy = await cluster.worker("busy", host="home", concurrency=1)
    cluster.say("slow job")
    await busy.call()
    cluster.steps.do(lambda tx: tx.dispatcher.dispatch(tx, requests.get(tx, 1)))
    idle = await cluster.worker("idle", host="home", concurrency=1)
    cluster.say("next")
    assert (await idle.call()).text == "next"
    busy.agent.calls[0].end("done")
    await eventually(lambda: not cluster.steps.do(waiting_jobs))
    assert cluster.steps.requests()[0].attempt == 1


async def test_a_held_turn_waits_for_its_time_or_for_release(cluster):
    await cluster.run()
    hand = await cluster.worker("a")
    resets_at = datetime.now(UTC) + timedelta(minutes=20)
    hand.agent.outcomes.append(Held(HoldCause.USAGE_LIMIT, resets_at=resets_at))
    cluster.say("hello")
    await eventually(cluster.chat.texts)
    later = sa.text("SELECT scheduled_at FROM procrastinate_jobs WHERE status = 'todo'")
    assert cluster.steps.do(lambda tx: tx.execute(later).all()) == [(resets_at,)]
    cluster.steps.do(admin.release)
    await cluster.shows("re: hello")
    assert cluster.steps.do(waiting_jobs) == []


async def test_a_worker_short_of_memory_leaves_jobs_to_the_others(cluster):
    await cluster.run()
    tight = await cluster.worker("tight")
    tight.pressure = "little memory is left"
    cluster.say("slow one")
    cluster.say("two")
    await tight.call()
    await eventually(lambda: cluster.steps.do(status_of, running=True).holding)
    roomy = await cluster.worker("roomy")
    await cluster.shows("re: two")
    assert (len(tight.agent.calls), len(roomy.agent.calls)) == (1, 1)


async def test_an_answer_made_during_an_outage_is_posted_after_it(cluster, own_postgres):
    await cluster.run(lost_after=2)
    hand = await cluster.worker("a")
    cluster.say("slow job")
    call = await hand.call()
    own_postgres.kill()
    call.end("made in the dark")
    cluster.say("asked in the dark")
    await asyncio.to_thread(own_postgres.start)
    await cluster.shows("made in the dark")
    await cluster.shows("re: asked in the dark")
    assert len(cluster.chat.texts()) == len(hand.agent.calls) == 2


async def test_an_outage_of_the_database_is_not_held_against_a_worker():
    """The leader judges only once it has been in touch for `lost_after` without a break."""
    clock, judged = FakeClock(), []

    class Stub:
        async def write(self, look):
            return look(None)

    async def pass_time(*spans):
        for span in spans:
            for _ in range(3):  # `sleep` yields before it sets its timer
                await asyncio.sleep(0)
            clock.advance(span)

    Stub.clock = clock
    with patch.object(
        roster, "give_up_on_silent", lambda *_: judged.append(clock.monotonic()) or []
    ):
        watching = asyncio.create_task(roster.watch(Stub(), lost_after=5))
        await pass_time(*[1] * 6, 30, *[1] * 6, 0)
        watching.cancel()
    assert judged == [6, 42]


async def test_a_turn_that_the_first_release_left_on_a_worker_is_resumed(postgres, tmp_path):
    url = postgres.new_database(empty=True)
    postgres.sql((V1 / "postgresql.sql").read_text(), url)
    with Ledger.open(url, FakeClock()) as ledger, ledger.write() as tx:
        roster.give_up_on_silent(tx, lost_after=20)
        [request] = [each for each in requests.listed(tx) if each.text == "on a worker"]
        assert (request.state, request.interrupted) == ("queued", True)
        assert waiting_jobs(tx) == [({"request_id": request.id},)]
