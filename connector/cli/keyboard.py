"""Lets whoever started `run` at a terminal type to the bot, all in one thread."""

import contextlib
import os
import signal
import threading

from connector.cli.conversation import follow
from connector.config.sources import own_name
from connector.errors import LedgerError
from connector.ledger import local
from connector.ledger.store import Ledger


def listen(ledger: Ledger) -> bool:
    """False if there is no terminal, or it is not ours to read."""
    try:
        if os.tcgetpgrp(0) != os.getpgrp():
            return False
    except OSError:
        return False
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # once in the background, fail and do not freeze
    threading.Thread(target=_read, args=(ledger,), daemon=True).start()
    return True


def _read(ledger: Ledger) -> None:
    thread = local.new_thread()
    with contextlib.suppress(OSError, LedgerError):
        while typed := os.read(0, 1 << 16):
            if text := typed.decode(errors="replace").strip():
                with ledger.write() as tx:
                    said = local.say(tx, thread, own_name(), text)
                # Each on its own, so that "stop" or "yes" can be typed while the agent works.
                threading.Thread(target=_print_reply, args=(ledger, said.id), daemon=True).start()


def _print_reply(ledger: Ledger, message_id: int) -> None:
    with contextlib.suppress(OSError, LedgerError):  # the run reports these itself
        follow(ledger, message_id, live=False)
