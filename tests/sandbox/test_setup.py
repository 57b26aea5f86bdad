"""It fails closed, and `doctor` and `init` say what to do about that."""

import asyncio
import os
import shutil
import tomllib

import pytest

from connector.app.preflight import require_sandbox
from connector.clock import Clock
from connector.config import loading
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.setup import sandbox
from connector.setup.init import Flags, init
from connector.system.sandbox.programs import INSTALL
from tests.support.acp import write
from tests.support.claude import in_bare_environment, store_login
from tests.support.interview import Typist
from tests.support.process import toml
from tests.support.sandbox import SRT, sandbox_table


@pytest.fixture
def configured(tmp_path):
    """Write a configuration with a command agent, and return what the checks take."""

    def configure(**tables):
        agent = {"kind": "command", "command": ["cat"], "workdir": tmp_path / "work"}
        tables = {"state_dir": tmp_path / "state", "agent": agent} | tables
        write(sources.file, toml(tables))
        return sources, loading.load(sources), Clock()

    sources = Sources(tmp_path / "config.toml")
    (tmp_path / "work").mkdir()
    return configure


def impostor(folder, script):
    """A program in the place of `srt`."""
    write(program := folder / "bin/srt", f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return str(program)


async def test_a_sandbox_that_hides_nothing_stops_run_and_worker(srt, operator, tmp_path):
    table = sandbox_table(program=impostor(tmp_path, 'shift 3; exec "$@"'))
    operator.configure(sandbox=table, allow=["ana"], agent={"workdir": tmp_path / "work"})
    refusals = [await operator.command("run")]
    operator.env["CONNECTOR_DATABASE"] = f"postgresql:///never-reached?host={tmp_path}"
    refusals.append(await operator.command("worker"))
    for refusal in refusals:
        assert refusal.code == 2
        assert "The sandbox does not hide" in refusal.err


async def test_a_missing_program_of_ones_own_is_named(configured, tmp_path):
    [found] = await sandbox.check(*configured(sandbox=sandbox_table(program=tmp_path / "my-srt")))
    assert not found.ok
    assert f"`sandbox.program` is {tmp_path}/my-srt" in found.detail


async def test_doctor_gives_the_cause_and_the_fix_for_this_system(bare, configured, tmp_path):
    program = impostor(tmp_path, "echo 'bwrap: loopback: Failed RTM_NEWADDR' >&2; exit 1")
    [found] = await sandbox.check(*configured(sandbox=sandbox_table(program=program)))
    assert not found.ok
    assert "RTM_NEWADDR" in found.detail
    assert "apparmor_restrict_unprivileged_userns=0" in found.fix

    works, shared = await sandbox.check(*configured(sandbox=sandbox_table(hosts=["a.example"])))
    assert works.ok and "may reach a.example:443" in works.detail
    assert "agent.worktree" in shared.fix

    table = sandbox_table(read=[tmp_path / "config.toml"])
    [found] = await sandbox.check(*configured(sandbox=table))
    assert (found.ok, found.detail) == (False, f"The sandbox does not hide {tmp_path}/config.toml")


async def test_doctor_notes_an_unsandboxed_agent_only_if_it_can_run_commands(configured):
    [note] = await sandbox.check(*configured())
    assert note.ok and "can read the chat tokens" in note.detail
    claude, never = {"kind": "claude"}, {"enabled": False}
    assert await sandbox.check(*configured(agent=claude, approvals=never)) == []
    granted = claude | {"allowed_tools": ["Bash(make test *)"]}
    assert await sandbox.check(*configured(agent=granted, approvals=never)) == [note]


async def test_a_layout_that_would_undo_the_sandbox_is_refused(bare, configured, tmp_path):
    async def refusal(**tables):
        with pytest.raises(UsageError) as caught:
            await require_sandbox(*configured(**{"sandbox": sandbox_table()} | tables))
        return str(caught.value)

    assert "that very folder" in await refusal(agent={"workdir": tmp_path / "home"})
    assert "cannot sandbox it" in await refusal(agent={"kind": "attached"})
    listed = sandbox_table(hosts=["localhost:7000"])
    assert "is the console" in await refusal(sandbox=listed, console={"port": 7000})
    assert "run git in" in await refusal(channels={"local:local": {"worktree": True}})
    assert "would run the hooks" in await refusal(
        agent={"kind": "claude", "workdir": tmp_path / "work"},
        sandbox={},
        channels={"local:local": {"sandbox": sandbox_table()}},
    )


async def run_init(folder, *answers, **flags):
    (work := folder / "work").mkdir(exist_ok=True)
    file, typist = folder / "config.toml", Typist(answers)
    flags = Flags(chat="local", workdir=work, worktree=False, force=True, **flags)
    await asyncio.to_thread(init, Sources(file), flags, typist, Clock())
    assert typist.answers == []
    return tomllib.loads(file.read_text()), typist.screen


async def test_init_prints_what_is_missing_and_writes_no_sandbox_that_was_not_asked_for(
    tmp_path, capsys
):
    with in_bare_environment(tmp_path):
        (programs := tmp_path / "bin").mkdir()
        for name in ("cat", "dnf", "node", "npm", "rg"):
            (programs / name).symlink_to(shutil.which("cat"))
        os.environ["PATH"] = str(programs)
        unasked, screen = await run_init(tmp_path, agent="command", command="cat")
        asked, _ = await run_init(tmp_path, agent="command", command="cat", sandbox=True)

    assert f"`sudo dnf install bubblewrap socat`, then `{INSTALL}`" in capsys.readouterr().err
    assert "The sandbox is off" in screen
    assert (unasked["sandbox"]["enabled"], asked["sandbox"]["enabled"]) == (False, True)


async def test_init_recommends_it_and_leads_a_subscriber_to_a_token(bare, tmp_path, capsys):
    os.environ["PATH"] += f":{SRT.parent}"
    store_login(tmp_path / "home/.claude", "stored")
    written, screen = await run_init(tmp_path, "", "sk-ant-oat01-pasted", agent="claude")

    assert "Recommended" in screen
    assert written["sandbox"] == {"enabled": True, "hosts": []}
    assert written["agent"]["env"] == {"CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-pasted"}
    before, _, after = capsys.readouterr().err.partition("setup-token")
    assert "not signed in" in before
    assert "signed in (oauth_token)" in after
