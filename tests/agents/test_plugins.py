"""Agents as plug-ins: their own keys, the keys that they ignore, and their vendors' variables."""

import sys
import tomllib
from dataclasses import replace

import pytest

from connector import plugins
from connector.app.adapters import launcher_for
from connector.clock import Clock
from connector.config.loading import load
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.setup import service
from connector.setup.doctor import examine
from connector.setup.init import Flags, init
from connector.setup.interview import Interview

PARROT = """
from connector.agents.echo import EchoAgent
from connector.ports import AgentPlugin
from connector.ports.settings import AgentSettings, Location, Section, Token

class Voice(Section):
    pitch: int = 1

class ParrotSettings(AgentSettings):
    volume: int
    phrases: Location | None = None
    licence: Token | None = None
    voice: Voice = Voice()

plugin = AgentPlugin(
    about="a parrot",
    settings=ParrotSettings,
    open=lambda settings, launcher: EchoAgent(),
    credentials=("PARROT_PASS",),
    login_folders=("PARROT_HOME",),
)
"""
ENTRY_POINTS = "[connector.agents]\nparrot = parrot:plugin\nbroken = no_such_module:plugin\n"


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    (info := tmp_path / "site/parrot-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: parrot\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "site/parrot.py").write_text(PARROT)
    monkeypatch.syspath_prepend(tmp_path / "site")
    plugins._installed.cache_clear()
    yield
    plugins._installed.cache_clear()
    sys.modules.pop("parrot", None)


@pytest.fixture
def written(tmp_path):
    def written(text, **flags):
        (tmp_path / "config.toml").write_text(text)
        return Sources(tmp_path / "config.toml", flags=flags)

    return written


def test_a_plugin_brings_its_own_keys_and_a_channel_may_set_them(written, tmp_path):
    settings = load(
        written(
            '[agent]\nkind = "Parrot"\nvolume = "3"\nlicence = "polly-wants-a-cracker"\n'
            '[channels.loud]\nvolume = 11\nphrases = "loud.txt"'
        )
    )
    usual, loud = settings.agent_in(""), settings.agent_in("local:loud")
    assert (usual.volume, loud.volume, loud.phrases) == (3, 11, tmp_path / "loud.txt")
    assert settings.secrets().blank("polly-wants-a-cracker") == "[secret]"
    assert settings.ignored() == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('kind = "parrot"', "agent.volume: is missing"),
        ('kind = "parrot"\nvolum = 1', "agent.volum: unknown key.* agent.volume"),
        ('kind = "parrot"\nvolume = 1\nvoice.pich = 2', "nearest valid one is agent.voice.pitch"),
        ('kind = "claude"\nmodle = "x"', "nearest valid one is agent.model"),
        ('kind = "command"', "agent.command: is missing"),
        ('kind = "command"\ncommand = []', "agent.command: must not be empty"),
        ('kind = "gpt"', "agent.kind: No agent named 'gpt'.*claude.*parrot"),
        ('kind = "broken"', "agent.kind: The agent plug-in 'broken', from parrot, is broken"),
        ('[channels.c]\nkind = "acp"', 'channels.c: kind "acp" needs `profile`'),
        ('[channels.c]\ntimeout = "1h"', "channels.c.timeout: unknown key"),
    ],
)
def test_a_mistake_is_named(written, text, said):
    with pytest.raises(UsageError, match=said):
        load(written(f"[agent]\n{text}"))


@pytest.mark.parametrize(
    ("text", "ignored"),
    [
        ('kind = "claude"\ncommand = ["bwrap"]\nmodel = "m"', "claude agent ignores agent.command"),
        ('kind = "attached"\nworktree = true', "attached agent ignores agent.worktree"),
        ("volume = 3\nallowed_tools = []", "echo agent ignores agent.volume"),
        (
            'kind = "claude"\nmodel = "m"\n[channels.c]\nkind = "echo"\nprofile = "codex"',
            "echo agent ignores channels.local:c.profile",
        ),
    ],
)
def test_a_key_of_another_agent_is_accepted_and_reported(written, text, ignored):
    assert load(written(f"[agent]\n{text}")).ignored() == [f"the {ignored}"]


async def test_doctor_advises_on_an_ignored_key(written):
    findings = await examine(written('[agent]\nmodel = "big"'), Clock())
    (advice,) = (each for each in findings if "agent.model" in each.detail)
    assert advice.ok and advice.fix


async def test_a_run_warns_of_an_ignored_key(operator):
    operator.configure(agent={"model": "big"})
    run = await operator.start()
    assert "the echo agent ignores agent.model" in run.log


def test_a_1on1_guards_the_logins_of_built_in_and_configured_agents(written):
    shared = {"CLAUDE_CODE_OAUTH_TOKEN", "CODEX_ACCESS_TOKEN", "PARROT_PASS"}
    env = dict.fromkeys([*shared, "COLOUR"], "shared")
    own = {"CODEX_HOME": "/logins/codex", "PARROT_HOME": "/logins/parrot"}
    agent = {"kind": "parrot", "volume": 1}
    sources = written("", agent=agent, people={"ana": {"env": own}})
    launcher = launcher_for(sources, load(sources), Clock())

    assert set(replace(launcher, env=env).environment(own)) & set(env) == {"COLOUR"}
    assert set(own.values()) <= set(map(str, launcher.private))


def test_a_service_gets_a_plugins_login_folder_and_not_its_credential(written, monkeypatch):
    monkeypatch.setenv("PARROT_HOME", "/logins/parrot")
    monkeypatch.setenv("PARROT_PASS", "secret")
    env = service.describe(written(""), []).env
    assert (env["PARROT_HOME"], "PARROT_PASS" in env) == ("/logins/parrot", False)
    assert "PARROT_PASS" in service.left_behind()


def test_init_asks_for_a_plugins_required_keys(tmp_path, monkeypatch):
    def set_up():
        flags = Flags(chat="local", agent="parrot", workdir=tmp_path)
        init(Sources(tmp_path / "new.toml"), flags, Interview(at_terminal=False), Clock())
        return tomllib.loads((tmp_path / "new.toml").read_text())["agent"]

    with pytest.raises(UsageError, match="CONNECTOR_AGENT__VOLUME"):
        set_up()
    monkeypatch.setenv("CONNECTOR_AGENT__VOLUME", "7")
    assert set_up() == {
        "kind": "parrot",
        "volume": "7",
        "workdir": str(tmp_path),
        "worktree": False,
        "channel_context": 10,
    }
