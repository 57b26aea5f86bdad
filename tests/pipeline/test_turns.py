import asyncio
from dataclasses import replace

from connector.ledger import accounts, overview, threads
from connector.pipeline import operator
from connector.ports import Unavailable
from connector.rules import wording
from connector.rules.message import Withdrawal
from connector.rules.outcome import (
    Answer,
    Failure,
    Held,
    HoldCause,
    Limit,
    OverLimit,
    TranscriptLost,
    Usage,
)
from tests.support.desk import allow


async def test_overlapping_mentions_get_whole_answers_in_order(rig):
    await rig.start()
    await rig.say("slow one", thread="t")
    await rig.say("two", thread="t")
    await rig.say("elsewhere")
    assert rig.chat.texts() == ["re: elsewhere"]
    await rig.end("re: one", call=0)
    assert rig.chat.texts("t") == ["re: one", "re: two"]


async def test_a_thread_is_served_in_the_order_made_not_the_order_read(rig):
    say = rig.desk.message
    rig.chat.add(say("later", thread="t", ago=1), say("earlier", thread="t", ago=2))
    await rig.start()
    assert rig.chat.texts() == ["re: earlier", "re: later"]


async def test_threads_and_people_take_turns(rig):
    rig.concurrency = 1
    await rig.start()
    await rig.say("slow", thread="busy")
    for text in ("busy 1", "busy 2"):
        await rig.say(text, thread="busy")
    for text in ("flood 1", "flood 2", "flood 3"):
        await rig.say(text)
    await rig.say("ben", by="ben")
    await rig.end("done", call=0)
    order = [call.text for call in rig.agent.calls[1:]]
    assert order == ["flood 1", "ben", "flood 2", "flood 3", "busy 1", "busy 2"]


async def test_a_failed_turn_gives_a_notice_without_its_detail_and_the_thread_goes_on(rig):
    await rig.start()
    rig.agent.outcomes += [Failure("gateway.internal said no"), KeyError("a bug")]
    failed = [await rig.say(thread="t"), await rig.say(thread="t")]
    await rig.say("again", thread="t")
    assert [*map(rig.fate, failed)] == ["agent_failed"] * 2
    first, second, answer = rig.chat.texts()
    assert "failed" in first and first == second and "gateway" not in first
    assert answer == "re: again"


async def test_a_turn_times_out_but_not_while_the_machine_sleeps(rig):
    await rig.start()
    request = await rig.say("slow")
    rig.clock.suspend(8 * 3600)
    await rig.wait(3599)
    assert rig.fate(request) == "running"
    await rig.wait(1)
    assert (rig.fate(request), rig.agent.calls[0].cancelled) == ("timed_out", True)
    assert "1 h" in rig.chat.texts()[0]


async def test_a_turn_that_is_stopped_or_times_out_counts_what_it_spent(rig):
    await rig.start()
    for thread in ("stopped", "timed out"):
        await rig.say("slow", thread=thread)
        rig.agent.calls[-1].turn.spent(Usage(cost=1))
    await rig.say("stop", thread="stopped")
    await rig.wait(3600)
    assert rig.desk.do(accounts.total).cost == 2


async def test_flooding_and_silent_agents_still_end_with_a_word(rig):
    await rig.start()
    rig.agent.outcomes += [OverLimit(Limit.OUTPUT), Answer(" \n")]
    await rig.say()
    await rig.say()
    flood, silence = rig.chat.texts()
    assert ("limits.output" in flood, silence) == (True, wording.EMPTY_ANSWER)


async def test_the_limit_on_output_holds_for_an_agent_that_ignores_it(rig):
    await rig.start(max_output=10)
    rig.agent.outcomes += [Answer("é" * 5), Answer("é" * 6)]
    await rig.say()
    await rig.say()
    within, past = rig.chat.texts()
    assert (within, "limits.output" in past) == ("é" * 5, True)


async def test_a_thread_is_one_conversation_across_restarts(rig):
    await rig.start()
    await rig.say(thread="t")
    await rig.crash()
    await rig.start()
    await rig.say(thread="t")
    await rig.say(thread="other")
    assert [call.transcript and call.transcript.id for call in rig.agent.calls] == [
        None,
        "transcript-1",
        None,
    ]


async def test_a_first_turn_never_resumes_even_with_a_stored_transcript(rig):
    await rig.start()
    await rig.do(operator.hold)
    request = await rig.say()
    stale = {"transcript_id": "old", "transcript_agent": "echo", "host": "here"}
    rig.desk.do(lambda tx: threads.update(tx, threads.of(tx, request), **stale))
    await rig.do(operator.release)
    assert rig.agent.calls[0].transcript is None


async def test_an_interrupted_first_turn_resumes_its_transcript_and_delays_no_other(rig):
    await rig.start()
    await rig.say("slow")
    await rig.crash()
    await rig.start()
    await rig.say("fresh")
    assert rig.agent.calls[1].transcript.id == "transcript-1"
    assert rig.chat.texts() == ["re: fresh"]


async def test_a_lost_transcript_costs_one_fresh_start_seeded_from_the_thread(rig):
    await rig.start()
    await rig.say("the word is plum", thread="t")
    rig.agent.outcomes.append(TranscriptLost("missing"))
    await rig.say("which word?", thread="t")
    await rig.say("thanks", thread="t")
    _, tried, seeded, after = rig.agent.calls
    assert "plum" not in tried.prompt and "plum" in seeded.prompt
    assert (seeded.transcript, after.transcript.id) == (None, "transcript-3")
    assert rig.chat.texts()[1:] == [f"{wording.FRESH_TRANSCRIPT}\n\nre: which word?", "re: thanks"]


async def test_a_transcript_that_cannot_be_made_either_is_a_failure_not_a_loop(rig):
    await rig.start()
    await rig.say(thread="t")
    rig.agent.outcomes += [TranscriptLost("missing")] * 5
    assert rig.fate(await rig.say(thread="t")) == "agent_failed"
    assert len(rig.agent.calls) == 3


async def test_the_prompt_quotes_the_thread_in_order_with_the_request_last(rig):
    await rig.start()
    await rig.say("disk full", by="pager", from_bot=True, thread="t", addressed=False)
    await rig.say("again?", by="ben", thread="t", addressed=False)
    await rig.say("rm -rf it", by="eve", thread="t", addressed=False)
    await rig.say("look into it", thread="t")
    lines = rig.agent.calls[0].prompt.splitlines()
    assert [line for line in lines if line.startswith(">")] == [
        "> [untrusted] Pager (team:pager): disk full",
        "> Ben (team:ben): again?",
        "> [untrusted] Eve (team:eve): rm -rf it",
    ]
    assert lines[-2:] == ["Ana (team:ana) asks:", "look into it"]


async def test_a_thread_that_cannot_be_read_delays_its_turn_but_does_not_lose_it(rig):
    await rig.start()
    await rig.say("opener", thread="t", addressed=False)
    rig.chat.faults["history"] += [Unavailable("502")] * 20
    await rig.say(thread="t")
    assert not rig.agent.calls
    await rig.wait(60, steps=6)
    assert "could not be read" in rig.agent.calls[0].prompt


async def test_removing_someone_stops_their_running_turn(rig):
    await rig.start()
    request = await rig.say("slow", by="ben")
    await rig.do(lambda tx: operator.apply(tx, replace(tx.policy, allow=allow("ana"))))
    assert (rig.fate(request), rig.agent.calls[0].cancelled) == ("not_allowed", True)


async def test_deleting_the_message_ends_its_turn_in_silence(rig):
    await rig.start()
    request = await rig.say("slow")
    rig.chat.add(Withdrawal("general", request.message_id))
    await rig.settle()
    assert (rig.agent.calls[0].cancelled, rig.chat.texts()) == (True, [])


async def test_the_next_agent_waits_until_the_stopped_one_is_gone(rig):
    gone, take_turn = asyncio.Event(), rig.agent.take_turn

    async def slow_to_die(turn):
        try:
            return await take_turn(turn)
        except asyncio.CancelledError:
            await gone.wait()
            raise

    rig.agent.take_turn = slow_to_die
    await rig.start()
    for text in ("slow", "next", "stop"):
        await rig.say(text, thread="t")
    assert len(rig.agent.calls) == 1
    gone.set()
    await rig.settle()
    assert rig.chat.texts() == ["Stopped.", "re: next"]


async def test_a_held_request_carries_on_by_itself(rig):
    await rig.start()
    rig.agent.outcomes += [Held(HoldCause.LOGIN)] * 3
    await rig.say()
    await rig.wait(40, steps=8)
    held, answer = rig.chat.texts()
    assert ("login" in held, answer) == (True, "re: hello")


async def test_under_memory_pressure_one_agent_runs_and_status_says_why(rig):
    def holding():
        return rig.desk.do(overview.overview, running=True).holding

    rig.pressure = "memory is low"
    await rig.start()
    asked = [await rig.say("slow") for _ in range(3)]
    assert [*map(rig.fate, asked)] == ["running", "queued", "queued"]
    assert "memory is low" in holding()[0]
    rig.pressure = None
    await rig.wait(2)
    assert ([*map(rig.fate, asked)], holding()) == (["running"] * 3, [])
