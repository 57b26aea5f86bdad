"""The real Claude Code in the sandbox does all that it does outside."""

import asyncio
import json
import os
import uuid

import pytest

from connector.ports import Answer, Decision, Failure, Held, HoldCause, Interruption, Question
from connector.system.sandbox import incidents
from tests.support.acp import write
from tests.support.claude import KEY, Claude, bash, signed_as, store_login
from tests.support.model import Model, Step, script
from tests.support.process import eventually
from tests.support.sandbox import sandboxed, started_by

OPTIONS = [{"label": label, "description": ""} for label in "AB"]
CHOICE = {"question": "Which?", "header": "", "options": OPTIONS, "multiSelect": False}
WAIT = "until test -e go; do sleep 0.05; done"


class SandboxedClaude(Claude):
    inside = True

    @property
    def launcher(self):
        return sandboxed(super().launcher, self.home).with_sandbox(self.inside)


@pytest.fixture
async def claude(bare, tmp_path):
    async with Model() as model:
        yield SandboxedClaude(tmp_path, model)


async def test_a_thread_moves_in_with_its_conversation_and_the_operators_settings(claude):
    claude.inside = False
    outside = await claude.ask(f"The word is quince. {script('Noted.')}")
    claude.inside = True
    own = claude.home / ".claude"
    write(own / "CLAUDE.md", "Always mention medlars.")
    write(claude.home / "dotfiles/SKILL.md", "---\ndescription: About sloes\n---\nPick them late.")
    (own / "skills").mkdir()
    (own / "skills/sloes").symlink_to(claude.home / "dotfiles")
    settings = {
        "env": {"COLOUR": "damson", "ANTHROPIC_API_KEY": "the-key-in-the-settings"},
        "permissions": {"deny": ["Bash(touch denied)"], "defaultMode": "dontAsk"},
    }
    claude.write_settings(claude.home, settings)

    look = 'cd "$CLAUDE_CONFIG_DIR"; echo $COLOUR; env; cat settings.json; echo x >> CLAUDE.md'
    steps = (
        *(bash("touch denied"), bash("touch made"), bash(f"({look})")),
        Step(tool="Skill", input={"skill": "sloes"}),
    )
    question = Step(tool="AskUserQuestion", input={"questions": [CHOICE]})
    turn = claude.turn(script(*steps, question, "Done."), outside.transcript)
    turn.decisions = [Decision(True, chosen=("B",))]
    answer = await claude.take(turn)

    assert (answer.text, answer.transcript.id) == ("Done.", outside.transcript.id)
    assert [each.title for each in turn.questions] == ["Which?"]
    assert [file.name for file in claude.workdir.iterdir()] == ["made"]
    heard = json.dumps(claude.model.calls[-1].body)
    for word in ("quince", "medlars", "damson", "Pick them late."):
        assert word in heard
    assert "the-key-in-the-settings" not in heard
    assert signed_as(claude.model.calls[-1]) == {"the-key-in-the-settings"}
    assert (own / "CLAUDE.md").read_text() == "Always mention medlars."


async def test_it_streams_is_steered_resumes_after_a_kill_and_stops_with_its_spend_counted(claude):
    turn = claude.turn("The word is quince. " + script(bash(WAIT), Step("Half", hold="kill")))
    working = asyncio.create_task(claude.take(turn))
    await turn.until(lambda: turn.tools)
    await turn.inbox.put(str(uuid.uuid4()), "And add sloes.")
    await turn.inbox.put(withdrawn := str(uuid.uuid4()), "And medlars.")
    assert await turn.inbox.take_back(withdrawn)
    (claude.workdir / "go").touch()
    await turn.until(lambda: any("Half" in draft for draft in turn.drafts))
    heard = json.dumps(claude.model.calls[-1].body)
    assert ("sloes" in heard, "medlars" in heard) == (True, False)
    transcripts = claude.launcher.state_dir.glob
    await eventually(lambda: any(b"quince" in f.read_bytes() for f in transcripts("**/*.jsonl")))
    [program] = [p for p in started_by(os.getpid(), "claude") if p.name() == "claude"]
    program.kill()
    assert isinstance(await working, Interruption)

    turn = claude.turn(script(bash("touch began; sleep 600")), turn.remembered)
    working = asyncio.create_task(claude.take(turn))
    await eventually((claude.workdir / "began").exists)
    inside = started_by(os.getpid(), "")
    working.cancel()
    await asyncio.wait([working])
    assert "quince" in claude.model.calls[-1].said("user")
    assert turn.usage.output_tokens > 0
    assert [p for p in inside if p.is_running() and p.status() != "zombie"] == []


async def test_a_plan_still_waits_for_the_thread_and_then_the_work_does_not(claude):
    present = Step("Touch a file.", tool="ExitPlanMode")
    steps = script(bash("touch early"), present, bash("touch late"), "Done.")
    turn = claude.turn(steps, planning=True, decisions=[Decision(True)])

    assert isinstance(await claude.take(turn), Answer)
    assert turn.questions == [Question.about_plan("Touch a file.")]
    assert [file.name for file in claude.workdir.iterdir()] == ["late"]


async def test_a_1on1_uses_only_its_own_key_and_a_permission_mode_brings_approvals_back(claude):
    claude.write_settings(claude.home, {"env": {"ANTHROPIC_AUTH_TOKEN": "the-operators-token"}})
    look = bash(f"touch asked; env; cat {claude.launcher.state_dir}/*/*.json")
    turn = claude.turn(script(look, "Done."), credentials={"CLAUDE_CODE_OAUTH_TOKEN": "bens-own"})
    turn.decisions = [Decision(True)]

    assert isinstance(await claude.take(turn, permission_mode="default"), Answer)
    assert len(turn.questions) == 1
    call = claude.model.calls[-1]
    assert signed_as(call) == {"bens-own"}
    assert "additionalDirectories" in call.said("tool")
    assert not any(key in call.said("tool") for key in ("bens-own", "the-operators-token", KEY))


async def test_a_stored_login_stays_out_and_the_check_leads_to_a_token(claude):
    store_login(claude.home / ".claude", "stored")
    _, login = await claude.agent(key=None).check()
    assert not login.ok
    assert "setup-token" in login.fix


async def test_a_refused_model_is_no_expired_login_and_an_expired_login_is_still_one(claude, serve):
    async def judged():
        with incidents.collecting() as seen:
            return seen.judge(await claude.ask("Hello", env={"CLAUDE_CODE_MAX_RETRIES": "0"}))

    claude.model.override = Step(status=401)
    held = await judged()
    assert (type(held), held.cause) == (Held, HoldCause.LOGIN)

    elsewhere = await serve("no model")
    claude.write_settings(claude.workdir, {"env": {"ANTHROPIC_BASE_URL": f"http://{elsewhere}"}})
    failed = await judged()
    assert isinstance(failed, Failure)
    assert f'hosts = ["{elsewhere}"]' in failed.detail
