"""An agent's questions: what answers one, how it reads, and what it holds up."""

import asyncio
from datetime import timedelta

import pytest

from connector.ledger.tables import requests
from connector.ports import Edit, Reaction, Throttled
from connector.reports import history
from connector.reports.status import status_of
from connector.rules import asking
from connector.rules.question import Decision, Option, Question
from connector.testing.fake_chat import LoseResponse
from tests.support.steps import STEERS, allow

INSTALL = Question("Run this command?", "npm install left-pad", description="Add a dependency")
STORE = Question("Where?", options=(Option("Redis"), Option("SQLite")))


async def ask(pipeline, question=INSTALL, call=-1):
    waiting = asyncio.create_task(pipeline.agent.calls[call].turn.ask(question))
    await pipeline.settle()
    return waiting


async def react(pipeline, emoji="", *, by="ana", on=-1, **more):
    message_id = str(range(len(pipeline.chat.shown))[on])
    facts = {"sender": by, "sender_name": by.title(), "made_at": pipeline.clock.now()}
    pipeline.chat.add(
        Reaction(channel="general", message_id=message_id, emoji=emoji, **facts, **more)
    )
    await pipeline.settle()


async def test_the_next_words_answer_and_cost_neither_a_turn_nor_a_post(pipeline_on_both):
    pipeline = pipeline_on_both
    await pipeline.start(follow_ups=frozenset())
    request = await pipeline.say("slow", thread="t")
    decisions = []
    for question, reply in (
        (INSTALL, "no, use pnpm instead"),
        (INSTALL, "yes please"),
        (STORE, "neither, keep it in memory"),
    ):
        waiting = await ask(pipeline, question)
        await pipeline.say("is this ok?", thread="t", addressed=False, to_other=True)
        await pipeline.say(reply, thread="t", addressed=False)
        decisions.append(waiting.result())
    refused, approved, chosen = decisions
    assert not refused.granted and "no, use pnpm instead" in refused.why
    assert (approved, chosen) == (Decision(True), Decision(True, ("neither, keep it in memory",)))

    await pipeline.end("Done.")
    await pipeline.wait(6, steps=3)
    assert len(pipeline.agent.calls) == 1
    assert [text.splitlines()[-1] for text in pipeline.chat.texts()] == [
        "❌ Refused by Ana, whose words I have passed on.",
        "✅ Approved by Ana.",
        "✅ Ana answered: neither, keep it in memory",
        "Done.",
    ]
    past = [(each.what, each.detail) for each in pipeline.steps.do(requests.history, request)]
    record = past.index(("approved", "Run this command?\nnpm install left-pad"))
    assert past[record - 1] == ("granted", "by team:ana")


async def test_words_from_before_the_question_steer_and_a_command_stays_one(pipeline):
    await pipeline.start(controls=STEERS)
    await pipeline.say("slow", thread="t")
    await pipeline.wait(10)
    waiting = await ask(pipeline)
    await pipeline.say("and add a test", thread="t", ago=5)
    await pipeline.say("status", thread="t")
    assert not waiting.done()
    assert "and add a test" in "".join(pipeline.agent.calls[0].unseen.values())
    assert "waiting for Ana to answer" in pipeline.chat.texts()[-1]
    await pipeline.say("stop", thread="t")
    await pipeline.wait(2)
    assert pipeline.chat.texts()[0].endswith(asking.STOPPED)


async def test_a_reaction_or_a_button_answers_under_the_same_rules(pipeline):
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    first = await ask(pipeline)
    assert [choice.value for choice in pipeline.chat.shown[0].choices] == ["yes", "no"]
    await react(pipeline, "👍", by="ben")
    await react(pipeline, "👍", by="eve")
    await react(pipeline, "👍", from_bot=True)
    await react(pipeline, "🎉")
    assert not first.done()
    await react(pipeline, "👍🏽")
    assert first.result().granted

    second = await ask(pipeline)
    await react(pipeline, "✅", on=0)
    assert not second.done()
    await react(pipeline, choice="no")
    assert not second.result().granted
    await pipeline.wait(4, steps=2)
    assert [shown.choices for shown in pipeline.chat.shown] == [(), ()]


async def test_editing_an_answer_changes_nothing(pipeline):
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    first = await ask(pipeline)
    answer = await pipeline.say("no", thread="t")
    second = await ask(pipeline)
    facts = {"editor": "ana", "made_at": pipeline.clock.now() + timedelta(seconds=1)}
    pipeline.chat.add(Edit(channel="general", message_id=answer.message_id, text="yes", **facts))
    await pipeline.settle()
    assert (first.result().granted, second.done()) == (False, False)
    await pipeline.wait(900)


@pytest.mark.parametrize("by_reaction", [False, True])
async def test_a_yes_counts_though_the_questions_response_was_lost(pipeline_on_both, by_reaction):
    pipeline = pipeline_on_both
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    pipeline.chat.faults["send"].append(LoseResponse())
    waiting = await ask(pipeline)
    await (react(pipeline, "👍") if by_reaction else pipeline.say("yes", thread="t"))
    await pipeline.wait(10, steps=2)
    assert waiting.result().granted
    assert len(pipeline.chat.texts()) == 1


async def test_approvers_are_pinged_and_named_and_the_asker_is_not(pipeline):
    await pipeline.start(approvers=allow("ben"))
    await pipeline.say("help", by="ben")
    request = await pipeline.say("slow", thread="t")
    waiting = await ask(pipeline)
    question = pipeline.chat.shown[-1].post
    assert (question.mentions, question.notify) == (("ben",), False)

    whom = "waits for Ben (team:ben) to answer 'Run this command?'"
    assert whom in pipeline.steps.do(history.of, pipeline.steps.get(request)).now
    assert pipeline.steps.do(status_of, running=True).questions == [f"Request 2 {whom}."]
    await pipeline.say("yes", thread="t")
    assert pipeline.chat.texts()[-1] == "Only Ben can answer that question, so nothing changed."
    await pipeline.say("ok", by="ben", thread="t", addressed=False)
    assert waiting.result().granted


async def test_a_long_file_is_attached_first_and_a_long_command_is_shown_whole(pipeline):
    body = "".join(f"line {number}\n" for number in range(500))
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    await ask(pipeline, Question("Write notes.txt?", body, attach_as="notes.txt"))
    await pipeline.say("yes", thread="t")
    await ask(pipeline, Question("Run this command?", body))
    file, cut, whole = (shown.post for shown in pipeline.chat.shown)
    assert file.file.content == body.encode()
    assert "Cut here" in cut.text and "line 499" not in cut.text
    assert body in whole.text
    await pipeline.wait(900)


async def test_turns_that_wait_for_a_person_leave_their_slots_up_to_a_limit(pipeline, monkeypatch):
    monkeypatch.setattr("connector.pipeline.turns.slots.MOST_WAITING", 2)
    pipeline.concurrency = 1
    await pipeline.start()
    waits = []
    for thread in "abc":
        await pipeline.say("slow", thread=thread)
        waits.append(await ask(pipeline))
    last = await pipeline.say("slow", thread="d")
    assert (len(pipeline.agent.calls), pipeline.fate(last)) == (3, "queued")
    await pipeline.say("yes", thread="a")
    assert waits[0].result().granted
    await pipeline.end("Done.", call=0)
    assert pipeline.fate(last) == "running"
    await pipeline.wait(900)


async def test_under_a_rate_limit_a_question_goes_before_progress(pipeline):
    await pipeline.start()
    for thread in "ab":
        await pipeline.say("slow", thread=thread)
    pipeline.chat.faults["send"].append(Throttled("429", retry_after=5))
    pipeline.agent.calls[0].turn.show("Reading")
    await pipeline.wait(1)
    await ask(pipeline)
    await pipeline.wait(5)
    assert [shown.post.expects_reply for shown in pipeline.chat.shown] == [True]
    await pipeline.wait(10)
    assert "Reading" in pipeline.chat.texts("a")[0]
    await pipeline.wait(900)


async def test_an_outcome_is_shown_at_once_however_slow_the_drafts_are(pipeline_on_both):
    pipeline = pipeline_on_both
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    pipeline.chat.edit_interval = 60
    for draft in ("Reading", "Still reading"):
        pipeline.agent.calls[0].turn.show(draft)
        await pipeline.wait(2)
    await ask(pipeline)
    await pipeline.say("yes", thread="t")
    draft, question = pipeline.chat.texts()
    assert draft.startswith("Reading") and question.endswith("Approved by Ana.")


async def test_an_outcome_does_not_wait_for_a_slow_post_in_another_thread(pipeline):
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    await ask(pipeline)
    pipeline.chat.faults["send"].append(slow_send := asyncio.Event())
    await pipeline.say("hello", thread="other")
    await pipeline.say("yes", thread="t")
    [question] = pipeline.chat.texts()
    assert question.endswith("Approved by Ana.")
    slow_send.set()


async def test_a_question_that_the_chat_stores_late_is_not_left_standing(pipeline_on_both):
    pipeline, on_the_way = pipeline_on_both, []
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    send = pipeline.chat.send

    async def never_returns(post):
        on_the_way.append(post)
        await asyncio.Event().wait()

    pipeline.chat.send = never_returns
    await ask(pipeline)
    await pipeline.crash()
    pipeline.chat.send = send
    await pipeline.start()
    await pipeline.wait(10, steps=5)
    await send(on_the_way[0])
    await pipeline.wait(30)
    [question] = (text for text in pipeline.chat.texts() if "left-pad" in text)
    assert question.endswith(asking.RESTARTED)


async def test_after_a_restart_the_old_question_says_so_and_one_new_one_is_asked(pipeline_on_both):
    pipeline = pipeline_on_both
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    await ask(pipeline)
    await pipeline.crash()
    await pipeline.start()
    again = await ask(pipeline)
    await pipeline.wait(4, steps=2)
    old, new = pipeline.chat.texts()
    assert (old.endswith(asking.RESTARTED), new) == (True, asking.text(INSTALL))
    await pipeline.say("go ahead", thread="t")
    assert again.result().granted


async def test_a_bots_questions_go_to_approvers_or_are_refused_at_once(pipeline):
    await pipeline.start(bots=allow("ci"))
    await pipeline.say("slow", by="ci", from_bot=True, thread="t")
    assert ((await ask(pipeline)).result().granted, pipeline.chat.texts()) == (False, [])

    await pipeline.crash()
    await pipeline.start(approvers=allow("ben", "ci"))
    waiting = await ask(pipeline)
    assert pipeline.chat.shown[-1].post.mentions == ("ben",)
    await pipeline.say("yes", by="ci", from_bot=True, thread="t")
    assert not waiting.done()
    await pipeline.say("yes", by="ben", thread="t", addressed=False)
    assert waiting.result().granted
