import re
import tomllib
from datetime import timedelta
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from connector import plugins
from connector.config import changes
from connector.config.loading import load, require_someone_allowed
from connector.config.policy import policy_of
from connector.config.settings import Settings
from connector.config.sources import Locations, Sources
from connector.errors import UsageError

EXAMPLE = Path(__file__).parents[1] / "config.example.toml"
MATRIX = '[chat.matrix]\nhomeserver = "https://example.org"\ntoken = "s3cret-token"\n'
SLACK = '[chat.slack]\nbot_token = "xoxb-1"\napp_token = "xapp-1"\n'


@pytest.fixture
def written(tmp_path):
    def write(text, **flags):
        file = tmp_path / "config.toml"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Sources(file, flags=flags)

    return write


def keys_of(section):
    for name, field in section.model_fields.items():
        yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from keys_of(kind)


def test_the_example_states_the_defaults(written):
    for kind in ("echo", "claude"):
        flags = {"agent": {"kind": kind}}
        example, empty = (load(Sources(each, flags=flags)) for each in (EXAMPLE, written("").file))
        assert example.agent_in("") == empty.agent_in("")
        own_keys = {"agent": set(example.agent.model_extra)}
        assert example.model_dump(exclude=own_keys) == empty.model_dump()
        assert example.ignored() == []


def test_the_example_shows_every_setting_and_each_one_loads(written):
    text = re.sub(r"(?m)^#(?=[a-z\[])", "", EXAMPLE.read_text())  # "#key" is a setting, "# " prose
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\[.*\]|^#* ?\w+ =", text))))
    sections = [Settings, *(plugins.chats.load(name).settings for name in plugins.chats.names())]
    sections += [plugins.agents.load(name).settings for name in plugins.agents.built_in()]
    assert {key for section in sections for key in keys_of(section)} - shown == set()
    assert set(load(written(text)).chats) == set(plugins.chats.names())
    assert set(tomllib.loads(text)) == set(Settings.model_fields)


def test_with_nothing_configured_it_is_local_echo_and_me(monkeypatch):
    monkeypatch.setenv("LOGNAME", "ana")
    settings = load(Sources())
    assert (list(settings.chats), settings.agent.kind) == (["local"], "echo")
    assert settings.allow == ("local:ana",)


def test_flags_beat_variables_which_beat_the_file(written, monkeypatch):
    text = 'allow = ["file"]\n[handoff]\ngrace = 5\ncatch_up = 6'
    monkeypatch.setenv("CONNECTOR_ALLOW", '["variable"]')
    monkeypatch.setenv("CONNECTOR_HANDOFF__GRACE", "2m")
    monkeypatch.setenv("CONNECTOR_AGENT__ENV__MixedCase", "x")
    monkeypatch.setenv("CONNECTOR_REQUEST", "{not a setting")
    settings = load(written(text))
    assert (settings.allow, settings.agent.env) == (("local:variable",), {"MixedCase": "x"})
    assert (settings.handoff.grace.seconds, settings.handoff.catch_up.seconds) == (120, 6)
    assert load(written(text, allow="a, b")).allow == ("local:a", "local:b")


def test_relative_paths_start_at_the_files_folder(written, tmp_path):
    sources = written('state_dir = "state"\n[agent]\nworkdir = "repo"')
    assert sources.locations().ledger == tmp_path / "state" / "ledger.db"
    assert load(sources).agent.workdir == tmp_path / "repo"


def test_a_tilde_that_is_nobodys_is_part_of_the_name(written, tmp_path):
    assert written('state_dir = "~.connector"').locations().state_dir == tmp_path / "~.connector"


def test_a_file_as_people_save_and_type_it(written):
    clean = f'allow = ["slack:U012AB3CD"]\n[agent]\nkind = "claude"\ntimeout = "2h"\n{SLACK}'
    typed = clean.replace("slack:U012AB3CD", " Slack: u012ab3cd ").replace('"claude"', '"Claude "')
    typed = typed.replace("2h", "2 H").replace("xoxb-1", "xoxb-1 ").replace("\n", "\r\n")
    expected = load(written(clean))
    assert load(written(typed.encode("utf-8-sig"))) == expected
    assert expected.agent.timeout == timedelta(hours=2)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("allow = [\n[agent]", "not valid TOML"),
        ("\n\nkind = claude", "line 3"),
        ("allow =\u00a0[]", "no-break spaces"),
        ("alow = []", "alow: unknown key; the nearest valid one is allow"),
        ("[handoff]\ncatchup = 1", "the nearest valid one is handoff.catch_up"),
        ("[chat.slak]", "the nearest valid one is chat.slack"),
        ('[channels.a]\nworkdri = "x"', "the nearest valid one is channels.a.workdir"),
        ('[handoff]\ngrace = "soon"', "handoff.grace: 'soon' is not a duration"),
        ("[agent]\nconcurrency = 0", "agent.concurrency"),
        ('[agent]\nkind = "command"\ncommand = "cat -n"', "agent.command: must be a list"),
        ('[channels.a]\nkind = "command"', "channels.a.command: is missing"),
        ('agent = "claude"', "agent: must be a table"),
        (f'allow = ["Ana Lopez"]\n{MATRIX}', "is not a person's id"),
        (f'allow = ["U012"]\n{MATRIX}{SLACK}', "say which chat"),
        ("allow = []".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(written, text, told):
    with pytest.raises(UsageError, match=re.escape(told)):
        load(written(text))


def test_an_error_never_repeats_a_secret(written):
    with pytest.raises(UsageError) as raised:
        load(written(MATRIX.replace("token =", "tokn =")))
    assert "s3cret" not in str(raised.value)


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(UsageError, match="no such file"):
        load(Sources(tmp_path / "missing.toml"))


def test_a_remote_chat_needs_someone_allowed(written):
    with pytest.raises(UsageError, match="Nobody is allowed on matrix"):
        require_someone_allowed(load(written(MATRIX)))
    settings = load(written(MATRIX, allow="@ana:example.org"))
    require_someone_allowed(settings)
    assert settings.allow == ("matrix:@ana:example.org",)


def test_a_channel_has_its_own_workspace(written, tmp_path):
    settings = load(
        written(
            '[agent]\nkind = "claude"\nmodel = "big"\nenv = {A = "1"}\n'
            f'[channels."slack:C1"]\nmodel = "small"\nworkdir = "docs"\nenv = {{B = "2"}}\n'
            f'allow = ["U1"]\n[channels."slack:C2"]\nkind = "echo"\n{SLACK}{MATRIX}'
        )
    )
    own = settings.agent_in("slack:C1")
    assert (own.kind, own.model, own.workdir) == ("claude", "small", tmp_path / "docs")
    assert own.env == {"A": "1", "B": "2"}
    policy = policy_of(settings)
    assert policy.channel_allow == {"slack:C1": ["slack:U1"]}
    assert [policy.agent_for("slack", name) for name in ("C2", "C3")] == ["echo", "claude"]


def test_variables_reach_a_plug_ins_table_and_merge_with_json(written, monkeypatch):
    monkeypatch.setenv("CONNECTOR_CHAT", '{"matrix": {"user": "bot"}}')
    monkeypatch.setenv("CONNECTOR_CHAT__MATRIX__PASSWORD", "{not json")
    monkeypatch.setenv("CONNECTOR_CHAT__MATRIX__CHANNELS", "!a:x, !b:x")
    monkeypatch.setenv("CONNECTOR_APPROVERS", "@a:x,@b:x")
    monkeypatch.setenv("CONNECTOR_AGENT__COMMAND", '["cat", "-n"]')
    monkeypatch.setenv("CONNECTOR_AGENT__ENV", '{"Json": "1"}')
    monkeypatch.setenv("CONNECTOR_AGENT__ENV__lower", "2")
    settings = load(written(MATRIX))
    matrix = settings.chats["matrix"]
    assert (matrix.user, matrix.channels) == ("bot", ("!a:x", "!b:x"))
    assert set(settings.chat_secrets()) == {"s3cret-token", "{not json"}
    assert settings.approvers == ("matrix:@a:x", "matrix:@b:x")
    assert settings.agent.command == ["cat", "-n"]
    assert settings.agent.env == {"Json": "1", "lower": "2"}


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [
        ("AGNET__KIND", "echo", "agnet: unknown key; the nearest valid one is agent"),
        ("AGENT__KNID", "echo", "the nearest valid one is agent.kind"),
        ("CHAT__MATRIX__TOKN", "x", "the nearest valid one is chat.matrix.token"),
        ("ALLOW", "[oops", "CONNECTOR_ALLOW: is not valid JSON"),
        ("CHAT", "matrix", "chat: must be a table"),
    ],
)
def test_a_mistake_in_a_variable_is_named(written, monkeypatch, name, text, told):
    monkeypatch.setenv(f"CONNECTOR_{name}", text)
    with pytest.raises(UsageError, match=re.escape(told)):
        load(written(MATRIX))


def test_a_variable_without_the_prefix_is_no_setting(written, monkeypatch):
    monkeypatch.setenv("allow", "mallory")
    assert load(written('allow = ["ana"]')).allow == ("local:ana",)


def test_relative_paths_in_variables_start_where_we_are(written, monkeypatch, tmp_path):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    for name in ("STATE_DIR", "DATABASE", "AGENT__WORKDIR"):
        monkeypatch.setenv(f"CONNECTOR_{name}", name)
    sources = written('state_dir = "file"\ndatabase = "file"')
    assert sources.locations() == Locations(here / "STATE_DIR", here / "DATABASE")
    assert load(sources).agent.workdir == here / "AGENT__WORKDIR"
    assert Sources(sources.file, Path("flag")).locations().state_dir == here / "flag"


def test_finding_the_ledger_minds_only_a_misspelt_location(written):
    assert written("alow = 1").locations() == written("").locations()
    with pytest.raises(UsageError, match="the nearest valid one is state_dir"):
        written('statedir = "state"').locations()


def test_channels_share_a_login_only_if_they_run_the_same_program_the_same_way(written):
    text = """
        agent = { kind = "acp", command = ["codex-acp"] }
        channels."local:same" = { model = "small" }
        channels."local:other" = { command = ["gemini"] }
        channels."local:other-too" = { command = ["gemini"] }
        channels."local:own-key" = { env = { OPENAI_API_KEY = "another" } }
    """
    policy = policy_of(load(written(text)))
    channels = ("unlisted", "same", "other", "other-too", "own-key")
    assert [policy.login_for("local", each) for each in channels] == [
        *["acp"] * 2,
        *["acp in local:other"] * 2,
        "acp in local:own-key",
    ]


def test_a_reload_holds_back_a_chats_sign_in_and_takes_its_other_keys():
    def settings(**chat):
        return load(Sources(flags={"chat": chat}, only_flags=True))

    matrix = {"homeserver": "https://example.org", "token": "old-token"}
    changed = matrix | {"token": "new-token", "channels": ["!dev"], "edit_interval": "1m"}

    taken, held_back = changes.reloadable(
        settings(matrix=matrix), settings(matrix=changed, local={})
    )

    assert held_back == ["chat.local", "chat.matrix.token"]
    assert taken.chats == settings(matrix=changed | {"token": "old-token"}).chats


def test_an_acp_agent_does_not_offer_to_plan_in_the_sandbox(written):
    text = """
        agent = { kind = "acp", profile = "codex" }
        channels."local:boxed" = { sandbox = { enabled = true } }
        channels."local:claude" = { kind = "claude", sandbox = { enabled = true } }
    """
    policy = policy_of(load(written(text)))
    channels = ("open", "boxed", "claude")
    plans = ["plan" in policy.controls_in("local", each).can for each in channels]
    assert plans == [True, False, True]
