"""One request's history in plain words, for `why` and the console."""

import re
from dataclasses import dataclass
from datetime import datetime

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import spend
from connector.ledger.tables import accounts, posts, questions, requests
from connector.reports import channels, people
from connector.rules import advice, asking
from connector.rules.command import queued_command
from connector.rules.post import Kind
from connector.rules.request import Phase, Reason, Request, State
from connector.rules.units import iso

_STEPS = {
    "admitted": "Admitted",
    "queued": "Queued",
    "running": "The agent started",
    "answered": "Answered",
    "closed": "Closed",
    "asked": "The agent asked",
    "granted": "Granted",
    "approved": "What was approved",
    "not asked": "A tool was refused, with nobody to ask",
    "edited": "Its message was edited",
    "edit ignored": "An edit was ignored",
    "denied": "Denied",
    "unanswered": "Taken as a no",
    "interrupted": "Interrupted",
    "fetch cut short": "Interrupted before its turn",
    "failed": "Failed",
    "host refused": "The sandbox refused a host",
    "kept": "Kept despite its age",
    "moved": "Its thread moved",
}

_REASON = re.compile(f"^({'|'.join(Reason)})")  # as a step's detail opens with it

_RETRY = "`connector retry {id}` runs it again."
CLOSED = {
    Reason.NOT_ALLOWED: "It was refused, since {detail} was not allowed. {advice} "
    "Then `connector retry {id}` runs it.",
    Reason.FROM_BOT: "It came from a bot that `allow_bots` lacks, or was a bot's command.",
    Reason.CHANNEL_NOT_SERVED: "`chat.{chat}.channels` does not list {detail}.",
    Reason.UNREADABLE: "The chat would not let us read the message.",
    Reason.BEFORE_THIS_RUN: f"It was made too long before the run began ({{detail}}). {_RETRY}",
    Reason.TOO_OLD: f"It waited longer than `resume.window`. {_RETRY}",
    Reason.OVER_LIMIT: f"It is over a limit: {{detail}}. Once that is raised, {_RETRY}",
    Reason.THREAD_LOCKED: "Its thread is a 1on1 thread, in which it may not run.",
    Reason.INTERRUPTED: f"It was interrupted, and `resume.enabled` is false. {_RETRY}",
    Reason.OVER_RESUME_LIMIT: f"More than `resume.limit` were interrupted at once. {_RETRY}",
    Reason.TOO_MANY_ATTEMPTS: f"The agent or the connector died at each attempt. {_RETRY}",
    Reason.AGENT_FAILED: f"The agent failed. {_RETRY}",
    Reason.DECLINED: f"Its thread was told: {{detail}} {_RETRY}",
    Reason.TIMED_OUT: f"The agent took longer than `agent.timeout`. {_RETRY}",
    Reason.STOPPED: f"It was stopped {{detail}}. {_RETRY}",
    Reason.WITHDRAWN: "It was withdrawn: {detail}.",
    Reason.UNDELIVERABLE: "The chat refused the answer. `connector retry {id}` sends it again.",
}

_STUCK = " It fails with: {error}. `connector retry {id}` tries now, and `drop` gives up."

_WAITS_FOR = {
    None: "an earlier request in its thread",
    Phase.CATCHING_UP: "its chat to be read up to the present, in case it was stopped",
    Phase.BRIEFING: "its thread to be read from the chat",
    Phase.READY: "a free agent",
    Phase.OFFERED: "the attached agent to take it",
    Phase.ISOLATED: "another interrupted request to have its try",
}


@dataclass(frozen=True, slots=True)
class History:
    steps: list[tuple[datetime, str]]
    now: str  # where it stands, and what the operator can do


def of(tx: Tx, request: Request, *, running: bool = True) -> History:
    """`running` says whether the connector is."""
    steps = [(request.made_at, f"Made in {request.chat}"), (request.seen_at, "Seen")]
    for step in requests.history(tx, request):
        said = _STEPS.get(step.what, step.what)
        if step.what == State.RUNNING and queued_command(request):
            said = "The command started"
        detail = _REASON.sub(lambda code: code[0].replace("_", " "), step.detail)
        steps.append((step.at, f"{said}: {detail}" if detail else said))
    sentences = [_standing(tx, request) if running else _standing_while_down(tx, request)]
    used = accounts.total(tx, spend.c.request_id == request.id)
    if used.input_tokens or used.output_tokens:
        tokens = f"{used.input_tokens:,} tokens in and {used.output_tokens:,} out"
        sentences.append(f"It used {tokens}, for ${used.cost:.4f}.")
    if request.purged:
        sentences.append("Its words are past retention, and were removed.")
    return History(steps, " ".join(sentences))


def waits_for(tx: Tx, request: Request) -> str:
    """Say who is to answer which question, for a request that is `asking`."""
    asked, senders = questions.latest(tx, request), asking.deciders(request, tx.policy)
    who = " or ".join(people.label(tx, request.chat, sender) for sender in senders)
    return f"{who or 'an approver'} to answer {asked.question.title if asked else ''!r}"


def is_interrupted(tx: Tx, request: Request) -> bool:
    """With the connector down, has its turn been cut short? A worker or a taker may go on."""
    return request.state is State.RUNNING and not (request.deadline or tx.dispatcher.workers(tx))


def _standing_while_down(tx: Tx, request: Request) -> str:
    if is_interrupted(tx, request):
        return "It was interrupted, and waits for the connector to start again."
    if request.state is State.QUEUED and request.phase is Phase.READY:
        return "It waits for the connector, which is not running."
    return _standing(tx, request)


def _standing(tx: Tx, request: Request) -> str:
    match request.state:
        case State.SEEN:
            return f"Its message has yet to be read from the chat. {request.detail}".rstrip()
        case State.ADMITTED if request.deferred:
            return "It may answer a question, and waits until the chat confirms that post."
        case State.ADMITTED:
            return "It waits for `connector release`."
        case State.QUEUED if request.steered_into:
            return f"It was steered into the turn of request {request.steered_into}."
        case State.ANSWERED if request.steered_into:
            return f"It shares the answer to request {request.steered_into}."
        case State.QUEUED if request.wordless and request.phase is Phase.BRIEFING:
            return "It has files and no words, so it waits a moment for its sender's next message."
        case State.QUEUED if request.due_at and request.due_at > tx.now and not request.fetches:
            return f"The agent cannot work just now. The next try is at {iso(request.due_at)}."
        case State.QUEUED:
            return f"It waits for {_WAITS_FOR[request.phase]}."
        case State.RUNNING if request.asking:
            return f"It waits for {waits_for(tx, request)}."
        case State.RUNNING if request.deadline:
            return f"The attached agent has taken it, and owes a `connector reply {request.id}`."
        case State.RUNNING:
            return "The agent is working on it."
        case State.ANSWERED:
            for post in posts.of_request(tx, request):
                if post.kind is Kind.ANSWER and post.due_at:
                    stuck = _STUCK.format(error=post.error, id=request.id) if post.error else ""
                    return f"The answer has yet to be posted.{stuck}"
            return "The answer was posted."
        case State.CLOSED:
            assert request.reason is not None
            facts = {"id": request.id, "chat": request.chat, "detail": request.detail}
            to_let_in = advice.to_let_in(request, request.detail, tx.policy)
            if request.reason is Reason.CHANNEL_NOT_SERVED:
                facts["detail"] = channels.label(tx, request.chat, request.channel)
            return CLOSED[request.reason].format(**facts, advice=to_let_in)
