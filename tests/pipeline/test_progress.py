import pytest

from connector.ports import Refused, Throttled, Unavailable
from connector.rules import wording
from connector.rules.outcome import Failure
from connector.testing import LoseResponse


@pytest.fixture
async def drafting(pipeline):
    """A turn with something to show, just before its first draft is due."""
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    pipeline.agent.calls[0].turn.show("So far", "Bash: make")
    return pipeline.agent.calls[0].turn


async def test_slow_and_waiting_requests_are_marked_and_quick_ones_are_not(pipeline):
    await pipeline.start()
    await pipeline.say("quick")
    slow, waiting = (
        await pipeline.say("slow", thread="t"),
        await pipeline.say("slow too", thread="t"),
    )
    await pipeline.wait(0.4)
    assert pipeline.chat.reactions == []
    await pipeline.wait(0.2)
    assert pipeline.chat.reactions == [
        (slow.message_id, "working"),
        (waiting.message_id, "waiting"),
    ]
    await pipeline.end("done", call=1)
    await pipeline.wait(5)
    assert pipeline.chat.reactions[2:] == [(waiting.message_id, "working")]


async def test_one_message_grows_and_becomes_the_answer(pipeline, drafting):
    await pipeline.wait(1)
    for text in ("So far so", "So far so good"):
        drafting.show(text)
    await pipeline.wait(1)
    assert len(pipeline.chat.shown[0].versions) == 1, "edits keep to the chat's rate"
    await pipeline.wait(1)
    await pipeline.end("So far so good.")
    (message,) = pipeline.chat.shown
    assert message.versions == [
        "So far\n\n_Working:_ `Bash: make`",
        "So far so good\n\n_Working…_",
        "So far so good.",
    ]


async def test_where_only_first_words_are_mailed_the_answer_is_a_new_message(pipeline):
    pipeline.chat.mails_posts = True
    await pipeline.start()
    await pipeline.say("slow", thread="t")
    pipeline.agent.calls[0].turn.show("So far")
    await pipeline.wait(1)
    await pipeline.end("All done.")
    await pipeline.wait(5)
    assert pipeline.chat.texts() == [wording.DRAFT_SUPERSEDED, "All done."]


async def test_a_long_task_ends_with_a_new_message_that_calls_the_asker(pipeline, drafting):
    await pipeline.wait(1)
    await pipeline.wait(600)
    await pipeline.end("All done.")
    assert pipeline.chat.texts() == [wording.DRAFT_SUPERSEDED, "All done."]
    assert [each.post.notify for each in pipeline.chat.shown] == [False, True]


async def test_a_crash_leaves_no_half_written_message(pipeline, drafting):
    await pipeline.wait(1)
    await pipeline.crash()
    await pipeline.start()
    assert pipeline.chat.texts() == [wording.DRAFT_PAUSED]
    await pipeline.end(Failure("no"))
    (notice,) = pipeline.chat.texts()
    assert "failed" in notice


async def test_a_draft_whose_response_was_lost_is_found_and_finished(pipeline, drafting):
    pipeline.chat.faults["send"].append(LoseResponse())
    await pipeline.wait(1)
    await pipeline.end("Whole.")
    await pipeline.wait(2)
    assert pipeline.chat.texts() == ["Whole."]


async def test_a_draft_that_never_arrived_leaves_no_stub(pipeline, drafting):
    pipeline.chat.faults["send"].append(Unavailable("500", retry_after=100))
    await pipeline.wait(1)
    await pipeline.wait(60)
    await pipeline.end("Whole.")
    await pipeline.wait(60)
    assert pipeline.chat.texts() == ["Whole."]


async def test_an_answer_whose_draft_cannot_be_edited_is_posted_anew(pipeline, drafting):
    await pipeline.wait(1)
    pipeline.chat.faults["edit"].append(Refused("deleted by a moderator"))
    await pipeline.end("Whole.")
    assert pipeline.chat.texts()[1:] == ["Whole."]


async def test_answers_go_before_progress_when_a_rate_limit_bites(pipeline, drafting):
    pipeline.chat.faults["send"].append(Throttled("429", retry_after=5))
    await pipeline.say("urgent")
    await pipeline.wait(4, steps=4)
    assert (pipeline.chat.shown, pipeline.chat.reactions) == ([], [])
    await pipeline.wait(2, steps=2)
    assert pipeline.chat.texts()[0] == "re: urgent"
    await pipeline.wait(10, steps=2)
    assert (len(pipeline.chat.shown), len(pipeline.chat.reactions)) == (2, 1)
