import asyncio

import pytest

from connector.pipeline import admin
from connector.ports import Refused, Throttled, Unavailable
from connector.rules.secrets import Secrets
from connector.testing import LoseResponse
from tests.support.steps import allow


@pytest.mark.parametrize("fault", [Unavailable("500"), Throttled("429", retry_after=3)])
async def test_a_send_that_fails_five_times_is_posted_once(pipeline, fault):
    await pipeline.start()
    pipeline.chat.faults["send"] += [fault] * 5
    await pipeline.say()
    await pipeline.wait(60, steps=6)
    assert (pipeline.chat.texts(), len(pipeline.agent.calls)) == (["re: hello"], 1)
    assert ("find" in pipeline.chat.calls) == (not isinstance(fault, Throttled))


async def test_a_lost_response_leaves_one_copy(pipeline):
    await pipeline.start()
    pipeline.chat.faults["send"].append(LoseResponse())
    await pipeline.say()
    await pipeline.wait(60)
    assert pipeline.chat.texts() == ["re: hello"]
    assert pipeline.steps.posts()[0].due_at is None


async def test_the_chat_is_told_when_a_posts_request_was_made(pipeline):
    sent, send = [], pipeline.chat.send
    pipeline.chat.send = lambda post: sent.append(post) or send(post)
    await pipeline.start()
    await pipeline.say()
    await pipeline.wait(2)
    assert [post.asked_at for post in sent] == [pipeline.steps.requests()[0].made_at]


async def test_a_kill_before_the_send_is_recorded_leaves_one_copy(pipeline):
    send = pipeline.chat.send

    async def never_returns(post):
        await send(post)
        await asyncio.Event().wait()

    pipeline.chat.send = never_returns
    await pipeline.start()
    await pipeline.say()
    await pipeline.crash()
    pipeline.chat.send = send
    await pipeline.start()
    await pipeline.wait(2)
    assert pipeline.steps.posts()[0].due_at is None
    assert pipeline.chat.texts() == ["re: hello"]


async def test_a_restart_between_parts_sends_each_once_as_first_cut(pipeline):
    pipeline.chat.part_length = 4
    pipeline.chat.faults["send"] += [None, LoseResponse()]
    await pipeline.start()
    await pipeline.say("abcdefghijkl")
    await pipeline.crash()
    pipeline.chat.part_length = 7
    await pipeline.start()
    await pipeline.wait(2)
    assert pipeline.chat.texts() == ["re: ", "abcd", "efgh", "ijkl"]


async def test_a_secret_in_an_answer_is_blanked_even_across_a_split(pipeline):
    pipeline.secrets, pipeline.chat.part_length = Secrets(["xoxb-123456"]), 14
    await pipeline.start()
    await pipeline.say("it is xoxb-123456")
    assert "".join(pipeline.chat.texts()) == "re: it is [secret]"


async def test_a_stuck_post_holds_up_its_own_thread_only(pipeline):
    await pipeline.start()
    pipeline.chat.faults["send"].append(Unavailable("500"))
    await pipeline.say("one", thread="t")
    await pipeline.say("two", thread="t")
    await pipeline.say("elsewhere")
    await pipeline.wait(2)
    assert pipeline.chat.texts() == ["re: elsewhere", "re: one", "re: two"]


async def test_a_rate_limit_is_waited_out_by_the_whole_chat_and_then_people_take_turns(pipeline):
    await pipeline.start()
    pipeline.chat.faults["send"].append(Throttled("429", retry_after=5))
    pipeline.chat.add(*(pipeline.steps.message("flood") for _ in range(30)))
    await pipeline.settle()
    await pipeline.say("ben", by="ben")
    posted = len(pipeline.chat.shown)
    await pipeline.wait(4.9)
    assert len(pipeline.chat.shown) == posted
    await pipeline.wait(0.2)
    assert "re: ben" in pipeline.chat.texts()[posted : posted + 3]
    assert len(pipeline.chat.shown) == 31


async def test_a_refused_answer_is_undeliverable_until_retried(pipeline):
    await pipeline.start()
    pipeline.chat.faults["send"] += [Refused("not in the room")] * 2  # the answer, then the notice
    request = await pipeline.say()
    await pipeline.say("elsewhere")
    await pipeline.crash()
    await pipeline.start()
    await pipeline.wait(600)
    assert (pipeline.fate(request), pipeline.chat.calls.count("send")) == ("undeliverable", 3)
    await pipeline.do(admin.retry, pipeline.steps.get(request))
    assert (pipeline.chat.texts(), len(pipeline.agent.calls)) == (["re: elsewhere", "re: hello"], 2)


@pytest.mark.parametrize(
    ("fault", "fate"), [(Unavailable("500"), "not_allowed"), (LoseResponse(), "answered")]
)
async def test_someone_removed_gets_a_notice_in_place_of_an_unsent_answer(pipeline, fault, fate):
    await pipeline.start()
    pipeline.chat.faults["send"].append(fault)
    request = await pipeline.say(by="ben")
    await pipeline.crash()
    await pipeline.start(allow=allow("ana"))
    await pipeline.wait(2)
    (said,) = pipeline.chat.texts()
    assert (pipeline.fate(request), "may not work for" in said) == (fate, fate == "not_allowed")
