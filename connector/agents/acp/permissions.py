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
READ_ONLY = "This thread is read-only until your plan is approved."
LOOKING = ("read", "search", "fetch", "think")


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
    earlier: Collection[Path] = ()  # the folders of the thread's earlier files

    def decide(self, call: ToolCall, *, read_only: bool = False) -> Decision | Question:
        files = [_real(self.workdir / path) for path in call.paths]
        if any(self._is_private(file) for file in files):
            return Decision(False, why=PRIVATE)
        if read_only and call.kind not in LOOKING:
            return Decision(False, why=READ_ONLY)
        in_folder = files and all(file.is_relative_to(_real(self.folder)) for file in files)
        if call.kind in self.allowed or (call.kind in FILE_KINDS and in_folder):
            return Decision(True)
        if call.kind in ("read", "search") and files and all(map(self._was_handed_over, files)):
            return Decision(True)
        if call.kind == "execute" and isinstance(command := call.arguments.get("command"), str):
            return self._about_command(command, call)
        if call.kind == "edit" and files and call.diffs:
            return self._about_edit(files, call)
        if call.kind == "read" and files:
            return Question(f"Read {', '.join(map(self._shown, files))}?", "\n".join(call.notes))
        arguments = [f"{name}: {_json(value)}" for name, value in call.arguments.items()]
        detail = "\n".join([call.title, *map(self._shown, files), *call.notes, *arguments]).strip()
        return Question(f"Allow this {'tool' if call.kind == 'other' else call.kind} call?", detail)

    def _about_edit(self, files: Sequence[Path], call: ToolCall) -> Question:
        rule, scope = f"edit files in {self.workdir}", "edits to the project's files"
        if not self._ordinary(files):
            rule = f"edit {', '.join(map(str, files))}"
            scope = "edits to these files" if len(files) > 1 else "edits to this file"
        diffs = (_diff(each, self._shown(_real(self.workdir / each.path))) for each in call.diffs)
        return Question(
            f"Change {', '.join(map(self._shown, files))}?",
            "\n".join(diffs),
            rule=_fit(rule),
            scope=scope,
            attach_as=f"{files[0].name}.diff",
        )

    def _about_command(self, command: str, call: ToolCall) -> Question:
        """Ask about a command. The rule matches all of it: a prefix would allow `… && rm -r ~`."""
        extras = [
            f"{name}: {_json(value)}"
            for name, value in call.arguments.items()
            if name not in HARMLESS and (name, value) != ("cwd", str(self.workdir))
        ]
        detail = "\n".join([command, *extras, *call.notes])
        return Question(
            "Run this command?",
            detail,
            rule=_fit(f"run {detail}"),
            scope="this command",
            description=str(call.arguments.get("description") or ""),
        )

    def _shown(self, file: Path) -> str:
        project = _real(self.workdir)
        return str(file.relative_to(project) if file.is_relative_to(project) else file)

    def _was_handed_over(self, file: Path) -> bool:
        return any(file.is_relative_to(_real(folder)) for folder in self.earlier)

    def _is_private(self, file: Path) -> bool:
        """Whether a file is in a private folder, and not in a workspace that lies inside that."""
        closed = [_real(path) for path in self.private]
        open_ones = [_real(path) for path in (self.folder, self.workdir, *self.earlier)]
        for place in (file, *file.parents):
            if any(_same_file(place, each) for each in closed):
                return True
            if place in open_ones:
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


def _same_file(one: Path, other: Path) -> bool:
    """Paths that differ may name one file: on macOS, `Config.toml` is `config.toml`."""
    try:
        return one.samefile(other)
    except OSError:  # one does not exist yet, and where it is made case may not count
        return str(one).casefold() == str(other).casefold()


def _fit(rule: str) -> str | None:
    return rule if len(rule) <= MAX_RULE and rule.isprintable() else None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _diff(change: schema.FileEditToolCallContent, name: str) -> str:
    old, new = (change.old_text or "").splitlines(), change.new_text.splitlines()
    return "\n".join(difflib.unified_diff(old, new, name, name, lineterm=""))
