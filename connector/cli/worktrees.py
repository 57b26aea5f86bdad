"""`worktrees`."""

import asyncio
from contextlib import closing
from typing import Annotated, Any

import typer

from connector import logs
from connector.agents.worktree import pruning
from connector.agents.worktree.pruning import Verdict
from connector.agents.worktree.trees import places
from connector.app import adapters
from connector.cli.common import Config, Json, StateDir, open_ledger, remark, show, show_json
from connector.config import loading
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.ports import Launcher
from connector.rules.ids import ThreadId


def worktrees(
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove those that are unchanged, merged or pushed.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """List this host's worktrees, with their threads and whether they hold work."""
    sources = Sources(config, state_dir)
    settings = loading.load(sources)
    logs.configure(as_json=False, verbose=False, secrets=settings.secrets())

    async def main(ledger: Ledger) -> None:
        launcher = adapters.launcher_for(sources, settings, ledger.clock)
        if prune:
            await _fetch_bases(settings, ledger, launcher)
        for place in places(launcher.state_dir):
            verdict = await pruning.examine(place, launcher, pruning.SAFE if prune else ())
            with ledger.read() as tx:
                line = _line(tx, verdict)
            if as_json:
                show_json(line)
            else:
                show(_in_words(line))

    if places(sources.locations().state_dir):
        with open_ledger(config, state_dir) as ledger:
            asyncio.run(main(ledger))
    elif not as_json:
        remark("No worktrees.")


async def _fetch_bases(settings: Settings, ledger: Ledger, launcher: Launcher) -> None:
    with closing(AsyncLedger(ledger)) as threaded:
        opening = adapters.open_chats(settings, threaded, launcher.state_dir, only_forges=True)
        async with opening as chats:
            forges = adapters.forges_among(chats, ledger.clock)
            for failure in await pruning.fetch_bases(launcher, forges):
                remark(f"Going by the last fetch, since {failure}")


def _line(tx: Tx, verdict: Verdict) -> dict[str, Any]:
    place, record = verdict.place, verdict.record
    line = {
        "type": "worktree",
        "path": str(place.path),
        "exists": place.path.exists(),
        "branch": record and record.remote_branch,
        "state": verdict.state,
        "detail": verdict.detail,
        "removed": verdict.removed,
    }
    where = ("chat", "channel", "thread", "url")
    if request := requests.latest_in_thread(tx, ThreadId(place.thread_id)):
        return line | {"request": request.id} | {key: getattr(request, key) for key in where}
    return line | dict.fromkeys(("request", *where))


def _in_words(line: dict[str, Any]) -> str:
    thread = line["url"] or f"{line['chat']}:{line['channel']}, thread {line['thread']}"
    folder = "removed" if line["removed"] else "" if line["exists"] else "no folder"
    rest = [
        f"request {line['request']} in {thread}" if line["request"] else "no thread in this ledger",
        line["path"] + (folder and f" ({folder})"),
        line["detail"],
    ]
    first = f"{line['state']:<10} {line['branch'] or '?'}"
    return "\n".join([first, *(f"{'':<10} {each}" for each in rest if each)])
