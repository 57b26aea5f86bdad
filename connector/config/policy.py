"""Picks out the settings that decide a request's fate."""

from typing import Any

from connector import plugins
from connector.config.environment import from_environment
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.rules.controls import Control
from connector.rules.ids import ChannelId, PersonId, person_id
from connector.rules.policy import Policy
from connector.rules.request import SCHEDULE


def policy_of(settings: Settings, sources: Sources | None = None) -> Policy:
    chats, channels, limits = settings.chats, settings.channels, settings.limits
    kinds = {settings.agent.kind, *map(settings.kind_in, channels)}
    return Policy(
        allow=frozenset(map(PersonId, settings.allow or ())),
        allow_from=_allow_from(sources) if sources else "",
        ignores_grants=sources is not None and "allow" in sources.flags,
        admins=frozenset(map(PersonId, settings.admins)),
        tell_refused=settings.tell_refused,
        approvers=frozenset(map(PersonId, settings.approvers)),
        bots=frozenset(map(PersonId, settings.allow_bots)),
        with_credentials=frozenset(
            PersonId(name) for name, own in settings.people.items() if own.env
        ),
        schedules=frozenset(
            person_id(each.channel.partition(":")[0], SCHEDULE + each.name)
            for each in settings.schedule
        ),
        served={name: list(chat.channels) for name, chat in chats.items()},
        channel_allow={
            ChannelId(name): [*map(PersonId, own.allow)]
            for name, own in channels.items()
            if own.allow is not None
        },
        agent=settings.agent.kind,
        channel_agent={ChannelId(name): settings.kind_in(name) for name in channels},
        channel_login=_logins(settings),
        pulling=frozenset(kind for kind in kinds if plugins.agents.load(kind).pulls_work),
        controls={channel: _controls(settings, channel) for channel in settings.agent_tables},
        projects={channel: _project(settings, channel) for channel in settings.agent_tables},
        follow_ups=frozenset(n for n, c in chats.items() if settings.follow_ups and c.follow_ups),
        catch_up=settings.handoff.catch_up,
        grace=settings.handoff.grace,
        resume=settings.resume.enabled,
        resume_window=settings.resume.window,
        resume_limit=settings.resume.limit,
        resume_attempts=settings.resume.attempts,
        timeout=settings.agent.timeout,
        context=settings.agent.context,
        channel_context=settings.agent.channel_context,
        approvals=settings.approvals.enabled,
        approval_timeout=settings.approvals.timeout,
        max_text=limits.request_text,
        max_context=limits.context,
        max_attachment=limits.attachment,
        max_files=limits.files,
        max_output=limits.output,
        max_waiting=limits.waiting,
        max_rally=limits.rally,
        cost_per_request=settings.spend.per_request,
        cost_per_person_per_day=settings.spend.per_person_per_day,
        cost_per_day=settings.spend.per_day,
    )


def _allow_from(sources: Sources) -> str:
    if "allow" in sources.flags:
        return "`--allow`"
    return "`CONNECTOR_ALLOW`" if "allow" in from_environment() else f"`{sources.file}`"


def _controls(settings: Settings, channel: str) -> dict[str, Any]:
    agent = settings.agent_in(channel)
    written = settings.agent.written() | settings.agent_tables[channel].written()
    plugin = plugins.agents.load(agent.kind)
    can = set(plugin.controls(agent))
    if settings.sandbox_in(channel).enabled:
        can -= set(plugin.not_in_sandbox)
    if not written.get("steering", True):
        can.discard(Control.STEER)
    return {
        "can": sorted(control.value for control in can),
        "model": getattr(agent, "model", None) if Control.MODEL in can else None,
        "models": [*written.get("models", ())],
        "commands": [name.removeprefix("/") for name in written.get("commands", ())],
    }


def _logins(settings: Settings) -> dict[ChannelId, str]:
    """Channels share a login if they run the same program with the same environment."""

    def program_in(channel: str) -> str:
        agent = settings.agent_in(channel)
        return repr((agent.kind, getattr(agent, "command", None), sorted(agent.env.items())))

    names = {program_in(""): settings.agent.kind}
    return {
        ChannelId(name): names.setdefault(program_in(name), f"{settings.kind_in(name)} in {name}")
        for name in settings.channels
    }


def _project(settings: Settings, channel: str) -> str:
    """The channel's folder. An agent that pulls its work has one only if it is written down."""
    agent = settings.agent_in(channel)
    plugin = plugins.agents.load(agent.kind)
    named = plugin.pulls_work and "workdir" in agent.model_fields_set
    return str(agent.workdir) if plugin.uses_workdir or named else ""
