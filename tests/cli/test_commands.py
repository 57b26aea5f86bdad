"""The commands from outside, against a real run."""

import asyncio
import json
import os
import pty
import signal
import sys

import pytest

from connector import __version__
from tests.support.process import eventually

LINE = "type id chat channel thread message_id url sender sender_name text made_at state reason"
UNTIL_TOLD = ["sh", "-c", "echo thinking; until [ -e go ]; do sleep 0.05; done; echo done"]


async def test_a_day_in_the_life(operator):
    command = operator.command
    assert (await command("--version")).out == f"connector {__version__}\n"
    assert (await command("status")).code == 3
    assert not operator.state_dir.exists()
    early = await command("say", "while down")
    assert (early.code, "Stored" in early.err) == (3, True)

    run = await operator.start()
    await run.logged('say "hello"')
    hello = await command("say", "-", stdin="héllo\nthere")
    assert (hello.code, hello.out.startswith("héllo\nthere")) == (0, True)
    assert "echo" in hello.out
    stranger = await command("say", "hi", "--as", "eve")
    assert (stranger.code, "local:eve" in stranger.out) == (1, True)

    status = json.loads((await command("status", "--json")).out)
    assert (status["running"], status["pid"], status["counts"]["answered"]) == (True, run.pid, 2)
    assert status["chats"]["local"]["last_poll"]
    (line,) = (await command("requests", "--json", "--state", "closed")).lines()
    assert list(line) == [*LINE.split(), "attempt", "answered_with"]
    assert (line["id"], line["sender"], line["reason"]) == (3, "eve", "not_allowed")
    assert "connector allow local:eve" in (await command("why", 3)).out
    assert [(await command(*args)).code for args in (("retry", 3), ("why", 99))] == [1, 1]

    assert await run.stop(signal.SIGINT) == 0
    assert "Traceback" not in run.log


async def test_hold_warns_and_release_hands_off(operator):
    await operator.start()
    assert "before_this_run" in (await operator.command("hold")).out
    assert (await operator.command("say", "hi", "--no-wait")).code == 0
    await operator.states("admitted")
    assert "On hold" in (await operator.command("status")).out
    await operator.command("release")
    await operator.states("answered")


async def test_a_notice_exits_1_and_retry_runs_it_again(operator):
    operator.configure(agent={"kind": "command", "command": ["cat", "answer"]})
    await operator.start()
    failed = await operator.command("say", "hi")
    assert (failed.code, "agent_failed" in failed.out) == (1, True)
    assert "1 turn since the last answer" in (await operator.command("status")).out
    (operator.home / "answer").write_text("second time lucky")
    assert (await operator.command("retry", 1)).code == 0
    await operator.states("answered")
    assert "second time lucky" in (await operator.command("why", 1)).out


async def test_reload_applies_an_allowlist_and_stops_whoever_left_it(operator):
    agent = {"kind": "command", "command": UNTIL_TOLD}
    operator.configure(allow=["ana"], agent=agent)
    run = await operator.start()
    await operator.command("say", "work", "--no-wait")
    await operator.states("running")

    operator.configure(allow=["ben"], agent=agent | {"timeout": "soon"})
    broken = await operator.command("reload")
    assert (broken.code, "old settings stay" in broken.err) == (2, True)
    await operator.states("running")

    operator.configure(allow=["ben"], agent=agent | {"timeout": "2h"})
    os.kill(run.pid, signal.SIGHUP)
    await run.logged("Added: local:ben. Removed: local:ana. Applied the changes to agent.")
    await operator.states("not_allowed")


async def test_reload_says_when_a_flag_overrides_the_file(operator):
    await operator.start("--allow", "ana,ben", "--allow", "cy")
    operator.configure(allow=["dee"])
    said = (await operator.command("reload")).out
    assert "3 allowed" in said and "--allow" in said


async def test_the_log_is_json_on_request_and_holds_no_secret_or_forged_line(operator):
    failing = ["sh", "-c", 'printf "bad key\\nhunter2-hunter2" >&2; exit 1']
    operator.configure(
        agent={"kind": "command", "command": failing},
        people={"ana": {"env": {"KEY": "hunter2-hunter2"}}},
    )
    run = await operator.start("--log-json")
    await operator.command("say", "hi")
    await run.stop()
    (closed,) = (e for e in map(json.loads, run.log.splitlines()) if e["event"] == "closed")
    assert "bad key" in closed["detail"] and "hunter2" not in run.log


@pytest.mark.parametrize(
    ("args", "told"),
    [
        (["run", "--agent", "gpt"], "agent.kind"),
        (["run", "--state-dir", "/dev/null/state"], "--state-dir"),
        (["say", " "], "nothing to say"),
    ],
)
async def test_wrong_usage_exits_2_with_the_cause(operator, args, told):
    done = await operator.command(*args)
    assert (done.code, told in done.err) == (2, True)


async def test_a_misspelt_key_exits_2_and_nothing_runs_on_defaults(operator):
    operator.configure(handoff={"catchup": "1h"})
    done = await operator.command("run")
    assert (done.code, "handoff.catch_up" in done.err) == (2, True)
    assert not operator.state_dir.exists()


async def test_a_local_echo_run_imports_no_other_adapter(operator):
    run = await operator.start(program=("-X", "importtime", "-m", "connector"))
    await operator.command("say", "hi")
    imported = {line.split("|")[-1].strip().split(".")[0] for line in run.log.splitlines()}
    heavy = {"slack_sdk", "basecamp", "nio", "acp", "claude_agent_sdk", "procrastinate", "psycopg"}
    assert "sqlalchemy" in imported
    assert imported & {*heavy, "alembic"} == set()


@pytest.mark.parametrize("command", ["status", "say", "watch", "hold", "console"])
async def test_a_quick_command_does_not_load_what_only_a_run_needs(operator, command):
    arguments = [command, "hello"] if command == "say" else [command]
    process = await operator.spawn(*arguments, program=("-X", "importtime", "-m", "connector"))
    _, log = await process.communicate()
    imported = {line.split("|")[-1].strip() for line in log.decode().splitlines()}
    assert "sqlalchemy" in imported
    assert imported & {"pydantic", "aiohttp", "structlog"} == set()


class Terminal:
    """A command with a terminal of its own."""

    async def start(self, operator, *args):
        self.screen = ""
        self._master, slave = pty.openpty()
        claim = "import os, sys; os.login_tty(0); os.execv(sys.executable, sys.argv[1:])"
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", claim, sys.executable, "-m", "connector", *args),
            stdin=slave,
            env=operator.env | {"TERM": "xterm"},
            cwd=operator.home,
        )
        self._slave = slave
        asyncio.get_running_loop().add_reader(self._master, self._read)

    def _read(self):
        self.screen += os.read(self._master, 1 << 16).decode(errors="replace")

    def type(self, text):
        os.write(self._master, text.encode())

    async def shows(self, text):
        await eventually(lambda: text in self.screen)

    async def aclose(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()
        asyncio.get_running_loop().remove_reader(self._master)
        os.close(self._master)
        os.close(self._slave)


@pytest.fixture
async def terminal():
    made = Terminal()
    yield made
    await made.aclose()


async def test_at_a_terminal_one_can_just_type(operator, terminal):
    operator.configure(agent={"kind": "command", "command": ["sh", "-c", "tail -1 | tr a-z A-Z"]})
    await terminal.start(operator, "run")
    await terminal.shows("type a line")
    terminal.type("quiet words\n")
    await terminal.shows("QUIET WORDS")
    terminal.type("\x03")
    assert await terminal.process.wait() == 0


async def test_say_streams_at_a_terminal(operator, terminal):
    operator.configure(agent={"kind": "command", "command": UNTIL_TOLD})
    await operator.start()
    await terminal.start(operator, "say", "hi")
    await terminal.shows("thinking")
    (operator.home / "go").touch()
    await terminal.shows("thinking\r\ndone")
    assert await terminal.process.wait() == 0
