"""Lets whoever started `run` at a terminal type to the bot, all in one thread."""

import contextlib
import os
import signal
import threading

from connector.cli.conversation import follow
from connector.config.sources import own_name
from connector.errors import LedgerError
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import local


def listen(ledger: Ledger) -> bool:
    """Start reading the terminal. Returns False if there is none, or we are a background job."""
    try:
        if os.tcgetpgrp(0) != os.getpgrp():
            return False
    except OSError:
        return False
    # If the job is later sent to the background, a read must fail rather than suspend the run.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    threading.Thread(target=_read, args=(ledger,), daemon=True).start()
    return True


def _read(ledger: Ledger) -> None:
    thread = local.new_thread()
    with contextlib.suppress(OSError, LedgerError):
        while typed := os.read(0, 1 << 16):
            if text := typed.decode(errors="replace").strip():
                with ledger.write() as tx:
                    said = local.say(tx, thread, own_name(), text, steers=True)
                # In the background, so that "stop" or "yes" can be typed while the agent works.
                threading.Thread(target=_print_reply, args=(ledger, said.id), daemon=True).start()


def _print_reply(ledger: Ledger, message_id: int) -> None:
    with contextlib.suppress(OSError, LedgerError):  # the run reports these itself
        follow(ledger, message_id, live=False, shared=False)
