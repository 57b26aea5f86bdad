"""`connector init`."""

import asyncio
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from connector import plugins
from connector.clock import Clock
from connector.config import loading
from connector.config.environment import from_environment
from connector.config.sources import Sources, from_here, own_name
from connector.errors import ConnectorError, UsageError
from connector.ports import ChatError, Person
from connector.setup import agent, people, report, sandbox, trial
from connector.setup.draft import Draft
from connector.setup.interview import Interview
from connector.setup.sign_in import SignIn
from connector.system.files import write_private


@dataclass(frozen=True, slots=True, kw_only=True)
class Flags:
    chat: str | None = None
    chat_settings: Mapping[str, Any] = field(default_factory=dict)
    allow: Sequence[str] = ()
    agent: str | None = None
    command: str | None = None
    workdir: Path | None = None
    worktree: bool | None = None
    sandbox: bool | None = None
    force: bool = False


def init(sources: Sources, flags: Flags, interview: Interview, clock: Clock) -> Draft:
    """Ask the questions and try the answers. The file is written last, and only once."""
    _check_choice("--chat", flags.chat, plugins.chats.names())
    file = sources.file.resolve()
    replacing = _may_write(file, flags, interview)
    variables = from_environment()
    top = {key: variables[key] for key in ("state_dir", "database") if variables.get(key)}
    if sources.state_dir:
        top["state_dir"] = from_here(str(sources.state_dir))
    draft = Draft(file, top)
    # The chat comes last: a slip elsewhere must not cost a login that is given only once.
    draft.agent = agent.choose(flags.agent, flags.command, interview)
    can_start = True
    if plugins.agents.load(draft.agent["kind"]).uses_workdir:
        draft.agent |= agent.workspace(flags.workdir, flags.worktree, interview)
        can_start = sandbox.offer(draft, flags.sandbox, interview, clock)
    draft.agent["channel_context"] = 10
    settings = loading.load(draft.sources)
    if can_start:
        checking = trial.check_agent(settings.agent_in(""), draft.sources, settings, clock)
        report.show(asyncio.run(checking), stderr=True)
    draft.chat = flags.chat or interview.choose("Which chat", "--chat", _chat_menu(interview))
    given = dict(_table(_table(variables, "chat"), draft.chat))
    known = plugins.chats.load(draft.chat).settings.model_fields
    given |= {key: value for key, value in flags.chat_settings.items() if key in known}
    try:
        _chat(draft, given, flags.allow, interview, clock)
    except ChatError as error:
        raise ConnectorError(f"{draft.chat}: {error}. Nothing was written.") from None
    loading.load(draft.sources)
    if replacing:
        write_private(old := file.with_name(f"{file.name}.old"), file.read_bytes())
        interview.say(f"Kept the old configuration as {old}.")
    elif file.exists():
        raise UsageError(f"{file} has appeared meanwhile, and was left as it is.")
    write_private(file, draft.text().encode())
    return draft


def _chat_menu(interview: Interview) -> dict[str, str]:
    menu = {}
    for name in sorted(plugins.chats.names(), key=plugins.DEFAULT_CHAT.__eq__):
        try:
            menu[name] = plugins.chats.load(name).about
        except UsageError as error:
            interview.say(report.printable(str(error)))
    return menu


def _table(values: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    if not isinstance(table := values.get(key, {}), Mapping):
        raise UsageError(
            "A CONNECTOR_CHAT variable must name one setting, as CONNECTOR_CHAT__NAME__TOKEN "
            "does. Choose the chat with --chat."
        )
    return table


def _check_choice(flag: str, given: str | None, options: Collection[str]) -> None:
    if given is not None and given not in options:
        raise UsageError(f"{flag}: {given!r} is not one of {', '.join(options)}.")


def _may_write(file: Path, flags: Flags, interview: Interview) -> bool:
    """Check that the file may be written, and return whether that replaces one."""
    folder = next(each for each in file.parents if each.exists())
    if (file.exists() and not file.is_file()) or not (
        folder.is_dir() and os.access(folder, os.W_OK)
    ):
        raise UsageError(f"Cannot write a file at {file}. Choose another place with --config.")
    if not file.exists():
        return False
    if flags.force or interview.confirm(f"{file} exists. Replace it?", default=False):
        return True
    raise UsageError(f"{file} exists, and was left as it is. Edit it, or replace it with --force.")


def _chat(
    draft: Draft, given: Mapping[str, Any], allow: Sequence[str], interview: Interview, clock: Clock
) -> None:
    named = [text.strip().removeprefix(f"{draft.chat}:") for text in allow if text.strip()]
    if draft.chat == plugins.DEFAULT_CHAT:
        allowed = [Person(name, name) for name in named or [own_name()]]
    else:
        if not named and not interview.at_terminal:
            raise UsageError("Say who may set the agent to work, with --allow NAME-OR-ID.")
        sign_in = SignIn(draft, given, interview, clock)
        sign_in.run()
        search, shape = sign_in.find_people, plugins.chats.load(draft.chat).person
        allowed = people.given(search, people.separate(",".join(named), draft.chat, shape))
        allowed = allowed or people.ask(search, draft.chat, shape, interview)
    draft.allow = {f"{draft.chat}:{person.id}": person.name for person in allowed}
