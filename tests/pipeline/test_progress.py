import pytest

from connector.ports import Refused, Throttled, Unavailable
from connector.rules import wording
from connector.rules.outcome import Failure
from connector.testing import LoseResponse


@pytest.fixture
async def drafting(rig):
    """A turn with something to show, just before its first draft is due."""
    await rig.start()
    await rig.say("slow", thread="t")
    rig.agent.calls[0].turn.show("So far", "Bash: make")
    return rig.agent.calls[0].turn


async def test_slow_and_waiting_requests_are_marked_and_quick_ones_are_not(rig):
    await rig.start()
    await rig.say("quick")
    slow, waiting = await rig.say("slow", thread="t"), await rig.say("slow too", thread="t")
    await rig.wait(0.4)
    assert rig.chat.reactions == []
    await rig.wait(0.2)
    assert rig.chat.reactions == [(slow.message_id, "working"), (waiting.message_id, "waiting")]
    await rig.end("done", call=1)
    await rig.wait(5)
    assert rig.chat.reactions[2:] == [(waiting.message_id, "working")]


async def test_one_message_grows_and_becomes_the_answer(rig, drafting):
    await rig.wait(1)
    for text in ("So far so", "So far so good"):
        drafting.show(text)
    await rig.wait(1)
    assert len(rig.chat.shown[0].versions) == 1, "edits keep to the chat's rate"
    await rig.wait(1)
    await rig.end("So far so good.")
    (message,) = rig.chat.shown
    assert message.versions == [
        "So far\n\n_Working:_ `Bash: make`",
        "So far so good\n\n_Working…_",
        "So far so good.",
    ]


async def test_a_long_task_ends_with_a_new_message_that_calls_the_asker(rig, drafting):
    await rig.wait(1)
    await rig.wait(600)
    await rig.end("All done.")
    assert rig.chat.texts() == [wording.DRAFT_SUPERSEDED, "All done."]
    assert [each.post.notify for each in rig.chat.shown] == [False, True]


async def test_a_crash_leaves_no_half_written_message(rig, drafting):
    await rig.wait(1)
    await rig.crash()
    await rig.start()
    assert rig.chat.texts() == [wording.DRAFT_PAUSED]
    await rig.end(Failure("no"))
    (notice,) = rig.chat.texts()
    assert "failed" in notice


async def test_a_draft_whose_response_was_lost_is_found_and_finished(rig, drafting):
    rig.chat.faults["send"].append(LoseResponse())
    await rig.wait(1)
    await rig.end("Whole.")
    await rig.wait(2)
    assert rig.chat.texts() == ["Whole."]


async def test_a_draft_that_never_arrived_leaves_no_stub(rig, drafting):
    rig.chat.faults["send"].append(Unavailable("500", retry_after=100))
    await rig.wait(1)
    await rig.wait(60)
    await rig.end("Whole.")
    await rig.wait(60)
    assert rig.chat.texts() == ["Whole."]


async def test_an_answer_whose_draft_cannot_be_edited_is_posted_anew(rig, drafting):
    await rig.wait(1)
    rig.chat.faults["edit"].append(Refused("deleted by a moderator"))
    await rig.end("Whole.")
    assert rig.chat.texts()[1:] == ["Whole."]


async def test_answers_go_before_progress_when_a_rate_limit_bites(rig, drafting):
    rig.chat.faults["send"].append(Throttled("429", retry_after=5))
    await rig.say("urgent")
    await rig.wait(4, steps=4)
    assert (rig.chat.shown, rig.chat.reactions) == ([], [])
    await rig.wait(2, steps=2)
    assert rig.chat.texts()[0] == "re: urgent"
    assert (len(rig.chat.shown), len(rig.chat.reactions)) == (2, 1)
