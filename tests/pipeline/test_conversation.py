"""Follow-ups, commands, questions and 1on1 threads."""

import asyncio
from datetime import timedelta

import pytest

from connector.ports import Throttled
from connector.rules import wording
from connector.rules.question import Decision, Option, Question
from tests.support.desk import allow

PUSH = Question("Run this command?", "git push", rule="Bash(git push)")


async def test_a_lone_speaker_needs_no_mention_until_someone_joins(rig):
    await rig.start()
    assert not await rig.say("just chatting", thread="elsewhere", addressed=False)
    await rig.say("one", thread="t")
    assert await rig.say("two", thread="t", addressed=False)
    assert not await rig.say("me too", by="eve", thread="t", addressed=False)
    assert not await rig.say("three", thread="t", addressed=False)
    await rig.say("four", thread="t")
    assert rig.chat.texts() == ["re: one", "re: two", "re: four"]


async def test_someone_who_spoke_before_the_bot_came_counts_even_in_a_catch_up(rig):
    say = rig.desk.message
    rig.chat.add(
        say("opener", by="ben", thread="t", ago=3, addressed=False),
        say("one", thread="t", ago=2, opens_thread=False),
        say("to ben", thread="t", ago=1, opens_thread=False, addressed=False),
    )
    await rig.start()
    assert rig.chat.texts() == ["re: one"]


async def test_follow_ups_can_be_switched_off(rig):
    await rig.start(follow_ups=frozenset())
    await rig.say(thread="t")
    assert not await rig.say(thread="t", addressed=False)


@pytest.mark.parametrize("stop", ["stop", "/stop", " Stop. "])
async def test_stop_ends_the_turn_with_one_notice_for_good(rig, stop):
    await rig.start()
    request = await rig.say("slow", thread="t")
    await rig.say(stop, thread="t")
    assert (rig.fate(request), rig.agent.calls[0].cancelled) == ("stopped", True)
    await rig.crash()
    await rig.start()
    await rig.say("stop using tabs", thread="t")
    assert rig.chat.texts() == ["Stopped.", "re: stop using tabs"]


async def test_a_strangers_stop_changes_nothing(rig):
    await rig.start()
    request = await rig.say("slow", thread="t")
    await rig.say("stop", by="eve", thread="t")
    assert (rig.fate(request), rig.chat.texts()) == ("running", [])


@pytest.mark.parametrize("pointer", [False, True])
async def test_a_stop_made_during_an_outage_comes_before_the_resume(rig, pointer):
    await rig.start()
    request = await rig.say("slow", thread="t")
    await rig.crash()
    await rig.say("stop", thread="t", pointer=pointer)
    slow_chat = asyncio.Event()
    rig.chat.faults["look_up" if pointer else "listen"].append(slow_chat)
    rig.clock.advance(6 * 3600)  # past the catch-up window
    await rig.start()
    slow_chat.set()
    await rig.settle()
    assert (rig.fate(request), len(rig.agent.calls)) == ("stopped", 1)


async def test_a_late_stop_spares_a_turn_that_was_asked_for_after_it(rig):
    await rig.start()
    request = await rig.say("slow", thread="t")
    await rig.say("stop", thread="t", ago=5)
    assert rig.fate(request) == "running"


async def test_help_and_status_do_not_wait_behind_a_turn(rig):
    await rig.start()
    for text in ("slow", "behind it", "help", "status"):
        await rig.say(text, thread="t")
    assert rig.chat.texts() == [wording.HELP, "I have been working here for 0 s. 1 waiting."]


async def test_new_starts_a_fresh_transcript_even_during_a_turn(rig):
    await rig.start()
    await rig.say("slow plum", thread="t")
    await rig.say("new", thread="t")
    await rig.end("done")
    await rig.say("which word?", thread="t")
    assert rig.agent.calls[1].transcript is None
    assert "plum" not in rig.agent.calls[1].prompt
    assert rig.chat.texts()[-1] == "re: which word?"


async def ask(rig, question=PUSH):
    if not rig.agent.calls:
        await rig.say("slow", thread="t")
    asking = asyncio.create_task(rig.agent.calls[-1].turn.ask(question))
    await rig.settle()
    return asking


@pytest.mark.parametrize(("reply", "granted"), [("yes", True), ("No.", False)])
async def test_the_thread_sees_what_is_asked_and_a_plain_word_answers(rig, reply, granted):
    await rig.start(follow_ups=frozenset())
    asking = await ask(rig)
    assert "```\ngit push\n```" in rig.chat.texts()[0]
    await rig.say(reply, thread="t", addressed=False)
    assert (asking.result().granted, len(rig.agent.calls)) == (granted, 1)


async def test_a_choice_is_answered_by_its_option(rig):
    await rig.start()
    asking = await ask(rig, Question("Which?", options=(Option("Red"), Option("Blue"))))
    await rig.say("blue", thread="t")
    assert asking.result() == Decision(True, ("Blue",))


@pytest.mark.parametrize("addressed", [True, False])
async def test_only_the_requester_may_answer(rig, addressed):
    await rig.start()
    asking = await ask(rig)
    for name in ("eve", "ben"):
        await rig.say("yes", by=name, thread="t", addressed=addressed)
    assert not asking.done()
    await rig.say("yes", thread="t", addressed=addressed)
    assert asking.result().granted


async def test_where_approvers_are_set_only_they_may(rig):
    await rig.start(approvers=allow("ben"))
    asking = await ask(rig)
    await rig.say("yes", thread="t")
    assert not asking.done()
    await rig.say("yes", by="ben", thread="t", addressed=False)
    assert asking.result().granted


async def test_always_grants_that_rule_in_that_thread_across_restarts(rig):
    await rig.start()
    await ask(rig)
    await rig.say("always", thread="t")
    await rig.crash()
    await rig.start()
    assert (await ask(rig)).result().granted
    other_rule = await ask(rig, Question("Run this?", "rm x", rule="Bash(rm x)"))
    await rig.say("slow", thread="other")
    other_thread = await ask(rig)
    assert not other_rule.done() and not other_thread.done()
    await rig.wait(900)


async def test_silence_is_a_no(rig):
    await rig.start(approval_timeout=timedelta(minutes=5))
    asking = await ask(rig)
    await rig.wait(299)
    assert not asking.done()
    await rig.wait(1)
    assert not asking.result().granted
    assert "counts as a no" in rig.chat.texts()[-1]


async def test_with_approvals_off_nobody_is_asked(rig):
    await rig.start(approvals=False)
    assert ((await ask(rig)).result().granted, rig.chat.texts()) == (False, [])


async def test_a_yes_to_an_earlier_attempt_never_approves_a_later_one(rig):
    await rig.start()
    earlier = await ask(rig)
    await rig.crash()
    await rig.say("yes", thread="t")
    rig.clock.advance(20)
    await rig.start()
    later = await ask(rig)
    await rig.say("yes", thread="t", ago=10)  # a lagging feed brings another
    assert not later.done()
    assert sum("no longer open" in text for text in rig.chat.texts()) == 2
    await rig.say("no", thread="t")
    assert not later.result().granted and not earlier.result().granted


async def test_a_yes_cannot_approve_a_question_that_the_thread_has_yet_to_see(rig):
    await rig.start()
    rig.chat.faults["send"].append(Throttled("429", retry_after=60))
    asking = await ask(rig)
    await rig.say("yes", thread="t")
    assert not asking.done()
    await rig.wait(900)


async def test_an_option_named_stop_does_not_keep_the_word(rig):
    await rig.start()
    await ask(rig, Question("Go on?", options=(Option("Continue"), Option("Stop"))))
    await rig.say("continue", thread="t")
    await rig.say("stop", thread="t")
    assert rig.agent.calls[0].cancelled


async def test_stop_works_in_a_runaway_thread(rig):
    await rig.start(max_rally=2)
    for text in ("slow", *["status"] * 5, "stop"):
        await rig.say(text, thread="t")
    assert rig.agent.calls[0].cancelled


async def test_new_divides_the_requests_that_wait(rig):
    say = rig.desk.message
    rig.chat.add(*(say(text, thread="t", ago=9 - n) for n, text in enumerate(("a", "new", "b"))))
    await rig.start()
    assert [call.transcript for call in rig.agent.calls] == [None, None]


async def test_what_was_asked_under_a_lock_stays_under_it(rig):
    rig.credentials["team:ana"] = {"API_KEY": "ana's"}
    said = [("1on1", "ana"), ("private", "ana"), ("guest", "ben"), ("1on1 off", "ana")]
    rig.chat.add(*(rig.desk.message(text, by=by, thread="t") for text, by in said))
    await rig.start(with_credentials=allow("ana"))
    assert [(c.text, bool(c.turn.credentials)) for c in rig.agent.calls] == [("private", True)]


async def test_locking_ends_a_guests_turn(rig):
    await rig.start(with_credentials=allow("ana"))
    guest = await rig.say("slow", by="ben", thread="t")
    await rig.say("1on1", thread="t")
    assert (rig.fate(guest), rig.agent.calls[0].cancelled) == ("thread_locked", True)


@pytest.fixture
async def locked(rig):
    rig.credentials["team:ana"] = {"API_KEY": "ana's"}
    await rig.start(with_credentials=allow("ana"))
    await rig.say("shared", thread="t")
    await rig.say("1on1", thread="t")


async def test_1on1_changes_the_credentials_and_nothing_else(rig, locked):
    await rig.crash()
    await rig.start()
    for text in ("private", "1on1 off", "open again"):
        await rig.say(text, thread="t")
    assert [call.turn.credentials for call in rig.agent.calls] == [None, {"API_KEY": "ana's"}, None]
    assert [call.transcript.id for call in rig.agent.calls[1:]] == ["transcript-1"] * 2


async def test_a_guest_neither_runs_nor_is_quoted_nor_unlocks(rig, locked):
    guest = await rig.say("use her token", by="ben", thread="t")
    await rig.say("1on1 off", by="ben", thread="t")
    await rig.say("private", thread="t")
    assert rig.fate(guest) == "thread_locked"
    assert rig.fate(await rig.say(thread="t", authors=("ben",))) == "thread_locked"
    assert "her token" not in rig.agent.calls[-1].prompt
    assert rig.agent.calls[-1].turn.credentials


async def test_a_guests_request_from_before_the_lock_does_not_run_under_it(rig):
    rig.credentials["team:ana"] = {"API_KEY": "ana's"}
    await rig.start(with_credentials=allow("ana"))
    await rig.say("slow", thread="t")
    guest = await rig.say(by="ben", thread="t")
    await rig.say("1on1", thread="t")
    await rig.end("done")
    assert rig.fate(guest) == "thread_locked"


async def test_what_was_granted_with_the_shared_tokens_does_not_hold_for_the_owners(rig):
    await rig.start(with_credentials=allow("ana"))
    await ask(rig)
    await rig.say("always", thread="t")
    await rig.say("1on1", thread="t")
    assert not (await ask(rig)).done()
    await rig.wait(900)


async def test_without_credentials_there_is_a_refusal_never_the_shared_ones(rig, locked):
    await rig.say("1on1", by="ben", thread="his")
    assert "no credentials of your own" in rig.chat.texts("his")[0]
    await rig.crash()
    await rig.start(with_credentials=frozenset())
    assert rig.fate(await rig.say(thread="t")) == "thread_locked"
