import pytest

from connector.ports import LaunchFailed, Workspace
from connector.rules.outcome import Failure, Interruption, TranscriptLost
from tests.support.agents import make_launcher


@pytest.mark.parametrize("kind", [Failure, Interruption, TranscriptLost])
def test_no_outcome_quotes_a_key_from_the_agents_environment(tmp_path, kind):
    outcome = make_launcher(tmp_path).redact_outcome(
        kind("bad hunter22"), {"A_API_KEY": "hunter22"}
    )

    assert outcome == kind("bad [secret]")


def test_programs_get_our_proxy_and_not_our_other_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "the proxy")
    monkeypatch.setenv("UNRELATED", "1")
    env = make_launcher(tmp_path).environment()
    assert (env["HTTPS_PROXY"], "UNRELATED" in env) == ("the proxy", False)


async def test_a_helper_program_runs_in_the_workspace_and_fails_by_name(tmp_path):
    launcher, workspace = make_launcher(tmp_path, secrets=["hunter22"]), Workspace(tmp_path)
    env = launcher.environment()
    assert await launcher.run("it", ["pwd"], workspace, env) == str(tmp_path)
    with pytest.raises(LaunchFailed, match=r"^it exited with code 3: \[secret\]$"):
        await launcher.run("it", ["sh", "-c", "echo hunter22; exit 3"], workspace, env)
    with pytest.raises(LaunchFailed, match=r"^it could not be started"):
        await launcher.run("it", ["no-such-program"], workspace, env)
