"""The sandbox's decisions that need no `srt`."""

import pytest

from connector.agents.acp.profiles.sandboxed import SandboxedCodex
from connector.agents.claude import sandboxed
from connector.config import loading
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.pipeline import cleanup
from connector.pipeline.turns import files
from connector.ports import File, Transcript, Workspace
from connector.system.sandbox.policy import Paths, Sandbox
from tests.support import sandbox
from tests.support.acp import write
from tests.support.agents import agent_settings, make_launcher
from tests.support.claude import in_bare_environment

AN_ID = "0b5c1f9e-8a57-4c3e-9d51-6f1f6b6a7c11"


def load(folder, text):
    write(folder / "config.toml", text)
    return loading.load(Sources(folder / "config.toml"))


def test_a_channel_replaces_only_the_keys_that_it_has_and_every_host_gets_a_port(tmp_path):
    settings = load(
        tmp_path,
        """
        sandbox = { enabled = true, hosts = ["a.example"], read = ["tools"] }
        channels."local:local".sandbox.hosts = [" Git.Example.org:22 ", "*.b.example"]
        """,
    )
    own = settings.sandbox_in("local:local")
    assert (own.enabled, own.read) == (True, (tmp_path / "tools",))
    assert own.hosts == ("git.example.org:22", "*.b.example:443")
    assert settings.sandbox_in("").hosts == ("a.example:443",)
    assert not load(tmp_path, "").sandbox.enabled


@pytest.mark.parametrize("host", ["*", "*.org", "https://a.example", "a.example:0", "a b"])
def test_a_host_that_is_too_wide_or_no_host_is_refused(tmp_path, host):
    with pytest.raises(UsageError, match=r"sandbox\.hosts.*a host and a port"):
        load(tmp_path, f'sandbox.hosts = ["{host}"]')


@pytest.mark.parametrize(
    ("env", "host"),
    [
        ({}, "api.anthropic.com:443"),
        ({"ANTHROPIC_BASE_URL": "http://[::1]:8080/v1"}, "[::1]:8080"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, "bedrock-runtime.us-east-1.amazonaws.com:443"),
        (
            {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "global"},
            "aiplatform.googleapis.com:443",
        ),
    ],
)
def test_claude_codes_model_is_found(env, host):
    assert sandboxed.model_host(env) == host


def test_a_listed_path_grants_nothing_once_the_agent_has_made_it_a_link(tmp_path):
    work, home = tmp_path / "work", tmp_path / "home"
    write(home / "secret", "")
    work.mkdir()
    (work / "cache").symlink_to(home)
    paths = Paths(Sandbox(hidden=(home,), write=(work, work / "cache"), read=(work / "cache",)))
    assert (paths.read, paths.write) == ([], [work])


def test_attachments_are_not_written_through_a_link_that_the_agent_left(tmp_path):
    folder, elsewhere = tmp_path / "request", tmp_path / "elsewhere"
    folder.mkdir()
    elsewhere.mkdir()
    (folder / "in").symlink_to(elsewhere)
    [path] = files.lay_out(folder, [File("keys", b"mine")], resumed=True)
    assert path.read_bytes() == b"mine"
    assert [*elsewhere.iterdir()] == []


def test_a_transcript_is_brought_in_by_its_id_alone_and_through_no_link(tmp_path):
    with in_bare_environment(tmp_path):
        launcher = sandbox.sandboxed(make_launcher(tmp_path))
        own, elsewhere = launcher.thread_folder(1, "claude"), tmp_path / "elsewhere"
        for name in (f"projects/shop/{AN_ID}.jsonl", "history.jsonl"):
            write(tmp_path / "home/.claude" / name, "{}")
        elsewhere.mkdir()
        (own / "projects").symlink_to(elsewhere)
        for transcript_id in (AN_ID, "../../history"):
            sandboxed.prepare(launcher, 1, transcript=Transcript(transcript_id))
    assert [file.name for file in own.rglob("*.jsonl")] == [f"{AN_ID}.jsonl"]
    assert [*elsewhere.iterdir()] == []


async def test_an_acp_session_is_brought_in_only_before_a_sandboxed_agent_could_name_one(tmp_path):
    with in_bare_environment(tmp_path):
        launcher = sandbox.sandboxed(make_launcher(tmp_path))
        settings = agent_settings("acp", profile="codex")
        for session in (AN_ID, "another-threads-session"):
            write(tmp_path / f"home/.codex/sessions/2026/01/02/rollout-{session}.jsonl", "{}")
            profile = SandboxedCodex(settings, launcher, None, Workspace(tmp_path), 1)
            await profile.bring_in(["codex-acp"], session)
    copies = launcher.thread_folder(1, "acp").glob("codex/sessions/2026/01/02/*")
    assert [file.name for file in copies] == [f"rollout-{AN_ID}.jsonl"]


async def test_a_threads_home_goes_only_when_the_thread_is_past_retention(pipeline, tmp_path):
    await pipeline.start()
    await pipeline.say("slow")
    launcher = make_launcher(tmp_path)
    call = pipeline.agent.calls[0]
    kept, old = (launcher.thread_folder(each, "claude") for each in (call.turn.thread_id, 99))
    await cleanup.remove_sandbox_homes(pipeline.ledger, launcher.state_dir)
    assert (kept.exists(), old.parent.exists()) == (True, False)
