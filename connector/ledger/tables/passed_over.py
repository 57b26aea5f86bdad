"""Messages in our threads that became no request: their ids and the rule, never their words."""

from datetime import datetime

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import passed_over
from connector.rules.ids import ThreadId
from connector.rules.message import Message
from connector.rules.passing_over import CAP, CAPPED, PassedOver

c = passed_over.c

# Each statement is built once, since a flood runs it for every message.
_NEW = {each.name: sa.bindparam(f"new_{each.name}", type_=each.type).cast(each.type) for each in c}
_IN_THREAD = sa.select(c.rule).where(c.thread_id == _NEW["thread_id"])
_KNOWN = _IN_THREAD.where(c.message_id == _NEW["message_id"]).exists()
_FULL = _IN_THREAD.where(c.rule == _NEW["rule"]).offset(CAP - 1).limit(1).exists()
_ROW = sa.select(*_NEW.values()).where(~_KNOWN)
_ADD = sa.insert(passed_over).from_select([*_NEW], _ROW)
_ADD_BELOW_CAP = sa.insert(passed_over).from_select([*_NEW], _ROW.where(~_FULL))


def add(tx: Tx, thread_id: ThreadId, message: Message, rule: PassedOver) -> None:
    """Record it, unless the feed is repeating itself or the thread has reached the rule's cap."""
    tx.execute(
        _ADD_BELOW_CAP if rule in CAPPED else _ADD,
        new_thread_id=thread_id,
        new_message_id=message.message_id,
        new_url=message.url,
        new_sender=message.sender,
        new_seen_at=tx.now,
        new_rule=rule,
    )


def purge(tx: Tx, before: datetime, most: int) -> int:
    """Delete up to `most` that were seen before then. Returns how many."""
    old = sa.select(c.thread_id, c.message_id).where(c.seen_at < before).limit(most)
    key = sa.tuple_(c.thread_id, c.message_id)
    return tx.execute(sa.delete(passed_over).where(key.in_(old))).rowcount
