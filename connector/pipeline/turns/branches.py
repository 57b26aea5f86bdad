"""The pipeline's side of a thread's branch: the line under an answer, and `diff`, `push`, `pr`.

Those commands need the thread's folder. So each waits in the thread's queue and runs where a turn
would, with the same fencing and the same resuming after a kill, but with no agent.
"""

import asyncio
from dataclasses import replace

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests, threads
from connector.pipeline.turns.attempts import Attempt
from connector.ports import Turn
from connector.ports.agent import WorkspaceProvider
from connector.ports.branches import Declined, KeepsBranches, Order, Origin, Reviews
from connector.rules import branch, wording
from connector.rules.branch import Change, Story
from connector.rules.command import Command, read_command
from connector.rules.outcome import Answer, Outcome
from connector.rules.request import Request, State


def left_branch(attempt: Attempt) -> str | None:
    """The branch that the thread had on another host, if it has just moved."""
    return attempt.thread.branch if attempt.thread.host != attempt.site.host else None


def oriented(attempt: Attempt, turn: Turn, workspaces: WorkspaceProvider) -> Attempt:
    """Add to the attempt's prompt what the agent should know of its workspace."""
    if not isinstance(workspaces, Reviews):
        return attempt
    gaps = [*attempt.brief.gaps, *workspaces.orientation(turn)]
    return replace(attempt, brief=replace(attempt.brief, gaps=gaps))


async def conclude(
    ledger: AsyncLedger, attempt: Attempt, turn: Turn, workspaces: Reviews, outcome: Outcome
) -> Outcome:
    """Store the size of the thread's change, and end an answer that added to it with that size."""
    review = await workspaces.review(turn, answered=isinstance(outcome, Answer))
    if review.change:
        await ledger.write(_store, attempt, review.change)
    if not isinstance(outcome, Answer):
        return outcome
    text = outcome.text if outcome.text.strip() else wording.EMPTY_ANSWER
    text = "\n\n".join([*(f"_{remark}_" for remark in review.remarks), text])
    if review.change and review.is_news:
        text = branch.with_last_line(text, branch.quiet_line(review.change))
    return replace(outcome, text=text)


async def carry_out(
    ledger: AsyncLedger, attempt: Attempt, command: Command, workspaces: WorkspaceProvider
) -> Answer:
    """Run a command about the thread's branch. Raises `LaunchFailed`."""
    request, policy, site = attempt.request, attempt.policy, attempt.site
    if not isinstance(workspaces, KeepsBranches):
        raise Declined(wording.NO_BRANCH)
    if site.worker and attempt.thread.host not in (None, site.host):
        away = "This thread's files are on a host that is away. Please try again once it is back."
        raise Declined(away, f"no worker runs on {attempt.thread.host}")
    takes_files = request.chat in policy.carries_files and policy.max_files > 0
    order = Order(
        name=command.name,
        origin=Origin.of(attempt.thread.id, request.to_json()),
        story=await ledger.read(_story, request),
        max_file=policy.max_attachment if takes_files else 0,
    )
    reply = await workspaces.carry_out(order)
    if reply.file:
        path = attempt.folder / "out" / reply.file.name
        await asyncio.to_thread(path.write_bytes, reply.file.content)
    if reply.change:
        await ledger.write(_store, attempt, reply.change, reply.pull_request)
    return Answer(reply.text)


def _store(tx: Tx, attempt: Attempt, change: Change, pull_request: str | None = None) -> None:
    if requests.still_running(tx, attempt.request):
        thread = threads.get(tx, attempt.thread.id)
        known = thread.pull_request if thread.branch == change.branch else None
        threads.update(
            tx,
            thread.id,
            branch=change.branch,
            files_changed=change.files,
            lines_added=change.added,
            lines_removed=change.removed,
            pull_request=pull_request or known,
        )


def _story(tx: Tx, command: Request) -> Story:
    """Take the first request that the agent answered, and its latest answer."""
    answered = requests.in_thread(tx, threads.id_of(command), State.ANSWERED)
    turns = [each for each in answered if each.attempt and not read_command(each.text)]
    if not turns:
        return Story(command.sender_name or command.sender, "", command.url, "")
    first, answer = turns[0], branch.without_quiet_line(turns[-1].answer or "")
    return Story(first.sender_name or first.sender, first.text, first.url, answer)
