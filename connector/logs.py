"""The log: on standard error, one line an event, for people or as JSON. It holds no secret."""

import contextlib
import logging
import os
import sys
from collections import UserString

import structlog
from structlog.typing import EventDict, Processor

from connector.ledger.engine.transaction import Event
from connector.rules.ids import channel_id
from connector.rules.request import State
from connector.rules.secrets import Secrets

log = structlog.get_logger()

hidden = Secrets()  # a reload adds to these
channel_names: dict[str, str] = {}  # by "chat:channel", as the run learns them


def configure(*, as_json: bool, verbose: bool, secrets: Secrets) -> None:
    hidden.add(secrets)

    def make_safe(_logger: object, _level: str, event: EventDict) -> EventDict:
        for key, value in event.items():
            if isinstance(value, str):
                value = hidden.blank(value)
                # People's words must not start a line of their own, or drive the terminal.
                if as_json or key == "exception" or value.isprintable():
                    event[key] = str(value)
                else:  # the renderer escapes a value that is no `str`, but never the event itself
                    event[key] = repr(value)[1:-1] if key == "event" else UserString(value)
        return event

    render: Processor = structlog.processors.JSONRenderer()
    if not as_json:
        render = structlog.dev.ConsoleRenderer(
            colors=wants_colour(), sort_keys=False, pad_event_to=0, pad_level=False
        )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%Y-%m-%dT%H:%M:%SZ"),
            structlog.processors.format_exc_info,
            _name_the_channel,
            make_safe,
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger("debug" if verbose else "info"),
        logger_factory=lambda *_: _StandardError(),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_FromLibraries()], force=True)


def _name_the_channel(_logger: object, _level: str, event: EventDict) -> EventDict:
    if name := channel_names.get(f"{event.get('chat')}:{event.get('channel')}"):
        event["channel_name"] = name
    return event


def wants_colour() -> bool:
    return sys.stderr.isatty() and not os.environ.get("NO_COLOR")


def log_event(event: Event) -> None:
    """Log a step in a request's life. Called after its transaction has committed."""
    request = event.request
    if event.what == State.QUEUED and not event.detail:
        return  # it follows every admission
    if event.what == "approved":
        return  # it quotes a whole command or file, which is for `why`
    facts: dict[str, object] = {"request": request.id}
    if event.what in (State.ADMITTED, State.CLOSED):
        facts["sender"] = request.person
        if request.sender_name not in request.sender:
            facts["sender_name"] = request.sender_name
        if name := channel_names.get(channel_id(request.chat, request.channel)):
            facts["channel_name"] = name
    if event.what == State.CLOSED:
        facts["reason"] = request.reason
    if detail := request.detail or event.detail.removeprefix(request.reason or ""):
        facts["detail"] = detail
    log.info(event.what, **facts)


class _StandardError:
    def _write(self, line: str) -> None:
        with contextlib.suppress(OSError):  # a full disk or a closed terminal must not stop answers
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()

    debug = info = warning = error = critical = _write


class _FromLibraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        cause = {"error": f"{type(error).__name__}: {error}"} if error else {}
        log.warning(record.getMessage(), library=record.name, **cause)
