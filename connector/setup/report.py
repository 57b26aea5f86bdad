"""Findings, for people and for programs."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.text import Text

from connector.ports import Finding


def to_json(findings: Sequence[Finding]) -> dict[str, Any]:
    ok = all(finding.ok for finding in findings)
    return {"type": "doctor", "ok": ok, "checks": [asdict(finding) for finding in findings]}


def show(findings: Sequence[Finding], *, stderr: bool = False) -> None:
    """Print the findings: in colour only at a terminal, and not under NO_COLOR."""
    console = Console(stderr=stderr, soft_wrap=True)
    width = max((len(finding.check) for finding in findings), default=0)
    for finding in findings:
        mark = ("FAIL", "red") if not finding.ok else ("ok  ", "green")
        if finding.ok and finding.fix:
            mark = ("note", "yellow")
        said = f"  {finding.check:<{width}}  {printable(finding.detail)}"
        console.print(Text.assemble(mark, said))
        if finding.fix:
            console.print(Text(f"{'':<{width + 8}}fix: {printable(finding.fix)}"))


def printable(text: str) -> str:
    """Make a name or an error from a chat one line that cannot drive the terminal."""
    return without_controls(" ".join(text.split()))


def without_controls(line: str) -> str:
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in line)
