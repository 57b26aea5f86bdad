"""What is done next with a post."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from connector.rules.post import Kind, Outgoing, Remedy, Step, after_failure, next_step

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
    ("changes", "tried", "refused", "remedy"),
    [
        ({}, 0, False, Remedy.WAIT),
        ({}, 0, True, Remedy.GIVE_UP),
        (DRAFTED, 0, True, Remedy.TRY_NEW_WORDS),
        (DRAFTED, 1, True, Remedy.SEND_ANEW),
        (DRAFTED | {"kind": Kind.DRAFT}, 1, True, Remedy.GIVE_UP),
    ],
)
def test_the_remedy_for_a_failure(changes, tried, refused, remedy):
    assert after_failure(replace(POST, **changes), tried, refused=refused) is remedy
