"""Commands in chat. Each is an admitted request that the connector answers by itself."""

from collections.abc import Callable

from connector.ledger import accounts, notes, requests, threads
from connector.ledger.transaction import Tx
from connector.pipeline import endings
from connector.rules import cutoff, wording
from connector.rules.command import Command, read_command
from connector.rules.request import Closing, Reason, Request, State
from connector.rules.thread import Thread
from connector.rules.units import duration


def obey(tx: Tx, request: Request, thread: Thread) -> bool:
    """False if the request is no command."""
    command = None if request.scheduled else read_command(request.text)
    if command is None:
        return False
    # A stop is honoured however old: the turn that it refers to may be older still.
    if command is not Command.STOP and (closing := cutoff.too_early(request, tx.run)):
        endings.close(tx, request, closing)
    elif command not in (Command.HELP, Command.STATUS) and _locked_against(tx, request, thread):
        endings.answer(tx, request, "This thread is locked to someone else, so nothing changed.")
    elif reply := _COMMANDS[command](tx, request, thread):
        endings.answer(tx, request, reply)
    return True


def _locked_against(tx: Tx, request: Request, thread: Thread) -> bool:
    """An owner who has left the allowlist cannot keep a thread locked."""
    owner = thread.owner or request.sender
    return owner != request.sender and tx.policy.allows(thread.chat, thread.channel, owner)


def _status(tx: Tx, request: Request, thread: Thread) -> str:
    front = requests.front(tx, thread.id)
    waiting = sum(len(requests.in_thread(tx, thread.id, s)) for s in (State.ADMITTED, State.QUEUED))
    waiting -= 1  # this command
    sentences = ["I am not working on anything in this thread."]
    if front and front.state is State.RUNNING:
        sentences = [f"I have been working here for {duration(tx.now - front.changed_at)}."]
    if waiting:
        sentences.append(f"{waiting} waiting.")
    if notes.on_hold(tx):
        sentences.append("My operator has put new work on hold.")
    if hold := accounts.hold_on(tx, accounts.name_for(tx, thread)):
        sentences.append(f"Work is held: {wording.HELD_FOR[hold.cause]}.")
    if thread.owner:
        sentences.append("This is a 1on1 thread.")
    return " ".join(sentences)


def _stop(tx: Tx, request: Request, thread: Thread) -> str | None:
    held = [r for r in requests.in_thread(tx, thread.id, State.ADMITTED) if r.id != request.id]
    target = requests.front(tx, thread.id) or next(iter(held), None)
    if target is None or target.made_at > request.made_at:
        return "There is nothing to stop here."
    stopped = Closing(Reason.STOPPED, f"by {request.person}")
    endings.close(tx, target, stopped)
    # The stopped request's notice is this one's answer too.
    requests.move(tx, request, State.ANSWERED, answer=wording.closed(stopped))
    return None


def _new(tx: Tx, request: Request, thread: Thread) -> str:
    forgotten = dict.fromkeys(("transcript_id", "transcript_mark", "seen_until"))
    threads.update(tx, thread, **forgotten, turns=0, new_at=request.made_at)
    return "The next request here starts a new conversation."


def _lock(tx: Tx, request: Request, thread: Thread) -> str:
    if request.person not in tx.policy.with_credentials:
        return (
            "I cannot make this a 1on1 thread: you have no credentials of your own here. "
            f"My operator can add them under {wording.code(f'[people.{request.person!r}]')}."
        )
    if thread.owner != request.sender:  # what guests allowed must not hold for the owner's tokens
        threads.update(tx, thread, owner=request.sender, grants=None)
    front = requests.front(tx, thread.id)
    if front and front.state is State.RUNNING and front.sender != request.sender:
        endings.close(tx, front, Closing(Reason.THREAD_LOCKED, "it is locked to someone else"))
    return "This thread is now yours alone, and I work in it with your credentials."


def _unlock(tx: Tx, request: Request, thread: Thread) -> str:
    if thread.owner is None:
        return "This is not a 1on1 thread."
    threads.update(tx, thread, owner=None, grants=None)
    return "This thread is open again, and I work in it with the shared credentials."


_COMMANDS: dict[Command, Callable[[Tx, Request, Thread], str | None]] = {
    Command.HELP: lambda tx, request, thread: wording.HELP,
    Command.STATUS: _status,
    Command.STOP: _stop,
    Command.NEW: _new,
    Command.LOCK: _lock,
    Command.UNLOCK: _unlock,
}
