"""Keeps Claude Code read-only while its thread is planning.

Its own plan mode is not enough: there a command still runs if any setting allows it. Only a hook
sees every call, so a hook refuses all but the tools that cannot write.
"""

from pathlib import Path
from typing import Any, cast

from claude_agent_sdk import (
    CanUseTool,
    ClaudeSDKClient,
    HookInput,
    HookJSONOutput,
    PermissionMode,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    PreToolUseHookInput,
    ToolPermissionContext,
)

from connector.agents.claude import launch
from connector.agents.claude.draft import ClaudeDraft
from connector.agents.claude.plugin import ClaudeSettings
from connector.ports import Question, Turn

HARMLESS = (
    *("Read", "Grep", "Glob", "WebFetch", "WebSearch", "ToolSearch", "Skill", "TodoWrite"),
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
)
READ_ONLY = (
    "This thread is read-only until your plan is approved, and runs no commands. Look around with "
    "Read, Grep and Glob, and then present the plan with ExitPlanMode."
)


class Planning:
    def __init__(self, turn: Turn, settings: ClaudeSettings, config_folder: Path) -> None:
        self._turn = turn
        self._settings = settings
        self._plans = config_folder / "plans"
        self._mode = cast(PermissionMode, launch.mode_after_plan(settings))

    async def leave_if_over(self, client: ClaudeSDKClient) -> None:
        """Leave plan mode after `plan off`: a resumed transcript would keep it."""
        mode = (await client.get_server_info() or {}).get("current_permission_mode")
        was_ended = self._turn.options.get("plan") == "off" and not self._settings.permission_mode
        if mode == "plan" and was_ended:
            await client.set_permission_mode(self._mode)

    async def before_tool(self, call: HookInput, *_: object) -> HookJSONOutput:
        """The `PreToolUse` hook, which also sees a subagent's calls."""
        call = cast(PreToolUseHookInput, call)
        if not self._forbids(call["tool_name"], call["tool_input"]):
            return {}
        return {
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": READ_ONLY,
            }
        }

    async def decide(
        self,
        draft: ClaudeDraft,
        otherwise: CanUseTool,
        tool: str,
        arguments: dict[str, Any],
        context: ToolPermissionContext,
    ) -> PermissionResult:
        """Answer a request for permission. Any that is not about planning goes to `otherwise`."""
        if self._forbids(tool, arguments):
            return PermissionResultDeny(message=READ_ONLY)
        if tool != "ExitPlanMode":
            return await otherwise(tool, arguments, context)
        was_planning = self._turn.planning
        plan = arguments.get("plan") or draft.text  # if it could not write the plan to its file
        decision = await self._turn.ask(Question.about_plan(plan))
        if not decision.granted:
            return PermissionResultDeny(message=f"The plan was not approved. {decision.why}")
        if not arguments.get("plan"):
            draft.start_answer_afresh()  # the question has shown it
        if not was_planning:  # the model chose plan mode, and Claude Code knows what came before
            return PermissionResultAllow()
        leave = PermissionUpdate("setMode", mode=self._mode, destination="session")
        return PermissionResultAllow(updated_permissions=[leave])

    def _forbids(self, tool: str, arguments: dict[str, Any]) -> bool:
        if not self._turn.planning or tool in HARMLESS:
            return False
        if tool in ("Agent", "Task"):
            return bool(arguments.get("isolation"))  # that would make a worktree and a branch
        if tool in ("Write", "Edit"):
            file = self._turn.workspace.workdir / arguments["file_path"]
            return not file.resolve().is_relative_to(self._plans.resolve())
        return True
