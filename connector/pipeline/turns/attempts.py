"""An attempt's beginning and end in the ledger: the same in a run, a worker and `take`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import accounts, briefs, posts, requests, streak, threads
from connector.ledger.tables.accounts import AgentHold
from connector.pipeline.turns import files, queue, recovery, steering
from connector.rules import gate, limits, prompt, resume, wording
from connector.rules.command import errand_of, queued_command
from connector.rules.controls import Controls, Errand
from connector.rules.gate import Budget
from connector.rules.ids import RequestId, ThreadId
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
from connector.rules.request import Closing, Phase, Reason, Request, State
from connector.rules.thread import Thread
from connector.rules.units import duration, iso
from connector.system.sandbox import incidents


@dataclass(frozen=True, slots=True)
class Site:
    """Where turns are run."""

    host: str
    state_dir: Path
    worker: str | None = None  # None for the run itself


@dataclass(frozen=True, slots=True)
class Attempt:
    request: Request
    thread: Thread  # as it was before this attempt
    site: Site
    policy: Policy
    brief: prompt.Brief
    budget: Budget | None
    after_hold: bool  # it tries whether an agent that was held works again
    steered: Sequence[Request] = ()  # those that its prompt holds besides the request
    with_files: Sequence[RequestId] = ()  # the thread's earlier requests that were given files
    attachments: Sequence[Path] = ()  # once they are laid out in its folder
    returned: files.Returned = field(default_factory=files.Returned)  # once they are collected

    @property
    def folder(self) -> Path:
        return files.folder_for(self.site.state_dir, self.request.id)

    @property
    def earlier_folders(self) -> tuple[Path, ...]:
        return files.still_here(self.site.state_dir, self.with_files)

    @property
    def agent(self) -> str:
        return self.policy.agent_for(self.request.chat, self.request.channel)

    @property
    def controls(self) -> Controls:
        return self.policy.controls_in(self.request.chat, self.request.channel)

    @property
    def edit_interval(self) -> float | None:
        """Seconds between the drafts that its thread is shown. None if it is shown none."""
        return None if self.request.scheduled else self.policy.edit_interval.get(self.request.chat)

    @property
    def errand(self) -> Errand | None:
        return errand_of(self.request, self.controls)

    def prompt(self, *, remembers: bool) -> str:
        takes_files = self.request.chat in self.policy.carries_files
        return prompt.compose(
            self.request,
            self.thread,
            self.brief,
            self.policy,
            remembers=remembers,
            attachments=self.attachments,
            earlier=[folder / "in" for folder in self.earlier_folders],
            steered=self.steered,
            out_folder=self.folder / "out" if takes_files else None,
        )


def refusal(tx: Tx, request: Request) -> Closing | None:
    """What the gate says to the request now."""
    thread, spent = threads.as_seen_by(tx, request), accounts.spent(tx, request)
    owner_name = requests.names(tx, thread.chat, [thread.owner]) if thread.owner else []
    return gate.refusal(request, thread, spent, tx.policy, tx.now, *owner_name)


def close_refused(tx: Tx, thread_id: ThreadId) -> None:
    """Close the queue's head for as long as the gate refuses it, with one notice for them all."""
    while (head := requests.head(tx, thread_id)) and (closing := refusal(tx, head)):
        queue.close(tx, head.id, closing)


def begin(tx: Tx, request_id: RequestId, site: Site) -> Attempt | None:
    """Start a ready request's next attempt. Returns None if it may not start, or not yet."""
    request = requests.get(tx, request_id)
    if request.phase is not Phase.READY:
        return None
    if refusal(tx, request):
        close_refused(tx, threads.id_of(request))
        return None
    if queued_command(request):  # it starts no agent
        return start(tx, request, site)
    hold = accounts.hold_on(tx, accounts.name_for(tx, threads.as_seen_by(tx, request)))
    if hold and hold.retry_at > tx.now:
        queue.make_ready(tx, request.id, hold.retry_at)
        _explain_hold(tx, request, hold, since=tx.now)
        return None
    running = requests.in_phase(tx, Phase.WORKING) if request.interrupted else []
    if gate.must_be_isolated(request, running, tx.policy):
        queue.set_phase(tx, request.id, Phase.ISOLATED)
        return None
    return start(tx, request, site, after_hold=hold is not None)


def start(tx: Tx, request: Request, site: Site, *, after_hold: bool = False) -> Attempt:
    """Record the attempt. Its folder is laid out afterwards, outside the transaction."""
    thread = threads.as_seen_by(tx, request)
    request = queue.move(
        tx,
        request.id,
        State.RUNNING,
        f"attempt {request.attempt + 1}",
        attempt=request.attempt + 1,
        run_id=tx.run.id,
        worker=site.worker,
        react_at=queue.reaction_time(tx, request),
    )
    if not queued_command(request):
        if thread.turns == 0:
            threads.forget_transcript(tx, thread.id)
        threads.update(tx, thread.id, turns=thread.turns + 1, host=site.host)
    brief = briefs.get(tx, request) if request.needs_brief else prompt.Brief()
    budget = gate.budget(accounts.spent(tx, request), tx.policy)
    steered = steering.gather(tx, request)
    before = requests.with_files_before(tx, request, thread) if thread.turns else ()
    with_files = [each.id for each in before]
    return Attempt(request, thread, site, tx.policy, brief, budget, after_hold, steered, with_files)


def remember(tx: Tx, attempt: Attempt, transcript: Transcript) -> None:
    """Store a new transcript's id, so that a later attempt can resume it."""
    if requests.still_running(tx, attempt.request):
        _update_memory(tx, attempt, transcript, {})


def _update_memory(
    tx: Tx, attempt: Attempt, transcript: Transcript | None, changes: threads.Changes
) -> None:
    thread = threads.get(tx, attempt.thread.id)
    if thread.new_at != attempt.thread.new_at or thread.predates_reset(attempt.request):
        return  # it belongs to the conversation that `new` ended
    if transcript:
        changes |= {"transcript_id": transcript.id, "transcript_mark": transcript.mark}
    threads.update(tx, thread.id, **changes | {"transcript_agent": attempt.agent})


def _learned(attempt: Attempt, answer: Answer) -> threads.Changes:
    changes = threads.Changes(replied=True)
    if not attempt.errand:  # which may not have shown the model what the thread said
        changes["seen_until"] = attempt.request.made_at
    if answer.context:
        changes |= {"context_used": answer.context.used, "context_size": answer.context.size}
    elif attempt.errand:  # after `compact`, the old figure would be wrong
        changes["context_used"] = None
    return changes


def show(tx: Tx, attempt: Attempt, text: str) -> None:
    """Replace the request's draft."""
    if not requests.still_running(tx, attempt.request):
        return
    if attempt.edit_interval is None:
        requests.update(tx, attempt.request.id, draft=text)
    elif draft := posts.draft_of(tx, attempt.request):
        posts.revise(tx, draft, Kind.DRAFT, text)
    else:
        posts.add(tx, attempt.request, Kind.DRAFT, text)


def note_refused_hosts(tx: Tx, attempt: Attempt, hosts: Iterable[str]) -> None:
    for host in hosts:
        tx.log(attempt.request, "host refused", incidents.advice(host))


def finish(tx: Tx, attempt: Attempt, outcome: Outcome) -> bool:
    """Record how the attempt ended. Returns False if a later one has begun, in the same folder."""
    if outcome.usage and outcome.usage != Usage():  # spent, even if the attempt is outdated
        accounts.record(tx, attempt.request, outcome.usage)
    request = requests.still_running(tx, attempt.request)
    if request is None:
        return requests.get(tx, attempt.request.id).attempt == attempt.request.attempt
    if isinstance(outcome, Held):
        _hold(tx, request, attempt, outcome)
        return True
    threads.update(tx, attempt.thread.id, told_held=False)
    if attempt.after_hold:
        accounts.lift_hold(tx, accounts.name_for(tx, attempt.thread))
    match outcome:
        case Answer() if queued_command(request):  # the agent has seen nothing new
            deliver(tx, request, outcome.text, attempt.returned)
        case Failure(detail, _, notice) if notice:
            if detail:
                tx.log(request, "failed", detail)
            queue.close(tx, request.id, Closing(Reason.DECLINED, notice))
        case Answer():
            _update_memory(tx, attempt, outcome.transcript, _learned(attempt, outcome))
            deliver(tx, request, outcome.text, attempt.returned)
        case Interruption():
            tx.log(request, "interrupted", outcome.detail)
            recovery.resume_or_close(tx, [request], died=lambda _: True)
        case _:
            queue.close(tx, request.id, _closing(tx, request, outcome, attempt.policy))
    streak.extend(tx, requests.get(tx, request.id))
    return True


def deliver(tx: Tx, request: Request, text: str, returned: files.Returned) -> None:
    """Answer the request, and after that post the files that the agent left for the thread."""
    queue.answer(tx, request.id, text if text.strip() else wording.EMPTY_ANSWER)
    for each in returned.files:
        briefs.add_upload(tx, posts.add(tx, request, Kind.FILE, each.file.name), each)
    if returned.problems:
        posts.add(tx, request, Kind.REMARK, "\n\n".join(returned.problems))


def _closing(
    tx: Tx,
    request: Request,
    outcome: Failure | TimedOut | OverLimit | TranscriptLost,
    policy: Policy,
) -> Closing:
    budget = gate.budget(accounts.spent(tx, request), policy)
    match outcome:
        case Failure(detail) | TranscriptLost(detail):
            return Closing(Reason.AGENT_FAILED, detail)
        case TimedOut():
            return Closing(Reason.TIMED_OUT, duration(policy.timeout))
        case OverLimit(Limit.COST) if budget:
            return budget.closing
        case OverLimit(Limit.MEMORY):
            return limits.too_much_memory(outcome.allowed)
        case OverLimit():
            return limits.output_too_large(policy)


def _hold(tx: Tx, request: Request, attempt: Attempt, held: Held) -> None:
    account = accounts.name_for(tx, attempt.thread)
    hold = accounts.hold_on(tx, account)
    if hold is None or hold.retry_at <= tx.now:  # else another turn has just found the same
        since, tries = (hold.since, hold.tries + 1) if hold else (tx.now, 1)
        retry_at = resume.next_try(tries, held.resets_at, tx.now)
        hold = AgentHold(account, held.cause, since, tries, retry_at, held.resets_at)
        accounts.put_hold(tx, hold)
    why = f"held until {iso(hold.retry_at)}: {wording.HELD_FOR[held.cause]}"
    recovery.put_back(tx, request, why, hold.retry_at)
    _explain_hold(tx, request, hold, since=request.changed_at)


def _explain_hold(tx: Tx, request: Request, hold: AgentHold, since: datetime) -> None:
    """Tell the thread once that it must wait, and let the wait not count towards its age."""
    thread = threads.get(tx, threads.id_of(request))
    requests.pause_age(tx, thread.id, hold.retry_at - since)
    if not thread.told_held:
        threads.update(tx, thread.id, told_held=True)
        posts.add(tx, request, Kind.REMARK, wording.held(hold.cause, hold.resets_at))
