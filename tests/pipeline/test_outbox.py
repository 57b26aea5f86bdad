import asyncio

import pytest

from connector.pipeline import operator
from connector.ports import Refused, Throttled, Unavailable
from connector.rules.secrets import Secrets
from connector.testing import LoseResponse
from tests.support.desk import allow


@pytest.mark.parametrize("fault", [Unavailable("500"), Throttled("429", retry_after=3)])
async def test_a_send_that_fails_five_times_is_posted_once(rig, fault):
    await rig.start()
    rig.chat.faults["send"] += [fault] * 5
    await rig.say()
    await rig.wait(60, steps=6)
    assert (rig.chat.texts(), len(rig.agent.calls)) == (["re: hello"], 1)
    assert ("find" in rig.chat.calls) == (not isinstance(fault, Throttled))


async def test_a_lost_response_leaves_one_copy(rig):
    await rig.start()
    rig.chat.faults["send"].append(LoseResponse())
    await rig.say()
    await rig.wait(60)
    assert rig.chat.texts() == ["re: hello"]
    assert rig.desk.posts()[0].due_at is None


async def test_a_kill_before_the_send_is_recorded_leaves_one_copy(rig):
    send = rig.chat.send

    async def never_returns(post):
        await send(post)
        await asyncio.Event().wait()

    rig.chat.send = never_returns
    await rig.start()
    await rig.say()
    await rig.crash()
    rig.chat.send = send
    await rig.start()
    await rig.wait(2)
    assert rig.desk.posts()[0].due_at is None
    assert rig.chat.texts() == ["re: hello"]


async def test_a_restart_between_parts_sends_each_once_as_first_cut(rig):
    rig.chat.part_length = 4
    rig.chat.faults["send"] += [None, LoseResponse()]
    await rig.start()
    await rig.say("abcdefghijkl")
    await rig.crash()
    rig.chat.part_length = 7
    await rig.start()
    await rig.wait(2)
    assert rig.chat.texts() == ["re: ", "abcd", "efgh", "ijkl"]


async def test_a_secret_in_an_answer_is_blanked_even_across_a_split(rig):
    rig.secrets, rig.chat.part_length = Secrets(["xoxb-123456"]), 14
    await rig.start()
    await rig.say("it is xoxb-123456")
    assert "".join(rig.chat.texts()) == "re: it is [secret]"


async def test_a_stuck_post_holds_up_its_own_thread_only(rig):
    await rig.start()
    rig.chat.faults["send"].append(Unavailable("500"))
    await rig.say("one", thread="t")
    await rig.say("two", thread="t")
    await rig.say("elsewhere")
    await rig.wait(2)
    assert rig.chat.texts() == ["re: elsewhere", "re: one", "re: two"]


async def test_a_rate_limit_is_waited_out_by_the_whole_chat_and_then_people_take_turns(rig):
    await rig.start()
    rig.chat.faults["send"].append(Throttled("429", retry_after=5))
    rig.chat.add(*(rig.desk.message("flood") for _ in range(30)))
    await rig.settle()
    await rig.say("ben", by="ben")
    posted = len(rig.chat.shown)
    await rig.wait(4.9)
    assert len(rig.chat.shown) == posted
    await rig.wait(0.2)
    assert "re: ben" in rig.chat.texts()[posted : posted + 3]
    assert len(rig.chat.shown) == 31


async def test_a_refused_answer_is_undeliverable_until_retried(rig):
    await rig.start()
    rig.chat.faults["send"] += [Refused("not in the room")] * 2  # the answer, then the notice
    request = await rig.say()
    await rig.say("elsewhere")
    await rig.crash()
    await rig.start()
    await rig.wait(600)
    assert (rig.fate(request), rig.chat.calls.count("send")) == ("undeliverable", 3)
    await rig.do(operator.retry, rig.desk.get(request))
    assert (rig.chat.texts(), len(rig.agent.calls)) == (["re: elsewhere", "re: hello"], 2)


@pytest.mark.parametrize(
    ("fault", "fate"), [(Unavailable("500"), "not_allowed"), (LoseResponse(), "answered")]
)
async def test_someone_removed_gets_a_notice_in_place_of_an_unsent_answer(rig, fault, fate):
    await rig.start()
    rig.chat.faults["send"].append(fault)
    request = await rig.say(by="ben")
    await rig.crash()
    await rig.start(allow=allow("ana"))
    await rig.wait(2)
    (said,) = rig.chat.texts()
    assert (rig.fate(request), "allowlist" in said) == (fate, fate == "not_allowed")
