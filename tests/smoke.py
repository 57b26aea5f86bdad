"""Check your own chat accounts end to end, with the echo agent and a scratch ledger."""

import argparse
import asyncio
import json
import os
import secrets
import sys
import tempfile
from contextlib import aclosing, closing, suppress
from pathlib import Path

from connector import cli
from connector.app import adapters
from connector.clock import Clock
from connector.config import loading
from connector.config.environment import from_environment
from connector.config.sources import Sources
from connector.errors import AlreadyRunning, ConnectorError, UsageError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import posts, requests
from connector.ports import ChatError
from connector.rules.post import Kind
from connector.rules.request import State
from tests.support.process import Operator

ASK = "Mention the bot"
_PLACES = dict.fromkeys(["github", "gitea"], "on an issue of a repository that you have listed")
_OWN_STATE = "SMOKE_OWN_STATE"
_PATIENCE = 600  # seconds for each step, a person's typing included


class Failed(ConnectorError):
    pass


def serve():
    """`connector`, but its chats keep their sign-ins where your own connector does.

    Basecamp's refresh tokens work once, and a Matrix device has one set of keys. With copies in the
    scratch folder, this check would lock your connector out.
    """
    state_dir, database = json.loads(os.environ.pop(_OWN_STATE))
    own = Sources(flags={"state_dir": state_dir, "database": database}).locations()
    open_chat = adapters.open_chat

    def with_own_sign_in(name, settings, context):
        ledger = AsyncLedger(Ledger.open(own.ledger, context.clock))
        return open_chat(name, settings, adapters.context_for(name, ledger, own.state_dir))

    adapters.open_chat = with_own_sign_in
    cli.main()


class Check:
    """One chat: three mentions in a thread, and then that thread as the chat has it."""

    def __init__(self, name, operator):
        self._name = name
        self._operator = operator
        self._run = None
        self._asked = {}  # each mention's word, to its request

    async def converse(self):
        await self._start()
        await self._answered(self._ask(_PLACES.get(self._name, "in a channel that it is in")))
        await self._run.stop()
        word = self._ask("in the same thread, while the connector is down")
        await _enter("Press Enter once you have sent it.")
        await self._start()
        await self._answered(word)
        await self._run.stop()
        await self._start()
        await self._answered(self._ask("in the same thread, one last time"))

    async def aclose(self):
        """Never a kill, which could lose a sign-in that is just being renewed."""
        if self._run:
            await self._run.stop()

    async def read_back(self, chat):
        """A history ends before a given message, which is what the last mention is for."""
        *earlier, (_, last) = self._asked.items()
        history = await chat.history(last.address, 200)
        for (word, request), when in zip(earlier, ("running", "down"), strict=True):
            if (request.channel, request.thread) != (last.channel, last.thread):
                raise Failed("The three mentions were not in one thread. Please try again.")
            answers = sum(said.ours and word in said.text for said in history)
            if answers != 1:
                raise Failed(f"{self._name} has {answers} answers to {word}, and should have one.")
            print(f"ok: the mention made while {when} has one answer, after a restart")

    def _ask(self, where):
        word = f"smoke{secrets.randbelow(10**6):06}"
        print(f"\n{ASK} on {self._name}, {where}, and write: {word}", flush=True)
        return word

    async def _start(self):
        program = ("-c", "from tests.smoke import serve; serve()")
        self._run = await self._operator.start(program=program, ready=None)
        await self._until(lambda: "connector: running" in self._run.log, "it to sign in")

    async def _answered(self, word):
        self._asked[word] = await self._until(lambda: self._if_posted(word), f"{word}'s answer")
        print("answered", flush=True)

    def _if_posted(self, word):
        with self._operator.ledger() as ledger, ledger.read() as tx:
            for request in [each for each in requests.listed(tx) if word in each.text]:
                if request.state is State.CLOSED:
                    raise Failed(f"The mention was closed as {request.reason}: {request.detail}")
                for post in posts.of_request(tx, request):
                    if post.kind is Kind.ANSWER and post.due_at is None:
                        return request
            for request in requests.in_state(tx, State.CLOSED):
                if request.reason == "not_allowed" and not self._asked:
                    raise Failed(f"{request.person} mentioned the bot, but is not in `allow`.")
        return None

    async def _until(self, condition, what):
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while self._run.process.returncode is None:
                    if value := condition():
                        return value
                    await asyncio.sleep(0.1)
        await self._run.stop()
        raise Failed(
            f"Waited in vain for {what}. The connector's log ends:\n{self._run.log[-2000:]}"
        )


async def _enter(prompt):
    print(prompt, flush=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    with suppress(OSError):  # a file cannot be waited for
        loop.add_reader(sys.stdin, typed.set)
        await typed.wait()
    loop.remove_reader(sys.stdin)
    sys.stdin.readline()


def _scratch_operator(folder, name, sources, settings):
    """Only this chat and who may ask: no agent, schedule or database of yours. No token on disk."""
    operator, own = Operator(folder), sources.locations()
    layers = (sources.from_file(), from_environment())
    table = {k: v for layer in layers for k, v in layer.get("chat", {}).get(name, {}).items()}
    operator.configure(allow=settings.allow, console={"enabled": False})
    operator.env = {key: os.environ[key] for key in os.environ if not key.startswith("CONNECTOR_")}
    operator.env |= {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "CONNECTOR_CONFIG": str(operator.config),
        "CONNECTOR_CHAT": json.dumps({name: table}),
        _OWN_STATE: json.dumps([str(own.state_dir), str(own.ledger)]),
    }
    return operator


async def smoke(sources, only):
    settings, own, clock = loading.load(sources), sources.locations(), Clock()
    names = [name for name in settings.chats if name != "local" and only in (None, name)]
    if not names:
        raise UsageError(
            f"{sources.file} has no {only or 'remote'} chat. `connector init` adds one."
        )
    loading.require_someone_allowed(settings)
    with Ledger.open(own.ledger, clock) as blocking, closing(AsyncLedger(blocking)) as ledger:
        if blocking.database.has_leader():
            raise AlreadyRunning("Your connector is running, and would answer too. Stop it first.")
        print("Until this ends, the echo agent answers whoever is allowed and mentions the bot.")
        for name in names:
            with tempfile.TemporaryDirectory(prefix="connector-smoke-") as folder:
                operator = _scratch_operator(Path(folder), name, sources, settings)
                async with aclosing(operator), aclosing(Check(name, operator)) as check:
                    await check.converse()
            context = adapters.context_for(name, ledger, own.state_dir)
            chat = adapters.open_chat(name, settings.chats[name], context)
            async with aclosing(chat):
                await check.read_back(chat)
    print(
        f"\nPassed: {', '.join(names)}. Your own connector has not seen these mentions. Delete "
        "them, or its agent may answer them when it catches up."
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.smoke", description=__doc__)
    parser.add_argument("--config", type=Path, help="as for `connector run`")
    parser.add_argument("--state-dir", type=Path, help="your connector's, for its sign-ins")
    parser.add_argument(
        "--chat", metavar="NAME", help="such as github; default: each that you have"
    )
    options = parser.parse_args()
    try:
        asyncio.run(smoke(Sources(options.config, options.state_dir), options.chat))
    except (ConnectorError, ChatError) as error:
        print(f"smoke: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    except KeyboardInterrupt:
        sys.exit("\nsmoke: stopped")


if __name__ == "__main__":
    main()
