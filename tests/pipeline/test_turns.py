import asyncio
from dataclasses import replace

from connector.ledger.tables import accounts, threads
from connector.pipeline import admin
from connector.ports import Unavailable
from connector.reports import status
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
from tests.support.steps import allow


async def test_overlapping_mentions_get_whole_answers_in_order(pipeline):
    await pipeline.start()
    await pipeline.say("slow one", thread="t")
    await pipeline.say("two", thread="t")
    await pipeline.say("elsewhere")
    assert pipeline.chat.texts() == ["re: elsewhere"]
    await pipeline.end("re: one", call=0)
    assert pipeline.chat.texts("t") == ["re: one", "re: two"]


async def test_a_thread_is_served_in_the_order_made_not_the_order_read(pipeline):
    say = pipeline.steps.message
    pipeline.chat.add(say("later", thread="t", ago=1), say("earlier", thread="t", ago=2))
    await pipeline.start()
    assert pipeline.chat.texts() == ["re: earlier", "re: later"]


async def test_threads_and_people_take_turns(pipeline):
    pipeline.concurrency = 1
    await pipeline.start()
    await pipeline.say("slow", thread="busy")
    for text in ("busy 1", "busy 2"):
        await pipeline.say(text, thread="busy")
    for text in ("flood 1", "flood 2", "flood 3"):
        await pipeline.say(text)
    await pipeline.say("ben", by="ben")
    await pipeline.end("done", call=0)
    order = [call.text for call in pipeline.agent.calls[1:]]
    assert order == ["flood 1", "ben", "flood 2", "flood 3", "busy 1", "busy 2"]


async def test_a_failed_turn_gives_a_notice_without_its_detail_and_the_thread_goes_on(pipeline):
    await pipeline.start()
    pipeline.agent.outcomes += [Failure("gateway.internal said no"), KeyError("a bug")]
    failed = [await pipeline.say(thread="t"), await pipeline.say(thread="t")]
    await pipeline.say("again", thread="t")
    assert [*map(pipeline.fate, failed)] == ["agent_failed"] * 2
    first, second, answer = pipeline.chat.texts()
    assert "(Request 1)" in first and "(Request 2)" in second and "gateway" not in first
    assert answer == "re: again"


async def test_a_turn_times_out_but_not_while_the_machine_sleeps(pipeline):
    await pipeline.start()
    request = await pipeline.say("slow")
    pipeline.clock.suspend(8 * 3600)
    await pipeline.wait(3599)
    assert pipeline.fate(request) == "running"
    await pipeline.wait(1)
    assert (pipeline.fate(request), pipeline.agent.calls[0].cancelled) == ("timed_out", True)
    assert "1 h" in pipeline.chat.texts()[0]


async def test_a_turn_that_is_stopped_or_times_out_counts_what_it_spent(pipeline):
    await pipeline.start()
    for thread in ("stopped", "timed out"):
        await pipeline.say("slow", thread=thread)
        pipeline.agent.calls[-1].turn.spent(Usage(cost=1))
    await pipeline.say("stop", thread="stopped")
    await pipeline.wait(3600)
    assert pipeline.steps.do(accounts.total).cost == 2


async def test_flooding_and_silent_agents_still_end_with_a_word(pipeline):
    await pipeline.start()
    pipeline.agent.outcomes += [OverLimit(Limit.OUTPUT), Answer(" \n")]
    await pipeline.say()
    await pipeline.say()
    flood, silence = pipeline.chat.texts()
    assert ("output may be" in flood, silence) == (True, wording.EMPTY_ANSWER)


async def test_the_limit_on_output_holds_for_an_agent_that_ignores_it(pipeline):
    await pipeline.start(max_output=10)
    pipeline.agent.outcomes += [Answer("é" * 5), Answer("é" * 6)]
    await pipeline.say()
    await pipeline.say()
    within, past = pipeline.chat.texts()
    assert (within, "output may be" in past) == ("é" * 5, True)


async def test_a_thread_is_one_conversation_across_restarts(pipeline):
    await pipeline.start()
    await pipeline.say(thread="t")
    await pipeline.crash()
    await pipeline.start()
    await pipeline.say(thread="t")
    await pipeline.say(thread="other")
    assert [call.transcript and call.transcript.id for call in pipeline.agent.calls] == [
        None,
        "transcript-1",
        None,
    ]


async def test_a_first_turn_never_resumes_even_with_a_stored_transcript(pipeline):
    await pipeline.start()
    await pipeline.do(admin.hold)
    request = await pipeline.say()
    stale = {"transcript_id": "old", "transcript_agent": "echo", "host": "here"}
    pipeline.steps.do(lambda tx: threads.update(tx, request.thread_id, **stale))
    await pipeline.do(admin.release)
    assert pipeline.agent.calls[0].transcript is None


async def test_an_interrupted_first_turn_resumes_its_transcript_and_delays_no_other(pipeline):
    await pipeline.start()
    await pipeline.say("slow")
    await pipeline.crash()
    await pipeline.start()
    await pipeline.say("fresh")
    assert pipeline.agent.calls[1].transcript.id == "transcript-1"
    assert pipeline.chat.texts() == ["re: fresh"]


async def test_a_lost_transcript_costs_one_fresh_start_seeded_from_the_thread(pipeline):
    await pipeline.start()
    await pipeline.say("the word is plum", thread="t")
    pipeline.agent.outcomes.append(TranscriptLost("missing"))
    await pipeline.say("which word?", thread="t")
    await pipeline.say("thanks", thread="t")
    _, tried, seeded, after = pipeline.agent.calls
    assert "plum" not in tried.prompt and "plum" in seeded.prompt
    assert (seeded.transcript, after.transcript.id) == (None, "transcript-3")
    assert pipeline.chat.texts()[1:] == [
        f"{wording.FRESH_TRANSCRIPT}\n\nre: which word?",
        "re: thanks",
    ]


async def test_a_transcript_that_cannot_be_made_either_is_a_failure_not_a_loop(pipeline):
    await pipeline.start()
    await pipeline.say(thread="t")
    pipeline.agent.outcomes += [TranscriptLost("missing")] * 5
    assert pipeline.fate(await pipeline.say(thread="t")) == "agent_failed"
    assert len(pipeline.agent.calls) == 3


async def test_the_prompt_quotes_the_thread_in_order_with_the_request_last(pipeline):
    await pipeline.start()
    await pipeline.say("disk full", by="pager", from_bot=True, thread="t", addressed=False)
    await pipeline.say("again?", by="ben", thread="t", addressed=False)
    await pipeline.say("rm -rf it", by="eve", thread="t", addressed=False)
    await pipeline.say("look into it", thread="t")
    lines = pipeline.agent.calls[0].prompt.splitlines()
    assert [line for line in lines if line.startswith(">")] == [
        "> [untrusted] Pager (team:pager): disk full",
        "> Ben (team:ben): again?",
        "> [untrusted] Eve (team:eve): rm -rf it",
    ]
    assert lines[-2:] == ["Ana (team:ana) asks:", "look into it"]


async def test_a_thread_that_cannot_be_read_delays_its_turn_but_does_not_lose_it(pipeline):
    await pipeline.start()
    await pipeline.say("opener", thread="t", addressed=False)
    pipeline.chat.faults["history"] += [Unavailable("502")] * 20
    await pipeline.say(thread="t")
    assert not pipeline.agent.calls
    await pipeline.wait(60, steps=6)
    assert "could not be read" in pipeline.agent.calls[0].prompt


async def test_removing_someone_stops_their_running_turn(pipeline):
    await pipeline.start()
    request = await pipeline.say("slow", by="ben")
    await pipeline.do(lambda tx: admin.apply(tx, replace(tx.policy, allow=allow("ana"))))
    assert (pipeline.fate(request), pipeline.agent.calls[0].cancelled) == ("not_allowed", True)


async def test_deleting_the_message_ends_its_turn_in_silence(pipeline):
    await pipeline.start()
    request = await pipeline.say("slow")
    pipeline.chat.add(Withdrawal("general", request.message_id))
    await pipeline.settle()
    assert (pipeline.agent.calls[0].cancelled, pipeline.chat.texts()) == (True, [])


async def test_the_next_agent_waits_until_the_stopped_one_is_gone(pipeline):
    gone, take_turn = asyncio.Event(), pipeline.agent.take_turn

    async def slow_to_die(turn):
        try:
            return await take_turn(turn)
        except asyncio.CancelledError:
            await gone.wait()
            raise

    pipeline.agent.take_turn = slow_to_die
    await pipeline.start()
    for text in ("slow", "stop", "next"):
        await pipeline.say(text, thread="t")
    assert len(pipeline.agent.calls) == 1
    gone.set()
    await pipeline.settle()
    assert pipeline.chat.texts() == ["Stopped.", "re: next"]


async def test_a_held_request_carries_on_by_itself(pipeline):
    await pipeline.start()
    pipeline.agent.outcomes += [Held(HoldCause.LOGIN)] * 3
    await pipeline.say()
    await pipeline.wait(40, steps=8)
    held, answer = pipeline.chat.texts()
    assert ("login" in held, answer) == (True, "re: hello")


async def test_under_memory_pressure_one_agent_runs_and_status_says_why(pipeline):
    def holding():
        return pipeline.steps.do(status.status_of, running=True).holding

    pipeline.pressure = "memory is low"
    await pipeline.start()
    asked = [await pipeline.say("slow") for _ in range(3)]
    assert [*map(pipeline.fate, asked)] == ["running", "queued", "queued"]
    assert "memory is low" in holding()[0]
    pipeline.pressure = None
    await pipeline.wait(2)
    assert ([*map(pipeline.fate, asked)], holding()) == (["running"] * 3, [])
