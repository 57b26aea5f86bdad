"""Lets a bystander's message past a flood.

A script can write to the local chat faster than its messages are admitted. Reading strictly in
order, everyone else would wait for all of them.
"""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import local
from connector.ledger.tables.local import LocalMessage
from connector.rules.ids import person_id

_MOST_AT_ONCE = 50


class Overtaking:
    def __init__(self) -> None:
        self._looked_until = 0
        self._latest_in_line: dict[str, int] = {}  # by sender

    def find(self, tx: Tx, position: int) -> list[LocalMessage]:
        """The new messages after `position` that have none of their sender or thread in line."""
        found: dict[str, LocalMessage] = {}  # by sender
        for message_id, sender in local.senders_after(tx, max(position, self._looked_until)):
            self._looked_until = message_id
            if person_id(local.CHAT, sender) not in tx.policy.allowed:
                continue
            in_line = sender in found or self._latest_in_line.get(sender, 0) > position
            is_next = not in_line and len(found) < _MOST_AT_ONCE
            if is_next and (message := local.if_alone_in_thread(tx, message_id, position)):
                found[sender] = message
            else:
                self._latest_in_line[sender] = message_id
        return [*found.values()]
