"""Claude Code's requests for permission, and its questions, as questions for the thread."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from claude_agent_sdk import (
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from connector.ports import Option, Question, Turn

EDITING = ("Write", "Edit", "NotebookEdit")
BASH_EXTRAS = {"command", "description", "timeout"}  # none of these widens what a command does
ONE_PLAIN_COMMAND = re.compile(r"[\w ./:=@%+,-]+", re.ASCII)
MAX_RULE = 200
# Only these may be granted with any arguments. `git push *` would cover `--force` too.
CHECKS = ("test", "pytest", "lint", "check", "typecheck", "build", "vet", "clippy")


class Approvals:
    def __init__(self, turn: Turn, unasked: bool = False) -> None:
        self._turn = turn
        self._unasked = unasked  # the sandbox is the guard, so tools need no approval

    async def decide(
        self, tool: str, arguments: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        if tool == "AskUserQuestion":
            return await self._choose(arguments)
        if self._unasked and tool != "ExitPlanMode":
            return PermissionResultAllow()
        workdir = self._turn.workspace.workdir
        question = _describe(tool, arguments, workdir)
        if rule := _rule(tool, arguments, context, workdir):
            question = replace(question, rule=rule, scope=_scope(rule, workdir))
        decision = await self._turn.ask(question)
        # We store an "always" ourselves: Claude Code would write it to the project's settings.
        return PermissionResultAllow() if decision.granted else _refusal(decision.why)

    async def _choose(self, arguments: dict[str, Any]) -> PermissionResult:
        answers = {}
        for asked in arguments["questions"]:
            options = (Option(o["label"], o.get("description", "")) for o in asked["options"])
            multiple = bool(asked.get("multiSelect"))
            question = Question(asked["question"], options=tuple(options), multiple=multiple)
            decision = await self._turn.ask(question)
            if not decision.granted:
                return _refusal(decision.why)
            answers[asked["question"]] = ", ".join(decision.chosen)
        return PermissionResultAllow(updated_input=arguments | {"answers": answers})


def _rule(
    tool: str, arguments: dict[str, Any], context: ToolPermissionContext, workdir: Path
) -> str | None:
    """The rule that "always" allows. It must cover the whole call, as later matches run unasked."""
    suggested = [rule.rule_content for each in context.suggestions for rule in each.rules or ()]
    if tool == "Bash":
        return _command_rule(arguments, suggested)
    if tool in EDITING or tool == "Read":
        file = (workdir / (arguments.get("file_path") or arguments["notebook_path"])).resolve()
        if tool == "Read":
            return f"Read({file})"
        # Claude Code gives a reason when a file is special, such as a git hook or its own settings.
        if file.is_relative_to(workdir.resolve()) and not context.decision_reason:
            return f"Edit({workdir}/**)"
        return f"Edit({file})"
    if tool == "WebFetch" and len(suggested) == 1:
        return f"WebFetch({suggested[0]})"
    if tool == "WebSearch" or tool.startswith("mcp__"):
        return tool
    return None


def _command_rule(arguments: dict[str, Any], suggested: list[str | None]) -> str | None:
    """The rule for a command. A compound one is matched whole: a prefix would cover only a part."""
    command = arguments["command"]
    if len(command) > MAX_RULE or not command.isprintable() or arguments.keys() - BASH_EXTRAS:
        return None
    match suggested:
        case [str(pattern)] if (
            pattern.endswith(" *")
            and pattern.split()[-2] in CHECKS
            and f"{command} ".startswith(pattern.removesuffix("*"))
            and ONE_PLAIN_COMMAND.fullmatch(command)
        ):
            return f"Bash({pattern})"
    return None if "*" in command else f"Bash({command})"


def _scope(rule: str, workdir: Path) -> str:
    """Put a rule in a teammate's words."""
    tool, _, what = rule.removesuffix(")").partition("(")
    match tool:
        case "Bash":
            return f"any {what.removesuffix(' *')} command" if "*" in what else "this command"
        case "Edit" if what == f"{workdir}/**":
            return "edits to the project's files"
        case "Edit":
            return "edits to this file"
        case "Read":
            return "reading this file"
        case "WebFetch":
            return f"any page on {what.removeprefix('domain:')}"
    return "any use of this tool"


def _describe(tool: str, arguments: dict[str, Any], workdir: Path) -> Question:
    match tool, arguments:
        case "Bash", {"command": command} if arguments.keys() <= BASH_EXTRAS:
            return Question(
                "Run this command?", command, description=arguments.get("description") or ""
            )
        case "Write", {"file_path": file, "content": content}:
            return Question(f"Write {_shown(file, workdir)}?", content, attach_as=Path(file).name)
        case "Edit", {"file_path": file, "old_string": old, "new_string": new}:
            lines = [f"-{line}" for line in old.split("\n")]
            lines += [f"+{line}" for line in new.split("\n")]
            where = ", at every match" if arguments.get("replace_all") else ""
            title = f"Edit {_shown(file, workdir)}{where}?"
            return Question(title, "\n".join(lines), attach_as=f"{Path(file).name}.diff")
        case "Read", {"file_path": file}:
            return Question(f"Read {_shown(file, workdir)}?")
        case "WebFetch", {"url": url}:
            return Question("Open this web page?", url, description=arguments.get("prompt") or "")
        case "WebSearch", {"query": query} if len(arguments) == 1:
            return Question("Search the web for this?", query)
    name = tool.removeprefix("mcp__").replace("__", "'s ", 1)
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items()]
    return Question(f"Use {name}?", "\n".join(lines))


def _shown(file: str, workdir: Path) -> Path:
    """Where the path really leads: from the project's folder, if it is in there."""
    real, project = (workdir / file).resolve(), workdir.resolve()
    return real.relative_to(project) if real.is_relative_to(project) else real


def _refusal(why: str) -> PermissionResultDeny:
    return PermissionResultDeny(message=why or "The person who was asked did not agree.")
