"""Which waiting requests go into a thread's turn, and which of them end with it."""

from collections.abc import Iterator, Sequence

from connector.rules.command import is_command
from connector.rules.controls import Control
from connector.rules.policy import Policy
from connector.rules.request import Reason, Request
from connector.rules.thread import Thread

EDIT_TOO_LATE = "Your edit came too late for this answer. Tell me if you still want it."


def can_be_steered(head: Request, policy: Policy) -> bool:
    controls = policy.controls_in(head.chat, head.channel)
    automatic = head.scheduled or head.from_bot
    return Control.STEER in controls.can and not automatic and not is_command(head.text, controls)


def joining(
    head: Request, waiting: Sequence[Request], thread: Thread, policy: Policy
) -> Iterator[Request]:
    """Those of `waiting`, which is oldest first, that go into the head's turn."""
    controls = policy.controls_in(head.chat, head.channel)
    for request in waiting:
        if is_command(request.text, controls):
            return  # a `push`, whoever gave it, must not publish what was asked for after it
        if request.id == head.id or request.sender != head.sender or request.own_turn:
            continue
        if not _fits(head, request, thread):
            return  # what its sender said after it must not overtake it
        yield request


def _fits(head: Request, request: Request, thread: Thread) -> bool:
    """Would the request's own turn be like the head's: the same login, memory and trust?"""
    return (
        (request.owner, request.authors) == (head.owner, head.authors)
        and thread.predates_reset(request) == thread.predates_reset(head)
        and not (request.implied and thread.speaker != request.sender)
        and not (request.attachments or request.from_bot or request.behind)
    )


def ends_with_turn(steered: Request, reason: Reason | None) -> bool:
    """Does it share the turn's answer (`reason` is None) or notice? If not, it waits on."""
    if reason in (Reason.STOPPED, Reason.WITHDRAWN):
        return reason is Reason.STOPPED
    return not steered.unheard
