"""`doctor`'s findings about the sandbox, and `init`'s questions."""

import asyncio
import tempfile
from pathlib import Path

from connector import plugins
from connector.app import preflight
from connector.app.sandbox import sandbox_for
from connector.clock import Clock
from connector.config import loading
from connector.config.sandbox import with_port
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ports import Finding
from connector.ports.settings import AgentSettings
from connector.rules.units import size
from connector.setup import report, trial
from connector.setup.draft import Draft
from connector.setup.interview import Interview
from connector.system.sandbox import probe, programs

_LATER = "To switch it on later, set `enabled = true` under [sandbox], and run `connector doctor`."


async def check(sources: Sources, settings: Settings, clock: Clock) -> list[Finding]:
    """Run the probe that a start would, and give advice for each channel that differs."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            await preflight.require_sandbox(sources, settings, clock, Path(scratch))
    except UsageError as error:
        return [trial.failure("sandbox", error, "correct [sandbox] in the configuration")]
    findings = usual = _describe(sources, settings, "")
    for channel in settings.channels:
        differing = (each for each in _describe(sources, settings, channel) if each not in usual)
        findings = findings + [
            Finding(each.check, True, f"in {channel}: {each.detail}", each.fix)
            for each in differing
        ]
    return findings


def _describe(sources: Sources, settings: Settings, channel: str) -> list[Finding]:
    own, agent = settings.sandbox_in(channel), settings.agent_in(channel)
    plugin = plugins.agents.load(agent.kind)
    if plugin.pulls_work or not (own.enabled or plugin.uses_workdir):
        return []
    if not (own.enabled or _may_run_commands(agent, settings)):
        return []
    if not own.enabled:
        detail = "off: a command that the agent runs can read the chat tokens and your own files"
        return [Finding("sandbox", True, detail, "set `enabled = true` under [sandbox]")]
    hosts = [*(["the model"] if plugin.knows_model_host else []), *own.hosts]
    reach = ", ".join(hosts) or "no host"
    detail = f"hides what it must; a turn may reach {reach}, and use {size(own.memory)}"
    fix = "" if hosts else "if the agent calls a model, list its host in `sandbox.hosts`"
    findings = [Finding("sandbox", True, detail, fix)]
    if not agent.worktree:
        detail = "threads share one folder, so each can read and change the others' work"
        findings.append(Finding("sandbox", True, detail, "set `agent.worktree = true`"))
    version = probe.installed_version(sandbox_for(sources, settings, channel))
    if version not in (None, programs.VERSION):
        detail = f"srt is {version}, and only {programs.VERSION} is tested"
        findings.append(Finding("sandbox", True, detail, programs.INSTALL))
    return findings


def _may_run_commands(agent: AgentSettings, settings: Settings) -> bool:
    """Unless it asks first, nobody can say yes, and nothing is granted beforehand."""
    grants = [getattr(agent, key, True) for key in ("permission_mode", "allowed_tools")]
    return settings.approvals.enabled or any(grants)


def offer(draft: Draft, wanted: bool | None, interview: Interview, clock: Clock) -> bool:
    """Recommend the sandbox and try it. Returns False if it stays on although it does not start.

    A script that did not ask for it gets it only if the agent is sure to work inside.
    """
    plugin = plugins.agents.load(draft.agent["kind"])
    question = "Run each turn in a sandbox, so that it needs no approvals? Recommended"
    if not (interview.confirm(question, default=True) if wanted is None else wanted):
        draft.sandbox = {"enabled": False}
        return True
    chosen = bool(wanted) or interview.at_terminal
    hosts = [] if plugin.knows_model_host else _ask_for_hosts(interview)
    draft.sandbox = {"enabled": True, "hosts": hosts}
    if not (starts := _starts(draft, interview, clock)):
        stays = "Keep it on? The connector then does not start until this is mended"
        keep = interview.confirm(stays, default=bool(wanted))
    elif not (chosen or plugin.knows_model_host):
        interview.say("The sandbox is recommended, but must be told which hosts the agent needs.")
        keep = False
    else:
        keep = _signs_in(draft, interview, clock) or chosen
    if not keep:
        draft.sandbox = {"enabled": False}
        interview.say(f"The sandbox is off. {_LATER}")
    return starts or not keep


def _ask_for_hosts(interview: Interview) -> list[str]:
    while True:
        question = "The hosts that it may reach, its model's among them (such as api.example.org)"
        typed = interview.ask(question, "", "")
        try:
            return [with_port(host) for host in typed.replace(",", " ").split()]
        except ValueError as error:
            interview.say(f"Each {error}.")


def _starts(draft: Draft, interview: Interview, clock: Clock) -> bool:
    while True:
        findings = asyncio.run(check(draft.sources, loading.load(draft.sources), clock))
        report.show(findings, stderr=True)
        if all(finding.ok for finding in findings):
            return True
        if not interview.confirm("Check again?", default=interview.at_terminal):
            return False


def _signs_in(draft: Draft, interview: Interview, clock: Clock) -> bool:
    """Whether the agent is signed in inside the sandbox. If not, ask for a key."""
    settings = loading.load(draft.sources)
    if not (variable_for := plugins.agents.load(settings.agent.kind).variable_for_key):
        return True
    findings = asyncio.run(trial.check_agent(settings.agent_in(""), draft.sources, settings, clock))
    if not (failed := [finding for finding in findings if not finding.ok]):
        return True
    report.show(failed, stderr=True)
    if key := interview.ask("Paste the token or key, or leave it empty", "", "", secret=True):
        draft.agent["env"] = {variable_for(key.strip()): key.strip()}
    return bool(key)
