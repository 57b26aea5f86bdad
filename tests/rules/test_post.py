"""What is done next with a post."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from connector.rules.post import Fault, Kind, Outgoing, Remedy, Step, after_failure, next_step

NOW = datetime(2026, 1, 1, tzinfo=UTC)
POST = Outgoing(
    id=1,
    request_id=1,
    thread_id=1,
    chat="team",
    sender="ana",
    kind=Kind.ANSWER,
    key="k",
    text="hi",
    created_at=NOW,
    due_at=NOW,
)
DRAFTED = {"revision": 1, "messages": ["m1"]}


def failing(seconds, **more):
    return {"failing_since": POST.created_at - timedelta(seconds=seconds), **more}


def steps_taken(post, *, part=0, found=False, forbidden=False):
    taken, step, in_chat = [], None, bool(post.messages) and part == 0
    while step not in (Step.DONE, Step.GIVE_UP):
        step = next_step(post, part, step, in_chat=in_chat, forbidden=forbidden)
        in_chat = in_chat or step is Step.SEND or (step is Step.LOOK and found)
        taken.append(step.name.lower())
    return " ".join(taken)


@pytest.mark.parametrize(
    ("changes", "facts", "expected"),
    [
        ({}, {}, "send done"),
        ({"unsure": True}, {}, "look send done"),
        ({"unsure": True}, {"found": True}, "look done"),
        ({"unsure": True}, {"part": 1}, "send done"),
        (DRAFTED, {}, "edit done"),
        (DRAFTED, {"part": 1}, "send done"),
        (DRAFTED | {"unsure": True}, {}, "edit done"),
        ({"revision": 1, "unsure": True}, {"found": True}, "look edit done"),
        ({"revision": 1, "unsure": True}, {}, "look send edit done"),
        ({"revision": 1, "kind": Kind.STUB}, {}, "give_up"),
        ({}, {"forbidden": True}, "give_up"),
        ({"unsure": True}, {"forbidden": True, "found": True}, "look done"),
        ({"delivered": 1, "messages": ["m1"]}, {"forbidden": True, "part": 1}, "send done"),
    ],
)
def test_the_steps_for_one_part(changes, facts, expected):
    assert steps_taken(replace(POST, **changes), **facts) == expected


@pytest.mark.parametrize(
    ("changes", "tried", "fault", "remedy"),
    [
        ({}, 0, Fault.TROUBLE, Remedy.WAIT),
        ({}, 0, Fault.REFUSAL, Remedy.GIVE_UP),
        (DRAFTED, 0, Fault.REFUSAL, Remedy.TRY_NEW_WORDS),
        (DRAFTED, 1, Fault.REFUSAL, Remedy.SEND_ANEW),
        ({"revision": 1, "unsure": True}, 1, Fault.REFUSAL, Remedy.SEND_ANEW),
        ({"unsure": True}, 0, Fault.REFUSAL, Remedy.GIVE_UP),
        (DRAFTED | {"kind": Kind.DRAFT}, 1, Fault.REFUSAL, Remedy.GIVE_UP),
        (DRAFTED | {"edit_in_doubt": True}, 0, Fault.TROUBLE, Remedy.SEND_ANEW),
        (failing(59), 0, Fault.TROUBLE, Remedy.WAIT),
        (failing(60), 0, Fault.TROUBLE, Remedy.PARK),
        (failing(3600), 0, Fault.OUTAGE, Remedy.WAIT),
        (failing(3600, parked=True), 0, Fault.TROUBLE, Remedy.WAIT),
        (failing(3599, parked=True), 0, Fault.SINGLED_OUT, Remedy.WAIT),
        (failing(3600, parked=True), 0, Fault.SINGLED_OUT, Remedy.GIVE_UP),
    ],
)
def test_the_remedy_for_a_failure(changes, tried, fault, remedy):
    assert after_failure(replace(POST, **changes), tried, fault, POST.created_at) is remedy
