"""`model`, `cost`, `compact`, `plan` and `/NAME`, and the to-do list in the draft."""

import asyncio

import pytest

from connector.ports import (
    Answer,
    Context,
    Control,
    Errand,
    Question,
    Todo,
    Transcript,
    TranscriptLost,
    Usage,
)
from connector.rules import controls_wording as says
from tests.support.steps import allow


def able(**more):
    return {"": {"can": [*Control], "commands": ["Triage"], **more}}


async def reply(pipeline, text, **more):
    await pipeline.say(text, thread="t", **more)
    return pipeline.chat.texts()[-1]


async def test_model_asks_the_agent_once_and_the_choice_outlives_a_restart(pipeline):
    await pipeline.start(controls=able())
    assert (await reply(pipeline, "model")).endswith("- `small`\n- `Large`")
    assert "no model `huge`" in await reply(pipeline, "model huge")
    assert "`Large`" in await reply(pipeline, "Model large.")
    assert "`Large` (in use)" in await reply(pipeline, "model")
    await pipeline.crash()
    await pipeline.start()
    assert await reply(pipeline, "hello") == "re: hello"
    await pipeline.say("elsewhere")
    listing, here, elsewhere = (call.turn for call in pipeline.agent.calls)
    assert listing.errand == Errand(Control.MODEL)
    assert (here.options, elsewhere.options) == ({"model": "Large"}, {})


async def test_the_operator_narrows_the_models_even_after_a_choice(pipeline):
    await pipeline.start(controls=able())
    await reply(pipeline, "model large")
    await pipeline.crash()
    await pipeline.start(controls=able(models=["small"]))
    assert (await reply(pipeline, "model large")).endswith(":\n\n- `small` (in use)")
    await reply(pipeline, "hello")
    assert pipeline.agent.calls[-1].turn.options == {"model": "small"}


async def test_cost_gives_the_thread_the_asker_and_the_context(pipeline):
    await pipeline.start(cost_per_person_per_day=5)
    assert await reply(pipeline, "cost") == "The agent has reported no cost in this thread."
    for by, thread, cost in [("ana", "t", 0.25), ("ben", "t", 1), ("ana", "other", 2)]:
        pipeline.agent.outcomes.append(Answer("a", None, Usage(900, 100, cost), Context(50, 200)))
        await pipeline.say(by=by, thread=thread)
    assert await reply(pipeline, "cost") == (
        "This thread has used $1.25 (2,000 tokens). "
        "Your requests today, in all threads, have used $2.25 (2,000 tokens), of $5 a day. "
        "The context is 25% full (50 of 200 tokens)."
    )


async def test_compact_works_on_the_transcript_and_hides_nothing_said_before_it(pipeline):
    await pipeline.start(controls=able())
    assert (await reply(pipeline, "compact"), pipeline.agent.calls) == (says.NOTHING_TO_COMPACT, [])
    assert await reply(pipeline, "hello") == "re: hello"
    await pipeline.say("mind the index", by="ben", thread="t", addressed=False)
    pipeline.agent.outcomes.append(Answer("", Transcript("short"), context=Context(10, 200)))
    assert "5% full" in await reply(pipeline, "compact")
    await reply(pipeline, "go on")
    _, compacting, after = pipeline.agent.calls
    assert (compacting.turn.errand.control, compacting.transcript.id) == ("compact", "transcript-1")
    assert after.transcript.id == "short" and "mind the index" in after.prompt


async def test_a_listed_command_is_an_errand_whose_arguments_are_inert(pipeline):
    await pipeline.start(controls=able())
    await reply(pipeline, "/triage 7 for a@b.org\nsee @/etc/hosts !`id`")
    inert = "7 for a@b.org\nsee \N{FULLWIDTH COMMERCIAL AT}/etc/hosts ! `id`"
    assert pipeline.agent.calls[0].turn.errand == Errand(Control.COMMANDS, "Triage", inert)
    assert "no command `/clear`" in await reply(pipeline, "/clear")
    assert len(pipeline.agent.calls) == 1


async def test_a_sentence_that_only_starts_like_a_command_is_a_request(pipeline):
    await pipeline.start(controls=able())
    texts = ["model the data as a graph", "plan the migration", "cost of a query?", "compact it"]
    for text in [*texts, "/usr/bin/env", "/tmp is full", "/clear the cache"]:
        assert await reply(pipeline, text) == f"re: {text}"
        assert pipeline.agent.calls[-1].turn.errand is None


async def test_where_the_agent_cannot_the_bot_says_so(pipeline):
    await pipeline.start(controls=able(can=[]))
    said = [await reply(pipeline, text) for text in ("model x", "compact", "plan", "/triage 7")]
    assert (said, pipeline.agent.calls) == ([*says.CANNOT.values()], [])


@pytest.mark.parametrize("approved", [True, False])
async def test_plan_holds_through_a_restart_until_the_plan_is_approved(pipeline, approved):
    await pipeline.start(controls=able())
    await reply(pipeline, "plan")
    await pipeline.crash()
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    turn = pipeline.agent.calls[0].turn
    asking = asyncio.create_task(turn.ask(Question.about_plan("## Steps\n\n1. Add it")))
    await pipeline.settle()
    assert turn.planning
    await pipeline.say("yes" if approved else "no", thread="t")
    await asking
    await pipeline.end("Done.")
    await reply(pipeline, "next")
    assert [call.turn.planning for call in pipeline.agent.calls] == [not approved] * 2


async def test_plan_takes_hold_of_a_running_turn_and_only_an_approver_ends_it(pipeline):
    await pipeline.start(controls=able(), approvers=allow("ben"))
    await pipeline.say("slow", thread="t")
    await reply(pipeline, "plan")
    writing, planning = pipeline.agent.calls
    assert writing.cancelled and planning.turn.planning
    await pipeline.end("A plan.")
    assert await reply(pipeline, "plan off") == says.ONLY_AN_APPROVER
    await reply(pipeline, "one")
    await reply(pipeline, "plan off", by="ben")
    await reply(pipeline, "two")
    assert [call.turn.planning for call in pipeline.agent.calls[2:]] == [True, False]


async def test_an_agent_that_cannot_plan_never_works_in_a_read_only_thread(pipeline):
    await pipeline.start(controls=able())
    await reply(pipeline, "plan")
    await pipeline.crash()
    await pipeline.start(controls={})
    assert says.CANNOT_GO_ON_PLANNING in await reply(pipeline, "hello")
    await reply(pipeline, "plan off")
    assert await reply(pipeline, "hello") == "re: hello"


async def test_a_transcript_that_is_lost_at_every_turn_is_not_remarked_on(pipeline):
    await pipeline.start()
    await reply(pipeline, "one")
    pipeline.agent.outcomes.append(TranscriptLost("it reopens none", routine=True))
    assert await reply(pipeline, "two") == "re: two"
    assert "re: one" in pipeline.agent.calls[-1].prompt


async def test_the_draft_shows_the_to_do_list_and_the_answer_does_not(pipeline):
    await pipeline.start()
    await pipeline.say("slow")
    turn = pipeline.agent.calls[0].turn
    turn.show("Looking.")
    turn.show_todos([Todo("Read", "completed"), Todo("Fix *it*", "in_progress"), Todo("Test")])
    await pipeline.wait(2)
    assert "Looking.\n\n- ✅ Read\n- ⏳ Fix \\*it\\*\n- ⬜ Test\n\n" in pipeline.chat.texts()[0]
    await pipeline.end("Done.")
    assert pipeline.chat.texts() == ["Done."]


async def test_a_plan_is_shown_as_markdown(pipeline):
    await pipeline.start(controls=able())
    await pipeline.say("slow")
    turn = pipeline.agent.calls[0].turn
    asking = asyncio.create_task(turn.ask(Question.about_plan("## Steps\n\n1. Add *it*")))
    await pipeline.settle()
    assert "plan?**\n\n## Steps\n\n1. Add *it*\n\nReply" in pipeline.chat.texts()[0]
    asking.cancel()
    await asyncio.wait([asking])
