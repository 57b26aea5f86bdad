"""In a 1on1 only the credentials change, and none of the operator's is within reach."""

import json
import os

import pytest

from connector.rules.outcome import Held, HoldCause
from tests.support.claude import bash, signed_as, store_login
from tests.support.model import Step, script

SHARED = "dummy-of-the-operator"
OWN = "dummy-of-ana"


def subscription(claude):
    store_login(claude.home / ".claude", SHARED)


def console_account(claude):
    (claude.home / ".claude.json").write_text(json.dumps({"primaryApiKey": SHARED}))


def shell_variable(claude):
    os.environ["ANTHROPIC_AUTH_TOKEN"] = SHARED


def settings_variable(claude):
    claude.write_settings(claude.home, {"env": {"ANTHROPIC_API_KEY": SHARED}})


def key_helper(claude):
    claude.write_settings(claude.home, {"apiKeyHelper": f"echo {SHARED}"})


@pytest.mark.parametrize(
    "sign_in", [subscription, console_account, shell_variable, settings_variable, key_helper]
)
async def test_the_operators_login_serves_everyone_but_a_person_with_their_own(claude, sign_in):
    sign_in(claude)
    await claude.ask("Hello", key=None)
    own = claude.turn("Hello", credentials={"CLAUDE_CODE_OAUTH_TOKEN": OWN})
    await claude.take(own, key=None)
    no_login = claude.turn("Hello", credentials={"TRACKER_TOKEN": OWN})

    assert await claude.take(no_login, key=None) == Held(HoldCause.LOGIN)
    assert [signed_as(call) for call in claude.model.calls] == [{SHARED}, {OWN}]


async def test_the_conversation_is_whole_whoever_signs_each_turn(claude, tmp_path):
    subscription(claude)
    store_login(tmp_path / "ana", OWN)
    signers = [
        {"ANTHROPIC_API_KEY": OWN},
        None,
        {"CLAUDE_CONFIG_DIR": str(tmp_path / "ana"), "HOME": str(tmp_path / "ana")},
        None,
    ]
    transcript = None
    for number, credentials in enumerate(signers):
        turn = claude.turn(f"word-{number}", transcript, credentials=credentials)
        transcript = (await claude.take(turn, key=None)).transcript
        heard = claude.model.calls[-1].said("user")
        assert all(f"word-{earlier}" in heard for earlier in range(number + 1))
    assert [signed_as(call) for call in claude.model.calls] == [{OWN}, {SHARED}] * 2


async def test_a_persons_token_wins_over_the_operators_and_is_kept_nowhere(claude):
    subscription(claude)
    claude.write_settings(claude.home, {"env": {"TRACKER_TOKEN": SHARED}})
    peek = Step(tool="Read", input={"file_path": str(claude.home / ".claude/.credentials.json")})
    steps = script(bash("echo $TRACKER_TOKEN > token; ps -o args= -p $PPID > argv"), peek)
    turn = claude.turn(steps, credentials={"ANTHROPIC_API_KEY": OWN, "TRACKER_TOKEN": OWN})
    await claude.take(turn, allowed_tools=["Bash", "Read"])

    assert (claude.workdir / "token").read_text().strip() == OWN
    assert "--settings" in (argv := (claude.workdir / "argv").read_text())
    assert OWN not in argv
    assert SHARED not in claude.model.calls[-1].said("tool")
    assert not list((claude.launcher.state_dir / "claude").glob("*.json"))
