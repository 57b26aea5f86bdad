"""From seen to admitted, and on to whoever deals with the request."""

from connector.ledger import requests, threads
from connector.ledger.transaction import Tx
from connector.pipeline import approvals, commands, endings, handoff
from connector.rules import admission
from connector.rules.command import Command, read_command
from connector.rules.message import Message
from connector.rules.request import Closing, Reason, Request, State
from connector.rules.thread import Thread, rally_after_request


def is_for_us(tx: Tx, chat: str, message: Message) -> bool:
    """A mention is. So is a follow-up, and an answer to our question. Notes who has spoken."""
    thread = threads.find(tx, chat, message.channel, message.thread)
    if thread is None or (not message.addressed and message.made_at < thread.opened_at):
        return message.addressed
    if thread.speaker and (thread.speaker != message.sender or message.from_bot):
        thread = threads.update(tx, thread, speaker=None)
    if message.addressed:
        return True
    if message.from_bot or not tx.policy.allows(chat, message.channel, message.sender):
        return False
    follows_up = chat in tx.policy.follow_ups and thread.speaker == message.sender
    return follows_up or approvals.is_awaited(tx, thread, message.sender, message.text)


def admit(tx: Tx, request: Request) -> None:
    if closing := admission.refusal(request, tx.policy):
        endings.close(tx, request, closing)
        return
    thread = threads.find(tx, request.chat, request.channel, request.thread)
    told_of_rally = thread is not None and thread.rally > tx.policy.max_rally
    thread = _count_rally(tx, thread) if thread else threads.open_for(tx, request)
    runaway = thread.rally > tx.policy.max_rally and not _is_harmless(tx, request, thread)
    if runaway and told_of_rally:  # another notice would only draw another request
        endings.close(tx, request, Closing(Reason.FROM_BOT, "the thread is past `limits.rally`"))
        return
    request = requests.move(
        tx, request, State.ADMITTED, thread_id=thread.id, owner=thread.owner, admitted_by=tx.run.id
    )
    if runaway:
        endings.close(tx, request, admission.rally_too_long(tx.policy))
    else:
        route(tx, request, thread)


def route(tx: Tx, request: Request, thread: Thread) -> None:
    """Answers to questions and commands are dealt with here and now, never behind a turn."""
    if approvals.take_reply(tx, request, thread) or commands.obey(tx, request, thread):
        return
    if closing := admission.over_limit(request, requests.waiting(tx, request), tx.policy):
        endings.close(tx, request, closing)
    else:
        handoff.hand_off(tx, request)


def enforce(tx: Tx) -> None:
    """Close the unfinished requests of whoever the policy no longer allows."""
    for request in requests.in_state(tx, State.ADMITTED, State.QUEUED, State.RUNNING):
        if closing := admission.refusal(request, tx.policy):
            endings.close(tx, request, closing)


def _is_harmless(tx: Tx, request: Request, thread: Thread) -> bool:
    """Neither a scheduled prompt nor a stop that has work to stop can keep a rally going."""
    if request.scheduled:
        return True
    return read_command(request.text) is Command.STOP and bool(requests.front(tx, thread.id))


def _count_rally(tx: Tx, thread: Thread) -> Thread:
    rally = rally_after_request(thread, tx.now)
    return threads.update(tx, thread, rally=rally, replied=False, asked_at=tx.now)
