"""Whether a request may go on. Each check gives the reason to close it, or None."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from connector.rules import controls_wording
from connector.rules.command import errand_of, is_command, queued_command, read_any_command
from connector.rules.controls import Control
from connector.rules.ids import person_id
from connector.rules.policy import Policy, Run
from connector.rules.request import Closing, Reason, Request
from connector.rules.thread import Thread
from connector.rules.units import duration, iso
from connector.rules.wording import NO_BRANCH, escaped


@dataclass(frozen=True, slots=True)
class Spent:
    """US dollars. A day is a day in UTC."""

    on_request: float = 0.0
    by_person_today: float = 0.0
    today: float = 0.0


def untrusted(request: Request, policy: Policy) -> Closing | None:
    """Check who asks, and where. Closed by default, and keyed on ids, never names."""
    people = [request.sender, *(request.authors or ())]
    if request.from_bot:
        if not policy.allows_bot(request.chat, request.channel, people.pop(0)):
            return Closing(Reason.FROM_BOT)
        if is_command(request.text, policy.controls_in(request.chat, request.channel)):
            return Closing(Reason.FROM_BOT, "a bot may give no command")
    for sender in people:
        if not policy.allows(request.chat, request.channel, sender):
            return Closing(Reason.NOT_ALLOWED, person_id(request.chat, sender))
    if not policy.serves(request.chat, request.channel):
        return Closing(Reason.CHANNEL_NOT_SERVED, request.channel)
    return None


def tampered(request: Request, editors: Sequence[str], policy: Policy) -> bool:
    """Is this an allowed person's request, which someone who is not allowed has edited?"""
    if all(policy.allows(request.chat, request.channel, editor) for editor in editors):
        return False
    return untrusted(replace(request, authors=None), policy) is None


def too_early(request: Request, run: Run) -> Closing | None:
    """Check that it was not made too long before this run began, unless the operator retried it.

    One that an earlier run admitted gets the shorter window: that run's trust may be out of date.
    """
    window = run.policy.catch_up if request.admitted_by == run.id else run.policy.grace
    cutoff = run.started_at - window
    if request.made_at < cutoff and not request.retries:
        return Closing(Reason.BEFORE_THIS_RUN, f"cutoff {iso(cutoff)}")
    return None


def refusal(
    request: Request,
    thread: Thread,
    spent: Spent,
    policy: Policy,
    now: datetime,
    owner_name: str = "",
) -> Closing | None:
    """The last check before an agent starts, the same for fresh, waiting and resumed work."""
    if closing := untrusted(request, policy) or too_old(request, policy, now):
        return closing
    if thread.owner and request.writers != {thread.owner}:
        return locked_to(owner_name or thread.owner)
    if obstacle := command_obstacle(request, policy):  # the agent was changed while it waited
        return Closing(Reason.DECLINED, obstacle)
    if queued_command(request):  # it needs neither credentials nor money
        return command_refusal(request, policy)
    if thread.owner and request.person not in policy.with_credentials:
        return Closing(Reason.THREAD_LOCKED, "your own credentials are no longer set up")
    left = budget(spent, policy)
    return left.closing if left and left.dollars <= 0 else None


def locked_to(name: str) -> Closing:
    return Closing(Reason.THREAD_LOCKED, f"it is {escaped(name)}'s alone")


def command_refusal(request: Request, policy: Policy) -> Closing | None:
    """Check that a command about the thread's branch can be done, and may be by its sender."""
    if (command := queued_command(request)) is None:
        return None
    if policy.agent_for(request.chat, request.channel) in policy.pulling:
        return Closing(Reason.DECLINED, NO_BRANCH)
    if command.publishes and policy.approvers and not by_approvers(request, policy):
        return Closing(Reason.DECLINED, f"Only an approver can say `{command.name}` here.")
    return None


def command_obstacle(request: Request, policy: Policy) -> str | None:
    """What to say if the request is a command that the project lacks, or the agent cannot do."""
    controls = policy.controls_in(request.chat, request.channel)
    invocation = None if request.scheduled else read_any_command(request.text, controls)
    if invocation is None or (needs := invocation.command.needs) is None:
        return None
    if needs is Control.COMMANDS and errand_of(request, controls) is None:
        return controls_wording.no_such_command(invocation.argument, controls.commands)
    if needs is Control.PLAN and invocation.argument == "off":  # the agent may have been changed
        return None
    return None if needs in controls.can else controls_wording.CANNOT[needs]


def by_approvers(request: Request, policy: Policy) -> bool:
    return all(policy.is_approver(person_id(request.chat, each)) for each in request.writers)


def too_old(request: Request, policy: Policy, now: datetime) -> Closing | None:
    if now - request.age_from > policy.resume_window:
        return Closing(Reason.TOO_OLD, duration(policy.resume_window))
    return None


@dataclass(frozen=True, slots=True)
class Budget:
    dollars: float
    closing: Closing  # for when they are used up


def budget(spent: Spent, policy: Policy) -> Budget | None:
    """What the tightest cap leaves."""
    caps = (
        (policy.cost_per_request, spent.on_request, "a request", "per_request"),
        (
            policy.cost_per_person_per_day,
            spent.by_person_today,
            "one person's day",
            "per_person_per_day",
        ),
        (policy.cost_per_day, spent.today, "a day", "per_day"),
    )
    budgets = [
        Budget(cap - used, Closing(Reason.OVER_LIMIT, f"{what} may cost ${cap:g} (`spend.{key}`)"))
        for cap, used, what, key in caps
        if cap is not None
    ]
    return min(budgets, key=lambda each: each.dollars, default=None)


def must_be_isolated(request: Request, running: Sequence[Request], policy: Policy) -> bool:
    """Must this interrupted request wait until the other interrupted ones have run?

    One of them may be what crashes us. So a last try runs alone, and only that one is given up.
    """

    def on_last_try(each: Request) -> bool:
        return 0 < each.deaths == policy.resume_attempts - 1

    others = [each for each in running if each.interrupted]
    if not request.interrupted or not others:
        return False
    return on_last_try(request) or any(map(on_last_try, others))
