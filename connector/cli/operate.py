"""`retry`, `drop`, `hold` and `release`."""

from connector.cli.common import Config, RequestId, StateDir, open_ledger, remark, show
from connector.errors import ConnectorError
from connector.ledger.engine.ledger import Ledger
from connector.pipeline import admin
from connector.rules.units import duration


def retry(request_id: RequestId, config: Config = None, state_dir: StateDir = None) -> None:
    """Admit a closed request again, under today's allowlist and whatever its age."""
    with open_ledger(config, state_dir) as ledger:
        with ledger.write() as tx:
            request = admin.retry(tx, admin.find(tx, request_id))
        if request.reason:
            raise ConnectorError(f"Request {request.id} closed again: {request.detail}.")
        show(f"Request {request.id} is {request.state}.")
        _mention_if_down(ledger)


def drop(request_id: RequestId, config: Config = None, state_dir: StateDir = None) -> None:
    """Give up on a request: stop it, or drop its answer if the chat will not take that."""
    with open_ledger(config, state_dir) as ledger:
        with ledger.write() as tx:
            admin.stop(tx, admin.find(tx, request_id))
        show(f"Dropped request {request_id}. `connector retry {request_id}` takes it up again.")
        _mention_if_down(ledger)


def hold(config: Config = None, state_dir: StateDir = None) -> None:
    """Hand no more requests to the agent. They are still read and admitted."""
    with open_ledger(config, state_dir, create=True) as ledger, ledger.write() as tx:
        admin.hold(tx)
        grace = duration(tx.policy.grace)
    show(
        "On hold until `connector release`, across restarts too.\n"
        f"Release before you restart: a held request made more than {grace} (`handoff.grace`) "
        "before a restart is closed as before_this_run, with a notice."
    )


def release(config: Config = None, state_dir: StateDir = None) -> None:
    """End a hold. Also tries an agent again at once that was held for its login or usage limit."""
    with open_ledger(config, state_dir, create=True) as ledger:
        with ledger.write() as tx:
            lapsed = admin.lapsed(tx)
            admin.release(tx)
        show("Released.")
        if lapsed:
            numbers = ", ".join(map(str, lapsed))
            remark(f"These were held too long, and close: {numbers}. `retry` takes each up again.")
        _mention_if_down(ledger)


def _mention_if_down(ledger: Ledger) -> None:
    if not ledger.database.has_leader():
        remark("The connector is not running; this takes effect when it starts.")
