"""Reads the settings from their sources, and says what is wrong in the operator's words."""

from functools import partial
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import InitSettingsSource, TomlConfigSettingsSource

from connector import plugins
from connector.config.agent import is_known, table_path
from connector.config.environment import Variables
from connector.config.schedule import check_together
from connector.config.settings import Settings
from connector.config.sources import Sources, own_name, unknown_key
from connector.errors import UsageError
from connector.ports.settings import CONFIG_FOLDER


def load(sources: Sources) -> Settings:
    """Read and check the settings. Every person and channel gets its "chat:" prefix."""
    try:
        settings = _read(sources)
        for channel in settings.agent_tables:
            _check_agent(settings, channel)
        settings = _with_prefixes(settings)
        check_together(settings.schedule, settings.chats)
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()]
    except ValueError as error:
        problems = [str(error)]
    else:
        return settings
    where = f" ({sources.file})" if sources.file.exists() else ""
    raise UsageError("\n  ".join([f"The configuration{where} needs mending:", *problems]))


def require_someone_allowed(settings: Settings) -> None:
    for chat in settings.chats.keys() - {plugins.DEFAULT_CHAT}:
        if not any(person.startswith(f"{chat}:") for person in settings.allow or ()):
            example = plugins.chats.load(chat).person.example
            raise UsageError(
                f"Nobody is allowed on {chat}, so the bot would answer no one there. Add people "
                f"to `allow`, or start with --allow {chat}:{example}"
            )


class _File(TomlConfigSettingsSource):
    """Reads through `Sources`, which takes a byte-order mark and explains what is unreadable."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        super().__init__(Settings, sources.file)

    def _read_files(self, files: object, deep_merge: bool = False) -> dict[str, Any]:
        return self._sources.from_file()


def _read(sources: Sources) -> Settings:
    flags = InitSettingsSource(Settings, dict(sources.flags))
    by_priority = (flags,) if sources.only_flags else (flags, Variables(), _File(sources))
    token = CONFIG_FOLDER.set(sources.file.parent)
    try:
        return Settings(_build_sources=(by_priority, {}))  # type: ignore[call-arg]
    finally:
        CONFIG_FOLDER.reset(token)


def person_in(settings: Settings, text: str) -> str:
    """Read an id that was typed at a terminal, for a chat that is configured."""
    try:
        person = _person(settings, "ID", text)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if (chat := person.partition(":")[0]) not in settings.chats:
        raise UsageError(f"There is no [chat.{chat}] in the configuration.")
    return person


def _split(settings: Settings, key: str, text: str, only: str | None = None) -> tuple[str, str]:
    """Tell the chat from the rest. `only` is the chat to assume."""
    prefix, _, rest = text.strip().partition(":")
    if prefix.strip().lower() in plugins.chats.names():
        return prefix.strip().lower(), rest.strip()
    chat, *others = [only] if only else settings.chats
    if others:
        raise ValueError(f'{key}: say which chat {text!r} is in, as in "{chat}:{text}"')
    return chat, text.strip()


def _person(settings: Settings, key: str, text: str, only: str | None = None) -> str:
    chat, name = _split(settings, key, text, only)
    if chat in settings.chats:
        shape = plugins.chats.load(chat).person
        if not shape.matches(name := shape.normalize(name)):
            example = f"{chat}:{shape.example}"
            raise ValueError(f'{key}: {text!r} is not a person\'s id, such as "{example}"')
    return f"{chat}:{name}"


def _with_prefixes(settings: Settings) -> Settings:
    split, person = partial(_split, settings), partial(_person, settings)

    def channel(key: str, text: str) -> str:
        return ":".join(split(key, text))

    def people(key: str, texts: tuple[str, ...], only: str | None = None) -> tuple[str, ...]:
        return tuple(person(key, text, only) for text in texts)

    allow = settings.allow
    if allow is None:
        only_default = list(settings.chats) == [plugins.DEFAULT_CHAT]
        allow = (f"{plugins.DEFAULT_CHAT}:{own_name()}",) if only_default else ()
    channels = {}
    for name, own in settings.channels.items():
        if own.allow is not None:
            narrowed = people(f"channels.{name}.allow", own.allow, split("channels", name)[0])
            own = own.model_copy(update={"allow": narrowed})
        channels[channel("channels", name)] = own
    changes = {
        "allow": people("allow", allow),
        "allow_bots": people("allow_bots", settings.allow_bots),
        "admins": people("admins", settings.admins),
        "approvers": people("approvers", settings.approvers),
        "people": {person("people", name): own for name, own in settings.people.items()},
        "channels": channels,
        "schedule": tuple(
            each.model_copy(update={"channel": channel("schedule.channel", each.channel)})
            for each in settings.schedule
        ),
    }
    return settings.model_copy(update=changes)


def _check_agent(settings: Settings, channel: str) -> None:
    """Have the chosen agent's plug-in check a table. Raises `ValueError` with its problems."""
    table, kind = settings.agent_tables[channel], settings.kind_in(channel)
    under = table_path(channel)
    try:
        section = plugins.agents.load(kind).settings
    except UsageError as error:
        raise ValueError(f"{'.'.join(under)}.kind: {error}") from None
    valid = type(table).model_fields | section.model_fields
    problems = [
        unknown_key((*under, key), valid) for key in table.ignored_by(kind) if not is_known(key)
    ]
    with plugins.agents.blaming(kind):
        try:
            settings.agent_in(channel)
        except ValidationError as error:
            problems += [_describe(problem, section, under) for problem in error.errors()]
    if problems:
        raise ValueError("\n  ".join(problems))


def _describe(
    problem: ErrorDetails, section: type[BaseModel] = Settings, under: tuple[str, ...] = ()
) -> str:
    """Word one validation error. It never quotes the input, which may be a secret."""
    path = (*under, *map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden" and path[:-1] == ("chat",):
        return f"{unknown_key(path, plugins.chats.names())}. Or install that chat's plug-in"
    if problem["type"] == "extra_forbidden":
        return unknown_key(path, _section_at(section, path[len(under) : -1]).model_fields)
    said = {
        "missing": "is missing",
        "too_short": "must not be empty",
        "tuple_type": 'must be a list, such as ["a", "b"]',
        "model_type": "must be a table, with a [header] of its own",
        "dict_type": "must be a table",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{'.'.join(path)}: {said}"


def _section_at(section: type[BaseModel], path: tuple[str, ...]) -> type[BaseModel]:
    if path[:1] == ("chat",):
        section, path = plugins.chats.load(path[1]).settings, path[2:]
    for step in path:
        if field := section.model_fields.get(step):  # or else it is a name or a position
            kinds = (field.annotation, *get_args(field.annotation))
            models = (k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel))
            section = next(models, section)
    return section
