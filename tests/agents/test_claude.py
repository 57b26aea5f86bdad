"""The real Claude Code, against the scripted model."""

import asyncio
import json
import os
import signal
import sys
from datetime import UTC, datetime, timedelta

import pytest
from structlog.testing import capture_logs

from connector.agents.claude import transcripts
from connector.errors import UsageError
from connector.ports import TakesOptions
from connector.rules.outcome import (
    Answer,
    Failure,
    Held,
    HoldCause,
    Interruption,
    Limit,
    OverLimit,
    TranscriptLost,
)
from connector.system import processes
from connector.testing import Orphans
from tests.support.agents import agent_settings, make_launcher, open_agent
from tests.support.claude import KEY, bash, transcript_files
from tests.support.model import INPUT_TOKENS, OUTPUT_TOKENS, Step, script

# The Claude Code that the operator knows


async def test_it_has_its_own_prompt_and_the_operators_instructions_and_settings(claude):
    (claude.workdir / "CLAUDE.md").write_text("The project's word is quince.")
    claude.write_settings(claude.workdir, {"env": {"FRUIT": "sloe"}})
    claude.write_settings(
        claude.home, {"model": "claude-haiku-4-5", "permissions": {"allow": ["Bash"]}}
    )
    (claude.home / ".claude/CLAUDE.md").write_text("The operator's word is medlar.")

    await claude.ask(script(bash("touch $FRUIT")))

    sent = claude.model.calls[0].body
    assert len(json.dumps(sent["system"])) > 2000
    assert "quince" in json.dumps(sent) and "medlar" in json.dumps(sent)
    assert sent["model"] == "claude-haiku-4-5"
    assert (claude.workdir / "sloe").exists()


async def test_the_log_says_why_an_untrusted_projects_permissions_are_ignored(claude):
    claude.write_settings(claude.workdir, {"permissions": {"allow": ["Bash(touch *)"]}})
    with capture_logs() as logs:
        await claude.ask("Hello")
    assert "has not been trusted" in logs[-1]["warning"]


async def test_changed_instructions_apply_to_a_conversation_under_way(claude):
    first = await claude.ask("Hello", instructions="Answer in Welsh.")
    await claude.ask("Again", first.transcript, instructions="Answer in Basque.")
    before, after = (json.dumps(call.body["system"]) for call in claude.model.calls)
    assert "Welsh" in before
    assert "Basque" in after and "Welsh" not in after


async def test_the_model_can_be_chosen_and_no_tool_outlives_a_turn(claude):
    await claude.ask("Hello", model="claude-haiku-4-5")
    (call,) = claude.model.calls
    assert call.body["model"] == "claude-haiku-4-5"
    tools = {tool["name"] for tool in call.body["tools"]}
    assert "Bash" in tools
    assert not tools & {"ScheduleWakeup", "Workflow", "Monitor", "CronCreate", "ListAgents"}


async def test_chat_text_is_no_command_and_includes_no_file(claude):
    (claude.workdir / "notes.txt").write_text("the hidden word")
    for text in ("/clear", f"Read @{claude.workdir}/notes.txt please"):
        outcome = await claude.take(claude.turn(text, header=""))
        assert outcome.text == "ok"
        assert text in claude.model.calls[-1].said("user")
    assert "the hidden word" not in json.dumps(claude.model.calls[-1].body)


async def test_file_tools_are_denied_private_files_whatever_else_is_allowed(claude):
    config, ledger = claude.workdir / "my (own) [config].toml", claude.workdir / "ledger"
    ledger.mkdir()
    for file in (config, ledger / "rows", claude.workdir / "public"):
        file.write_text(f"inside {file.name}")
    (claude.workdir / "link").symlink_to(config)
    claude.private = (config, ledger)
    names = (config.name, "ledger/rows", "link", "public")
    reads = [Step(tool="Read", input={"file_path": str(claude.workdir / n)}) for n in names]
    write = Step(tool="Write", input={"file_path": str(ledger / "new"), "content": "x"})

    await claude.ask(script(*reads, write), allowed_tools=["Read", "Write"])

    results = claude.model.calls[-1].said("tool")
    assert "inside public" in results
    assert results.count("inside") == 1
    assert not (ledger / "new").exists()


async def test_the_turns_folder_is_read_and_written_unasked(claude):
    turn = claude.turn("")
    (turn.folder / "log.txt").write_text("attached words")
    read = Step(tool="Read", input={"file_path": str(turn.folder / "log.txt")})
    write = Step(tool="Write", input={"file_path": str(turn.folder / "out/a.md"), "content": "A"})
    turn.text = script(read, write)

    await claude.take(turn)

    assert "attached words" in claude.model.calls[-1].said("tool")
    assert (turn.folder / "out/a.md").read_text() == "A"


# Transcripts


def delete(file, earlier):
    file.unlink()


def empty(file, earlier):
    file.write_bytes(b"")


def restore_from_backup(file, earlier):
    file.write_bytes(earlier)


def inflate(file, earlier):
    os.truncate(file, transcripts.MAX_BYTES + 1)


def garble(file, earlier):
    file.write_bytes(file.read_bytes().replace(b"{", b"?"))


async def test_a_damaged_transcript_is_reported_before_any_work(claude):
    first = await claude.ask("one")
    (file,) = transcript_files(claude.home)
    earlier = file.read_bytes()
    second = await claude.ask("two", first.transcript)
    whole = file.read_bytes()

    for damage, why in [
        (delete, "missing"),
        (empty, "empty"),
        (restore_from_backup, "lacks the last finished turn"),
        (inflate, "too large"),
        (garble, "cannot be loaded"),
    ]:
        file.write_bytes(whole)
        damage(file, earlier)
        outcome = await claude.ask("three", second.transcript)
        assert isinstance(outcome, TranscriptLost)
        assert why in outcome.why
    assert len(claude.model.calls) == 2


async def test_a_transcript_too_long_for_the_model_is_lost_but_a_prompt_is_a_failure(claude):
    first = await claude.ask("one")
    claude.model.override = Step("prompt is too long: 300000 tokens > 200000 maximum", status=400)
    assert isinstance(await claude.ask("two", first.transcript), TranscriptLost)
    assert isinstance(await claude.ask("three"), Failure)


async def test_a_transcript_follows_a_change_of_working_folder(claude, tmp_path):
    first = await claude.ask("The word is quince.")
    (tmp_path / "elsewhere").mkdir()
    second = await claude.ask("And?", first.transcript, workdir=tmp_path / "elsewhere")
    await claude.ask("Again?", second.transcript, workdir=tmp_path / "elsewhere")
    assert "quince" in claude.model.calls[-1].said("user")


# Streaming


@pytest.mark.parametrize("fault", [{"cut": True}, {"stream_error": "overloaded_error"}])
async def test_text_that_a_fault_withdrew_is_not_in_the_answer(claude, fault):
    withdrawn = Step("A false start", hold="shown", then="The real answer", **fault)
    turn = claude.turn(script(bash("ls", "Looking."), withdrawn))
    working = asyncio.create_task(claude.take(turn))
    await turn.until(lambda: "Looking.\n\nA false start" in turn.drafts)
    claude.model.release("shown")

    assert (await working).text == "The real answer"
    assert turn.drafts[-1] == "Looking.\n\nThe real answer"
    assert not [draft for draft in turn.drafts if "false" in draft and "real" in draft]
    assert turn.tools == ["Bash: ls"]


async def test_a_subagent_finishes_within_the_turn_and_its_words_stay_out(claude):
    task = {"description": "Explore", "prompt": script(bash("ls", "Inner talk"), "Inner report")}
    turn = claude.turn(script(Step("Delegating.", tool="Agent", input=task), "Done."))
    outcome = await claude.take(turn)

    assert outcome.text == "Done."
    assert "Inner report" in claude.model.calls[-1].said("tool")
    assert not [draft for draft in turn.drafts if "Inner" in draft]
    assert set(turn.tools) == {"Agent: Explore"}
    assert outcome.usage.output_tokens == 4 * OUTPUT_TOKENS


async def test_editing_a_large_file_does_not_break_the_turn(claude):
    file = claude.workdir / "large.txt"
    file.write_text("first\n" + "a line of text\n" * 100_000)
    read = Step(tool="Read", input={"file_path": str(file), "limit": 1})
    change = {"file_path": str(file), "old_string": "first", "new_string": "FIRST"}
    steps = script(read, Step(tool="Edit", input=change), "Edited.")
    assert (await claude.ask(steps, permission_mode="acceptedits")).text == "Edited."
    assert file.read_text().startswith("FIRST")


# Held, not failed


async def test_a_refused_login_is_held_at_once_and_the_transcript_goes_on(claude):
    first = await claude.ask("The word is quince.")
    claude.model.override = Step(status=401)
    outcome = await claude.ask("And?", first.transcript, env={"CLAUDE_CODE_MAX_RETRIES": "10"})
    assert outcome == Held(HoldCause.LOGIN, usage=outcome.usage)
    assert len(claude.model.calls) <= 4

    claude.model.override = None
    assert isinstance(await claude.ask("And?", first.transcript), Answer)
    assert "quince" in claude.model.calls[-1].said("user")


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (Step(status=500), HoldCause.OUTAGE),
        (Step(status=529), HoldCause.OUTAGE),
        (Step(status=429, headers={"retry-after": "3600"}), HoldCause.USAGE_LIMIT),
        (Step("Your credit balance is too low", status=400), HoldCause.USAGE_LIMIT),
        (Step("OAuth token has been revoked", status=403), HoldCause.LOGIN),
    ],
)
async def test_what_is_not_the_requests_fault_is_held(claude, refusal, cause):
    outcome = await claude.ask(script(refusal), env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    assert outcome == Held(cause)


async def test_a_model_that_cannot_be_reached_is_an_outage(claude):
    await claude.model.stop_listening()
    outcome = await claude.ask("Hello", env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    assert outcome == Held(HoldCause.OUTAGE)


async def test_a_subscriptions_limit_says_when_it_resets(claude):
    reset = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=3)
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(int(reset.timestamp())),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
    }
    refusal = script(Step(status=429, headers=headers))
    outcome = await claude.ask(refusal, key=None, env={"CLAUDE_CODE_OAUTH_TOKEN": "dummy"})
    assert outcome == Held(HoldCause.USAGE_LIMIT, reset)


async def test_a_bad_request_fails_without_the_key_in_its_detail(claude):
    outcome = await claude.ask(script(Step(f"no such field, says {KEY}", status=400)))
    assert "no such field" in outcome.detail
    assert KEY not in outcome.detail


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
async def test_a_signal_that_it_catches_is_an_interruption_too(claude, number):
    async with Orphans() as orphans:
        turn = claude.turn(script(bash(orphans.command())))
        working = asyncio.create_task(claude.take(turn, allowed_tools=["Bash"]))
        (await orphans.next()).leader().send_signal(number)
        assert isinstance(await working, Interruption)


# Spend


async def test_a_cancelled_turn_still_says_what_it_spent(claude):
    async with Orphans() as orphans:
        turn = claude.turn(script(bash("ls"), bash(orphans.command())))
        working = asyncio.create_task(claude.take(turn, allowed_tools=["Bash"]))
        await orphans.next()
        working.cancel()
        await asyncio.wait([working])
    assert turn.usage.output_tokens == 2 * OUTPUT_TOKENS


async def test_usage_and_its_cap_count_one_attempt_alone(claude):
    first = await claude.ask(script(bash("ls"), bash("ls"), "Done."))
    assert (first.usage.input_tokens, first.usage.output_tokens) == (
        3 * INPUT_TOKENS,
        3 * OUTPUT_TOKENS,
    )
    one_call = first.usage.cost / 3
    assert one_call > 0

    second = await claude.take(claude.turn("Hi", first.transcript, max_cost=one_call * 1.5))
    assert isinstance(second, Answer)
    assert second.usage.cost == pytest.approx(one_call)

    spree = script(*[bash("ls")] * 9)
    third = await claude.take(claude.turn(spree, second.transcript, max_cost=one_call * 1.5))
    assert third == OverLimit(Limit.COST, third.usage)
    assert third.usage.cost == pytest.approx(2 * one_call)


# Set-up


async def test_without_a_login_check_says_how_to_sign_in_and_turns_are_held(claude):
    program, login = await claude.agent(key=None).check()
    assert (program.ok, login.ok) == (True, False)
    assert "auth login" in login.fix
    assert await claude.ask("Hello", key=None) == Held(HoldCause.LOGIN)
    assert not claude.model.calls


def test_an_unknown_permission_mode_names_the_choices(tmp_path):
    with pytest.raises(UsageError, match=r"permission_mode.*acceptEdits"):
        open_agent(agent_settings(kind="claude", permission_mode="yolo"), make_launcher(tmp_path))


def test_without_the_extra_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "claude_agent_sdk", None)
    with pytest.raises(UsageError, match=r"extra `claude`.* install .*claude"):
        open_agent(agent_settings(kind="claude"), make_launcher(tmp_path))


async def test_a_threads_option_changes_the_model_and_keeps_the_conversation(claude):
    agent, transcript = claude.agent(model="claude-of-the-operator"), None
    assert isinstance(agent, TakesOptions) and "model" in agent.option_names

    for options in ({}, {"model": "claude-of-the-thread"}, {}):
        turn = claude.turn("Again" if transcript else "Quince", transcript, options=options)
        transcript = (await agent.take_turn(turn)).transcript
        call = claude.model.calls[-1]
        assert call.body["model"] == options.get("model", "claude-of-the-operator")
        assert "Quince" in call.said("user")


async def test_a_line_too_long_to_read_is_over_the_limit(claude, monkeypatch):
    monkeypatch.setattr(processes, "MAX_LINE", 200_000)
    outcome = await claude.ask(script(Step("x" * 1000, repeat=300)))
    assert outcome == OverLimit(Limit.OUTPUT, outcome.usage)
