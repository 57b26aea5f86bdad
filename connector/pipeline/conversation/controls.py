"""The chat commands about a thread's agent: `model`, `cost`, `plan`, `compact` and `/NAME`.

Those that need the agent itself wait in the thread's queue, and `turns/errands` takes them there.
"""

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import accounts, requests, threads
from connector.pipeline.turns import queue
from connector.rules import controls, controls_wording, gate
from connector.rules.command import Invocation, errand_of, queued_command
from connector.rules.controls import Control
from connector.rules.request import Request, State
from connector.rules.thread import Thread


def must_wait(tx: Tx, request: Request, invocation: Invocation) -> bool:
    """Does this command go into the thread's queue, and not get its answer at once?"""
    if invocation.command.needs is None:
        return invocation.command.queued
    allowed = tx.policy.controls_in(request.chat, request.channel)
    errand = errand_of(request, allowed)
    if errand is None or errand.control not in allowed.can:
        return False
    thread = threads.get(tx, threads.id_of(request))
    return errand.control is not Control.MODEL or _choices(tx, thread) is None


def options_of(tx: Tx, thread: Thread) -> dict[str, str]:
    where = (thread.chat, thread.channel)
    agent, allowed = tx.policy.agent_for(*where), tx.policy.controls_in(*where)
    return controls.options_in_force(thread, agent, allowed)


def model(tx: Tx, request: Request, thread: Thread, argument: str) -> str:
    choices = _choices(tx, thread) or []
    if chosen := next((each for each in choices if each.casefold() == argument), None):
        _set_option(tx, thread, "model", chosen)
        return controls_wording.model_chosen(chosen, later=_turn_under_way(tx, thread) is not None)
    configured = tx.policy.controls_in(thread.chat, thread.channel).model
    present = options_of(tx, thread).get("model", configured)
    return controls_wording.models(choices, present, unlisted=argument)


def cost(tx: Tx, request: Request, thread: Thread, argument: str) -> str:
    return controls_wording.cost(
        thread,
        accounts.of_thread(tx, thread.id),
        accounts.of_person_today(tx, request.person),
        tx.policy.cost_per_person_per_day,
    )


def plan(tx: Tx, request: Request, thread: Thread, argument: str) -> str:
    if argument == "off":
        return _leave_plan(tx, request, thread)
    turn = None if controls.is_planning(thread) else _turn_under_way(tx, thread)
    _set_option(tx, thread, "plan", "on")
    if turn:  # its agent was started with leave to write, so it must be started again
        queue.move(tx, turn.id, State.QUEUED, "to go on read-only", interrupted=True)
        tx.notify(Topic.ATTEMPTS)
    return controls_wording.planning(under_way=turn is not None)


def _leave_plan(tx: Tx, request: Request, thread: Thread) -> str:
    if not controls.is_planning(thread):
        return controls_wording.NOT_PLANNING
    head = requests.head(tx, thread.id)
    if tx.policy.approvers and not gate.by_approvers(request, tx.policy):
        return controls_wording.ONLY_AN_APPROVER
    if not tx.policy.approvers and head and request.writers != {head.sender}:
        return controls_wording.only_the_asker(head.sender_name)
    end_planning(tx, thread)
    return controls_wording.planning_ended(later=_turn_under_way(tx, thread) is not None)


def end_planning(tx: Tx, thread: Thread) -> None:
    _set_option(tx, thread, "plan", "off")


def _choices(tx: Tx, thread: Thread) -> list[str] | None:
    where = (thread.chat, thread.channel)
    agent, allowed = tx.policy.agent_for(*where), tx.policy.controls_in(*where)
    return controls.model_choices(thread, agent, allowed)


def _set_option(tx: Tx, thread: Thread, name: str, value: str) -> None:
    threads.update(tx, thread.id, options={**(thread.options or {}), name: value})


def _turn_under_way(tx: Tx, thread: Thread) -> Request | None:
    head = requests.head(tx, thread.id)
    return head if head and head.state is State.RUNNING and not queued_command(head) else None
