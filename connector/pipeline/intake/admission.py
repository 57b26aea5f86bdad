"""From seen to admitted, and on to whoever deals with the request."""

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import notes, requests, threads
from connector.pipeline.conversation import approvals, commands
from connector.pipeline.turns import queue, steering
from connector.rules import gate, limits, wording
from connector.rules.command import read_command
from connector.rules.message import Message
from connector.rules.request import Closing, Reason, Request, State
from connector.rules.thread import Thread, rally_after_request


def consider(
    tx: Tx, chat: str, message: Message, pointer: Request | None = None, *, behind: bool = False
) -> None:
    """Admit or refuse a message, if it is meant for us. `pointer` is its request, if it has one."""
    if message.subject and requests.by_subject(tx, chat, message.channel, message.subject):
        thread, for_us = None, False
    else:
        thread = _note_speaker(tx, threads.find(tx, chat, message.channel, message.thread), message)
        for_us = message.addressed or (thread is not None and _is_implied(tx, thread, message))
    if for_us:
        seen = (
            requests.fill_in(tx, pointer.id, message)
            if pointer
            else requests.add(tx, chat, message, behind=behind)
        )
        if gate.tampered(seen, message.editors, tx.policy):
            _refuse_tampered(tx, seen, thread)
        else:
            _admit(tx, seen, thread)
    elif pointer:
        requests.discard(tx, pointer.id)


def _note_speaker(tx: Tx, thread: Thread | None, message: Message) -> Thread | None:
    """Record that a second person has spoken, which ends follow-ups without a mention."""
    if thread is None or (not message.addressed and message.made_at < thread.opened_at):
        return None
    if thread.speaker != message.sender or message.from_bot:
        return threads.update(tx, thread.id, speaker=None)
    return thread


def _is_implied(tx: Tx, thread: Thread, message: Message) -> bool:
    """Is this message, which does not mention us, a follow-up or an answer to our question?"""
    if message.from_bot or not tx.policy.allows(thread.chat, thread.channel, message.sender):
        return False
    follows_up = thread.chat in tx.policy.follow_ups and thread.speaker == message.sender
    return follows_up or approvals.is_awaited(tx, thread, message.sender, message.text)


def _admit(tx: Tx, request: Request, thread: Thread | None) -> None:
    if closing := gate.untrusted(request, tx.policy):
        queue.close(tx, request.id, closing)
        return
    told_of_rally = thread is not None and thread.rally > tx.policy.max_rally
    thread = _count_rally(tx, thread) if thread else threads.open_for(tx, request)
    runaway = thread.rally > tx.policy.max_rally and not _is_harmless(tx, request, thread)
    if runaway and told_of_rally:  # another notice would only draw another request
        queue.close(tx, request.id, Closing(Reason.FROM_BOT, "the thread is past `limits.rally`"))
        return
    request = queue.move(
        tx,
        request.id,
        State.ADMITTED,
        thread_id=thread.id,
        owner=thread.owner,
        admitted_by=tx.run.id,
    )
    if runaway:
        queue.close(tx, request.id, limits.rally_too_long(tx.policy))
    else:
        route(tx, request)


def _refuse_tampered(tx: Tx, request: Request, thread: Thread | None) -> None:
    """Admit it only to close it, so that its sender, who is allowed, gets a notice."""
    thread = thread or threads.open_for(tx, request)
    queue.move(tx, request.id, State.ADMITTED, thread_id=thread.id, admitted_by=tx.run.id)
    queue.close(tx, request.id, Closing(Reason.DECLINED, wording.EDITED_BY_ANOTHER))


def route(tx: Tx, request: Request) -> None:
    """Deal with an answer to a question or a command at once, and queue anything else."""
    head = requests.head(tx, threads.id_of(request))
    if head and approvals.take_reply(tx, request, head):
        return
    invocation = None if request.scheduled else read_command(request.text)
    if invocation and not invocation.command.queued:
        commands.run_command(tx, request, invocation)
    elif (closing := gate.command_refusal(request, tx.policy)) or (
        closing := limits.over_limit(request, requests.count_waiting(tx, request), tx.policy)
    ):
        queue.close(tx, request.id, closing)
    else:
        _hand_off(tx, request)


def hand_off_admitted(tx: Tx) -> None:
    """Queue what was admitted during the operator's hold, if that has ended."""
    if not notes.on_hold(tx):
        for request in requests.in_state(tx, State.ADMITTED):
            _hand_off(tx, request)


def _hand_off(tx: Tx, request: Request) -> None:
    react_at = queue.reaction_time(tx, request)
    if threads.get(tx, threads.id_of(request)).stop_covers(request, tx.now):
        queue.close(tx, request.id, Closing(Reason.STOPPED, "by a stop that was read before it"))
    elif notes.on_hold(tx):
        requests.update(tx, request.id, react_at=react_at)
        tx.notify(Topic.REACTIONS)
    elif closing := gate.too_early(request, tx.run):
        queue.close(tx, request.id, closing)
    else:
        steering.offer(tx, queue.move(tx, request.id, State.QUEUED, react_at=react_at))


def enforce(tx: Tx) -> None:
    """Close the unfinished requests of whoever the policy no longer allows."""
    for request in requests.in_state(tx, State.ADMITTED, State.QUEUED, State.RUNNING):
        if closing := gate.untrusted(request, tx.policy):
            queue.close(tx, request.id, closing)


def _is_harmless(tx: Tx, request: Request, thread: Thread) -> bool:
    """Neither a scheduled prompt nor a stop that has work to stop can keep a rally going."""
    invocation = read_command(request.text)
    stops = invocation is not None and invocation.command.name == "stop"
    return request.scheduled or (stops and bool(requests.head(tx, thread.id)))


def _count_rally(tx: Tx, thread: Thread) -> Thread:
    rally = rally_after_request(thread, tx.now)
    return threads.update(tx, thread.id, rally=rally, replied=False, asked_at=tx.now)
