"""Opens the console's port, and starts its server when the first visitor knocks."""

import asyncio
import importlib
import os
import socket

import structlog

from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.console import access
from connector.console.access import HOST, Access
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline.stages import Stages

log = structlog.get_logger()


async def run(ledger: ThreadedLedger, stages: Stages, sources: Sources, settings: Settings) -> None:
    """Nothing that goes wrong here is a reason to stop answering."""
    state_dir = sources.locations().state_dir
    token = access.token_for(state_dir)
    listener = _listen(settings.console.port) if settings.console.enabled else None
    port = listener.getsockname()[1] if listener else None
    try:
        access.write(state_dir, Access(token, port, os.getpid()))
    except OSError as error:
        log.warning("cannot store the console's link", error=str(error))
    if listener is None:
        return
    log.info("the console is open; `connector console` has its link", port=port)
    with listener:
        await _first_visitor(listener)
        # On a thread, since loading aiohttp takes longer than many an answer.
        server = await asyncio.to_thread(importlib.import_module, "connector.console.server")
        await server.serve(listener, token, ledger, stages.intakes)


def _listen(port: int) -> socket.socket | None:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        then = "it takes a free one" if port else "there is no console"
        cause = os.strerror(error.errno or 0)
        log.warning(f"the console's port is taken or closed, so {then}", port=port, error=cause)
        return _listen(0) if port else None


async def _first_visitor(listener: socket.socket) -> None:
    """They wait in the socket's backlog until the server accepts them."""
    loop, knocked = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, knocked.set)
    try:
        await knocked.wait()
    finally:
        loop.remove_reader(listener)
