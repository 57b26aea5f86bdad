"""A post that the chat will not take has an end, and an answer is always where a reader sees it."""

import asyncio

import pytest
import sqlalchemy as sa

from connector.ledger import schema
from connector.pipeline import admin
from connector.ports import Refused, Unavailable
from connector.reports import history
from connector.rules import wording
from connector.rules.secrets import Secrets
from connector.testing import LoseResponse


@pytest.fixture
def pipeline(pipeline_on_both):
    return pipeline_on_both


@pytest.fixture
def disliked(pipeline):
    """The words that a gateway in front of the chat turns away."""
    words, send = ["DROP TABLE"], pipeline.chat.send

    async def filtered(post):
        if any(word in post.text for word in words):
            raise Unavailable("403 from a gateway")
        return await send(post)

    pipeline.chat.send = filtered
    return words


async def stuck(pipeline):
    await pipeline.start()
    request = await pipeline.say("DROP TABLE", thread="t")
    await pipeline.say("next", thread="t")
    await pipeline.wait(50)
    assert pipeline.chat.texts() == []
    await pipeline.wait(20)
    assert pipeline.chat.texts() == ["re: next", wording.POST_STUCK]
    return pipeline.steps.get(request)


async def test_later_posts_pass_a_stuck_one_after_a_minute_and_it_ends_after_an_hour(
    pipeline, disliked
):
    request = await stuck(pipeline)
    await pipeline.say("later", thread="t")
    await pipeline.wait(3400)
    assert (pipeline.fate(request), pipeline.chat.texts()[2:]) == ("answered", ["re: later"])
    await pipeline.wait(200)
    assert pipeline.fate(request) == "undeliverable"
    assert "the chat refused it" in pipeline.chat.texts()[3]


async def test_a_jump_of_the_clock_is_not_time_spent_failing(pipeline, disliked):
    await pipeline.start()
    await pipeline.say("DROP TABLE")
    pipeline.clock.suspend(300)
    await pipeline.wait(30, steps=3)
    assert pipeline.chat.texts() == []
    await pipeline.wait(120, steps=4)
    assert pipeline.chat.texts() == [wording.POST_STUCK]


async def test_a_stuck_post_is_not_given_up_because_the_machine_slept(pipeline, disliked):
    request = await stuck(pipeline)
    pipeline.clock.suspend(2 * 3600)
    await pipeline.wait(60)
    disliked.clear()
    await pipeline.wait(60)
    assert (pipeline.fate(request), pipeline.chat.texts()[2:]) == ("answered", ["re: DROP TABLE"])


async def test_the_operator_can_drop_a_stuck_post(pipeline, disliked):
    request = await stuck(pipeline)
    assert "403 from a gateway" in pipeline.steps.do(history.of, request).now
    await pipeline.do(admin.stop, request)
    assert pipeline.fate(request) == "undeliverable"
    assert not any(post.due_at for post in pipeline.steps.posts())


async def test_the_operator_can_hasten_a_stuck_post(pipeline, disliked):
    request = await stuck(pipeline)
    await pipeline.wait(300, steps=5)
    disliked.clear()
    await pipeline.do(admin.retry, request)
    await pipeline.wait(2)
    assert pipeline.chat.texts()[2:] == ["re: DROP TABLE"]


@pytest.mark.parametrize("feed_too", [True, False])
async def test_a_chat_that_takes_no_post_at_all_is_waited_for(pipeline, disliked, feed_too):
    disliked.append("")
    await pipeline.start()
    pipeline.chat.faults["listen"] += [Unavailable("down")] * 99 * feed_too
    request = await pipeline.say() or pipeline.steps.mention()
    await pipeline.wait(4 * 3600, steps=4)
    disliked.clear()
    await pipeline.wait(60)
    assert pipeline.fate(request) == "answered"
    assert pipeline.chat.texts().count("re: hello") == 1
    assert len(pipeline.chat.shown) == 1 or not feed_too


async def test_a_refused_search_says_nothing_about_the_post(pipeline):
    await pipeline.start()
    pipeline.chat.faults["send"].append(LoseResponse())
    pipeline.chat.faults["find"].append(Refused("403"))
    request = await pipeline.say()
    await pipeline.wait(10, steps=2)
    assert (pipeline.fate(request), pipeline.chat.texts()) == ("answered", ["re: hello"])


async def drafting(pipeline):
    await pipeline.start()
    await pipeline.say("slow")
    turn = pipeline.agent.calls[0].turn
    turn.show("so far")
    await pipeline.wait(1)
    return turn


async def test_the_answer_to_a_deleted_draft_is_a_new_post(pipeline):
    await drafting(pipeline)
    pipeline.chat.faults["edit"].append(Refused("that message was deleted"))
    await pipeline.end("Done.")
    assert pipeline.chat.shown[1].versions == ["Done."]


async def test_the_answer_to_a_deleted_draft_whose_id_we_never_learnt_is_a_new_post(pipeline):
    pipeline.chat.faults["send"].append(LoseResponse())
    await drafting(pipeline)
    pipeline.chat.shown[0].deleted = True
    await pipeline.end("Done.")
    await pipeline.wait(10, steps=5)
    assert [each.versions for each in pipeline.chat.shown[1:]] == [["Done."]]


async def test_an_answer_sent_in_place_of_a_draft_in_doubt_needs_no_edit(pipeline):
    pipeline.chat.faults["send"].append(Unavailable("504"))
    pipeline.chat.faults["edit"].append(Refused("this workspace allows no edits"))
    await drafting(pipeline)
    await pipeline.end("Done.")
    await pipeline.wait(10, steps=5)
    assert pipeline.chat.texts() == ["Done."]


@pytest.mark.parametrize("fails", ["before the answer", "after it"])
async def test_after_an_edit_of_unknown_outcome_the_answer_is_a_new_post(pipeline, fails):
    turn, timed_out = await drafting(pipeline), asyncio.Event()
    edit = pipeline.chat.edit

    async def slow_edit(post, message_id):
        pipeline.chat.edit = edit
        await timed_out.wait()
        raise Unavailable("504")

    pipeline.chat.edit = slow_edit
    turn.show("further")
    await pipeline.wait(2)
    if fails == "before the answer":
        timed_out.set()
        await pipeline.settle()
    await pipeline.end("Done.")
    timed_out.set()
    await pipeline.wait(4, steps=2)
    assert pipeline.chat.texts() == [wording.DRAFT_SUPERSEDED, "Done."]


async def test_a_send_that_hangs_is_ended_and_tried_again(pipeline):
    await pipeline.start()
    pipeline.chat.faults["send"].append(asyncio.Event())
    await pipeline.say()
    await pipeline.wait(600, steps=2)
    assert pipeline.chat.texts() == ["re: hello"]


LONG = "".join(f"line {number} hush-hush\n" for number in range(2000))


async def test_an_answer_of_over_ten_posts_goes_as_its_opening_and_a_file(pipeline):
    pipeline.chat.part_length, pipeline.secrets = 2000, Secrets(["hush-hush"])
    await pipeline.start()
    await pipeline.say("slow")
    await pipeline.end(LONG)
    opening, whole = pipeline.chat.shown
    assert opening.text.startswith("line 0 [secret]\n")
    assert whole.post.file.content.decode() == LONG.replace("hush-hush", "[secret]")


async def test_if_that_file_is_refused_a_retry_sends_every_part_and_keeps_the_row_small(pipeline):
    pipeline.chat.part_length = 2000
    pipeline.chat.faults["send"] += [None, Refused("too large"), None, None, LoseResponse()]
    await pipeline.start()
    request = await pipeline.say("slow")
    await pipeline.end(LONG)
    assert pipeline.fate(request) == "undeliverable"

    await pipeline.do(admin.retry, pipeline.steps.get(request))
    assert len(repr(pipeline.steps.posts()[-1])) < 4000
    await pipeline.crash()
    await pipeline.start()
    await pipeline.wait(120, steps=2)

    assert "".join(pipeline.chat.texts()[2:]) == LONG
    assert not pipeline.steps.do(lambda tx: tx.execute(sa.select(schema.chunks)).all())
