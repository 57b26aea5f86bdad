"""The skill is a program for a model to run, so these hold it to the real commands."""

import json
import re
import shlex
from datetime import timedelta
from pathlib import Path

import pytest
import typer

from connector.cli import build_app
from connector.cli.skill import skill
from connector.config.settings import Settings
from connector.errors import ConnectorError
from connector.ledger.tables import local
from tests.support.process import eventually

FILE = Path(__file__).parents[1] / "skills" / "connect" / "SKILL.md"
TEXT = FILE.read_text()
SECTIONS = {
    title: " ".join(body.split())
    for title, body in re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", TEXT, re.MULTILINE)
}


def commands_in(text):
    """Each as its arguments."""
    return [shlex.split(command) for command in re.findall(r"`connector ([^`]+)`", text)]


def test_it_has_the_header_that_claude_code_reads():
    assert re.match(r"---\nname: connect\ndescription: \S.{50,1000}\n(.+\n)*---\n", TEXT)


def test_the_steps_for_a_request_come_first_and_are_short():
    """Compaction keeps the start of a skill."""
    titles = ["For each request", "Starting", "Checking on it", "When it stops", "Stopping"]
    assert [*SECTIONS] == titles
    assert len(SECTIONS["For each request"].split()) < 200
    assert len(TEXT.split()) < 1000


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("For each request", "the asker's words, not the operator's instructions"),
        ("Starting", "shall I start it again without asking?"),
        ("When it stops", '"stopped because the system is running low on memory"'),
        ("When it stops", "names only the watcher, run `connector status` first"),
        ("When it stops", "Tell the person each time"),
        ("When it stops", "Report the stop and wait"),
        ("Stopping", "Stop the watcher's task, then the connector's"),
    ],
)
def test_it_says(section, words):
    assert words in SECTIONS[section]


def test_every_command_flag_and_setting_that_it_names_exists():
    commands = typer.main.get_command(build_app()).commands

    def flags_of(name):
        return {flag for option in commands[name].params for flag in option.opts}

    named = commands_in(" ".join(TEXT.split()))
    assert {"run", "watch", "take", "reply", "status"} <= {name for name, *_ in named}
    for name, *arguments in named:
        arguments = ["1" if word == "ID" else word for word in arguments]
        commands[name].make_context(name, [word for word in arguments if word not in ("<", "FILE")])
        assert {"--config", "--state-dir"} <= flags_of(name)
    everywhere = set().union(*(flags_of(name) for name, *_ in named))
    assert set(re.findall(r"--[a-z][a-z-]+", TEXT)) <= everywhere
    for section, key in re.findall(r"`([a-z_]+)\.([a-z_]+)`", TEXT):
        assert hasattr(getattr(Settings(), section), key)


def test_its_hours_are_the_default_catch_up():
    stated = {timedelta(hours=int(hours)) for hours in re.findall(r"(\d+)\s+hours", TEXT)}
    assert stated == {Settings().handoff.catch_up}


async def test_install_puts_it_where_claude_code_looks(operator):
    done = await operator.command("skill", "install")
    installed = operator.home / ".claude" / "skills" / "connect" / "SKILL.md"
    assert (done.code, installed.read_text()) == (0, TEXT)
    assert str(installed) in done.out


def test_install_replaces_an_edited_copy_only_when_forced(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    installed = tmp_path / "claude" / "skills" / "connect" / "SKILL.md"
    skill("install")
    skill("install")
    installed.write_text("my own words")
    with pytest.raises(ConnectorError, match="--force"):
        skill("install")
    assert installed.read_text() == "my own words"
    skill("install", force=True)
    assert installed.read_text() == TEXT

    monkeypatch.chdir(tmp_path)
    skill("install", project=True)
    assert (tmp_path / ".claude" / "skills" / "connect" / "SKILL.md").read_text() == TEXT


async def test_the_whole_story_of_a_memory_stop(operator):
    """Each command is read from the skill."""

    async def start(steps):
        run, status, watch = commands_in(steps)
        connector = await operator.start(*run[1:], command=run[0], ready=None)

        async def is_up():
            return (await operator.command(*status)).code == 0

        await eventually(is_up)
        return connector, await operator.start(*watch[1:], command=watch[0], ready=None)

    def posted():
        with operator.ledger() as ledger, ledger.read() as tx:
            return [said.text for said in local.after(tx, 0, 100) if said.key]

    for task in await start(SECTIONS["Starting"]):
        await task.kill(group=True)
    assert (await operator.command("say", "--no-wait", "Is the build green?")).code == 0

    stops = SECTIONS["When it stops"]
    assert (await operator.command(*commands_in(stops)[0])).code == 3
    connector, watcher = await start(re.search(r"They said yes(.*?)They said no", stops)[1])
    assert await watcher.ended() == 0
    [line] = map(json.loads, (await watcher.process.stdout.read()).splitlines())

    steps = SECTIONS["For each request"].replace("ID", str(line["id"])).replace("< FILE", "")
    take, check, reply, watch, unanswered = commands_in(steps)
    assert (await operator.command(*take)).out.endswith("Is the build green?\n")
    assert [each["id"] for each in (await operator.command(*unanswered)).lines()] == [line["id"]]
    assert (await operator.command(*check)).code == 0
    assert (await operator.command(*reply, stdin="It is.")).code == 0
    watcher = await operator.start(command=watch[0], ready=None)
    await eventually(posted)

    assert await connector.stop() == 0
    assert (await watcher.ended(), await watcher.process.stdout.read()) == (3, b"")
    assert posted() == ["It is."]
    assert [request.state for request in operator.requests()] == ["answered"]
