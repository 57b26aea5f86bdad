"""A further request, an edit or a deletion, while its sender's turn runs."""

import pytest

from connector.pipeline import admin
from connector.pipeline.turns import steering
from connector.ports import Attachment, Failure, Interruption, Withdrawal
from connector.rules.post import Kind
from connector.rules.steering import EDIT_TOO_LATE
from tests.support.steps import STEERS


@pytest.fixture
async def turn(pipeline):
    """Ana's running turn in the thread "t"."""
    await pipeline.start(controls=STEERS)
    first = await pipeline.say("slow: add a total", thread="t")
    call = pipeline.agent.calls[0]
    call.request = first
    return call


async def delete(pipeline, request):
    pipeline.chat.add(Withdrawal(request.channel, request.message_id))
    await pipeline.settle()


def answered_with(pipeline):
    return [request.to_json()["answered_with"] for request in pipeline.steps.requests()]


async def test_a_correction_goes_into_the_turn_and_one_answer_covers_both(pipeline, turn):
    second = await pipeline.say("wait, call it net_total instead", thread="t", addressed=False)
    assert answered_with(pipeline) == [None, None]
    turn.step()
    await pipeline.end("Added net_total.")

    assert [text.splitlines()[-1] for text in turn.seen] == [second.text]
    assert (pipeline.fate(turn.request), pipeline.fate(second)) == ("answered", "answered")
    assert answered_with(pipeline) == [None, turn.request.id]
    assert (pipeline.chat.texts(), len(pipeline.agent.calls)) == (["Added net_total."], 1)


async def test_one_that_the_model_never_saw_gets_its_own_turn(pipeline, turn):
    await pipeline.say("in time", thread="t")
    turn.step()
    await pipeline.say("too late", thread="t")
    await pipeline.end("Done.")
    assert pipeline.chat.texts() == ["Done.", "re: too late"]
    assert answered_with(pipeline) == [None, turn.request.id, None]


@pytest.mark.parametrize(
    "facts", [{"by": "ben"}, {"own_turn": True}, {"attachments": (Attachment("a", 1, {}),)}]
)
async def test_other_peoples_requests_a_scripts_and_those_with_files_wait(pipeline, turn, facts):
    pipeline.chat.files["a"] = b"a"
    await pipeline.say("next", thread="t", **facts)
    assert not turn.unseen
    await pipeline.end("Done.")
    assert pipeline.chat.texts() == ["Done.", "re: next"]


async def test_nothing_overtakes_a_command_that_waits(pipeline, turn):
    await pipeline.say("push", thread="t")
    await pipeline.say("now try something risky", thread="t")
    assert not turn.unseen


async def test_all_wait_where_the_agent_cannot_be_steered(pipeline):
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    await pipeline.say("next", thread="t")
    assert not pipeline.agent.calls[0].unseen
    await pipeline.end("Done.")
    assert pipeline.chat.texts() == ["Done.", "re: next"]


async def test_stop_ends_all_that_is_in_the_turn_with_one_notice(pipeline, turn):
    heard = await pipeline.say("heard", thread="t")
    turn.step()
    unheard = await pipeline.say("unheard", thread="t")
    await pipeline.say("stop", thread="t")
    assert {pipeline.fate(each) for each in (turn.request, heard, unheard)} == {"stopped"}
    assert (len(pipeline.chat.texts()), len(pipeline.agent.calls)) == (1, 1)

    await pipeline.do(admin.retry, pipeline.steps.get(heard))
    assert pipeline.chat.texts()[1:] == ["re: heard"]
    assert not any(answered_with(pipeline))


async def test_a_failure_is_shared_only_by_what_the_model_saw(pipeline, turn):
    heard = await pipeline.say("heard", thread="t")
    turn.step()
    await pipeline.say("unheard", thread="t")
    await pipeline.end(Failure("broken"))
    assert pipeline.fate(heard) == "agent_failed"
    assert pipeline.chat.texts()[1:] == ["re: unheard"]


async def test_deleting_one_takes_it_back_or_else_tells_the_model(pipeline, turn):
    seen = await pipeline.say("drop the table", thread="t")
    turn.step()
    unseen = await pipeline.say("and the backup", thread="t")
    await delete(pipeline, unseen)
    assert not turn.unseen
    await delete(pipeline, seen)
    turn.step()
    assert "withdrawn" in turn.seen[1] and "> drop the table" in turn.seen[1]

    await pipeline.end("Done.")
    assert (pipeline.fate(seen), pipeline.fate(unseen)) == ("withdrawn", "withdrawn")
    assert pipeline.chat.texts() == ["Done."]


async def test_deleting_the_first_leaves_the_second_a_turn_of_its_own(pipeline, turn):
    await pipeline.say("second", thread="t")
    turn.step()
    await delete(pipeline, turn.request)
    assert (turn.cancelled, pipeline.chat.texts()) == (True, ["re: second"])


async def test_an_edit_steers_and_only_its_last_form_is_seen(pipeline, turn):
    for text in ("slow: add a sum", "slow: add a net total"):
        await pipeline.do(steering.edit, turn.request, text)
    turn.step()
    await pipeline.end("Done.")
    (told,) = turn.seen
    assert "> slow: add a total" in told and told.endswith("slow: add a net total")
    assert pipeline.chat.texts() == ["Done."]


async def test_an_edit_that_the_model_never_saw_is_owned_up_to(pipeline, turn):
    await pipeline.do(steering.edit, turn.request, "slow: add a sum")
    await pipeline.end("Done.")
    assert pipeline.chat.texts() == ["Done.", EDIT_TOO_LATE]


@pytest.mark.parametrize("was_seen", [True, False])
@pytest.mark.parametrize("killed", ["the run", "the agent"])
async def test_after_a_kill_the_resumed_turn_is_told_it_again(pipeline, turn, killed, was_seen):
    await pipeline.say("call it net_total", thread="t")
    if was_seen:
        turn.step()
        await pipeline.settle()
    if killed == "the run":
        await pipeline.crash()
        await pipeline.start()
    else:
        await pipeline.end(Interruption("SIGKILL"))
    _, resumed = pipeline.agent.calls
    assert (resumed.prompt.count("net_total"), resumed.unseen) == (1, {})
    await pipeline.end("Done.")
    assert (pipeline.chat.texts(), answered_with(pipeline)) == (["Done."], [None, turn.request.id])


def test_an_outdated_attempt_cannot_claim_to_have_heard(steps):
    steps.start(controls=STEERS)
    first = steps.mention("one", thread="t")
    outdated = steps.begin(first)
    steps.finish(outdated, Interruption("SIGKILL"))
    current = steps.begin(first)
    second = steps.mention("two", thread="t")
    steps.do(steering.note_heard, outdated.request, {second.id: "two"})
    steps.finish(current)
    assert (steps.fate(second), len(steps.posts(Kind.ANSWER))) == ("queued", 1)
