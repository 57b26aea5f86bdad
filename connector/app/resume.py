"""`connector resume`: a fork of a thread's conversation, for the operator's terminal."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from connector import plugins
from connector.agents import SharedFolder, open_agent, open_workspaces
from connector.agents.worktree.provider import Worktrees
from connector.app import adapters
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import ConnectorError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import threads
from connector.pipeline import admin
from connector.pipeline.turns.files import folder_for
from connector.ports import LaunchFailed, Transcript
from connector.ports.agent import Forks
from connector.ports.branches import Origin
from connector.rules.ids import ChannelId
from connector.rules.request import Request
from connector.rules.thread import Thread
from connector.system.sandbox import homes
from connector.system.sandbox.command import Command


@dataclass(frozen=True, slots=True)
class Fork:
    command: Command
    sandboxed: bool


@asynccontextmanager
async def fork_of(
    request_id: int, sources: Sources, settings: Settings, ledger: AsyncLedger
) -> AsyncIterator[Fork]:
    """Build the command, and keep its folder from being pruned meanwhile."""
    request, thread, names = await ledger.read(_conversation, request_id)
    channel = next((name for name in names if name in settings.channels), "")
    own, origin = settings.agent_in(channel), Origin.of(thread.id, request.to_json())
    _check(request, thread, own.kind, settings.cluster.host if settings.database else None)
    launcher = adapters.launcher_for(sources, settings, ledger.clock, channel)
    async with AsyncExitStack() as opened:
        chats = adapters.open_chats(settings, ledger, launcher.state_dir, only_forges=True)
        forges = adapters.forges_among(await opened.enter_async_context(chats), ledger.clock)
        workspaces = await open_workspaces(own, launcher, forges)
        try:
            # What an agent wrote in the sandbox stays in it, whatever the settings say today.
            was_confined = (launcher.state_dir / homes.FOLDER / str(thread.id)).exists()
            if isinstance(workspaces, Worktrees):
                was_confined |= workspaces.is_confined(origin)
                workspace = await opened.enter_async_context(workspaces.visit(origin))
            else:
                workspace = SharedFolder(own.workdir).workspace()
        except LaunchFailed as error:
            why = str(error) or getattr(error.outcome, "notice", "")
            raise ConnectorError(f"The thread's folder cannot be prepared: {why}") from None
        launcher = launcher.with_sandbox(launcher.sandboxed or was_confined)
        agent = open_agent(own, launcher, plugins.agents.load(own.kind))
        opened.push_async_callback(agent.aclose)
        if not isinstance(agent, Forks):
            raise ConnectorError(f"The {own.kind} agent cannot open a conversation at a terminal.")
        transcript = Transcript(thread.transcript_id or "", thread.transcript_mark)
        if (files := folder_for(launcher.state_dir, request.id)).exists():
            workspace = replace(workspace, folder=files)
        yield Fork(agent.fork_command(thread.id, transcript, workspace), launcher.sandboxed)


def _conversation(tx: Tx, request_id: int) -> tuple[Request, Thread, list[ChannelId]]:
    request = admin.find(tx, request_id)
    if request.thread_id is None:
        raise ConnectorError(f"Request {request.id} was never admitted, so has no conversation.")
    names = tx.policy.names_of(request.chat, request.channel)
    return request, threads.get(tx, request.thread_id), names


def _check(request: Request, thread: Thread, kind: str, host: str | None) -> None:
    if thread.transcript_id is None:
        why = "its agent has kept no conversation"
    elif thread.turns == 0 or thread.predates_reset(request):
        why = "`new` has ended its conversation"
    elif thread.transcript_agent != kind:
        why = f"its conversation is the {thread.transcript_agent} agent's, and {kind} is configured"
    elif host and thread.host != host:
        why = f"its conversation is on {thread.host}. Run this there"
    else:
        return
    raise ConnectorError(f"Request {request.id} cannot be resumed: {why}.")
