"""The real opencode, Codex and Gemini, case by case.

Neither `make test` nor CI runs this file: it takes too long. Run it by name after a change to
`connector/agents/acp`, as docs/acp.md says.
"""

import asyncio
import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from connector.agents.acp import exchange
from connector.ports import Control, Errand
from connector.rules.outcome import (
    Answer,
    Failure,
    Held,
    HoldCause,
    Interruption,
    Transcript,
    TranscriptLost,
)
from connector.rules.question import Decision
from tests.agents.acp import controls
from tests.support import sandbox
from tests.support.acp import KEY, Codex, Gemini, Opencode, key_of, write
from tests.support.model import Model, Step, script

YES, NO = Decision(True), Decision(False, why="Ana said no.")


def over(*programs):
    return pytest.mark.parametrize(
        "real", programs, indirect=True, ids=lambda p: p.__name__.lower()
    )


each = over(Opencode, Codex, Gemini)


@each
async def test_it_passes_its_check_without_calling_the_model(real):
    findings = await real.open().check()
    assert [(each.check, each.ok) for each in findings] == [("agent", True), ("agent login", True)]
    assert not real.model.calls


@over(Gemini)  # to Codex, any model at an address of one's own counts as a login
async def test_the_check_finds_a_missing_login(real):
    (real.home / ".gemini/settings.json").unlink()
    *_, login = await real.open(env={real.program.key_name: ""}).check()
    assert (login.ok, real.program.key_name in login.fix) == (False, True)


@each
async def test_approvals_files_and_usage(real):
    agent, program = real.open(), real.program
    turn = real.turn(
        script(program.run("touch a && touch b", "Looking."), "Done."), decisions=[YES]
    )
    first = await agent.take_turn(turn)
    assert first.text == "Done."
    assert (first.usage.input_tokens, first.usage.output_tokens) == (200, 40)
    assert [(q.detail, q.rule) for q in turn.questions] == [
        ("touch a && touch b", "run touch a && touch b")
    ]
    assert (real.workdir / "b").exists()

    write(turn.folder / "given.txt", "medlar")
    files = [program.read(turn.folder / "given.txt"), program.write(turn.folder / "out/x", "mine")]
    edit = program.write(real.workdir / "code.py", "pass")
    turn = real.turn(script(*files, edit, "Refused."), first.transcript, decisions=[NO])
    second = await agent.take_turn(turn)
    (question,) = turn.questions
    assert (question.rule, "+pass" in question.detail) == (f"edit files in {real.workdir}", True)
    assert "medlar" in real.model.calls[-1].said("tool")
    assert (turn.folder / "out/x").read_text().strip() == "mine"
    assert not (real.workdir / "code.py").exists()
    assert second.text in ("Refused.", "ok")


@each
async def test_a_stop_ends_the_tools_and_the_conversation_goes_on(real, orphans):
    agent = real.open()
    run = real.program.run(f"{orphans.command('own-session')}; {orphans.command()}")
    turn = real.turn("The word is quince. " + script(run), decisions=[YES])
    working = asyncio.create_task(agent.take_turn(turn))
    tools = [await orphans.next(), await orphans.next()]
    began = time.monotonic()
    working.cancel()
    await asyncio.wait([working])
    print(f"stopped in {time.monotonic() - began:.2f} s")
    assert not any(tool.alive for tool in tools)

    assert (await agent.take_turn(real.turn(script("Back."), turn.remembered))).text == "Back."
    assert "quince" in real.model.calls[-1].said("user")


@each
@pytest.mark.parametrize("victim", ["first", "largest"])
async def test_a_killed_turn_is_resumed_and_nothing_is_said_twice(real, orphans, victim):
    agent = real.open()
    first = await agent.take_turn(real.turn("The word is quince. " + script("Noted.")))
    turn = real.turn(script(real.program.run(orphans.command())), first.transcript, decisions=[YES])
    working = asyncio.create_task(agent.take_turn(turn))
    tool = await orphans.next()
    family = [tool.leader(), *tool.leader().children(recursive=True)]
    (family[0] if victim == "first" else max(family, key=lambda p: p.memory_info().rss)).kill()
    assert isinstance(outcome := await working, Interruption), outcome
    assert not tool.alive

    turn = real.turn(script("Back."), first.transcript)
    assert (await agent.take_turn(turn)).text == "Back."
    assert not [draft for draft in turn.drafts if "Noted" in draft]
    assert "quince" in real.model.calls[-1].said("user")


@each
async def test_an_unknown_transcript_is_lost(real):
    gone = Transcript("ses_0" if isinstance(real.program, Opencode) else "0" * 32)
    assert isinstance(await real.open().take_turn(real.turn("Hello", gone)), TranscriptLost)


@over(Opencode)
async def test_a_transcript_without_our_last_turn_is_lost(real):
    agent = real.open()
    first = await agent.take_turn(real.turn("Hello"))
    later = json.dumps(json.loads(first.transcript.mark) | {"message_id": "msg_elsewhere"})
    outcome = await agent.take_turn(real.turn("Again", Transcript(first.transcript.id, later)))
    assert outcome == TranscriptLost("it lacks our last finished turn")


@over(Opencode)
async def test_the_summary_of_a_long_transcript_is_not_in_the_answer(real):
    agent = real.open()
    first = await agent.take_turn(real.turn("Hello"))
    turn = real.turn(script(Step("prompt is too long", status=400, then="ok")), first.transcript)
    assert (await agent.take_turn(turn)).text == "ok"
    assert "Side answer" in json.dumps(real.model.calls[-1].body)


@over(Codex, Gemini)
async def test_a_transcript_too_large_for_the_model_is_lost(real):
    agent = real.open()
    first = await agent.take_turn(real.turn("Hello"))
    real.model.override = Step("prompt is too long: 300000 tokens > 200000 maximum", status=400)
    outcome = await agent.take_turn(real.turn("Again", first.transcript))
    assert isinstance(outcome, TranscriptLost), outcome


@each
async def test_a_cut_stream_is_never_doubled(real):
    turn = real.turn(script(Step("Half of it", hold="cut", cut=True, then="The whole.")))
    working = asyncio.create_task(real.open().take_turn(turn))
    await turn.until(lambda: "Half of it" in turn.drafts)
    real.model.release("cut")
    outcome = await working
    assert outcome == Held(HoldCause.OUTAGE) or outcome.text == "The whole."


@each
@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, HoldCause.LOGIN), (429, HoldCause.USAGE_LIMIT), (500, HoldCause.OUTAGE), (400, None)],
)
async def test_the_models_refusals(real, monkeypatch, status, cause):
    monkeypatch.setattr(exchange, "RETRY_SECONDS", 5)
    headers = {"retry-after": "3600"} if status == 429 else None
    real.model.override = Step("scripted", status=status, headers=headers)
    outcome = await real.open().take_turn(real.turn("Hello"))
    if cause is None:
        assert isinstance(outcome, Failure) and "scripted" in outcome.detail
    else:
        assert isinstance(outcome, Held) and outcome.cause == cause, outcome
    if status == 429 and isinstance(real.program, Opencode):
        assert outcome.resets_at > datetime.now(UTC) + timedelta(minutes=55)


@each
async def test_a_model_that_cannot_be_reached_holds_the_request(real, monkeypatch):
    monkeypatch.setattr(exchange, "RETRY_SECONDS", 5)
    await real.model.__aexit__()
    assert await real.open().take_turn(real.turn("Hello")) == Held(HoldCause.OUTAGE)


@each
async def test_a_1on1_changes_the_key_and_keeps_the_conversation(real):
    own = {real.program.key_name: "dummy-key-of-ana"}
    agent, transcript, words = real.open(), None, []
    for word, credentials in [("quince", own), ("medlar", None), ("sloe", own), ("haw", None)]:
        words.append(word)
        answer = await agent.take_turn(real.turn(word, transcript, credentials=credentials))
        assert isinstance(answer, Answer), answer
        transcript, call = answer.transcript, real.model.calls[-1]
        assert key_of(call) == {"dummy-key-of-ana" if credentials else KEY}
        assert all(word in call.said("user") for word in words)
    await agent.aclose()
    stored = [f for f in real.home.parent.rglob("*") if f.is_file() and not f.is_symlink()]
    assert not [file for file in stored if b"dummy-key-of-ana" in file.read_bytes()]


@each
async def test_a_person_without_a_model_key_never_gets_the_shared_one(real):
    login = {"mock": {"type": "api", "key": KEY}}
    write(real.home / ".local/share/opencode/auth.json", json.dumps(login))
    await real.open().take_turn(real.turn("Hello", credentials={"TRACKER_TOKEN": "dummy"}))
    assert not [call for call in real.model.calls if KEY in key_of(call)]


@over(Opencode)
async def test_a_key_written_into_the_settings_refuses_a_1on1(real):
    real.table = real.program.table(real.model, real.home, key=KEY)
    outcome = await real.open().take_turn(real.turn("Hi", credentials={"ANTHROPIC_API_KEY": "own"}))
    assert "would use the shared key" in outcome.detail
    assert not real.model.calls


@each
async def test_model_and_mode_are_chosen(real):
    model, mode = {
        Opencode: ("mock/other", "plan"),
        Codex: ("other", "agent-full-access"),
        Gemini: ("gemini-2.5-pro", "yolo"),
    }[type(real.program)]
    step = Step("Done.") if mode == "plan" else Step(tool="nothing", input={})
    if mode == "yolo":
        step = real.program.run("touch made")
    turn = real.turn(script(step, "Done."))
    assert (await real.open(model=model, permission_mode=mode).take_turn(turn)).text == "Done."
    if mode == "yolo":
        assert (real.workdir / "made").exists()
    else:
        assert real.model.calls[-1].body["model"] == "other"
    wrong = await real.open(permission_mode="bold").take_turn(real.turn("Hello"))
    assert "`agent.permission_mode`" in wrong.detail


@over(Opencode)
async def test_a_subagent_cannot_leave_the_turn_waiting_for_ever(real):
    order = script(real.program.run("touch made"))
    task = {"description": "Help", "prompt": order, "subagent_type": "general"}
    turn = real.turn(script(Step(tool="task", input=task), "Alone."), decisions=[YES])
    async with asyncio.timeout(40):
        assert (await real.open().take_turn(turn)).text == "Alone."


@over(Opencode)
@pytest.mark.parametrize(
    "settings",
    [
        {"permission": {"*": "deny", "glob": "allow"}},
        {"permission": {"bash": {"touch *": "deny"}, "edit": "deny", "read": "deny"}},
        {"tools": {"bash": False, "write": False, "read": False}},
        {"agent": {"build": {"permission": {"*": "deny", "glob": "allow"}}}},
    ],
)
async def test_what_the_operator_denies_is_not_asked(real, settings):
    program = real.program
    write(real.home / ".config/opencode/opencode.json", json.dumps(settings))
    write(real.workdir / "notes", "medlar")
    calls = [program.run("touch made"), program.write(real.workdir / "made", "x")]
    turn = real.turn(
        script(*calls, program.read(real.workdir / "notes"), "Done."), decisions=[YES, YES]
    )
    assert (await real.open().take_turn(turn)).text == "Done."
    assert not turn.questions
    assert not (real.workdir / "made").exists()
    assert "medlar" not in real.model.calls[-1].said("tool")


@over(Opencode)
async def test_plan_mode_edits_nothing(real):
    turn = real.turn(script(real.program.write(real.workdir / "made", "x"), "No."), decisions=[YES])
    assert (await real.open(permission_mode="plan").take_turn(turn)).text == "No."
    assert not (turn.questions or (real.workdir / "made").exists())


@over(Opencode)
async def test_a_threads_rules_follow_the_settings(real):
    transcript, seen = None, []
    for number, rules in enumerate([None, "{}", '{"bash": "deny"}', None]):
        agent = real.open(env={"OPENCODE_PERMISSION": rules} if rules else {})
        run = real.program.run(f"touch made{number}")
        turn = real.turn(script(run, "Done."), transcript, decisions=[YES])
        transcript = (await agent.take_turn(turn)).transcript
        seen.append((len(turn.questions), (real.workdir / f"made{number}").exists()))
    assert seen == [(1, True), (0, True), (0, False), (1, True)]


@over(Opencode, Codex)
async def test_a_turn_is_steered(real):
    agent = real.open()
    await controls.steer_before_a_refusal(real, agent, await controls.steer(real, agent))


@over(Opencode, Codex)
async def test_nothing_lets_it_write_until_its_plan_is_approved(real):
    mode = "agent-full-access" if isinstance(real.program, Codex) else None
    await controls.plan(real, real.open(allowed_tools=["execute", "edit"], permission_mode=mode))


@over(Opencode, Codex)
async def test_a_projects_command_a_compaction_and_another_model(real):
    agent = real.open()
    transcript = await controls.run_command_and_compact(real, agent)
    refused = await agent.take_turn(real.turn("", errand=Errand(Control.COMMANDS, "logout")))
    assert "no command" in refused.notice

    await agent.take_turn(listing := real.turn("", errand=Errand(Control.MODEL)))
    other = next(each for each in listing.models if each not in ("mock", "mock/m"))
    await agent.take_turn(real.turn("Go on", transcript, options={"model": other}))
    body = real.model.last_body
    assert (body["model"], listing.remembered) == (other.removeprefix("mock/"), None)
    assert "Side answer" in json.dumps(body)  # the summary


@each
async def test_a_thread_moves_into_the_sandbox_with_its_conversation(srt, real):
    program, outside = real.program, real.open()
    first = await outside.take_turn(real.turn(f"The word is quince. {script('Noted.')}"))
    await outside.aclose()

    os.environ["PATH"] = sandbox.PATH
    certificate = real.home / "model.pem"
    env = {program.key_name: KEY, "NODE_EXTRA_CA_CERTS": str(certificate)}
    touch = program.run("touch made")
    for key in ("sandbox_permissions", "justification"):  # Codex has no sandbox of its own to leave
        touch.input.pop(key, None)
    turn = real.turn(script(touch, "Done."), first.transcript)
    tls = sandbox.self_signed(certificate, real.home / "model.key")
    async with Model(program.dialect(), tls=tls) as model:
        real.table = program.table(model, real.home)
        hosts = (model.url.removeprefix("https://"),)
        real.launcher = sandbox.sandboxed(real.launcher, real.home, hosts=hosts)
        second = await real.open(env=env).take_turn(turn)

    assert isinstance(second, Answer), second
    assert (second.text, turn.questions) == ("Done.", [])
    assert (real.workdir / "made").exists()
    assert "quince" in model.calls[-1].said("user")
    assert key_of(model.calls[-1]) == {KEY}
