"""Grants: people whom an admin or the operator has let in, besides those in the file."""

from dataclasses import replace

from connector.errors import UsageError
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import grants, notes, posts, requests, runs, threads
from connector.pipeline.turns import queue
from connector.rules import gate, wording
from connector.rules.ids import PersonId
from connector.rules.policy import Policy
from connector.rules.post import Kind
from connector.rules.request import SCHEDULE, Request, State
from connector.rules.thread import Thread


def with_grants(tx: Tx, policy: Policy) -> Policy:
    granted = frozenset(() if policy.ignores_grants else grants.every(tx))
    return replace(policy, granted=granted)


def allow(tx: Tx, person: PersonId, by: str, policy: Policy | None = None) -> str:
    """Let a person in. What it returns or raises is a sentence that lacks only their name.

    `policy` stands in for the run's while that is down.
    """
    policy, (chat, _, sender) = policy or tx.policy, person.partition(":")
    if sender.startswith(SCHEDULE) or person in policy.bots or requests.is_bot(tx, chat, sender):
        raise UsageError("is a bot, and only the configuration can admit one.")
    if person in policy.allow:
        return "is allowed already."
    if person not in grants.every(tx):
        grants.add(tx, person, by)
        _follow_grants(tx)
    if policy.ignores_grants:
        return "has a grant, but this run was started with `--allow`, and ignores all grants."
    return "may now ask."


def disallow(tx: Tx, person: PersonId, policy: Policy | None = None) -> str:
    """Take a grant away, which stops that person's work. Otherwise as `allow`."""
    had_one = person in grants.every(tx)
    if had_one:
        grants.remove(tx, person)
        _follow_grants(tx)
    if person in (policy := policy or tx.policy).allow:
        where = policy.allow_from or "the configuration"
        if not had_one:
            raise UsageError(f"is allowed by {where}, and must be taken out there.")
        return f"has no grant any more, but is still allowed by {where}."
    return "may no longer ask." if had_one else "had no grant."


def _follow_grants(tx: Tx) -> None:
    if tx.run.id:
        runs.set_policy(tx, with_grants(tx, tx.policy))
        enforce(tx)


def enforce(tx: Tx) -> None:
    """Close the unfinished requests of whoever the policy no longer allows."""
    for request in requests.in_state(tx, State.ADMITTED, State.QUEUED, State.RUNNING):
        if closing := gate.untrusted(request, tx.policy):
            queue.close(tx, request.id, closing)


def tell_refused(tx: Tx, request: Request, thread: Thread | None) -> None:
    """Tell a refused person whom to ask, once ever, if the operator wants that."""
    policy, chat = tx.policy, request.chat
    if not policy.tell_refused or request.from_bot or gate.too_early(request, tx.run):
        return
    if policy.allows(chat, request.channel, request.sender):  # it was refused for someone else
        return
    if not policy.serves(chat, request.channel) or notes.get(tx, notes.TOLD, request.person):
        return
    notes.put(tx, notes.TOLD, request.person, True)
    thread = thread or threads.open_for(tx, request)
    can_help = not policy.ignores_grants and policy.is_open(chat, request.channel, request.sender)
    admins = requests.names(tx, chat, policy.admins_in(chat)) if can_help else []
    request = requests.update(tx, request.id, thread_id=thread.id)
    posts.add(tx, request, Kind.REMARK, wording.whom_to_ask(admins))
