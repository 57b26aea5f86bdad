"""What an edit to a message does to its request."""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.pipeline.conversation import commands, controls
from connector.pipeline.turns import queue, steering
from connector.rules import gate, limits, wording
from connector.rules.command import is_command, read_any_command
from connector.rules.message import UNKNOWN_EDITOR, Edit
from connector.rules.request import Closing, Reason, Request, State


def apply(tx: Tx, chat: str, edit: Edit) -> None:
    named = (tx, chat, edit.channel, edit.message_id)
    request = requests.by_message(*named) or requests.by_subject(*named)
    if request is None or not _can_change(request, edit):
        return
    requests.update(tx, request.id, edited_at=edit.made_at)
    if edit.text == request.text:
        return
    if request.state is State.RUNNING or request.interrupted or request.steered_into:
        _steer(tx, request, edit)
        return
    editors = {*(request.authors or ()), edit.editor or UNKNOWN_EDITOR} - {request.sender}
    request = requests.update(tx, request.id, text=edit.text, authors=sorted(editors) or None)
    if request.state is not State.CLOSED:  # whose new words are for a retry
        _check_again(tx, request)


def _can_change(request: Request, edit: Edit) -> bool:
    """A pointer has yet to be read, and an answer to a question stands as it was given."""
    settled = request.state in (State.SEEN, State.ANSWERED) or request.deferred or request.purged
    outdated = request.edited_at is not None and edit.made_at < request.edited_at
    return not (settled or outdated) and bool(edit.text.strip())


def _steer(tx: Tx, request: Request, edit: Edit) -> None:
    """Change work that has begun. Only its sender may, and not into or out of a command."""
    allowed = tx.policy.controls_in(request.chat, request.channel)
    if (
        edit.editor != request.sender
        or len(edit.text.encode(errors="replace")) > tx.policy.max_text
    ):
        tx.log(request, "edit ignored", "it is someone else's, or too long")
    elif is_command(request.text, allowed) or is_command(edit.text, allowed):
        tx.log(request, "edit ignored", "a command must be a message of its own")
    else:
        tx.log(request, "edited")
        steering.edit(tx, request, edit.text)


def _check_again(tx: Tx, request: Request) -> None:
    tx.log(request, "edited")
    invocation = read_any_command(
        request.text, tx.policy.controls_in(request.chat, request.channel)
    )
    if gate.tampered(request, request.authors or (), tx.policy):
        queue.close(tx, request.id, Closing(Reason.DECLINED, wording.EDITED_BY_ANOTHER))
    elif closing := gate.untrusted(request, tx.policy) or limits.over_limit(request, 0, tx.policy):
        queue.close(tx, request.id, closing)
    elif invocation and not controls.must_wait(tx, request, invocation):
        commands.run_command(tx, request, invocation)
