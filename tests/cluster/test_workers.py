import asyncio
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from connector.cluster import roster
from connector.ledger import jobs, runs, threads, workers
from connector.ledger.overview import overview
from connector.pipeline import intake, operator, recovery
from connector.rules.message import Attachment
from connector.rules.outcome import Held, HoldCause
from connector.rules.question import Question
from connector.rules.wording import MOVED
from tests.support.desk import CHAT
from tests.support.process import eventually


def waiting_jobs(tx):
    return tx.execute(sa.text("SELECT args FROM procrastinate_jobs WHERE status = 'todo'")).all()


def test_a_job_commits_with_its_request_and_holds_only_the_id(team):
    desk = team.desk
    desk.do(recovery.start_run, desk.clock.now(), runs.Process("hub", 1), team.policy)
    with desk.ledger.write() as tx, tx.connection.begin_nested() as undone:
        intake.record(tx, CHAT, [desk.message("never committed")])
        assert len(waiting_jobs(tx)) == 1
        undone.rollback()
        tx.events.clear()
    request = desk.mention("a secret plan")
    assert desk.do(waiting_jobs) == [({"request_id": request.id},)]


async def test_each_worker_runs_up_to_its_own_concurrency(team):
    await team.run()
    for number in range(6):
        team.say(f"slow {number}")
    await eventually(lambda: len(team.desk.do(waiting_jobs)) == 6)
    assert "6 for want of a worker" in team.desk.do(overview, running=True).holding[0]

    small, big = await team.worker("small", concurrency=1), await team.worker("big", concurrency=3)
    await big.call(3)
    (await small.call()).end("first")
    await small.call(2)
    assert team.loads() == {"small": 1, "big": 3}
    assert [request.place for request in team.desk.requests()].count("ready") == 1


async def test_one_persons_flood_does_not_hold_up_another(team):
    await team.run()
    for text, by in [("a1", "ana"), ("a2", "ana"), ("a3", "ana"), ("b1", "ben")]:
        team.say(text, by=by)
    await eventually(lambda: len(team.desk.do(waiting_jobs)) == 4)
    hand = await team.worker("a", concurrency=1)
    await hand.call(4)
    assert [call.text for call in hand.agent.calls] == ["a1", "b1", "a2", "a3"]


async def test_drafts_questions_and_files_cross_hosts(team):
    await team.run()
    hand = await team.worker("a")
    team.chat.files["notes.txt"] = b"from the chat"
    team.say("slow job", "t", attachments=(Attachment("notes.txt", None, {}),))
    call = await hand.call()
    assert (call.turn.folder / "in/notes.txt").read_bytes() == b"from the chat"
    call.turn.show("halfway")
    await team.shows("halfway")

    asking = asyncio.create_task(call.turn.ask(Question("Run the tests?")))
    await team.shows("Run the tests?")
    await eventually(lambda: not any(post.due_at for post in team.desk.posts()))
    team.say("yes", "t")
    assert (await asking).granted

    (call.turn.folder / "out/report.txt").write_bytes(b"from the worker")
    call.end("done")
    await team.shows("report.txt")
    assert team.chat.shown[-1].post.file.content == b"from the worker"


async def test_a_thread_waits_for_its_host_while_others_are_idle(team):
    await team.run()
    home = await team.worker("home", concurrency=1)
    team.say("one", "t")
    team.say("slow, elsewhere")
    blocker = await home.call(2)
    await team.shows("re: one")
    other = await team.worker("other")
    team.say("two", "t")
    await eventually(lambda: team.desk.do(waiting_jobs))
    team.say("for anyone")
    await team.shows("re: for anyone")

    blocker.end("done")
    assert await team.shows("re: two") == "re: two"
    assert [call.text for call in other.agent.calls] == ["for anyone"]
    assert home.agent.calls[-1].transcript is not None


async def test_a_thread_whose_host_is_gone_moves_and_says_so_once(team):
    await team.run()
    home = await team.worker("home")
    team.say("the word is plum", "t")
    await team.shows("re: the word")
    home.stop.set()
    await home.task
    other = await team.worker("other")
    team.say("which word?", "t")
    await eventually(lambda: team.desk.do(waiting_jobs))
    assert team.loads() == {"other": 0}

    team.lose(home)
    assert await team.shows("re: which") == f"{MOVED}\n\nre: which word?"
    assert other.agent.calls[0].transcript is None
    assert "plum" in other.agent.calls[0].prompt
    team.say("again", "t")
    assert await team.shows("re: again") == "re: again"


async def test_a_restarted_worker_keeps_its_hosts_threads(team):
    await team.run()
    before = await team.worker("before", host="home")
    team.say("one", "t")
    await team.shows("re: one")
    before.stop.set()
    await before.task
    other = await team.worker("other")
    team.say("two", "t")
    team.say("for anyone")
    await team.shows("re: for anyone")

    await team.worker("after", host="home")
    assert await team.shows("re: two") == "re: two"
    assert len(other.agent.calls) == 1


async def test_after_a_stop_the_next_turn_waits_until_the_agent_is_gone(team):
    await team.run()
    first = await team.worker("first", host="home", concurrency=1)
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
    team.say("long job", "t")
    await begun.wait()
    second = await team.worker("second", host="home")
    team.say("stop", "t")
    await dying.wait()
    team.say("next", "t")
    await eventually(lambda: team.desk.requests()[-1].place in ("ready", "working"))
    team.say("for anyone")
    await team.shows("re: for anyone")
    try:
        assert [call.text for call in second.agent.calls] == ["for anyone"]
    finally:
        gone.set()
    await team.shows("re: next")
    assert team.desk.requests()[0].reason == "stopped"


async def test_a_worker_given_up_for_lost_ends_its_agent_and_works_on(team):
    await team.run()
    hand = await team.worker("a")
    team.say("slow job")
    outdated = await hand.call()
    await eventually(lambda: team.desk.do(threads.of, team.desk.requests()[0]).transcript_id)
    team.lose(hand)
    (await hand.call(2)).end("from the second attempt")
    await team.shows("from the second attempt")
    assert outdated.cancelled
    [request] = team.desk.requests()
    assert (request.attempt, request.deaths) == (2, 1)


async def test_a_request_that_kills_each_worker_closes_with_one_notice(team):
    await team.run()
    team.say("slow poison")
    for name in "abc":
        hand = await team.worker(name)
        await hand.call()
        await hand.kill()
        team.lose(hand)
    await eventually(team.chat.texts)
    assert team.desk.requests()[0].reason == "too_many_attempts"
    assert len(team.desk.posts()) == 1


async def test_a_second_stop_hands_turns_back_at_no_cost(team):
    await team.run()
    hand = await team.worker("a")
    team.say("slow job")
    await hand.call()
    hand.stop.set()
    hand.hurry.set()
    await hand.task
    [request] = team.desk.requests()
    assert (request.state, request.deaths) == ("queued", 0)


async def test_a_job_that_was_fetched_and_never_started_is_replaced(team):
    await team.run(lost_after=2)
    team.say("hello")
    await eventually(lambda: team.desk.do(waiting_jobs))
    team.desk.do(lambda tx: tx.execute(sa.text("UPDATE procrastinate_jobs SET status = 'doing'")))
    await team.worker("a")
    assert await team.shows("re: hello")


async def test_a_spare_job_starts_no_second_turn(team):
    """The run makes one if it looks between a job's fetch and its turn's start."""
    await team.run()
    busy = await team.worker("busy", host="home", concurrency=1)
    team.say("slow job")
    await busy.call()
    team.desk.do(jobs.defer, team.desk.requests()[0])
    idle = await team.worker("idle", host="home", concurrency=1)
    await eventually(lambda: not team.desk.do(waiting_jobs))
    team.say("next")
    assert (await idle.call()).text == "next"
    assert team.desk.requests()[0].attempt == 1


async def test_a_held_turn_waits_for_its_time_or_for_release(team):
    await team.run()
    hand = await team.worker("a")
    resets_at = datetime.now(UTC) + timedelta(minutes=20)
    hand.agent.outcomes.append(Held(HoldCause.USAGE_LIMIT, resets_at=resets_at))
    team.say("hello")
    await eventually(team.chat.texts)
    team.desk.do(jobs.replace_lost)
    later = sa.text("SELECT scheduled_at FROM procrastinate_jobs WHERE status = 'todo'")
    assert team.desk.do(lambda tx: tx.execute(later).all()) == [(resets_at,)]
    team.desk.do(operator.release)
    await team.shows("re: hello")
    assert team.desk.do(waiting_jobs) == []


async def test_a_worker_short_of_memory_leaves_jobs_to_the_others(team):
    await team.run()
    tight = await team.worker("tight")
    tight.pressure = "little memory is left"
    team.say("slow one")
    team.say("two")
    await tight.call()
    await eventually(lambda: team.desk.do(overview, running=True).holding)
    roomy = await team.worker("roomy")
    await team.shows("re: two")
    assert (len(tight.agent.calls), len(roomy.agent.calls)) == (1, 1)


async def test_an_answer_made_during_an_outage_is_posted_after_it(team, postgres):
    await team.run(lost_after=2)
    hand = await team.worker("a")
    team.say("slow job")
    call = await hand.call()
    postgres.kill()
    call.end("made in the dark")
    team.say("asked in the dark")
    await asyncio.to_thread(postgres.start)
    await team.shows("made in the dark")
    await team.shows("re: asked in the dark")
    assert len(team.chat.texts()) == len(hand.agent.calls) == 2


def test_silence_is_counted_in_looks_and_ends_with_any_sign():
    early, late = datetime(2001, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)
    silence = roster.Silence(looks=2)
    assert silence.too_long({"a": late, "b": late}) == {}
    assert silence.too_long({"a": late, "b": late}) == {}
    assert silence.too_long({"a": late, "b": early}) == {"a": late}


def test_a_worker_that_speaks_at_the_last_moment_is_kept(team):
    team.desk.do(workers.report, "a", "home", 1)
    silent_since = team.desk.do(workers.last_seen)["a"]
    team.desk.do(workers.report, "a", "home", 1)
    team.desk.do(roster.give_up_on, "a", silent_since)
    assert team.loads() == {"a": 0}
