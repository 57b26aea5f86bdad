"""Joins a file that came with no words to its sender's next message.

Chats send each upload as a message of its own, and the words that explain it come a moment later.
`queue` holds such a request back for `WAIT_FOR_WORDS`.
"""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.pipeline.turns import queue
from connector.rules.command import is_command
from connector.rules.request import Request, State


def join(tx: Tx, request: Request, waiting: int) -> Request:
    """Give the request the loose files just before it. `waiting` is from `count_waiting`."""
    controls = tx.policy.controls_in(request.chat, request.channel)
    if waiting < 2 or request.retries or is_command(request.text, controls):
        return request
    loose = requests.previous_waiting(tx, request)
    if loose is None or not _belongs_with(tx, loose, request):
        return request
    own = request.attachments or []
    attachments = [*(each for each in loose.attachments or () if each not in own), *own]
    if len(attachments) > tx.policy.max_files:
        return request
    why = f"its files went with request {request.id}"
    queue.move(tx, loose.id, State.ANSWERED, why, answer="", steered_into=request.id)
    for earlier in requests.steered_into(tx, loose, State.ANSWERED):
        requests.update(tx, earlier.id, steered_into=request.id)
    return requests.update(tx, request.id, attachments=attachments, steered=True)


def _belongs_with(tx: Tx, loose: Request, request: Request) -> bool:
    """In a direct chat each of the two may open a thread of its own."""
    soon = request.made_at - loose.made_at <= queue.WAIT_FOR_WORDS
    side_by_side = soon and loose.opens_thread and request.opens_thread
    same_trust = (loose.owner, loose.authors) == (request.owner, request.authors)
    together = loose.thread_id == request.thread_id or side_by_side
    return loose.wordless and not loose.attempt and same_trust and together
