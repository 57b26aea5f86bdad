"""From seen to admitted, and on to whoever deals with the request."""

from dataclasses import replace

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import notes, posts, requests, threads
from connector.pipeline import access
from connector.pipeline.conversation import answers, commands, controls
from connector.pipeline.intake import hearing, loose_files
from connector.pipeline.turns import queue, steering
from connector.rules import gate, limits, prompt, wording
from connector.rules.command import read_any_command, read_command
from connector.rules.ids import person_id
from connector.rules.message import Message
from connector.rules.post import Outgoing
from connector.rules.request import Closing, Reason, Request, State
from connector.rules.thread import Thread, rally_after_request


def consider(
    tx: Tx, chat: str, message: Message, pointer: Request | None = None, *, behind: bool = False
) -> None:
    """Admit or refuse a message, if it is meant for us. `pointer` is its request, if it has one."""
    if person_id(chat, message.sender) in tx.policy.bots:  # even where it passes for a person
        message = replace(message, from_bot=True)
    if message.subject and requests.by_subject(tx, chat, message.channel, message.subject):
        thread, for_us = None, False
    else:
        thread = hearing.thread_of(tx, chat, message)
        for_us = message.addressed or bool(thread and hearing.is_implied(tx, thread, message))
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


def _admit(tx: Tx, request: Request, thread: Thread | None) -> None:
    if closing := gate.untrusted(request, tx.policy):
        queue.close(tx, request.id, closing)
        access.tell_refused(tx, request, thread)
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
        quotes_channel=prompt.quotes_channel(request, tx.policy),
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
    thread = threads.get(tx, threads.id_of(request))
    if request.deferred:
        request = requests.update(tx, request.id, deferred=False)
    head = requests.head(tx, thread.id)
    if head and answers.take_reply(tx, request, head):
        return
    allowed = tx.policy.controls_in(request.chat, request.channel)
    invocation = None if request.scheduled else read_any_command(request.text, allowed)
    if invocation and not controls.must_wait(tx, request, invocation):
        commands.run_command(tx, request, invocation)
    elif request.implied and not hearing.follows_up(tx, thread, request.sender):
        queue.close(tx, request.id, Closing(Reason.WITHDRAWN, "it answered no question"))
    else:
        _queue_within_limits(tx, request)


def _queue_within_limits(tx: Tx, request: Request) -> None:
    waiting, policy = requests.count_waiting(tx, request), tx.policy
    closing = gate.command_refusal(request, policy) or limits.over_limit(request, waiting, policy)
    if closing:
        queue.close(tx, request.id, closing)
        return
    if request.reply_to and not _points_at_the_turn(tx, request):
        request = requests.update(tx, request.id, own_turn=True)  # only a brief can quote it
    _hand_off(tx, loose_files.join(tx, request, waiting))


def _points_at_the_turn(tx: Tx, reply: Request) -> bool:
    """Does it reply to a post of ours or to a request, which the agent knows already?"""
    target, thread_id = reply.reply_to or "", threads.id_of(reply)
    request = requests.by_message(tx, reply.chat, reply.channel, target)
    is_request = request is not None and request.thread_id == thread_id
    return is_request or target in posts.claimed_messages(tx, thread_id)


def question_posted(tx: Tx, question: Outgoing) -> None:
    """Judge the replies that came while a question was on its way to the chat."""
    answers.replay_reactions(tx, question)
    for request in requests.in_thread(tx, question.thread_id, State.ADMITTED):
        if requests.get(tx, request.id).deferred:
            route(tx, request)


def hand_off_admitted(tx: Tx) -> None:
    """Route what was deferred, and queue what the operator's hold kept back, if that has ended."""
    on_hold = notes.on_hold(tx)
    for request in requests.in_state(tx, State.ADMITTED):
        if request.deferred:
            route(tx, request)
        elif not on_hold:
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


def _is_harmless(tx: Tx, request: Request, thread: Thread) -> bool:
    """Neither a scheduled prompt nor a stop that has work to stop can keep a rally going."""
    invocation = read_command(request.text)
    stops = invocation is not None and invocation.command.name == "stop"
    return request.scheduled or (stops and bool(requests.head(tx, thread.id)))


def _count_rally(tx: Tx, thread: Thread) -> Thread:
    rally = rally_after_request(thread, tx.now)
    return threads.update(tx, thread.id, rally=rally, replied=False, asked_at=tx.now)
