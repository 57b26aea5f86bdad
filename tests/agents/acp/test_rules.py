"""The parts that need no process."""

import tomllib
from dataclasses import replace
from datetime import timedelta

import pytest
from acp import RequestError, schema

from connector.agents.acp import faults
from connector.agents.acp.permissions import Guard, ToolCall
from connector.agents.acp.profiles import Misconfigured, Profile, choose_profile
from connector.agents.acp.profiles.codex import Codex
from connector.agents.acp.profiles.gemini import Gemini
from connector.agents.acp.profiles.opencode import Opencode
from connector.agents.acp.profiles.opencode_events import Events
from connector.agents.acp.progress import Progress
from connector.ports import Workspace
from connector.rules.outcome import Failure, Held, HoldCause, Interruption, TranscriptLost
from connector.rules.question import Decision, Question
from connector.testing import FakeClock, FakeTurn
from tests.support.acp import write
from tests.support.agents import agent_settings, make_launcher
from tests.support.claude import in_bare_environment


@pytest.mark.parametrize(
    ("command", "profile"),
    [
        ("/opt/bin/opencode acp", Opencode),
        ("npx -y opencode-ai@1.19.5 acp", Opencode),
        ("npx @agentclientprotocol/codex-acp@2", Codex),
        ("node lib/node_modules/@agentclientprotocol/codex-acp/dist/index.js", Codex),
        ("node bundle/gemini.js --acp", Gemini),
        ("/home/gemini/bin/my-agent --model gemini-2.5", Profile),
        ("my-agent --provider gemini", Profile),
    ],
)
def test_a_profile_is_recognised_from_the_command(command, profile):
    assert choose_profile(agent_settings(kind="acp", command=command.split())) is profile


@pytest.mark.parametrize(
    ("code", "message", "data", "outcome"),
    [
        (-32000, "Sign in", None, Held(HoldCause.LOGIN)),
        (400, "API key not valid. Please pass a valid one.", None, Held(HoldCause.LOGIN)),
        (429, "Later", None, Held(HoldCause.USAGE_LIMIT)),
        (-32603, "Error", {"codexErrorInfo": "usageLimitExceeded"}, Held(HoldCause.USAGE_LIMIT)),
        (-32603, "Your credit balance is too low", None, Held(HoldCause.USAGE_LIMIT)),
        (503, "Later", None, Held(HoldCause.OUTAGE)),
        (500, '{"error":{"code":500}}', None, Held(HoldCause.OUTAGE)),
        (500, "x is not a function", None, Failure),
        (-32603, "line 503 is wrong", None, Failure),
        (-32603, "Disk quota exceeded", None, Failure),
        (-32603, "Error", {"signal": "SIGKILL"}, Interruption),
        (-32603, "Error", {"errorName": "ContextOverflowError"}, TranscriptLost),
    ],
)
def test_what_an_error_means(code, message, data, outcome):
    judged = faults.judge(faults.fault_of(RequestError(code, message, data)), may_start_over=True)
    assert outcome in (judged, type(judged))


def test_a_transcript_is_not_called_lost_once_work_was_done():
    fault = faults.Fault("prompt is too long")
    assert isinstance(faults.judge(fault, may_start_over=False), Failure)


@pytest.fixture
def guard(tmp_path):
    """As with worktrees: both folders lie in the state folder."""
    state = tmp_path / "state"
    for name in ("work", "turn"):
        (state / name).mkdir(parents=True)
    return Guard(state / "work", state / "turn", [state, state / "work/config.toml"])


def call(*reports):
    known = ToolCall()
    for report in reports:
        known = known.updated(schema.ToolCallUpdate.model_validate({"toolCallId": "c"} | report))
    return known


def edit(*files):
    diffs = [{"type": "diff", "path": str(f), "oldText": "old", "newText": "new"} for f in files]
    return call({"kind": "edit", "content": diffs})


def run(command, **more):
    return call({"kind": "execute", "rawInput": {"command": command} | more})


def test_a_commands_rule_is_all_of_it(guard):
    usual = guard.decide(run("make && make test", description="Builds", cwd=str(guard.workdir)))
    assert usual == Question(
        "Run this command?",
        "make && make test",
        rule="run make && make test",
        scope="this command",
        description="Builds",
    )
    elsewhere = guard.decide(run("make", workdir="/srv"))
    assert (elsewhere.detail, elsewhere.rule) == ('make\nworkdir: "/srv"', None)
    assert guard.decide(run("a\nb")).rule is None
    assert guard.decide(run("a" * 300)).rule is None


def test_a_title_alone_makes_no_rule(guard):
    question = guard.decide(call({"kind": "execute", "title": "Run a command"}))
    assert (question.detail, question.rule) == ("Run a command", None)


def test_edits_share_a_rule_only_among_the_workdirs_ordinary_files(guard, tmp_path):
    work = guard.workdir
    (work / "link").symlink_to(tmp_path)
    ordinary = guard.decide(edit(work / "a.py", "src/b.py"))
    assert ordinary.rule == f"edit files in {work}"
    assert "-old\n+new" in ordinary.detail
    for other in (".git/hooks/pre-commit", "opencode.json", "link/x", "../../x"):
        assert guard.decide(edit(work / "a.py", work / other)).rule != ordinary.rule


def test_only_files_in_the_turns_folder_are_granted_unasked(guard, tmp_path):
    (guard.folder / "link").symlink_to(tmp_path)
    assert guard.decide(edit(guard.folder / "out/a")) == Decision(True)
    there = {"locations": [{"path": str(guard.folder)}]}
    assert guard.decide(call({"kind": "read"}, {"kind": "other"} | there)) == Decision(True)
    for asked in (
        edit(guard.folder / "a", tmp_path / "b"),
        edit(guard.folder / "link/a"),
        call({"kind": "execute", "rawInput": {"command": "make"}} | there),
        call({"kind": "edit"}),
    ):
        assert isinstance(guard.decide(asked), Question)


@pytest.mark.parametrize("name", ["../ledger.db", "config.toml"])
def test_the_connectors_own_files_are_refused_even_to_allowed_tools(guard, name):
    guard = Guard(guard.workdir, guard.folder, guard.private, allowed=["edit"])
    assert not guard.decide(edit(name)).granted


@pytest.mark.parametrize("chunks_first", [True, False])
def test_opencodes_retry_and_summary_stay_out_of_the_answer(tmp_path, chunks_first):
    progress, clock = Progress(FakeTurn("", tmp_path), 0), FakeClock()
    events = Events("s", progress, clock)
    in_an_hour = (clock.now() + timedelta(hours=1)).timestamp() * 1000

    def handle():
        for kind, facts in [
            ("message.updated", {"info": {"role": "assistant", "summary": True, "id": "a"}}),
            ("message.part.updated", {"part": {"type": "text", "id": "p"}}),
            ("message.part.delta", {"partID": "thought", "messageID": "b", "delta": "Hmm"}),
            ("message.part.delta", {"partID": "p", "messageID": "b", "delta": "Half"}),
            ("session.status", {"status": {"type": "retry", "message": "", "next": in_an_hour}}),
        ]:
            events.handle({"type": kind, "properties": {"sessionID": "s"} | facts})

    def stream():
        for text, message_id in [("Summary", "a"), ("Half", "b"), ("Whole", "b")]:
            progress.draft.add(text, message_id)

    for step in (stream, handle) if chunks_first else (handle, stream):
        step()
    assert progress.draft.text == "Whole"
    assert faults.hold(progress.trouble, clock.now()).resets_at == clock.now() + timedelta(hours=1)


def test_a_long_answer_is_shown_ever_more_rarely(tmp_path):
    turn = FakeTurn("", tmp_path)
    progress = Progress(turn, 0)
    content = schema.TextContentBlock(type="text", text="x" * 1000)
    for _ in range(1000):
        progress.handle(
            schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
        )
    assert len(turn.drafts) < 250
    assert len(turn.drafts[-1]) > 950_000


@pytest.fixture
def environment(tmp_path):
    def environment(profile, credentials=None, **env):
        settings = agent_settings("acp", command=["any"], workdir=tmp_path, env=env)
        launcher = replace(make_launcher(tmp_path), env=env)
        return profile(settings, launcher, credentials, Workspace(tmp_path, tmp_path)).environment()

    with in_bare_environment(tmp_path):
        yield environment


def test_a_1on1_with_opencode_shares_the_transcripts_and_not_the_logins(environment, tmp_path):
    ana, ben = (environment(Opencode, {"A_API_KEY": name}) for name in ("ana", "ben"))
    assert ana["OPENCODE_DB"] == str(tmp_path / "home/.local/share/opencode/opencode.db")
    assert ana["XDG_DATA_HOME"].startswith(str(tmp_path / "state"))
    assert ana["XDG_DATA_HOME"] != ben["XDG_DATA_HOME"]


def test_a_1on1_with_codex_shares_the_transcripts_and_not_the_login(environment, tmp_path):
    shared = tmp_path / "home/.codex"
    write(shared / "auth.json", "{}")
    write(shared / "config.toml", '\ufeffmodel = "m"\r\ncli_auth_credentials_store = "keyring"\r\n')
    env = environment(Codex, {"CODEX_API_KEY": "own"}, OPENAI_API_KEY="shared")
    own = tmp_path / env["CODEX_HOME"]
    assert "shared" not in env.values()
    assert (own / "sessions").samefile(shared / "sessions")
    assert not (own / "auth.json").exists()
    config = tomllib.loads((own / "config.toml").read_text())
    assert (config["model"], config["cli_auth_credentials_store"]) == ("m", "ephemeral")
    assert "CODEX_HOME" not in environment(Codex, OPENAI_API_KEY="shared")


def test_a_1on1_with_gemini_shares_the_transcripts_and_not_the_login(environment, tmp_path):
    shared = tmp_path / "home/.gemini"
    write(shared / "oauth_creds.json", "{}")
    write(shared / "settings.json", '{"security": {"auth": {"selectedType": "oauth-personal"}}}')
    own = tmp_path / environment(Gemini, {"GEMINI_API_KEY": "own"})["GEMINI_CLI_HOME"] / ".gemini"
    assert (own / "tmp").samefile(shared / "tmp")
    assert not (own / "oauth_creds.json").exists()
    assert "oauth" not in (own / "settings.json").read_text()


@pytest.mark.parametrize(
    ("profile", "provider", "fix"),
    [
        (Gemini, "", "needs GEMINI_API_KEY"),
        (Codex, "", "needs CODEX_API_KEY"),
        (Codex, 'env_key = "GATE"', "needs GATE"),
        (Codex, 'experimental_bearer_token = "shared"', "would use the shared login"),
    ],
)
def test_a_1on1_that_would_use_the_shared_login_is_refused(
    environment, tmp_path, profile, provider, fix
):
    config = f'model_provider = "p"\n[model_providers.p]\n{provider}'
    write(tmp_path / "home/.codex/config.toml", config)
    with pytest.raises(Misconfigured, match=fix):
        environment(profile, {"TRACKER_TOKEN": "own"}, GATE="shared")


def test_a_private_file_is_closed_under_any_of_its_names(guard):
    """A hard link stands in for a disk on which `Config.toml` is `config.toml`."""
    config = guard.workdir / "config.toml"
    config.touch()
    (guard.workdir / "other.toml").hardlink_to(config)
    (guard.workdir / "plain.toml").touch()
    lenient = Guard(guard.workdir, guard.folder, guard.private, allowed=["read"])
    names = ("Config.toml", "other.toml", "plain.toml")
    granted = [lenient.decide(ToolCall("read", paths=(name,))).granted for name in names]
    assert granted == [False, False, True]


def test_an_earlier_turns_files_may_be_read_unasked_and_not_changed(tmp_path):
    state = tmp_path / "state"
    guard = Guard(tmp_path / "work", state / "files/3", [state], earlier=[state / "files/1"])
    ours, anothers = (str(state / f"files/{number}/in/shot.png") for number in (1, 2))
    assert guard.decide(ToolCall("read", paths=(ours,))) == Decision(True)
    assert isinstance(guard.decide(ToolCall("edit", paths=(ours,))), Question)
    assert not guard.decide(ToolCall("read", paths=(anothers,))).granted
