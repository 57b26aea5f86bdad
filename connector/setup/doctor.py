"""`connector doctor`. A finding that is ok and has a fix is advice."""

import asyncio
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

from connector import plugins
from connector.app import channel_names
from connector.clock import Clock
from connector.config import loading
from connector.config.policy import policy_of
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import ConnectorError, UsageError
from connector.ledger.engine.ledger import Ledger
from connector.ports import ChatError, Finding, HidesEdits, Inspects, SignInRefused
from connector.rules.units import duration, iso, size
from connector.setup import managers, sandbox, service, state, trial
from connector.system import memory

_MOST_SKEW = timedelta(minutes=1)


async def examine(sources: Sources, clock: Clock) -> list[Finding]:
    """Run every check. With a broken configuration, those that do not need it still run."""
    settings, findings = _configuration(sources)
    try:
        locations = sources.locations()
    except UsageError:
        return findings
    findings.append(state.check_folder(locations.state_dir))
    with ExitStack() as opened:
        ledger, about_ledger = state.check_ledger(locations.ledger, clock, opened)
        findings += about_ledger
        if settings is None:
            return findings
        remote = [name for name in settings.chats if name != plugins.DEFAULT_CHAT]
        for found in await asyncio.gather(
            *(_chat(name, sources, settings, clock, ledger) for name in remote)
        ):
            findings += found
    findings += [Finding("configuration", True, each, "remove it") for each in settings.ignored()]
    findings += _roles_without_effect(settings)
    agents = await _agents(sources, settings, clock)
    findings += [*agents, *await _service(sources, settings, clock, agents)]
    findings += [*_schedules(settings, clock), _memory(settings)]
    secrets = settings.secrets()
    return [replace(finding, detail=secrets.blank(finding.detail)) for finding in findings]


def _configuration(sources: Sources) -> tuple[Settings | None, list[Finding]]:
    file = sources.file
    try:
        settings = loading.load(sources)
    except UsageError as error:
        problems = str(error).split("\n  ")  # several come under a heading
        fix = f"correct {file}, or write a new one with `connector init`"
        return None, [Finding("configuration", False, p, fix) for p in problems[1:] or problems]
    finding = Finding("configuration", True, str(file))
    if not file.exists():
        finding = replace(finding, detail=f"there is no {file}", fix="`connector init` writes it")
    elif (settings.chat_secrets() or settings.people) and file.stat().st_mode & 0o077:
        finding = replace(finding, detail=f"others can read {file}", fix=f"chmod 600 {file}")
    try:
        loading.require_someone_allowed(settings)
    except UsageError as error:
        return settings, [finding, trial.failure("allow", error, "add people to `allow`")]
    return settings, [finding]


def _roles_without_effect(settings: Settings) -> list[Finding]:
    roles = {"admins": settings.admins, "approvers": settings.approvers}
    fix = "add them to `allow`; a grant is not enough"
    return [
        Finding(role, True, f"{person} is not in `allow`, so does not count as one", fix)
        for role, people in roles.items()
        for person in people
        if person not in policy_of(settings).allow
    ]


async def _chat(
    name: str, sources: Sources, settings: Settings, clock: Clock, ledger: Ledger | None
) -> list[Finding]:
    own, findings = settings.chats[name], []
    if ledger is None and own.spends_login:
        detail = "not tried: that spends the refresh token, and no ledger could keep the next one"
        return [Finding(f"{name} sign-in", True, detail, "start the connector, then ask again")]
    try:
        state_dir = sources.locations().state_dir
        async with trial.trying_chat(name, own, clock, ledger, state_dir) as chat:
            if not isinstance(chat, Inspects):
                findings += await trial.own_checks(chat)
            else:
                me = await chat.whoami()
                findings.append(Finding("sign-in", True, f"as {me.name} ({me.id})"))
                findings += await chat.check()
                findings.append(await _skew(chat, clock))
                findings += await _people(chat, name, settings)
            if isinstance(chat, HidesEdits):
                findings += await _unseen_editors(chat, name, settings)
            resolved = await channel_names.resolve(settings, name, chat, clock)
            findings += channel_names.problems(settings, resolved)
    except UsageError as error:
        findings.append(trial.failure("plug-in", error, f"correct [chat.{name}]"))
    except (ChatError, ConnectorError) as error:
        fix = f"check the network, the proxy variables and the address in [chat.{name}]"
        if isinstance(error, SignInRefused):
            fix = f"put working credentials in [chat.{name}], or run `connector init`"
        findings.append(Finding("connection" if findings else "sign-in", False, str(error), fix))
    return [replace(finding, check=f"{name} {finding.check}") for finding in findings]


async def _skew(chat: Inspects, clock: Clock) -> Finding:
    asked = clock.now()
    theirs = await chat.server_time()
    if theirs is None:
        return Finding("clock", True, "the server does not tell its time")
    skew = max(theirs - clock.now(), asked - theirs)
    if skew <= _MOST_SKEW:
        return Finding("clock", True, "agrees with ours")
    detail = f"ours is {duration(skew)} {'behind' if theirs > asked else 'ahead'}"
    fix = "switch on network time (timedatectl set-ntp true): a request's age depends on it"
    return Finding("clock", False, detail, fix)


async def _people(chat: Inspects, name: str, settings: Settings) -> list[Finding]:
    narrowed = (person for own in settings.channels.values() for person in own.allow or ())
    named = {
        *(settings.allow or ()),
        *settings.admins,
        *settings.approvers,
        *settings.people,
        *narrowed,
    }
    known, findings = [], []
    for person_id in sorted(p.partition(":")[2] for p in named if p.startswith(f"{name}:")):
        if person := await chat.person(person_id):
            known.append(f"{person.name} ({person.id})")
        else:
            fix = "correct or remove it; `connector why` on their refused request shows their id"
            findings.append(Finding("people", False, f"nobody has the id {person_id}", fix))
    return [Finding("people", True, ", ".join(known)), *findings] if known else findings


async def _unseen_editors(chat: HidesEdits, name: str, settings: Settings) -> list[Finding]:
    findings = []
    for channel, people in (await chat.unseen_editors()).items():
        strangers = [p for p in people if f"{name}:{p.id}" not in (settings.allow or ())]
        if names := ", ".join(f"{person.name} ({person.id})" for person in strangers):
            detail = f"not allowed, but able to reword an allowed person in {channel}: {names}"
            fix = "allow them, or take away their right to write there"
            findings.append(Finding("writers", True, detail, fix))
    return findings


async def _agents(sources: Sources, settings: Settings, clock: Clock) -> list[Finding]:
    about_sandbox = await sandbox.check(sources, settings, clock)
    if not all(finding.ok for finding in about_sandbox):
        return about_sandbox  # no agent can be started
    usual = settings.agent_in("")
    findings = await trial.check_agent(usual, sources, settings, clock)
    for channel in settings.channels:
        own = settings.agent_in(channel)
        if own != usual or settings.sandbox_in(channel) != settings.sandbox:
            found = await trial.check_agent(own, sources, settings, clock, channel)
            findings += [replace(each, detail=f"in {channel}: {each.detail}") for each in found]
    return findings + about_sandbox


async def _service(
    sources: Sources, settings: Settings, clock: Clock, agents_here: list[Finding]
) -> list[Finding]:
    manager = managers.manager()
    if not manager.file.exists():
        return []
    try:
        given = manager.environment()
    except (OSError, ValueError) as error:
        fix = "remove it, and run `connector service install` again"
        return [Finding("service", False, f"{manager.file} cannot be read: {error}", fix)]
    findings = [service.compare(given, settings)]
    if all(finding.ok for finding in agents_here):
        needed = " or ".join(["PATH", *(n for n in service.left_behind() if n not in given)])
        fix = f"it needs this shell's {needed}: set that in `agent.env`"
        with trial.environment(service.as_the_service(given)):
            there = await _agents(sources, settings, clock)
        findings += [Finding(f"service {f.check}", False, f.detail, fix) for f in there if not f.ok]
    return findings


def _schedules(settings: Settings, clock: Clock) -> list[Finding]:
    return [
        Finding("schedule", True, f"{each.name} next fires at {iso(upcoming)}")
        for each in settings.schedule
        if (upcoming := each.times.next_after(clock.now()))
    ]


def _memory(settings: Settings) -> Finding:
    if shortage := memory.pressure(settings.memory.min_fraction, settings.memory.min_available):
        fix = "free some, or lower `memory.min_fraction`; until then no further agent starts"
        return Finding("memory", False, shortage, fix)
    left, total = memory.available()
    return Finding("memory", True, f"{size(left)} of {size(total)} is available")
