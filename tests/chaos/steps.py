"""Wraps a connector from outside, so that it names each step of a request and dies at one."""

import os
import signal
from unittest.mock import patch

from connector.chats.basecamp.chat import BasecampChat
from connector.chats.matrix.chat import MatrixChat
from connector.chats.slack.chat import SlackChat
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.pipeline.turns import live_turn
from tests.chaos.judge import DRAFT

PREFIX = "step: "


def wrap(fatal, *, drafts):
    """A step is "before" or "after" a commit or a call to the chat. The file `fatal` names one."""

    def step(name):
        os.write(2, f"{PREFIX}{name}\n".encode())
        if name == fatal.read_text():
            os.kill(os.getpid(), signal.SIGKILL)

    # So that the steps are the same however slow the machine is.
    patch.object(live_turn, "_FIRST_DRAFT_AFTER", 0 if drafts else 3600).start()
    AsyncLedger.write = _with_commit_steps(AsyncLedger.write, step)
    for chat in (MatrixChat, SlackChat, BasecampChat):
        for method in ("send", "edit", "react"):
            setattr(chat, method, _with_call_steps(getattr(chat, method), step))


def _with_commit_steps(write, step):
    async def wrapped(ledger, change, *args, **kwargs):
        name = None

        def changed(tx):
            nonlocal name
            result = change(tx, *args, **kwargs)
            if name := _commit_name(tx, change, args):
                step(f"before commit {name}")
            return result

        result = await write(ledger, changed)
        if name:
            step(f"after commit {name}")
        return result

    return wrapped


def _commit_name(tx, change, args):
    """What it does to the request, or else its function. None for an empty poll."""
    if happened := [event.what for event in tx.events]:
        return next((what for what in ("steered", "granted") if what in happened), happened[-1])
    name = f"{change.__module__.rpartition('.')[2]}.{change.__name__.lstrip('_')}"
    if name == "sender.record_sent":
        return f"{args[0].kind} posted"
    return None if name == "feed.record" else name


def _with_call_steps(call, step):
    async def wrapped(chat, subject, *args):
        name = call.__name__
        if name != "react":
            is_draft, is_question = DRAFT.search(subject.text), "Run this" in subject.text
            name += " draft" if is_draft else " question" if is_question else " answer"
        step(f"before {name}")
        result = await call(chat, subject, *args)
        step(f"after {name}")
        return result

    return wrapped
