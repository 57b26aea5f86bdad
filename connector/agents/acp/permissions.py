"""An agent's request for permission: what is decided unasked, and how the rest is put."""

import difflib
import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from acp import schema

from connector.ports import Decision, Question, UsageError

KINDS = ("read", "edit", "delete", "move", "search", "execute", "fetch")
EVERY_KIND = frozenset({*KINDS, "think", "other"})  # but not "switch_mode", which ends a plan
FILE_KINDS = ("read", "edit", "search")
MAX_RULE = 200
HARMLESS = ("command", "description", "timeout")  # none of these widens what a command does
STEERS_AN_AGENT = ("opencode.json", "opencode.jsonc")  # and whatever is hidden, such as .git
PRIVATE = "That file is the connector's own, and closed to agents."


@dataclass(frozen=True, slots=True)
class ToolCall:
    """All that was said of one tool call. A request for permission may give only its id."""

    kind: str = "other"
    title: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    paths: tuple[str, ...] = ()
    diffs: tuple[schema.FileEditToolCallContent, ...] = ()
    notes: tuple[str, ...] = ()

    def updated(
        self, said: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
    ) -> Self:
        content = said.content or ()
        diffs = tuple(each for each in content if isinstance(each, schema.FileEditToolCallContent))
        notes = tuple(
            each.content.text
            for each in content
            if isinstance(each, schema.ContentToolCallContent)
            and isinstance(each.content, schema.TextContentBlock)
        )
        paths = [*(each.path for each in said.locations or ()), *(each.path for each in diffs)]
        given = said.raw_input or {}
        return type(self)(
            # opencode asks to leave its folder as "other", under the id of the call that would.
            kind=self.kind if said.kind in (None, "other") else str(said.kind),
            title=said.title or self.title,
            arguments={
                **self.arguments,
                **(given if isinstance(given, dict) else {"input": given}),
            },
            paths=tuple(dict.fromkeys([*self.paths, *paths])),
            diffs=diffs or self.diffs,
            notes=notes or self.notes,
        )


def allowed_kinds(names: Sequence[str]) -> frozenset[str]:
    kinds = frozenset(name.lower() for name in names)
    if unknown := sorted(kinds.difference(KINDS)):
        raise UsageError(
            f"`agent.allowed_tools` has {unknown[0]!r}. For an acp agent it takes kinds of tool: "
            f"{', '.join(KINDS)}."
        )
    return kinds


@dataclass(frozen=True, slots=True)
class Guard:
    workdir: Path
    folder: Path  # the turn's own
    private: Collection[Path] = ()
    allowed: Collection[str] = ()

    def decide(self, call: ToolCall) -> Decision | Question:
        files = [_real(self.workdir / path) for path in call.paths]
        if any(self._is_private(file) for file in files):
            return Decision(False, why=PRIVATE)
        in_folder = files and all(file.is_relative_to(_real(self.folder)) for file in files)
        if call.kind in self.allowed or (call.kind in FILE_KINDS and in_folder):
            return Decision(True)
        if call.kind == "execute" and isinstance(command := call.arguments.get("command"), str):
            return self._about_command(command, call)
        if call.kind == "edit" and files and call.diffs:
            names = ", ".join(map(str, files))
            rule = f"edit files in {self.workdir}" if self._ordinary(files) else f"edit {names}"
            return Question(f"Change {names}?", "\n".join(map(_diff, call.diffs)), rule=_fit(rule))
        arguments = [_json(call.arguments, indent=2)] if call.arguments else []
        detail = "\n".join([call.title, *call.paths, *call.notes, *arguments]).strip()
        return Question(f"Allow this {'tool' if call.kind == 'other' else call.kind} call?", detail)

    def _about_command(self, command: str, call: ToolCall) -> Question:
        """Ask about a command. The rule matches all of it: a prefix would allow `… && rm -r ~`."""
        extras = [
            f"{name}: {_json(value)}"
            for name, value in call.arguments.items()
            if name not in HARMLESS and (name, value) != ("cwd", str(self.workdir))
        ]
        detail = "\n".join([command, *extras, *call.notes])
        return Question("Run this command?", detail, rule=_fit(f"run {detail}"))

    def _is_private(self, file: Path) -> bool:
        """Whether a file is in a private folder, and not in a workspace that lies inside that."""
        closed = [_real(path) for path in self.private]
        for place in (file, *file.parents):
            if place in closed:
                return True
            if place in (_real(self.folder), _real(self.workdir)):
                break
        return False

    def _ordinary(self, files: Sequence[Path]) -> bool:
        root = _real(self.workdir)
        return all(
            file.is_relative_to(root)
            and file.name.lower() not in STEERS_AN_AGENT
            and not any(part.startswith(".") for part in file.relative_to(root).parts)
            for file in files
        )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` would raise on a loop of links


def _fit(rule: str) -> str | None:
    return rule if len(rule) <= MAX_RULE and rule.isprintable() else None


def _json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def _diff(change: schema.FileEditToolCallContent) -> str:
    old, new = (change.old_text or "").splitlines(), change.new_text.splitlines()
    return "\n".join(difflib.unified_diff(old, new, change.path, change.path, lineterm=""))
