"""Opens the console's port, stores its link, and serves it."""

import os
import socket
from pathlib import Path

import structlog

from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.console import access, server
from connector.console.access import HOST, Access
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.pipeline.service import Service

log = structlog.get_logger()


async def run(ledger: AsyncLedger, service: Service, sources: Sources, settings: Settings) -> None:
    """Serve the console, if it is enabled. A failure to open it is logged, and the run goes on."""
    state_dir = sources.locations().state_dir
    token = access.token_for(state_dir)
    listener = _listen(settings.console.port, state_dir) if settings.console.enabled else None
    port = listener.getsockname()[1] if listener else None
    try:
        access.write(state_dir, Access(token, port, os.getpid()))
    except OSError as error:
        log.warning("cannot store the console's link", error=str(error))
    if listener is None:
        return
    log.info("the console is open; `connector console` has its link", port=port)
    with listener:
        await server.serve(listener, token, ledger, service.feeds)


def _listen(wanted: int, state_dir: Path) -> socket.socket | None:
    """Take the wanted port, or else a free one: the last run's if it can, for pages left open."""
    earlier = access.read(state_dir)
    ports = [wanted, earlier.port if earlier else None]
    for port in (*dict.fromkeys(filter(None, ports)), 0):
        try:
            return socket.create_server((HOST, port))
        except OSError as error:
            if port in (wanted, 0):
                then = "it takes a free one" if port else "there is no console"
                said = f"the console's port is taken or closed, so {then}"
                log.warning(said, port=port, error=os.strerror(error.errno or 0))
    return None
