"""Against our scripted agent, which starts at once."""

import asyncio
import json
import shutil
import sys

import psutil
import pytest

from connector.agents.acp import exchange, idle
from connector.errors import UsageError
from connector.ports import Context, Todo
from connector.rules.outcome import (
    Failure,
    Held,
    HoldCause,
    Interruption,
    Limit,
    OverLimit,
    Transcript,
    TranscriptLost,
    Usage,
)
from connector.rules.question import Decision
from connector.system import processes
from connector.testing import FakeClock
from tests.support.acp import Bench, scripted_table, steps
from tests.support.claude import in_bare_environment

YES = Decision(True)


@pytest.fixture
async def scripted(tmp_path):
    with in_bare_environment(tmp_path):
        scripted = Bench(tmp_path, scripted_table(), FakeClock())
        yield scripted
        await scripted.aclose()


def heard(scripted):
    return [json.loads(line) for line in (scripted.workdir / "heard").read_text().splitlines()]


def pids(scripted):
    return [note["pid"] for note in heard(scripted) if isinstance(note, dict)]


async def gone(*pids):
    async with asyncio.timeout(30):
        while any(map(psutil.pid_exists, pids)):
            await asyncio.sleep(0.01)


def total_cost(amount):
    cost = {"amount": amount, "currency": "USD"}
    return {"update": {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost}}


def chunk(kind, text):
    return {"sessionUpdate": kind, "content": {"type": "text", "text": text}}


async def test_chunks_keep_their_order_and_only_the_answer_is_in_the_answer(scripted):
    words = [f"{n} " for n in range(300)]
    turn = scripted.turn(
        steps(
            {"print": "npm notice: a banner"},
            {"update": chunk("agent_thought_chunk", "Hmm.")},
            {"update": chunk("agent_message_chunk", "A subagent's."), "session": "other"},
            *({"say": word} for word in words),
            {"run": "true"},
            {"say": "\ud83c"},
            {"say": "\udf50 done"},
        ),
        decisions=[YES],
    )
    answer = await scripted.open().take_turn(turn)
    assert answer.text == "".join(words).strip() + "\n\n🍐 done"
    assert (turn.drafts[:2], turn.tools) == (["0", "0 1"], ["true"])


@pytest.mark.parametrize("flags", [(), ("--late-replay",)])
async def test_replayed_history_is_never_shown(scripted, flags):
    scripted.table = scripted_table(*flags)
    first = await scripted.open().take_turn(scripted.turn(steps({"say": "Old."})))
    turn = scripted.turn(steps({"say": "New."}), first.transcript)
    assert (await scripted.open().take_turn(turn)).text == "New."
    assert turn.drafts == ["New."]


async def test_an_agent_that_offers_no_way_to_reopen_a_session_is_not_asked_to(scripted):
    scripted.table = scripted_table("--no-load")
    first = await scripted.open().take_turn(scripted.turn("Hello"))
    outcome = await scripted.open().take_turn(scripted.turn("Again", first.transcript))
    assert outcome == TranscriptLost("the agent reopens no session", routine=True)


async def test_another_version_of_the_protocol_is_named_before_any_prompt(scripted):
    scripted.table = scripted_table("--version-2")
    outcome = await scripted.open().take_turn(scripted.turn("Hello"))
    (finding,) = await scripted.open().check()
    assert "version 2 of ACP" in outcome.detail and "version 2 of ACP" in finding.detail
    assert not (scripted.workdir / "heard").exists()


async def test_lead_ins_and_the_to_do_list_are_only_in_the_draft(scripted):
    entries = [{"content": "Add it", "priority": "low", "status": "in_progress"}]
    plan = {"update": {"sessionUpdate": "plan", "entries": entries}}
    turn = scripted.turn(steps(plan, {"say": "Let me look."}, {"run": "true"}, {"say": "Done."}))
    agent = scripted.open(allowed_tools="execute")
    assert (await agent.take_turn(turn)).text == "Done."
    assert (turn.drafts[-1], turn.todos) == (
        "Let me look.\n\nDone.",
        (Todo("Add it", "in_progress"),),
    )

    ticked = {"todos": [{"content": "Add it", "status": "completed"}]}
    tick = {"sessionUpdate": "tool_call", "toolCallId": "t", "title": "todos", "rawInput": ticked}
    turn = scripted.turn(steps({"say": "I added it."}, {"update": tick}, {"say": "Done."}))
    assert (await agent.take_turn(turn)).text == "I added it.\n\nDone."
    assert turn.todos == (Todo("Add it", "completed"),)


async def test_a_warm_process_serves_neither_another_model_nor_a_plan(scripted):
    agent = scripted.open()
    first = await agent.take_turn(scripted.turn("Hello"))
    await agent.take_turn(scripted.turn("Again", first.transcript, options={"model": "large"}))
    assert "with the large model" in heard(scripted)

    agent = scripted.open(profile="codex")
    first = await agent.take_turn(scripted.turn("Hello"))
    await agent.take_turn(scripted.turn("Again", first.transcript, planning=True))
    assert "in read-only mode" in heard(scripted)


async def test_a_plan_that_is_refused_is_the_answer_and_plain_acp_cannot_plan(scripted):
    plan = steps({"say": "# Plan\n\nAdd it.", "id": "a"})
    turn = scripted.turn(plan, planning=True, decisions=[Decision(False)])
    assert (await scripted.open(profile="codex").take_turn(turn)).text == "# Plan\n\nAdd it."
    assert turn.planning and turn.questions[0].is_plan
    assert "`plan off`" in (await scripted.open().take_turn(turn)).notice


async def test_a_threads_next_turn_finds_its_process_warm(scripted):
    agent = scripted.open()
    first = await agent.take_turn(scripted.turn(steps({"say": "One."})))
    second = await agent.take_turn(scripted.turn(steps({"say": "Two."}), first.transcript))
    await agent.take_turn(scripted.turn("Elsewhere", thread_id=2))
    assert second.text == "Two."
    assert pids(scripted)[0] == pids(scripted)[1] != pids(scripted)[2]


@pytest.mark.parametrize("why", ["died", "new transcript", "turn taken elsewhere", "1on1"])
async def test_a_process_that_is_unfit_for_the_next_turn_is_ended_first(scripted, why):
    agent = scripted.open()
    transcript = (await agent.take_turn(scripted.turn("Hello"))).transcript
    (first,) = pids(scripted)
    if why == "died":
        psutil.Process(first).kill()
        while any(idle.program.alive for idle in agent._idle._idle):
            await asyncio.sleep(0.01)
    elif why == "new transcript":
        transcript = None
    elif why == "turn taken elsewhere":
        transcript = (await scripted.open().take_turn(scripted.turn("Hi", transcript))).transcript
    credentials = {"SOME_API_KEY": "dummy"} if why == "1on1" else None

    outcome = await agent.take_turn(scripted.turn("Again", transcript, credentials=credentials))

    assert not psutil.pid_exists(first)
    assert pids(scripted).count(first) == 1
    assert "a 1on1 needs `agent.profile`" in outcome.detail if credentials else outcome.text == "ok"


async def test_a_process_is_not_reused_once_its_folder_was_made_again(scripted):
    agent = scripted.open()
    first = await agent.take_turn(scripted.turn("Hello"))
    (before,) = pids(scripted)
    shutil.copytree(scripted.workdir.rename(scripted.home / "old"), scripted.workdir)
    await agent.take_turn(scripted.turn("Again", first.transcript))
    assert pids(scripted)[-1] != before


async def test_idle_processes_are_few_and_then_none(scripted):
    agent = scripted.open()
    await agent.take_turn(scripted.turn("Warm up", thread_id=99))
    await agent.aclose()
    files = psutil.Process().num_fds()
    for thread in range(6):
        await agent.take_turn(scripted.turn("Hello", thread_id=thread))
    *older, last_but_one, last = pids(scripted)
    await gone(*older)
    scripted.launcher.clock.advance(idle.IDLE_SECONDS - 1)
    await asyncio.sleep(0)
    assert psutil.pid_exists(last_but_one) and psutil.pid_exists(last)

    scripted.launcher.clock.advance(1)
    await gone(last_but_one, last)
    await agent.aclose()
    assert psutil.Process().num_fds() <= files


async def test_what_a_command_left_running_ends_with_the_turn(scripted):
    turn = scripted.turn(steps({"run": "sleep 600 >/dev/null & echo $! > pid"}), decisions=[YES])
    await scripted.open().take_turn(turn)
    assert not psutil.pid_exists(pids(scripted)[0])
    await gone(int((scripted.workdir / "pid").read_text()))


async def test_always_is_passed_on_as_once(scripted):
    turn = scripted.turn(steps({"run": "touch a"}), decisions=[Decision(True, always=True)])
    await scripted.open().take_turn(turn)
    assert (heard(scripted)[-1], turn.questions[0].rule) == ("allow_once", "run touch a")


async def test_after_a_refusal_the_agent_is_told_why_and_answers(scripted):
    turn = scripted.turn(steps({"run": "touch a"}), decisions=[Decision(False, why="Ana said no.")])
    assert (await scripted.open().take_turn(turn)).text == "ok"
    assert heard(scripted)[1] == "reject_once"
    assert "refused. Ana said no." in heard(scripted)[2]["history"]


async def test_allowed_kinds_of_tool_run_unasked(scripted):
    turn = scripted.turn(steps({"run": "touch a"}))
    await scripted.open(allowed_tools="Execute").take_turn(turn)
    assert ((scripted.workdir / "a").exists(), turn.questions) == (True, [])
    with pytest.raises(UsageError, match=r"agent\.allowed_tools.*'bash'.*execute"):
        scripted.open(allowed_tools="Bash")


async def test_a_kill_withdraws_the_open_question(scripted):
    turn = scripted.turn(steps({"run": "touch a"}))
    working = asyncio.create_task(scripted.open().take_turn(turn))
    await turn.until(lambda: turn.questions)
    psutil.Process(pids(scripted)[0]).kill()
    assert isinstance(await working, Interruption)
    assert turn.withdrawn == turn.questions


async def test_usage_is_of_this_turn_alone_though_the_cost_is_a_running_total(scripted):
    tokens = {"inputTokens": 10, "cachedReadTokens": 90, "outputTokens": 5, "totalTokens": 105}
    done = {"result": {"stopReason": "end_turn", "usage": tokens}}
    transcript, costs = None, []
    for total in (2, 5, 1):
        answer = await scripted.open().take_turn(
            scripted.turn(steps(total_cost(total), done), transcript)
        )
        transcript = answer.transcript
        costs.append(answer.usage)
    assert costs == [Usage(100, 5, 2), Usage(100, 5, 3), Usage(100, 5, 1)]


async def test_spending_past_the_cap_ends_the_turn(scripted):
    turn = scripted.turn(steps(total_cost(1), total_cost(1.5), "wait"), max_cost=1)
    assert await scripted.open().take_turn(turn) == OverLimit(Limit.COST, Usage(cost=1.5))
    assert not psutil.pid_exists(pids(scripted)[0])


async def test_the_output_limit_is_exact_and_ends_the_agent(scripted):
    agent = scripted.open()
    assert (await agent.take_turn(scripted.turn(steps({"say": "éé"}), max_output=4))).text == "éé"
    turn = scripted.turn(steps({"say": "éé"}, {"say": "!"}, "wait"), max_output=4)
    assert await agent.take_turn(turn) == OverLimit(Limit.OUTPUT)
    assert turn.drafts == ["éé"]


async def test_an_endless_line_is_a_flood(scripted, monkeypatch):
    monkeypatch.setattr(processes, "MAX_LINE", 10_000)
    turn = scripted.turn(steps({"print": "x", "repeat": 100_000}, "wait"))
    assert await scripted.open().take_turn(turn) == OverLimit(Limit.OUTPUT)


async def test_an_agent_that_keeps_retrying_is_held_in_the_end(scripted):
    retry = {"update": chunk("agent_thought_chunk", '[Retry 1/10] {"code":429}')}
    turn = scripted.turn(steps(retry, "wait"))
    working = asyncio.create_task(scripted.open(profile="gemini").take_turn(turn))
    await turn.until(lambda: turn.drafts)
    await asyncio.sleep(0)
    scripted.launcher.clock.advance(exchange.RETRY_SECONDS)
    assert await working == Held(HoldCause.USAGE_LIMIT)


async def test_a_retry_that_works_is_not_held_and_not_doubled(scripted):
    def codex(**facts):
        return {"update": {"sessionUpdate": "session_info_update", "_meta": {"codex": facts}}}

    retry = codex(error={"message": "Reconnecting", "willRetry": True})
    text = steps({"say": "Half", "id": "a"}, retry, {"say": "Whole", "id": "b"}, {"run": "true"})
    turn = scripted.turn(text)
    asked, go_on = asyncio.Event(), asyncio.Event()

    async def ask(question):
        asked.set()
        await go_on.wait()
        return YES

    turn.ask = ask
    agent = scripted.open(profile="codex")
    working = asyncio.create_task(agent.take_turn(turn))
    await asked.wait()
    scripted.launcher.clock.advance(exchange.RETRY_SECONDS)
    go_on.set()
    assert (await working).text == "Whole"

    failed = steps(codex(threadStatus={"type": "systemError"}), {"say": "No such model"})
    outcome = await agent.take_turn(scripted.turn(failed))
    assert outcome == Failure("the agent reported an error: No such model")


@pytest.mark.parametrize(
    ("step", "outcome"),
    [
        ({"exit": 3}, Failure("the agent exited with code 3: out of luck")),
        ({"exit": 137}, Interruption("the agent was ended by signal 9 (Killed): out of luck")),
        ({"error": {"code": -32000, "message": "Sign in"}}, Held(HoldCause.LOGIN)),
        (
            {"result": {"stopReason": "refusal"}},
            Failure("the agent gave no answer: the model declined to go on"),
        ),
    ],
)
async def test_endings(scripted, step, outcome):
    assert await scripted.open().take_turn(scripted.turn(steps(step))) == outcome


async def test_an_answer_that_was_cut_short_says_so(scripted):
    turn = scripted.turn(steps({"say": "First,"}, {"result": {"stopReason": "max_tokens"}}))
    answer = await scripted.open().take_turn(turn)
    assert answer.text == "First,\n\n_The agent stopped early: it ran out of tokens._"


async def test_a_response_that_is_not_acp_is_a_failure(scripted):
    outcome = await scripted.open().take_turn(scripted.turn(steps({"result": {"stopReason": 7}})))
    assert "not ACP" in outcome.detail


async def test_another_agents_transcript_is_lost(scripted):
    outcome = await scripted.open().take_turn(
        scripted.turn("Hi", Transcript("1234", "not our mark"))
    )
    assert isinstance(outcome, TranscriptLost)


async def test_a_mode_is_set_and_a_setting_that_is_refused_is_named(scripted):
    await scripted.open(permission_mode="bold").take_turn(scripted.turn("Hello"))
    assert heard(scripted)[0] == "in bold mode"
    for key in ("permission_mode", "model"):
        outcome = await scripted.open(**{key: "odd"}).take_turn(scripted.turn("Hello"))
        assert f"`agent.{key}`" in outcome.detail


async def test_a_program_that_never_greets_us_fails_in_time(scripted):
    working = asyncio.create_task(
        scripted.open(command=["sleep", "600"]).take_turn(scripted.turn("Hi"))
    )
    while not working.done():
        scripted.launcher.clock.advance(exchange.START_SECONDS)
        await asyncio.wait([working], timeout=0.05)
    assert "did not open a session" in working.result().detail


async def test_the_check_says_what_a_wrong_program_said(scripted):
    (finding,) = await scripted.open(command=[sys.executable, "-c", "exit('no acp here')"]).check()
    assert (finding.ok, "no acp here" in finding.detail) == (False, True)


async def test_a_missing_program_comes_with_its_install_command(scripted):
    with pytest.raises(UsageError, match="npm install -g opencode-ai"):
        scripted.open(command=[], profile="opencode", env={"PATH": str(scripted.workdir)})


async def test_codexs_tokens_are_reported_after_each_call_and_corrected_at_the_end(scripted):
    def used(tokens):
        return {"update": {"sessionUpdate": "usage_update", "used": tokens, "size": 900}}

    agent, calls = scripted.open(profile="codex"), (used(100), used(100), used(150))
    await agent.take_turn(killed := scripted.turn(steps(*calls, {"exit": 137})))
    assert killed.usage == Usage(input_tokens=250)

    exact = {"inputTokens": 200, "outputTokens": 50, "totalTokens": 250}
    turn = scripted.turn(steps(*calls, {"result": {"stopReason": "end_turn", "usage": exact}}))
    answer = await agent.take_turn(turn)
    assert (turn.usage, answer.context) == (Usage(200, 50), Context(150, 900))
