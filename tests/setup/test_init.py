import asyncio
import os
import pty
import subprocess
import sys
import tomllib
from contextlib import suppress

import pytest

from connector.chats.matrix import cross_signing
from connector.chats.matrix.homeserver import Homeserver
from connector.chats.matrix.settings import MatrixSettings
from connector.clock import Clock
from connector.config import loading
from connector.config.sources import Sources
from connector.errors import ConnectorError, UsageError
from connector.ports import IdShape, Person
from connector.setup import people
from connector.setup.doctor import examine
from connector.setup.init import Flags, init
from connector.testing import MemoryNotes
from tests.support.interview import Typist
from tests.support.process import PATIENCE


class Hasty(Clock):
    async def sleep(self, seconds):
        pass


@pytest.fixture
def file(tmp_path):
    return tmp_path / "new" / "config.toml"


@pytest.fixture
def set_up(file):
    async def run(*answers, **flags):
        typist = Typist(answers)
        await asyncio.to_thread(init, Sources(file), Flags(**flags), typist, Hasty())
        assert typist.answers == []
        assert file.stat().st_mode & 0o777 == 0o600
        assert [f for f in await examine(Sources(file), Clock()) if not f.ok] == []
        return tomllib.loads(file.read_text()), typist.screen

    return run


def export(monkeypatch, chat, settings):
    for key, value in settings.items():
        monkeypatch.setenv(f"CONNECTOR_CHAT__{chat}__{key}".upper(), str(value))


async def test_matrix_logs_in_asks_again_and_finds_people_by_name(set_up, open_world, file):
    world = await open_world("matrix")
    await world.add_account("cy")  # in no room with the bot, so in no directory
    ana, ben, cy = (world.people[name] for name in ("ana", "ben", "cy"))
    written, screen = await set_up(
        *("echo", "matrix", f"{world.server.url}/elsewhere", "y"),
        *(world.server.url.removeprefix("http://"), world.bot.id, "wrong-password", "y"),
        *("", world.bot.password),
        *("zzz", f"{ana} matrix:{ben}, {cy[1:].partition(':')[0]},", "1", ""),
    )
    assert written["allow"] == [f"matrix:{each}" for each in (ana, ben, cy)]
    assert screen.index("did not answer as a Matrix homeserver") < screen.index("password")
    assert "The bot is in: " in screen
    assert "That did not work: cannot sign in" in screen
    assert "Nobody was found" in screen
    assert world.bot.password not in screen + file.read_text()


async def test_matrix_resets_or_opens_an_identity_that_exists(set_up, open_world):
    world = await open_world("matrix")
    sign_in = (world.server.url, world.bot.id, world.bot.password)
    flags = {"chat": "matrix", "agent": "echo", "allow": [world.people["ana"]], "force": True}
    client = Homeserver(MatrixSettings(**world.settings), MemoryNotes())
    await cross_signing.reset(client, world.bot.password)
    await client.transport.aclose()

    after_reset, screen = await set_up(*sign_in, "reset", **flags)
    key = after_reset["chat"]["matrix"]["recovery_key"]
    opened, second_screen = await set_up(*sign_in, "a slip", "y", key, **flags)

    assert "has an encryption identity already" in screen
    assert "not a recovery key" in second_screen
    assert opened["chat"]["matrix"]["recovery_key"] == key
    assert key not in screen + second_screen
    assert "unsigned device" not in screen + second_screen


async def test_slack_checks_each_token_as_it_is_entered(set_up, open_world, monkeypatch):
    world = await open_world("slack")
    export(monkeypatch, "slack", {"base_url": world.settings["base_url"]})
    bot, app = world.server.bot_token, world.server.app_token
    written, screen = await set_up(
        *(app, "", "xoxb-wrong", "", f" {bot} ", "xapp-wrong", "", app),
        *("an", "none", "Be", "", ""),
        chat="slack",
        agent="echo",
    )
    assert written["chat"]["slack"] == world.settings
    assert written["allow"] == ["slack:U0BEN"]
    assert screen.count("That did not work") == 3
    assert "oauth_config" in screen
    assert "The bot is in: #general" in screen
    assert bot not in screen


async def test_basecamp_connects_an_agent(set_up, open_world, monkeypatch, file):
    world = await open_world("basecamp")
    world.server.logins.approvals = ["authorization_pending", world.bot]
    export(monkeypatch, "basecamp", {"base_url": world.server.url, "issuer": world.server.url})
    written, screen = await set_up(chat="basecamp", agent="echo", allow=["ana lima"])
    assert "approve the code WDJB-MJHT" in screen
    assert written["chat"]["basecamp"]["client_secret"] not in screen
    assert f'"basecamp:{world.ana.id}",  # Ana Lima' in file.read_text()


async def test_basecamp_signs_a_bot_user_in_where_agents_are_off(set_up, open_world, monkeypatch):
    world = await open_world("basecamp", sign_in="token")
    world.server.logins.offers_agents = False
    world.server.logins.approvals = ["authorization_pending", world.bot]
    export(monkeypatch, "basecamp", {"base_url": world.server.url, "issuer": world.server.url})
    written, screen = await set_up(chat="basecamp", agent="echo", allow=["ana lima"])
    assert "agents switched off" in screen
    assert "approve the code WDJB-MJHT" in screen
    assert written["chat"]["basecamp"]["account"] == 999
    assert written["chat"]["basecamp"]["refresh_token"] not in screen


async def test_a_refresh_token_still_works_after_init_spent_it(set_up, open_world, monkeypatch):
    world = await open_world("basecamp", sign_in="refresh_token")
    export(monkeypatch, "basecamp", world.settings)
    await set_up(chat="basecamp", agent="echo", allow=[world.people["ana"]])
    assert world.server.logins.grants == 1


@pytest.mark.parametrize(
    ("who", "said"), [("Ana", "could be Ana Lima"), ("Ben Okafor", "could be"), ("Cy", "not found")]
)
async def test_a_script_gets_no_doubtful_match(set_up, open_world, monkeypatch, file, who, said):
    world = await open_world("basecamp")
    world.account.person("Ben Okafor")
    export(monkeypatch, "basecamp", world.settings)
    with pytest.raises(UsageError, match=said):
        await set_up(chat="basecamp", agent="echo", allow=[who])
    assert not file.parent.exists()


async def test_a_script_hears_of_a_missing_or_wrong_secret(set_up, open_world, monkeypatch, file):
    world = await open_world("slack")
    export(monkeypatch, "slack", {"base_url": world.settings["base_url"]})
    with pytest.raises(UsageError, match="CONNECTOR_CHAT__SLACK__BOT_TOKEN"):
        await set_up(chat="slack", agent="echo", allow=["ana"])
    export(monkeypatch, "slack", world.settings | {"app_token": "xapp-wrong"})
    with pytest.raises(ConnectorError, match="Nothing was written") as refusal:
        await set_up(chat="slack", agent="echo", allow=["ana"])
    assert refusal.value.exit_code == 1
    assert not file.exists()


async def test_it_never_overwrites_unasked(set_up, file):
    file.parent.mkdir()
    file.write_text("not even = TOML")
    for answers in ([], [""]):
        with pytest.raises(UsageError, match="--force"):
            await set_up(*answers, chat="local", agent="echo")
    assert file.read_text() == "not even = TOML"
    await set_up(chat="local", agent="echo", force=True)
    assert file.with_suffix(".toml.old").read_text() == "not even = TOML"


async def test_a_repository_gets_worktrees_by_default(set_up, tmp_path, file):
    (folder := tmp_path / 'my "repo" \\ 🙂').mkdir()
    flags = {"chat": "local", "agent": "command", "command": "cat 'a b'", "force": True}
    written, _ = await set_up(workdir=folder, **flags)
    assert written["agent"]["worktree"] is False
    commit = "git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m x"
    subprocess.run(commit, shell=True, cwd=folder, check=True)
    await set_up("nowhere", str(folder), "", "n", **flags)
    agent = loading.load(Sources(file)).agent_in("")
    assert (agent.workdir, agent.worktree, agent.command) == (folder, True, ("cat", "a b"))


async def test_at_a_terminal_a_password_is_not_echoed(operator, open_world):
    world = await open_world("matrix")
    operator.config.unlink()
    keyboard, terminal = pty.openpty()
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "connector", "init", "--chat=Matrix", "--agent=echo"),
        *("--homeserver", world.server.url, "--user", world.bot.id, "--allow", world.people["ana"]),
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        env=operator.env | {"NO_COLOR": "1"},
        start_new_session=True,
    )
    os.close(terminal)

    def type_the_password():
        screen = b""
        with suppress(OSError):  # Linux's word for the end of a terminal
            while chunk := os.read(keyboard, 4096):
                screen += chunk
                if screen.endswith(b"Its password: "):
                    os.write(keyboard, f"{world.bot.password}\n".encode())
        return screen.decode()

    try:
        screen = await asyncio.wait_for(asyncio.to_thread(type_the_password), PATIENCE)
        assert await process.wait() == 0, screen
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        os.close(keyboard)
    assert f"Wrote {operator.config}" in screen
    assert f"invite {world.bot.id} to a room" in screen.splitlines()[-1]
    assert world.bot.password not in screen
    assert "\x1b" not in screen


async def test_the_shell_completes_commands(operator):
    operator.env |= {
        "_CONNECTOR_COMPLETE": "complete_bash",
        "COMP_WORDS": "connector service un",
        "COMP_CWORD": "2",
    }
    assert (await operator.command()).out.split() == ["uninstall"]


def test_the_only_match_is_the_default_even_if_its_id_is_a_number_in_the_menu():
    ana, shape = Person("2", "ana"), IdShape(r"\d+", "7")
    assert people.ask(lambda text: [ana], "gitea", shape, Typist(["ana", "", ""])) == [ana]
