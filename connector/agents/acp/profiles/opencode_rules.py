"""A session's permission rules: opencode's own, made stricter.

The last rule that matches wins, and a session's come after all of the operator's. A bare "ask"
there would overrule a "deny", so the operator's rules are repeated in order, each one tightened.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TypedDict

_LENIENT_FIRST = ("allow", "ask", "deny")
_AT_LEAST = {
    **dict.fromkeys(("bash", "edit", "webfetch"), "ask"),  # by default it asks for none of these
    "task": "deny",  # a subagent's requests for permission never reach ACP, and it waits for ever
}
_LOOKING = (
    *("read", "grep", "glob", "list", "external_directory"),
    *("webfetch", "websearch", "skill", "todowrite"),
)


class Rule(TypedDict):
    permission: str
    pattern: str
    action: str


NOTHING = Rule(permission="*", pattern="*", action="deny")


def tightened(rules: Sequence[Rule], spared: Collection[str], private: Iterable[str]) -> list[Rule]:
    """Build a session's rules. Even `spared` tools get some, to override its older ones."""
    session = _reads(rules, private)
    for tool, floor in _AT_LEAST.items():
        session += _repeated(rules, tool, "allow" if tool in spared else floor)
    return session


def only_looking(rules: Sequence[Rule]) -> list[Rule]:
    """Deny every tool, even an MCP server's, except those that cannot write."""
    return [NOTHING, *(rule for tool in _LOOKING for rule in _repeated(rules, tool, "allow"))]


def spared_by(env: Mapping[str, str]) -> Collection[str]:
    """The tools whose rules are not tightened, because the operator set them in `agent.env`."""
    if "OPENCODE_PERMISSION" in env:
        return _AT_LEAST
    with suppress(ValueError, TypeError, KeyError):
        chosen = json.loads(env["OPENCODE_CONFIG_CONTENT"])["permission"]
        return _AT_LEAST if isinstance(chosen, str) else set(chosen)
    return ()


def _repeated(rules: Sequence[Rule], tool: str, floor: str) -> list[Rule]:
    return [
        Rule(
            permission=tool,
            pattern=rule["pattern"],
            action=max(rule["action"], floor, key=_LENIENT_FIRST.index),
        )
        for rule in rules
        if fnmatchcase(tool, rule["permission"])
    ]


def _reads(rules: Sequence[Rule], private: Iterable[str]) -> list[Rule]:
    """Build the rules for reading, which make opencode ask for private files so we can refuse."""
    reads = _repeated(rules, "read", "allow")
    at = max((n for n, rule in enumerate(reads, 1) if rule["action"] == "allow"), default=0)
    asks = [Rule(permission="read", pattern=f"*{name}*", action="ask") for name in private]
    return [*reads[:at], *asks, *reads[at:]]
