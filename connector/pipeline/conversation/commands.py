"""What each chat command does. It is an admitted request that the connector answers by itself."""

from collections.abc import Callable
from pathlib import PurePath

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import accounts, notes, requests, threads
from connector.pipeline.conversation import admins, controls, retries
from connector.pipeline.turns import queue
from connector.rules import asking, gate, wording
from connector.rules.command import Invocation, help_text
from connector.rules.controls import Control
from connector.rules.request import Closing, Phase, Reason, Request, State
from connector.rules.thread import Thread
from connector.rules.units import duration

# Takes the command's argument last. Returns its answer, or None if it has answered by itself.
Handler = Callable[[Tx, Request, Thread, str], str | None]


def run_command(tx: Tx, request: Request, invocation: Invocation) -> None:
    command, thread = invocation.command, threads.get(tx, threads.id_of(request))
    if command.expires and (closing := gate.too_early(request, tx.run)):
        queue.close(tx, request.id, closing)
    elif not command.read_only and _locked_against(tx, request, thread):
        queue.answer(
            tx, request.id, f"This thread is {_owner(tx, thread)}'s alone, so nothing changed."
        )
    elif obstacle := gate.command_obstacle(request, tx.policy):
        queue.answer(tx, request.id, obstacle)
    elif reply := HANDLERS[command.name](tx, request, thread, invocation.argument):
        queue.answer(tx, request.id, reply)


def _locked_against(tx: Tx, request: Request, thread: Thread) -> bool:
    """Is the thread someone else's? An owner who has left the allowlist does not count."""
    if thread.owner is None or request.writers == {thread.owner}:
        return False
    return tx.policy.allows(thread.chat, thread.channel, thread.owner)


def _owner(tx: Tx, thread: Thread) -> str:
    return wording.either(requests.names(tx, thread.chat, [thread.owner or ""]))


def _status(tx: Tx, request: Request, thread: Thread, argument: str) -> str:
    head = requests.head(tx, thread.id)
    unstarted = (requests.in_thread(tx, thread.id, s) for s in (State.ADMITTED, State.QUEUED))
    waiting = sum(r.id != request.id and not r.steered_into for each in unstarted for r in each)
    count = "1 request waits" if waiting == 1 else f"{waiting} requests wait"
    if head and head.state is State.RUNNING:
        sentences = [f"I have been working here for {duration(tx.now - head.changed_at)}."]
        if head.asking:
            names = requests.names(tx, head.chat, asking.deciders(head, tx.policy))
            sentences.append(f"I am waiting for {wording.either(names)} to answer my question.")
        if waiting:
            sentences.append(f"{count} for me to finish that.")
    elif waiting:
        busy = head and head.phase is Phase.READY and head.due_at and head.due_at <= tx.now
        sentences = [f"{count} here{' until I am free of other threads' if busy else ''}."]
    else:
        sentences = ["I am not working on anything in this thread."]
    if notes.on_hold(tx):
        sentences.append("Whoever runs me has put new work on hold.")
    if hold := accounts.hold_on(tx, accounts.name_for(tx, thread)):
        sentences.append(f"Work is held: {wording.HELD_FOR[hold.cause]}.")
    if thread.owner:
        sentences.append(f"This is a 1on1 thread with {_owner(tx, thread)}.")
    return " ".join(sentences)


def _stop(tx: Tx, request: Request, thread: Thread, argument: str) -> str | None:
    """Close every earlier request of the thread, also one that is only read after this stop."""
    threads.update(
        tx, thread.id, stopped_at=max(request.made_at, thread.stopped_at or request.made_at)
    )
    targets = [
        each
        for state in (State.ADMITTED, State.QUEUED, State.RUNNING)  # the head last: none moves up
        for each in reversed(requests.in_thread(tx, thread.id, state))
        if each.id != request.id and each.made_at <= request.made_at
    ]
    if not targets:
        return "There is nothing to stop here."
    stopped = Closing(Reason.STOPPED, f"by {request.person}")
    for target in targets:
        if requests.get(tx, target.id).state is not State.CLOSED:  # with the turn that it was in
            queue.close(tx, target.id, stopped)
    # The stopped request's notice is this one's answer too.
    queue.move(tx, request.id, State.ANSWERED, answer=wording.closed(stopped))
    return None


def _new(tx: Tx, request: Request, thread: Thread, argument: str) -> str:
    threads.forget_transcript(tx, thread.id)
    threads.update(tx, thread.id, seen_until=None, turns=0, new_at=request.made_at)
    return "The next request here starts a new conversation."


def _one_on_one(tx: Tx, request: Request, thread: Thread, argument: str) -> str:
    if argument == "off":
        return _unlock(tx, thread)
    if request.person not in tx.policy.with_credentials:
        return (
            "I cannot make this a 1on1 thread: you have no credentials of your own here. "
            "Whoever runs me can add them."
        )
    if thread.owner != request.sender:  # what guests allowed must not hold for the owner's tokens
        threads.update(tx, thread.id, owner=request.sender, always_allowed=None)
    head = requests.head(tx, thread.id)
    if head and head.state is State.RUNNING and head.sender != request.sender:
        queue.close(tx, head.id, gate.locked_to(request.sender_name or request.sender))
    return "This thread is now yours alone, and I work in it with your credentials."


def _unlock(tx: Tx, thread: Thread) -> str:
    if thread.owner is None:
        return "This is not a 1on1 thread."
    threads.update(tx, thread.id, owner=None, always_allowed=None)
    return "This thread is open again, and I work in it with the shared credentials."


def _help(tx: Tx, request: Request, thread: Thread, argument: str) -> str:
    policy = tx.policy
    controls = policy.controls_in(thread.chat, thread.channel)
    model = (thread.options or {}).get("model", controls.model)
    if Control.MODEL in controls.can:
        model = f"the model {wording.code(model)}" if model else "my default model"
    project = PurePath(policy.project_in(thread.chat, thread.channel) or "").name
    about = wording.about(project, model, follow_ups=thread.chat in policy.follow_ups)
    projects_own = controls.commands if Control.COMMANDS in controls.can else ()
    return about + help_text(
        projects_own, to_an_admin=request.sender in policy.admins_in(request.chat)
    )


HANDLERS: dict[str, Handler] = {
    "status": _status,
    "stop": _stop,
    "new": _new,
    "1on1": _one_on_one,
    "model": controls.model,
    "cost": controls.cost,
    "plan": controls.plan,
    "retry": retries.command,
    "allow": admins.allow,
    "disallow": admins.disallow,
    "help": _help,
}
