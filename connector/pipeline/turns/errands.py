"""A turn's part in the commands about its agent: what it runs for them, and what it stores."""

from collections.abc import Sequence
from dataclasses import replace

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests, threads
from connector.pipeline.conversation import controls
from connector.pipeline.turns.attempts import Attempt
from connector.rules import controls_wording
from connector.rules.controls import Control, Errand
from connector.rules.outcome import Answer, Outcome, TranscriptLost


async def offer_models(ledger: AsyncLedger, attempt: Attempt, names: Sequence[str]) -> None:
    """Store the agent's models with the thread, so that `model` needs no agent from now on."""
    offered = {attempt.agent: [*names]}
    if attempt.thread.models != offered:
        await ledger.write(threads.update, attempt.thread.id, models=offered)


def approve_plan(tx: Tx, attempt: Attempt) -> None:
    if requests.still_running(tx, attempt.request):
        controls.end_planning(tx, threads.get(tx, attempt.thread.id))


async def conclude(
    ledger: AsyncLedger, attempt: Attempt, errand: Errand, outcome: Outcome
) -> Outcome:
    """Put into words what the agent has done for `model` or `compact`."""
    match errand.control, outcome:
        case Control.MODEL, Answer():
            return Answer(await ledger.write(_choose_model, attempt, errand.arguments))
        case Control.COMPACT, Answer(text="") as answer:
            return replace(answer, text=controls_wording.compacted(answer.context))
        case Control.COMPACT, TranscriptLost():
            return Answer(controls_wording.NOTHING_TO_COMPACT)
    return outcome


def _choose_model(tx: Tx, attempt: Attempt, name: str) -> str:
    if not requests.still_running(tx, attempt.request):
        return ""
    return controls.model(tx, attempt.request, threads.get(tx, attempt.thread.id), name)
