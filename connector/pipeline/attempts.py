"""An attempt's beginning and end in the ledger: the same in a run, a worker and `take`."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from connector.ledger import accounts, briefs, posts, requests, threads
from connector.ledger.accounts import AgentHold
from connector.ledger.transaction import Tx
from connector.pipeline import endings, folder, handoff, line, recovery
from connector.pipeline.folder import Returned
from connector.rules import admission, gate, prompt, resume, wording
from connector.rules.gate import Budget
from connector.rules.outcome import (
    Answer,
    Failure,
    Held,
    Interruption,
    Limit,
    Outcome,
    OverLimit,
    TimedOut,
    Transcript,
    TranscriptLost,
    Usage,
)
from connector.rules.policy import Policy
from connector.rules.post import Kind
from connector.rules.request import ATTACHED, Closing, Place, Reason, Request, State
from connector.rules.thread import Thread
from connector.rules.units import duration, iso


@dataclass(frozen=True, slots=True)
class Worker:
    """Who takes turns."""

    host: str
    state_dir: Path
    name: str | None = None  # None for the run itself


@dataclass(frozen=True, slots=True)
class Attempt:
    request: Request
    thread: Thread  # as it was before this attempt
    worker: Worker
    policy: Policy
    brief: prompt.Brief
    attachments: list[Path]
    budget: Budget | None

    @property
    def folder(self) -> Path:
        return folder.folder_for(self.worker.state_dir, self.request.id)

    @property
    def agent(self) -> str:
        return self.policy.agent_for(self.request.chat, self.request.channel)

    @property
    def has_moved(self) -> bool:
        """A worker has taken the thread over from another host."""
        return self.thread.host not in (None, self.worker.host) and self.thread.turns > 0

    def prompt(self, *, remembers: bool) -> str:
        takes_files = self.request.chat in self.policy.carries_files
        return prompt.compose(
            self.request,
            self.thread,
            self.brief,
            self.policy,
            remembers=remembers,
            attachments=self.attachments,
            out_folder=self.folder / "out" if takes_files else None,
        )


def refusal(tx: Tx, request: Request, thread: Thread) -> Closing | None:
    return gate.refusal(request, thread, accounts.spent(tx, request), tx.policy, tx.now)


def begin(tx: Tx, request_id: int, worker: Worker) -> Attempt | None:
    """Pass the gate and record the attempt. None if the request may not start, or not yet."""
    attached = worker.name == ATTACHED
    request = requests.get(tx, request_id)
    if request is None or request.place is not (Place.OFFERED if attached else Place.READY):
        return None
    thread = threads.of(tx, request)
    if refusal(tx, request, thread):
        close_refused(tx, thread.id)
        return None
    if attached or worker.name is None:  # one machine, whatever name it goes by today
        thread = replace(thread, host=worker.host)
    if not attached and _must_wait(tx, request, thread):
        return None
    request = requests.move(
        tx,
        request,
        State.RUNNING,
        f"attempt {request.attempt + 1}",
        place=Place.WORKING,
        attempt=request.attempt + 1,
        run_id=tx.run.id,
        worker=worker.name,
        due_at=tx.now + tx.policy.timeout if attached else None,
        signal_at=handoff.signal_time(tx, request),
    )
    # A transcript that this host or this first turn must not resume is forgotten here and now.
    stale = thread.turns == 0 or thread.host != worker.host
    forgotten = {"transcript_id": None, "transcript_mark": None} if stale else {}
    threads.update(tx, thread, turns=thread.turns + 1, host=worker.host, **forgotten)
    own_folder = folder.folder_for(worker.state_dir, request.id)
    files = briefs.attachments(tx, request)
    try:
        attachments = folder.lay_out(own_folder, files, resumed=request.interrupted)
    except OSError as error:
        endings.close(tx, request, Closing(Reason.AGENT_FAILED, f"its folder is unusable: {error}"))
        return None
    budget = gate.budget(accounts.spent(tx, request), tx.policy)
    return Attempt(request, thread, worker, tx.policy, briefs.get(tx, request), attachments, budget)


def close_refused(tx: Tx, thread_id: int) -> None:
    """Close the front of the line for as long as the gate refuses it: one notice for them all."""
    while first := requests.front(tx, thread_id):
        if not (closing := refusal(tx, first, threads.of(tx, first))):
            return
        endings.close(tx, first, closing)


def _must_wait(tx: Tx, request: Request, thread: Thread) -> bool:
    hold = accounts.hold_on(tx, accounts.name_for(tx, thread))
    if hold and hold.retry_at > tx.now:
        _wait_for(tx, request, thread, hold, since=tx.now)
        return True
    running = requests.placed(tx, Place.WORKING) if request.interrupted else []
    if gate.must_stand_aside(request, running, tx.policy):
        requests.update(tx, request, place=Place.ASIDE)
        return True
    return False


def _wait_for(tx: Tx, request: Request, thread: Thread, hold: AgentHold, since: datetime) -> None:
    line.make_ready(tx, request, hold.retry_at)
    requests.excuse(tx, thread.id, hold.retry_at - since)
    if not thread.told_held:
        threads.update(tx, thread, told_held=True)
        posts.add(tx, request, Kind.REMARK, wording.held(hold.cause, hold.resets_at))


def remember(tx: Tx, attempt: Attempt, transcript: Transcript) -> None:
    if requests.still_running(tx, attempt.request):
        _update_memory(tx, attempt, transcript)


def _update_memory(tx: Tx, attempt: Attempt, transcript: Transcript | None, **more: object) -> None:
    thread = threads.of(tx, attempt.request)
    if thread.new_at != attempt.thread.new_at or thread.outgrew(attempt.request):
        return  # it belongs to the conversation that `new` ended
    if transcript:
        more |= {"transcript_id": transcript.id, "transcript_mark": transcript.mark}
    threads.update(tx, thread, transcript_agent=attempt.agent, **more)


def show(tx: Tx, attempt: Attempt, text: str) -> None:
    if not requests.still_running(tx, attempt.request):
        return
    if draft := posts.draft_of(tx, attempt.request):
        posts.revise(tx, draft, Kind.DRAFT, text)
    else:
        posts.add(tx, attempt.request, Kind.DRAFT, text)


def finish(tx: Tx, attempt: Attempt, outcome: Outcome) -> None:
    if outcome.usage and outcome.usage != Usage():  # spent, even if the attempt is outdated
        accounts.record(tx, attempt.request, outcome.usage)
    request = requests.still_running(tx, attempt.request)
    if request is None:
        return
    if isinstance(outcome, Held):
        _hold(tx, request, attempt, outcome)
        return
    if attempt.thread.told_held:
        threads.update(tx, attempt.thread, told_held=False)
    accounts.lift_hold(tx, accounts.name_for(tx, attempt.thread))
    match outcome:
        case Answer():
            _update_memory(tx, attempt, outcome.transcript, seen_until=request.made_at)
            deliver(tx, request, outcome.text, attempt.folder)
        case Interruption():
            tx.note(request, "interrupted", outcome.detail)
            recovery.resume_or_close(tx, [replace(request, deaths=request.deaths + 1)])
        case _:
            endings.close(tx, request, _closing(attempt, outcome))


def deliver(tx: Tx, request: Request, text: str, own_folder: Path) -> None:
    """The answer, and after it the files that the agent left for the thread."""
    takes_files = request.chat in tx.policy.carries_files
    returned = folder.collect(own_folder, tx.policy) if takes_files else Returned()
    endings.answer(tx, request, text if text.strip() else wording.EMPTY_ANSWER)
    for file in returned.files:
        briefs.add_upload(tx, posts.add(tx, request, Kind.FILE, file.name), file)
    if returned.problems:
        posts.add(tx, request, Kind.REMARK, "\n\n".join(returned.problems))


def _closing(attempt: Attempt, outcome: Failure | TimedOut | OverLimit | TranscriptLost) -> Closing:
    match outcome:
        case Failure(detail) | TranscriptLost(detail):
            return Closing(Reason.AGENT_FAILED, detail)
        case TimedOut():
            return Closing(Reason.TIMED_OUT, duration(attempt.policy.timeout))
        case OverLimit(Limit.COST) if attempt.budget:
            return attempt.budget.closing
        case OverLimit():
            return admission.output_too_large(attempt.policy)


def _hold(tx: Tx, request: Request, attempt: Attempt, held: Held) -> None:
    account = accounts.name_for(tx, attempt.thread)
    hold = accounts.hold_on(tx, account)
    if hold is None or hold.retry_at <= tx.now:  # else another turn has just found the same
        since, tries = (hold.since, hold.tries + 1) if hold else (tx.now, 1)
        retry_at = resume.next_try(tries, held.resets_at, tx.now)
        hold = AgentHold(account, held.cause, since, tries, retry_at, held.resets_at)
        accounts.put_hold(tx, hold)
    why = f"held until {iso(hold.retry_at)}: {wording.HELD_FOR[held.cause]}"
    queued = recovery.put_back(tx, request, why)
    _wait_for(tx, queued, threads.of(tx, request), hold, since=request.changed_at)
    line.leave(tx, request)
