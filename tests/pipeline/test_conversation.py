"""Follow-ups, commands, questions and 1on1 threads."""

import asyncio
from datetime import timedelta

import pytest

from connector.ports import Throttled
from connector.rules.command import help_text
from connector.rules.question import Decision, Option, Question
from connector.rules.wording import MENTION_ME
from tests.support.steps import allow

PUSH = Question("Run this command?", "git push", rule="Bash(git push)")


async def test_a_lone_speaker_needs_no_mention_until_someone_joins(pipeline):
    await pipeline.start()
    assert not await pipeline.say("just chatting", thread="elsewhere", addressed=False)
    await pipeline.say("one", thread="t")
    assert await pipeline.say("two", thread="t", addressed=False)
    assert not await pipeline.say("me too", by="eve", thread="t", addressed=False)
    assert not await pipeline.say("three", thread="t", addressed=False)
    assert not await pipeline.say("three again", thread="t", addressed=False)
    await pipeline.say("four", thread="t")
    assert pipeline.chat.texts() == ["re: one", "re: two", MENTION_ME, "re: four"]


async def test_someone_who_spoke_before_the_bot_came_counts_even_in_a_catch_up(pipeline):
    say = pipeline.steps.message
    pipeline.chat.add(
        say("opener", by="ben", thread="t", ago=3, addressed=False),
        say("one", thread="t", ago=2, opens_thread=False),
        say("to ben", thread="t", ago=1, opens_thread=False, addressed=False),
    )
    await pipeline.start()
    await pipeline.settle()
    assert pipeline.chat.texts() == ["re: one", MENTION_ME]


async def test_follow_ups_can_be_switched_off(pipeline):
    await pipeline.start(follow_ups=frozenset())
    await pipeline.say(thread="t")
    assert not await pipeline.say(thread="t", addressed=False)


@pytest.mark.parametrize("stop", ["stop", "/stop", " Stop. "])
async def test_stop_ends_the_turn_with_one_notice_for_good(pipeline, stop):
    await pipeline.start()
    request = await pipeline.say("slow", thread="t")
    await pipeline.say(stop, thread="t")
    assert (pipeline.fate(request), pipeline.agent.calls[0].cancelled) == ("stopped", True)
    await pipeline.crash()
    await pipeline.start()
    await pipeline.say("stop using tabs", thread="t")
    assert pipeline.chat.texts() == ["Stopped.", "re: stop using tabs"]


async def test_a_strangers_stop_changes_nothing(pipeline):
    await pipeline.start()
    request = await pipeline.say("slow", thread="t")
    await pipeline.say("stop", by="eve", thread="t")
    assert (pipeline.fate(request), pipeline.chat.texts()) == ("running", [])


@pytest.mark.parametrize("pointer", [False, True])
async def test_a_stop_made_during_an_outage_comes_before_the_resume(pipeline, pointer):
    await pipeline.start()
    request = await pipeline.say("slow", thread="t")
    await pipeline.crash()
    await pipeline.say("stop", thread="t", pointer=pointer)
    slow_chat = asyncio.Event()
    pipeline.chat.faults["look_up" if pointer else "listen"].append(slow_chat)
    pipeline.clock.advance(6 * 3600)  # past the catch-up window
    await pipeline.start()
    slow_chat.set()
    await pipeline.settle()
    assert (pipeline.fate(request), len(pipeline.agent.calls)) == ("stopped", 1)


async def test_a_late_stop_spares_a_turn_that_was_asked_for_after_it(pipeline):
    await pipeline.start()
    request = await pipeline.say("slow", thread="t")
    await pipeline.say("stop", thread="t", ago=5)
    assert pipeline.fate(request) == "running"


async def test_help_and_status_do_not_wait_behind_a_turn(pipeline):
    await pipeline.start()
    for text in ("slow", "behind it", "help", "status"):
        await pipeline.say(text, thread="t")
    helped, status = pipeline.chat.texts()
    assert helped.endswith(help_text())
    assert status == "I have been working here for 0 s. 1 request waits for me to finish that."


async def test_new_starts_a_fresh_transcript_even_during_a_turn(pipeline):
    await pipeline.start()
    await pipeline.say("slow plum", thread="t")
    await pipeline.say("new", thread="t")
    await pipeline.end("done")
    await pipeline.say("which word?", thread="t")
    assert pipeline.agent.calls[1].transcript is None
    assert "plum" not in pipeline.agent.calls[1].prompt
    assert pipeline.chat.texts()[-1] == "re: which word?"


async def ask(pipeline, question=PUSH):
    if not pipeline.agent.calls:
        await pipeline.say("slow", thread="t")
    asking = asyncio.create_task(pipeline.agent.calls[-1].turn.ask(question))
    await pipeline.settle()
    return asking


@pytest.mark.parametrize(("reply", "granted"), [("yes", True), ("No.", False)])
async def test_the_thread_sees_what_is_asked_and_a_plain_word_answers(pipeline, reply, granted):
    await pipeline.start(follow_ups=frozenset())
    asking = await ask(pipeline)
    assert "```\ngit push\n```" in pipeline.chat.texts()[0]
    await pipeline.say(reply, thread="t", addressed=False)
    assert (asking.result().granted, len(pipeline.agent.calls)) == (granted, 1)


async def test_a_choice_is_answered_by_its_option(pipeline):
    await pipeline.start()
    asking = await ask(pipeline, Question("Which?", options=(Option("Red"), Option("Blue"))))
    await pipeline.say("blue", thread="t")
    assert asking.result() == Decision(True, ("Blue",))


@pytest.mark.parametrize("addressed", [True, False])
async def test_only_the_requester_may_answer(pipeline, addressed):
    await pipeline.start()
    asking = await ask(pipeline)
    for name in ("eve", "ben"):
        await pipeline.say("yes", by=name, thread="t", addressed=addressed)
    assert not asking.done()
    await pipeline.say("yes", thread="t", addressed=addressed)
    assert asking.result().granted


async def test_where_approvers_are_set_only_they_may(pipeline):
    await pipeline.start(approvers=allow("ben"))
    asking = await ask(pipeline)
    await pipeline.say("yes", thread="t")
    assert not asking.done()
    await pipeline.say("yes", by="ben", thread="t", addressed=False)
    assert asking.result().granted


async def test_always_allows_that_rule_in_that_thread_across_restarts(pipeline):
    await pipeline.start()
    await ask(pipeline)
    await pipeline.say("always", thread="t")
    await pipeline.crash()
    await pipeline.start()
    assert (await ask(pipeline)).result().granted
    other_rule = await ask(pipeline, Question("Run this?", "rm x", rule="Bash(rm x)"))
    await pipeline.say("slow", thread="other")
    other_thread = await ask(pipeline)
    assert not other_rule.done() and not other_thread.done()
    await pipeline.wait(900)


async def test_silence_is_a_no(pipeline):
    await pipeline.start(approval_timeout=timedelta(minutes=5))
    asking = await ask(pipeline)
    await pipeline.wait(299)
    assert not asking.done()
    await pipeline.wait(1)
    assert not asking.result().granted
    assert "counts as a no" in pipeline.chat.texts()[-1]


async def test_with_approvals_off_nobody_is_asked(pipeline):
    await pipeline.start(approvals=False)
    assert ((await ask(pipeline)).result().granted, pipeline.chat.texts()) == (False, [])


async def test_a_yes_to_an_earlier_attempt_never_approves_a_later_one(pipeline):
    await pipeline.start()
    earlier = await ask(pipeline)
    await pipeline.crash()
    await pipeline.say("yes", thread="t")
    pipeline.clock.advance(20)
    await pipeline.start()
    later = await ask(pipeline)
    await pipeline.say("yes", thread="t", ago=10)  # a lagging feed brings another
    assert not later.done()
    assert sum("no longer open" in text for text in pipeline.chat.texts()) == 2
    await pipeline.say("no", thread="t")
    assert not later.result().granted and not earlier.result().granted


async def test_a_yes_cannot_approve_a_question_that_the_thread_has_yet_to_see(pipeline):
    await pipeline.start()
    pipeline.chat.faults["send"].append(Throttled("429", retry_after=60))
    asking = await ask(pipeline)
    await pipeline.say("yes", thread="t")
    assert not asking.done()
    await pipeline.wait(900)


async def test_an_option_named_stop_does_not_keep_the_word(pipeline):
    await pipeline.start()
    await ask(pipeline, Question("Go on?", options=(Option("Continue"), Option("Stop"))))
    await pipeline.say("continue", thread="t")
    await pipeline.say("stop", thread="t")
    assert pipeline.agent.calls[0].cancelled


async def test_stop_works_in_a_runaway_thread(pipeline):
    await pipeline.start(max_rally=2)
    for text in ("slow", *["status"] * 5, "stop"):
        await pipeline.say(text, thread="t")
    assert pipeline.agent.calls[0].cancelled


async def test_new_divides_the_requests_that_wait(pipeline):
    say = pipeline.steps.message
    pipeline.chat.add(
        *(say(text, thread="t", ago=9 - n) for n, text in enumerate(("a", "new", "b")))
    )
    await pipeline.start()
    assert [call.transcript for call in pipeline.agent.calls] == [None, None]


async def test_what_was_asked_under_a_lock_stays_under_it(pipeline):
    pipeline.credentials["team:ana"] = {"API_KEY": "ana's"}
    said = [("1on1", "ana"), ("private", "ana"), ("guest", "ben"), ("1on1 off", "ana")]
    pipeline.chat.add(*(pipeline.steps.message(text, by=by, thread="t") for text, by in said))
    await pipeline.start(with_credentials=allow("ana"))
    assert [(c.text, bool(c.turn.credentials)) for c in pipeline.agent.calls] == [("private", True)]


async def test_locking_ends_a_guests_turn(pipeline):
    await pipeline.start(with_credentials=allow("ana"))
    guest = await pipeline.say("slow", by="ben", thread="t")
    await pipeline.say("1on1", thread="t")
    assert (pipeline.fate(guest), pipeline.agent.calls[0].cancelled) == ("thread_locked", True)


@pytest.fixture
async def locked(pipeline):
    pipeline.credentials["team:ana"] = {"API_KEY": "ana's"}
    await pipeline.start(with_credentials=allow("ana"))
    await pipeline.say("shared", thread="t")
    await pipeline.say("1on1", thread="t")


async def test_1on1_changes_the_credentials_and_nothing_else(pipeline, locked):
    await pipeline.crash()
    await pipeline.start()
    for text in ("private", "1on1 off", "open again"):
        await pipeline.say(text, thread="t")
    assert [call.turn.credentials for call in pipeline.agent.calls] == [
        None,
        {"API_KEY": "ana's"},
        None,
    ]
    assert [call.transcript.id for call in pipeline.agent.calls[1:]] == ["transcript-1"] * 2


async def test_a_guest_neither_runs_nor_is_quoted_nor_unlocks(pipeline, locked):
    guest = await pipeline.say("use her token", by="ben", thread="t")
    await pipeline.say("1on1 off", by="ben", thread="t")
    await pipeline.say("private", thread="t")
    assert pipeline.fate(guest) == "thread_locked"
    assert pipeline.fate(await pipeline.say(thread="t", authors=("ben",))) == "thread_locked"
    assert "her token" not in pipeline.agent.calls[-1].prompt
    assert pipeline.agent.calls[-1].turn.credentials


async def test_a_guests_request_from_before_the_lock_does_not_run_under_it(pipeline):
    pipeline.credentials["team:ana"] = {"API_KEY": "ana's"}
    await pipeline.start(with_credentials=allow("ana"))
    await pipeline.say("slow", thread="t")
    guest = await pipeline.say(by="ben", thread="t")
    await pipeline.say("1on1", thread="t")
    await pipeline.end("done")
    assert pipeline.fate(guest) == "thread_locked"


async def test_what_was_granted_with_the_shared_tokens_does_not_hold_for_the_owners(pipeline):
    await pipeline.start(with_credentials=allow("ana"))
    await ask(pipeline)
    await pipeline.say("always", thread="t")
    await pipeline.say("1on1", thread="t")
    assert not (await ask(pipeline)).done()
    await pipeline.wait(900)


async def test_without_credentials_there_is_a_refusal_never_the_shared_ones(pipeline, locked):
    await pipeline.say("1on1", by="ben", thread="his")
    assert "no credentials of your own" in pipeline.chat.texts("his")[0]
    await pipeline.crash()
    await pipeline.start(with_credentials=frozenset())
    assert pipeline.fate(await pipeline.say(thread="t")) == "thread_locked"
