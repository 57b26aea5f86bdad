"""Spend is recorded as it is reported, and a hold belongs to one login."""

import pytest

from connector.ledger.tables import accounts
from connector.ports import Answer, Held, HoldCause, Usage


@pytest.fixture
def pipeline(pipeline_on_both):
    return pipeline_on_both


def total(pipeline):
    return pipeline.steps.do(accounts.total).cost


async def spend(pipeline, call, dollars, tool=None):
    turn = pipeline.agent.calls[call].turn
    turn.show("thinking", tool)
    turn.spent(Usage(1, 1, dollars))
    await pipeline.settle()


async def test_what_a_turn_spent_is_kept_when_its_adapter_raises(pipeline):
    await pipeline.start()
    await pipeline.say("slow")
    await spend(pipeline, 0, 0.25)
    pipeline.agent.calls[0].outcome.set_exception(KeyError("a bug"))
    await pipeline.settle()
    assert total(pipeline) == 0.25


async def test_each_attempts_spend_counts_once_across_a_kill(pipeline):
    await pipeline.start()
    await pipeline.say("slow")
    await spend(pipeline, 0, 0.25)
    await pipeline.crash()
    await pipeline.start()
    await spend(pipeline, 1, 0.5)
    await pipeline.end(Answer("Done.", usage=Usage(2, 2, 0.75)))
    assert total(pipeline) == pytest.approx(1.0)


async def test_parallel_turns_share_a_cap_and_an_answer_that_is_paid_for_is_kept(pipeline):
    await pipeline.start(cost_per_day=1.0)
    asked = [await pipeline.say("slow") for _ in range(3)]
    await spend(pipeline, 0, 0.6, tool="Read")
    await spend(pipeline, 1, 0.6, tool="Read")
    assert [*map(pipeline.fate, asked)] == ["running", "over_limit", "running"]
    await spend(pipeline, 0, 0.7, tool="Edit")
    await spend(pipeline, 2, 0.1)
    await pipeline.end("Done.", call=2)
    assert [*map(pipeline.fate, asked)] == ["over_limit", "over_limit", "answered"]


async def test_a_hold_on_one_login_leaves_another_of_the_same_agent_working(pipeline):
    await pipeline.start(channel_login={"team:other": "echo in team:other"})
    pipeline.agent.outcomes.append(Held(HoldCause.USAGE_LIMIT))
    await pipeline.say()
    same, other = await pipeline.say(), await pipeline.say(channel="other")
    assert (pipeline.fate(same), pipeline.fate(other)) == ("queued", "answered")
