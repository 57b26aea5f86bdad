"""The threads in which a request was admitted."""

from dataclasses import replace
from datetime import datetime
from typing import Any, TypedDict, Unpack

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import given, thread_aliases, threads
from connector.rules.ids import ThreadId
from connector.rules.request import Request
from connector.rules.thread import Thread

c = threads.c

_BY_KEY = sa.select(threads).filter_by(
    chat=given("chat"), channel=given("channel"), key=given("key")
)
_INSERT = sa.insert(threads).returning(c.id)
_UPDATE = sa.update(threads).where(c.id == given("row"))


class Changes(TypedDict, total=False):
    """What a step may change. `Thread` says what each means."""

    asked_at: datetime
    speaker: str | None
    owner: str | None
    always_allowed: list[str] | None
    options: dict[str, str] | None
    told_held: bool
    told_to_mention: bool
    turns: int
    transcript_id: str | None
    transcript_mark: str | None
    transcript_agent: str
    host: str
    branch: str
    pull_request: str | None
    files_changed: int
    lines_added: int
    lines_removed: int
    seen_until: datetime | None
    new_at: datetime
    stopped_at: datetime
    models: dict[str, list[str]]
    context_used: int | None
    context_size: int
    replied: bool
    rally: int


def id_of(request: Request) -> ThreadId:
    assert request.thread_id is not None, "only an admitted request has a thread"
    return request.thread_id


def get(tx: Tx, thread_id: ThreadId) -> Thread:
    if thread_id not in tx.threads:
        [tx.threads[thread_id]] = tx.all(Thread, sa.select(threads).where(c.id == thread_id))
    return tx.threads[thread_id]


def by_number(tx: Tx, number: int) -> Thread | None:
    return tx.first(Thread, sa.select(threads).where(c.id == number))


def as_seen_by(tx: Tx, request: Request) -> Thread:
    """The request's thread, with the `owner` whose credentials its turn runs with.

    A request made in a 1on1 thread keeps that owner even if the thread has been unlocked since.
    """
    thread = get(tx, id_of(request))
    return replace(thread, owner=thread.owner or request.owner)


def find(tx: Tx, chat: str, channel: str, key: str) -> Thread | None:
    thread = tx.first(Thread, _BY_KEY, chat=chat, channel=channel, key=key)
    return thread and tx.threads.setdefault(thread.id, thread)


def by_alias(tx: Tx, chat: str, channel: str, key: str) -> Thread | None:
    named = sa.select(thread_aliases.c.thread_id).filter_by(chat=chat, channel=channel, key=key)
    thread_id = tx.execute(named).scalar()
    return get(tx, thread_id) if thread_id else None


def add_alias(tx: Tx, thread: Thread, key: str) -> None:
    """Let what is said under `key` belong to this thread from now on."""
    alias = {"chat": thread.chat, "channel": thread.channel, "key": key}
    tx.execute(sa.delete(thread_aliases).filter_by(**alias))
    tx.execute(sa.insert(thread_aliases), **alias, thread_id=thread.id)


def open_for(tx: Tx, request: Request) -> Thread:
    values: dict[str, Any] = {
        "chat": request.chat,
        "channel": request.channel,
        "key": request.thread,
        "opened_at": request.made_at,
        "asked_at": tx.now,
        "speaker": request.sender,
    }
    thread_id = tx.execute(_INSERT, **values).scalar_one()
    tx.new_threads.add(thread_id)
    return tx.threads.setdefault(thread_id, Thread(id=thread_id, **values))


def update(tx: Tx, thread_id: ThreadId, /, **changes: Unpack[Changes]) -> Thread:
    """Write the changes, unless the thread is like that already."""
    thread = get(tx, thread_id)
    if (changed := replace(thread, **changes)) != thread:
        tx.execute(_UPDATE, row=thread_id, **changes)
        tx.threads[thread_id] = changed
    return changed


def forget_transcript(tx: Tx, thread_id: ThreadId) -> Thread:
    return update(tx, thread_id, transcript_id=None, transcript_mark=None, context_used=None)


def asked_since(tx: Tx, chat: str, since: datetime) -> list[tuple[str, str]]:
    recent = sa.select(c.channel, c.key).where(c.chat == chat, c.asked_at >= since)
    aliases = recent.with_only_columns(c.channel, thread_aliases.c.key)
    both = sa.union_all(recent, aliases.where(thread_aliases.c.thread_id == c.id))
    return [(row.channel, row.key) for row in tx.execute(both)]
