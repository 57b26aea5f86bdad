"""One turn of the real Claude Code against the scripted model: through us, and by the SDK alone."""

import asyncio
import json
import os
import shlex
import time
from collections import defaultdict
from contextlib import suppress
from statistics import median

import psutil

from bench.programs import Connector
from bench.report import Figure, mb, ms, ratio
from connector.agents.claude import launch
from connector.agents.claude.plugin import ClaudeSettings
from tests.support import sandbox
from tests.support.claude import bare_environment, claude_table, in_bare_environment
from tests.support.model import Model, Step, script

ANSWER = "All done."
PROMPT = script(ANSWER)
SETTLE = 0.3  # seconds, so that one turn's clearing up is not timed with the next


async def measure(folder, quick):
    if missing := sandbox.missing_programs():
        raise SystemExit(f"The sandbox needs {', '.join(missing)}.")
    async with Model() as model:
        plain = await compare(folder / "plain", model, quick, sandboxed=False)
        yield Figure("A turn of the bare SDK", ms(plain["bare"]))
        yield Figure("Mention to answer through the connector", ms(plain["ours"]))
        yield ratio("… against the bare SDK", plain["ours"], plain["bare"], 1.1)
        yield ratio("… the first after a start, against that", plain["first"], plain["ours"], 1.25)

        boxed = await compare(folder / "boxed", model, quick, sandboxed=True)
        yield Figure("A turn of the bare SDK, with `srt` around it", ms(boxed["bare"]))
        yield Figure("Mention to answer, sandboxed", ms(boxed["ours"]))
        yield ratio("… against `srt` and the bare SDK", boxed["ours"], boxed["bare"], 1.15)
        yield ratio("… the first after a start, against that", boxed["first"], boxed["ours"], 1.25)

    yield Figure("A turn's memory", mb(plain["our memory"]))
    yield Figure("… sandboxed", mb(boxed["our memory"]))
    memories = boxed["our memory"], boxed["bare memory"]
    yield ratio("… against `srt` and the bare SDK", *memories, 1.15)
    yield Figure("Idle memory, with the SDK loaded", mb(plain["idle"]))


async def compare(folder, model, quick, *, sandboxed):
    """Start the connector several times, and alternate its turns with the SDK's. Gives medians."""
    starts, rounds = (2, 2) if quick else (5, 4)
    (workdir := folder / "work").mkdir(parents=True)
    agent, samples = claude_table(model, workdir=workdir), defaultdict(list)
    bare = BareSdk(folder, agent, model, sandboxed=sandboxed)
    table = sandbox.sandbox_table(enabled=sandboxed)
    async with Connector(folder / "ours", agent=agent, sandbox=table) as connector:
        connector.operator.env |= bare_environment(folder / "ours") | {"PATH": sandbox.PATH}

        async def ours(prompt=PROMPT):
            await asyncio.sleep(SETTLE)
            return await connector.ask(prompt, expect=ANSWER)

        await bare.turn()  # brings the programs into the disk's cache
        for _ in range(starts):
            await connector.start()
            samples["idle"].append(connector.memory())
            samples["first"].append(await ours())
            for _ in range(rounds):
                samples["bare"].append(await bare.turn())
                samples["ours"].append(await ours())
            samples["our memory"].append(await memory_of(ours, model, connector.process))
            await connector.stop()
            samples["bare memory"].append(await memory_of(bare.turn, model, psutil.Process()))
    return {name: median(values) for name, values in samples.items()}


async def memory_of(turn, model, parent):
    """The proportional set size of all that `parent` has started, while the model is answering."""
    name = os.urandom(4).hex()
    working = asyncio.create_task(turn(script(Step(ANSWER, hold=name))))
    await model.holding(name)
    total = 0
    for process in parent.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    model.release(name)
    await working
    return total


class BareSdk:
    def __init__(self, folder, agent, model, *, sandboxed):
        self._folder = folder
        self._agent = agent
        self._program = under_srt(folder, model) if sandboxed else None

    async def turn(self, prompt=PROMPT):
        """Seconds to the end of `query`."""
        from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

        options = ClaudeAgentOptions(
            cli_path=self._program,
            cwd=self._agent["workdir"],
            env=self._agent["env"],
            system_prompt={"type": "preset", "preset": "claude_code"},  # as ours has
        )
        await asyncio.sleep(SETTLE)
        with in_bare_environment(self._folder):
            if self._program:  # asking for the version would start `srt` a second time
                os.environ |= {"PATH": sandbox.PATH, "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1"}
            started = time.perf_counter()
            messages = [each async for each in query(prompt=prompt, options=options)]
            took = time.perf_counter() - started
        assert [each.result for each in messages if isinstance(each, ResultMessage)] == [ANSWER]
        return took


def under_srt(folder, model):
    """Write a script that runs Claude Code under the least policy with which it works."""
    policy, program = folder / "policy.json", folder / "claude"
    network = {"allowedDomains": [model.url.removeprefix("http://")], "deniedDomains": []}
    files = {"denyRead": [], "allowWrite": [str(folder)], "denyWrite": []}
    policy.write_text(json.dumps({"network": network, "filesystem": files}))
    # `srt` would have calls to loopback go past its proxy, and so to nowhere.
    inside = ["env", "NO_PROXY=", "no_proxy=", f"CLAUDE_CODE_TMPDIR={folder / 'tmp'}"]
    claude = launch.command(ClaudeSettings())[0]
    argv = [str(sandbox.SRT), "--settings", str(policy), "--", *inside, claude]
    program.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    program.chmod(0o755)
    return program
